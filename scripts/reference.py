"""Write docs/reference.md from the code: `make reference`."""

import argparse
import ast
import importlib
import inspect
import json
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec import inspect as types
from textual.binding import Binding
from textual.keys import format_key

import khtui.tui
from khtui.cli.examples import examples
from khtui.cli.main import COMMANDS, parser_for
from khtui.core.load_settings import ENVIRONMENT
from khtui.settings.schema import Settings
from khtui.tui import commands
from khtui.tui.keys import SHARED

_INTRODUCTION = """# Reference

`make reference` writes this page from the code.

[Keys](#keys) · [Slash commands](#slash-commands) · [Commands](#commands) · [Settings](#settings)"""

# By the first word of a binding's id; any other word is its own heading.
_PLACES = {
    "app": "Everywhere",
    "pane": "Panes",
    "move": "Lists",
    "dialog": "Dialogs",
    "engine": "Choosing an engine",
}


def table(heads: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    cells = [[cell.replace("|", "\\|") for cell in row] for row in (heads, *rows)]
    lines = [f"| {' | '.join(row)} |" for row in cells]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


def keys() -> Iterator[str]:
    yield "## Keys\n\nThe id is the name by which `[ui.keys]` gives a binding other keys."
    meanings = ((_typed(each.key), each.meaning) for each in SHARED)
    yield f"### The same in every pane\n\n{table(('keys', ''), meanings)}"
    places: dict[str, dict[tuple[str, ...], None]] = {place: {} for place in _PLACES.values()}
    for _module, binding in bindings():
        word = binding.id.partition(".")[0]
        row = (_typed(binding.key), binding.description, f"`{binding.id}`")
        places.setdefault(_PLACES.get(word, word.capitalize()), {})[row] = None
    for place, rows in places.items():
        yield f"### {place}\n\n{table(('keys', '', 'id'), rows)}"


def _typed(keys: str) -> str:
    return " ".join(f"`{format_key(key)}`" for key in keys.split(","))


def bindings() -> Iterator[tuple[str, Binding]]:
    """Each with the module that declares it."""
    package = Path(khtui.tui.__file__).parent
    for path in sorted(package.rglob("[!_]*.py")):
        name = ".".join(["khtui.tui", *path.relative_to(package).with_suffix("").parts])
        for each in vars(importlib.import_module(name)).values():
            if inspect.isclass(each) and each.__module__ == name:
                yield from ((name, b) for b in vars(each).get("BINDINGS", ()) if b.id)


def slash_commands() -> Iterator[str]:
    yield "## Slash commands\n\nEach [skill](skills.md) is a slash command too."
    yield table(("command", ""), ((f"`/{c.name}`", c.description) for c in commands.COMMANDS))


def shell_commands() -> Iterator[str]:
    yield "## Commands"
    for name in ("", *COMMANDS):
        parser = parser_for(name)
        summary = parser.description.removesuffix(".")
        yield f"### {parser.prog}\n\n{summary[0].upper()}{summary[1:]}."
        yield "\n".join(["```sh", *examples(name), "```"])
        if rows := list(_arguments(parser)):
            yield table(("argument", ""), rows)


def _arguments(parser: argparse.ArgumentParser, prefix: str = "") -> Iterator[tuple[str, str]]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for choice in action._get_subactions():
                each = action.choices[choice.dest]
                yield f"**`{choice.dest}`**", choice.help
                yield from _arguments(each, f"{choice.dest} ")
        elif action.dest != "help" and not (prefix and action.dest == "json"):
            yield f"`{prefix}{_usage(action)}`", action.help or ""


def _usage(action: argparse.Action) -> str:
    named = action.metavar if isinstance(action.metavar, tuple) else [action.metavar or ""]
    value = " ".join(named) or "|".join(map(str, action.choices or [action.dest.upper()]))
    forms = {0: "", "?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}
    return f"{', '.join(action.option_strings)} {forms.get(action.nargs, value)}".strip()


def settings() -> Iterator[str]:
    yield "## Settings\n\n[Settings](settings.md) says where they go, and which page explains each."
    yield table(("setting", "values", "default", ""), _fields(types.type_info(Settings), ""))


def _fields(section: types.StructType, prefix: str) -> Iterator[tuple[str, ...]]:
    notes = _docstrings(section.cls)
    variables = {setting: variable for variable, setting in ENVIRONMENT.items()}
    for field in section.fields:
        name, kind = prefix + field.name, field.type
        if isinstance(kind, types.StructType):
            yield from _fields(kind, f"{name}.")
        elif isinstance(kind, types.DictType) and isinstance(kind.value_type, types.StructType):
            yield from _fields(kind.value_type, f"{name}.NAME.")
        else:
            variable = f" (`{variables[name]}`)" if name in variables else ""
            yield f"`{name}`{variable}", _values(kind), _default(field), notes.get(field.name, "")


def _default(field: types.Field) -> str:
    if field.required:
        return "required"
    value = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
    return "" if value is None else f"`{json.dumps(value)}`"


def _values(kind: types.Type) -> str:
    match kind:
        case types.UnionType():
            return " or ".join(_values(t) for t in kind.types if not isinstance(t, types.NoneType))
        case types.LiteralType():
            return " ".join(f"`{json.dumps(value)}`" for value in kind.values)
        case types.IntType() | types.FloatType():
            bounds = {">": kind.gt, "≥": kind.ge, "≤": kind.le}
            limits = [f"{sign} {bound}" for sign, bound in bounds.items() if bound is not None]
            return ", ".join(["integer" if isinstance(kind, types.IntType) else "number", *limits])
        case types.VarTupleType():
            return f"list of {_values(kind.item_type)}"
    return {types.BoolType: "boolean", types.StrType: "text", types.DictType: "table"}[type(kind)]


def _docstrings(section: type) -> dict[str, str]:
    """The string under each field, which Python does not keep."""
    [definition] = ast.parse(inspect.getsource(section)).body
    return {
        field.target.id: " ".join(after.value.value.split())
        for field, after in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def page() -> str:
    parts = [_INTRODUCTION, *keys(), *slash_commands(), *shell_commands(), *settings()]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path("docs/reference.md").write_text(page(), encoding="utf-8")
