"""A backport in the IDE: its result beside the original, and the ways out of a conflict."""

from khtui import api
from khtui.backport.model import Backport, Backported
from khtui.tui.i18n import _
from khtui.tui.panes.base import Pane
from khtui.tui.panes.ledger.comparing import compare
from khtui.tui.widgets.dialogs import ask, confirm
from khtui.tui.widgets.lines import Line, diff_lines, text_lines
from khtui.tui.widgets.viewer import choose
from khtui.tui.work import tell


async def show_result(pane: Pane, result: Backport) -> None:
    if len(result.patches) == 1:
        await show(pane, result.patches[0])
        return
    lines = [line for each in result.patches for line in text_lines(each.render(), data=each)]
    lines += text_lines(result.render().rpartition("\n")[2], "warn") * bool(result.not_tried)
    while patch := await choose(pane, _("Backports: Enter shows one"), lines, wrap=True):
        await show(pane, patch)
        if patch.can_resolve:
            return


async def show(pane: Pane, patch: Backported) -> None:
    said = text_lines(patch.render())
    if patch.commit:
        await compare(
            pane, patch.subject, (_("upstream"), _("the backport")), patch.sides, [*said, Line()]
        )
        return
    ways = {"agent": _("Have the agent resolve it")}
    if patch.files_before:
        ways = {
            "continue": _("It is resolved: verify and commit it"),
            **ways,
            "abort": _("Give it up"),
        }
    else:
        ways["edit"] = _("Write what fits into my files, to resolve it myself")
    offers = [Line((text, "accent"), data=way) for way, text in ways.items() if patch.can_resolve]
    hunks = [
        line
        for each in patch.misfits
        for line in (Line(), Line((each.path, "heading")), *diff_lines(each.hunk))
    ]
    await _take(pane, await choose(pane, patch.subject, [*offers, *said, *hunks], wrap=True))


async def _take(pane: Pane, way: str | None) -> None:
    invoke = pane.link.invoke
    if way == "agent":
        await invoke(api.backport_address, pane.session)
        pane.ide.action_prompt()
    elif way == "edit":
        await invoke(api.backport_edit)
    elif way == "continue":
        question = _("What was adapted? Leave it empty for the agent's words, or the files' names")
        if (note := await ask(pane, question)) is not None:
            tell(pane, _("Checking the patch: the verify pane shows progress."))
            await show_result(pane, await invoke(api.backport_continue, note))
    elif way == "abort" and await confirm(pane, _("Put its files back as they were?")):
        tell(pane, await invoke(api.backport_abort))
    if way in ("agent", "edit"):
        tell(pane, _("When it is resolved, /backport commits it."))
