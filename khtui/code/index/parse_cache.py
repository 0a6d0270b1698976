"""Files parsed on demand, and kept while they stay the same."""

import re
import threading
from collections import OrderedDict

from khtui.code.index.reading import read_source, stamp_of
from khtui.code.index.words import WordIndex
from khtui.code.parsing.c_calls import may_call
from khtui.code.parsing.parse import parse
from khtui.code.parsing.source import Source, find_word
from khtui.core.project import Project
from khtui.kernel.paths import language_of

_KEPT_BYTES = 32 * 2**20
_TABLE_BYTES = 256 * 2**10
_ONE_LINE_MACRO = re.compile(rb"#define [^\n\\]*")


class ParseCache:
    def __init__(self, project: Project) -> None:
        self._index = project.part(WordIndex)
        self._kept: OrderedDict[object, Source] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def may_call(self, path: str, word: str) -> bool:
        if language_of(path) in ("c", "assembly"):
            return may_call(read_source(f"{self._index.root}/{path}") or b"", word.encode())
        return self.get(path, word).may_call(word)

    def get(self, path: str, word: str = "") -> Source:
        """Return the parsed file. With `word`, it need be right only where that word is."""
        file = f"{self._index.root}/{path}"
        whole = (path, self._index.keys.get(path), stamp_of(file))
        with self._lock:
            for key in (whole, (whole, word)):
                if key in self._kept:
                    self._kept.move_to_end(key)
                    return self._kept[key]
        data = read_source(file) or b""
        lines = _macro_lines(data, word.encode()) if word and len(data) > _TABLE_BYTES else None
        source = parse(data if lines is None else lines, path)
        with self._lock:
            if self._kept.setdefault(whole if lines is None else (whole, word), source) is source:
                self._size += len(source.data)
            while self._size > _KEPT_BYTES:
                self._size -= len(self._kept.popitem(last=False)[1].data)
        return source


def _macro_lines(data: bytes, word: bytes) -> bytes | None:
    """Return only the `#define` lines that hold `word`, in place, if `data` is a table of them."""
    if data.find(b"#if", 4096) >= 0 or data.count(b"\n#define", 0, _TABLE_BYTES) < 500:
        return None
    parts, done = [], 0
    for offset in find_word(data, word):
        start = data.rfind(b"\n", 0, offset) + 1
        if start < done:
            continue
        line = _ONE_LINE_MACRO.match(data, start)
        opened = data.rfind(b"/*", done, start)
        commented = opened >= 0 and data.find(b"*/", opened, start) < 0
        if not line or commented or data.startswith(b"\\", line.end()):
            return None
        if line[0].count(b"/*") != line[0].count(b"*/"):
            return None
        parts += [b"\n" * data.count(b"\n", done, start), line[0]]
        done = line.end()
    return b"".join(parts)
