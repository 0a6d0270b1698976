"""The one way by which a model reads, be it khtui's own or an outside agent.

`admit` judges a call's arguments and `screen` its result, whatever the tool, so a tool needs no
checks of its own.
"""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from enum import Enum
from functools import cache, partial
from typing import Any, Literal, TypeVar, cast, get_args, get_origin

import msgspec

from khtui.context import credentials
from khtui.context.exclusions import without_excluded_lines
from khtui.context.survey import KeySurvey
from khtui.context.trial_files import files_read_by
from khtui.core.call import Call
from khtui.core.errors import Refused
from khtui.core.exclusions import is_excluded, without_key_files
from khtui.core.phrases import masked
from khtui.core.text import without_colour
from khtui.kernel.history import unquoted
from khtui.kernel.trials import home_of
from khtui.privacy.marks import EXCLUDED_LINE, LINE_CUT
from khtui.privacy.secrets import redact, without_key_blocks
from khtui.verify.report import Finding, GuestOutput, Outcome, Report

Result = TypeVar("Result")
_NAMES_A_FILE = re.compile(r"(?:\w+_)?(?:path|file)|reproducer")
_LABELS = ("path", "id", "kind", "type", "tool", "rule", "configuration")
"""The fields that say what a record is, and quote nothing of the file that it is about."""
_DIFF_START = re.compile(r"(?:diff --(?:git|cc|combined)|---|\+\+\+) ([^\t]*)")
_DIFF_PATH = re.compile(r'"(?:[^"\\]|\\.)*"|\S+')
_IN_A_DIFF = re.compile(
    r"[-+ @\\]|\Z|(?:index|old|new|deleted|(?:dis)?similarity|rename|copy|mode|Binary|GIT binary"
    r"|literal|delta) |[A-Za-z][!-~]{5,65}\Z"
)
_INDENTED = re.compile(r"[ \t]")
# As grep and compilers begin a line: the path, perhaps after a revision.
_QUOTING = re.compile(r"(?:([^\s:|]+):)?([^\s:|]+):(?=\S| In )")


def admit(call: Call, arguments: Mapping[str, Any]) -> None:
    """Refuse a call that names an excluded file or a key file, itself or through a link."""
    root = call.project.root
    for name, given in _with_files_named(call, arguments):
        if not (_NAMES_A_FILE.fullmatch(name) and isinstance(given, str)) or "\0" in given:
            continue
        file = root / given
        # A `path` may be one of the past or the future. A `file` need not be the tree's at all.
        if name == "path" or os.path.lexists(file):
            names = (os.path.relpath(each, root) for each in (file, os.path.realpath(file)))
            if any(call.hides(each) for each in names if each != "."):
                raise Refused(
                    "{0} is excluded by the developer, or may hold a key. Work without it.", given
                )


def _with_files_named(call: Call, arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The arguments, then the file that a trial goes in and those that it could take in."""
    yield from arguments.items()
    if isinstance(trial := arguments.get("trial"), str) and (home := home_of(trial)):
        yield "path", home
        yield from (("file", each) for each in files_read_by(call, trial, home))


def screen_log(call: Call, text: str) -> str:
    """What a guest printed. A splat names its file in mid-line, and may quote it."""
    return screen(call, without_excluded_lines(text, without_key_files(call.excluded)))


def screen_outside(call: Call, text: str) -> str:
    """A log or an mbox, before it is numbered or searched: a part would not show whose it is."""
    whole = without_key_blocks(_Screen(call).unquoted(text.replace("\r\n", "\n")))
    chosen = without_key_files(call.excluded)
    return without_excluded_lines(whole, chosen) if chosen else whole


def clean(call: Call, text: str) -> str:
    """Text without secrets, as it may enter a transcript and so a request."""
    return masked(partial(_clean, _known_secrets(call)), text)


def cut_line(call: Call, line: str, width: int) -> str:
    """`line` within `width`. It is cleaned first, since half a secret is not recognised."""
    if len(line) > width:
        line = clean(call, line)
    return line if len(line) <= width else line[:width] + LINE_CUT


def _known_secrets(call: Call) -> set[str]:
    own = credentials.in_environment(call.environ, call.settings.model.api_key)
    return own | call.part(KeySurvey).secrets()


def screen(call: Call, result: Result) -> Result:
    """A result of any shape, without secrets and without what it quotes of hidden files."""
    return cast(Result, _Screen(call).value(result))


def _clean(secrets: set[str], text: str) -> str:
    return redact(text.encode(errors="replace").decode(), secrets)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not isinstance(value, Enum)


@cache
def _choices(kind: type[msgspec.Struct]) -> set[str]:
    """The fields that hold one of a few fixed words, such as a verdict."""
    types = ((f.name, (f.type, *get_args(f.type))) for f in msgspec.structs.fields(kind))
    return {name for name, options in types if any(get_origin(o) is Literal for o in options)}


class _Screen:
    def __init__(self, call: Call) -> None:
        self._clean = cache(partial(_clean, _known_secrets(call)))
        self._hides = cache(call.hides)
        self._root, self._chosen = call.project.root, without_key_files(call.excluded)
        self.unquoted = cache(lambda text: "\n".join(self._lines(text)))

    def value(self, value: Any) -> Any:
        if _is_text(value):
            return masked(self._clean, masked(self.unquoted, value))
        if isinstance(value, msgspec.Struct):
            fixed = _choices(type(value))
            record = msgspec.structs.asdict(self._from_a_guest(value))
            free = {name: each for name, each in record.items() if name not in fixed}
            return msgspec.structs.replace(value, **self._fields(free))
        if isinstance(value, dict):
            return self._fields(value)
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return type(value)(**self._fields(value._asdict()))
        if isinstance(value, list | tuple | set | frozenset):
            return type(value)(map(self.value, value))
        if hasattr(value, "__dataclass_fields__"):
            record = {each.name: getattr(value, each.name) for each in fields(value)}
            return replace(value, **self._fields(record))
        return value

    def _from_a_guest(self, value: msgspec.Struct) -> msgspec.Struct:
        """Screen a guest's words as a log, and its lines together, as a key spans several."""
        as_log = partial(masked, lambda text: without_excluded_lines(text, self._chosen))
        match value:
            case GuestOutput(lines=[_, *_]):
                whole = self.value(as_log("\n".join(value.lines)))
                return msgspec.structs.replace(value, lines=whole.split("\n"))
            case Outcome():
                return msgspec.structs.replace(value, symptom=as_log(value.symptom))
            case Report() if "L4" in value.levels:  # these quote the compiler on a trial
                gaps, notes = ([*map(as_log, rows)] for rows in (value.gaps, value.notes))
                return msgspec.structs.replace(value, gaps=gaps, notes=notes)
            case Finding(level="L4"):
                return msgspec.structs.replace(value, message=as_log(value.message))
        return value

    def _fields(self, record: Mapping[Any, Any]) -> dict[Any, Any]:
        """Screened fields. Those about a hidden file are emptied, so that a failure stays one."""
        path = record.get("path")
        hidden = isinstance(path, str) and path != "" and self._hides(path)
        return {
            name: EXCLUDED_LINE
            if hidden and _is_text(value) and value and name not in _LABELS
            else self.value(value)
            for name, value in record.items()
        }

    def _lines(self, text: str) -> Iterator[str]:
        """The lines, without a hidden file's part of a diff, or its lines as tools quote them."""
        goes_on = None
        for line in text.split("\n"):
            plain = without_colour(line) if "\x1b" in line else line
            if goes_on and goes_on(plain):
                continue
            goes_on = None
            if (start := _DIFF_START.match(plain)) and self._in_header(start[1]):
                goes_on = _IN_A_DIFF.match
                yield from (plain, EXCLUDED_LINE)
            elif (quoting := _QUOTING.match(plain)) and any(map(self._names, quoting.groups(""))):
                goes_on = _INDENTED.match
                yield EXCLUDED_LINE
            else:
                yield line

    def _in_header(self, names: str) -> bool:
        """Whether a diff's header names a hidden file, with any prefix or unquoted spaces."""
        halves = names[: len(names) // 2], names[len(names) // 2 + 1 :]
        paths = map(unquoted, (*_DIFF_PATH.findall(names), *halves, *names.split(" b/")))
        return any(self._hides(path) or self._hides(path.partition("/")[2]) for path in paths)

    def _names(self, path: str) -> bool:
        """Whether it is a hidden file, in the tree or in a checkout of it."""
        parts = path.removeprefix("./").split("/")
        starts = range(len(parts) if parts[0] in ("", "..") else 1)
        hidden = filter(self._hides, ("/".join(parts[start:]) for start in starts))
        # Ordinary text, such as `sig.key:0`, can look like a line of a key file.
        real = (
            is_excluded(each, self._chosen) or os.path.lexists(self._root / each) for each in hidden
        )
        return bool(path) and any(real)
