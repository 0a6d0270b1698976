"""What a C file's lines are: code or comment, under which #if, part of which macro."""

import re
from dataclasses import dataclass, field
from itertools import islice, zip_longest

from khtui.code.parsing.c_lexis import CHARACTER, COMMENT, STRING
from khtui.kernel.conditions import Condition, c_condition, nested_c_conditions
from khtui.verify.change.files import ChangedFile

_COMMENT_OR_LITERAL = re.compile(f"{COMMENT}|{STRING}|{CHARACTER}")
_DIRECTIVE = re.compile(r"\s*#\s*(\w+)(.*)", re.S)
WORD = re.compile(r"[A-Za-z_]\w*")


def without_comments(text: str) -> str:
    """Every line keeps its number."""

    def blank(match: re.Match[str]) -> str:
        if match[0].startswith("/"):
            return " " + "".join(re.findall(r"\\\n|\n", match[0]))
        return match[0]

    return _COMMENT_OR_LITERAL.sub(blank, text.removeprefix("\ufeff").replace("\r\n", "\n"))


@dataclass(eq=False)
class Branch:
    """The lines under one arm of an #if, or the whole file."""

    condition: str
    """A C expression that holds when this arm is taken, given that its parent is."""
    start: int
    parent: "Branch | None" = None
    end: int = 0
    forbidden: bool = False
    """It holds an #error, so no good configuration takes it."""
    earlier: list[str] = field(default_factory=list)
    opening: int = 0
    """The line of its #if, also for a later arm."""
    is_guard: bool = False
    """It begins by defining the macro that it tests, as an include guard does."""

    def conditions(self) -> list[str]:
        if not self.parent:
            return []
        return self.parent.conditions() + [self.condition] * (not self.is_guard)

    @property
    def when(self) -> Condition:
        return nested_c_conditions(self.conditions())


class CSource:
    def __init__(self, text: str) -> None:
        self.lines = ["", *without_comments(text).split("\n")]
        """From index 1."""
        self.whole = Branch("1", 0, end=len(self.lines))
        self.branches = [self.whole] * len(self.lines)
        """The arm that has to be taken for each line to count as compiled."""
        self.macros: dict[int, str] = {}
        """The macro that each line of a #define belongs to."""
        self.directives: set[int] = set()
        self.statements: list[range] = []
        """The lines that backslashes join."""
        self._open = self.whole
        number = 1
        while number < len(self.lines):
            last = number
            while self.lines[last].rstrip().endswith("\\") and last + 1 < len(self.lines):
                last += 1
            self._read(range(number, last + 1))
            number = last + 1

    def is_code(self, line: int) -> bool:
        return line < len(self.lines) and bool(self.lines[line].strip(" \t\f\\"))

    def lines_naming(self, name: str) -> list[int]:
        rows = enumerate(self.lines)
        return [number for number, line in rows if name in line and name in WORD.findall(line)]

    def _read(self, span: range) -> None:
        self.statements.append(span)
        text = " ".join(self.lines[line].rstrip().removesuffix("\\") for line in span)
        if directive := _DIRECTIVE.match(text):
            word, rest = directive[1], directive[2].strip()
            self._follow(word, rest, span)
            self.directives.update(span)
            if word == "define" and (name := WORD.match(rest)):
                self.macros |= dict.fromkeys(span, name[0])
                arm = self._open
                is_first = not any(map(self.is_code, range(arm.start + 1, span.start)))
                arm.is_guard |= is_first and f"!defined({name[0]})" in arm.condition
        self.branches[span.start : span.stop] = [self._open] * len(span)

    def _follow(self, word: str, rest: str, span: range) -> None:
        tests = {"def": f"defined({rest})", "ndef": f"!defined({rest})", "": f"({rest})"}
        current = self._open
        if word in ("if", "ifdef", "ifndef"):
            test = tests[word[2:]]
            self._open = Branch(test, span[-1], current, len(self.lines), False, [test], span[0])
        elif word in ("elif", "elifdef", "elifndef", "else") and current.parent:
            test = "1" if word == "else" else tests[word[4:]]
            condition = " && ".join([*(f"!({each})" for each in current.earlier), test])
            current.end, earlier = span.start, [*current.earlier, test]
            self._open = Branch(
                condition, span[-1], current.parent, len(self.lines), False, earlier
            )
            self._open.opening = current.opening
        elif word == "endif" and current.parent:
            current.end, self._open = span.start, current.parent
        elif word == "error" and current.parent:
            current.forbidden = True


def changed_code_lines(file: ChangedFile, source: CSource) -> list[int]:
    """The added lines that hold code, and for code that was only deleted, the line beside it."""
    old = CSource(file.old_text)
    lines = set()
    for hunk in file.hunks:
        added = [line for line in hunk.added if source.is_code(line)]
        removed = [line for line in hunk.removed if old.is_code(line)]
        lines.update(added)
        if removed and not added:
            lines.update(_beside(source, hunk.added.start, old.macros.get(removed[0])))
    # Opening or closing a comment changes lines that the diff does not show.
    if any(mark in text for text in file.changed_text() for mark in ("/*", "*/", "\\")):
        for number, text in enumerate(old.lines):
            now = file.line_after(number) if number else None
            if now and now < len(source.lines) and text.split() != source.lines[now].split():
                lines.update([now] if source.is_code(now) else _beside(source, now, None))
    return sorted(lines)


def code_differs(file: ChangedFile) -> bool:
    old, new = (without_comments(text).split("\n") for text in (file.old_text, file.new_text))
    return list(filter(None, map(str.strip, old))) != list(filter(None, map(str.strip, new)))


def other_sides(file: ChangedFile, source: CSource) -> list[Condition]:
    """The conditions for not taking each arm that the change reshaped, or reaches out of."""
    old = CSource(file.old_text)
    arms = dict.fromkeys(source.branches[line] for line in changed_code_lines(file, source))
    chosen = [arm for arm in arms if arm.parent in arms or arm.start in file.added]
    chosen += [arm for arm in dict.fromkeys(old.branches) if arm.start in file.removed]
    return [
        arm.parent.when & ~c_condition(arm.condition)
        for arm in chosen
        if arm.parent and not arm.is_guard
    ]


def _beside(source: CSource, following: int, macro: str | None) -> list[int]:
    """A line in the arm, or the macro, that the deleted code was in."""
    previous = min(following, len(source.lines)) - 1
    if macro and source.macros.get(previous) == macro:
        return [previous]
    branch = source.branches[previous]
    arm = range(max(branch.start, 1), branch.end)
    above, below = range(previous, arm.start - 1, -1), range(following, arm.stop)
    nearest = (line for pair in zip_longest(below, above) for line in pair if line)
    fitting = (line for line in nearest if source.branches[line] is branch and source.is_code(line))
    return list(islice((line for line in fitting if line not in source.macros), 1))
