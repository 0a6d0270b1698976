"""A branch that the real b4 made is a series, and b4 can go on with it."""

import pytest

from tests.support.mail import as_person, b4, parsed

COVER = (
    "ring: two limits\n\nBoth were missing.\n\n# a note to self\nTo: Kim <kim@example.org>\n"
    "Signed-off-by: Me <tests@example.org>\n"
)


@pytest.mark.parametrize("strategy", ["commit", "tip-commit", "branch-description"])
def test_its_cover_is_the_cover_letter(small, tmp_path, monkeypatch, strategy):
    small.git("config", "b4.prep-cover-strategy", strategy)
    b4(small, "prep", "-n", "limits", "-f", "main", "--set-prefixes", "net")
    (tmp_path / "cover").write_text(COVER)
    monkeypatch.setenv("GIT_EDITOR", f"cp {tmp_path}/cover")
    monkeypatch.setenv("EDITOR", f"cp {tmp_path}/cover")
    b4(small, "prep", "--edit-cover")
    for name in "abc":
        small.append(f"{name}.c", f"int {name}_limit = 1;\n")
        done = small.khtui("series", "commit", "-m", f"{name}: add a limit\n\nIt had none.")
        assert f"patch {'abc'.index(name) + 1} of b4/limits" in done.stdout, done
    for step in (("reorder", "2", "1", "3"), ("drop", "3"), ("verify",)):
        assert small.khtui("series", *step).returncode == 0
    assert as_person(small, "series", "signoff").returncode == 0

    status, export = small.khtui_json("series", "export")
    cover, *patches = map(parsed, export["files"])
    assert (status, cover["Subject"]) == (0, "[PATCH net 0/2] ring: two limits")
    assert patches[0]["Subject"] == "[PATCH net 1/2] b: add a limit"
    assert "kim@example.org" in cover["To"]
    letter = cover.get_content()
    assert letter.startswith("Both were missing.")
    assert f"base-commit: {small.git('rev-parse', 'main')}" in letter
    assert not any(word in letter for word in ("b4-submit", "to self", "prerequisite"))

    b4(small, "prep", "--format-patch", tmp_path / "out")
    theirs = [parsed(file)["Subject"] for file in sorted((tmp_path / "out").iterdir())]
    assert theirs == [mail["Subject"] for mail in (cover, *patches)]


def test_a_rebase_with_git_moves_its_base(small):
    b4(small, "prep", "-n", "limits", "-f", "main")
    small.sh("echo 'int a_limit;' >>a.c; git commit -qam 'a: add a limit'")
    assert small.khtui("series", "verify").returncode == 0
    small.sh("git switch -qc next main; echo >>MAINTAINERS; git commit -qam more")
    small.git("rebase", "-q", "next", "b4/limits")
    [series] = small.khtui_json("series")[1]["series"]
    assert [patch["subject"] for patch in series["patches"]] == ["a: add a limit"]
