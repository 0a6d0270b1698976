"""Reading files, and remembering what the model has read."""

import hashlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path
from typing import Annotated

from khtui.agent.records import Edited, FileSeen
from khtui.agent.session import Session
from khtui.agent.sessions import session_of
from khtui.agent.tools.outputs import page_size
from khtui.context.named_files import named_file
from khtui.context.reader import cut_line, screen_outside
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import Effect, doc, operation
from khtui.core.text import decode
from khtui.kernel.paths import tree_path
from khtui.privacy.marks import MORE_LINES, NOT_UTF_8
from khtui.privacy.secrets import without_key_blocks

MAX_FILE_BYTES = 64 * 2**20
_LONGEST_LINE = 2000
TreeFile = Annotated[str, doc("Relative to the top of the tree.")]


@operation(Effect.READS, listed=True)
def read_file(
    call: Call,
    path: Annotated[str, doc("From the top of the tree, or a file that the developer named.")],
    start_line: Annotated[int, doc("The first line to show.", ge=1)] = 1,
    end_line: Annotated[int | None, doc("The last line to show.")] = None,
) -> str:
    """Show a file, or list a folder. Each line starts with its number and `|`."""
    session = session_of(call) if call.session else None
    if file := named_file(call, path):
        text = outside_text(call, file)
    else:
        path = tree_path(call.project.root, path)
        if (file := call.project.root / path).is_dir():
            shown = (each for each in file.iterdir() if not call.hides(str(Path(path, each.name))))
            lines = sorted(each.name + "/" * each.is_dir() for each in shown)
            return _page(call, lines, start_line, end_line, page_size(session))
        content = _text_content(file, path)
        if session:
            remember(session, path, content)
        # Before paging, which could cut a key from the lines that mark it.
        text = without_key_blocks(decode(content))
    if not text:
        return f"{path} is empty."
    lines = text.removesuffix("\n").split("\n")
    return _page(call, lines, start_line, end_line, page_size(session))


def outside_text(call: Call, file: Path) -> str:
    """A file that the person named, as a model may see it. A console's log may hold NULs."""
    if file.stat().st_size > MAX_FILE_BYTES:
        raise KhtuiError("{0} is over the limit of 64 MiB. Ask for a part of it.", str(file))
    content = file.read_bytes()
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return screen_outside(call, content.decode("utf-16", "replace"))
    text = decode(content).removeprefix("\ufeff")
    start = text[:8000].strip("\0")
    if start.count("\0") + start.count(NOT_UTF_8) > len(start) / 5:
        raise KhtuiError("{0} is binary ({1:,} bytes).", str(file), len(content))
    return screen_outside(call, text.replace("\0", ""))


def _text_content(file: Path, path: str) -> bytes:
    content = contents(file, path)
    if b"\0" in content[:8000]:
        raise KhtuiError("{0} is binary ({1:,} bytes).", path, len(content))
    return content


def contents(file: Path, path: str) -> bytes:
    if not file.is_file():
        raise KhtuiError(
            "There is no file {0}. Find the right path with search or read_file.", path
        )
    if file.stat().st_size > MAX_FILE_BYTES:
        raise KhtuiError("{0} is over the limit of 64 MiB. Use search, or the shell.", path)
    return file.read_bytes()


def _page(call: Call, lines: list[str], start: int, end: int | None, room: int) -> str:
    if start > len(lines) or (end is not None and end < start):
        raise KhtuiError("No such lines: there are {0}. Check start_line and end_line.", len(lines))
    shown: list[str] = []
    size = 0
    for number, line in enumerate(lines[start - 1 : end], start):
        row = f"{number}|{cut_line(call, line, _LONGEST_LINE)}"
        if (size := size + len(row) + 1) > room and shown:
            shown.append(f"[{len(lines)} {MORE_LINES}{number}.]")
            break
        shown.append(row)
    return "\n".join(shown)


def remember(session: Session, path: str, content: bytes) -> None:
    if _last_seen(session, path) != (digest := hashlib.sha256(content).hexdigest()):
        session.add(FileSeen(path, digest))


def _last_seen(session: Session, path: str) -> str | None:
    """The digest of the file as the model last read it; None once its own command changed it."""
    for record in reversed(session.records[session.edits_from :]):
        if isinstance(record, FileSeen) and record.path == path:
            return record.digest
        if isinstance(record, Edited) and record.path == path and record.turn:
            break
    return None


def has_changed(session: Session, path: str, content: bytes) -> bool:
    return _last_seen(session, path) not in (None, hashlib.sha256(content).hexdigest())
