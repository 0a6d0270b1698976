"""Operations on whole sessions: finding, naming, forking and exporting them."""

import shutil
from pathlib import Path
from typing import Annotated

from khtui.agent.export import as_markdown
from khtui.agent.records import ModelSaid, RecordPage, SessionRow, SessionView, UserSaid
from khtui.agent.sessions import Sessions
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import OPERATORS, Effect, doc, operation
from khtui.core.text import first_line

_Count = Annotated[int, doc("Only about this many records, from the end.", ge=1)]


@operation(Effect.WRITES, OPERATORS)
def session_new(call: Call) -> SessionView:
    """Start an empty session."""
    return call.part(Sessions).create().view()


@operation(Effect.WRITES, OPERATORS)
def session_open(
    call: Call,
    session: str | None = None,
    last: _Count | None = None,
) -> SessionView:
    """Show a session: by default the one that is running or was last used, or else a new one."""
    sessions = call.part(Sessions)
    return (sessions.get(session) if session else sessions.latest()).view(last)


@operation(Effect.READS, OPERATORS)
def session_records(
    call: Call,
    session: str,
    before: Annotated[int, doc("The `earlier` of the view or page that follows.", ge=0)],
    last: _Count | None = None,
) -> RecordPage:
    """Give the records that `session_open` left out."""
    return call.part(Sessions).get(session).page(before, last)


@operation(Effect.READS, OPERATORS)
def session_list(
    call: Call,
    text: Annotated[str, doc("Only sessions whose title or messages hold this.")] = "",
    limit: Annotated[int, doc("How many.", ge=1)] = 200,
) -> list[SessionRow]:
    """List this work tree's sessions, running ones first."""
    sessions, wanted = call.part(Sessions), text.casefold()

    def matches(row: SessionRow) -> bool:
        call.cancel.check()
        if wanted in row.title.casefold():
            return True
        records = sessions.records(row.id)
        said = [r.text for r in records if isinstance(r, UserSaid)]
        said += [r.reply.text for r in records if isinstance(r, ModelSaid)]
        return any(wanted in each.casefold() for each in said)

    return list(filter(matches, sessions.rows()))[:limit]


@operation(Effect.WRITES, OPERATORS)
def session_rename(call: Call, session: str, title: str) -> None:
    """Give a session another title."""
    if not title.strip():
        raise KhtuiError("The title is empty.")
    sessions = call.part(Sessions)
    sessions.touch(sessions.get(session), first_line(title, 200))


@operation(Effect.WRITES, OPERATORS)
def session_fork(call: Call, session: str) -> SessionView:
    """Start a session with a copy of another's history. Both work on the same files."""
    sessions = call.part(Sessions)
    original = sessions.get(session)

    def copy(folder: Path) -> None:
        if original.folder.exists():
            shutil.copytree(original.folder, folder)

    with original.lock:
        fork = sessions.create(copy)
    sessions.touch(fork, f"{original.title} (fork)")
    return fork.view()


@operation(Effect.WRITES, OPERATORS)
def session_export(
    call: Call, session: str, to: Annotated[str, doc("A new file, by its full path.")] = ""
) -> str:
    """Write a session as Markdown, and give the file's path."""
    opened = call.part(Sessions).get(session)
    path = Path(to).expanduser() if to else opened.folder / "session.md"
    if not path.is_absolute():
        raise KhtuiError("Give a full path, so that the file does not land in the tree by chance.")
    opened.folder.mkdir(parents=True, exist_ok=True)
    with path.open("x" if to else "w", encoding="utf-8") as file:
        file.write(as_markdown(opened.title, opened.records))
    return str(path)
