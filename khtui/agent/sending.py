"""Handing a message to a session, and starting its run."""

from collections.abc import Sequence
from contextlib import suppress

from khtui.agent import loop
from khtui.agent.changes.journal import Journal
from khtui.agent.changes.side_effects import account_for_changes
from khtui.agent.records import Noted, Rebased, UserSaid
from khtui.agent.requests.gateway import window_for
from khtui.agent.requests.git_note import tell_git_state
from khtui.agent.requests.screening import chosen_exclusions, screened, start_prompt
from khtui.agent.session import Session
from khtui.agent.sessions import Sessions
from khtui.agent.skills.loading import load_if_typed
from khtui.code.operations import code_index_start
from khtui.context.named_files import files_named_in
from khtui.context.reader import clean
from khtui.context.tokens import estimate_tokens
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.core.text import first_line
from khtui.kernel.git import Git
from khtui.ledger.entries import TaskType


def send(
    call: Call,
    session: Session,
    text: str,
    task_type: TaskType | None = None,
    target: str | None = None,
    *,
    new_task: bool = False,
    skills: Sequence[str] = (),
    background: str = "",
    typed: bool = False,
) -> None:
    """Add the person's message and start a run. An exclusion may later withhold `background`.

    Only a message that was `typed`, and not made from a mail or a role's words, opens the files
    that it names.
    """
    _require_sendable(call, session, text)
    call = screened(call, session)
    files = files_named_in(call, text) if typed else []
    text = clean(call, text)
    with session.lock:
        if not session.system:
            start_prompt(call, session)
        if not session.status.running:
            session.withdraw_question()
            Journal(call, session).forget_if_lost()
            account_for_changes(call, session)
            history = session.config.history or call.settings.context.history
            if new_task or task_type or history == "snapshot":
                start_prompt(call, session)
                now = len(session.records)
                session.add(Rebased(start=now, task_start=now).sealed(now, chosen_exclusions(call)))
        for message in (*(f"/{name}" for name in skills), text):
            load_if_typed(call, session, message)
        if background:
            session.add(Noted(clean(call, background), for_model=True))
        tell_git_state(call, session)
        session.add(UserSaid(text, session.next_turn(), task_type, target, files))
        if new := [file for file in files if file not in call.named_files]:
            note = phrase("Outside the tree, read_file and search may read: {0}", ", ".join(new))
            session.add(Noted(clean(call, note), for_model=True))
        call.part(Sessions).touch(session, session.title or first_line(text))
        if not session.status.running:
            loop.start(call, session)
    scan_in_background(call)


def scan_in_background(call: Call) -> None:
    if call.settings.context.auto_scan:
        with suppress(KhtuiError, OSError):  # a query reports it, if it comes to matter
            code_index_start(call)


def _require_sendable(call: Call, session: Session, text: str) -> None:
    """Refuse a message that would clog the history, while the person still has it."""
    if not text.strip():
        raise KhtuiError("The message is empty.")
    room = window_for(call, session.allowance(call).model) // 2
    if (tokens := estimate_tokens(text)) > room:
        raise KhtuiError(
            "The message is about {0:,} tokens, and the model has room for {1:,}. Save the long "
            "part as a file in the tree, and name it.",
            tokens,
            room,
        )
    call.part(Git).resolve("HEAD")
