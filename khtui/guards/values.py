"""The values that a C expression can take, as far as its text alone tells.

`kernel/conditions.py` answers another question: under which configuration an #if holds.
"""

import errno
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import inf
from typing import NamedTuple

Tokens = Sequence[str]


class Range(NamedTuple):
    """The least and the most that an expression can be."""

    low: float
    high: float

    @property
    def truth(self) -> bool | None:
        if self.low > 0 or self.high < 0:
            return True
        return False if self.low == self.high else None


ANY, EITHER, FALSE, TRUE = Range(-inf, inf), Range(0, 1), Range(0, 0), Range(1, 1)
POSITIVE = Range(1, inf)
_OF_TRUTH = {True: TRUE, False: FALSE, None: EITHER}
_KNOWN = {
    **dict.fromkeys(("false", "FALSE", "NULL", "nullptr", "'\\0'"), FALSE),
    **dict.fromkeys(("true", "TRUE"), TRUE),
    **dict.fromkeys(("__LINE__", "__func__", "__FILE__", "HZ", "NR_CPUS", "current"), POSITIVE),
    **dict.fromkeys(
        ("GFP_KERNEL", "GFP_ATOMIC", "PAGE_SHIFT", "MAX_ERRNO", "nr_cpu_ids"), POSITIVE
    ),
    **dict.fromkeys(filter(str.isupper, dir(errno)), Range(1, 4095)),
    **dict.fromkeys(("ENOTSUPP", "ENOIOCTLCMD", "EPROBE_DEFER", "ERESTARTSYS"), Range(1, 4095)),
    "PAGE_SIZE": Range(4096, 2**20),
    "BITS_PER_LONG": Range(32, 64),
    "BITS_PER_BYTE": Range(8, 8),
    "__GNUC__": Range(4, 40),
    "LINUX_VERSION_CODE": Range(4 << 16, 20 << 16),
}
_POSITIVE_NAME = (
    r"SZ_\d+[KMGT]?|([US]\d+|U?(INT|LONG|LLONG|SHRT)|S?SIZE|PATH|NAME)_MAX|[MUN]SEC_PER_[MU]?SEC"
)
_POSITIVE_CALLS = (
    *("BIT", "BIT_ULL", "BIT_MASK", "_BITUL", "_BITULL", "GENMASK", "GENMASK_ULL"),
    *("num_online_cpus", "num_possible_cpus"),
)
_SIZES = {"char": 1, "u8": 1, "bool": 1, "short": 2, "u16": 2, "int": 4, "u32": 4, "u64": 8}
_TRANSPARENT = ("likely", "unlikely", "WARN_ON", "WARN_ON_ONCE", "READ_ONCE", "data_race")
_DEFINED = ("defined", "IS_ENABLED", "IS_BUILTIN", "IS_MODULE", "IS_REACHABLE", "__is_defined")
_TYPE = re.compile(r"((const|unsigned|signed|int|long|char|short|bool|void|[us]\d+|\w+_t|\*) ?)+")
_NUMBER = re.compile(r"(0[xX][0-9a-fA-F]{1,32}|0[bB][01]{1,64}|0[0-7]{0,32}|[1-9]\d{0,32})[uUlL]*")
_LEVELS = [
    *({","}, {"?"}, {"||"}, {"&&"}, {"|"}, {"^"}, {"&"}, {"==", "!="}),
    *({"<", ">", "<=", ">="}, {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"}),
]
_LEVEL_OF = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols}
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: int(a / b),
    "%": lambda a, b: a - b * int(a / b),
    "<<": lambda a, b: a << min(b, 64),
    ">>": operator.rshift,
}
_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_LONGEST = 400


@dataclass(frozen=True)
class Scope:
    """An evaluator of C expressions, with what is known about the names in them."""

    constants: Mapping[str, Range] = field(default_factory=dict)
    defined: Callable[[str], bool | None] = lambda _: None
    """Tells whether a macro or option is defined; None if that is unknown."""
    preprocessor: bool = False
    """Whether the expression is in an #if, where an undefined name counts as 0."""

    def knowing(self, constants: Mapping[str, Range]) -> "Scope":
        return replace(self, constants={**self.constants, **constants}) if constants else self

    def truth(self, tokens: Tokens) -> bool | None:
        """Return whether the expression is always true or always false; None if neither."""
        tokens = unwrapped(tokens)
        if "|" in tokens and len(tokens) <= _LONGEST and (_loosest(tokens) or (0, ""))[1] == "|":
            truths = {self.value(term).truth for term in split(tokens, "|")}
            return True if True in truths else None if None in truths else False
        return self.value(tokens).truth

    def value(self, tokens: Tokens) -> Range:
        tokens = unwrapped(tokens)
        if not 0 < len(tokens) <= _LONGEST:
            return ANY
        if not (found := _loosest(tokens)):
            return self._operand(tokens)
        at, symbol = found
        if symbol == ",":
            return self.value(tokens[at + 1 :])
        if symbol == "=":
            return self.value(tokens[at + 1 :]) if tokens[at] == "=" else ANY
        if symbol == "?":
            return self._choice(tokens[:at], split(tokens[at + 1 :], ":"))
        if symbol in ("&&", "||"):
            return self._logic(tokens, symbol)
        return self._binary(tokens[:at], symbol, tokens[at + 1 :])

    def _operand(self, tokens: Tokens) -> Range:
        first, rest = tokens[0], tokens[1:]
        if not rest:
            return self._name(first)
        if first == "!":
            truth = self.truth(rest)
            return _OF_TRUTH[None if truth is None else not truth]
        if first in ("-", "+", "~"):
            low, high = inner = self.value(rest)
            return {"-": Range(-high, -low), "+": inner, "~": Range(-high - 1, -low - 1)}[first]
        if first == "{" and list(rest[-2:]) == [";", "}"]:  # `({ ...; value; })`
            return self.value(split(rest[:-2], ";")[-1])
        if first == "&" and len(rest) == 1:
            return Range(1, inf)
        if first == "(":
            return self._cast(tokens)
        if first == "sizeof":
            size = _SIZES.get(" ".join(unwrapped(rest)))
            return Range(size, size) if size else Range(4, 8) if "long" in rest else Range(1, inf)
        if first in _DEFINED and len(name := unwrapped(rest)) == 1:
            known = self.defined(name[0])
            return _OF_TRUTH[known if first == "defined" or not known else None]
        return self._call(first, rest)

    def _name(self, name: str) -> Range:
        if number := _NUMBER.fullmatch(name):
            digits = number[1]
            value = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
            return Range(value, value)
        if known := self.constants.get(name) or _KNOWN.get(name):
            return known
        if name[0] == '"' or (name.isupper() and re.fullmatch(_POSITIVE_NAME, name)):
            return Range(1, inf)
        return FALSE if self.preprocessor and self.defined(name) is False else ANY

    def _cast(self, tokens: Tokens) -> Range:
        close = closing(tokens, 0)
        kind = " ".join(tokens[1:close])
        if not _TYPE.fullmatch(kind):
            return ANY
        inner = self.value(tokens[close + 1 :])
        if inner.low >= 0 and inner.high < 128:
            return inner
        return Range(0, inf) if re.match(r"unsigned|u\d|size_t", kind) else ANY

    def _call(self, name: str, rest: Tokens) -> Range:
        if rest[0] != "(" or closing(rest, 0) != len(rest) - 1:
            return ANY
        if name in _TRANSPARENT:
            keeps_value = name in ("READ_ONCE", "data_race")
            return self.value(rest) if keeps_value else _OF_TRUTH[self.truth(rest)]
        if name in ("BIT", "BIT_ULL"):
            low, high = self.value(rest)
            if 0 <= low == high < 64:
                return Range(2**low, 2**low)
        if name in _POSITIVE_CALLS:
            return POSITIVE
        if name in ("min", "max"):
            lows, highs = zip(*map(self.value, split(rest[1:-1], ",")), strict=True)
            pick = min if name == "min" else max
            return Range(pick(lows), pick(highs))
        if name in ("IS_ERR", "IS_ERR_OR_NULL") and self.value(rest) == FALSE:
            return FALSE if name == "IS_ERR" else TRUE
        if name == "__builtin_expect":
            return self.value(split(rest[1:-1], ",")[0])
        if name == "KERNEL_VERSION":
            major = self.value(split(rest[1:-1], ",")[0])
            return Range(major.low * 65536, major.high * 65536 + 65535)
        return self.constants.get(f"{name}()", ANY)

    def _choice(self, condition: Tokens, arms: list[Tokens]) -> Range:
        if len(arms) != 2:
            return ANY
        yes, no = self.value(arms[0] or condition), self.value(arms[1])
        either = Range(min(yes.low, no.low), max(yes.high, no.high))
        return {True: yes, False: no, None: either}[self.truth(condition)]

    def _logic(self, tokens: Tokens, symbol: str) -> Range:
        decisive = symbol == "||"
        terms = list(_terms(tokens, symbol))
        truths = [self.truth(term) for term in terms]
        if decisive in truths or self._contradict(terms, negated=decisive):
            return _OF_TRUTH[decisive]
        return EITHER if None in truths else _OF_TRUTH[not decisive]

    def _contradict(self, terms: list[Tokens], negated: bool) -> bool:
        """Whether the terms cannot all hold, as in `x && !x` or `n > 5 && n < 3`."""
        bounds: dict[str, Range] = {}
        claims = set()
        for term in filter(_repeatable, terms):
            left, symbol, right = _claim(term, negated)
            low, high = self.value(right)
            subject, other = " ".join(left), str(low) if low == high else " ".join(right)
            claims.add((subject, symbol, other))
            allowed = {"==": (low, high), "<": (-inf, high - 1), "<=": (-inf, high)}
            allowed |= {">": (low + 1, inf), ">=": (low, inf), "!=": ANY}
            known = bounds.get(subject, ANY)
            low, high = max(known.low, allowed[symbol][0]), min(known.high, allowed[symbol][1])
            bounds[subject] = Range(low, high)
            if low > high or (subject, _OPPOSITE[symbol], other) in claims:
                return True
        return False

    def _binary(self, left: Tokens, symbol: str, right: Tokens) -> Range:
        if list(unwrapped(left)) == list(unwrapped(right)) and _repeatable(left):
            if symbol in ("!=", "<", ">", "-", "^"):
                return FALSE
            if symbol in ("==", "<=", ">="):
                return TRUE
        a, b = self.value(left), self.value(right)
        if symbol in _OPPOSITE:
            if Range(0, inf) in (a, b) and min(a.high, b.high) < 0:
                return EITHER  # beside an unsigned value, a negative one is large
            return _OF_TRUTH[_compare(a, symbol, b)]
        if symbol in ("&", "*") and FALSE in (a, b):
            return FALSE
        if a.low == a.high and b.low == b.high and (b.low > 0 or symbol in "|^&+-*"):
            result = _ARITHMETIC[symbol](int(a.low), int(b.low))
            return Range(result, result) if abs(result) < 2**64 else ANY
        if symbol in ("+", "*") and min(a.low, b.low) > 0:
            return POSITIVE
        return FALSE if symbol == "%" and b == TRUE else ANY


def unwrapped(tokens: Tokens) -> Tokens:
    """Return the tokens without the parentheses that enclose them all."""
    while tokens and tokens[0] == "(" and closing(tokens, 0) == len(tokens) - 1:
        tokens = tokens[1:-1]
    return tokens


def closing(tokens: Tokens, opening: int) -> int:
    """Return the index at which the bracket at `opening` closes; past the end if it does not."""
    depth = 0
    for at in range(opening, len(tokens)):
        depth += (tokens[at] in "([{") - (tokens[at] in ")]}")
        if not depth:
            return at
    return len(tokens)


def split(tokens: Tokens, separator: str) -> list[Tokens]:
    """Cut the tokens at each `separator` that is outside all brackets."""
    cuts = [-1, *(at for at, token in _outermost(tokens) if token == separator), len(tokens)]
    return [tokens[start + 1 : end] for start, end in pairwise(cuts)]


def _outermost(tokens: Tokens) -> Iterator[tuple[int, str]]:
    depth = 0
    for at, token in enumerate(tokens):
        depth += (token in "([{") - (token in ")]}")
        if not depth:
            yield at, token


def _loosest(tokens: Tokens) -> tuple[int, str] | None:
    """Return the index and symbol of the operator applied last. Any assignment is given as `=`."""
    best: tuple[float, int, str] | None = None
    for at, token in _outermost(tokens):
        assigns = token.endswith("=") and token not in _OPPOSITE
        level = 0.5 if assigns else _LEVEL_OF.get(token)
        if level is None or not at or not re.match(r"[\w)\]'\"]|\+\+|--", tokens[at - 1]):
            continue
        if not best or level < best[0] or (level == best[0] and token != "?" and not assigns):
            best = (level, at, "=" if assigns else token)
    return best[1:] if best else None


def _terms(tokens: Tokens, symbol: str) -> Iterator[Tokens]:
    for term in map(unwrapped, split(tokens, symbol)):
        found = _loosest(term)
        yield from _terms(term, symbol) if found and found[1] == symbol else [term]


def _claim(term: Tokens, negated: bool) -> tuple[Tokens, str, Tokens]:
    """Return a condition, or its opposite, as a comparison: left side, operator, right side."""
    term = unwrapped(term)
    found = _loosest(term)
    if not found and term and term[0] == "!":
        return _claim(term[1:], not negated)
    left, symbol, right = term, "!=", ("0",)
    if found and found[1] in _OPPOSITE:
        return term[: found[0]], _OPPOSITE[found[1]] if negated else found[1], term[found[0] + 1 :]
    return left, _OPPOSITE[symbol] if negated else symbol, right


def _repeatable(tokens: Tokens) -> bool:
    """Whether it gives the same value twice: it calls nothing and changes nothing."""
    pairs = pairwise(tokens)
    pure = (*_DEFINED, "sizeof", "BIT", "BIT_ULL")
    calls = any(b == "(" and a.isidentifier() and a not in pure for a, b in pairs)
    return not calls and not {"++", "--", "="} & set(tokens)


def _compare(a: Range, symbol: str, b: Range) -> bool | None:
    if symbol in ("!=", ">=", "<="):
        opposite = _compare(a, _OPPOSITE[symbol], b)
        return None if opposite is None else not opposite
    if symbol == ">":
        return _compare(b, "<", a)
    if symbol == "<":
        return True if a.high < b.low else False if a.low >= b.high else None
    if a.high < b.low or b.high < a.low:
        return False
    return True if a.low == a.high == b.low == b.high else None
