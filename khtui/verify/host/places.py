"""Where a repository's verification cache is."""

from pathlib import Path

from khtui.core.call import Call
from khtui.core.location import path_key
from khtui.core.project import Project

BUSY = ".khtui-busy"
"""An object tree holds this file while make runs, and after make was cut short."""
LAST_MAKE = ".khtui-last-"
"""How the names of the files start that say what an object tree's last make did."""
KNOWN = "known"
MIXED = "mixed"
"""This file says that the builds here have run more than one version of the tree's programs."""
QUARANTINE = "review-"
"""How the name of each quarantine's folder starts. They stand among the object trees."""
RESULTS = "results"
ONLY_COMPILED = f"{QUARANTINE}c"
"""The quarantine that is shared by all work of which no build runs anything."""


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


def written_by_builds(call: Call, usual: Path) -> Path:
    """Return a folder that builds can write in: the `usual` one, or the call's quarantine."""
    return objects_dir(call) / call.quarantine if call.quarantine else usual
