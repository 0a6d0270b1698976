"""A session's records, as a JSONL file that only grows. Whatever is written reads back."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import cast

import msgspec

from khtui.agent.records import (
    TRANSCRIPT_FORMAT,
    Asked,
    Changing,
    Configured,
    Edited,
    FileSeen,
    ModeChosen,
    ModelSaid,
    Noted,
    Rebased,
    Record,
    Spent,
    Started,
    ToolAnswered,
)
from khtui.core.errors import KhtuiError
from khtui.core.files import write_atomically
from khtui.core.phrases import from_phrased_json, phrase, to_builtins, to_phrased_json
from khtui.engines.conforming import conformed

FILE_NAME = "transcript.jsonl"
LOST = Noted(phrase("A damaged part of this conversation is left out here."), for_model=True)
"""Stands in for a line that does not read, since records refer to one another by index."""
_EXPIRY = "undo-from"
_TERMS: dict[type, str] = {Configured: "configured.json", ModeChosen: "mode.json"}
_UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)
_NAMING_FILES = Edited | Changing | FileSeen
_FROM_PROVIDERS = ModelSaid | ToolAnswered | Spent | Asked
_INDEXES: dict[type, tuple[str, ...]] = {
    ModelSaid: ("saw",),
    Rebased: ("start", "dropped_before", "trimmed_before", "sealed_before", "task_start"),
}
_RECORD_START = re.compile(rb'(?<![:,\[])(?=\{"type":")')


class Transcript:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self.records: list[Record] = []
        self.damaged_lines: list[int] = []
        self._unsaved = b""
        self._failed_at: int | None = None
        if self.path.exists():
            self._load()

    def append(self, *records: Record) -> None:
        """Write the records to disk at one go, after any that were held."""
        written = [_written(each) for each in records]
        if not self.records:  # later, a folder that is not there has been moved
            self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            if self._failed_at is None:
                self._failed_at = file.tell()
            else:
                file.truncate(self._failed_at)  # a full disk may have left half a line
            file.write(self._unsaved + b"".join(line for line, _ in written))
            file.flush()
            os.fdatasync(file.fileno())
        self._unsaved, self._failed_at = b"", None
        for line, record in written:
            self.records.append(record)
            if name := _TERMS.get(type(record)):
                write_atomically(self.path.with_name(name), line)

    def terms(self) -> list[Record]:
        """The last mode and exclusions that were set, from copies that outlast a damaged line."""
        files = (self.path.with_name(name) for name in _TERMS.values())
        found = (_read(file.read_bytes()) for file in files if file.exists())
        return [record for record in found if record]

    def hold(self, record: Record) -> None:
        """Take a record that the disk has no room for. The next `append` saves it."""
        line, record = _written(record)
        self._unsaved += line
        self.records.append(record)

    def expire(self) -> None:
        """Note that the files which the records so far name are no longer kept."""
        write_atomically(self.path.with_name(_EXPIRY), b"%d" % len(self.records))

    def expired_before(self) -> int:
        """The index of the first edit still kept. Another work tree's service may move it."""
        with suppress(OSError, ValueError):
            return min(int(self.path.with_name(_EXPIRY).read_text()), len(self.records))
        return 0

    def _load(self) -> None:
        lines = self.path.read_bytes().split(b"\n")
        self._unsaved = b"\n" if lines[-1] else b""
        for number, line in enumerate(lines, 1):
            if record := _read(line):
                self._take(record, number)
            elif line.strip():
                found = list(_salvaged(line))
                if any(each is LOST for each in found):
                    self.damaged_lines.append(number)
                for each in found:
                    self._take(each, number)

    def _take(self, record: Record, line: int) -> None:
        if isinstance(record, Started) and record.format > TRANSCRIPT_FORMAT:
            raise KhtuiError("{0} was written by a newer khtui. Upgrade khtui.", self.path)
        if _pulled_back(record, len(self.records)) and not self.damaged_lines:
            self.damaged_lines.append(line)
        self.records.append(record)


def _written(record: Record) -> tuple[bytes, Record]:
    """A line, and the record as it reads back from it."""
    if isinstance(record, _NAMING_FILES):  # a name that is not UTF-8 must stay as it is
        line = json.dumps(to_builtins(record), separators=(",", ":")).encode()
    else:
        line = to_phrased_json(conformed(record))
    if not (stored := _read(line)):
        raise KhtuiError("A record ({0}) is malformed, and was not stored.", type(record).__name__)
    return line + b"\n", stored


def _read(line: bytes) -> Record | None:
    try:  # `suppress` would cost as much as the reading
        return cast(Record, from_phrased_json(line, Record))
    except _UNREADABLE:
        pass
    with suppress(*_UNREADABLE):
        fields = json.loads(line)
        # 0.2.0 stored what a provider sent, whatever its type.
        if isinstance(record := conformed(fields, Record), _FROM_PROVIDERS):
            return record
        return msgspec.convert(fields, Record)  # type: ignore[no-any-return]
    return None


def _salvaged(line: bytes) -> Iterator[Record]:
    """The records in a damaged line. Damage to its end joins it to the next, which may be whole."""
    for piece in filter(None, _RECORD_START.split(line)):
        yield _read(piece[: piece.rfind(b"}") + 1]) or LOST


def _pulled_back(record: Record, index: int) -> bool:
    """Correct an index that reaches past its own record, as where whole lines have gone."""
    was_beyond = False
    for name in _INDEXES.get(type(record), ()):
        if getattr(record, name) > index:
            setattr(record, name, index)
            was_beyond = True
    return was_beyond
