"""Marks in a changed Makefile, judged by the real make."""

import subprocess

import pytest

from khtui.kernel.git import Git
from khtui.kernel.worktree import Worktree
from khtui.verify.change.coverage import MARK
from khtui.verify.change.files import changed_files
from khtui.verify.plan.make_marks import marked

MAKEFILE = """\
FLAGS := one \\
\ttwo
ifdef CONFIG_A
\tFLAGS += three
else
FLAGS += four
endif
define say
\t@echo five
endef
all:
\t@echo $(FLAGS) six
ifdef CONFIG_A
\t@echo seven
endif
\t$(say); $(cmd_used)
clean:
\t@echo eight
cmd_used = echo nine
cmd_idle = echo ten
"""


@pytest.mark.parametrize(
    ("word", "line", "needs", "is_reached"),
    [
        ("two", 1, [], True),
        ("three", 4, ["A"], False),
        ("four", 6, ["A"], True),
        ("five", 8, [], True),
        ("six", 12, [], True),
        ("seven", 14, ["A"], False),
        ("eight", 18, [], False),
        ("nine", 19, [], True),
        ("ten", 20, [], False),
    ],
)
def test_make_prints_a_mark_only_where_it_comes(
    make_repo, open_workspace, word, line, needs, is_reached
):
    repo = make_repo({"Makefile": MAKEFILE})
    repo.replace("Makefile", word, "other")
    project = open_workspace(repo).project
    git = project.part(Git)
    text, wanted = marked(changed_files(git, "HEAD", project.part(Worktree).snapshot())["Makefile"])
    assert {number: when.options() for number, when in wanted.items()} == {line: needs}
    said = subprocess.check_output(["make", "-f-"], input=text, cwd=repo.root, text=True)
    assert MARK.findall(said) == [str(line)] * is_reached
    assert [row for row in said.splitlines() if not MARK.match(row)] == repo.sh(
        "make -s"
    ).splitlines()


@pytest.mark.parametrize("setting", ["TEXT = {}\n", "TEXT ?= {}\n", "define TEXT\n{}\nendef\n"])
@pytest.mark.parametrize("use", ["$(TEXT)", "nothing"])
def test_a_variable_counts_only_when_it_is_used(make_repo, open_workspace, setting, use):
    repo = make_repo({"Makefile": f"{setting.format('old')}all:\n\t@echo [{use}]\n"})
    repo.replace("Makefile", "old", "new")
    project = open_workspace(repo).project
    files = changed_files(project.part(Git), "HEAD", project.part(Worktree).snapshot())
    text, wanted = marked(files["Makefile"])
    said = subprocess.check_output(["make", "-f-"], input=text, cwd=repo.root, text=True)
    assert list(wanted) == [1]
    assert MARK.findall(said) == ["1"] * (use != "nothing")
    assert said.splitlines()[-1] == repo.sh("make -s").strip()
