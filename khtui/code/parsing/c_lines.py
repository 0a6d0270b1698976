"""The map of a C text: what is comment, what is a directive, and under which #if each line is.

The index, the guards, verification and the context compiler all read C through it. It takes any
text, even a hunk that starts inside a comment or an #if, and imports nothing heavy.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from khtui.code.parsing.c_lexis import CHARACTER, COMMENT, DEFINE, INCLUDE, STRING

if TYPE_CHECKING:
    from khtui.kernel.conditions import Condition

WORD = re.compile(r"[A-Za-z_]\w*")
OPENERS = ("if", "ifdef", "ifndef")
CONDITIONALS = frozenset({*OPENERS, "elif", "elifdef", "elifndef", "else", "endif"})
# A string that is never closed ends with its line. A backslash before a comment joins no lines.
_COMMENT_OR_LITERAL = re.compile(rf"{COMMENT}|{STRING}?|{CHARACTER}|\\(?=[ \t]*/[*/])")
_GAP = r"[ \t\f\v]*+(?:\\\r?\n[ \t\f\v]*+)*+"
_DIRECTIVE = re.compile(
    rf"\n(?<!\\\n)(?<!\\\r\n){_GAP}(#{_GAP}(\w*)(?:[^\n\\]++|\\[ \t\r]*\n|\\)*+)"
)
_DEFINE = re.compile(rf"[\s\\]*{DEFINE}")


def without_comments(text: str) -> str:
    """Return C with a space for each comment. Every line keeps its number."""
    return split_comments(text.removeprefix("\ufeff").replace("\r\n", "\n"))[0]


def split_comments(
    text: str, comment_or_literal: re.Pattern[str] = _COMMENT_OR_LITERAL
) -> tuple[str, dict[int, str]]:
    """Return `text` with a space for each comment, and the comments by line number."""
    comments = defaultdict[int, str](str)
    line, counted = 1, 0

    def take(match: re.Match[str]) -> str:
        nonlocal line, counted
        if match[0][0] in "\"'":
            return match[0]
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        parts = match[0].split("\n")
        for number, part in enumerate(parts, line):
            comments[number] += part
        return " " + "".join("\\\n" if part.endswith("\\") else "\n" for part in parts[:-1])

    return comment_or_literal.sub(take, text), comments


def joined_lines(lines: Sequence[str], first: int = 0) -> Iterator[range]:
    """Yield the indexes of each run of lines that backslashes join, from `first` on."""
    for last in range(first, len(lines)):
        if last + 1 == len(lines) or not lines[last].rstrip().endswith("\\"):
            yield range(first, last + 1)
            first = last + 1


@dataclass(eq=False)
class Arm:
    """The lines under one #if, #elif or #else; or, with no parent, those outside every #if."""

    word: str = ""
    """The directive that begins it, such as `ifdef`."""
    test: str = ""
    """The rest of that directive."""
    parent: "Arm | None" = None
    earlier: tuple["Arm", ...] = ()
    """The arms above it in the same #if."""
    opening: int = 0
    """The line of its #if, also for a later arm."""
    start: int = 0
    """The last line of its own directive."""
    end: int = 0
    """The line of the directive that ends it."""
    span: tuple[int, int] = (0, 0)
    """The offsets of the text between those two directives."""
    forbidden: bool = False
    """Whether it holds an #error, so that no good configuration takes it."""
    defines_first: str = ""
    """The macro that its first line of code defines, if any."""

    @cached_property
    def condition(self) -> str:
        """The C expression that holds when this arm is taken, given that its parent is."""
        return " && ".join([*(f"!({each._own})" for each in self.earlier), self._own])

    @property
    def is_guard(self) -> bool:
        """Whether it begins by defining the macro that it tests, as an include guard does."""
        return f"!defined({self.defines_first})" in self.condition

    @cached_property
    def when(self) -> "Condition":
        """What must hold of the configuration for its lines to be compiled."""
        from khtui.kernel.conditions import all_of, c_condition  # the guards never need these

        return all_of(map(c_condition, self.conditions()))

    def nesting(self) -> list["Arm"]:
        """Return the arms around it and then itself, starting with the one that has no parent."""
        arms = [self]
        while parent := arms[-1].parent:
            arms.append(parent)
        return arms[::-1]

    def conditions(self) -> list[str]:
        """Return the conditions that it is under, outermost first, without include guards."""
        return [arm.condition for arm in self.nesting()[1:] if not arm.is_guard]

    @property
    def _own(self) -> str:
        if self.word.endswith("def"):
            return f"{'!' * self.word.endswith('ndef')}defined({self.test})"
        return f"({self.test})" if self.word.endswith("if") else "1"


class LineMap:
    """One C text. Lines count from 1, and what is given by line is worked out when first asked."""

    def __init__(self, text: str, fragment: bool = False) -> None:
        """Map `text`, which may begin inside a comment if it is a `fragment`."""
        self._text = "/* " * (fragment and _starts_in_comment(text)) + text.removeprefix("\ufeff")
        code = self.code.replace("%:", "# ") if "#" in text or "%:" in text else ""
        self.spans = [(m[2], m.start(1) - 1, m.end() - 1) for m in _DIRECTIVE.finditer("\n" + code)]
        """Each directive's word, such as `define`, and its offsets in the text."""
        self.closed: list[Arm] = []
        """The last arm of each #if that has its #endif, inner ones first."""
        self._counted = (0, 1)
        self._turns = list(self._follow_arms())

    @cached_property
    def code(self) -> str:
        """The text with spaces over its comments and inside its literals."""
        return blanked(self._text)

    @cached_property
    def code_and_comments(self) -> tuple[str, dict[int, str]]:
        return split_comments(self._text.replace("\r\n", "\n"))

    @cached_property
    def lines(self) -> list[str]:
        """Each line without its comments."""
        lines = ["", *self.code_and_comments[0].split("\n")]
        for span, _ in self._directive_lines:  # a comment does not end a directive
            for number in span[:-1]:
                lines[number] += " \\" * (not lines[number].rstrip().endswith("\\"))
        return lines

    @cached_property
    def branches(self) -> list[Arm]:
        """For each line, the arm that has to be taken for it to count as compiled."""
        arms: list[Arm] = []
        for line, arm in [*self._turns, (len(self.lines), Arm())]:
            arms += [*arms[-1:] * (line - len(arms)), arm]
        return arms[:-1]

    @cached_property
    def directives(self) -> dict[int, str]:
        """For each line of a directive, the directive's word."""
        return {line: word for span, word in self._directive_lines for line in span}

    @cached_property
    def macros(self) -> dict[int, str]:
        """For each line of a #define, the macro's name."""
        spans = (span for span, word in self._directive_lines if word == "define")
        heads = ((span, _DEFINE.match(" ".join(self.lines[n] for n in span))) for span in spans)
        return {line: head[1] for span, head in heads if head for line in span}

    @cached_property
    def includes(self) -> dict[int, str]:
        """For each #include's line, the file's name after its opening `<` or `"`."""
        lines = (line for line, word in self.directives.items() if word.startswith("include"))
        return {n: found[1] for n in lines if (found := re.search(INCLUDE, self.lines[n]))}

    def is_code(self, line: int) -> bool:
        return line < len(self.lines) and bool(self.lines[line].strip(" \t\f\\"))

    def lines_naming(self, name: str) -> list[int]:
        rows = enumerate(self.lines)
        return [number for number, line in rows if name in line and name in WORD.findall(line)]

    @cached_property
    def _directive_lines(self) -> list[tuple[range, str]]:
        return [(self._lines_of(start, end), word) for word, start, end in self.spans if word]

    def _lines_of(self, start: int, end: int) -> range:
        """Return a directive's lines. A comment after its code adds none, but a backslash does."""
        known, line = self._counted
        line += self._text.count("\n", known, start) - self._text.count("\n", start, known)
        self._counted = (start, line)
        if more := self._text.count("\n", start, end):
            code_end = start + len(self.code[start:end].rstrip())
            more = self._text.count("\n", start, code_end)
            more += len(re.findall(r"\\[ \t\r]*\n", self._text[code_end - 1 : end]))
        return range(line, line + more + 1)

    def _follow_arms(self) -> Iterator[tuple[int, Arm]]:
        """Yield each line at which another arm becomes the open one, with that arm."""
        last_line = self._text.count("\n") + 2
        arm = Arm(end=last_line)
        yield 0, arm
        for word, start, end in self.spans:
            if word not in CONDITIONALS:
                arm.forbidden |= word == "error" and bool(arm.parent)
                continue
            lines, earlier = self._lines_of(start, end), tuple[Arm, ...]()
            if word not in OPENERS:
                if not arm.parent:  # its #if is above the text, so its condition is unknown
                    arm = Arm("if", "earlier()", Arm(end=last_line))
                arm.end, arm.span = lines.start, (arm.span[0], start)
                earlier = (*arm.earlier, arm)
                self.closed += [arm] * (word == "endif" and earlier[0].opening > 0)
                arm = arm.parent or arm
            if word != "endif":
                written = without_comments(self._text[start:end]).partition(word)[2]
                test = " ".join(written.replace("\\\n", " ").split())
                opening = earlier[0].opening if earlier else lines.start
                arm = Arm(word, test, arm, earlier, opening, lines[-1], last_line, (end, end))
                arm.defines_first = first[1] if (first := _DEFINE.match(self.code, end)) else ""
            yield lines.start, arm


def blanked(text: str) -> str:
    """Return C with spaces over its comments and inside its literals. Every offset stays."""
    return _COMMENT_OR_LITERAL.sub(_blank, text)


def _blank(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] == "/" or len(text) < 3:
        return " " * len(text)
    return text[0] + "0".ljust(len(text) - 2) + text[0]


def _starts_in_comment(text: str) -> bool:
    """Whether a `*/` comes before any `/*`, or the first lines look like a comment's middle."""
    marks = (found[1] for found in re.finditer(rf"{STRING}|{CHARACTER}|//.*|(/\*|\*/)", text))
    if first := next(filter(None, marks), None):
        return first == "*/"
    return all(re.match(r"\s+\*(\s|$)", line) for line in text.split("\n", 3)[:3])
