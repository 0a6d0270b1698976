"""The name, key and description of each of `steps.Steps`, which loads only when one is used."""

from typing import TYPE_CHECKING, NamedTuple

from khtui.tui.i18n import _

if TYPE_CHECKING:
    from khtui.tui.app import KhtuiApp


class Step(NamedTuple):
    name: str
    key: str
    """In the ledger's menu of steps."""
    description: str

    async def run(
        self, app: "KhtuiApp", typed: str, series: str | None = None, patch: int | None = None
    ) -> None:
        from khtui.tui.panes.ledger.steps import Steps

        await getattr(Steps(app, series, patch), self.name)(typed)


STEPS = (
    Step("report", "R", _("Import a splat or a report: paste it, or name its FILE")),
    Step("debug", "D", _("Start the agent on the newest report, or on report N")),
    Step("prove", "P", _("Run a report's reproducer before and after the change")),
    Step("history", "H", _("Ask history: log, blame or search, then PATH and TEXT")),
    Step("fixes", "F", _("Propose a Fixes: tag for the change, or for COMMIT")),
    Step("review", "V", _("Have a fresh agent review the change, COMMITS or /FILE")),
    Step("adopt", "A", _("Make an existing branch a series")),
    Step("commit", "C", _("Queue the uncommitted change with a drafted message")),
    Step("reword", "m", _("Edit a patch's message")),
    Step("reorder", "O", _("Put a series' patches in another order")),
    Step("fixup", "u", _("Fold the uncommitted change into a patch")),
    Step("signoff", "s", _("Add your Signed-off-by")),
    Step("mail", "E", _("Export a series as mail, to DIR if given")),
    Step("replies", "i", _("Import the replies to a series")),
    Step("comments", "L", _("List and answer the reviewers' comments")),
    Step("tags", "t", _("Take the review tags that came by mail")),
)
