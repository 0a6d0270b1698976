"""A second copy of an object tree, so that an option of the core costs one rebuild and not two.

The two take turns at one path, where Kbuild's records hold, and make judges either as usual.
"""

import math
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from khtui.kernel.kconfig import read_config
from khtui.verify.host.neighbours import copy_built

_OPTION_READ = re.compile(r"include/config/([\w/]+)")


class _Distance(NamedTuple):
    rebuilds_the_core: bool
    options: float


_UNBUILT = _Distance(True, math.inf)


def make_way_for(folder: Path, values: Mapping[str, str]) -> bool:
    """Keep a build that these options would undo. Returns whether the spare took its place."""
    here = _distance(folder, values)
    if not here.rebuilds_the_core:
        return False
    spare = folder.with_name(f"{folder.name}-spare")
    nearest = min(here, _distance(spare, values))
    if nearest == _UNBUILT:
        return False
    if nearest != here:
        aside = folder.with_name(f"{folder.name}-aside")
        shutil.rmtree(aside, ignore_errors=True)
        for old, new in ((folder, aside), (spare, folder), (aside, spare)):
            old.rename(new)
    if nearest.rebuilds_the_core:
        shutil.rmtree(spare, ignore_errors=True)
        copy_built(folder.iterdir(), spare, {})
    return nearest != here


def _distance(folder: Path, values: Mapping[str, str]) -> _Distance:
    """How far the folder's last build is from `values`."""
    built_with = folder / "include/config/auto.conf"
    if not (built_with.is_file() and (folder / "vmlinux").is_file()):
        return _UNBUILT
    old, new = (
        {(name, value.strip('"')) for name, value in each.items()}
        for each in (read_config(built_with.read_text(errors="replace")), values)
    )
    if not (changed := {name for name, _ in old ^ new}):
        return _Distance(False, 0)
    stale = [
        not changed.isdisjoint(_options_read(record.read_text(errors="replace")))
        for record in folder.glob("kernel/.*.o.cmd")
    ]
    return _Distance(sum(stale) > len(stale) / 2, len(changed))


def _options_read(record: str) -> set[str]:
    """Before Linux 5.13, FOO_BAR is written foo/bar.h."""
    return {name.upper().replace("/", "_") for name in _OPTION_READ.findall(record)}
