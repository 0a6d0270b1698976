"""Moving a series' branch without losing anything that is staged or in the way."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.location import git_environ
from khtui.core.phrases import phrase
from khtui.core.text import decode, first_line, some
from khtui.kernel.git import SUBMODULE, Git
from khtui.kernel.git_state import operations_under_way
from khtui.kernel.worktree import Worktree
from khtui.kernel.writing import Writer, files_below, is_folder
from khtui.series.commits import recommit
from khtui.series.model import Series
from khtui.series.staging import restage, restaging

_REBASED_REFS = ("rebase-merge/head-name", "rebase-merge/update-refs", "rebase-apply/head-name")
_SWITCH = ("read-tree", "--no-recurse-submodules", "-m", "-u")


def require_at_rest(git: Git) -> None:
    """Refuse while git is part of the way through something in this work tree."""
    if (name := next(operations_under_way(git), None)) and name != "bisect":
        raise KhtuiError(
            "`git {0}` is under way. End it first: git {0} --continue, or --abort.", name
        )


def require_movable(git: Git, name: str) -> bool:
    """Refuse a branch that git or another work tree is using. Returns whether it is HEAD here."""
    ref, common = f"refs/heads/{name}", git.location.common_dir
    if git.answer("symbolic-ref", "-q", "HEAD") == ref:
        require_at_rest(git)
        return True
    for folder in (common, *common.glob("worktrees/*")):
        for file in (folder / each for each in _REBASED_REFS):
            if file.is_file() and ref in os.fsdecode(file.read_bytes()).split("\n"):
                raise KhtuiError(
                    "git is rebasing {0}. End that first, in the work tree that began it: git "
                    "rebase --continue, or --abort.",
                    name,
                )
    for block in os.fsdecode(git.run("worktree", "list", "--porcelain")).split("\n\n"):
        first, *others = block.split("\n")
        if f"branch {ref}" in others:
            place = first.removeprefix("worktree ")
            raise KhtuiError("The branch {0} is checked out in {1}. Run this there.", name, place)
    return False


def advance_branch(
    call: Call, name: str, old: str, new: str, why: str, *, supersedes: bool = False
) -> list[str]:
    """Move a branch and its index, but no file. Returns what the person should be told.

    A commit of the files as they are now `supersedes` an earlier, staged form of the same lines.
    """
    notes = []
    if _is_head_at(call, name, old):
        entries, displaced = restaging(call, old, new)
        if displaced and not supersedes:
            raise KhtuiError(
                "Nothing was changed: it collides with what is staged in {0}. Commit or unstage "
                "that first.",
                some(displaced),
            )
        if lost := {path: b for path, b in displaced.items() if b and b.mode != SUBMODULE}:
            git = call.part(Git)
            own = {path: git.store(git.read(blob), blob.mode) for path, blob in lost.items()}
            call.part(Writer).keep_blobs(own, f"staged before: {why}")
            notes.append(phrase("`khtui recover` has the form of {0} that was staged.", some(lost)))
        if not supersedes and (behind := _files_lacking(call, old, new)):
            notes.append(
                phrase("Your files lack this patch. To get it, `git restore` {0}.", some(behind))
            )
        restage(call, entries, new)
    set_branch(call, name, old, new, why)
    return notes


def switch_branch(call: Call, name: str, old: str, new: str, why: str) -> list[str]:
    """Move a branch, and its files as `git switch` would, which writes over ignored ones."""
    git, env, notes = call.part(Git), git_environ(call.environ), []
    if _is_head_at(call, name, old):
        git.attempt("update-index", "-q", "--refresh", env=env, private=False)
        tried = git.attempt(*_SWITCH, "--dry-run", old, new, env=env, private=False)
        if tried.returncode:
            said = first_line(decode(tried.stderr), 300).removeprefix("error: ")
            raise KhtuiError("Nothing was changed, as your files are in the way: {0}", said)
        if in_the_way := sorted(set(_untracked_in_the_way(git, old, new))):
            call.part(Writer).keep(in_the_way, why)
            notes.append(phrase("`khtui recover` has your earlier {0}.", some(in_the_way)))
        git.run(*_SWITCH, old, new, env=env, private=False)
    set_branch(call, name, old, new, why)
    return notes


def with_cover(call: Call, series: Series, top: str) -> str:
    """The branch's tip for this last patch: b4 may keep its cover letter above that."""
    if top == series.top:
        return series.tip
    is_covered = series.tip != series.top
    return recommit(call, series.tip, call.part(Git).resolve(top), top) if is_covered else top


def carry_notes(call: Call, rewritten: Mapping[str, str]) -> None:
    """Copy every kind of git note from each old commit to its new one."""
    git, env = call.part(Git), git_environ(call.environ)
    pairs = "".join(f"{old} {new}\n" for old, new in rewritten.items() if old != new).encode()
    for ref in git.line("for-each-ref", "--format=%(refname)", "refs/notes/").split():
        git.run("notes", "--ref", ref, "copy", "-f", "--stdin", stdin=pairs, env=env, private=False)


def _is_head_at(call: Call, name: str, old: str) -> bool:
    git = call.part(Git)
    is_head = require_movable(git, name)
    if git.resolve(f"refs/heads/{name}", "commit") != old:
        raise KhtuiError("The branch {0} moved meanwhile. Run this again.", name)
    return is_head


def set_branch(call: Call, name: str, old: str, new: str, why: str) -> None:
    """Point a branch at `new`, if it is still at `old`. An `old` of "" creates it."""
    update = ("update-ref", "-m", f"khtui: {why}", f"refs/heads/{name}", new, old)
    call.part(Git).run(*update, env=git_environ(call.environ), private=False)


def _files_lacking(call: Call, old: str, new: str) -> list[str]:
    """The files still as in `old`, which the next commit of every edit would take back to that."""
    git = call.part(Git)
    paths = git.changed_paths(old, new)
    edited = set(git.changed_paths(old, call.part(Worktree).snapshot(paths)))
    return [path for path in paths if path not in edited]


def _untracked_in_the_way(git: Git, old: str, new: str) -> Iterator[str]:
    changes = git.changes(old, new)
    tracked = {change.path for change in changes if change.before}
    for path, before, after in changes:
        if after and (not before or before.mode == SUBMODULE):
            places = [git.root / each for each in (Path(path), *Path(path).parents[:-1])]
            found = [each for each in places if os.path.lexists(each) and not is_folder(each)]
            found += files_below(places[0]) if after.mode != SUBMODULE else ()
            yield from {str(each.relative_to(git.root)) for each in found} - tracked
