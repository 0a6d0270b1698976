"""Where a repository's verification cache is."""

from pathlib import Path

from khtui.core.call import Call
from khtui.core.location import path_key
from khtui.core.project import Project


def verify_dir(project: Project) -> Path:
    return project.cache_dir / "verify"


def objects_dir(call: Call) -> Path:
    """Return the folder of all object trees. Under KOUT it is apart from the user's builds."""
    if kout := call.environ.get("KOUT"):
        name = f"khtui-{path_key(call.project.location.common_dir)}"
        return (call.project.root / kout).resolve() / name
    return verify_dir(call.project) / "objects"
