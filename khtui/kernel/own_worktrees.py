"""A worktree of khtui's own: as `git worktree add` makes one, but unknown to the repository."""

import os
import shutil
from pathlib import Path

from khtui.core.files import write_atomically
from khtui.kernel.git import SUBMODULE, Git
from khtui.kernel.laying_out import write_files

WHOLE = ("-c", "core.sparseCheckout=false", "-c", "checkout.workers=0")


def show_in(git: Git, root: Path, head: str, tree: str) -> None:
    """Make the folder hold `tree` and nothing else, as uncommitted work on the commit `head`."""
    env = make_git_dir(git, root, head)
    reset = ("read-tree", "--no-recurse-submodules", "--reset", "-u", head)
    git.run(*WHOLE, *reset, env=env, cwd=root)
    git.run("clean", "-qffdx", env=env, cwd=root)
    changes = git.changes(head, tree)
    for path, before, after in changes:
        if before and not after:
            (shutil.rmtree if before.mode == SUBMODULE else os.unlink)(root / path)
    write_files(git, root, {change.path: change.after for change in changes if change.after})


def make_git_dir(git: Git, root: Path, head: str) -> dict[str, str]:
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
