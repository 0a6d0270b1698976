"""What the resolution of a conflict is compared with."""

from khtui.core.project import Project
from khtui.kernel.git import Git
from khtui.kernel.git_state import read_git_state
from khtui.kernel.merge import merge, new_markers
from khtui.kernel.worktree import Worktree


def base_of_resolution(project: Project, base: str, tree: str) -> str:
    """`base`, less all that git brought in, if the change from it edits a conflicted file.

    A file with markers builds nothing to compare with, and what applied cleanly may need the rest.
    The person's other work stays on both sides.
    """
    git, state = project.part(Git), read_git_state(project)
    uncommitted = {change.path: change.before for change in git.changes("HEAD", base)}
    if base == tree or not (uncommitted or state.conflicted):
        return base
    edited = set(git.changed_paths(base, tree))
    suspects = git.edit_tree(
        base, {path: uncommitted[path] for path in edited & uncommitted.keys()}
    )
    # `git add` ends a conflict in the index, but the edits still began at the markers.
    brought = {path for path, _ in new_markers(git, suspects, base)}
    if not brought and edited.isdisjoint(state.conflicted):
        return base
    conflicted = (brought | set(state.conflicted)) & uncommitted.keys()
    earlier = {path: uncommitted[path] for path in conflicted}
    if state.operation not in (None, "bisect"):  # a stash, unlike a commit, is the person's own
        staged = project.part(Worktree).staged_changes()
        for path, at_head, now in git.changes("HEAD", base):
            if path in staged and path not in conflicted:
                without = merge(git, staged[path], now, at_head)
                earlier[path] = without.blob if without.clean else at_head
    return git.edit_tree(base, earlier)
