"""Reusable worktrees, each with one writer at a time. The user's checkout is never one of them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.kernel.commits import commits_between
from khtui.kernel.git import Git, split_paths
from khtui.kernel.worktree import Worktree
from khtui.kernel.writing import Writer
from khtui.mail.messages import squashed
from khtui.pipeline import layout
from khtui.pipeline.board import Board
from khtui.pipeline.model import Visit

_BEING_MADE = b""
_MOST_IGNORED_FILES = 1000
"""The topmost are kept. A build leaves far more, and can make them again."""


class NoWorktree(KhtuiError):
    pass


class WorkLost(KhtuiError):
    pass


def lease(call: Call, visit: Visit) -> Call:
    """The call, moved to a worktree that holds the task's work and that only this visit writes."""
    try:
        if held := leased(call, visit):
            return held
    except WorkLost as error:
        call.progress(str(error))
        call.part(Board).alert(visit.pipeline_id, str(error))
    root = _root(call, _take_slot(call, visit))
    try:
        layout.lay_out(call, root, visit)
    except BaseException:
        release(call, visit)
        raise
    with call.project.store.transaction() as db:
        row = (bytes(root), visit.task_id)
        db.execute("UPDATE pooled_worktrees SET folder = ? WHERE visit = ?", row)
    return replace(call, project=call.project.beside(root))


def leased(call: Call, visit: Visit) -> Call | None:
    if not (root := folder_of(call, visit)):
        return None
    if not layout.reopen(call, root, visit):
        raise WorkLost(
            "The worktree of task {0}, {1}, is gone, and the edits that {2} made there are lost.",
            visit.task,
            root,
            visit.role,
        )
    return replace(call, project=call.project.beside(root))


def folder_of(call: Call, visit: Visit) -> Path | None:
    """Where the visit was told to work. A renamed repository has another cache folder by now."""
    query = "SELECT slot, folder FROM pooled_worktrees WHERE visit = ?"
    for slot, folder in call.project.store.query(query, [visit.task_id]):
        if folder != _BEING_MADE:
            return Path(os.fsdecode(folder)) if folder else _root(call, slot)
    return None


def release(call: Call, visit: Visit) -> None:
    call.project.store.execute(
        "UPDATE pooled_worktrees SET visit = NULL WHERE visit = ?", [visit.task_id]
    )


@contextmanager
def borrowed(call: Call, visit: Visit) -> Iterator[Call]:
    """A worktree for a gate's command. What the command changes there is not kept."""
    while True:
        try:
            inside = lease(call, visit)
            break
        except NoWorktree:
            call.cancel.sleep(1)
    try:
        yield inside
    finally:
        release(call, visit)


def work_so_far(
    call: Call, visit: Visit, written: Iterable[str] = (), *, ignored_too: bool = False
) -> str:
    """The task's tree: from its worktree while this visit holds one.

    The worktree will be cleaned or removed, so the new files that the tree lacks are kept too.
    """
    if not (inside := leased(call, visit)):
        return visit.tree
    git, worktree = call.part(Git), inside.part(Worktree)
    earlier = git.changes(visit.base, visit.tree or visit.base)
    tree = worktree.snapshot([*written, *(change.path for change in earlier)])
    git.keep(visit.base, tree)
    others = [*worktree.left_out(), *(_ignored_files(inside) if ignored_too else ())]
    taken = {change.path for change in git.changes(visit.base, tree)}
    if left := [path for path in dict.fromkeys(others) if path not in taken]:
        files = [str(inside.project.root / path) for path in left]
        call.part(Writer).keep(files, f"not in the patch of task {visit.task}")
        text = phrase(
            "Task {0}'s patch leaves out {1}. `khtui recover` has that.", visit.task, some(left)
        )
        call.progress(text)
        call.part(Board).alert(visit.pipeline_id, text)
    return tree


def committed(call: Call, visit: Visit) -> str:
    """The message of the commits that were made in the visit's worktree, as if squashed."""
    inside = leased(call, visit)
    commits = commits_between(inside.part(Git), visit.base, "HEAD") if inside else []
    return squashed([each.message for each in commits]) if commits else ""


def retire(call: Call, visit: Visit) -> Path | None:
    """Take the visit's worktree out of the pool for good."""
    folder = folder_of(call, visit)
    call.project.store.execute("DELETE FROM pooled_worktrees WHERE visit = ?", [visit.task_id])
    return folder


def free_slots(call: Call) -> int:
    taken = call.project.store.query("SELECT count(visit) FROM pooled_worktrees")[0][0]
    return int(call.settings.pipeline.worktrees - taken)


def _take_slot(call: Call, visit: Visit) -> int:
    with call.project.store.transaction() as db:
        slots = db.execute("SELECT * FROM pooled_worktrees ORDER BY slot").fetchall()
        free = [row for row in slots if row["visit"] in (None, visit.task_id)]
        free.sort(key=lambda row: (row["visit"] is None, row["task"] != visit.task))
        if not free and len(slots) >= call.settings.pipeline.worktrees:
            raise NoWorktree("Every worktree is in use. Try again, or raise `pipeline.worktrees`.")
        slot: int = free[0]["slot"] if free else visit.task_id  # a name that no folder has had
        row = (slot, visit.task, visit.task_id, _BEING_MADE)
        db.execute("INSERT OR REPLACE INTO pooled_worktrees VALUES (?, ?, ?, ?)", row)
    return slot


def _root(call: Call, slot: int) -> Path:
    return call.project.cache_dir.resolve() / "worktrees" / str(slot)


def _ignored_files(inside: Call) -> list[str]:
    listing = inside.part(Git).run("ls-files", "-zoi", "--exclude-standard")
    return sorted(split_paths(listing), key=lambda path: path.count("/"))[:_MOST_IGNORED_FILES]
