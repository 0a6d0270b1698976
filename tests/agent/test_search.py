"""Search takes short cuts, and finds the same lines by each."""

import pytest

from khtui.agent.tools import search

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
def workspace(make_repo, open_workspace):
    workspace = open_workspace(repo := make_repo(FILES))
    workspace.call("context_graph_scan")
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


def test_a_whole_word_reads_only_the_sources_that_hold_it(workspace, monkeypatch):
    commands, run = [], search.run_process

    def noting(command, **more):
        commands.append(command[command.index("--") + 1 :])
        return run(command, **more)

    monkeypatch.setattr(search, "run_process", noting)
    assert workspace.call("search", {"pattern": r"\bNEEDLE\b"}) == "b/other.c:1:int NEEDLE;"
    assert commands[0] == [":(literal)b/other.c"]
    assert ":(exclude)*.c" in commands[1]


def test_a_whole_word_is_found_before_the_tree_is_indexed(make_repo, open_workspace):
    repo = make_repo({f"{number}.c": f"int word{number};\n" for number in range(300)})
    found = open_workspace(repo).call("search", {"pattern": r"\bword7\b"})
    assert found == "7.c:1:int word7;"
