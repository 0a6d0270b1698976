"""The files that a model's trial could bring into the compiler's sight."""

import posixpath
import re
from collections.abc import Iterator

from khtui.code.parsing.c_lines import LineMap
from khtui.context.survey import KeySurvey
from khtui.core.call import Call
from khtui.core.errors import Refused

_SPLICE = re.compile(r"\\[ \t\r]*\n")
_QUOTED_NAME = re.compile(r'["<]([\w./+,@-]+)(?=[\\">])')
_ADJACENT_STRINGS = re.compile(r'"\s*"')
_ASSEMBLERS = re.compile(r"(?i)\.(?:incbin|include)\b")
_READING = ("include", "embed", "import")


def files_read_by(call: Call, trial: str, home: str) -> Iterator[str]:
    """Yield each file that a name in the trial may mean. One that hides a name is refused."""
    text = _SPLICE.sub("", trial).replace("\r\n", "\n").replace("\r", "\n")
    source = LineMap(text)
    reading = {line for line, word in source.directives.items() if word.startswith(_READING)}
    strings = _ADJACENT_STRINGS.sub("", "\n".join(source.lines))
    if reading - source.includes.keys() or _ASSEMBLERS.search(strings):
        raise Refused("A trial may read a file only with an #include that spells out its name.")
    included = {name[1:] for name in source.includes.values()}
    for name in sorted({*included, *_QUOTED_NAME.findall(text)}):
        usual = [f"{folder}/{name}" for folder in (posixpath.dirname(home) or ".", ".", "include")]
        yield from usual
        if name in included and not any((call.project.root / each).is_file() for each in usual):
            yield from _in_any_folder(call, name)


def _in_any_folder(call: Call, name: str) -> list[str]:
    """A Makefile can put any folder on the compiler's search path."""
    survey = call.part(KeySurvey)
    survey.secrets()  # brings the list of files up to date
    ending = "/" + posixpath.normpath(f"/{name}").lstrip("/")
    return [path for path in survey.paths() if f"/{path}".endswith(ending)]
