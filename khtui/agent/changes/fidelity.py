"""Refusing to write back what the model was never shown as it is.

Text is masked, cut and decoded on its way to a model. So no mark of that may enter a file, and a
file that the model spells out from memory may lose only lines that it has really seen.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from khtui.agent.changes.journal import Journal
from khtui.agent.records import ContextChosen, FileSeen, ModelSaid, ToolAnswered
from khtui.agent.session import Session
from khtui.core.call import Call
from khtui.core.errors import Refused
from khtui.kernel.conversion import Conversion
from khtui.kernel.git import Blob, FileChange, Git
from khtui.privacy import marks

_LINE_NUMBER = re.compile(rb"^\s*\d+[|\t:]")
_TELLING_LENGTH = 8
"""Shorter lines, such as a brace, are in every file."""

Versions = Mapping[str, tuple[bytes, bytes]]
"""For each path, its content before and after."""


def refuse_marks(versions: Versions) -> None:
    """Refuse to add a mark to the files. They count together, so that one can still be renamed."""
    for mark in marks.ALL:
        text = mark.encode()
        gained = {path: new.count(text) - old.count(text) for path, (old, new) in versions.items()}
        if sum(gained.values()) > 0:
            raise Refused(
                "That would write `{0}` into {1}, in place of text that you were not shown. Use "
                "edit_file on the part that you change.",
                mark,
                max(gained, key=gained.__getitem__),
            )


class Fidelity:
    """Checks that a file which the model spells out loses no line that it has not seen."""

    def __init__(self, call: Call, session: Session) -> None:
        self._call, self._session, self._git = call, session, call.part(Git)
        self._journal = Journal(call, session)

    def check_command(self, changes: list[FileChange], written: Path) -> None:
        """Check what a command wrote. One that spells out most of a file has rewritten it."""
        root = self._call.project.root
        versions = {
            path: (_text(root / path, before), _text(written / path, after))
            for path, before, after in changes
        }
        refuse_marks(versions)
        for path, before, _ in changes:
            old, new = versions[path]
            if _is_mostly(_lines(new), self._typed):
                self.check_rewrite(path, before, old, new)

    def check_rewrite(self, path: str, blob: Blob | None, old: bytes, new: bytes) -> None:
        """Refuse to lose unseen lines, also of a file that was removed and is made again."""
        if not (old_is_there := bool(blob)):
            old = self._read(blob := self._journal.last_removed(path))
            if not _is_mostly(_lines(new), _lines(old)):
                return
        lines = _lines(old)
        unseen = lines - _lines(new) - self._answered - self._in_context
        if unseen:  # what its own edits added, the model knows
            unseen &= _lines(
                self._read(self._journal.without_edits(path, blob if old_is_there else None))
            )
        if not unseen:
            return
        if not self._was_shown_part(path, lines):
            committed = self._git.blob_at("HEAD", path)
            unseen -= _lines(self._read(Conversion(self._git, [path]).checked_out(path, committed)))
            if unseen:
                raise Refused(
                    "{0} holds uncommitted work that you have not read. Read it first.", path
                )
            return
        first = next(n for n, line in enumerate(old.split(b"\n"), 1) if line.strip() in unseen)
        raise Refused(
            "That would drop or alter line {0} of {1}, which you have not seen as it is. Use "
            "edit_file on the part that you change.",
            first,
            path,
        )

    def _was_shown_part(self, path: str, lines: set[bytes]) -> bool:
        """Whether the model read the file, or a command printed most of a page of it."""
        if any(each.path == path for each in self._session.latest(FileSeen)):
            return True
        telling = _telling(lines)
        return len(telling & self._answered) * 2 > min(len(telling), 100)

    def _read(self, blob: Blob | None) -> bytes:
        return self._git.read(blob) if blob else b""

    @cached_property
    def _answered(self) -> set[bytes]:
        return _shown(each.text for each in self._session.latest(ToolAnswered))

    @cached_property
    def _in_context(self) -> set[bytes]:
        return _shown(each.snapshot.text for each in self._session.latest(ContextChosen))

    @cached_property
    def _typed(self) -> set[bytes]:
        return _shown(self._commands())

    def _commands(self) -> Iterator[str]:
        for said in self._session.latest(ModelSaid):
            for asked in said.reply.calls:
                with suppress(msgspec.DecodeError):
                    yield from msgspec.structs.astuple(
                        msgspec.json.decode(asked.arguments, type=_Typed)
                    )


class _Typed(msgspec.Struct):
    """The arguments in which a model spells out a file."""

    command: str = ""
    content: str = ""


def _shown(texts: Iterable[str]) -> set[bytes]:
    lines = {line for text in texts for line in _lines(text.encode(errors="replace"))}
    return lines | {_LINE_NUMBER.sub(b"", line).strip() for line in lines}


def _lines(content: bytes) -> set[bytes]:
    return set(map(bytes.strip, content.split(b"\n"))) - {b""}


def _is_mostly(lines: set[bytes], source: set[bytes]) -> bool:
    return len(_telling(lines) & source) * 2 > len(_telling(lines))


def _telling(lines: set[bytes]) -> set[bytes]:
    return {line for line in lines if len(line) >= _TELLING_LENGTH}


def _text(file: Path, blob: Blob | None) -> bytes:
    """The file's content, or nothing if it is not a text file."""
    if not blob or not blob.mode.startswith("100"):
        return b""
    with file.open("rb") as opened:
        return b"" if b"\0" in (start := opened.read(8000)) else start + opened.read()
