"""The person's index: reading what is staged, and keeping it staged when the branch moves."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.location import git_environ
from khtui.core.text import some
from khtui.kernel.git import DURABLY, SUBMODULE, Blob, Git, index_info, join_paths
from khtui.kernel.git_state import conflicted_paths
from khtui.kernel.indexes import copied_index
from khtui.kernel.merge import merge

_MARKS = {"--assume-unchanged": "hs", "--skip-worktree": "Ss"}
"""Each with the letters that `git ls-files -v` shows for it."""


class Restaging(NamedTuple):
    entries: dict[str, Blob | None]
    displaced: dict[str, Blob | None]
    """Staged versions that cannot stand beside the new commit's."""


def tree_of(git: Git, env: Mapping[str, str]) -> str:
    if paths := conflicted_paths(git, env):
        raise KhtuiError("There is a conflict in {0}. Resolve it, and `git add` that.", some(paths))
    return git.line("write-tree", "--missing-ok", env=env)


def restaging(call: Call, old: str, new: str) -> Restaging:
    """The index's entries once HEAD goes from `old` to `new`, with what is staged still staged."""
    git = call.part(Git)
    with copied_index(git, call.environ) as env:
        staged = {each.path: each.after for each in git.changes(old, tree_of(git, env))}
    plan = Restaging({}, {})
    for path, before, after in git.changes(old, new):
        if path not in staged:
            plan.entries[path] = after
        elif (ours := staged.pop(path)) != after:
            plan.entries[path], clean = _merged(git, before, ours, after)
            if not clean:
                plan.displaced[path] = ours
    # A file and a folder cannot share a name, and git would drop the staged one without a word.
    files = {PurePosixPath(path) for path, blob in plan.entries.items() if blob}
    folders = {folder for file in files for folder in file.parents}
    for path, blob in staged.items():
        if blob and (PurePosixPath(path) in folders or files & {*PurePosixPath(path).parents}):
            plan.displaced[path] = blob
    return plan


def restage(call: Call, entries: Mapping[str, Blob | None], new: str) -> None:
    git, env = call.part(Git), git_environ(call.environ)

    def update(*options: str, listing: bytes) -> None:
        git.run("update-index", "-z", *options, stdin=listing, env=env, private=False)

    if not entries:
        return
    copy_out(git, [blob.id for blob in entries.values() if blob and blob.mode != SUBMODULE])
    rows = [row for row in git.fields("ls-files", "-z", "-v") if entries.get(row[2:])]
    update("--index-info", listing=index_info(entries, len(new)))
    for option, letters in _MARKS.items():  # a replaced entry loses them
        if marked := [row[2:] for row in rows if row[0] in letters]:
            update(option, "--stdin", listing=join_paths(marked))
    git.attempt("update-index", "-q", "--refresh", env=env, private=False)


def copy_out(git: Git, revisions: list[str]) -> None:
    """Copy objects from khtui's folder into the person's store."""
    listing = "".join(f"{each}\n" for each in revisions).encode()
    pack = git.run("pack-objects", "-q", "--revs", "--stdout", stdin=listing)
    git.run(*DURABLY, "unpack-objects", "-q", stdin=pack, private=False)


def _merged(
    git: Git, before: Blob | None, staged: Blob | None, after: Blob | None
) -> tuple[Blob | None, bool]:
    if any(blob and not blob.mode.startswith("100") for blob in (before, staged, after)):
        return after, False
    blob, clean = merge(git, before, staged, after)
    return blob if clean else after, clean
