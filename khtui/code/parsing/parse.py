"""Parsing one file's content. It needs no tree and no index."""

from collections.abc import Callable

from khtui.code.parsing.c_family import ParsedAssembly, ParsedC, ParsedCpp
from khtui.code.parsing.python import ParsedPython
from khtui.code.parsing.source import Definition, Source
from khtui.kernel.paths import Language, language_of

_SOURCES: dict[Language, Callable[[bytes], Source]] = {
    "c": ParsedC,
    "cpp": ParsedCpp,
    "assembly": ParsedAssembly,
    "python": ParsedPython,
}


def parse(data: bytes, path: str) -> Source:
    """`path` only chooses the language. A file that is not code has no definitions."""
    reader = _SOURCES.get(language_of(path))
    return reader(data) if reader else ParsedC(b"")


def definitions(data: bytes, path: str) -> list[Definition]:
    """Each with `name`, `kind`, `start_line` and `end_line`, in the order written."""
    return parse(data, path).definitions()
