"""What a C file's lines are: code or comment, under which #if, part of which macro."""

import re
from dataclasses import dataclass, field

from khtui.code.parsing.c_lexis import CHARACTER, COMMENT, STRING
from khtui.kernel.conditions import Condition, nested_c_conditions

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
