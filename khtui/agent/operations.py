"""Operations on sessions."""

import importlib
import threading
from typing import Annotated

from khtui.agent import loop, own_commands
from khtui.agent.changes.journal import Journal
from khtui.agent.changes.side_effects import account_for_changes
from khtui.agent.git_watch import GitWatch
from khtui.agent.memory.recorder import Recorder
from khtui.agent.records import AuditLine, ModeChosen, Setup
from khtui.agent.sending import scan_in_background, send
from khtui.agent.sessions import Sessions, enter
from khtui.agent.tools import verification
from khtui.agent.tools.background import Background
from khtui.agent.tools.policy import audit_lines
from khtui.code.index.builder import Indexer, TextIndexer
from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import CLIENTS, OPERATORS, PEOPLE, Effect, doc, operation
from khtui.core.phrases import joined, phrase
from khtui.core.sandbox import program_environ, sandbox_problem
from khtui.engines.endpoint import model_name, resolve_endpoint
from khtui.kernel.git_state import read_git_state
from khtui.ledger.entries import Entry, TaskType
from khtui.ledger.saves import Saves
from khtui.memory.review import is_due
from khtui.settings.schema import Mode
from khtui.verify.host.ahead import Ahead
from khtui.verify.pyramid import warm_up

MAX_MESSAGE_CHARACTERS = 1_000_000


@operation(Effect.READS, OPERATORS)
def agent_setup(call: Call) -> Setup:
    """Name the model, branch and mode, and what keeps the agent from working."""
    try:
        resolve_endpoint(call.settings.model, call.environ)
        engine_problem = None
    except KhtuiError as error:
        engine_problem = str(error)
    confinement: str | None = phrase("the `sandbox` setting is off")
    if call.settings.sandbox:
        confinement = sandbox_problem(program_environ(call.environ)["PATH"])
    model, mode = model_name(call.settings.model), call.settings.agent.mode
    git = read_git_state(call.project)
    setup = Setup(model, git.branch, mode, engine_problem, confinement, is_due(call))
    setup.is_series, setup.git_is_at = git.is_series, git.brief()
    setup.root = str(call.project.root)
    return setup


@operation(Effect.RUNS, OPERATORS)
def session_send(
    call: Call,
    session: str,
    text: Annotated[str, doc("The message.", max_length=MAX_MESSAGE_CHARACTERS)],
    task_type: TaskType | None = None,
    target: Annotated[str | None, doc("A node, symbol, file or folder to start from.")] = None,
) -> None:
    """Give the agent a message, or steer it while it works. A type starts a new task."""
    send(*enter(call, session), text, task_type, target, typed=True)


@operation(Effect.READS, OPERATORS)
def agent_warm_up(call: Call) -> None:
    """Start indexing, warm the builds and load the model client, while the person is typing."""
    scan_in_background(call)
    call.part(GitWatch).start()
    call.part(Saves).follow(call)
    if call.settings.verify.ahead:
        threading.Thread(target=_warm_the_builds, args=[call], daemon=True).start()
    importlib.import_module("openai")


def _warm_the_builds(call: Call) -> None:
    for indexer in (Indexer, TextIndexer):  # the first message needs these sooner
        call.part(indexer).join()
    call.part(Ahead).do("warming", call, warm_up, is_filler=True)


@operation(Effect.WRITES, OPERATORS)
def session_interrupt(call: Call, session: str) -> None:
    """Stop the agent, any program that it is running, and the commands typed at its prompt."""
    call.part(Sessions).get(session).run_cancel.request("interrupted")
    for job in call.project.jobs.states():
        if (job.kind, job.session) == (own_commands.JOB_KIND, session):
            call.project.jobs.cancel(job.id)


@operation(Effect.WRITES, OPERATORS)
def session_end(call: Call, session: str) -> None:
    """Record that a session was left, unless it is still working. It can be resumed."""
    opened, recorder = call.part(Sessions).get(session), call.part(Recorder)
    with opened.lock:
        if not opened.status.running:
            call.part(Background).stop_all(session, phrase("the session was closed"))
            recorder.ended(session, "closed")


@operation(Effect.WRITES, PEOPLE)
def session_answer(call: Call, session: str, question: str, allow: bool) -> None:
    """Allow or refuse what the agent is waiting on."""
    call, opened = enter(call, session)
    with opened.lock:
        answered = opened.answer(question, allow)
        if allow and not opened.status.running:
            loop.start(call, opened, answered.about)


@operation(Effect.WRITES, OPERATORS)
def session_mode(call: Call, session: str, mode: Mode) -> None:
    """Choose whether the agent asks, edits freely, or only reads."""
    opened = call.part(Sessions).get(session)
    now, freest_last = opened.mode(call), ("read-only", "ask", "edit")
    if call.caller != Caller.PERSON and freest_last.index(mode) > freest_last.index(now):
        raise Refused("This session's mode is {0}. Only a person can loosen it, with /mode.", now)
    opened.add(ModeChosen(mode))


@operation(Effect.WRITES, OPERATORS)
def session_undo(call: Call, session: str, turn: int | None = None) -> str:
    """Take back the edits of one turn, by default the latest that made any."""
    call, opened = enter(call, session)
    with opened.lock:
        if opened.status.running:
            raise KhtuiError("The agent is working. Interrupt it first.")
        call.part(Background).stop_all(session, phrase("the developer undid a turn"))
        account_for_changes(call, opened)
        return joined("\n", filter(None, [Journal(call, opened).undo(turn), opened.warning]))


@operation(Effect.RUNS, OPERATORS)
def session_verify(call: Call, session: str) -> Entry:
    """Guard and verify the agent's patch as it stands, and enter it in the ledger."""
    call, opened = enter(call, session)
    if not (patch := Journal(call, opened).changed()):
        raise KhtuiError("The agent has changed nothing in this session.")
    return verification.judge_patch(call, opened, patch)


@operation(Effect.READS, CLIENTS)
def audit_list(call: Call, session: str | None = None, limit: int = 200) -> list[AuditLine]:
    """List the policy's decisions, newest first."""
    return audit_lines(call, session, limit)
