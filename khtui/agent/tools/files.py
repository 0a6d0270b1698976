"""Reading and changing files."""

import hashlib
from pathlib import Path
from typing import Annotated

from khtui.agent.changes.journal import Journal
from khtui.agent.records import Edited, Seen
from khtui.agent.session import Session
from khtui.agent.sessions import session_of
from khtui.agent.tools.matching import replace_once
from khtui.agent.tools.outputs import page_size
from khtui.context.marks import SECRET as MASK
from khtui.context.secrets import redact
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import EVERYONE, MODEL, Effect, doc, operation
from khtui.core.text import decode
from khtui.kernel.git import FileChange, Git
from khtui.kernel.paths import tree_path
from khtui.kernel.worktree import Worktree
from khtui.kernel.writing import Content, Writer
from khtui.memory.gate import Gate

MAX_FILE_BYTES = 64 * 2**20
_LONGEST_LINE = 2000
TreeFile = Annotated[str, doc("Relative to the top of the tree.")]
Reason = Annotated[str, doc("Only for a protected file: why.")]


@operation(Effect.READS, EVERYONE)
def read_file(
    call: Call,
    path: TreeFile,
    start_line: Annotated[int, doc("The first line to show.", ge=1)] = 1,
    end_line: Annotated[int | None, doc("The last line to show.")] = None,
) -> str:
    """Show a file, or list a folder. Each line starts with its number and `|`."""
    path = tree_path(call.project.root, path)
    file, session = call.project.root / path, session_of(call) if call.session else None
    if call.hides(path):
        raise Refused(f"{path} is excluded, or may hold a key.")
    if file.is_dir():
        shown = (each for each in file.iterdir() if not call.hides(str(Path(path, each.name))))
        lines = sorted(each.name + "/" * each.is_dir() for each in shown)
        return _page(lines, start_line, end_line, page_size(session))
    content = _read(file, path)
    if b"\0" in content[:8000]:
        raise KhtuiError(f"{path} is binary ({len(content):,} bytes).")
    if session:
        _remember(session, path, content)
    if not (text := decode(content)):
        return f"{path} is empty."
    if "PRIVATE KEY" in text:
        text = redact(text)  # before paging, which could cut a key from the lines that mark it
    return _page(text.removesuffix("\n").split("\n"), start_line, end_line, page_size(session))


@operation(Effect.WRITES, MODEL)
def edit_file(
    call: Call,
    path: TreeFile,
    old: Annotated[str, doc("The text to replace. It must occur exactly once.")],
    new: Annotated[str, doc("What takes its place.")],
    reason: Reason = "",
) -> str:
    """Replace one piece of a file."""
    path = tree_path(call.project.root, path)
    before = _read(call.project.root / path, path)
    _require_unchanged(session_of(call), path, before)
    edited = replace_once(before.decode(errors="surrogateescape"), old, new)
    after = edited.encode(errors="surrogateescape")
    if after == before:
        raise KhtuiError("That edit changes nothing.")
    _write(call, path, before, after, reason)
    return f"Edited {path}."


@operation(Effect.WRITES, MODEL)
def write_file(
    call: Call,
    path: TreeFile,
    content: Annotated[str, doc("All of the file.")],
    reason: Reason = "",
) -> str:
    """Create a file, or replace all of one. For a part of a file, use edit_file."""
    path = tree_path(call.project.root, path)
    file, session, git = call.project.root / path, session_of(call), call.part(Git)
    before = _read(file, path) if file.exists() else None
    if before is not None:
        _require_unchanged(session, path, before)
        known = path in Journal(call, session).touched() or _last_seen(session, path)
        if not known and before != git.read_at("HEAD", path):
            raise KhtuiError(
                f"{path} holds uncommitted work that you have not read. Read it first."
            )
    _write(call, path, before, content.encode(), reason)
    return f"Wrote {path}."


def _read(file: Path, path: str) -> bytes:
    if not file.is_file():
        raise KhtuiError(f"There is no file {path}. Find the right path with search or read_file.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise KhtuiError(f"{path} is over the limit of 64 MiB. Use search, or the shell.")
    return file.read_bytes()


def _page(lines: list[str], start: int, end: int | None, room: int) -> str:
    if start > len(lines) or (end is not None and end < start):
        raise KhtuiError(f"No such lines: there are {len(lines)}. Check start_line and end_line.")
    shown: list[str] = []
    size = 0
    for number, line in enumerate(lines[start - 1 : end], start):
        row = f"{number}|{line[:_LONGEST_LINE]}{'…' * (len(line) > _LONGEST_LINE)}"
        if (size := size + len(row) + 1) > room and shown:
            shown.append(f"[{len(lines)} lines in all. Go on with start_line={number}.]")
            break
        shown.append(row)
    return "\n".join(shown)


def _write(call: Call, path: str, before: bytes | None, after: bytes, reason: str) -> None:
    file, session, git = call.project.root / path, session_of(call), call.part(Git)
    if after.count(MASK.encode()) > (before or b"").count(MASK.encode()):
        raise KhtuiError(f"That would write {MASK} in place of a secret. Edit around it instead.")
    Gate(call).admit(file, before, after, reason)
    old = call.part(Worktree).store_files([path])[path]
    new = git.store(after, old.mode if old else "100644")
    # Journalled first, so that no crash leaves an edit that cannot be undone.
    Journal(call, session).record([FileChange(path, old, new)], session.turn)
    try:
        if (file.read_bytes() if file.exists() else None) != before:
            raise KhtuiError(_changed(path))
        call.part(Writer).write({path: Content(lambda: after, int(new.mode, 8))}, "an edit")
    except (KhtuiError, OSError):
        Journal(call, session).record([FileChange(path, new, old)], session.turn)
        raise
    _remember(session, path, after)


def _remember(session: Session, path: str, content: bytes) -> None:
    if _last_seen(session, path) != (digest := hashlib.sha256(content).hexdigest()):
        session.add(Seen(path, digest))


def _last_seen(session: Session, path: str) -> str | None:
    """None also after the agent's own command changed the file: that is no surprise to it."""
    for record in reversed(session.records[session.edits_from :]):
        if isinstance(record, Seen) and record.path == path:
            return record.digest
        if isinstance(record, Edited) and record.path == path and record.turn:
            break
    return None


def _require_unchanged(session: Session, path: str, content: bytes) -> None:
    if _last_seen(session, path) not in (None, hashlib.sha256(content).hexdigest()):
        raise KhtuiError(_changed(path))


def _changed(path: str) -> str:
    return f"{path} has changed since you read it, so it was not written. Read it again first."
