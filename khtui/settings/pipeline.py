"""The `[pipeline]` table."""

from khtui.settings.section import Count, Seconds, Section


class PipelineSettings(Section, frozen=True):
    max_sessions: Count = 4
    worktrees: Count = 4
    claim_seconds: Seconds = 7200
    watchdog: bool = True
    watchdog_seconds: Seconds = 300
    wake_cooldown_seconds: Seconds = 600
    stall_seconds: Seconds = 1800
    report_cooldown_seconds: Seconds = 1800
