"""Where the work tree stands, as clients are told. Nothing here is heavy to import."""

from typing import Literal

import msgspec

from khtui.verify.report import Evidence


class Overview(msgspec.Struct):
    root: str
    kind: Literal["kernel", "module", "other"]
    version: str = ""
    subject: str = ""
    """That of the last commit."""
    upstream: str = ""
    ahead: int = 0
    behind: int = 0
    changed: list[str] = []
    """The first of the files with uncommitted changes."""
    changed_count: int = 0
    verdict: str = ""
    evidence: Evidence | None = None
    finding: str = ""
    """The first thing that fails those changes."""
