"""Who looks after a path, by the rules of scripts/get_maintainer.pl for a file."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import msgspec

from khtui.core.text import decode

_FIELD = re.compile(r"([A-Z]):\s*(.*)")
_LONGEST_NAME_PATTERN = 200


class Subsystem(msgspec.Struct):
    name: str
    line: int
    """Where its section starts in MAINTAINERS."""
    status: str
    maintainers: list[str]
    reviewers: list[str]
    lists: list[str]


class Section(msgspec.Struct):
    name: str
    line: int
    fields: dict[str, list[str]]

    def values(self, letter: str) -> list[str]:
        return self.fields.get(letter, [])


def subsystems_of(root: Path, path: str) -> list[Subsystem]:
    """Return the sections of MAINTAINERS that cover `path`, the most specific first."""
    file = root / "MAINTAINERS"
    if not file.is_file():
        return []
    return [
        Subsystem(
            each.name,
            each.line,
            ", ".join(each.values("S")),
            each.values("M"),
            each.values("R"),
            each.values("L"),
        )
        for each in covering(sections_in(file.read_bytes()), path)
    ]


def covering(sections: Sequence[Section], path: str) -> list[Section]:
    depths = [(depth, each) for each in sections if (depth := _depth(each, path)) is not None]
    return [each for _, each in sorted(depths, key=lambda pair: -pair[0])]


def file_patterns(root: Path, subsystem: Subsystem) -> list[str]:
    """Return the patterns of the subsystem's `F:` lines."""
    sections = sections_in((root / "MAINTAINERS").read_bytes())
    return next(each.values("F") for each in sections if each.line == subsystem.line)


@lru_cache(maxsize=2)
def sections_in(content: bytes) -> list[Section]:
    sections: list[Section] = []
    for number, line in enumerate(decode(content).removeprefix("\ufeff").split("\n"), 1):
        if not (field := _FIELD.match(line)):
            if line.strip():
                sections.append(Section(line.strip(), number, {}))
        elif sections:
            sections[-1].fields.setdefault(field[1], []).append(field[2].strip())
    return [each for each in sections if each.fields]


def _depth(section: Section, path: str) -> int | None:
    depths = [_pattern_depth(each) for each in section.values("F") if _matches(each, path)]
    depths += [0 for each in section.values("N") if _name_matches(each, path)]
    if not depths or any(_matches(each, path) for each in section.values("X")):
        return None
    return max(depths)


def _pattern_depth(pattern: str) -> int:
    return -1 if pattern.startswith("*") else pattern.rstrip("/").count("/") + 1


def _matches(pattern: str, path: str) -> bool:
    """Whether the pattern is a prefix of the path that names a folder or is as deep as it."""
    literal = re.split(r"[*?\[]", pattern, maxsplit=1)[0]
    if not path.startswith(literal):
        return False
    if path.startswith(f"{pattern}/"):
        return True
    if not (pattern.endswith("/") or "**" in pattern or pattern.count("/") == path.count("/")):
        return False
    expression = re.sub(r"\*+", ".*", pattern.replace(".", r"\.").replace("?", "."))
    return _name_matches(f"^{expression}", path)


def _name_matches(pattern: str, path: str) -> bool:
    try:
        return len(pattern) <= _LONGEST_NAME_PATTERN and bool(re.search(pattern, path, re.VERBOSE))
    except re.error:
        return False
