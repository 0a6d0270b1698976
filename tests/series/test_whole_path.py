"""docs/tutorial.md, on the real tree: from a planted bug to v2."""

import subprocess
from pathlib import Path

import pytest

from tests.support.mail import REVIEWER, as_person, dry_run_recipients, parsed, reply_to, through_b4

pytestmark = pytest.mark.kernel

SOURCE = "fs/proc/loadavg.c"
READ = "\tget_avenrun(avnrun, FIXED_1/200, 0);\n"
BUG, NO_FIX, FIX, BETTER = (
    f"\tWARN_ON({each});\n" for each in ("m->file", "m->buf", "!m->file", "!m->buf")
)


@pytest.mark.every_kernel
def test_from_a_splat_to_v2(kernel, tmp_path):
    def khtui(*arguments, status=0):
        got, result = kernel.khtui_json(*arguments)
        assert got == status, result
        return result

    kernel.git("update-ref", "-d", "refs/heads/loadavg-fix")
    kernel.replace(SOURCE, READ, BUG + READ)
    kernel.git("commit", "-qam", "proc: check the reader of loadavg")
    fixes = f'Fixes: {kernel.git("rev-parse", "HEAD")[:12]} ("proc: check the reader of loadavg")'
    kernel.git("update-ref", "refs/remotes/origin/scratch", "HEAD")  # as if the bug were upstream
    script = tmp_path / "read.sh"
    script.write_text("cat /proc/loadavg\n")

    booted = khtui("verify", SOURCE, "--levels", "L4", "--reproducer", str(script), status=1)
    console = Path(booted["reproduction"]["before"]["log"]).read_text(errors="replace")
    mail = f"From: {REVIEWER}\nMessage-ID: <bug@example.org>\nList-Id: <a.example.org>\n\n"
    (tmp_path / "bug.eml").write_text(mail + console.replace("\n", "\n> "))
    frames = khtui("report", str(tmp_path / "bug.eml"), "--reproducer", str(script))["frames"]
    line = kernel.read(SOURCE).split("\n").index(BUG.rstrip()) + 1
    places = [(frame["function"], frame["path"]) for frame in frames]
    assert (*places[0], frames[0]["line"]) == ("loadavg_proc_show", SOURCE, line)
    assert ("seq_read_iter", "fs/seq_file.c") in places
    assert khtui("report", "--prove", status=1)["message"].startswith("Reproduced: WARNING")

    khtui("series", "new", "loadavg-fix")
    kernel.replace(SOURCE, BUG, NO_FIX)
    assert "failed before, fails after" in khtui("report", "--prove", status=1)["message"]
    assert khtui("series", "commit", "-m", "proc: no fix", status=1)["verdict"] == "fail"
    kernel.replace(SOURCE, NO_FIX, FIX)
    unconfirmed = khtui("report", "--prove", status=2)  # the fix edits an assertion
    assert "failed before, passes after" in unconfirmed["message"]
    look = ("ledger", "confirm", str(unconfirmed["entry"]), "The check was inverted.")
    assert as_person(kernel, *look).returncode == 0
    assert khtui("report", "--prove")["verdict"] == "pass"
    assert kernel.khtui("history", "fixes").stdout.startswith(fixes)
    why = "The check is inverted, so every read of /proc/loadavg warns."
    khtui("series", "commit", "--draft", "--summary", "fix an inverted check", "--why", why)
    assert as_person(kernel, "series", "signoff").returncode == 0
    first = khtui("series", "export", "-o", str(tmp_path / "out"))
    assert (first["problems"], "linux-fsdevel@vger.kernel.org" in first["to"]) == ([], True)
    assert f"{fixes}\nReported-by: {REVIEWER}\nCloses: " in parsed(first["files"][1]).get_content()
    assert REVIEWER in first["cc"]

    comment = f"> +{FIX}\nThe buffer is what matters here.\n\nTested-by: {REVIEWER}\n"
    (tmp_path / "thread").write_bytes(reply_to(first["files"][1], comment, cte="base64"))
    [reply] = khtui("series", "import", str(tmp_path / "thread"))["replies"]
    assert [(each["path"], each["line"]) for each in reply["comments"]] == [(SOURCE, line)]
    kernel.replace(SOURCE, FIX, BETTER)
    khtui("series", "fixup")
    khtui("series", "answer", "1", "Check the buffer instead.")
    second = khtui("series", "export", "-o", str(tmp_path / "out"))
    cover, patch = second["files"]
    letter = " ".join(parsed(cover).get_content().split())
    for said in (
        "no person has confirmed the cure",
        "sparse",
        "Booted in QEMU",
        "Triggered: yes: in QEMU",
        "With the patch, that test passes",
        "Range-diff against v1",
    ):
        assert said in letter
    assert "ledger confirm" not in letter
    assert "The patch changed since" in second["problems"][0]

    checkpatch = ["perl", "scripts/checkpatch.pl", "--strict", patch]
    checked = subprocess.run(checkpatch, cwd=kernel.root, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
    people = dry_run_recipients(kernel, second["files"])
    assert {"linux-fsdevel@vger.kernel.org", "reviewer@example.org"} <= people
    for mbox in (patch, through_b4(kernel, second["files"], tmp_path)):
        kernel.git("switch", "-q", "--detach", "main")
        kernel.git("am", "-q", str(mbox))
        assert kernel.git("diff", "loadavg-fix") == ""


def test_checkpatch_reads_each_message_at_export(kernel):
    kernel.git("switch", "-qc", "messages")
    signed = "Signed-off-by: khtui tests <tests@example.org>"
    cited = kernel.git("log", "-1", "--abbrev=12", '--format=%h ("%s")').strip()
    good = f"It mends commit {cited}.\n\nFixes: {cited}\n{signed}"
    for body in (good, f"{'some words ' * 9}end\n\nChange-Id: I0123\n{signed}"):
        kernel.append(SOURCE, "/* a note */\n")
        kernel.git("commit", "-qam", f"proc: add a note\n\n{body}")
    kernel.khtui("series", "adopt", "--no-verify")
    problems = kernel.khtui_json("series", "export")[1]["problems"]
    said = [each for each in problems if "checkpatch" in each]
    assert [each[:19] for each in said] == ["Patch 2: checkpatch"] * 2, said
    assert ("75 chars" in said[0], "Change-Id" in said[1]) == (True, True)
