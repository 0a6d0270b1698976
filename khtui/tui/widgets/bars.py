"""The tab bar and the status line."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.reactive import reactive

from khtui.agent.records import Setup, Status
from khtui.core.jobs import JobState
from khtui.core.text import first_line
from khtui.tui.i18n import _, translated
from khtui.tui.widgets.lines import Line, RoleStyled, Span, verdict_span


class Tabs(RoleStyled):
    """A row of labels, of which a click chooses one."""

    def labels(self) -> Sequence[tuple[str, Text]]:
        """Return each tab's name and label."""
        raise NotImplementedError

    def choose(self, name: str) -> None:
        raise NotImplementedError

    def render(self) -> Text:
        return Text(no_wrap=True).join(label for _name, label in self.labels())

    def on_click(self, event: events.Click) -> None:
        right = 0
        for name, label in self.labels():
            if event.x < (right := right + label.cell_len):
                self.choose(name)
                return


class TabBar(Tabs):
    current = reactive("agent")

    def __init__(self, panes: Sequence[tuple[str, str, str]]) -> None:
        """Take each pane's name, keys and title."""
        super().__init__()
        self._panes = [(n, keys.partition(",")[0].upper(), f"{title} ") for n, keys, title in panes]

    def choose(self, name: str) -> None:
        self.call_later(self.run_action, f"app.pane({name!r})")

    def labels(self) -> Sequence[tuple[str, Text]]:
        for texts in self._forms():
            if cell_len("".join(chain(*texts)).rstrip()) <= self.size.width:
                break
        labels = []
        for (name, _key, _title), (key, title) in zip(self._panes, texts, strict=True):
            chosen = "bold reverse" * (name == self.current)
            accent, muted = chosen or self.role_style("accent"), chosen or self.role_style("muted")
            labels.append((name, Text.assemble((key, accent), (title, muted))))
        return labels

    def _forms(self) -> Iterator[list[tuple[str, str]]]:
        """Each tab's key and title, ever shorter. No word is cut, and no tab is lost."""
        tabs = [(key, title) for _name, key, title in self._panes]
        yield [(f" {key} ", title) for key, title in tabs]
        yield tabs
        # The first function key stands for the rest: F2Agent 3Diff 4Verify.
        is_a_row = all(re.fullmatch(r"F\d+", key) for key, _title in tabs)
        short = [tabs[0], *((key[is_a_row:], title) for key, title in tabs[1:])]
        for titled in range(len(tabs), -1, -1):
            yield [*short[:titled], *((key, " ") for key, _title in tabs[titled:])]


class StatusLine(RoleStyled):
    setup = reactive[Setup | None](None)
    status = reactive[Status](lambda: Status())
    saves = reactive("")

    def __init__(self) -> None:
        super().__init__()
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
            branch = (
                _("series {name}").format(name=setup.branch) if setup.is_series else setup.branch
            )
            spans = [" · ".join([setup.model, *_spending(self.status), branch, mode])]
            if setup.sandbox_problem:
                spans.append((_(" · no sandbox"), "bad"))
            if self.saves:
                spans[:0] = [_("saves: "), verdict_span(self.saves), " · "]
            if setup.git_is_at:
                spans.insert(0, (f"{translated(setup.git_is_at)} · ", "warn"))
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
        # Work that nobody waits for comes last, and by its name: its steps look like the person's.
        jobs = sorted(self.jobs.values(), key=lambda job: job.kind == "check")
        return next(
            (job.title if job.kind == "check" else job.progress or job.title for job in jobs), ""
        )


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
