"""What a bisection found. Clients import this, so it imports nothing heavy."""

from typing import Literal

import msgspec

from khtui.core.phrases import joined, phrase

_MOST_SHOWN = 30


class Tried(msgspec.Struct):
    """How the test fared on one commit."""

    commit: str
    state: Literal["good", "bad", "skip"]
    runs: int = 0
    failures: int = 0
    said: str = ""
    """How it failed, or why it was skipped."""
    functions: list[str] = []
    log: str = ""
    module_faults: list[str] = []
    """What went wrong as modules were loaded and unloaded around the test."""

    def render(self) -> str:
        if self.state == "skip":
            return phrase("{0} is skipped: {1}", self.commit[:12], self.said)
        if self.state == "good":
            return phrase("{0} is good (no failure in {1} runs)", self.commit[:12], self.runs)
        counts = self.failures, self.runs
        return phrase("{0} is bad ({1} of {2} runs): {3}", self.commit[:12], *counts, self.said)


class Candidate(msgspec.Struct):
    commit: str
    subject: str


class Bisection(msgspec.Struct):
    first_bad: str | None
    """The commit's full hash; None if skipped commits leave several candidates."""
    candidates: list[Candidate]
    tried: list[Tried]
    fixes: str = ""
    """The line for the fix's commit message."""

    def render(self) -> str:
        rows = [each.render() for each in self.tried]
        if self.first_bad:
            return joined(
                "\n", [*rows, phrase("first bad commit: {0}", self.first_bad), self.fixes]
            )
        count = len(self.candidates)
        rows.append(phrase("Skipped commits leave {0} that may be the first bad one:", count))
        rows += [f"  {each.commit[:12]} {each.subject}" for each in self.candidates[:_MOST_SHOWN]]
        if count > _MOST_SHOWN:
            rows.append(phrase("  and {0} more (--json lists all)", count - _MOST_SHOWN))
        return joined("\n", rows)
