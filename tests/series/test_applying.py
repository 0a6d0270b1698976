"""A patch is applied in a small index exactly as git applies it in the whole one."""

import pytest

from khtui.kernel.git import Git
from khtui.kernel.indexes import DoesNotApply, applied
from khtui.kernel.worktree import Worktree
from khtui.review.subjects import of_mail

FILES = {"a.c": "1\n2\n3\n", "lib/b.c": "b\n" * 20, "lib/deep/c.c": "c\n", "other/d.c": "d\n"}


def new_file(path):
    header = f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n"
    return f"{header}@@ -0,0 +1 @@\n+x\n"


def test_renames_removals_and_odd_names_apply_both_ways(make_repo, call_in):
    repo = make_repo(FILES)
    repo.git("mv", "lib/b.c", "other/tab\there é.c")
    repo.git("rm", "-qr", "lib/deep")
    repo.write("lib/deep", "now a file\n")
    repo.append("a.c", "4\n")
    git = (call := call_in(repo)).part(Git)
    base, tree = call.part(Worktree).change_since()
    assert applied(git, base, git.diff(base, tree)) == tree
    assert applied(git, tree, git.diff(base, tree), "-R") == base


@pytest.mark.parametrize(
    "path", ["lib", "lib/deep", "lib/b.c/x", "a.c/x/y", "a.c", "../x", ".git/x"]
)
def test_a_new_file_never_takes_the_place_of_something_else(make_repo, call_in, path):
    git = call_in(make_repo(FILES)).part(Git)
    with pytest.raises(DoesNotApply):
        applied(git, git.resolve("HEAD"), new_file(path).encode())


def test_a_mailed_message_ends_where_git_am_ends_it(make_repo, call_in):
    prose = "Cause\n-----\nIt leaks."
    mail = f"Subject: [PATCH] e: add\n\n{prose}\n---\nv2: none\n\n{new_file('e.c')}"
    (subject,) = of_mail(call_in(make_repo(FILES)), mail.encode(), "").patches
    assert subject.message == f"e: add\n\n{prose}"
