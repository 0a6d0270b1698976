"""The `[model]` table."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta

from khtui.settings.section import Count, Seconds, Section

Interface = Literal["chat", "responses", "messages"]
PerMillion = Annotated[float, Meta(ge=0)]

# These describe one engine's server and models, and mean nothing to another's.
ENGINE_CHOICE = (
    *("engine", "base_url", "api_key", "loop_model", "thinker_model", "interface"),
    *("window", "max_output_tokens", "extra_body", "headers"),
)


class Price(Section, frozen=True):
    """For a million tokens. Cache reads and writes cost as input unless they are given."""

    input: PerMillion
    output: PerMillion
    cached: PerMillion | None = None
    cache_write: PerMillion | None = None


class ModelSettings(Section, frozen=True):
    engine: str = ""
    base_url: str = ""
    api_key: str = ""
    loop_model: str = ""
    thinker_model: str = ""
    interface: Interface | None = None
    thinking: bool = True
    stream: bool = True
    window: Annotated[int, Meta(ge=1024)] | None = None
    max_output_tokens: Count | None = None
    extra_body: dict[str, Any] = {}  # noqa: RUF012
    headers: dict[str, str] = {}  # noqa: RUF012
    prices: dict[str, Price] = {}  # noqa: RUF012
    idle_seconds: Seconds = 300
    retries: Annotated[int, Meta(ge=0, le=20)] = 4
    throttle_seconds: Annotated[float, Meta(ge=0, le=86_400)] = 180


def overlay(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Layer two `[model]` tables, so that one engine never inherits another's URL or key."""
    before = lower.get("engine", "").lower()
    if "engine" in upper:
        moved = upper["engine"].lower() != before
    else:
        moved = upper.get("base_url", lower.get("base_url")) != lower.get("base_url")
    if before and moved:
        lower = {name: value for name, value in lower.items() if name not in ENGINE_CHOICE}
    return {**lower, **upper}
