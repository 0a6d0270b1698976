"""The pre-commit hook, which guards commits that are made without khtui."""

import os
import shlex
import sys
from pathlib import Path

from khtui.core.errors import KhtuiError
from khtui.core.project import Project
from khtui.kernel.git import Git
from khtui.kernel.writing import Content, Writer

_MARK = b"# Written by `khtui hook install`; `khtui hook remove` puts things back."
_SCRIPT = """#!/bin/sh
{mark}
earlier="$(dirname "$0")/pre-commit.before-khtui"
if [ -x "$earlier" ]; then "$earlier" "$@" || exit; fi
python={python}
if [ ! -x "$python" ]; then
	echo "khtui is no longer at $python. Run 'khtui hook install' again, or delete $0." >&2
	exit 1
fi
KERNEL_SRC= exec "$python" -P -m khtui guard --staged ${{KH_TASK_TYPE:+--task-type "$KH_TASK_TYPE"}}
"""


def install(project: Project) -> str:
    git = project.part(Git)
    hook, earlier = _paths(git)
    if not any(map(hook.parent.is_relative_to, (git.location.common_dir, git.root))):
        raise KhtuiError(
            "core.hooksPath is {0}, which other repositories may share. Add `khtui guard "
            "--staged` to the pre-commit hook there yourself.",
            hook.parent,
        )
    if os.path.lexists(hook) and not _is_ours(hook):
        if os.path.lexists(earlier):
            raise KhtuiError("Both {0} and {1} exist. Merge or remove one of them.", hook, earlier)
        hook.rename(earlier)
    script = _SCRIPT.format(mark=_MARK.decode(), python=shlex.quote(sys.executable))
    project.part(Writer).write(
        {str(hook): Content(lambda: os.fsencode(script), 0o755)}, "hook install"
    )
    kept = (
        f" The earlier hook is {earlier.name}, and runs first." if os.path.lexists(earlier) else ""
    )
    return f"Installed {hook}.{kept}"


def remove(project: Project) -> str:
    hook, earlier = _paths(project.part(Git))
    if not _is_ours(hook):
        return "khtui's hook is not installed; nothing was changed."
    project.part(Writer).keep([str(hook)], "hook remove")  # the person may have added to it
    if os.path.lexists(earlier):
        earlier.replace(hook)
        return f"Removed, and the earlier {hook} is back."
    hook.unlink()
    return f"Removed {hook}."


def status(project: Project) -> str:
    hook, _ = _paths(project.part(Git))
    return f"Installed: {hook}" if _is_ours(hook) else "Not installed. Run: khtui hook install"


def not_run(git: Git) -> list[str]:
    """Return the names of the person's own hooks that `git commit` would have run."""
    hook, earlier = _paths(git)
    others = ("prepare-commit-msg", "commit-msg", "post-commit")
    files = [earlier if _is_ours(hook) else hook, *map(hook.with_name, others)]
    return [file.name for file in files if os.access(file, os.X_OK)]


def _paths(git: Git) -> tuple[Path, Path]:
    folder = git.root / os.fsdecode(git.run("rev-parse", "--git-path", "hooks")).removesuffix("\n")
    return folder.resolve() / "pre-commit", folder.resolve() / "pre-commit.before-khtui"


def _is_ours(hook: Path) -> bool:
    return hook.is_file() and _MARK in hook.read_bytes()
