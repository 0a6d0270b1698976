"""Laying out a git tree's files in a folder of khtui's own."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from khtui.kernel.git import Blob, Git, GitError, index_info

_VERBATIM = {
    "core.autocrlf": "false",
    "core.eol": "lf",
    "core.symlinks": "true",
    "core.sparseCheckout": "false",
    "checkout.workers": "0",
}


def write_files(git: Git, folder: Path, files: Mapping[str, Blob]) -> None:
    """Have git write these blobs, with their modes, under `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    settings = [word for name, value in _VERBATIM.items() for word in ("-c", f"{name}={value}")]
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        env = {
            "GIT_INDEX_FILE": f"{scratch}/index",
            "GIT_DIR": str(git.location.git_dir),
            "GIT_WORK_TREE": str(folder),
        }
        fill = ("update-index", "-z", "--index-info")
        git.run(*settings, *fill, stdin=index_info(files, 0), env=env, cwd=folder)
        done = git.attempt(*settings, "checkout-index", "-af", env=env, cwd=folder)
    if done.returncode:
        reason = os.fsdecode(done.stderr).strip().rpartition("\n")[2]
        raise GitError("Cannot write the private checkout in {0}: {1}", folder, reason)
