"""The size of the checkout, object trees and compiler cache, and keeping it down."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from khtui.core.call import Call
from khtui.verify.host.checkout import Checkout
from khtui.verify.host.places import (
    KNOWN,
    ONLY_COMPILED,
    QUARANTINE,
    RESULTS,
    objects_dir,
    verify_dir,
)
from khtui.verify.host.results import Results

_TRIM_SECONDS = 600
"""The least time between two trims, since measuring walks every file."""
_KEPT_SECONDS = {"units": 24 * 3600, KNOWN: 30 * 24 * 3600}
"""For an object, kept for linking, this counts from its last use."""
_KEPT_QUARANTINES = 2
"""Besides the shared one."""


def clear(call: Call) -> None:
    """Remove the whole verification cache, once no verification is using it."""
    with Checkout.open(call):
        for folder in (
            objects_dir(call),
            verify_dir(call.project),
            call.project.cache_dir / "checkers",
        ):
            if folder.exists():
                shutil.rmtree(folder)
        call.part(Results).clear()


def trim(call: Call) -> None:
    """Drop the least recently used object trees until the rest fits. Hold the checkout first."""
    quarantines = {*objects_dir(call).glob(f"{QUARANTINE}*/")} - {objects_dir(call) / ONLY_COMPILED}
    for old in sorted(quarantines, key=os.path.getmtime)[:-_KEPT_QUARANTINES]:
        shutil.rmtree(old, ignore_errors=True)
    stamp, most = verify_dir(call.project) / "trimmed", limit(call)
    recent = stamp.exists() and time.time() - stamp.stat().st_mtime < _TRIM_SECONDS
    if not stamp.parent.exists() or (recent and stamp.read_text() == str(most)):
        return
    kept = {verify_dir(call.project) / name: seconds for name, seconds in _KEPT_SECONDS.items()}
    kept[objects_dir(call) / ONLY_COMPILED / RESULTS] = _KEPT_SECONDS[KNOWN]
    for folder, seconds in kept.items():
        for file in folder.glob("*"):
            if time.time() - file.stat().st_mtime > seconds:
                file.unlink()
    sizes = {folder: size(folder) for folder in folders(call)}
    trees = [folder for folder in sizes if folder.parent == objects_dir(call)]
    for tree in sorted(trees, key=lambda folder: folder.stat().st_mtime):
        if sum(sizes.values()) > most:
            shutil.rmtree(tree)
            del sizes[tree]
    stamp.write_text(str(most))


def limit(call: Call) -> int:
    return int(call.settings.verify.cache_gigabytes * 1e9)


def folders(call: Call) -> list[Path]:
    found = {*verify_dir(call.project).glob("*/"), *objects_dir(call).glob("*/")}
    return sorted(found - {objects_dir(call)})


def size(folder: Path) -> int:
    """Return the folder's bytes on disk, even if a running build removes files meanwhile."""
    done = subprocess.run(["du", "-sB1", folder], capture_output=True, check=False)
    return int((done.stdout.split() or [b"0"])[0])
