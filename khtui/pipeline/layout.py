"""A pooled worktree on disk, and which visit it belongs to."""

import os
import shutil
from pathlib import Path

from khtui.core.call import Call
from khtui.core.files import locked, write_atomically
from khtui.kernel.git import Git
from khtui.kernel.own_worktrees import WHOLE, make_git_dir, show_in
from khtui.pipeline.model import Visit


def lay_out(call: Call, root: Path, visit: Visit) -> None:
    """Make the visit's worktree: HEAD is the task's base, and the work so far is uncommitted."""
    git = call.part(Git)
    with locked(root.with_suffix(".lock"), call.cancel):
        call.progress("preparing a worktree")
        _stamp(root).unlink(missing_ok=True)
        show_in(git, root, visit.base, visit.tree or visit.base)
        write_atomically(_stamp(root), _owner(visit).encode())


def reopen(call: Call, root: Path, visit: Visit) -> bool:
    """Whether the visit's files are still there. If so, git can now read them."""
    git, stamp = call.part(Git), _stamp(root)
    if not (root.is_dir() and stamp.is_file() and stamp.read_text() == _owner(visit)):
        return False
    link = root.with_suffix(".git") / "commondir"
    linked = Path(os.fsdecode(link.read_bytes())) if link.is_file() else None
    if linked == git.location.common_dir and (root / ".git").is_file():
        return True
    if not any(root.iterdir()):
        return False
    if linked and linked != git.location.common_dir and linked.exists():
        return False  # this repository is a copy, and the worktree is the original's
    with locked(root.with_suffix(".lock"), call.cancel):
        env = make_git_dir(git, root, visit.base)
        git.run(*WHOLE, "read-tree", visit.base, env=env, cwd=root)
    return True


def remove(root: Path) -> None:
    _stamp(root).unlink(missing_ok=True)
    for folder in (root, root.with_suffix(".git")):
        shutil.rmtree(folder, ignore_errors=True)


def _stamp(root: Path) -> Path:
    return root.with_suffix(".owner")


def _owner(visit: Visit) -> str:
    """The stamp's text. It is written last, so a half-made worktree is never taken for the work."""
    return f"{visit.task_id} {visit.base} {visit.tree}"
