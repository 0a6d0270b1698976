"""Files as modules: what one holds, includes and is included by, and who owns it."""

import os
from collections.abc import Iterator
from typing import Literal

from khtui.code.graph import CodeGraph, Found
from khtui.code.index.reading import INCLUDE
from khtui.code.parsing.python import ParsedPython
from khtui.code.queries.paging import Step, file_by_file
from khtui.code.results import Hit, Ownership, Place
from khtui.core.errors import KhtuiError
from khtui.kernel.arch import arch_of
from khtui.kernel.maintainers import subsystems_of
from khtui.kernel.paths import is_under, language_of

Section = Literal["outline", "includes", "included_by"]
_HEADERS = (".h", ".hh", ".hpp", ".hxx")


def module_hit(path: str) -> Hit:
    kind = "header" if path.endswith(_HEADERS) else "source"
    return Hit(path.rpartition("/")[2], kind, path, 1)


def modules_under(graph: CodeGraph, folder: str) -> list[Hit]:
    return [module_hit(path) for path in sorted(graph.index.keys) if is_under(path, folder)]


def contents(graph: CodeGraph, path: str, section: Section) -> Iterator[Step]:
    if section == "included_by":
        yield from _included_by(graph, path)
        return
    yield 1, includes(graph, path)
    if section == "outline":
        source = graph.source(path)
        yield 0, (Found(path, source, e).hit() for e in source.definitions() if not e.is_part)


def includes(graph: CodeGraph, path: str) -> Iterator[Hit]:
    source = graph.source(path)
    if isinstance(source, ParsedPython):
        for each in source.imports:
            module = graph.includes.python_module(path, each.submodule)
            module = module or graph.includes.python_module(path, each.module)
            yield _include_hit(Hit(each.submodule, "import", path, source.line_at(each.at)), module)
        return
    resolver = graph.includes.resolver(arch_of(path) or graph.arch)
    for line in INCLUDE.finditer(source.data):
        if source.code.startswith(b"#", line.start()):
            written = os.fsdecode(line[1])
            hit = Hit(written[1:], "include", path, source.line_at(line.start()))
            yield _include_hit(hit, resolver.resolve(path, written))


def _include_hit(hit: Hit, target: str | None) -> Hit:
    hit.certain = bool(target)
    hit.targets = [Place(hit.name, module_hit(target).kind, target, 1)] if target else []
    return hit


def _included_by(graph: CodeGraph, path: str) -> Iterator[Step]:
    def read(includer: str) -> Iterator[Hit]:
        return (e for e in includes(graph, includer) if [t.path for t in e.targets] == [path])

    if language_of(path) == "python":
        stem = path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
        paths = {each for each in graph.holding(stem) if language_of(each) == "python"}
    else:
        paths = graph.includes.includers(path, graph.arch, transitive=False)
    return file_by_file(graph.in_order(paths), read)


def _options(graph: CodeGraph, path: str) -> list[str]:
    """Return the options that build a file; for a private header, those all its includers share."""
    kbuild = graph.includes.resolver(arch_of(path) or graph.arch).kbuild
    ways = [[option for built in kbuild.builds(path) for option in built.options]]
    if path.endswith(".h") and not path.startswith(("include/", "arch/")) and graph.whole:
        includers = sorted(graph.includes.includers(path, graph.arch, transitive=True))
        ways = [built.options for each in includers for built in kbuild.builds(each)] or ways
    shared = (option for option in ways[0] if all(option in way for way in ways))
    return [f"CONFIG_{option}" for option in dict.fromkeys(shared)]


def ownership(graph: CodeGraph, path: str, line: int | None) -> Ownership:
    within, conditions = "", []
    if line and path in graph.index.keys:
        source = graph.source(path)
        lines = source.data.removesuffix(b"\n").split(b"\n", line)
        if len(lines) < line:
            raise KhtuiError("{0} has only {1} lines.", path, len(lines))
        offset = sum(map(len, lines[: line - 1])) + line - 1
        offset += len(lines[line - 1]) - len(lines[line - 1].lstrip())
        within = next((each.name for each in source.around(offset)), "")
        conditions = source.conditions(offset)
    subsystems = subsystems_of(graph.call.project.root, path)
    return Ownership(path, line, within, _options(graph, path), conditions, subsystems)
