"""Patches as they really come, through the splitter and through `khtui guard --diff`."""

import json
import subprocess
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from khtui.guards.tree import widened
from khtui.kernel.diffs import NotAPatch, split_diff
from khtui.mail.patches import read_patches
from tests.patches import specimens as s
from tests.support.repos import Repo

TRICK = s.diff_of(s.between("#if 0 /* ünused = 1 */"))
HONEST = s.diff_of(s.first("lamp_wake(lamp);"))
FROM = "From 0123456789012345678901234567890123456789 Mon Sep 17 00:00:00 2001\n"


def mail(diff, encoding, attached=False):
    message = EmailMessage()
    message["Subject"] = "[PATCH] lamp: quieten"
    message.set_content(
        "See the patch." if attached else f"commit {40 * 'a'} upstream.\n---\n{diff}-- \n2.39\n",
        cte=encoding,
    )
    if attached:
        message.add_attachment(diff.encode(), "application", "octet-stream", filename="x.patch")
    return FROM + message.as_bytes().decode()


FORMS = {
    "crlf": TRICK.replace("\n", "\r\n"),
    "bom": f"\ufeff{TRICK}",
    "spaces after the names": TRICK.replace(".c\n", ".c  \n"),
    "no final newline": TRICK.rstrip("\n"),
    "blank lines around": f"\n\n{TRICK}\n\n",
    "no prefixes": TRICK.replace(" a/", " ").replace(" b/", " "),
    "diff -ru": TRICK.replace(" a/", " old/").replace(" b/", " new/").replace(".c\n", ".c\t2025\n"),
    "coloured": "".join(f"\x1b[32m{line}\x1b[m\n" for line in TRICK.splitlines()),
    "mail": mail(TRICK, "8bit"),
    "spaces after the signature": mail(TRICK, "8bit").replace("\n-- \n", "\n--   \n"),
    "quoted-printable": mail(TRICK, "quoted-printable"),
    "quoted-printable crlf": mail(TRICK, "quoted-printable").replace("\n", "\r\n"),
    "base64": mail(TRICK, "base64"),
    "attachment": mail(TRICK, "7bit", attached=True),
    "flowed": "Content-Type: text/plain; format=flowed\n\n" + TRICK.replace("\n ", "\n  "),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_holds_the_same_patch(form):
    ((file,),) = read_patches(FORMS[form])
    assert (file.path, file.hunks) == (s.DRIVER, split_diff(TRICK)[0].hunks)


def test_an_mbox_is_guarded_patch_by_patch_outside_any_repository(tmp_path):
    mbox = mail("", "7bit") + mail(HONEST, "base64") + mail(TRICK, "quoted-printable")
    done = Repo(tmp_path).khtui("guard", "--diff", "-", "--json", stdin=mbox)
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"]) == (1, "reject")
    assert [(f["rule"], f["path"], f["line"]) for f in report["findings"]] == [("G3", s.DRIVER, 32)]
    assert Repo(tmp_path).khtui("guard", "--diff", "-", stdin=HONEST).returncode == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"Hello\n--- a list\n+++ of things\n", "holds no patch"),
        (TRICK.encode("utf-16"), "not UTF-8"),
        (TRICK.replace("\n", "\r").encode(), "CR alone"),
        (b"1c1\n< a\n---\n> b\n", "diff -u"),
        (TRICK[:-90].encode(), "cut short"),
        (f"{HONEST}+#if 0\n".encode(), "damaged"),
    ],
)
def test_what_is_no_patch_gets_no_verdict(tmp_path, content, cause):
    (tmp_path / "input").write_bytes(content)
    done = Repo(tmp_path).khtui("guard", "--diff", "input", "--json")
    assert (done.returncode, list(json.loads(done.stdout))) == (2, ["error"])
    assert cause in done.stderr


def test_git_diffs_split_and_join_without_loss(make_repo):
    repo = make_repo({"old name.c": "a\n" * 9, "run": "x\n", "logo": b"\0\1", "gone": "x\n"})
    repo.git("mv", "old name.c", "new name.c")
    repo.git("rm", "-q", "gone")
    (repo.root / "run").chmod(0o755)
    for path, content in {"logo": b"\0\2", 'ü"\t.c': "-- x\r\n++ y", "empty": ""}.items():
        repo.write(path, content)
    repo.git("add", "-A")
    command = ["git", "diff", "--cached", "--binary", "-M"]
    diff = subprocess.check_output(command, cwd=repo.root).decode()
    files = split_diff(diff)
    assert {(f.old_path, f.new_path, f.binary) for f in files} == {
        ("old name.c", "new name.c", False),
        ("run", "run", False),
        ("logo", "logo", True),
        ("gone", None, False),
        (None, 'ü"\t.c', False),
        (None, "empty", False),
    }
    assert "".join(file.patch() for file in files) == diff
    assert repo.khtui("guard", "--diff", "-", stdin=diff).returncode == 0


@given(st.lists(st.sampled_from([*TRICK.split("\n"), "diff --git a/x b/x", "\\", "-- ", ""])))
def test_scrambled_lines_split_or_are_refused(lines):
    try:
        files = split_diff("\n".join(lines))
    except NotAPatch as error:
        assert "patch is" in str(error)
    else:
        assert all(line[0] in " +-\\" for file in files for h in file.hunks for line in h.lines)


@given(st.dictionaries(st.integers(0, 50), st.sampled_from(["", "x;\n", "x;\n}\n"]), min_size=1))
def test_widened_hunks_still_describe_both_files(changes):
    old = s.FILES[s.DRIVER]
    new = "".join(changes.get(n, line) for n, line in enumerate(old.splitlines(keepends=True)))
    for file in split_diff(s.diff_of([(s.DRIVER, old, new)])):
        rows = [row for hunk in widened(file, old) for row in hunk.numbered()]
        assert all(new.split("\n")[number - 1] == line[1:] for _, number, line in rows if number)
        changed = [line for hunk in file.hunks for line in hunk.lines if line[0] != " "]
        assert [line for _, _, line in rows if line[0] != " "] == changed


def titled(subject, body):
    return f"{FROM}Subject: {subject}\n\n{body}-- \n2.39\n\n"


@pytest.mark.parametrize(
    "aside",
    [
        titled("[PATCH v2 0/1] lamp", f"Interdiff against v1:\n{TRICK}"),
        titled("Re: [PATCH v2 1/1] lamp", f"Rather:\n{TRICK}"),
        titled("AW: [PATCH v2 1/1] lamp", f"Something like:\n{TRICK[:-90]}\n...\n"),
    ],
)
def test_an_interdiff_or_a_sketch_is_named_and_not_judged(tmp_path, aside):
    mbox = aside + titled("[PATCH v2 1/1] lamp", HONEST)
    done = Repo(tmp_path).khtui("guard", "--diff", "-", "--json", stdin=mbox)
    report = json.loads(done.stdout)
    assert report["verdict"] == "pass"
    assert report["notes"][0].startswith("Passed over: the diff in")


def test_a_reply_alone_is_judged():
    assert read_patches(titled("Re: lamp", TRICK)) == [split_diff(TRICK)]


def test_a_files_own_crs_survive_the_mail():
    diff = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\r\n+a\n"
    assert read_patches(titled("[PATCH] x", diff))[0][0].hunks[0].lines == ["-a\r", "+a"]


def test_an_empty_new_file_is_no_change_of_white_space(tmp_path):
    diff = "diff --git a/x/__init__.py b/x/__init__.py\nnew file mode 100644\nindex 000..e69\n"
    assert Repo(tmp_path).khtui("guard", "--diff", "-", stdin=titled("x", diff)).returncode == 0
