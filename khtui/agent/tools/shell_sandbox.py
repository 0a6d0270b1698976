"""What the model's shell can see and change."""

import os
from collections.abc import Iterator
from pathlib import Path

from khtui.agent.requests.screening import chosen_exclusions
from khtui.core.call import Call
from khtui.core.errors import Refused
from khtui.core.exclusions import KEY_FILES, matcher
from khtui.core.sandbox import Sandbox
from khtui.core.text import decode
from khtui.kernel.git import Git, split_paths

_MAX_MASKS = 500


def shell_sandbox(call: Call, scratch: Path, snapshot: str | None = None) -> Sandbox:
    """With a `snapshot`, the top folder's entries that it lacks, such as .config, are read-only."""
    root, location, git = call.project.root, call.project.location, call.part(Git)
    readable, masked = [root / ".git"], _masked_paths(call)
    if snapshot:
        saved = set(split_paths(git.run("ls-tree", "-z", "--name-only", snapshot)))
        readable += [e for e in root.iterdir() if e.name not in saved and not e.is_symlink()]
    hidden = list(masked)
    if chosen_exclusions(call):
        hidden += [location.common_dir, location.git_dir]  # history holds the excluded files too
    else:
        readable += [location.git_dir, location.common_dir, *_alternates(git)]
        hidden.append(call.project.state_dir)
    if call.settings.agent.mode == "read-only":
        return Sandbox(readable=[root, *readable], writable=[scratch], hidden=hidden)
    # A mount point cannot be renamed, so no masked file can be moved out from under its mask.
    pinned = {folder for path in masked for folder in path.parents if folder.is_relative_to(root)}
    pinned = {folder for folder in pinned if not any(map(folder.is_relative_to, readable))}
    return Sandbox(readable=readable, writable=[root, scratch, *pinned], hidden=hidden)


def _masked_paths(call: Call) -> list[Path]:
    """The excluded files and folders that exist, ignored ones included."""
    root = call.project.root
    chosen = chosen_exclusions(call)
    named = {root / pattern for pattern in chosen if os.path.lexists(root / pattern)}
    for path in filter(matcher(tuple(call.excluded)).match, _listing(call.part(Git), bool(chosen))):
        if named.isdisjoint((root / path).parents):
            named.add(root / next(filter(call.hides, _outermost_first(path))))
    masked = [
        path
        for path in named
        if path.exists() and not path.is_symlink() and named.isdisjoint(path.parents)
    ]
    if len(masked) > _MAX_MASKS:
        raise Refused(
            f"The exclusions match {len(masked):,} separate paths, and the shell can hide only "
            f"{_MAX_MASKS}. Use the other tools; the developer can exclude folders instead."
        )
    return masked


def _listing(git: Git, history_hidden: bool) -> list[str]:
    """While history is in view, masking a key just as git has it would only break `git diff`."""
    if history_hidden:
        return split_paths(git.run("ls-files", "-z", "--others", "--cached"))
    globs = {"GIT_LITERAL_PATHSPECS": "0"}
    edited = git.run("ls-files", "-z", "--modified", "--", *KEY_FILES, env=globs)
    return split_paths(git.run("ls-files", "-z", "--others") + edited)


def _outermost_first(path: str) -> Iterator[str]:
    parts = path.split("/")
    return ("/".join(parts[:count]) for count in range(1, len(parts) + 1))


def _alternates(git: Git) -> list[Path]:
    counts = decode(git.run("count-objects", "-v", private=False)).splitlines()
    return [Path(row.partition(": ")[2]) for row in counts if row.startswith("alternate: ")]
