"""Conditions on CONFIG options, as Kconfig, Makefiles and #if lines state them."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import accumulate, pairwise

TRISTATE = {"n": 0, "m": 1, "y": 2}
_RELATIONS: dict[str, Callable[[int, int], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Condition:
    """An expression whose `kind` is and, or, not, option, text, unknown, or a relation like `=`."""

    kind: str
    parts: tuple["Condition", ...] = ()
    name: str = ""
    """An option without its CONFIG_ prefix, a constant, or the words that were not understood."""

    def __and__(self, other: "Condition") -> "Condition":
        return _joined("and", self, other, ALWAYS, NEVER)

    def __or__(self, other: "Condition") -> "Condition":
        return _joined("or", self, other, NEVER, ALWAYS)

    def __invert__(self) -> "Condition":
        if self in (ALWAYS, NEVER):
            return NEVER if self == ALWAYS else ALWAYS
        return self.parts[0] if self.kind == "not" else Condition("not", (self,))

    def __str__(self) -> str:
        if self.kind in ("option", "text", "unknown"):
            return f"CONFIG_{self.name}" if self.kind == "option" else self.name
        if self.kind == "!=" and self.parts[1] == NEVER:
            return str(self.parts[0])
        words = [f"({p})" if p.kind in ("and", "or") else str(p) for p in self.parts]
        sign = {"and": " && ", "or": " || "}.get(self.kind, self.kind)
        return f"!{words[0]}" if self.kind == "not" else sign.join(words)

    @property
    def has_unknown(self) -> bool:
        return self.kind == "unknown" or any(part.has_unknown for part in self.parts)

    def options(self) -> list[str]:
        if self.kind == "option":
            return [self.name]
        return list(dict.fromkeys(name for part in self.parts for name in part.options()))

    def value(self, config: Mapping[str, str]) -> bool | None:
        """Whether it holds; None when that depends on more than the configuration."""
        low, high = self.bounds(config)
        return bool(low) if bool(low) == bool(high) else None

    def bounds(self, config: Mapping[str, str]) -> tuple[int, int]:
        """The least and the most that it can be, where n is 0, m is 1 and y is 2."""
        if self.kind == "unknown":
            return 0, 2
        if self.kind in ("option", "text"):
            level = TRISTATE.get(self.text(config), 0)
            return level, level
        if self.kind in _RELATIONS:
            return self._compared(config)
        lows, highs = zip(*(part.bounds(config) for part in self.parts), strict=True)
        if self.kind == "not":
            return 2 - highs[0], 2 - lows[0]
        pick = min if self.kind == "and" else max
        return pick(lows), pick(highs)

    def text(self, config: Mapping[str, str]) -> str:
        return config.get(self.name, "n").strip('"') if self.kind == "option" else self.name

    def _compared(self, config: Mapping[str, str]) -> tuple[int, int]:
        if any(part.kind not in ("option", "text") for part in self.parts):
            return 0, 2
        left, right = (part.text(config) for part in self.parts)
        numbers = _number(left), _number(right)
        if numbers[0] is not None and numbers[1] is not None:
            holds = _RELATIONS[self.kind](numbers[0], numbers[1])
        else:
            holds = _RELATIONS[self.kind]((left > right) - (left < right), 0)
        return (2, 2) if holds else (0, 0)


ALWAYS, MODULE, NEVER = (Condition("text", name=level) for level in "ymn")


def option(name: str) -> Condition:
    return Condition("option", name=name)


def unknown(words: str) -> Condition:
    return Condition("unknown", name=words)


def equals(name: str, value: str) -> Condition:
    return Condition("=", (option(name), Condition("text", name=value)))


def enabled(name: str) -> Condition:
    """Return the condition that an option is y or m. Its negation is n alone."""
    return Condition("!=", (option(name), NEVER))


def all_of(conditions: Iterable[Condition]) -> Condition:
    return reduce(Condition.__and__, conditions, ALWAYS)


def any_of(conditions: Iterable[Condition]) -> Condition:
    return reduce(Condition.__or__, conditions, NEVER)


def built_in(condition: Condition) -> Condition:
    """Return the condition that a Makefile's `condition` is y, and not only m."""
    if condition.kind == "option":
        return equals(condition.name, "y")
    if condition.kind in ("and", "or"):
        return (all_of if condition.kind == "and" else any_of)(map(built_in, condition.parts))
    return NEVER if condition == MODULE else condition


def _joined(kind: str, a: Condition, b: Condition, neutral: Condition, top: Condition) -> Condition:
    parts = [p for side in (a, b) for p in (side.parts if side.kind == kind else (side,))]
    kept = tuple(dict.fromkeys(part for part in parts if part != neutral))
    if top in kept:
        return top
    return Condition(kind, kept) if len(kept) > 1 else kept[0] if kept else neutral


def _number(text: str) -> int | None:
    if re.fullmatch(r"-?\d+|0[xX][0-9a-fA-F]+", text):
        return int(text, 16 if "x" in text.lower() else 10)
    return TRISTATE.get(text)


class _Parser:
    """A reader of `||`, `&&`, `!`, relations and parentheses. `atom` reads everything else."""

    def __init__(self, tokens: Iterator[str], atom: Callable[[str], Condition]) -> None:
        self._tokens = tokens
        self._atom = atom
        self.next = next(tokens, "")

    def either(self) -> Condition:
        result = self._both()
        while self._skip("||"):
            result |= self._both()
        return result

    def _both(self) -> Condition:
        result = self._single()
        while self._skip("&&"):
            result &= self._single()
        return result

    def _single(self) -> Condition:
        if self._skip("!"):
            return ~self._single()
        if self._skip("("):
            result = self.either()
            if not self._skip(")"):
                raise ValueError
        else:
            result = self._atom(self._take())
        if self.next in (*_RELATIONS, "=="):
            relation = self._take().replace("==", "=")
            return Condition(relation, (result, self._atom(self._take())))
        return result

    def _skip(self, token: str) -> bool:
        return self.next == token and bool(self._take())

    def _take(self) -> str:
        token, self.next = self.next, next(self._tokens, "")
        return token


def _parse(text: str, tokens: re.Pattern[str], atom: Callable[[str], Condition]) -> Condition:
    parser = _Parser((match[0] for match in tokens.finditer(text)), atom)
    try:
        result = parser.either()
    except (ValueError, RecursionError):
        return unknown(text.strip())
    return unknown(text.strip()) if parser.next else result


_SIGNS = r"&&|\|\||[!<>=]=|\S"
_KCONFIG_TOKEN = re.compile(
    r"""\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|"(?:\\.|[^"\\])*"|'[^']*'|[\w-]+|""" + _SIGNS
)
_C_TOKEN = re.compile(r"defined\s+\w+|\w+\s*\(\s*\w+\s*\)|\w+|" + _SIGNS)


@lru_cache(maxsize=65536)
def kconfig_condition(text: str) -> Condition:
    return _parse(text, _KCONFIG_TOKEN, _kconfig_atom)


def _kconfig_atom(token: str) -> Condition:
    if "$(" in token:
        return unknown(token)
    if token[:1] in "\"'" or _number(token) is not None:
        return Condition("text", name=token.strip("\"'"))
    return option(token)


@lru_cache(maxsize=65536)
def rust_condition(text: str) -> Condition:
    """Read what `#[cfg(…)]` holds. Only options are known; no kernel is built as a `test`."""
    if call := re.fullmatch(r"(all|any|not)\s*\((.*)\)", text := text.strip(), re.S):
        depths = accumulate((each == "(") - (each == ")") for each in call[2])
        commas = [at for at, depth in enumerate(depths) if call[2][at] == "," and not depth]
        pieces = (call[2][a + 1 : b] for a, b in pairwise([-1, *commas, len(call[2])]))
        parts = [rust_condition(each) for each in pieces if each.strip()]
        return (
            any_of(parts)
            if call[1] == "any"
            else all_of(parts)
            if call[1] == "all"
            else ~all_of(parts)
        )
    if named := re.fullmatch(r'CONFIG_(\w+)(?:\s*=\s*"(.*)")?', text):
        return enabled(named[1]) if named[2] is None else equals(named[1], named[2])
    return NEVER if text in ("test", "testlib", "doc") else unknown(text)


def c_condition(text: str) -> Condition:
    """The condition of an #if. Macros other than CONFIG options are unknown."""
    return _truth(_parse(text, _C_TOKEN, _c_atom))


def _c_atom(token: str) -> Condition:
    words = re.findall(r"\w+", token)
    if len(words) == 1 and _number(token) is not None and token not in TRISTATE:
        return Condition("text", name=token)
    if not words or not words[-1].startswith("CONFIG_"):
        return unknown(token)
    name = words[-1].removeprefix("CONFIG_")
    if len(words) == 1:
        return option(name)
    if words[0] == "defined" and name.endswith("_MODULE"):
        return equals(name.removesuffix("_MODULE"), "m") | enabled(name)
    tests = {
        "defined": enabled(name) & ~equals(name, "m"),
        "IS_ENABLED": enabled(name),
        "IS_BUILTIN": equals(name, "y"),
        "IS_MODULE": equals(name, "m"),
        "IS_REACHABLE": equals(name, "y") | equals(name, "m") & unknown("defined(MODULE)"),
    }
    return tests.get(words[0], unknown(token))


def _truth(condition: Condition) -> Condition:
    """Return the condition as C takes it: a number or an option alone is true unless it is 0."""
    if condition.kind == "text":
        return NEVER if _number(condition.name) == 0 else ALWAYS
    if condition.kind == "option":
        name = condition.name
        return enabled(name) & ~equals(name, "m") & ~equals(name, "0")
    if condition.kind == "not":
        return ~_truth(condition.parts[0])
    if condition.kind in ("and", "or"):
        return Condition(condition.kind, tuple(map(_truth, condition.parts)))
    return condition
