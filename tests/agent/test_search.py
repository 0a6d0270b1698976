"""Search takes short cuts, and finds the same lines by each."""

import pytest

from khtui.code.index.literals import needs_of
from khtui.code.index.text import TextIndex
from khtui.core.errors import KhtuiError
from khtui.demo.server import calling
from tests.support.repos import Repo

FILES = {
    ".gitignore": "*.mod.c\n/*\n",
    "a/used.c": "int x = needle(1); /* needles */\n",
    "a/Kconfig.debug": "needle (\n",
    "a/[odd].h": "/* needle */\n",
    "b/edited.c": "int before;\n",
    "b/other.c": "int NEEDLE;\n",
    "notes.txt": "A needle.\n",
}
EVERY_WORD = {"a/used.c", "a/Kconfig.debug", "a/[odd].h", "b/edited.c", "notes.txt", "c/[new].c"}


@pytest.fixture
def workspace(make_repo, open_workspace, monkeypatch):
    monkeypatch.setattr("khtui.code.index.text.LOOSE_FILES", 0)
    workspace = open_workspace(repo := make_repo(FILES))
    workspace.call("context_graph_scan", {"text": True})
    repo.append("b/edited.c", "int needle;\n")
    repo.write("c/[new].c", "int needle;\n")
    repo.write("built.mod.c", "int needle;\n")
    return workspace


@pytest.mark.parametrize(
    ("arguments", "paths"),
    [
        ({"pattern": "needle"}, EVERY_WORD),
        ({"pattern": r"\bneedle\b"}, EVERY_WORD),
        ({"pattern": r"\bneedle\b", "ignore_case": True}, EVERY_WORD | {"b/other.c"}),
        ({"pattern": r"\bneedle\s*\("}, {"a/used.c", "a/Kconfig.debug"}),
        ({"pattern": r"\bNEEDLE\b|before"}, {"b/other.c", "b/edited.c"}),
        ({"pattern": r"\bA\b"}, {"notes.txt"}),
        ({"pattern": "needle", "glob": "Kconfig*"}, {"a/Kconfig.debug"}),
        ({"pattern": "needle", "glob": "b/*.c"}, {"b/edited.c"}),
        ({"pattern": "needle", "glob": "*.[h]"}, {"a/[odd].h"}),
        ({"pattern": "needle", "path": "a/[odd].h"}, {"a/[odd].h"}),
    ],
)
def test_each_matching_line_is_found_once(workspace, arguments, paths):
    rows = workspace.call("search", arguments).splitlines()
    assert sorted(row.partition(":")[0] for row in rows) == sorted(paths)


def test_only_the_files_that_may_match_are_read(workspace):
    index = workspace.project.part(TextIndex)
    changed = {"b/edited.c", "c/[new].c"}
    assert index.files_that_may_hold(needs_of(r"\bint x =\s")) == changed | {"a/used.c"}
    assert index.files_that_may_hold(needs_of("absent|A NEEDLE")) == changed | {"notes.txt"}
    assert len(index.files_that_may_hold(needs_of("absent|."))) == len(FILES) + 1


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("damage", ["emptied", "zeroed rows", "noise"])
def test_a_damaged_index_hides_nothing(workspace, open_workspace, damage, restart):
    (file,) = workspace.project.part(TextIndex).folder.glob("*.grams")
    data = file.read_bytes()
    zeroed = data[:300].ljust(len(data), b"\0")
    file.write_bytes({"emptied": b"", "zeroed rows": zeroed, "noise": data[::-1]}[damage])
    asked = open_workspace(Repo(workspace.project.root)) if restart else workspace
    assert asked.call("search", {"pattern": "A needle"}) == "notes.txt:1:A needle."


def test_a_bad_pattern_is_refused_though_no_file_could_match(workspace):
    with pytest.raises(KhtuiError, match="Bad pattern"):
        workspace.call("search", {"pattern": "absent[z-a]", "path": "a"})


def test_context_does_not_show_a_key(workspace):
    body = "A" * 64 + "\nc2hvcnQ\n"
    key = f"-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----\nafterwards\n"
    (workspace.project.root / "notes.txt").write_text(key)
    rows = workspace.call("search", {"pattern": "afterwards", "context": 2}).splitlines()
    assert (rows[0], len(rows)) == ("notes.txt-3-[secret withheld]", 3)


def test_a_model_gets_the_first_matches_when_their_context_does_not_fit(agent):
    agent.repo.write("long.c", "int a_line_of_some_length;\n" * 2000)
    (found,) = agent.results(calling("search", pattern="a_line", limit=1000, context=1))
    assert found.text.startswith("long.c:1:") and found.text.endswith("less context.]")


def test_the_command_searches(project):
    found = project.khtui("code", "search", "-i", "define ring_size", "-C", "1", "-g", "*.h")
    assert [row[6] for row in found.stdout.splitlines()] == ["-", ":", "-"]


def test_a_whole_word_is_found_before_the_tree_is_indexed(make_repo, open_workspace):
    repo = make_repo({f"{number}.c": f"int word{number};\n" for number in range(300)})
    found = open_workspace(repo).call("search", {"pattern": r"\bword7\b"})
    assert found == "7.c:1:int word7;"
