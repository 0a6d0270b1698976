"""Where a repository's verification cache is."""

from pathlib import Path

from khtui.core.call import Call
from khtui.core.location import path_key
from khtui.core.project import Project

BUSY = ".khtui-busy"
"""An object tree holds this file while make runs, and after make was cut short."""
KNOWN = "known"
MIXED = "mixed"
"""This file says that the builds here have run more than one version of the tree's programs."""


def lock_of(cache_dir: Path) -> Path:
    return cache_dir / "verify.lock"


def verify_dir(project: Project) -> Path:
    return project.cache_dir / "verify"


def objects_dir(call: Call) -> Path:
    """Return the folder of all object trees. Under KOUT it is apart from the user's builds."""
    if kout := call.environ.get("KOUT"):
        name = f"khtui-{path_key(call.project.location.common_dir)}"
        return (call.project.root / kout).resolve() / name
    return verify_dir(call.project) / "objects"
