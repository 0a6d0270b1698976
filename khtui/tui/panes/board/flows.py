"""What the board's keys do to a pipeline, or to the task in the chosen column."""

from khtui import api
from khtui.core.errors import KhtuiError
from khtui.pipeline.model import Visit
from khtui.tui.i18n import _
from khtui.tui.jumps import OpenSession
from khtui.tui.panes.base import Pane
from khtui.tui.panes.board import rows
from khtui.tui.panes.board.rows import BoardItem
from khtui.tui.widgets.dialogs import ask
from khtui.tui.widgets.lines import Line, text_lines
from khtui.tui.widgets.viewer import approve, choose
from khtui.tui.work import tell


async def inspect(pane: Pane, visit: Visit) -> None:
    await choose(pane, *await _inspection(pane, visit), wrap=True)


async def open_session(pane: Pane, place: BoardItem) -> None:
    role, visit = place.role, place.visit
    if visit:
        role = next((each for each in place.pipeline.roles if each.name == visit.role), None)
    if not (role and role.session):
        raise KhtuiError(_("Move to a task or a role that has begun its work."))
    pane.post_message(OpenSession(role.session))


async def push(pane: Pane, place: BoardItem) -> None:
    if not (title := await ask(pane, _("The task's title, which becomes the patch's subject"))):
        return
    if (text := await ask(pane, _("Describe it (optional)"))) is not None:
        await pane.link.invoke(api.pipeline_push, place.name, title, text)


async def start_or_pause(pane: Pane, place: BoardItem) -> None:
    if place.pipeline.state == "running":
        await pane.link.invoke(api.pipeline_pause, place.name)
    else:
        await pane.link.invoke(api.pipeline_deploy, place.name)


async def decide(pane: Pane, place: BoardItem) -> None:
    if not ((visit := place.visit) and visit.state == "waiting"):
        tell(pane, _("Move to a task that is waiting for you."))
    elif answer := await approve(pane, *await _inspection(pane, visit)):
        await pane.link.invoke(api.pipeline_approve, visit.task_id)
    elif answer is False and (why := await ask(pane, _("Why does it go back?"))):
        await pane.link.invoke(api.pipeline_approve, visit.task_id, approve=False, reason=why)


async def retry(pane: Pane, place: BoardItem) -> None:
    if visit := place.visit:
        await pane.link.invoke(api.pipeline_retry, visit.task_id)


async def pack(pane: Pane, place: BoardItem) -> None:
    if to := await ask(pane, _("Pack it, with any finished patches, as"), f"~/{place.name}.zip"):
        await pane.link.invoke(api.pipeline_pack, place.name, to=to, run=True)
        tell(pane, _("Written to {path}").format(path=to))


async def unpack(pane: Pane) -> bool:
    if not (package := await ask(pane, _("The package's full path"))):
        return False
    review = await pane.link.invoke(api.pipeline_review_package, package=package)
    question, lines = _("Import these commands and skills?"), text_lines(review.needs_approval)
    if review.needs_approval and not await approve(pane, question, lines):
        return False
    await pane.link.invoke(api.pipeline_import, package=package, approved=review.digest)
    return True


async def archive(pane: Pane, place: BoardItem) -> None:
    await pane.link.invoke(api.pipeline_archive, place.name)


async def restore(pane: Pane, place: BoardItem) -> None:
    await pane.link.invoke(api.pipeline_archive, place.name, undo=True)


async def delete(pane: Pane, place: BoardItem) -> None:
    question = _("This cannot be undone. Type {id} to delete it and its tasks")
    if typed := await ask(pane, question.format(id=place.name)):
        await pane.link.invoke(api.pipeline_delete, place.name, confirm=typed)


async def _inspection(pane: Pane, visit: Visit) -> tuple[str, list[Line]]:
    inspection = await pane.link.invoke(api.pipeline_inspect, visit.task_id)
    return f"#{visit.task} {visit.title}", list(rows.inspector(inspection))
