"""Collecting khtui's own git objects.

Not by `git gc` or `git prune`: they drop what the person's store has too, which the person's gc
may then prune, and they stop at a tree that names an object which is gone.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from khtui.core.project import Project
from khtui.kernel.git import OWN_OBJECTS_ONLY, Git
from khtui.storage.needs import Needs
from khtui.storage.rule import in_lulls

_OWN_ONLY = OWN_OBJECTS_ONLY | {"GIT_NO_REPLACE_OBJECTS": "1"}
_LOOSE = re.compile(r"[0-9a-f]{38}|[0-9a-f]{62}")
_READ_AT_ONCE = 500


class _Holder(NamedTuple):
    """A loose object, or a pack, which git makes of a very large file."""

    files: list[Path]
    ids: list[str]
    written: float


def collect_objects(project: Project, needs: Needs, cutoff: float) -> None:
    git, folder = project.part(Git), project.state_dir / "objects"
    needed = needs.objects()
    git.keep_objects(git.blobs_among(needed))  # 0.2.0 left some to the person's store
    holders = [*_loose(folder), *_packs(git, folder)]
    if not any(each.written < cutoff for each in holders):
        return
    young = {name for each in holders if each.written >= cutoff for name in each.ids}
    own = {name for each in holders for name in each.ids}
    kept = _reachable(git, needed | young, own)
    doomed = [each for each in holders if kept.isdisjoint(each.ids)]
    # Sessions are marked first, so that a crash leaves none that counts on what is gone.
    losing = needs.undo_lost_with({name for each in doomed for name in each.ids})
    for transcript in losing:
        with project.jobs.activity.lull():
            transcript.expire()
    in_lulls(project, (file for each in doomed for file in each.files), _unlink)


def _unlink(files: list[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)


def _loose(folder: Path) -> Iterator[_Holder]:
    for file in folder.glob("[0-9a-f][0-9a-f]/*"):
        if _LOOSE.fullmatch(file.name):
            yield _Holder([file], [file.parent.name + file.name], file.stat().st_mtime)


def _packs(git: Git, folder: Path) -> Iterator[_Holder]:
    for index in folder.glob("pack/pack-*.idx"):
        if (pack := index.with_suffix(".pack")).exists():
            rows = git.line("show-index", stdin=index.read_bytes()).splitlines()
            files = [index, pack, index.with_suffix(".rev")]
            yield _Holder(files, [row.split()[1] for row in rows], pack.stat().st_mtime)


def _reachable(git: Git, roots: set[str], own: set[str]) -> set[str]:
    """The walk ends at the person's objects: whatever is below one is in their store too."""
    reached: set[str] = set()
    found = roots & own
    while found:
        reached |= found
        found = (set(_children(git, found)) & own) - reached
    return reached


def _children(git: Git, ids: set[str]) -> Iterator[str]:
    kinds = git.run("cat-file", "--batch-check", stdin="\n".join(ids).encode(), env=_OWN_ONLY)
    parents = dict(re.findall(r"(?m)^(\w+) (tree|commit) ", kinds.decode()))
    names = list(parents)
    for start in range(0, len(names), _READ_AT_ONCE):
        for name, data in git.read_many(names[start : start + _READ_AT_ONCE], _OWN_ONLY):
            if parents[name] == "tree":
                entry = rb"(?s)[^\0]+\0(.{%d})" % (len(name) // 2)
                yield from map(bytes.hex, re.findall(entry, data))
            else:
                yield from map(
                    bytes.decode, re.findall(rb"(?m)^(?:tree|parent) ([0-9a-f]+)$", data)
                )
