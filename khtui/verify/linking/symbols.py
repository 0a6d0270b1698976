"""What the linker and modpost would say about an object, without linking a kernel.

Most symbols are settled by reading the Makefiles. For one that is in doubt, the files that seem
to define it are compiled, and their symbol tables decide.
"""

import re
from collections.abc import Callable, Collection, Mapping

from khtui.kernel.arch import arch_of
from khtui.kernel.conditions import ALWAYS, NEVER, Condition, c_condition, nested_c_conditions
from khtui.kernel.kbuild import Kbuild
from khtui.verify.builds.compiler import Unit
from khtui.verify.change.csource import without_comments
from khtui.verify.change.files import ChangedFile
from khtui.verify.linking.definitions import Definition, Definitions
from khtui.verify.report import Finding

# The compiler, the linker script or the tracing macros supply these.
_SUPPLIED = re.compile(
    r"__(asan|hwasan|ubsan|tsan|msan|sanitizer|gcov|x86|SCT_|SCK_|tracepoint|traceiter|kcfi|"
    r"stack_chk|ref_stack_chk|start|stop|this|fentry)_|_?mcount$|_GLOBAL_OFFSET_TABLE_$|.*\W"
)
_DIVISION = re.compile(r"__(u?(div|mod|divmod)[dt]i[34]|aeabi_u?ldivmod)$")
_REFUSAL = re.compile(r"__bad_\w+$|\w+_(wrong_size|called_with_bad_\w+)$")
"""Left undefined on purpose, so that a wrong argument fails to link."""
_FLOATING = re.compile(r"__(\w+[sdx]f[23]?|\w+[sdx]f[sd]i|aeabi_([fd]\w+|\w+2[fd]))$")


class Linker:
    """For one configuration of one tree."""

    def __init__(
        self, definitions: Definitions, kbuild: Kbuild, tree: str, values: Mapping[str, str]
    ) -> None:
        self._definitions = definitions
        self._kbuild = kbuild
        self._tree = tree
        self._values = values

    def doubts(self, units: Mapping[str, Unit]) -> dict[str, set[str]]:
        """For each file, the symbols that do not seem to be within its reach."""
        needs = {
            path: [name for name in unit.needs if not _SUPPLIED.match(name)]
            for path, unit in units.items()
        }
        known = self._known({name for names in needs.values() for name in names})
        return {
            path: {
                name
                for name in names
                if not any(self._reaches(path, units[path], each) for each in known[name])
            }
            for path, names in needs.items()
        }

    def provided_when(self, name: str) -> Condition:
        """The condition under which some file defines the symbol."""
        result = NEVER
        for definition in self._known([name])[name]:
            inner = nested_c_conditions(definition.conditions)
            for built in self._kbuild.builds(definition.path):
                result |= built.condition & inner
        return result

    def problem(
        self, unit: Unit, name: str, build: Callable[[Collection[str]], Mapping[str, Unit]]
    ) -> str | None:
        """Why the symbol cannot be linked; "" when it has no known home, None when it can."""
        paths = sorted({definition.path for definition in self._known([name])[name]})
        if _DIVISION.match(name) and not paths:
            return f"{name} is undefined: 64-bit division needs div_u64() or div64_u64() here"
        if _FLOATING.match(name) and not paths:
            return f"{name} is undefined: the kernel has no floating point"
        if _REFUSAL.match(name) and not paths:
            return f"{name} is undefined: a macro refuses its argument, such as too long a delay"
        if not paths:
            return ""
        others = build(paths)
        if any(other.state == "failed" for other in others.values()):
            return None  # its own errors are reported, or were there before
        homes = {path: other for path, other in others.items() if name in other.defines}
        if not homes:
            when = self.provided_when(name)
            needs = f", which needs {when}" if when not in (ALWAYS, NEVER) else ""
            return f"undefined reference to {name}: not built here from {paths[0]}{needs}"
        modules = {other.module for other in homes.values()}
        if unit.module in modules:
            return None
        if not unit.module:
            return f"undefined reference to {name}: this is built in, and {min(homes)} is a module"
        if any(name in other.exports for other in others.values()):
            return None
        return f"{name} is not exported by {min(homes)}, so the module {unit.module} cannot use it"

    def _known(self, names: Collection[str]) -> dict[str, list[Definition]]:
        return {
            name: [each for each in found if arch_of(each.path) in (None, self._kbuild.srcarch)]
            for name, found in self._definitions.of(self._tree, names).items()
        }

    def _reaches(self, path: str, unit: Unit, definition: Definition) -> bool:
        if any(c_condition(text).value(self._values) is False for text in definition.conditions):
            return False
        ways = self._kbuild.builds(definition.path)
        if not ways:  # another file includes it
            return definition.exported or not unit.module
        own = {built.module for built in self._kbuild.builds(path)}
        for built in ways:
            level = built.condition.bounds(self._values)[1]
            if level and (built.module in own or (definition.exported and unit.module)):
                return True
            if level == 2 and not unit.module:
                return True
        return False


def link_finding(
    path: str, file: ChangedFile | None, text: str, name: str, message: str
) -> Finding:
    """At the line most likely to have brought the symbol in."""
    lines = without_comments(text).split("\n")
    added = sorted(file.added) if file else []
    sign = r"[\w)\]]\s*[/%]=?\s*[\w(]" if _DIVISION.match(name) else re.escape(name.strip("_"))
    candidates = [*added, *([] if _DIVISION.match(name) else range(1, len(lines) + 1))]
    fitting = (
        n for n in candidates if re.search(sign, lines[n - 1]) and "#include" not in lines[n - 1]
    )
    return Finding("L3", "link", path, next(fitting, added[0] if added else 0), message)
