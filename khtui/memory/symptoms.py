"""Telling when two failures, or two runs, are the same."""

import hashlib
import re
from collections.abc import Iterable
from itertools import groupby

from khtui.core.text import first_line, without_colour

SHELLS = ("shell", "Bash")
_EDITS = ("edit_file", "write_file", "Edit", "Write", "MultiEdit")
_CHECKS = ("verify", "tdd_run")
_LOOKING = re.compile(
    r"(?:ls|cat|head|tail|grep|rg|find|wc|pwd|echo|nl|sed -n"
    r"|git (?:log|show|diff|status|grep|blame))\b[^;&>]*\Z"
)
BAD_EXIT = re.compile(r"^\[(?:exit status (?!0\])-?\d+\]|Killed after )", re.M)
"""What khtui's shell adds to the output of a command that failed."""
_ENDING = re.compile(
    r"\[exit status -?\d+\]|(?:Error: )?Exit code \d+|make(?:\[\d+\])?: \*\*\* \["
    r"|\[Protected, so khtui |\[That would have discarded "
)
_TELLING = (
    re.compile(r"\berror\b:|\bBUG\b|undefined reference|\w+Error\b|\bfatal\b|\*\*\* [^\[]", re.I),
    re.compile(r"\bfail|\bnot ok\b|\bnot found\b|\bno such\b|\bcannot\b|\bdenied\b|\berror", re.I),
)
_PLACE = re.compile(r"^\S+?:(?: line )?\d+(?::\d+)?:\s*")
_VARYING = re.compile(r"/tmp/\S+|\b0x[0-9a-f]+\b|\b(?=[a-f]*\d)[0-9a-f]{8,}\b|\b\d[\d.]*")
_QUOTES = str.maketrans(dict.fromkeys('\u2018\u2019`"', "'"))


def generalised(text: str) -> str:
    """`text` without what differs between showings of a symptom, such as numbers and addresses."""
    return " ".join(_VARYING.sub("#", text.casefold().translate(_QUOTES)).split())


def digest(*parts: str) -> str:
    return hashlib.sha256(generalised("\n".join(parts)).encode(errors="replace")).hexdigest()[:12]


def telling_line(output: str) -> str:
    """The line that best says what went wrong, without its file and line; empty if none does."""
    lines = [line.strip()[:400] for line in without_colour(output).splitlines()]
    lines = [line for line in lines if line and not _ENDING.match(line)]
    found = (line for pattern in _TELLING for line in lines if pattern.search(line))
    return first_line(_PLACE.sub("", next(found, lines[-1] if lines else "")), 200)


def symptom(tool: str, subject: str, detail: str) -> str:
    """One line that names a failure; empty for a search that found nothing."""
    line = telling_line(detail).removeprefix("Error: ")
    if line or (tool in SHELLS and _LOOKING.match(subject)):
        return line
    return f"`{first_line(subject or tool, 150)}` fails"


def is_khtuis_own(agent: str, tool: str, detail: str) -> bool:
    """Whether khtui turned the call down, which says nothing about the project."""
    if agent != "khtui":
        return tool.startswith("mcp__khtui__")
    return detail.startswith("Error: ") and not (tool == "shell" and BAD_EXIT.search(detail))


def command_step(command: str) -> str:
    return f"Run `{' '.join(command.split())}`."


def steps_of(calls: Iterable[tuple[str, str]]) -> list[str]:
    """What a run did, from its tools and their subjects. Empty unless it makes a procedure."""
    steps, commands = [], 0
    for tool, subject in calls:
        if tool in SHELLS and not _LOOKING.match(subject):
            steps.append(command_step(subject))
            commands += 1
        elif tool in _EDITS:
            steps.append("Edit the files.")
        elif tool in _CHECKS:
            steps.append(f"Call `{tool}`.")
    steps = [step for step, _ in groupby(steps)]
    return steps if commands and (len(steps) > 1 or "&&" in steps[0]) else []
