"""Slash commands. The palette and the help screen list the same table."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, get_args

from khtui.agent.records import SessionRow, SessionView
from khtui.core.errors import KhtuiError
from khtui.core.text import some
from khtui.kernel.replaced import Replacement
from khtui.ledger.entries import TaskType
from khtui.settings.schema import Mode
from khtui.tui.engine_setup import choose_engine
from khtui.tui.i18n import _, translated
from khtui.tui.panes.base import tell
from khtui.tui.panes.ledger.step_table import STEPS
from khtui.tui.panes.table import SIDE_PANES
from khtui.tui.themes import THEMES
from khtui.tui.widgets.dialogs import ask, confirm
from khtui.tui.widgets.lines import Line
from khtui.tui.widgets.viewer import choose

if TYPE_CHECKING:
    from khtui.tui.app import KhtuiApp


@dataclass(frozen=True)
class Command:
    name: str
    description: str
    run: Callable[["KhtuiApp", str], Awaitable[object]]
    sets_terms: bool = False
    """The next message waits for it, since it changes where that goes or what it may do."""


async def _new(app: "KhtuiApp", _argument: str) -> None:
    session = (await app.link.call("session_new", SessionView)).id
    if mode := app.agent.status.mode:  # or a new session would stop asking, unnoticed
        await app.link.send("session_mode", session=session, mode=mode)
    await app.open_session(session)


async def _sessions(app: "KhtuiApp", text: str) -> None:
    lines = [
        Line(
            (time.strftime("%m-%d %H:%M ", time.localtime(row.updated)), "muted"),
            (_("running ") if row.running else "", "accent"),
            row.title or _("(empty)"),
            data=row.id,
        )
        for row in await app.link.call("session_list", list[SessionRow], text=text)
    ]
    if chosen := await choose(app, _("Sessions: Enter opens one"), lines):
        await app.open_session(chosen)


async def _close(app: "KhtuiApp", _argument: str) -> None:
    await app.link.send("session_end", session=app.session)
    other = app.agent.tabs.close_current()
    await (app.open_session(other) if other else _new(app, ""))


async def _fork(app: "KhtuiApp", _argument: str) -> None:
    fork = await app.link.call("session_fork", SessionView, session=app.session)
    await app.open_session(fork.id)


async def _rename(app: "KhtuiApp", title: str) -> None:
    if chosen := title or await ask(app, _("The session's title")):
        await app.link.send("session_rename", session=app.session, title=chosen)


async def _export(app: "KhtuiApp", to: str) -> None:
    path = await app.link.call("session_export", str, session=app.session, to=to)
    tell(app, _("Written to {path}").format(path=path))


async def _exclude(app: "KhtuiApp", path: str) -> None:
    if path:
        await app.link.send("context_session_config", session=app.session, exclude=[path])
    await app.action_pane("context")


async def _theme(app: "KhtuiApp", name: str) -> None:
    lines = [Line(each, data=each) for each in THEMES]
    chosen = name or await choose(app, _("Colours"), lines)
    if chosen and chosen not in THEMES:
        raise KhtuiError(_("The themes are {themes}.").format(themes=", ".join(THEMES)))
    if chosen:
        app.theme = THEMES[chosen]


async def _undo(app: "KhtuiApp", turn: str) -> None:
    if turn and not turn.isdecimal():
        raise KhtuiError(_("Write /undo, or /undo and a turn's number."))
    await app.link.send("session_undo", session=app.session, turn=turn or None)


async def _recover(app: "KhtuiApp", path: str) -> None:
    steps = await app.link.call("recover_list", list[Replacement], under=path, limit=200)
    lines = [
        Line(
            (time.strftime("%m-%d %H:%M ", time.localtime(step.time)), "muted"),
            some(step.files, 3),
            (f"  {translated(step.why)}", "muted"),
            data=step,
        )
        for step in steps
    ]
    if not lines:
        tell(app, _("Nothing has been replaced."))
    elif step := await choose(app, _("Replaced files: Enter brings them back"), lines):
        question = _("Make {files} as before this step? The present versions are kept.")
        if await confirm(app, question.format(files=some(step.files))):
            paths = [path] if path else []
            done = await app.link.call("recover_restore", str, step=step.id, paths=paths)
            tell(app, translated(done))


async def _mode(app: "KhtuiApp", mode: str) -> None:
    meanings = (_("ask before each edit and command"), _("edit freely"), _("change nothing"))
    lines = [
        Line(name.ljust(11), (meaning, "muted"), data=name)
        for name, meaning in zip(get_args(Mode), meanings, strict=True)
    ]
    if mode := mode or await choose(app, _("What may the agent do?"), lines):
        await app.link.send("session_mode", session=app.session, mode=mode)


async def _engine(app: "KhtuiApp", _argument: str) -> None:
    await choose_engine(app)


async def _task(app: "KhtuiApp", argument: str) -> None:
    kind, text = [*argument.split(maxsplit=1), "", ""][:2]
    if kind not in get_args(TaskType) or not text:
        types = ", ".join(get_args(TaskType))
        raise KhtuiError(_("Write /task TYPE TEXT. The types are {types}.").format(types=types))
    app.agent.say(text, kind)


async def _audit(app: "KhtuiApp", _argument: str) -> None:
    lines = [
        Line(
            (_("allowed "), "good") if row["allowed"] else (_("refused "), "bad"),
            (f"{row['tool']} ", "accent"),
            row["subject"],
            (f"  {translated(row['reason'])}", "muted"),
        )
        for row in await app.link.call("audit_list", list[dict[str, Any]], session=app.session)
    ]
    await choose(app, _("Policy decisions, newest first"), lines, wrap=True)


async def _action(action: str, app: "KhtuiApp", _argument: str) -> None:
    await app.run_action(action)


COMMANDS = (
    *(
        Command(
            p.name,
            _("Show the {pane} pane").format(pane=p.title),
            partial(_action, f"pane({p.name!r})"),
        )
        for p in SIDE_PANES
    ),
    Command("undo", _("Undo the last turn's edits, or those of turn N"), _undo, sets_terms=True),
    Command("recover", _("Bring back a file that was replaced; PATH narrows the list"), _recover),
    Command("engine", _("Choose the engine, its model and its key"), _engine),
    Command("mode", _("Choose ask, edit or read-only"), _mode, sets_terms=True),
    Command("task", _("Start a new task of a type, such as: /task cleanup TEXT"), _task),
    Command("compose", _("Compose a task with a type and a target"), partial(_action, "composer")),
    *(Command(step.name, step.description, step.run) for step in STEPS),
    Command("new", _("Start a new session"), _new, sets_terms=True),
    Command(
        "sessions", _("Open another session, or search them for TEXT"), _sessions, sets_terms=True
    ),
    Command("close", _("Close this session's tab; it is kept"), _close, sets_terms=True),
    Command("fork", _("Go on in a copy of this session"), _fork, sets_terms=True),
    Command("rename", _("Give this session a title"), _rename),
    Command("export", _("Write this session as Markdown, to PATH if given"), _export),
    Command("exclude", _("Keep PATH from the model in this session"), _exclude, sets_terms=True),
    Command("audit", _("List what policy allowed and refused"), _audit),
    Command(
        "zoom", _("Give the current pane the whole screen, or undo that"), partial(_action, "zoom")
    ),
    Command("theme", _("Choose dark, light or the terminal's own colours"), _theme),
    Command("help", _("List keys and commands"), partial(_action, "help")),
    Command("quit", _("Leave; the work goes on"), partial(_action, "quit")),
)
