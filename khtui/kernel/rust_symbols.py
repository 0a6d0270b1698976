"""Rust's v0 symbol names, read as far as the path of the function."""

import re

_NAME = re.compile(r"(?:s[0-9a-zA-Z]*_)?(0|[1-9]\d{0,3})_?")
_NUMBER = re.compile(r"([0-9a-zA-Z]{0,6})_")
_DISAMBIGUATOR = re.compile(r"(?:s[0-9a-zA-Z]*_)?")
_LIFETIME = re.compile(r"(?:L[0-9a-zA-Z]*_)?")
_CONSTANT = re.compile(r"p|B[0-9a-zA-Z]*_|[a-z]n?[0-9a-f]*_")
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
# Back references may point at each other, so the work is bounded.
_MOST_STEPS = 200


def demangled(symbol: str) -> str:
    """Return a Rust symbol as `crate::Type::method`, and any other symbol as it is."""
    if not symbol.startswith("_R"):
        return symbol
    try:
        return "::".join(_Symbol(symbol[2:]).path()) or symbol
    except ValueError:
        return symbol


class _Symbol:
    def __init__(self, text: str) -> None:
        self._text, self._at, self._steps = text, 0, 0

    def path(self) -> list[str]:
        """Read the path of a function or a type; empty for a type that has no name."""
        self._steps += 1
        tag = self._text[self._at : self._at + 1]
        self._at += 1
        if not tag or self._steps > _MOST_STEPS:
            raise ValueError
        if tag == "C":
            return self._name()
        if tag == "N":
            self._at += 1  # the namespace
            return self.path() + self._name()
        if tag in "MXY":
            return self._implementation(tag)
        if tag == "B":
            return self._earlier()
        return [] if tag.islower() else self._compound(tag)

    def _implementation(self, tag: str) -> list[str]:
        module = []
        if tag != "Y":
            self._take(_DISAMBIGUATOR)
            module = self.path()
        owner = self.path()
        trait = self.path() if tag != "M" else []
        return owner or module or trait

    def _compound(self, tag: str) -> list[str]:
        if tag in "IT":  # generic arguments, or a tuple's members
            generic = self.path() if tag == "I" else []
            while not self._text.startswith("E", self._at):
                if not self._take(_LIFETIME)[0]:
                    self.path()
            self._at += 1
            return generic
        if tag not in "RQPOSAK":
            raise ValueError
        self._take(_LIFETIME)
        inner = self.path() if tag != "K" else []
        if tag in "AK":
            self._take(_CONSTANT)
        return inner

    def _earlier(self) -> list[str]:
        digits = self._take(_NUMBER)[1]
        number = sum(_DIGITS.index(each) * 62**at for at, each in enumerate(reversed(digits)))
        after, self._at = self._at, number + 1 if digits else 0
        found = self.path()
        self._at = after
        return found

    def _name(self) -> list[str]:
        length = int(self._take(_NAME)[1])
        self._at += length
        if self._at > len(self._text):
            raise ValueError
        return [self._text[self._at - length : self._at]] if length else []

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        found = pattern.match(self._text, self._at)
        if not found:
            raise ValueError
        self._at = found.end()
        return found
