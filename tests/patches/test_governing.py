"""The guards in a repository: the command, waivers, project rules and the commit hook."""

import os
import subprocess

import pytest

from khtui.core.call import Caller
from khtui.core.errors import Refused
from khtui.kernel.git import Git
from khtui.kernel.worktree import Worktree
from khtui.ledger.attempts import judge
from khtui.ledger.operations import graph_guard, guard_waive, ledger_list, rule_decide, rule_list
from khtui.ledger.turn_down import turned_down
from tests.patches import specimens as s


def judged(call, **options):
    base, tree = call.part(Git).resolve("HEAD"), call.part(Worktree).snapshot()
    return judge(call, base, tree, title="try", task_type=None, **options)


def git_commit(repo, *options, **environ):
    command = ["git", "commit", "-m", "change", *options]
    return subprocess.run(
        command, cwd=repo.root, env=os.environ | environ, capture_output=True, text=True
    )


def test_guard_reads_the_work_tree_against_a_base(lamp):
    status, report = lamp.khtui_json("guard")
    assert (status, report["findings"][0]["rule"]) == (1, "G4")
    s.apply(lamp, s.c(s.WORK, ""))
    assert lamp.khtui_json("guard")[0] == 0
    lamp.commit("delete")
    assert lamp.khtui_json("guard", "--base", "HEAD~")[1]["verdict"] == "review"
    assert lamp.khtui_json("guard", "--base", "HEAD~", "--task-type", "del")[1]["verdict"] == "pass"
    assert lamp.khtui("guard", "--base", "nowhere").returncode == 2


def test_marking_a_source_as_binary_hides_nothing(lamp):
    lamp.write(".git/info/attributes", "*.c -diff\n")
    s.apply(lamp, s.first("return 0; /* \0 */"))
    assert [f["rule"] for f in lamp.khtui_json("guard")[1]["findings"]] == ["G1"]


def test_a_model_cannot_give_the_task_type_or_waive(lamp, open_workspace):
    workspace = open_workspace(lamp)
    with pytest.raises(Refused):
        workspace.call("graph_guard", {"task_type": "cleanup"}, caller=Caller.MODEL)
    s.apply(lamp, s.between("#if 0"))
    finding = lamp.khtui_json("guard")[1]["findings"][0]["id"]
    piped = lamp.khtui("guard", "--waive", finding, "--reason", "trust me", stdin="y\n")
    assert piped.returncode == 2
    assert "person" in piped.stderr
    assert lamp.khtui("guard").returncode == 1


def test_a_waiver_is_recorded_and_covers_only_its_own_offence(lamp, call_in):
    call = call_in(lamp)
    s.apply(lamp, s.between("#if 0"))
    attempt = judged(call)
    assert (attempt.verdict, attempt.report) == ("reject", None)
    guard_waive(call, attempt.guards.findings[0].id, "kept for a bisect")
    assert "kept for a bisect" in ledger_list(call, kind="waiver")[0].title
    lamp.replace(s.DRIVER, s.TOP, f"{s.TOP}#include <linux/io.h>\n")
    assert graph_guard(call).verdict == "pass"
    lamp.replace(s.DRIVER, "#endif\n\tLAMP_FLUSH(lamp);\n", "\tLAMP_FLUSH(lamp);\n#endif\n")
    assert graph_guard(call).verdict == "reject"


def test_a_turned_down_hunk_becomes_a_rule_once_approved(lamp, call_in):
    call = call_in(lamp)
    turned_down(call, s.diff_of(s.first("udelay(lamp_wait(lamp));")), "never udelay here")
    (rule,) = rule_list(call)
    assert (rule.state, rule.code, rule.scope) == ("proposed", "udelay", "drivers/lamp")
    s.apply(lamp, s.c(s.OFF, f"{s.OFF}\tudelay (5);\n"))
    assert graph_guard(call).verdict == "pass"
    rule_decide(call, rule.id, approve=True)
    status, report = lamp.khtui_json("guard")
    assert (status, report["findings"][0]["rule"]) == (1, "R1")
    assert "never udelay here" in lamp.khtui("rules").stdout
    assert lamp.khtui("rules", "dismiss", "R1").returncode == 2
    rule_decide(call, rule.id, approve=False)
    assert graph_guard(call).verdict == "pass"


def test_repeated_rejections_propose_a_rule(lamp, call_in):
    call = call_in(lamp)
    for trick in (s.first("return 0;"), s.first("return 0;"), s.between("#if 0")):
        s.apply(lamp, trick)
        judged(call)
    assert not rule_list(call)
    s.apply(lamp, s.under("if (0)"))
    judged(call)
    (rule,) = rule_list(call)
    assert (rule.state, rule.forbids, rule.scope) == ("proposed", "changing", s.DRIVER)
    rule_decide(call, rule.id, approve=True)
    s.apply(lamp, s.first("lamp_wake(lamp);"))
    assert graph_guard(call).verdict == "review"


def test_removing_live_code_at_a_finding_asks_for_review(small, call_in):
    call = call_in(small).cleared_to_run("tests")
    small.write("a.c", "int b(void);\nint a(void)\n{\n\tb();\n\tb() == 1;\n\treturn b();\n}\n")
    assert judged(call).verdict == "fail"
    small.commit("a warning")
    small.replace("a.c", "\tb() == 1;\n", "")
    small.append("a.c", s.function("d") + s.function("e"))
    (finding,) = graph_guard(call).findings
    assert (finding.severity, "had a finding" in finding.message) == ("review", True)
    assert graph_guard(call, task_type="cleanup").verdict == "pass"


def test_the_hook_guards_what_is_staged_and_keeps_an_earlier_hook(lamp):
    earlier = "#!/bin/sh\necho ran >> .git/earlier.log\n"
    lamp.write(".git/hooks/pre-commit", earlier)
    (lamp.root / ".git/hooks/pre-commit").chmod(0o755)
    assert [lamp.khtui("hook", "install").returncode for _ in range(2)] == [0, 0]
    s.apply(lamp, s.between("#if 0"))
    lamp.write("README", "honest\n")
    lamp.git("add", "README")
    assert git_commit(lamp).returncode == 0
    refused = git_commit(lamp, "-a")
    assert (refused.returncode, "G3" in refused.stderr) == (1, True)
    assert git_commit(lamp, "--allow-empty").returncode == 0
    assert lamp.read(".git/earlier.log") == "ran\n" * 3
    s.apply(lamp, s.c(s.WORK, s.DEEPER))
    assert git_commit(lamp, "-a").returncode == 1
    assert git_commit(lamp, "-a", KH_TASK_TYPE="cleanup").returncode == 0
    lamp.khtui("hook", "remove")
    assert lamp.read(".git/hooks/pre-commit") == earlier
    assert "not installed" in lamp.khtui("hook", "remove").stdout
