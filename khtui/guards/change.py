"""A patch as the guards see it: both sides of each hunk, with code apart from comments."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Literal

from khtui.code.parsing.c_lexis import CHARACTER, COMMENT, STRING
from khtui.guards.verdicts import GuardFinding, Severity
from khtui.kernel.diffs import FileDiff, Hunk
from khtui.kernel.paths import Language
from khtui.kernel.paths import language_of as language_of

_LITERAL = f"{STRING}|{CHARACTER}"
_TOKEN = re.compile(rf"\w+|{_LITERAL}|->|\+\+|--|&&|\|\||<<=?|>>=?|[-+*/%&|^<>=!]=|[^\s\\]")
_SLASH_COMMENT = re.compile(f"{_LITERAL}|({COMMENT})")
_HASH_COMMENT = re.compile(r""""[^"\n]*"|'[^'\n]*'|((?<![$\\{])#.*)""")
_MAKE_COMMENT = re.compile(r"((?<![\\$])#(?:\\\n|.)*)")
_COMMENT_LINE = re.compile(r"\s+\*(\s|$)")
_READ_LIKE: dict[Language, Language] = {"cpp": "c", "assembly": "other_c", "python": "script"}
_COMMENTS = {"make": _MAKE_COMMENT, "kconfig": _HASH_COMMENT, "script": _HASH_COMMENT}
_TEST_PATH = re.compile(r"(^|[/_.-])((self)?tests?|kunit|testing|unittest|kunitconfig)([/_.-]|$)")


def tokens_of(code: str) -> list[str]:
    return _TOKEN.findall(code)


def spaced(tokens: Iterable[str]) -> str:
    """Tokens as one string, in which `in` finds only whole tokens."""
    return f" {' '.join(tokens)} "


def guarded_as(path: str) -> Language:
    """The language by whose rules the guards read a file: C++ by those of C, and so on."""
    language = language_of(path)
    return _READ_LIKE.get(language, language)


@dataclass(eq=False, slots=True)
class Line:
    mark: str
    number: int
    """Where it is, or was, in the new file."""
    row: int
    """Its place in the hunk; an unchanged line has the same row on both sides."""
    raw: str
    run: list[str]
    """The unbroken run of changed lines that it is in, or follows."""
    code: str = ""
    comment: str = ""
    tokens: list[str] = field(default_factory=list)
    dead: list[str] = field(default_factory=list)
    """The tokens that can never run."""
    killer: "Killer | None" = None

    @property
    def changed(self) -> bool:
        return self.mark != " "

    @property
    def text(self) -> str:
        return spaced(self.tokens)

    @property
    def indent(self) -> int:
        text = self.raw.expandtabs()
        return len(text) - len(text.lstrip())

    @property
    def substantial(self) -> bool:
        """More than braces and other glue."""
        return is_substantial(self.tokens)


@dataclass(frozen=True)
class Killer:
    """What keeps a line from running."""

    kind: Literal["jump", "condition", "preprocessor"]
    line: Line


def is_substantial(tokens: Iterable[str]) -> bool:
    return any(t not in ("{", "}", ";", "(", ")", ",", "else", "break", "do") for t in tokens)


@dataclass
class Piece:
    """One hunk."""

    section: str
    old: list[Line]
    new: list[Line]

    @cached_property
    def added(self) -> list[Line]:
        return [line for line in self.new if line.changed]

    @cached_property
    def removed(self) -> list[Line]:
        return [line for line in self.old if line.changed]

    def unchanged(self) -> Iterator[tuple[Line, Line]]:
        """Each unchanged line, as it read before and as it reads now."""
        sides = ([line for line in side if not line.changed] for side in (self.old, self.new))
        return zip(*sides, strict=True)


class File:
    def __init__(self, diff: FileDiff, hunks: list[Hunk]) -> None:
        self.diff = diff
        self.path = diff.path
        self.language = guarded_as(self.path)
        self.is_new = diff.old_path is None
        self.is_test = bool(_TEST_PATH.search(self.path))
        self.pieces = [_piece(hunk, self.language) for hunk in hunks]
        self.added = [line for piece in self.pieces for line in piece.added]
        self.removed = [line for piece in self.pieces for line in piece.removed]

    @cached_property
    def removed_code(self) -> str:
        return code_of(self.removed)

    def finding(
        self, rule: str, severity: Severity, line: Line | None, message: str, about: str = ""
    ) -> GuardFinding:
        """`about` is whatever else a waiver of this finding should be tied to."""
        subject = [line.raw, *line.run] if line else [hunk.text for hunk in self.diff.hunks]
        identity = "".join(f"{rule}{severity}{self.path}{about}{''.join(subject)}".split())
        return GuardFinding(
            rule=rule,
            path=self.path,
            line=max(line.number, 1) if line else 1,
            message=message,
            severity=severity,
            code=f"{line.mark}{line.raw.strip()[:200]}" if line else "",
            id=hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:12],
        )


@dataclass
class Change:
    files: list[File]
    task_type: str | None

    @property
    def may_delete(self) -> bool:
        return self.task_type in ("del", "cleanup", "refactor")

    def in_language(self, *languages: Language) -> list[File]:
        return [file for file in self.files if file.language in languages]

    @cached_property
    def added(self) -> list[Line]:
        return [line for file in self.files if file.language != "text" for line in file.added]

    @cached_property
    def removed(self) -> list[Line]:
        return [line for file in self.files if file.language != "text" for line in file.removed]

    @cached_property
    def added_words(self) -> Counter[str]:
        return Counter(token for line in self.added for token in line.tokens)

    @cached_property
    def removed_words(self) -> Counter[str]:
        return Counter(token for line in self.removed for token in line.tokens)

    @cached_property
    def old_words(self) -> set[str]:
        pieces = (piece for file in self.files for piece in file.pieces)
        return {token for piece in pieces for line in piece.old for token in line.tokens}

    @cached_property
    def fresh(self) -> set[Line]:
        """Added lines of code that were not merely moved or indented."""
        return set(without_twins(self.added, self.removed))

    @cached_property
    def lost(self) -> set[Line]:
        """Removed lines of code that were not merely moved or indented."""
        return set(without_twins(self.removed, self.added))


def without_twins(lines: Iterable[Line], others: Iterable[Line]) -> Iterator[Line]:
    twins = Counter(line.text for line in others)
    for line in lines:
        twins[text := line.text] -= 1
        if line.tokens and twins[text] < 0:
            yield line


def code_of(lines: Iterable[Line]) -> str:
    return spaced(token for line in lines for token in line.tokens)


def continued(lines: list[Line]) -> Iterator[list[Line]]:
    """Lines in groups, as backslashes join them."""
    group = []
    for line in lines:
        group.append(line)
        if not line.raw.rstrip().endswith("\\"):
            yield group
            group = []
    if group:
        yield group


def _piece(hunk: Hunk, language: Language) -> Piece:
    piece, number, row = Piece(hunk.section, [], []), hunk.new_start, 0
    run: list[str] = []
    kept = (line for line in hunk.lines if line[0] != "\\")
    for changed, group in groupby(kept, lambda line: line[0] != " "):
        texts = list(group)
        run = texts if changed else run
        for text in texts:
            if text[0] != "+":
                piece.old.append(Line(text[0], number, row, text[1:], run))
            if text[0] != "-":
                piece.new.append(Line(text[0], number, row, text[1:], run))
                number += 1
            row += 1
    for side in (piece.old, piece.new):
        _lex(side, language)
    return piece


def _lex(lines: list[Line], language: Language) -> None:
    if not lines:
        return
    text = "\n".join(line.raw.removesuffix("\r") for line in lines)
    if language != "text":
        pattern = _COMMENTS.get(language, _SLASH_COMMENT)
        if pattern is _SLASH_COMMENT and _starts_in_comment(text):
            text = "/* " + text
        text = _take_comments(text, pattern, lines)
    for line, code in zip(lines, text.split("\n"), strict=True):
        line.code = code
        line.tokens = _TOKEN.findall(code.replace("%:", "#", 1) if "%:" in code[:9] else code)


def _take_comments(text: str, pattern: re.Pattern[str], lines: list[Line]) -> str:
    index, seen = 0, 0

    def take(match: re.Match[str]) -> str:
        nonlocal index, seen
        if not match[1]:
            return match[0]
        index, seen = index + text.count("\n", seen, match.start()), match.start()
        for offset, part in enumerate(match[1].split("\n")):
            lines[index + offset].comment += part
        return " " + "\n" * match[1].count("\n")

    return pattern.sub(take, text)


def _starts_in_comment(text: str) -> bool:
    """A hunk may begin below its comment's opening."""
    first = re.search(rf"{_LITERAL}|//.*|(/\*)|(\*/)", text)
    while first and not first.lastindex:
        first = first.re.search(text, first.end())
    if first and first[2]:
        return True
    return not first and all(_COMMENT_LINE.match(line) for line in text.split("\n")[:3])
