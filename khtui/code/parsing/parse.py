"""Parsing one file's content. It needs no tree and no index."""

from collections.abc import Callable

from khtui.code.parsing.c_family import ParsedAssembly, ParsedC, ParsedCpp
from khtui.code.parsing.python import ParsedPython
from khtui.code.parsing.rust import ParsedRust
from khtui.code.parsing.source import Definition, Source
from khtui.kernel.paths import Language, language_of

_SOURCES: dict[Language, Callable[[bytes], Source]] = {
    "c": ParsedC,
    "cpp": ParsedCpp,
    "assembly": ParsedAssembly,
    "python": ParsedPython,
    "rust": ParsedRust,
}


def parse(data: bytes, path: str) -> Source:
    """Return `data` parsed in the language of `path`. A file that is not code defines nothing."""
    reader = _SOURCES.get(language_of(path))
    return reader(data) if reader else ParsedC(b"")


def definitions(data: bytes, path: str) -> list[Definition]:
    """Return the definitions and declarations in `data`, in the order written."""
    return parse(data, path).definitions()
