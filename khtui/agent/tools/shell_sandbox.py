"""What the model's shell can see and change."""

import os
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from khtui.agent.tools.git_view import git_view
from khtui.context.survey import KeySurvey, Repository
from khtui.core.call import Call
from khtui.core.errors import Refused
from khtui.core.exclusions import is_key_file, matcher, without_key_files
from khtui.core.files import write_atomically
from khtui.core.sandbox import Sandbox
from khtui.privacy.marks import SECRET

_MAX_MASKS = 500


def shell_sandbox(call: Call, scratch: Path) -> Sandbox:
    root, repositories = call.project.root, call.part(KeySurvey).repositories()
    masked = _masked_paths(call, repositories)
    shown = [each for each in repositories if not _under(each.location.root, masked)]
    locations = [each.location for each in shown]
    git_dirs = {folder for each in locations for folder in (each.git_dir, each.common_dir)}
    inner = (top / ".git" for each in shown for top in each.inner if not _under(top, masked))
    git_dirs.update(each.resolve() for each in inner if each.is_dir())
    # A key file opens, so that `grep -r` does not fail in every kernel tree.
    keys = (each for each in masked if each.is_file() and is_key_file(str(each.relative_to(root))))
    stand_ins = dict.fromkeys(keys, _withheld(call))
    if not without_key_files(call.excluded):  # else history would show the excluded files
        for repository in shown:
            stand_ins |= git_view(call, repository, sorted(git_dirs))
    links = (each.root / ".git" for each in locations)
    readable = [each for each in links if each.is_file() and not each.is_symlink()]
    hidden = [*masked, *git_dirs]
    if call.mode == "read-only":
        return Sandbox([root, *readable], [scratch], hidden, stand_ins)
    # A mount point cannot be renamed, so nothing can be moved out from under its mask.
    pinned = {folder for path in hidden for folder in path.parents if folder.is_relative_to(root)}
    writable = [root, scratch, *(each for each in pinned if not _under(each, hidden))]
    return Sandbox(readable, writable, hidden, stand_ins)


def what_is_masked(call: Call) -> set[tuple[Path, int]]:
    """Each path with its inode. A mask holds neither for a new file nor for a replaced one."""
    masked = _masked_paths(call, call.part(KeySurvey).repositories())
    return {(path, path.lstat().st_ino) for path in masked}


def _masked_paths(call: Call, repositories: Sequence[Repository]) -> list[Path]:
    """The key files and the excluded files and folders that exist, ignored ones included."""
    root, chosen = call.project.root, without_key_files(call.excluded)
    files = [each.location.root / path for each in repositories for path in each.key_files]
    paths = [str(file.relative_to(root)) for file in files]
    if chosen:
        paths += filter(matcher(tuple(chosen)).match, call.part(KeySurvey).paths())
    named = {root / pattern for pattern in chosen if os.path.lexists(root / pattern)}
    for path in paths:
        if named.isdisjoint((root / path).parents):
            outermost_first = accumulate(path.split("/"), "{}/{}".format)
            named.add(root / next(filter(call.hides, outermost_first), path))
    targets = (Path(os.path.realpath(file)) for file in files if file.is_symlink())
    named.update(each for each in targets if each.is_relative_to(root) and each.is_file())
    masked = [
        path
        for path in named
        if path.exists() and not path.is_symlink() and named.isdisjoint(path.parents)
    ]
    if len(masked) > _MAX_MASKS:
        raise Refused(
            "The exclusions match {0:,} separate paths, and the shell can hide only {1}. Use the "
            "other tools; the developer can exclude folders instead.",
            len(masked),
            _MAX_MASKS,
        )
    return masked


def _withheld(call: Call) -> Path:
    if not (file := call.project.cache_dir / "withheld").exists():
        write_atomically(file, f"{SECRET}\n".encode())
    return file


def _under(path: Path, folders: Sequence[Path]) -> bool:
    return not {path, *path.parents}.isdisjoint(folders)
