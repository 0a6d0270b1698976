"""The files outside the tree that a person names in a message, such as a log or an mbox."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from khtui.core.call import Call
from khtui.core.errors import Refused
from khtui.core.exclusions import is_key_file
from khtui.core.load_settings import settings_files
from khtui.core.location import cache_home

MOST_FILES = 20
_MOST_WORDS = 2000
_START = r"(?:/|~/|\.\./)"
_QUOTED = re.compile(rf"""(["'`])({_START}[^\n\0]{{1,4000}}?)\1""")
_IN_A_PATH = r"""\\ |[^\s"'`<>\0\u3001\u3002\uff08\uff09\uff0c\uff1a\uff1b]"""
"""Chinese puts no space after a name, but its own punctuation."""
_BARE = re.compile(rf"(?<![A-Za-z0-9_.:/~+-])((?:file://)?{_START}(?:{_IN_A_PATH})+)")
_AFTERWARDS = re.compile(r"(?::\d+){0,2}[.,;:!?)\]]{0,4}$")
_REPLIED_TO = re.compile(r"^[ \t]*>.*", re.M)
_NEVER = tuple(map(Path, ("/proc", "/sys", "/dev", "/etc", "/run/secrets")))
"""A pasted log names these as the failing machine has them. Here they hold logins."""


def files_named_in(call: Call, message: str) -> list[str]:
    """The real paths of the files that the message opens to the model."""
    found: dict[str, None] = {}
    for written in islice(_paths_in(_REPLIED_TO.sub("", message)), _MOST_WORDS):
        given = _in_full(call, written)
        real = Path(os.path.realpath(given))
        is_file = os.path.isfile(real)  # noqa: PTH113 (Path raises for a name that is too long)
        if is_file and not (_is_closed(call, real) or is_key_file(str(given))):
            found[str(real)] = None
    return list(found)[:MOST_FILES]


def named_file(call: Call, path: str) -> Path | None:
    """The named file that `path` leads to, if it leads to one."""
    if "\0" in path or (real := os.path.realpath(_in_full(call, path))) not in call.named_files:
        return None
    if _is_closed(call, Path(real)):
        raise Refused("{0} is excluded by the developer, or may hold a key. Work without it.", path)
    if not Path(real).is_file():
        raise Refused("{0} is no longer there. Ask the developer.", path)
    return Path(real)


def _paths_in(message: str) -> Iterator[str]:
    yield from (found[2] for found in _QUOTED.finditer(message))
    for found in _BARE.finditer(_QUOTED.sub(" ", message)):
        word = found[1][:4096].replace("\\ ", " ")
        if word.startswith("file://"):
            word = unquote(word.removeprefix("file://")).replace("\0", "")
        yield from dict.fromkeys([word, _AFTERWARDS.sub("", word)])


def _in_full(call: Call, path: str) -> Path:
    if path.startswith("~/") and (home := call.environ.get("HOME")):
        return Path(home + path[1:])
    return call.project.root / path


def _is_closed(call: Call, file: Path) -> bool:
    """Whether no message opens it. An excluded file stays so in any copy of the tree."""
    project = call.project
    settings = settings_files(None, call.environ)
    own = [project.root, project.location.common_dir, cache_home(), *settings]
    parts = file.parts[1:]
    return (
        any(file.is_relative_to(os.path.realpath(folder)) for folder in (*own, *_NEVER))
        or ".git" in parts
        or str(file).startswith(f"{os.path.realpath(call.environ.get('HOME', '/'))}/.")
        or is_key_file(str(file))
        or any(call.hides("/".join(parts[start:])) for start in range(len(parts)))
    )
