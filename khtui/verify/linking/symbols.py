"""Whether an object's undefined symbols are within its reach, without linking a kernel.

Most are settled by reading the Makefiles. For one that is in doubt, the files that seem to define
it are compiled, and their symbol tables decide.
"""

import re
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from khtui.kernel.arch import arch_of
from khtui.kernel.conditions import ALWAYS, NEVER, Condition, any_of, nested_c_conditions
from khtui.kernel.kbuild import Kbuild
from khtui.verify.builds.compiler import Unit
from khtui.verify.linking import tracepoints
from khtui.verify.linking.definitions import Definition, default_namespace
from khtui.verify.linking.directory import SymbolDirectory

# The compiler or the linker script supplies these, or they come with a tracepoint's own symbol.
_SUPPLIED = re.compile(
    r"__(asan|hwasan|ubsan|tsan|msan|sanitizer|gcov|x86|SCT_|SCK_|traceiter|kcfi|stack_chk|"
    r"ref_stack_chk|start|stop|this|fentry)_|_?mcount$|_GLOBAL_OFFSET_TABLE_$|.*\W"
)
DIVISION = re.compile(r"__(u?(div|mod|divmod)[dt]i[34]|aeabi_u?ldivmod)$")
_REFUSAL = re.compile(r"__bad_\w+$|\w+_(wrong_size|called_with_bad_\w+)$")
"""Left undefined on purpose, so that a wrong argument fails to link."""
_FLOATING = re.compile(r"__(\w+[sdx]f[23]?|\w+[sdx]f[sd]i|aeabi_([fd]\w+|\w+2[fd]))$")


def as_written(symbol: str) -> str:
    """The word that a source file is likely to use it by."""
    return symbol.replace(tracepoints.PREFIX, "trace_").strip("_")


def never_defined(name: str) -> str:
    """Why the kernel leaves this symbol undefined on purpose; "" if it does not."""
    reasons = {
        DIVISION: "64-bit division needs div_u64() or div64_u64() here",
        _FLOATING: "the kernel has no floating point",
        _REFUSAL: "a macro refuses its argument, such as too long a delay",
    }
    return next((f"{name} is undefined: {why}" for p, why in reasons.items() if p.match(name)), "")


class Symbols:
    """For one configuration of one tree."""

    def __init__(
        self, directory: SymbolDirectory, kbuild: Kbuild, tree: str, values: Mapping[str, str]
    ) -> None:
        self.directory = directory
        self.kbuild = kbuild
        self.tree = tree
        self.values = values

    def known(self, names: Collection[str]) -> dict[str, list[Definition]]:
        """This architecture's definitions, whether configured or not."""
        wanted = [name for name in names if not _SUPPLIED.match(name)]
        return {
            name: [each for each in found if arch_of(each.path) in (None, self.kbuild.srcarch)]
            for name, found in self.directory.of(self.tree, wanted).items()
        }

    def doubts(self, units: Mapping[str, Unit]) -> dict[str, set[str]]:
        """For each file, the symbols that do not seem to be within its reach."""
        known = self.known({name for unit in units.values() for name in unit.needs})
        return {
            path: {
                name
                for name in known.keys() & unit.needs
                # What a file needs it does not define, though it may export it.
                if not any(e.path != path and self._reaches(path, unit, e) for e in known[name])
            }
            for path, unit in units.items()
        }

    def provided_when(self, name: str) -> Condition:
        """The condition under which some file defines the symbol."""
        return any_of(
            built.condition & nested_c_conditions(definition.conditions)
            for definition in self.known([name]).get(name, [])
            for built in self.kbuild.builds(definition.path)
        )

    def exports(self, names: Collection[str]) -> dict[str, Definition]:
        """How this configuration exports them, as far as the source says so plainly."""
        found = {}
        for name, definitions in self.known(names).items():
            for each in definitions:
                if each.exported and self._is_compiled(each):
                    flags = " ".join(self.kbuild.flags(each.path))
                    namespace = each.namespace or default_namespace(flags)
                    found[name] = replace(each, namespace=namespace)
        return found

    def is_modular(self, path: str) -> bool:
        return any(
            built.condition.bounds(self.values)[1] == 1 for built in self.kbuild.builds(path)
        )

    def same_module(self, path: str) -> list[str]:
        """The C files of its module in this configuration."""
        return [
            f"{member.stem}.c"
            for built in self.kbuild.builds(path)
            for member in self.kbuild.same_module(built)
            if member.condition.value(self.values) is not False
        ]

    def homes(self, name: str) -> list[str]:
        """The files that seem to define or export it."""
        return sorted({definition.path for definition in self.known([name]).get(name, [])})

    def problem(self, unit: Unit, name: str, others: Mapping[str, Unit]) -> str | None:
        """Why the symbol cannot be linked, given the files that may define it."""
        homes = {path: other for path, other in others.items() if name in other.defines}
        if not homes:
            when = self.provided_when(name)
            needs = f", which needs {when}" if when not in (ALWAYS, NEVER) else ""
            return f"undefined reference to {name}: not built here from {min(others)}{needs}"
        modules = {other.module for other in homes.values()}
        if unit.module in modules:
            return None
        if not unit.module:
            return f"undefined reference to {name}: this is built in, and {min(homes)} is a module"
        if any(name in other.exports for other in others.values()):
            return None
        return f"{name} is not exported by {min(homes)}, so the module {unit.module} cannot use it"

    def _is_compiled(self, definition: Definition) -> bool:
        ways = [built.condition for built in self.kbuild.builds(definition.path)] or [ALWAYS]
        when = any_of(ways) & nested_c_conditions(definition.conditions)
        return when.value(self.values) is not False

    def _reaches(self, path: str, unit: Unit, definition: Definition) -> bool:
        if not self._is_compiled(definition):
            return False
        ways = self.kbuild.builds(definition.path)
        if not ways:  # another file includes it
            return definition.exported or not unit.module
        own = {built.module for built in self.kbuild.builds(path)}
        for built in ways:
            level = built.condition.bounds(self.values)[1]
            if level and (built.module in own or (definition.exported and unit.module)):
                return True
            if level == 2 and not unit.module:
                return True
        return False
