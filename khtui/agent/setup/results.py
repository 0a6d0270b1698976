"""What clients are told about engines."""

from typing import Literal

import msgspec

from khtui.core.phrases import joined, phrase

State = Literal["pass", "fail", "not run", "yes", "no"]


class ProbeCheck(msgspec.Struct):
    name: str
    state: State
    detail: str


class ProbeReport(msgspec.Struct):
    verdict: Literal["pass", "fail"]
    engine: str
    interface: str
    host: str
    model: str
    window: int
    checks: list[ProbeCheck]

    def render(self) -> str:
        head = phrase(
            "{0} at {1} ({2}, {3} interface)", self.model, self.host, self.engine, self.interface
        )
        rows = (
            phrase("  {0:8}{1}: {2}", each.state, each.name, each.detail) for each in self.checks
        )
        return joined("\n", [head, *rows, phrase("verdict: {0}", self.verdict)])


class EngineChoice(msgspec.Struct):
    name: str
    title: str
    base_url: str
    model: str
    key_source: str
    """Where a key for it was found, if anywhere. Never the key."""
    current: bool
