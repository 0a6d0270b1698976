"""Every setting and its default."""

from typing import Annotated, Literal

from msgspec import Meta, field

from khtui.settings.context import ContextSettings
from khtui.settings.guest import GuestSettings
from khtui.settings.mcp import McpServers
from khtui.settings.memory import MemorySettings
from khtui.settings.model import ModelSettings
from khtui.settings.pipeline import PipelineSettings
from khtui.settings.section import Count, Seconds, Section
from khtui.settings.series import SeriesSettings
from khtui.settings.ui import UiSettings
from khtui.settings.verify import VerifySettings

Mode = Literal["ask", "edit", "read-only"]


class AgentSettings(Section, frozen=True):
    mode: Mode = "edit"
    max_turns: Count = 100
    max_seconds: Seconds = 3600
    max_tokens: Count | None = None
    max_cost: Annotated[float, Meta(gt=0)] | None = None
    command_seconds: Seconds = 300


class Settings(Section, frozen=True):
    sandbox: bool = True
    service_idle_seconds: Seconds = 600
    ui: UiSettings = field(default_factory=UiSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    mcp: McpServers = field(default_factory=dict)
    agent: AgentSettings = field(default_factory=AgentSettings)
    context: ContextSettings = field(default_factory=ContextSettings)
    memory: MemorySettings = field(default_factory=MemorySettings)
    pipeline: PipelineSettings = field(default_factory=PipelineSettings)
    series: SeriesSettings = field(default_factory=SeriesSettings)
    verify: VerifySettings = field(default_factory=VerifySettings)
    guest: GuestSettings = field(default_factory=GuestSettings)
