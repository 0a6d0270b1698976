"""Reading Makefiles: their statements, and their value in every configuration. Nothing is run.

A word that is there only under a condition carries a private-use character that stands for the
condition. make's text functions pass it along, so `obj-$(CONFIG_A) += $(addprefix b/,c.o)` needs
no special case.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from itertools import permutations

from khtui.kernel.conditions import ALWAYS, NEVER, Condition, enabled, equals, option, unknown

Read = Callable[[str], bytes | None]

_FIRST_TAG = 0xF0000
_TAG = re.compile("[\U000f0000-\U0010ffff]")
# Text in which brackets pair up, to a depth of six.
_BALANCED = r"(?:[^(){}]++|[({]" * 6 + r"[^(){}]*+" + r"[)}])*+" * 6
_VARIABLE = rf"(?:\$[({{]{_BALANCED}[)}}]|[^\s:=+?$]|\+(?!=))++"
ASSIGNMENT = re.compile(
    r"\s*(?:(?:export|override|private)\s+)*"
    rf"(?P<variable>{_VARIABLE})\s*(?P<operator>[:+?]?)=(?P<value>.*)"
)
RULE = re.compile(rf"(?P<targets>(?:\$[({{]{_BALANCED}[)}}]|[^:=])++):++(?!=)(?P<needs>.*)")
TEST = re.compile(r"\s*(?P<else>else\s+)?if(?P<negated>n?)(?P<kind>def|eq)\b\s*(?P<text>.*)")
CONFIG = re.compile(r"\$[({]CONFIG_(\w+)[)}]")
_COMMENT_OR_BREAK = re.compile(r"\\\r?\n|(?<!\\)#.*", re.S)
_RELEASE = re.compile(
    rb"^VERSION = (\d+)\s+PATCHLEVEL = (\d+)(?:\s+SUBLEVEL = (\d+)\s+EXTRAVERSION = *(\S*))?", re.M
)
_MAX_DEPTH = 30
_MAX_TEXT = 2**20
_MAX_STEPS = 20_000


def statements(text: str) -> Iterator[tuple[int, str]]:
    """Yield each statement's first line number, and its text on one line without the comment."""
    number = 1
    for line in re.split(r"\n(?<!\\\n)(?<!\\\r\n)", text):
        if (statement := _COMMENT_OR_BREAK.sub(" ", line)).strip():
            yield number, statement.rstrip()
        number += line.count("\n") + 1


def assignments(text: str) -> list[tuple[int, re.Match[str]]]:
    """Return each assignment's line number, with its match of `ASSIGNMENT`."""
    return [(line, found) for line, each in statements(text) if (found := ASSIGNMENT.match(each))]


def compared(text: str) -> list[str]:
    """Return the two sides of an `ifeq`, unexpanded; none if they cannot be told."""
    quoted = re.fullmatch(r"""["'](.*)["']\s+["'](.*)["']""", text)
    first, *rest = quoted.groups() if quoted else _arguments(text[1:-1])
    is_sound = rest and (quoted or text[0] + text[-1] == "()")
    return [first.strip(), ",".join(rest).strip()] if is_sound else []


def tested(test: re.Match[str]) -> Condition:
    """Return the condition of a line that matched `TEST`."""
    holds = unknown(text := test["text"])
    if test["kind"] == "def" and text.startswith("CONFIG_"):
        holds = enabled(text.removeprefix("CONFIG_"))
    sides = [side.strip(' \t"') for side in compared(text)] if test["kind"] == "eq" else []
    for one, other in permutations(sides, 2):
        if (config := CONFIG.fullmatch(one)) and "$" not in other:
            holds = equals(config[1], other or "n")
    return ~holds if test["negated"] else holds


def listing_options(text: str) -> list[str]:
    """Return the options that end a list's name, as A does in `obj-$(CONFIG_A)`."""
    return re.findall(f"-{CONFIG.pattern}", text)


def release_of(top_makefile: bytes | None) -> tuple[int, ...]:
    """Return a kernel's version, such as (6, 12); empty if the Makefile is not a kernel's."""
    found = _RELEASE.search(top_makefile or b"")
    return tuple(map(int, found.group(1, 2))) if found else ()


def version_of(top_makefile: bytes | None) -> str:
    """Return a kernel's whole version, such as 6.12.0-rc1; "" if the Makefile is not a kernel's."""
    found = _RELEASE.search(top_makefile or b"")
    return (b"%b.%b.%b%b" % found.groups(b"")).decode(errors="replace").rstrip(".") if found else ""


class Arms:
    """Follows a Makefile's `if`, `else` and `endif` lines."""

    def __init__(self, guard: Condition = ALWAYS) -> None:
        self._open = [(guard, NEVER)]  # for each open `if`: this arm's guard, and that of the rest

    @property
    def guard(self) -> Condition:
        """What must hold for make to read the next statement."""
        return self._open[-1][0]

    def follow(self, statement: str) -> bool:
        """Return whether the statement was such a line."""
        is_inside, word = len(self._open) > 1, statement.strip()
        if test := TEST.match(statement):
            outer = self._open.pop()[1] if test["else"] and is_inside else self.guard
            holds = tested(test)
            self._open.append((outer & holds, outer & ~holds))
        elif word not in ("else", "endif"):
            return False
        elif is_inside:
            rest = self._open.pop()[1]
            self._open += [(rest, NEVER)] * (word == "else")
        return True


class Makefile:
    def __init__(self, read: Read, folder: str, srcarch: str) -> None:
        self._read = read
        self._conditions: dict[Condition, str] = {}
        self._tagged: list[Condition] = []
        self._included: set[str] = set()
        self._depth = self._steps = 0
        known = {"src": folder, "obj": folder, "srctree": ".", "objtree": ".", "SRCARCH": srcarch}
        self._variables = {name: [(value, "")] for name, value in known.items()}
        """Each variable's unexpanded texts, with the tags that their words will carry."""

    def include(self, path: str, guard: Condition = ALWAYS) -> bool:
        """Evaluate a file, and return whether it was there."""
        path = posixpath.normpath(path)
        if path.startswith(("/", "..")) or path in self._included:
            return False
        self._included.add(path)
        if (data := self._read(path)) is not None:
            self.evaluate(data, guard)
        return data is not None

    def evaluate(self, data: bytes, guard: Condition = ALWAYS) -> None:
        arms = Arms(guard)
        text = _TAG.sub("", data.decode("utf-8-sig", errors="replace"))
        text = re.sub(r"^\s*define\s.*?^\s*endef\b", "", text, flags=re.M | re.S)
        for line in (statement.strip() for _, statement in statements(text)):
            if not arms.follow(line) and arms.guard != NEVER:
                self._statement(line, arms.guard)

    def words(self, name: str) -> Iterator[tuple[str, Condition]]:
        """Yield a variable's words, each with the condition under which it is there."""
        return map(self._untagged, self._value(name).split())

    def defines(self, name: str) -> bool:
        return name in self._variables

    def _statement(self, line: str, guard: Condition) -> None:
        if "$(BITS)" in line:  # set by the architecture's own Makefile
            for bits, wide in (("64", enabled("64BIT")), ("32", ~enabled("64BIT"))):
                self._statement(line.replace("$(BITS)", bits), guard & wide)
        elif assignment := ASSIGNMENT.match(line):
            variable, operator, value = assignment.groups()
            name, named_when = self._untagged(self._expand(variable))
            self._assign(name, operator, value.strip(), guard & named_when)
        elif included := re.match(r"[-s]?include\s+(.*)", line):
            for path, condition in map(self._untagged, self._expand(included[1]).split()):
                if not posixpath.normpath(path).startswith("scripts/"):
                    self.include(path, guard & condition)

    def _assign(self, name: str, operator: str, text: str, guard: Condition) -> None:
        earlier = self._variables.get(name, [])
        if operator == "?" and earlier:
            return
        if operator == ":":
            text = self._expand(text)
        if operator != "+":
            replaced = self._tag(~_plainly(guard))
            earlier = [] if guard == ALWAYS else [(old, tags + replaced) for old, tags in earlier]
        self._variables[name] = [*earlier, (text, self._tag(guard))]

    def _value(self, name: str) -> str:
        if name.startswith("CONFIG_"):
            return self._tag(option(name.removeprefix("CONFIG_"))) + "y"
        pieces = self._variables.get(name, [])
        return " ".join(tags + word for text, tags in pieces for word in self._expand(text).split())

    def _expand(self, text: str) -> str:
        self._steps += "$" in text
        if self._depth > _MAX_DEPTH or self._steps > _MAX_STEPS:
            return ""
        self._depth += 1
        result = ""
        while opening := re.search(r"\$[({]", text):
            end = _closing(text, opening.end())
            result += text[: opening.start()] + self._reference(text[opening.end() : end])
            text = text[end + 1 :]
        self._depth -= 1
        return (result + text)[:_MAX_TEXT]

    def _reference(self, inner: str) -> str:
        if call := re.match(r"([a-z-]+)\s+(.*)", inner):
            return self._function(call[1], _arguments(call[2]))
        name, _, substitution = self._expand(inner).partition(":")
        name, condition = self._untagged(name)
        words = [self._tag(condition) + word for word in self._value(name).split()]
        if substitution:
            old, _, new = substitution.partition("=")
            if old == "m":
                return self._built_in(" ".join(words))
            stem = "" if "%" in old else "%"
            words = [_substituted(stem + old, stem + new, word) for word in words]
        return " ".join(words)

    def _function(self, name: str, raw: list[str]) -> str:
        if name == "foreach" and len(raw) == 3:
            return " ".join(self._foreach(raw[0].strip(), raw[1], raw[2]))
        first, second, third, *_ = [*(self._expand(text).strip() for text in raw), "", ""]
        functions: dict[str, Callable[[], list[str]]] = {
            "addprefix": lambda: [first + word for word in second.split()],
            "addsuffix": lambda: [word + first for word in second.split()],
            "patsubst": lambda: [_substituted(first, second, word) for word in third.split()],
            "subst": lambda: [
                self._built_in(third) if first == "m" else third.replace(first, second)
            ],
            "filter": lambda: [w for w in second.split() if _matches(first, w)],
            "filter-out": lambda: [w for w in second.split() if not _matches(first, w)],
            "if": lambda: self._choice(first, second, third),
            **dict.fromkeys(("sort", "strip", "wildcard", "abspath", "realpath"), first.split),
        }
        return " ".join(functions.get(name, list)())

    def _foreach(self, variable: str, items: str, body: str) -> Iterator[str]:
        for word in self._expand(items).split():
            self._variables[variable] = [(word, "")]
            yield self._expand(body)

    def _choice(self, test: str, then: str, otherwise: str) -> list[str]:
        holds = NEVER if test else unknown("$(if)")
        for word in test.split():
            holds |= _plainly(self._untagged(word)[1])
        arms = ((holds, then), (~holds, otherwise))
        return [self._tag(when) + word for when, text in arms for word in text.split()]

    def _built_in(self, text: str) -> str:
        """Return the text as `$(subst m,y,...)` leaves it."""
        word, condition = self._untagged(text)
        return self._tag(_plainly(condition)) + word

    def _tag(self, condition: Condition) -> str:
        if condition == ALWAYS:
            return ""
        if condition not in self._conditions:
            self._conditions[condition] = chr(_FIRST_TAG + len(self._tagged))
            self._tagged.append(condition)
        return self._conditions[condition]

    def _untagged(self, word: str) -> tuple[str, Condition]:
        condition = ALWAYS
        for tag in _TAG.findall(word):
            condition &= self._tagged[ord(tag) - _FIRST_TAG]
        return _TAG.sub("", word), condition


def _plainly(condition: Condition) -> Condition:
    """Return the condition as a plain truth, which is y wherever it was m."""
    if condition.kind == "option":
        return enabled(condition.name)
    if condition.kind in ("and", "or"):
        return Condition(condition.kind, tuple(map(_plainly, condition.parts)))
    return condition


def _closing(text: str, start: int) -> int:
    depth = 1
    for bracket in re.compile(r"[(){}]").finditer(text, start):
        depth += 1 if bracket[0] in "({" else -1
        if not depth:
            return bracket.start()
    return len(text)


def _arguments(text: str) -> list[str]:
    arguments, depth = [""], 0
    for piece in re.split(r"([(){},])", text):
        depth += (piece in ("(", "{")) - (piece in (")", "}"))
        if piece == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += piece
    return arguments


def _stem(pattern: str, word: str) -> str | None:
    prefix, wild, suffix = _TAG.sub("", pattern).partition("%")
    found = re.fullmatch(
        re.escape(prefix) + ("(.*)" if wild else "()") + re.escape(suffix), _TAG.sub("", word)
    )
    return found[1] if found else None


def _matches(patterns: str, word: str) -> bool:
    return any(_stem(pattern, word) is not None for pattern in patterns.split())


def _substituted(pattern: str, replacement: str, word: str) -> str:
    stem = _stem(pattern, word)
    return word if stem is None else "".join(_TAG.findall(word)) + replacement.replace("%", stem, 1)
