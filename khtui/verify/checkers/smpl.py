"""Joining Coccinelle scripts, since starting spatch costs far more than most scripts do."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from khtui.kernel.conditions import kconfig_condition

MARK = "khtui script: "
"""Starts the line that a joined script prints before each part's findings."""
_MODES = {"report": "y", "patch": "n", "context": "n", "org": "n"}
_RULE = re.compile(r"^[ \t]*@([^@\n]*|[^@\n]*depends on[^@]*)@(.*?)@@", re.M | re.S)
_INHERITED = re.compile(r"(?<![\w.])\w+(?=\.)")
_WORD = re.compile(r"\w+")
_DECLARES = re.compile(r"^(typedef|symbol|\w+ name) ", re.M)
_VIRTUAL = re.compile(r"^virtual\s+(.*)$", re.M)
_HEADER_WORDS = {"depends", "extends", "exists", "forall", "disable", "using", "expression"}
_UNJOINABLE = re.compile(r"@\s*finalize\s*:|:\s*ocaml|^using |^#include", re.M)
_OPERATORS = str.maketrans({"{": "(", "}": ")", ";": " && ", ",": " || "})
_PYTHON_GLOBAL = re.compile(r"^(?:def (\w+)|(\w+) *=)", re.M)


@dataclass(frozen=True)
class Script:
    name: str
    text: str

    @cached_property
    def options(self) -> tuple[str, ...]:
        """Its options for spatch, without those that do not matter for a single file."""
        words = " ".join(re.findall(r"Options:([^:\n]*)", self.text)).split()
        return tuple(word for word in words if word not in ("--include-headers", "--very-quiet"))

    @property
    def requires(self) -> tuple[int, ...]:
        found = re.search(r"Requires:\s*([\d.]+)", self.text)
        return version_numbers(found[1]) if found else ()

    @property
    def reports(self) -> bool:
        return "report" in " ".join(_VIRTUAL.findall(self.text)).replace(",", " ").split()

    @cached_property
    def family(self) -> object:
        """A key that is equal for scripts that behave the same joined as they do apart."""
        if _UNJOINABLE.search(self.text):
            return self.name
        # One `*` line turns the whole run into a search, which changes how `...` matches.
        starred = any(
            re.search(r"^\*", body, re.M) for header, _, body in self._rules if _live(header)
        )
        return self.options, starred

    @property
    def must_be_last(self) -> bool:
        """Whether it throws matches away, and with them what later scripts would start from."""
        return "include_match" in self.text

    def renamed(self, prefix: str) -> str:
        """Return its text with the prefix on every rule's name and Python global."""
        rules = {name for header, _, _ in self._rules if (name := _rule_name(header))}
        setup = "".join(body for header, _, body in self._rules if "initialize" in header)
        python = {function or variable for function, variable in _PYTHON_GLOBAL.findall(setup)}

        def rename(pattern: re.Pattern[str], names: set[str], text: str) -> str:
            return pattern.sub(lambda word: prefix * (word[0] in names) + word[0], text)

        return "".join(
            f"@{rename(_WORD, rules, header)}@"
            f"{rename(_WORD, python, rename(_INHERITED, rules, declarations))}@@"
            f"{rename(_WORD, python, body) if 'python' in header else body}\n"
            for header, declarations, body in self._rules
        )

    @cached_property
    def _rules(self) -> list[tuple[str, str, str]]:
        parts = _RULE.split(self.text)
        return list(zip(parts[1::3], parts[2::3], parts[3::3], strict=True))


def one_script(scripts: Sequence[Script]) -> str:
    """Join the scripts into one, which prints MARK and each one's name as it comes to it."""
    if len(scripts) == 1:
        return f"{scripts[0].text}\n{_announcing(scripts[0])}"
    declared = " ".join(words for each in scripts for words in _VIRTUAL.findall(each.text))
    lines = [f"virtual {name}" for name in dict.fromkeys(re.findall(r"\w+", declared))]
    for number, script in enumerate(scripts):
        lines.append(_announcing(script))
        lines.append(script.renamed(f"s{number}_"))
    return "\n".join(lines)


def batches(scripts: Iterable[Script]) -> list[list[Script]]:
    """Group the scripts that can be joined, for as few runs of spatch as will do."""
    families: dict[object, list[Script]] = {}
    # A name that one script declares to be a type or an iterator stays so for those after it.
    for script in sorted(scripts, key=lambda s: (s.must_be_last, bool(_DECLARES.search(s.text)))):
        family = families.setdefault(script.family, [])
        if family and family[-1].must_be_last:
            families[script.name] = [script]
        else:
            family.append(script)
    return list(families.values())


def may_match(query: str, words: set[str]) -> bool:
    """Whether a file of these words meets spatch's query, in which `;` is and, and `,` is or."""
    text = _WORD.sub(lambda word: "y" if word[0] in words else "n", query)
    return not query or kconfig_condition(text.translate(_OPERATORS)).value({}) is not False


def version_numbers(text: str) -> tuple[int, ...]:
    found = re.search(r"\d+(?:\.\d+)+", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def _announcing(script: Script) -> str:
    return f"@script:python@\n@@\nprint({MARK + script.name!r})\n"


def _rule_name(header: str) -> str | None:
    words = re.sub(r"^\s*(script|initialize)\s*:\s*\w+", "", header).split()
    return words[0] if words and words[0] not in _HEADER_WORDS else None


def _live(header: str) -> bool:
    """Whether a rule with this header may apply in report mode."""
    found = re.search(
        r"depends on (.*?)(?=\b(?:exists|forall|disable|using|expression)\b|$)", header, re.S
    )
    if not found:
        return True
    text = re.sub(r"\w+", lambda word: _MODES.get(word[0], "$(rule)"), found[1])
    return kconfig_condition(text).value({}) is not False
