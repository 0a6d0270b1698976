"""Capping what a tool returns, and keeping the rest."""

import hashlib
from pathlib import Path
from typing import Annotated

from khtui.agent.records import ToolAnswered
from khtui.agent.session import Session
from khtui.agent.sessions import session_of
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.files import write_atomically
from khtui.core.operations import MODEL, Effect, doc, operation
from khtui.privacy.marks import MORE_CHARACTERS, START_CUT

RESULT_LIMIT = 16_000
NOTE_ROOM = 200


def capped(session: Session, text: str, limit: int = RESULT_LIMIT) -> str:
    """The text's last `limit` characters, where errors are. `read_output` has the whole."""
    if len(text) <= limit:
        return text
    output_id, room = kept(session, text), limit - NOTE_ROOM
    return (
        f"[The first {len(text) - room:,} {START_CUT}"
        f'id="{output_id}") has all of it.]\n{text[-room:]}'
    )


def kept(session: Session, text: str) -> str:
    """Keep screened text for `read_output`, and return its id."""
    data = text.encode()
    output_id = hashlib.sha256(data).hexdigest()[:10]
    write_atomically(_folder(session) / output_id, data)
    return output_id


def page_size(session: Session | None) -> int:
    """What a tool that pages may return without being capped."""
    window = session.status.window if session else 0
    return min(RESULT_LIMIT, window // 2 or RESULT_LIMIT) - NOTE_ROOM


@operation(Effect.READS, MODEL)
def read_output(
    call: Call,
    id: Annotated[str, doc("From the note in the shortened result.", pattern="^r?[0-9a-f]{1,12}$")],
    offset: Annotated[int, doc("How many characters to skip.", ge=0)] = 0,
) -> str:
    """Read a part of a console log, or of a tool result that was shortened or removed."""
    session = session_of(call)
    text, end = _output(session, id), offset + page_size(session)
    more = f"\n[{len(text):,} {MORE_CHARACTERS}{end}.]" * (end < len(text))
    return text[offset:end] + more or f"The output has only {len(text):,} characters."


def _output(session: Session, output_id: str) -> str:
    if output_id[0] == "r" and output_id[1:].isdecimal():
        index = int(output_id[1:])
        if session.base.sealed_before <= index < len(session.records):
            record = session.records[index]
            if isinstance(record, ToolAnswered):
                return record.text
    elif (file := _folder(session) / output_id).is_file():
        return file.read_bytes().decode()
    raise KhtuiError("There is no output {0}. Copy the id from the shortened result.", output_id)


def _folder(session: Session) -> Path:
    """Where whole outputs are kept. Those from before a new exclusion stay out of reach."""
    return session.folder / "outputs" / str(session.base.sealed_before)
