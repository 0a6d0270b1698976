"""Where git stands in a work tree: the branch, what is under way, and what conflicts."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from khtui.core.phrases import joined, phrase
from khtui.core.project import Project
from khtui.core.text import decode, first_line
from khtui.kernel.git import Git

Operation = Literal["am", "rebase", "merge", "cherry-pick", "revert", "bisect"]
_OPERATION_FILES: dict[str, Operation] = {
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
    "MERGE_HEAD": "merge",
}
# With reftable these two are not files.
_OPERATION_REFS: dict[str, Operation] = {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_INCOMING_REFS = {"rebase": "REBASE_HEAD", "merge": "MERGE_HEAD"} | {
    name: ref for ref, name in _OPERATION_REFS.items()
}
_LEFT_BRANCH_FILES = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
_STEP_FILES = (
    ("rebase-merge/msgnum", "rebase-merge/end"),
    ("rebase-apply/next", "rebase-apply/last"),
)
# git replaces a file by renaming another, which stamps the folder.
_STAMPED = (".", "rebase-merge", "rebase-apply", "sequencer", "reftable")
_SETTLED_NANOSECONDS = 2 * 10**9
"""On a coarse clock, a change that comes sooner after another may keep its stamp."""


class GitState(msgspec.Struct, frozen=True, omit_defaults=True):
    branch: str
    """The one checked out, or that a rebase or bisection left; else HEAD's short hash."""
    detached: bool = False
    is_series: bool = False
    """The branch is an open series."""
    operation: Operation | None = None
    step: tuple[int, int] | None = None
    """Which of how many commits a rebase or `git am` is at."""
    commit: str = ""
    """The one that git stopped at. A mailed patch has only a subject."""
    subject: str = ""
    conflicted: tuple[str, ...] = ()
    """The files that are unmerged in the index, whether or not they still hold markers."""

    def brief(self) -> str:
        """What is under way and how many files conflict, in a few words; "" when git is at rest."""
        step = " {}/{}".format(*self.step) if self.step else ""
        count = len(self.conflicted)
        conflicts = phrase("{0} conflict{1}", count, "s" * (count != 1)) if count else ""
        return joined(", ", filter(None, [(self.operation or "") + step, conflicts]))


def read_git_state(project: Project) -> GitState:
    """The state now. It runs git only if git's folder has changed, so it may be asked often."""
    known, stamp = project.part(_last_read), git_stamp(project)
    if not (state := known.get(stamp)):
        is_settled = time.time_ns() - max(stamp) > _SETTLED_NANOSECONDS
        state = _read(project.part(Git))
        known.clear()
        known |= {stamp: state} if is_settled else {}
    query = "SELECT 1 FROM series WHERE name = ? AND state = 'open'"
    return msgspec.structs.replace(
        state, is_series=bool(project.store.query(query, [state.branch]))
    )


def git_stamp(project: Project) -> tuple[int, ...]:
    """A value that changes when git moves HEAD, writes the index, or takes a step."""
    stamps = []
    for name in _STAMPED:
        with suppress(OSError):
            stamps.append((project.location.git_dir / name).stat().st_ctime_ns)
    return (0, *stamps)


def operations_under_way(git: Git) -> Iterator[Operation]:
    """What git is part of the way through. A bisection, which others can interrupt, is last."""
    folder = git.location.git_dir
    yield from (name for file, name in _OPERATION_FILES.items() if (folder / file).exists())
    for ref, name in _OPERATION_REFS.items():
        if git.answer("rev-parse", "-q", "--verify", ref):
            yield name
    if steps := _text(folder / "sequencer" / "todo"):  # between the commits of a range
        yield "revert" if steps.startswith("revert") else "cherry-pick"
    if (folder / "BISECT_LOG").exists():
        yield "bisect"


def conflicted_paths(git: Git, env: Mapping[str, str] | None = None) -> tuple[str, ...]:
    rows = git.fields("ls-files", "-z", "--unmerged", env=env)
    return tuple(dict.fromkeys(row.partition("\t")[2] for row in rows))


def _last_read(_project: Project) -> dict[tuple[int, ...], GitState]:
    return {}


def _read(git: Git) -> GitState:
    folder = git.location.git_dir
    checked_out = git.answer("symbolic-ref", "-q", "--short", "HEAD")
    left = (_text(folder / file).removeprefix("refs/heads/") for file in _LEFT_BRANCH_FILES)
    branch = checked_out or next((name for name in left if _is_branch(git, name)), "")
    operation = next(operations_under_way(git), None)
    commit, subject = _incoming(git, operation)
    return GitState(
        branch=branch or git.branch(),
        detached=not checked_out,
        operation=operation,
        step=_step(folder),
        commit=commit,
        subject=subject,
        conflicted=conflicted_paths(git),
    )


def _incoming(git: Git, operation: Operation | None) -> tuple[str, str]:
    if operation == "am":
        return "", first_line(_text(git.location.git_dir / "rebase-apply" / "final-commit"), 200)
    if not (ref := _INCOMING_REFS.get(operation or "")):
        return "", ""
    listed = git.answer("rev-list", "-1", "--format=%s", ref, "--").removeprefix("commit ")
    commit, _, subject = listed.partition("\n")
    return commit, first_line(subject, 200)


def _step(folder: Path) -> tuple[int, int] | None:
    for files in _STEP_FILES:
        at, of = (_text(folder / file) for file in files)
        if at.isdecimal() and of.isdecimal():
            return int(at), int(of)
    return None


def _is_branch(git: Git, name: str) -> bool:
    return bool(name and git.answer("show-ref", "--verify", f"refs/heads/{name}"))


def _text(file: Path) -> str:
    try:
        return decode(file.read_bytes()).strip()
    except OSError:  # git removes these as it goes
        return ""
