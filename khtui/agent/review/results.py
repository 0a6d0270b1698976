"""What a review found. Clients import this, so it imports nothing heavy."""

from typing import Literal

import msgspec


class ReviewFinding(msgspec.Struct, kw_only=True):
    patch: int
    path: str
    line: int
    code: str
    """That line, as the patch leaves the file."""
    origin: Literal["new", "pre-existing"]
    topic: str
    message: str
    gone_later: bool = False
    """A later patch of the series changes the line."""

    def render(self) -> str:
        later = ", changed by a later patch" * self.gone_later
        heading = (
            f"patch {self.patch}, {self.path}:{self.line} [{self.origin}{later}; {self.topic}]"
        )
        return f"{heading} {self.message}\n    {self.code}"


class Review(msgspec.Struct):
    verdict: Literal["pass", "fail", "incomplete"]
    findings: list[ReviewFinding]
    gaps: list[str]
    """Why it cannot be a pass."""

    def render(self) -> str:
        rows = [finding.render() for finding in self.findings]
        return "\n".join([*rows, *self.gaps, f"review: {self.verdict} (a model's opinion)"])
