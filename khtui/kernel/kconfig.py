"""Reading Kconfig files and .config files. Nothing in them is run."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import dropwhile, takewhile
from operator import not_

from khtui.kernel.conditions import ALWAYS, Condition, equals, kconfig_condition
from khtui.kernel.kbuild_syntax import Read

ENTRY_WORDS = ("config", "menuconfig")
_KINDS = ("bool", "tristate", "int", "hex", "string")
_STRING = r"""'[^']*'|"(?:\\.|[^"\\])*["]"""
_STATEMENT = re.compile(rf"""(\w+)((?:{_STRING}|[^"'#])*)""")
_IF = re.compile(rf"""((?:{_STRING}|[^"'])*?)\bif\b(.*)""")
_SETTING = re.compile(r"^(?:CONFIG_(\w+)=(.*?)|# CONFIG_(\w+) is not set)[ \t\r]*$", re.M)


def read_config(text: str, *, keep_off: bool = False) -> dict[str, str]:
    """Return a .config's values by name, without the CONFIG_ prefix."""
    values = {on or off: value if on else "n" for on, value, off in _SETTING.findall(text)}
    return {name: value for name, value in values.items() if keep_off or value != "n"}


def config_text(values: Mapping[str, str]) -> str:
    return "".join(
        f"# CONFIG_{name} is not set\n" if value == "n" else f"CONFIG_{name}={value}\n"
        for name, value in values.items()
    )


def entry_pattern(names: Iterable[str]) -> str:
    """Return a pattern, for `re.M` or ripgrep, that finds where one of these options is defined."""
    return rf"config[ \t]+({'|'.join(map(re.escape, names))})[ \t\r]*(#|$)"


@dataclass
class ConfigEntry:
    """One `config` entry. An option may have several, in different files."""

    name: str
    path: str = field(compare=False)
    line: int = field(compare=False)
    depends: Condition = ALWAYS
    """Its dependencies, with those of the menus and `if` blocks around it."""
    kind: str = ""
    prompt: Condition | None = None
    """When a person can set it, given `depends`; None when nobody can."""
    defaults: list[tuple[Condition, Condition]] = field(default_factory=list)
    """Each default's value, and when it applies."""
    selects: list[tuple[str, Condition]] = field(default_factory=list)
    rivals: list[str] = field(default_factory=list, compare=False)
    """The members of its `choice`, itself included."""
    visible: Condition = ALWAYS
    title: str = field(default="", compare=False)
    """The words of its prompt."""
    summary: str = field(default="", compare=False)
    """The first paragraph of its help."""

    @property
    def selected(self) -> list[str]:
        """The options that it always selects."""
        return [name for name, when in self.selects if when == ALWAYS]

    @property
    def required(self) -> list[str]:
        """The options that it depends on outright: not alternatives, and not negations."""
        needs = self.depends.parts if self.depends.kind == "and" else [self.depends]
        return [need.name for need in needs if need.kind == "option"]


class Kconfig:
    """One architecture's options. `$(...)` macros are unknown conditions."""

    def __init__(self, read: Read, srcarch: str, top: str = "Kconfig") -> None:
        self.entries: dict[str, list[ConfigEntry]] = {}
        self.files: set[str] = set()
        self._read = read
        self._srcarch = srcarch
        self._blocks = [ConfigEntry("", "", 0)]
        self._source(top)

    def kind(self, name: str) -> str:
        return next((entry.kind for entry in self.entries.get(name, []) if entry.kind), "")

    def tristates(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.kind(name) == "tristate"]

    @cached_property
    def selectors(self) -> dict[str, list[tuple[str, Condition]]]:
        """For each option, those that select it and when."""
        found: dict[str, list[tuple[str, Condition]]] = {}
        for entries in self.entries.values():
            for entry in entries:
                for selected, condition in entry.selects:
                    found.setdefault(selected, []).append((entry.name, condition))
        return found

    def implied(self, names: Iterable[str], *, built_in: bool = False) -> set[str]:
        """Return the options that must be on when these are; with `built_in`, that must be y."""
        found, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                for entry in self.entries.get(name, []):
                    pending += entry.selected
                    # A bool may be y while what it depends on is m.
                    if not built_in or self.kind(name) == "tristate":
                        pending += entry.required
        return found

    def _source(self, path: str) -> None:
        if path in self.files or (data := self._read(path)) is None:
            return
        self.files.add(path)
        entry = ConfigEntry("", path, 0)
        for line, _, word, rest in statements(data.decode("utf-8-sig", errors="replace")):
            if word in (*ENTRY_WORDS, "menu", "choice", "if", "comment"):
                entry = self._begin(word, rest, path, line)
            elif word in ("endmenu", "endchoice", "endif") and len(self._blocks) > 1:
                self._blocks.pop()
            elif word == "source":
                name = rest.strip('"').replace("$(SRCARCH)", self._srcarch)
                self._source(name.replace("$(HEADER_ARCH)", "x86"))
            elif word == "help":
                entry.summary = rest
            else:
                _describe(entry, word, rest)

    def _begin(self, word: str, rest: str, path: str, line: int) -> ConfigEntry:
        outer = self._blocks[-1]
        entry = ConfigEntry(
            rest, path, line, outer.depends, rivals=outer.rivals, visible=outer.visible
        )
        if word in ENTRY_WORDS:
            self.entries.setdefault(rest, []).append(entry)
            if any(block.name == "choice" for block in self._blocks):
                entry.rivals.append(rest)
        elif word != "comment":
            entry.name = word
            self._blocks.append(entry)
            if word == "choice":
                entry.rivals = []
            elif word == "if":
                entry.depends &= kconfig_condition(rest)
        return entry


def _describe(entry: ConfigEntry, word: str, rest: str) -> None:
    value, condition = _split_at_if(rest)
    when = kconfig_condition(condition) if condition else ALWAYS
    if word == "depends":
        is_off = equals(when.name, "n") if when.kind == "option" else ~when
        entry.depends &= kconfig_condition(value.removeprefix("on")) | is_off
    if word.removeprefix("def_") in _KINDS:
        entry.kind = word.removeprefix("def_")
    if word == "visible" or (word == "prompt" and entry.name == "choice"):
        entry.visible &= when
    elif word in (*_KINDS, "prompt") and value:
        entry.prompt, entry.title = entry.visible & when, value[1:-1].strip()
    elif word in ("default", "def_bool", "def_tristate"):
        entry.defaults.append((kconfig_condition(value), when))
    elif word == "select":
        entry.selects.append((value, when))


def _split_at_if(rest: str) -> tuple[str, str]:
    found = _IF.fullmatch(rest)
    return (found[1].strip(), found[2]) if found else (rest, "")


def restriction(word: str, rest: str) -> str:
    """Return the condition that a statement puts on choosing an option; empty if it puts none."""
    if word in ("depends", "if"):
        return rest.removeprefix("on") if word == "depends" else rest
    return _split_at_if(rest)[1] if word in (*_KINDS, "prompt") else ""


def statements(text: str) -> Iterator[tuple[int, int, str, str]]:
    """Yield each statement's first and last line, its first word, and the rest without a comment.

    The rest of `help` is its first paragraph. The text may be a part of a file, such as a hunk.
    """
    lines, at = [*text.split("\n"), ""], 0
    while at < len(lines) - 1:
        first, line = at + 1, lines[at].strip()
        while line.endswith("\\") and not line.startswith("#") and at < len(lines) - 1:
            at += 1
            line = f"{line[:-1]} {lines[at].strip()}"
        at += 1
        if statement := _STATEMENT.match("help" if line == "---help---" else line):
            word, rest = statement[1], statement[2].strip()
            if word == "help" and not rest:
                start, at = at, _end_of_help(lines, at)
                rest = " ".join(takewhile(bool, dropwhile(not_, map(str.strip, lines[start:at]))))
            yield first, at, word, rest


def _end_of_help(lines: list[str], start: int) -> int:
    """Return the index of the first line that is indented less than the help's first."""
    least = 0
    for at in range(start, len(lines)):
        if text := lines[at].lstrip():
            indent = len(lines[at][: -len(text)].expandtabs())
            least = least or indent
            if not indent or indent < least:
                return at
    return len(lines)
