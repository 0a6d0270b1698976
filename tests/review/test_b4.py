"""The real b4 runs khtui as its check script, and takes in its review."""

import json
import subprocess
import sys

from tests.support.agent import BUG
from tests.support.reviews import reviewer

# b4 is GPL, so its code runs in a program of its own. Only its screen is left out.
AS_B4S_SCREEN_DOES = """
import email, json, mailbox, os, subprocess, sys
import b4, b4.review, b4.review.checks

mbox, tracking_file = sys.argv[1:]
b4.can_network, top, branch = False, os.getcwd(), "b4/review/ring"
thread = b4.LoreMailbox()
for mail in mailbox.mbox(mbox, lambda f: email.message_from_binary_file(f, policy=b4.emlpolicy)):
    thread.add_message(mail)
series = thread.get_series()
b4.review.create_review_branch(top, branch, "main", series, "", "%s")
cover, tracking = b4.review.load_tracking(top, branch)
json.dump(tracking, open(tracking_file, "w"))
khtui = f"{sys.executable} -P -m khtui review"
mails = [(each.msgid, each.msg) for each in series.patches[1:]]
checks = b4.review.checks.run_perpatch_checks(
    mails, [f"{khtui} --b4-check"], top, extra_env={"B4_TRACKING_FILE": tracking_file}
)
subprocess.run([*khtui.split(), "--b4-agent", "Read and execute the prompt"], stdout=sys.stderr)
commits = subprocess.check_output("git rev-list --reverse main..HEAD^".split(), text=True).split()
b4.review._integrate_agent_reviews(top, cover, tracking, commits, tracking["patches"])
print(json.dumps([list(checks.values()), tracking["patches"]]))
"""


def test_b4_shows_the_checks_and_the_findings_on_their_lines(
    project, server, tmp_path, monkeypatch
):
    project.git("switch", "-qc", "sent")
    project.replace("ring.c", BUG, "ring->count >= 99")
    project.commit("ring: raise the limit")
    project.append("ring.c", "broken\n")
    project.commit("ring: break")
    (tmp_path / "mbox").write_text(project.git("format-patch", "-2", "--stdout", "--thread"))
    project.sh("git switch -q main; git fetch -q . sent")
    server.script = reviewer(arithmetic=[{"line": 17, "code": "count >= 99"}])
    for name, value in server.environ.items():
        monkeypatch.setenv(name, value)
    command = [sys.executable, "-c", AS_B4S_SCREEN_DOES, tmp_path / "mbox", tmp_path / "tracking"]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    checks, patches = json.loads(done.stdout)
    assert [result["status"] for [result] in checks] == ["pass", "fail"]
    [comment] = patches[0]["reviews"]["khtui@localhost"]["comments"]
    line = project.git("show", "main:ring.c").partition(BUG)[0].count("\n") + 1
    assert (comment["path"].removeprefix("b/"), comment["line"]) == ("ring.c", line)
    assert comment["text"].startswith("Wrong.")
