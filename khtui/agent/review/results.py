"""What a review found. Clients import this, so it imports nothing heavy."""

from typing import Literal

import msgspec

from khtui.core.phrases import joined, phrase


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
        later = phrase(", changed by a later patch") * self.gone_later
        place = self.patch, self.path, self.line
        heading = phrase("patch {0}, {1}:{2} [{3}{4}; {5}]", *place, self.origin, later, self.topic)
        return phrase("{0} {1}\n    {2}", heading, self.message, self.code)


class Review(msgspec.Struct):
    verdict: Literal["pass", "fail", "incomplete"]
    findings: list[ReviewFinding]
    gaps: list[str]
    """Why it cannot be a pass."""

    def render(self) -> str:
        rows = [finding.render() for finding in self.findings]
        return joined(
            "\n", [*rows, *self.gaps, phrase("review: {0} (a model's opinion)", self.verdict)]
        )
