"""The model's trials, reproducers and explorations, and khtui's one question on a debug task."""

import json
import re
from pathlib import Path

import pytest

from khtui import api
from khtui.agent.records import Noted
from khtui.agent.tools import verification
from khtui.core.errors import KhtuiError
from khtui.core.location import locate
from khtui.demo.server import Step, calling, in_order
from khtui.demo.story import TRIAL
from khtui.ledger import attempts
from khtui.service.client import Client
from khtui.verify.report import Check, Outcome, Report, Reproduction
from tests.support.agent import BUG, DONE, FIX

MEND = calling("edit_file", path="ring.c", old=BUG, new=FIX)
SPOIL = calling("edit_file", path="ring.c", old=FIX, new="ring->count == RING_SIZE - 1")
TRY = calling("verify", trial=TRIAL)


def printing(code):
    return TRIAL.replace("\tring_init(", f"\t{code}\n\tring_init(")


def attempts_of(agent):
    return agent.client.invoke(api.ledger_list, kind="attempt")


def questions(agent):
    notes = (each for each in agent.view().records if isinstance(each, Noted))
    return sum("Nothing shows that the bug was real" in each.text for each in notes)


@pytest.fixture
def guests(monkeypatch):
    """The guests that were asked for. No kernel is built, and every reproducer passes."""
    asked = []

    def verify_trees(_call, base, tree, levels, paths, guest, title=""):
        asked.append((guest, list(paths), base == tree) if "L4" in levels else None)
        checks = [Check(level, "cc", "", "pass") for level in levels]
        report = Report(verdict="pass", base=base, tree=tree, levels=[*levels], checks=checks)
        if "L4" in levels and guest.reproducer:
            report.reproduction = Reproduction("it", Outcome("fail"), Outcome("pass"))
        return report

    monkeypatch.setattr(attempts, "verify_trees", verify_trees)
    monkeypatch.setattr(verification, "verify_trees", verify_trees)
    return asked


def test_an_edit_does_not_shed_the_trial_nor_does_a_broken_one(agent):
    stopped = agent.run(MEND, TRY, calling("verify", trial=printing("nonsense")), SPOIL, DONE)
    assert stopped.outcome == "failed"
    assert "are 7 and 8" in agent.last_request


def test_after_an_undo_the_trial_is_not_run(agent):
    assert "Proved" in agent.run(MEND, TRY, DONE).summary
    agent.call("session_undo")
    other = calling("edit_file", path="ring.c", old="head = 0;", new="head = 0U;")
    assert agent.run(calling("read_file", path="ring.c"), other, DONE).passed


def test_exploring_shows_the_bug_and_the_console_and_records_nothing(agent):
    long = printing('for (int i = 0; i < 3000; i++) printf("line %d\\n", i);')
    (seen,) = agent.results(calling("explore", trial=long))
    assert "are 9 and 8" in seen.text
    assert "line 1500" not in seen.text
    assert not attempts_of(agent)
    console = re.search(r'read_output\(id="(\w+)"\)', seen.text)[1]
    pages = agent.results(*(calling("read_output", id=console, offset=n) for n in (0, 15_000)))
    assert "line 1500\n" in pages[0].text
    assert "line 2999\n" in pages[1].text


def test_the_guest_gets_what_was_asked_and_keeps_it_after_an_edit(agent, guests):
    program = "#include <stdio.h>\nint main(void) { return 0; }\n"
    asked = {"options": ["NET"], "kselftests": ["timers"], "sanitizers": True, "sweep": True}
    look = calling("explore", reproducer="/etc/passwd", paths=["ring.h"])
    agent.run(look, MEND, calling("verify", reproducer=program, command="ls", **asked), SPOIL, DONE)
    (looked, paths, as_it_is), (first, *_), (last, *_) = guests
    assert (Path(looked.reproducer).read_text(), paths, as_it_is) == (
        "/etc/passwd",
        ["ring.h"],
        True,
    )
    assert Path(first.reproducer).is_relative_to(agent.repo.root / ".git/khtui/reproducers")
    assert (Path(first.reproducer).read_text(), first.reproducer[-2:]) == (program, ".c")
    assert (first.options, first.kselftests, first.sweep) == (("NET",), ("timers",), True)
    assert (last.reproducer, last.kasan, last.command) == (first.reproducer, True, "")


def test_bad_values_get_a_clear_error(agent, guests):
    bad = {
        "Bad `options`": {"options": ["A B"]},
        "Bad `kselftests`": {"kselftests": ["../x"]},
        "Bad `command`": {"command": "a\0"},
        "Bad `reproducer`": {"reproducer": " "},
        "first line names": {"trial": "int x;"},
        "outside": {"trial": "// in: ../x.c"},
    }
    _, *answers = agent.results(MEND, *(calling("verify", **each) for each in bad.values()))
    assert [a.text for a, said in zip(answers, bad, strict=True) if said not in a.text] == []
    assert not guests


NOSY = printing(
    'puts("plans.c:1: albatross\\n  albatross"); puts("WARNING: at plans.c:1 albatross");'
    'system("cat plan*");'
)


@pytest.fixture
def plans(agent):
    (agent.repo.root / "plans.c").write_text("/* albatross */\n")
    agent.client.invoke(api.exclusion_add, pattern="plans.c")


@pytest.mark.usefixtures("plans")
def test_a_trial_reaches_no_excluded_file(agent):
    refused = TRIAL.replace("ring.c", "./plans.c"), TRIAL + '#include "plans.c"\n'
    steps = [calling("explore", trial=each) for each in (*refused, NOSY)]
    *refusals, seen = agent.results(*steps)
    assert all("is excluded" in each.text for each in refusals)
    console = re.search(r'read_output\(id="(\w+)"\)', seen.text)[1]
    (read,) = agent.results(calling("read_output", id=console))
    for text in (seen.text, read.text):
        assert ("not ok 1 ring" in text, "albatross" in text) == (True, False)


@pytest.mark.usefixtures("plans")
def test_an_outside_agent_proves_a_fix_and_is_screened(agent):
    agent.repo.replace("ring.c", BUG, FIX)
    agent.repo.git("add", "plans.c")
    agent.repo.git("commit", "-qm", "Plan", "plans.c")
    invoke = Client(locate(agent.repo.root), person=False, outside_agent=True).invoke
    assert "trial_platform(struct kunit" in invoke(api.trial_guide)
    assert invoke(api.verify_and_record, require="proved").verdict == "incomplete"
    report = invoke(api.verify_and_record, trial=NOSY, require="proved")
    assert (report.evidence, "albatross" in report.render()) == ("proved", False), report.render()
    with pytest.raises(KhtuiError, match="excluded"):
        invoke(api.verify_and_record, trial=TRIAL.replace("ring.c", "plans.c"))


@pytest.mark.parametrize(
    "line",
    [
        "#define NAMED(x) #x\n#include NAMED(inner/plans.h)",
        '#include "inner/pla\\\nns.h"',
        "#include <plans.h>",
        '#include "../inner/./plans.h"',
        'asm(".inc" "bin \\"inner/pla" "ns.h\\"");',
    ],
)
def test_a_trial_cannot_include_an_excluded_file_by_another_spelling(agent, guests, line):
    agent.repo.write("inner/plans.h", "albatross\n")
    agent.client.invoke(api.exclusion_add, pattern="inner")
    (answer,) = agent.results(calling("explore", trial=f"{TRIAL}{line}\n"))
    assert (answer.failed, guests) == (True, [])
    assert re.search("is excluded|spells out its name", answer.text)


def test_what_the_compiler_says_of_an_excluded_file_is_withheld(agent):
    agent.repo.write("plans.h", "int a = albatross;\n")
    agent.repo.write("door.h", '#include "plans.h"\n')
    agent.repo.commit("Plan")
    agent.client.invoke(api.exclusion_add, pattern="plans.h")
    trial = TRIAL + '#include "door.h"\n'
    _, answer = agent.results(MEND, calling("verify", trial=trial))
    outside = Client(locate(agent.repo.root), person=False, outside_agent=True)
    for text in (answer.text, outside.invoke(api.verify_and_record, trial=trial).render()):
        assert ("verdict: incomplete" in text, "albatross" in text) == (True, False), text
    assert "albatross" in agent.client.invoke(api.verify_and_record, trial=trial).render()


def test_a_headless_run_ends_with_its_evidence(agent):
    agent.server.script = in_order(MEND, TRY, DONE)
    done = agent.repo.khtui("--task", "Fix it.", "--json", **agent.server.environ)
    assert json.loads(done.stdout.splitlines()[-1])["evidence"] == "proved"
    agent.server.script = in_order(calling("write_file", path="notes.md", content="a\n"), DONE)
    done = agent.repo.khtui("--task", "Note it.", **agent.server.environ)
    assert done.stdout.endswith("\nevidence: built\n")


def test_a_detached_trial_is_not_run_again(agent):
    agent.run(MEND, TRY, DONE)
    agent.client.invoke(api.ledger_detach, attempts_of(agent)[0].id, "It is wrong.")
    assert agent.run(SPOIL, DONE).evidence == "built"


def test_with_no_guest_a_trial_is_a_command_to_ask_about(agent):
    agent.flags["agent.mode"] = "ask"
    agent.start(calling("explore", trial=TRIAL), DONE)
    assert agent.question().detail == TRIAL
    agent.call("session_interrupt")
    agent.finish()


def test_a_debug_task_is_asked_once_and_the_reason_is_kept(agent, guests):
    reason = "It needs the real device."
    stopped = agent.run(MEND, DONE, Step(reason), task_type="debug")
    assert (stopped.passed, reason in stopped.summary) == (True, True)
    assert (
        agent.client.invoke(api.ledger_entry, id=attempts_of(agent)[0].id).known.no_test == reason
    )
    assert agent.run(SPOIL, DONE).passed
    assert questions(agent) == 1


def test_a_trial_answers_the_question(agent):
    stopped = agent.run(MEND, DONE, TRY, DONE, task_type="debug")
    assert stopped.summary.startswith("Proved")
    assert not agent.client.invoke(api.ledger_entry, id=attempts_of(agent)[0].id).known.no_test


def test_other_tasks_and_proved_fixes_are_not_asked(agent, guests):
    agent.run(MEND, DONE, task_type="develop")
    agent.run(SPOIL, calling("verify", reproducer="true"), DONE, task_type="debug")
    assert not questions(agent)


def test_the_helpers_reference_is_sent_only_with_its_skill(agent):
    agent.run(calling("skill", name="write-a-trial"), DONE)
    assert ["trial_clocks_on" in str(each) for each in agent.server.requests] == [False, True]
