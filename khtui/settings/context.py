"""The `[context]` table."""

from typing import Annotated, Literal

from msgspec import Meta

from khtui.settings.section import Count, Section

Budget = Annotated[int, Meta(ge=100, le=1_000_000)]
Depth = Annotated[int, Meta(ge=1, le=3)]
History = Literal["task", "snapshot"]


class ContextSettings(Section, frozen=True):
    budget: Budget = 6000
    max_files: Count = 12
    depth: Depth = 2
    reuse: bool = True
    history: History = "task"
    request_budget: Count = 512_000
    output_reserve: Count = 256_000
    safety_ratio: Annotated[float, Meta(ge=1, le=4)] = 1.15
    auto_scan: bool = True
    auto_inject: bool = True
    firewall: Literal["enforce", "off"] = "enforce"
    exclude: tuple[str, ...] = ()
