"""Bring the Chinese catalogue up to date with the code: `make catalogue`."""

import ast
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from string import Formatter

import polib

import khtui
from khtui.core.operations import MODEL, operations
from khtui.tui.i18n import CHINESE

_PACKAGE = Path(khtui.__file__).parent
_NEVER_IN_THE_IDE = re.compile(r"cli/commands/|demo/|storage/|selfcheck|_check\.py|mcp_s")


def messages() -> polib.POFile:
    """Return every sentence that the IDE may show, untranslated."""
    sources = {
        name: ast.parse(path.read_bytes())
        for path in sorted(_PACKAGE.rglob("*.py"))
        if not _NEVER_IN_THE_IDE.search(name := str(path.relative_to(_PACKAGE)))
    }
    templates = [each.summary for each in operations().values() if each.callers != MODEL]
    for path in _PACKAGE.rglob("SKILL.md"):
        templates += re.findall(r"^description: (.+)", path.read_text("utf-8"), re.MULTILINE)
    entries = [*map(_entry, templates), *entries_in(sources)]
    found = polib.POFile()
    found.extend({entry.msgid: entry for entry in entries}.values())
    return found


def entries_in(sources: Mapping[str, ast.Module]) -> Iterator[polib.POEntry]:
    """Yield what is given to `_`, to `ngettext`, or to any parameter named `template`."""
    places = _template_places([node for tree in sources.values() for node in ast.walk(tree)])
    for name, tree in sources.items():
        for node in ast.walk(tree):
            match node:
                case ast.Call(ast.Name("_"), [ast.Constant(text)]):
                    yield _entry(text)
                case ast.Call(ast.Name("ngettext"), [ast.Constant(text), ast.Constant(many), _]):
                    yield polib.POEntry(msgid=text, msgid_plural=many, msgstr_plural={0: ""})
                case ast.Call(ast.Name("_" | "ngettext")) if name != "tui/i18n.py":
                    raise ValueError(f"{name}:{node.lineno}: only a literal can be translated")
                case ast.Call(ast.Name(called) | ast.Attribute(attr=called), arguments):
                    place = places.get(called, len(arguments))
                    for argument in arguments[place : place + 1]:
                        yield from map(_entry, _literals(argument, name))


def _template_places(nodes: list[ast.AST]) -> dict[str, int]:
    """Map each function or class that takes `template, *values` to the template's position."""
    places = {}
    for node in nodes:
        if isinstance(node, ast.FunctionDef) and node.args.vararg:
            names = [each.arg for each in node.args.args if each.arg not in ("self", "cls")]
            if names[-1:] == ["template"]:
                places[node.name] = len(names) - 1
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    takers = {"KhtuiError"}
    while heirs := {c.name for c in classes if takers & set(map(ast.unparse, c.bases))} - takers:
        takers |= heirs
    return places | dict.fromkeys(takers, 0)


def _literals(argument: ast.expr, source: str) -> Iterator[str]:
    match argument:
        case ast.Constant(str(text)) if _has_words(text):
            yield text
        case ast.IfExp(_, one, other):
            yield from (*_literals(one, source), *_literals(other, source))
        case ast.JoinedStr() if not source.startswith(("cli/", "tui/")):
            raise ValueError(f"{source}:{argument.lineno}: give a template and its values")


def _has_words(template: str) -> bool:
    return bool(re.search("[A-Za-z]", re.sub(r"\{\d*(![rs])?(:[^}]*)?\}", "", template)))


def _entry(text: str) -> polib.POEntry:
    return polib.POEntry(msgid=text)


def fields(template: str) -> set[tuple[str | None, ...]]:
    """Return a template's placeholders, each as its name, format and conversion."""
    return {part[1:] for part in Formatter().parse(template) if part[1] is not None}


def update(path: Path, wanted: polib.POFile) -> int:
    """Add new entries, drop unused ones, and print those to translate. Return their number."""
    catalogue = polib.pofile(str(path), wrapwidth=0)
    catalogue.merge(wanted)
    dropped = {e.msgid: e for e in catalogue if e.obsolete and (e.msgstr or e.msgstr_plural)}
    catalogue[:] = sorted((e for e in catalogue if not e.obsolete), key=lambda e: e.msgid)
    catalogue.save()
    untranslated = catalogue.untranslated_entries()
    for entry in untranslated:
        print(repr(entry.msgid))
        for english in get_close_matches(entry.msgid, dropped, n=1):
            old = dropped[english]
            print(f"    was {english!r}\n     as {old.msgstr or old.msgstr_plural[0]!r}")
    return len(untranslated)


if __name__ == "__main__" and (count := update(CHINESE, messages())):
    print(f"{count} to translate in {CHINESE}.")
