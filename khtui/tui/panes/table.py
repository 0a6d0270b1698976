"""The side panes: adding one here gives it a tab, a key, a slash command and a palette entry."""

from dataclasses import dataclass
from pkgutil import resolve_name

from khtui.tui.i18n import _
from khtui.tui.panes.base import Ide, Pane


@dataclass(frozen=True)
class PaneSpec:
    name: str
    key: str
    title: str
    where: str

    @property
    def action(self) -> str:
        return f"pane({self.name!r})"

    def build(self, ide: Ide) -> Pane:
        pane: Pane = resolve_name(self.where)(ide, self.name)
        return pane


SIDE_PANES = (
    PaneSpec("diff", "f3", _("Diff"), "khtui.tui.panes.diff.pane:DiffPane"),
    PaneSpec("verify", "f4", _("Verify"), "khtui.tui.panes.verification:VerifyPane"),
    PaneSpec("ledger", "f5", _("Ledger"), "khtui.tui.panes.ledger.pane:LedgerPane"),
    PaneSpec("code", "f6", _("Code"), "khtui.tui.panes.code.pane:CodePane"),
    PaneSpec("context", "f7", _("Context"), "khtui.tui.panes.context:ContextPane"),
    PaneSpec("graph", "f8", _("Graph"), "khtui.tui.panes.graph.pane:GraphPane"),
    PaneSpec("memory", "f9", _("Memory"), "khtui.tui.panes.memory:MemoryPane"),
    PaneSpec("board", "f10", _("Board"), "khtui.tui.panes.board.pane:BoardPane"),
    PaneSpec("home", "f12", _("Home"), "khtui.tui.panes.home:HomePane"),
)
PANES = (PaneSpec("agent", "f2", _("Agent"), "khtui.tui.panes.agent.pane:AgentPane"), *SIDE_PANES)
