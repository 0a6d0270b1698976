"""Reusable worktrees, each with one writer at a time. The user's checkout is never one of them."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.files import locked, write_atomically
from khtui.kernel.git import Git
from khtui.kernel.worktree import Worktree
from khtui.pipeline.model import Visit
from khtui.verify.host.checkout import write_files


class NoWorktree(KhtuiError):
    pass


def lease(call: Call, visit: Visit) -> Call:
    """The call, moved to a worktree that holds the task's work and that only this visit writes."""
    if held := leased(call, visit):
        return held
    root = _root(call, _take_slot(call, visit))
    try:
        _lay_out(call, root, visit)
    except BaseException:
        release(call, visit)
        raise
    return replace(call, project=call.project.beside(root))


def leased(call: Call, visit: Visit) -> Call | None:
    found = call.project.store.query(
        "SELECT slot FROM pooled_worktrees WHERE visit = ?", [visit.task_id]
    )
    root = _root(call, found[0][0]) if found else None
    ready = root and _stamp(root).is_file() and _stamp(root).read_text() == _owner(visit)
    return replace(call, project=call.project.beside(root)) if root and ready else None


def release(call: Call, visit: Visit) -> None:
    with call.project.store.transaction() as db:
        db.execute("UPDATE pooled_worktrees SET visit = NULL WHERE visit = ?", [visit.task_id])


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


def work_so_far(call: Call, visit: Visit, written: Iterable[str] = ()) -> str:
    """The task's tree: from its worktree while this visit holds one."""
    if not (inside := leased(call, visit)):
        return visit.tree
    earlier = call.part(Git).changes(visit.base, visit.tree or visit.base)
    return inside.part(Worktree).snapshot([*written, *(change.path for change in earlier)])


def abandon(call: Call, visit: Visit) -> None:
    """Remove the worktree of a holder that may yet come back and write in it."""
    with call.project.store.transaction() as db:
        slots = db.execute(
            "SELECT slot FROM pooled_worktrees WHERE visit = ?", [visit.task_id]
        ).fetchall()
        db.execute("DELETE FROM pooled_worktrees WHERE visit = ?", [visit.task_id])
    for root in (_root(call, slot) for (slot,) in slots):
        for folder in (root, root.with_suffix(".git")):
            shutil.rmtree(folder, ignore_errors=True)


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
        row = (slot, visit.task, visit.task_id)
        db.execute("INSERT OR REPLACE INTO pooled_worktrees VALUES (?, ?, ?)", row)
    return slot


def _root(call: Call, slot: int) -> Path:
    return call.project.cache_dir.resolve() / "worktrees" / str(slot)


def _stamp(root: Path) -> Path:
    return root.with_suffix(".owner")


def _owner(visit: Visit) -> str:
    """Written last, so that a half-made worktree is never taken for the task's work."""
    return f"{visit.task_id} {visit.base} {visit.tree}"


def _lay_out(call: Call, root: Path, visit: Visit) -> None:
    """As `git worktree add` would, but with nothing registered in the user's repository."""
    git, git_dir = call.part(Git), root.with_suffix(".git")
    with locked(root.with_suffix(".lock"), call.cancel):
        call.progress("preparing a worktree")
        _stamp(root).unlink(missing_ok=True)
        write_atomically(git_dir / "commondir", bytes(git.location.common_dir))
        write_atomically(git_dir / "HEAD", f"{visit.base}\n".encode())
        (git_dir / "index.lock").unlink(missing_ok=True)
        shutil.rmtree(root / ".git", ignore_errors=True)
        write_atomically(root / ".git", b"gitdir: " + bytes(git_dir))
        env = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(root)}
        whole = ("-c", "core.sparseCheckout=false", "-c", "checkout.workers=0")
        git.run(*whole, "read-tree", "--reset", "-u", visit.base, env=env, cwd=root)
        git.run("clean", "-qffdx", env=env, cwd=root)
        changes = git.changes(visit.base, visit.tree or visit.base)
        for change in changes:
            if not change.after:
                (root / change.path).unlink()
        write_files(git, root, {change.path: change.after for change in changes if change.after})
        write_atomically(_stamp(root), _owner(visit).encode())
