"""Kconfig options: where each is defined, what it needs, and what needs it."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from khtui.code.graph import CodeGraph
from khtui.code.index.reading import read_source
from khtui.code.index.text import TextIndex
from khtui.code.parsing.source import holds_word
from khtui.code.queries.paging import Step, file_by_file
from khtui.code.results import Hit, Place
from khtui.core.text import decode
from khtui.kernel.kconfig import ENTRY_WORDS, statements
from khtui.kernel.paths import is_under, language_of

PREFIX = "CONFIG_"
_NOT_AN_OPTION = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|\$\((?:[^()]|\([^()]*\))*\)|\b0x\w+""")
_OPTION = re.compile(r"\b(?=\w*[A-Z])[A-Z0-9]\w*", re.ASCII)
_BEGINS = (*ENTRY_WORDS, "menu", "choice", "comment", "if", "source", "mainmenu")
_ENDS = ("endmenu", "endchoice", "endif")


class _Mention(NamedTuple):
    option: str
    kind: str
    line: int
    text: str


class _Entry(NamedTuple):
    """An option's entry or, with no name, a menu's, a choice's or an `if`."""

    name: str
    line: int
    end_line: int
    conditions: list[str]
    mentions: list[_Mention]


def is_option(word: str) -> bool:
    return word.startswith(PREFIX) and word != PREFIX


def definitions(graph: CodeGraph, option: str, scope: str = "") -> list[Hit]:
    """Its entries. CONFIG_X_MODULE, which C sees while X is a module, has those of X."""
    for name in dict.fromkeys([option, option.removesuffix("_MODULE")]):
        paths = _kconfig_files(graph, name, scope)
        if found := [_hit(p, e) for p in paths for e in _entries_in(graph, p) if e.name == name]:
            return found
    return []


def starting_with(graph: CodeGraph, start: str) -> list[Hit]:
    paths = _files(graph, start.removeprefix(PREFIX), "kconfig", "", bytes.__contains__)
    entries = ((path, each) for path in paths for each in _entries_in(graph, path))
    return [_hit(path, each) for path, each in entries if each.name.startswith(start)]


def needing(graph: CodeGraph, option: str, scope: str = "") -> Iterator[Step]:
    """The Kconfig statements that name it, each under the option whose entry it is in."""

    def read(path: str) -> Iterator[Hit]:
        for entry in _entries_in(graph, path):
            for each in (each for each in entry.mentions if each.option == option):
                yield Hit(entry.name, each.kind, path, each.line, each.text)

    return file_by_file(_kconfig_files(graph, option, scope), read)


def needed_by(graph: CodeGraph, option: str, scope: str) -> Iterator[Hit]:
    """The options that its entries name, each with where that is defined."""
    for path in _kconfig_files(graph, option, scope):
        entries = (entry for entry in _entries_in(graph, path) if entry.name == option)
        for each in (each for entry in entries for each in entry.mentions):
            found = [Place(e.name, e.kind, e.path, e.line) for e in definitions(graph, each.option)]
            hit = Hit(each.option, each.kind, path, each.line, each.text, targets=found)
            hit.certain = len(found) == 1
            yield hit


def in_makefiles(graph: CodeGraph, option: str, scope: str) -> Iterator[Step]:
    def read(path: str) -> Iterator[Hit]:
        for number, line in enumerate(_content(graph, path).split(b"\n"), 1):
            if holds_word(line.partition(b"#")[0], option.encode()):
                yield Hit("", "makefile", path, number, " ".join(decode(line).split()))

    return file_by_file(_files(graph, option, "make", scope), read)


def _kconfig_files(graph: CodeGraph, option: str, scope: str) -> list[str]:
    return _files(graph, option.removeprefix(PREFIX), "kconfig", scope)


def _files(
    graph: CodeGraph,
    word: str,
    language: str,
    scope: str,
    holds: Callable[[bytes, bytes], bool] = holds_word,
) -> list[str]:
    paths = graph.call.part(TextIndex).files_that_may_hold([word.encode()])
    likely = (path for path in paths if is_under(path, scope) and language_of(path) == language)
    return graph.in_order(p for p in likely if holds(_content(graph, p), word.encode()))


def _content(graph: CodeGraph, path: str) -> bytes:
    return read_source(f"{graph.index.root}/{path}") or b""


def _hit(path: str, entry: _Entry) -> Hit:
    text, condition = f"config {entry.name.removeprefix(PREFIX)}", " && ".join(entry.conditions)
    return Hit(entry.name, "config", path, entry.line, text, entry.end_line, condition=condition)


def _entries_in(graph: CodeGraph, path: str) -> list[_Entry]:
    return _entries(_content(graph, path))


@lru_cache(maxsize=256)
def _entries(data: bytes) -> list[_Entry]:
    text = data.decode("utf-8-sig", errors="replace")
    lines, ifs = text.split("\n"), list[str]()
    entries = [_Entry("", 0, 0, [], [])]
    for first, last, word, rest in statements(text):
        if word in (*_BEGINS, *_ENDS):
            name = PREFIX + rest if word in ENTRY_WORDS else ""
            entries.append(_Entry(name, first, last, ifs, []))
            ifs = [*ifs, rest] if word == "if" else ifs[:-1] if word == "endif" else ifs
        while last > first and not lines[min(last, len(lines)) - 1].strip():
            last -= 1  # help takes in the blank lines after it
        entries[-1] = entries[-1]._replace(end_line=last)
        if word not in (*ENTRY_WORDS, "help", "source"):
            shown = " ".join(f"{word} {rest}".split())
            names = dict.fromkeys(_OPTION.findall(_NOT_AN_OPTION.sub("", rest)))
            entries[-1].mentions.extend(_Mention(PREFIX + n, word, first, shown) for n in names)
    return entries
