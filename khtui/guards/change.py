"""A patch as the guards see it: both sides of each hunk, with code apart from comments."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Literal, Protocol, TypeVar

from khtui.code.parsing.c_lexis import TOKEN
from khtui.code.parsing.c_lines import Arm, LineMap, joined_lines, split_comments
from khtui.core.phrases import phrase
from khtui.guards.verdicts import GuardFinding, Severity
from khtui.kernel.diffs import FileDiff, Hunk
from khtui.kernel.paths import Language, is_test, language_of

_TOKEN = re.compile(TOKEN)
_HASH_COMMENT = re.compile(r""""[^"\n]*"|'[^'\n]*'|(?<![$\\{])#.*""")
_MAKE_COMMENT = re.compile(r"(?<![\\$])#(?:\\\n|.)*")
_READ_LIKE: dict[Language, Language] = {"cpp": "c", "assembly": "other_c", "python": "script"}
_COMMENTS = {"make": _MAKE_COMMENT, "kconfig": _HASH_COMMENT, "script": _HASH_COMMENT}
_TOP = Arm()


class _HasText(Protocol):
    @property
    def text(self) -> str: ...


Coded = TypeVar("Coded", bound=_HasText)


def tokens_of(code: str) -> list[str]:
    return _TOKEN.findall(code)


def spaced(tokens: Iterable[str]) -> str:
    """Return the tokens as one string, spaced so that `in` finds only whole tokens."""
    return f" {' '.join(tokens)} "


def guarded_as(path: str) -> Language:
    """Return the language by whose rules the guards read a file: C++ by those of C, and so on."""
    language = language_of(path)
    return _READ_LIKE.get(language, language)


@dataclass(eq=False, slots=True)
class DiffLine:
    """One line on one side of a hunk. Its `mark` is `+`, `-` or a space, as in the diff."""

    mark: str
    number: int
    """Its number in the new file; for a removed line, that of the line which follows."""
    row: int
    """Its index in the hunk. An unchanged line has the same row on both sides."""
    raw: str
    run: list[str]
    """The block of changed lines, with their marks, that holds it or comes just before it."""
    code: str = ""
    comment: str = ""
    tokens: list[str] = field(default_factory=list)
    directive: str | None = None
    """The word of the C directive that it is part of, such as `define`."""
    arm: Arm = _TOP
    """The #if arm that it is in."""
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
        """Whether it holds more than braces and other glue."""
        return is_substantial(self.tokens)


@dataclass(frozen=True)
class Killer:
    """The line that keeps another from running, and the way in which it does so."""

    kind: Literal["jump", "condition", "preprocessor"]
    line: DiffLine


def is_substantial(tokens: Iterable[str]) -> bool:
    return any(t not in ("{", "}", ";", "(", ")", ",", "else", "break", "do") for t in tokens)


class Piece:
    """One hunk, as the lines before it and the lines after it."""

    def __init__(self, hunk: Hunk, language: Language) -> None:
        self.section = hunk.section
        self.old, self.new = list[DiffLine](), list[DiffLine]()
        number, row, run = hunk.new_start, 0, list[str]()
        kept = (line for line in hunk.lines if line[0] != "\\")
        for changed, group in groupby(kept, lambda line: line[0] != " "):
            texts = list(group)
            run = texts if changed else run
            for text in texts:
                if text[0] != "+":
                    self.old.append(DiffLine(text[0], number, row, text[1:], run))
                if text[0] != "-":
                    self.new.append(DiffLine(text[0], number, row, text[1:], run))
                    number += 1
                row += 1
        _lex(self.old, language)
        _lex(self.new, language)
        self.added = [line for line in self.new if line.changed]
        self.removed = [line for line in self.old if line.changed]

    def unchanged(self) -> Iterator[tuple[DiffLine, DiffLine]]:
        """Yield each unchanged line twice: as it read before, and as it reads now."""
        sides = ([line for line in side if not line.changed] for side in (self.old, self.new))
        return zip(*sides, strict=True)


class File:
    """One file's part of a patch."""

    def __init__(self, diff: FileDiff, hunks: list[Hunk]) -> None:
        self.diff = diff
        self.path = diff.path
        self.language = guarded_as(self.path)
        self.is_new = diff.old_path is None
        self.is_test = is_test(self.path)
        self.pieces = [Piece(hunk, self.language) for hunk in hunks]
        self.edits = [] if self.is_new else self.pieces
        """The hunks that have old code around them."""
        self.added = [line for piece in self.pieces for line in piece.added]
        self.removed = [line for piece in self.pieces for line in piece.removed]

    @cached_property
    def removed_code(self) -> str:
        return code_of(self.removed)

    def flag(
        self,
        rule: str,
        severity: Severity,
        line: DiffLine | None,
        template: str,
        *values: object,
        about: str = "",
    ) -> GuardFinding:
        """Return a finding at `line`, or on the file. Its waiver lapses if `about` changes."""
        subject = [line.raw, *line.run] if line else [hunk.text for hunk in self.diff.hunks]
        identity = "".join(f"{rule}{severity}{self.path}{about}{''.join(subject)}".split())
        return GuardFinding(
            rule=rule,
            path=self.path,
            line=max(line.number, 1) if line else 1,
            message=phrase(template, *values),
            severity=severity,
            code=f"{line.mark}{line.raw.strip()[:200]}" if line else "",
            id=hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:12],
        )


class Change:
    """A whole patch, with the task type that a person gave for it."""

    def __init__(self, files: list[File], task_type: str | None) -> None:
        self.files, self.task_type = files, task_type
        self.may_delete = task_type in ("del", "cleanup", "refactor")
        self.code_files = [file for file in files if file.language != "text"]
        self.added = [line for file in self.code_files for line in file.added]
        self.removed = [line for file in self.code_files for line in file.removed]
        self.added_words = Counter(token for line in self.added for token in line.tokens)
        self.removed_words = Counter(token for line in self.removed for token in line.tokens)
        self.fresh = set(without_twins(self.added, self.removed))
        """The added lines of code that were not merely moved or indented."""
        self.lost = set(without_twins(self.removed, self.added))
        """The removed lines of code that were not merely moved or indented."""

    def in_language(self, *languages: Language) -> list[File]:
        return [file for file in self.files if file.language in languages]

    @cached_property
    def old_words(self) -> set[str]:
        """Every token that the hunks show of the code before the patch."""
        pieces = (piece for file in self.files for piece in file.pieces)
        return {token for piece in pieces for line in piece.old for token in line.tokens}


def without_twins(items: Iterable[Coded], others: Iterable[Coded]) -> Iterator[Coded]:
    """Yield the items that hold code, less one for each of `others` that has the same text."""
    twins = Counter(other.text for other in others)
    for item in items:
        twins[text := item.text] -= 1
        if twins[text] < 0 and text.strip():
            yield item


def code_of(lines: Iterable[DiffLine]) -> str:
    return spaced(token for line in lines for token in line.tokens)


def continued(lines: list[DiffLine]) -> Iterator[list[DiffLine]]:
    """Yield the lines in groups, as backslashes join them."""
    return (lines[span.start : span.stop] for span in joined_lines([x.code for x in lines]))


def _lex(lines: list[DiffLine], language: Language) -> None:
    """Fill in each line's code, comment and tokens, and in C its directive and #if arm."""
    text = "\n".join(line.raw.removesuffix("\r") for line in lines)
    if language == "text":
        codes, comments = text.split("\n"), dict[int, str]()
    elif language in _COMMENTS:
        text, comments = split_comments(text, _COMMENTS[language])
        codes = text.split("\n")
    else:
        source = LineMap(text, fragment=True)
        codes, comments = source.lines[1:], source.code_and_comments[1]
        for number, line in enumerate(lines if source.spans else (), 1):
            line.directive, line.arm = source.directives.get(number), source.branches[number]
    for number, (line, code) in enumerate(zip(lines, codes, strict=False), 1):
        line.code, line.comment = code, comments.get(number, "")
        line.tokens = _TOKEN.findall(code.replace("%:", "#", 1) if "%:" in code[:9] else code)
