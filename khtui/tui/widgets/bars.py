"""The tab bar and the status line."""

from collections.abc import Mapping

from rich.cells import cell_len
from rich.text import Text
from textual import events

from khtui.agent.records import Setup, Status
from khtui.core.jobs import JobState
from khtui.core.text import first_line
from khtui.tui.i18n import _, translated
from khtui.tui.panes.table import SIDE_PANES
from khtui.tui.widgets.lines import Line, RoleStyled, Span

_TABS = [("agent", "f2", _("Agent")), *((p.name, p.key, p.title) for p in SIDE_PANES)]


class TabBar(RoleStyled):
    def __init__(self, rebound: Mapping[str, str]) -> None:
        super().__init__()
        self._current = "agent"
        self._rebound = rebound

    def select(self, name: str) -> None:
        self._current = name
        self.refresh()

    def render(self) -> Text:
        bar = Text(no_wrap=True)
        for name, key, title in self._labels():
            current = name == self._current
            bar.append(key, "bold reverse" if current else self.role_style("accent"))
            bar.append(title, "bold reverse" if current else self.role_style("muted"))
        return bar

    async def on_click(self, event: events.Click) -> None:
        right = 0
        for name, key, title in self._labels():
            right += cell_len(key + title)
            if event.x < right:
                await self.run_action(f"app.pane({name!r})")
                return

    def _labels(self) -> list[tuple[str, str, str]]:
        roomy = [
            (
                name,
                f" {self._rebound.get(f'pane.{name}', key).partition(',')[0].upper()} ",
                f"{title} ",
            )
            for name, key, title in _TABS
        ]
        fits = sum(cell_len(key + title) for _name, key, title in roomy) <= self.size.width
        return roomy if fits else [(name, key.strip(), title) for name, key, title in roomy]


class StatusLine(RoleStyled):
    def __init__(self) -> None:
        super().__init__()
        self.setup: Setup | None = None
        self.status = Status()
        self.jobs: dict[str, JobState] = {}
        """Those that run without the agent, such as indexing."""

    def follow(self, job: JobState) -> None:
        if job.ended or job.kind == "agent":
            self.jobs.pop(job.id, None)
        else:
            self.jobs[job.id] = job
        self.refresh()

    def render(self) -> Text:
        spans: list[str | Span] = [(_("connecting…"), "muted")]
        if setup := self.setup:
            mode = self.status.mode or setup.mode
            spans = [" · ".join([setup.model, *_spending(self.status), setup.branch, mode])]
            if setup.sandbox_problem:
                spans.append((_(" · no sandbox"), "bad"))
            if setup.review_due:
                spans.insert(0, (_("review due (F9) · "), "warn"))
        if self.status.question:
            spans.insert(0, (_("waiting for you · "), "warn"))
        elif activity := self._activity():
            shown = first_line(translated(activity), self.size.width // 3)
            spans.insert(0, (f"{shown} · ", "accent"))
        text = self.styled(Line(*spans))
        text.truncate(max(1, self.size.width), overflow="ellipsis")
        return text

    def _activity(self) -> str:
        if self.status.running:
            return self.status.activity
        return next((job.progress or job.title for job in self.jobs.values()), "")


def _spending(status: Status) -> list[str]:
    usage = status.usage
    parts = [_("{count} tokens").format(count=_short(usage.input + usage.output))]
    if status.window and status.window_used:
        parts.append(_("window {share:.0%}").format(share=status.window_used / status.window))
    if usage.cached:
        parts.append(_("cached {share:.0%}").format(share=usage.cached / max(1, usage.input)))
    return parts if status.cost is None else [*parts, _("cost {sum:.2f}").format(sum=status.cost)]


def _short(count: int) -> str:
    if count >= 10**6:
        return f"{count / 10**6:.1f}M"
    return f"{count / 1000:.1f}k" if count >= 1000 else str(count)
