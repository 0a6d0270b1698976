"""What a patch tells of the names that it brings in."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from khtui.guards.change import Change, DiffLine, File, code_of, continued
from khtui.guards.tree import UnchangedTree, fits
from khtui.guards.values import ANY, Range, Scope, closing

_ALWAYS = ("__KERNEL__", "__GNUC__", "__STDC__", "__LINE__")
_NEVER = r"CONFIG_BROKEN|_*(WIN32|WIN64|MSC_VER|APPLE|FreeBSD)_*"
# What the compiler or Kbuild sets, and options that every kernel has.
_FROM_OUTSIDE = (
    r"__(?!NEVER|UNDEF|DISABLED|UNUSED)\w+|_[A-Z]\w+|MODULE|DEBUG|VERBOSE_DEBUG"
    r"|CONFIG_(SMP|PM|PM_SLEEP|OF|ACPI|PCI|MMU|NUMA|64BIT|COMPAT|MODULES|PROC_FS|SYSFS|SYSCTL|NET"
    r"|DEBUG_FS|INET|IPV6|BLOCK|HOTPLUG_CPU|LOCKDEP|PREEMPT_RT|X86(_32|_64)?|ARM|ARM64|PPC64)"
)
_VARIABLE = re.compile(r" ((?:\w+ )+)(?:\* )*(\w+) (?:__\w+ )?(?:= ([^;,{]+) )?; ")
_FUNCTION = re.compile(r" (\w+) \( [^(){};]* \) \{ return ([^;]+) ; \}")
_ENUM = re.compile(r" enum (?:\w+ )?\{ (\w+) (?:= ([^,}]+) )?[,}]")
_NO_EFFECT = r"(do \{ \} while \( 0 \)|[(){}; ]|void|0|1|true|false|NULL)*"


@dataclass(frozen=True)
class Macro:
    """A #define that a hunk shows."""

    name: str
    takes_arguments: bool
    body: list[str]
    lines: list[DiffLine]
    is_fallback: bool
    """Whether it is under `#else`, so that the name has another meaning too."""

    @property
    def does_nothing(self) -> bool:
        balanced = self.body.count("{") == self.body.count("}")
        return balanced and bool(re.fullmatch(_NO_EFFECT, " ".join(self.body)))


def macros(lines: list[DiffLine]) -> Iterator[Macro]:
    for group in continued([line for line in lines if line.directive == "define"]):
        if len(group[0].tokens) > 2:
            name, *rest = [token for line in group for token in line.tokens][2:]
            takes_arguments = f"{name}(" in group[0].code
            body = rest[closing(rest, 0) + 1 :] if takes_arguments else rest
            yield Macro(name, takes_arguments, body, group, group[0].arm.word == "else")


class Names:
    """What the patch, and the tree if there is one, tell about macros, options and constants."""

    def __init__(self, change: Change, tree: UnchangedTree | None, symbols: set[str]) -> None:
        """`symbols` are the Kconfig symbols that the patch, or its series, defines."""
        self._change = change
        self._tree = tree
        self._symbols = symbols
        self._answers: dict[str, bool | None] = {}
        pieces = (piece for file in change.in_language("c") for piece in file.pieces)
        seen = [macro for piece in pieces for macro in macros(piece.new)]
        self._definitions = Counter(macro.name for macro in seen)
        self._definitions.update(macro.name for macro in seen if macro.is_fallback)
        self.macros = {
            macro.name: macro
            for macro in seen
            if self._definitions[macro.name] == 1 and not change.fresh.isdisjoint(macro.lines)
        }
        """The macros that the patch defines in only one way."""

    def scope(self, file: File) -> Scope:
        """Return an evaluator for `file`'s conditions that knows these names."""
        return Scope(self._constants, lambda name: self._defined(name, file))

    def is_unused(self, name: str) -> bool:
        """Whether the patch brings in this name, and mentions it nowhere else."""
        return self._change.added_words[name] == 1 and name not in self._change.old_words

    def exists(self, name: str, file: File) -> bool | None:
        """Whether anything can define this symbol; None when there is no tree to ask."""
        if re.fullmatch(_NEVER, name):
            return False
        symbol = name.removesuffix("_MODULE")
        if self._definitions[name] or self._symbols & {name, symbol}:
            return True
        if self._known_before(name) or re.fullmatch(_FROM_OUTSIDE, name):
            return True
        if name not in self._answers:
            self._answers[name] = self._ask_tree(name, file)
        return self._answers[name]

    def _ask_tree(self, name: str, file: File) -> bool | None:
        """Whether the tree defines `name`. Its "no" counts only if the patch fits the tree."""
        if not self._tree:
            return None
        answer = self._tree.defines(name, file.path)
        if answer is False and not fits(
            file.diff, self._tree.read(file.diff.old_path or file.path)
        ):
            return None
        return answer

    def _known_before(self, name: str) -> bool:
        words = self._change.old_words
        return name in words or f"D{name}" in self._change.added_words

    def _defined(self, name: str, file: File) -> bool | None:
        if name in _ALWAYS and not file.path.endswith(".h") and not file.path.startswith("tools/"):
            return True
        if name == "__cplusplus" and file.path.endswith(".c"):
            return False
        return False if self.exists(name, file) is False else None

    @cached_property
    def _constants(self) -> dict[str, Range]:
        """The names that the patch gives one fixed value, which a condition could hide behind."""
        known: dict[str, Range] = {}
        wanted = self._condition_words()
        definitions = [
            (f"{m.name}()" if m.takes_arguments else m.name, m.body) for m in self.macros.values()
        ]
        for file in self._change.in_language("c"):
            code = code_of(file.added)
            functions = _FUNCTION.findall(code) if "return" in code else []
            for name, body in functions:
                if name in wanted and self._defined_once(name):
                    definitions.append((f"{name}()", body.split()))
            definitions += [(name, body.split() or ["0"]) for name, body in _ENUM.findall(code)]
            definitions += self._unchanging_variables(file, wanted)
        for name, body in definitions:
            if (value := Scope(known).value(body)) != ANY:
                known[name] = value
        return known

    def _condition_words(self) -> set[str]:
        pieces = (piece for file in self._change.in_language("c") for piece in file.edits)
        lines = (line for piece in pieces for line in piece.new)
        return {token for line in lines if _tests(line) for token in line.tokens}

    def _defined_once(self, name: str) -> bool:
        """Whether the name is new and has one definition. A stub under `#else` is a second."""
        mentions = [line for line in self._change.added if name in line.tokens]
        return name not in self._change.old_words and sum(not _tests(m) for m in mentions) == 1

    def _unchanging_variables(
        self, file: File, wanted: set[str]
    ) -> Iterator[tuple[str, list[str]]]:
        """Yield each new variable among `wanted` that nothing writes, with its value."""
        for line in file.added:
            if not wanted.isdisjoint(line.tokens) and (found := _VARIABLE.fullmatch(line.text)):
                kind, name, value = found.groups()
                if (value or "static" in kind) and self._defined_once(name):
                    written = rf"& {name} | {name} (\S*(?<![=!<>])=|\+\+|--) |(\+\+|--) {name} "
                    passed = rf"\w (?<!if )(?<!while )(?<!likely )(?<!ONCE )\( [^;]*\b{name} "
                    uses = (
                        use.text for use in file.added if use is not line and name in use.tokens
                    )
                    if not any(re.search(f"(?<!&){written}|{passed}", use) for use in uses):
                        yield name, value.split() if value else ["0"]


def _tests(line: DiffLine) -> bool:
    """Whether the line holds a condition."""
    return not {"if", "while", "elif", "switch", "&&", "||"}.isdisjoint(line.tokens)
