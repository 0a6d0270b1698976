"""A pooled worktree on disk: as `git worktree add` makes one, but unknown to the repository."""

import os
import shutil
from pathlib import Path

from khtui.core.call import Call
from khtui.core.files import locked, write_atomically
from khtui.kernel.git import SUBMODULE, Git
from khtui.kernel.laying_out import write_files
from khtui.pipeline.model import Visit

_WHOLE = ("-c", "core.sparseCheckout=false", "-c", "checkout.workers=0")


def lay_out(call: Call, root: Path, visit: Visit) -> None:
    """Make the visit's worktree: HEAD is the task's base, and the work so far is uncommitted."""
    git = call.part(Git)
    with locked(root.with_suffix(".lock"), call.cancel):
        call.progress("preparing a worktree")
        _stamp(root).unlink(missing_ok=True)
        env = _make_git_dir(git, root, visit.base)
        reset = ("read-tree", "--no-recurse-submodules", "--reset", "-u", visit.base)
        git.run(*_WHOLE, *reset, env=env, cwd=root)
        git.run("clean", "-qffdx", env=env, cwd=root)
        changes = git.changes(visit.base, visit.tree or visit.base)
        for path, before, after in changes:
            if before and not after:
                (shutil.rmtree if before.mode == SUBMODULE else os.unlink)(root / path)
        write_files(git, root, {change.path: change.after for change in changes if change.after})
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
        env = _make_git_dir(git, root, visit.base)
        git.run(*_WHOLE, "read-tree", visit.base, env=env, cwd=root)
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


def _make_git_dir(git: Git, root: Path, head: str) -> dict[str, str]:
    """Make the git folder anew, keeping only the index, and return git's variables for it."""
    git_dir, common_dir = root.with_suffix(".git"), git.location.common_dir
    for old in (*git_dir.glob("*"), root / ".git"):
        if old.is_dir() and not old.is_symlink():
            shutil.rmtree(old)
        elif not old.name.startswith(("index", "sharedindex")) or old.suffix == ".lock":
            old.unlink(missing_ok=True)
    write_atomically(git_dir / "commondir", bytes(common_dir))
    write_atomically(root / ".git", b"gitdir: " + bytes(git_dir))
    env = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(root)}
    if (common_dir / "reftable").is_dir():  # HEAD is then in a table, and its file is a dummy
        (git_dir / "reftable").mkdir()
        write_atomically(git_dir / "HEAD", b"ref: refs/heads/.invalid\n")
        point = ("update-ref", "--no-deref", "HEAD", head)
        git.run("-c", "core.logAllRefUpdates=false", *point, env=env, cwd=root)
    else:
        write_atomically(git_dir / "HEAD", f"{head}\n".encode())
    return env
