"""Slash commands. The palette and the help screen list the same table. It loads on first use."""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import get_args

from khtui import api
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.ledger.entries import TaskType
from khtui.settings.schema import Mode
from khtui.tui.engine_setup import choose_engine
from khtui.tui.i18n import _, translated
from khtui.tui.link import Link, unchecked
from khtui.tui.panes.agent.pane import AgentPane
from khtui.tui.panes.ledger.steps import STEPS
from khtui.tui.panes.table import SIDE_PANES
from khtui.tui.themes import THEMES
from khtui.tui.widgets.dialogs import ask, confirm
from khtui.tui.widgets.lines import Line, remark, time_span
from khtui.tui.widgets.viewer import choose
from khtui.tui.work import converse, spawn, tell

_Run = Callable[[AgentPane, str], Awaitable[object]]


@dataclass(frozen=True)
class Command:
    name: str
    description: str
    run: _Run
    sets_terms: bool = False
    """The next message waits for it, since it changes where that goes or what it may do."""

    def start(self, agent: AgentPane, argument: str = "") -> None:
        async def run() -> None:
            async with agent.in_order if self.sets_terms else nullcontext():
                await self.run(agent, argument)

        converse(agent, run)


def submit(agent: AgentPane, text: str) -> None:
    """Act on what was typed with a slash first: a command, a skill, or else a message."""

    async def run_skill() -> None:
        if name[1:] not in await agent.link.invoke(api.skill_list):
            agent.prompt.put(text)
            raise KhtuiError(_("There is no command {name}. F1 lists them.").format(name=name))
        agent.say(text)

    name, argument = [*text.split(maxsplit=1), ""][:2]
    if command := next((each for each in COMMANDS if each.name == name[1:]), None):
        command.start(agent, argument)
    elif name[1:].isalpha():
        spawn(agent, run_skill)
    else:
        agent.say(text)


async def complete(link: Link, typed: str) -> list[tuple[str, str]]:
    """Return the commands and skills whose names start so, each with its description."""
    offers = {each.name: each.description for each in COMMANDS}
    for name, description in (await link.invoke(api.skill_list)).items():
        offers.setdefault(name, phrase(description))  # the catalogue has khtui's own skills
    return [offer for offer in offers.items() if offer[0].startswith(typed)]


async def _new(agent: AgentPane, _argument: str) -> None:
    session = (await agent.link.invoke(api.session_new)).id
    if mode := agent.status.mode:  # or a new session would stop asking, unnoticed
        await agent.link.invoke(api.session_mode, session, mode=mode)
    await agent.ide.open_session(session)


async def _sessions(agent: AgentPane, text: str) -> None:
    lines = [
        Line(
            time_span(row.updated),
            (_("running ") if row.running else "", "accent"),
            row.title or _("(empty)"),
            data=row.id,
        )
        for row in await agent.link.invoke(api.session_list, text=text)
    ]
    if chosen := await choose(agent, _("Sessions: Enter opens one"), lines):
        await agent.ide.open_session(chosen)


async def _close(agent: AgentPane, _argument: str) -> None:
    await agent.link.invoke(api.session_end, agent.session)
    other = agent.tabs.close_current()
    await (agent.ide.open_session(other) if other else _new(agent, ""))


async def _fork(agent: AgentPane, _argument: str) -> None:
    fork = await agent.link.invoke(api.session_fork, agent.session)
    await agent.ide.open_session(fork.id)


async def _rename(agent: AgentPane, title: str) -> None:
    if chosen := title or await ask(agent, _("The session's title")):
        await agent.link.invoke(api.session_rename, agent.session, title=chosen)


async def _export(agent: AgentPane, to: str) -> None:
    path = await agent.link.invoke(api.session_export, agent.session, to=to)
    tell(agent, _("Written to {path}").format(path=path))


async def _exclude(agent: AgentPane, path: str) -> None:
    if path:
        await agent.link.invoke(api.context_session_config, agent.session, exclude=(path,))
    await agent.ide.action_pane("context")


async def _theme(agent: AgentPane, name: str) -> None:
    lines = [Line(each, data=each) for each in THEMES]
    chosen = name or await choose(agent, _("Colours"), lines)
    if chosen and chosen not in THEMES:
        raise KhtuiError(_("The themes are {themes}.").format(themes=", ".join(THEMES)))
    if chosen:
        agent.app.theme = THEMES[chosen]


async def _undo(agent: AgentPane, turn: str) -> None:
    if turn and not turn.isdecimal():
        raise KhtuiError(_("Write /undo, or /undo and a turn's number."))
    await agent.link.invoke(api.session_undo, agent.session, int(turn) if turn else None)


async def _recover(agent: AgentPane, path: str) -> None:
    steps = await agent.link.invoke(api.recover_list, under=path, limit=200)
    lines = [
        Line(time_span(step.time), some(step.files, 3), remark(step.why), data=step)
        for step in steps
    ]
    if not lines:
        tell(agent, _("Nothing has been replaced."))
    elif step := await choose(agent, _("Replaced files: Enter brings them back"), lines):
        question = _("Make {files} as before this step? The present versions are kept.")
        if await confirm(agent, question.format(files=translated(some(step.files)))):
            paths = (path,) if path else ()
            tell(agent, await agent.link.invoke(api.recover_restore, step.id, paths))


async def _mode(agent: AgentPane, mode: str) -> None:
    meanings = (_("ask before each edit and command"), _("edit freely"), _("change nothing"))
    lines = [
        Line(name.ljust(11), (meaning, "muted"), data=name)
        for name, meaning in zip(get_args(Mode), meanings, strict=True)
    ]
    if mode := mode or await choose(agent, _("What may the agent do?"), lines):
        await agent.link.invoke(api.session_mode, agent.session, unchecked(mode))


async def _engine(agent: AgentPane, _argument: str) -> None:
    await choose_engine(agent)


async def _task(agent: AgentPane, argument: str) -> None:
    kind, text = [*argument.split(maxsplit=1), "", ""][:2]
    if kind not in get_args(TaskType) or not text:
        types = ", ".join(get_args(TaskType))
        raise KhtuiError(_("Write /task TYPE TEXT. The types are {types}.").format(types=types))
    agent.say(text, unchecked(kind))


async def _audit(agent: AgentPane, _argument: str) -> None:
    lines = [
        Line(
            (_("allowed "), "good") if row.allowed else (_("refused "), "bad"),
            (f"{row.tool} ", "accent"),
            row.subject,
            remark(row.reason),
        )
        for row in await agent.link.invoke(api.audit_list, agent.session)
    ]
    await choose(agent, _("Policy decisions, newest first"), lines, wrap=True)


def _action(action: str) -> _Run:
    return lambda agent, _argument: agent.app.run_action(action)


COMMANDS = (
    *(
        Command(p.name, _("Show the {pane} pane").format(pane=p.title), _action(p.action))
        for p in SIDE_PANES
    ),
    Command("undo", _("Undo the last turn's edits, or those of turn N"), _undo, sets_terms=True),
    Command("recover", _("Bring back a file that was replaced; PATH narrows the list"), _recover),
    Command("engine", _("Choose the engine, its model and its key"), _engine),
    Command("mode", _("Choose ask, edit or read-only"), _mode, sets_terms=True),
    Command("task", _("Start a new task of a type, such as: /task cleanup TEXT"), _task),
    Command("compose", _("Compose a task with a type and a target"), _action("composer")),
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
    Command("zoom", _("Give the current pane the whole screen, or undo that"), _action("zoom")),
    Command("theme", _("Choose dark, light or the terminal's own colours"), _theme),
    Command("help", _("List keys and commands"), _action("help")),
    Command("quit", _("Leave; the work goes on"), _action("quit")),
)
