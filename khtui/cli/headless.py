"""`khtui --task`: the same loop as in the IDE, printed as it goes."""

import argparse
import sys
from contextlib import suppress

from khtui import api
from khtui.agent.records import (
    Judged,
    ModelSaid,
    Noted,
    Record,
    SessionView,
    Stopped,
    ToolAnswered,
    UserSaid,
)
from khtui.cli.common import COULD_NOT_RUN, FAILED, PASSED, note, show, show_json
from khtui.core.errors import KhtuiError
from khtui.core.phrases import to_builtins
from khtui.core.text import decode, first_line
from khtui.ledger.entries import with_evidence
from khtui.service.client import Client
from khtui.service.following import follow

_STATUS = {"done": PASSED, "failed": FAILED, "limit": FAILED}
_PRINTED = UserSaid | ModelSaid | ToolAnswered | Noted | Judged | Stopped


def run_task(client: Client, options: argparse.Namespace) -> int:
    text = decode(sys.stdin.buffer.read()) if options.task == "-" else options.task
    if not text.strip():
        raise KhtuiError("The task is empty.")
    setup = client.invoke(api.agent_setup)
    if setup.engine_problem:
        raise KhtuiError(setup.engine_problem)
    if setup.sandbox_problem:
        note(f"khtui: no sandbox: {setup.sandbox_problem}")
    session = options.resume or client.invoke(api.session_new).id
    client.reporting_to(note).invoke(
        api.context_session_config, session=session, exclude=options.exclude
    )
    if options.mode:
        client.invoke(api.session_mode, session=session, mode=options.mode)
    view = client.invoke(api.session_open, session=session)
    client.invoke(api.session_send, session=view.id, text=text, task_type=options.task_type)
    only_reads = (view.status.mode or setup.mode) == "read-only" or options.task_type == "review"
    return print_run(client, view, options.json, needs_change=not only_reads)


def print_run(client: Client, view: SessionView, as_json: bool, *, needs_change: bool) -> int:
    """Follow a session from `view` until its run stops."""
    try:
        for record in follow(client, view):
            if isinstance(record, _PRINTED):
                _print(record, view.id, as_json)
    except (KeyboardInterrupt, BrokenPipeError):
        with suppress(KhtuiError):
            client.invoke(api.session_interrupt, session=view.id)
        raise
    assert isinstance(record, Stopped)
    client.invoke(api.session_end, session=view.id)
    # These are not raised, so that `stopped` stays the last line of `--json`.
    if record.outcome == "error":
        note(f"khtui: {record.summary}")
    if needs_change and record.outcome == "done" and not record.passed:
        note(
            "khtui: The run changed nothing, so nothing passed. "
            "For a question, add --mode read-only."
        )
        return COULD_NOT_RUN
    return _STATUS.get(record.outcome, COULD_NOT_RUN)


def _print(record: Record, session: str, as_json: bool) -> None:
    if as_json:
        show_json(to_builtins(record) | {"session": session})
        return
    match record:
        case ModelSaid(reply=reply):
            calls = [f"→ {call.name} {first_line(call.arguments, 120)}" for call in reply.calls]
            show("\n".join(filter(None, [reply.text.strip(), *calls])))
        case ToolAnswered():
            show(f"  {first_line(record.text, 300 if record.failed else 120)}")
        case Noted():
            show(f"khtui: {record.text}")
        case Judged():
            verdict = with_evidence(record.verdict, record.evidence)
            show(f"verdict: {verdict} (ledger entry {record.entry})")
        case Stopped() if record.outcome != "error":
            show(record.summary + f"\nevidence: {record.evidence}" * bool(record.evidence))
