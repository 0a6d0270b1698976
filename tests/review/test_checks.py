"""A review with no model: its base, its builds and guards, and its reply."""

import re
from pathlib import Path

import pytest

from tests.patches.conftest import small  # noqa: F401
from tests.support.mail import as_person, parsed

AUTHOR = "Kim Ö <kim@example.org>"


@pytest.fixture
def repo(small):  # noqa: F811
    return small


def mailed(repo, *edits, options=()):
    """An mbox of one patch for each shell command. The repository keeps no trace of them."""
    repo.git("switch", "-q", "--detach")
    for number, edit in enumerate(edits, 1):
        repo.sh(f"{edit}; git commit -qam 'x: step {number}' -m 'Why.' --author '{AUTHOR}'")
    to = ("--to=list@example.org", "--cc=tests@example.org", "--thread")
    mbox = repo.git("format-patch", f"-{len(edits)}", "--stdout", "--cover-letter", *to, *options)
    repo.git("switch", "-q", "-")
    (file := repo.root.parent / "series.mbox").write_text(mbox)
    return file


def review(repo, *arguments):
    return repo.khtui_json("review", "--no-model", *map(str, arguments))


def failing(patch):
    return [(f["path"], f["mended_by"]) for f in patch["findings"] if f["fails"]]


def test_a_fault_that_a_later_patch_mends_is_told_from_one_that_stays(repo):
    edits = ("echo 'int *p = &later;' >>a.c", "echo 'int *q = &never;' >>b.c")
    file = mailed(repo, *edits, "sed -i '1i int later;' a.c", "echo 'int fine;' >>c.c")
    repo.append("a.c", "/* my own work */\n")
    before = repo.git("status", "-s"), repo.git("for-each-ref"), repo.read("a.c")
    status, found = review(repo, file)
    assert (status, found["verdict"]) == (1, "fail")
    assert [set(failing(each)) for each in found["patches"][:2]] == [{("a.c", 3)}, {("b.c", 0)}]
    assert [p["subject"] for p in found["patches"]] == [f"x: step {n}" for n in (1, 2, 3, 4)]
    assert (repo.git("status", "-s"), repo.git("for-each-ref"), repo.read("a.c")) == before


@pytest.mark.parametrize("options", [[], ["--signoff"]])
def test_a_mailed_kernel_patch_needs_a_sign_off(repo, options):
    repo.write("scripts/Kbuild.include", "")
    repo.commit("look like a kernel")
    file = mailed(repo, "echo more >>MAINTAINERS", options=options)
    found = review(repo, file)[1]
    unsigned = [f for f in found["findings"] if f["topic"] == "Signed-off-by" and f["fails"]]
    assert (len(unsigned), found["verdict"] == "fail") == (not options, not options)


def test_a_patch_that_the_guards_reject_is_still_built(repo):
    file = mailed(repo, "sed -i -e '1i #if 0' -e '$a #endif' a.c; echo broken >>b.c")
    topics = {f["topic"].split()[0] for f in review(repo, file)[1]["findings"]}
    assert "guard" in topics and len(topics) > 1


@pytest.mark.parametrize("way", ["base-commit", "history", "another branch", "a guess"])
def test_its_base_is_found(repo, way):
    repo.sh("git switch -qc next; echo 'int next;' >>a.c; git commit -qam next")
    base = repo.git("rev-parse", "HEAD")[:12]
    options = ["--base=next"] * (way == "base-commit")
    file = mailed(repo, "echo 'int more;' >>a.c", options=options)
    if way == "a guess":
        file.write_text(file.read_text().replace("\nindex ", "\nindex 0123"))
    elif way != "another branch":
        repo.sh("echo 'int other;' >>a.c; git commit -qam other")
    repo.git("switch", "-q", "main")
    status, found = review(repo, file)
    assert (status, found["patches"][0]["head"][:12]) == (0, base)
    assert ("a guess" in found["notes"][0]) == (way == "a guess")
    assert "does not apply" in repo.khtui("review", str(file), "--base=main").stderr


def test_a_reply_is_threaded_trimmed_and_has_only_the_persons_tag(repo, tmp_path):
    filler = "".join(f"int n{n};\\n" for n in range(30))
    file = mailed(repo, "echo 'int fine;' >>c.c", f"printf '{filler}int *p = &gone;\\n' >>a.c")
    assert review(repo, file)[0] == 1
    words = "Why here?\n\nReviewed-by: Boss <boss@example.org>"
    repo.khtui("review", "--comment", "2:a.c:7", words)
    assert "no line a.c:999" in repo.khtui("review", "--comment", "2:a.c:999", "?").stderr
    assert repo.khtui("review", "--tag", "1", "acked", stdin="y\n").returncode == 2
    as_person(repo, "review", "--tag", "1", "acked")
    first, second = map(parsed, review(repo, file, "--reply", "-o", tmp_path / "o")[1]["replies"])

    cover, _, patch = re.findall(r"(?im)^message-id: (.*)", file.read_text())
    assert (second["In-Reply-To"], second["References"]) == (patch, f"{cover} {patch}")
    assert (second["To"], second["Cc"]) == (AUTHOR, "list@example.org")
    assert second["Subject"] == "Re: [PATCH 2/2] x: step 2"
    assert second.get_content_type() == "text/plain"
    text = second.get_content()
    assert "> +int *p = &gone;\n\n" in text and "Why here?" in text and "[ ... ]" in text
    assert "n15;" not in text and "Reviewed-by:" not in text
    assert first.get_content().rstrip().rpartition("\n")[2].startswith("Acked-by: ")


def test_a_range_with_a_merge_or_a_base_for_commits_is_refused(repo):
    repo.sh("git switch -qc side; echo broken >>a.c; git commit -qam a; git switch -q -")
    repo.git("merge", "-q", "--no-ff", "--no-edit", "side")
    assert "is a merge" in repo.khtui("review", "--no-model", "HEAD~..").stderr
    assert "mailed patch" in repo.khtui("review", "--no-model", "side", "--base=HEAD").stderr


def test_an_edited_reply_is_never_written_over(repo):
    file = mailed(repo, "echo broken >>a.c")
    [draft] = review(repo, file, "--reply")[1]["replies"]
    Path(draft).write_text("mine")
    assert review(repo, file, "--reply")[1]["replies"] != [draft]
    assert Path(draft).read_text() == "mine"


def test_dismissing_a_build_failure_is_no_pass(repo):
    found = review(repo, mailed(repo, "echo broken >>a.c"))[1]
    for finding in found["findings"]:
        as_person(repo, "review", "--dismiss", str(finding["id"]))
    status, found = repo.khtui_json("review", "--open")
    assert (status, found["findings"]) == (2, [])


@pytest.mark.parametrize("together", [True, False])
def test_v2_is_shown_against_v1(repo, together):
    one = mailed(repo, "echo 'int a_max = 1;' >>a.c", "echo 'int same;' >>b.c").read_text()
    if not together:
        repo.khtui("review", "--no-model", "-", stdin=one)
    edits = ("echo 'int same;' >>b.c", "echo 'int a_max = 2;' >>a.c")
    two = mailed(repo, *edits, options=["-v2"]).read_text()
    two = two.replace("step 1", "step 0").replace("step 2", "step 1").replace("step 0", "step 2")
    shown = repo.khtui("review", "--no-model", "--against", "-", stdin=one * together + two).stdout
    assert "Patch 1 is as it was." in shown
    assert "+int a_max = 1; | +int a_max = 2;" in " ".join(shown.split())


def test_without_a_key_the_builds_are_kept_and_it_is_no_pass(repo):
    status, found = repo.khtui_json("review", str(mailed(repo, "echo 'int fine;' >>c.c")))
    assert (status, found["patches"][0]["checked"]) == (2, "pass")
    assert "--no-model" in found["gaps"][0]
