"""A partial link: the files that were built, and the few others that could clash with them.

The look of the source only chooses those partners. ld and modpost give the verdict.
"""

import re
from collections.abc import Collection, Iterator, Mapping

from khtui.kernel.conditions import nested_c_conditions
from khtui.kernel.paths import is_makefile
from khtui.verify.builds.compiler import Unit
from khtui.verify.change.csource import WORD, CSource
from khtui.verify.change.layout import Layout
from khtui.verify.context import Verification
from khtui.verify.host.object_tree import ObjectTree
from khtui.verify.linking import modpost
from khtui.verify.linking.definitions import Definition
from khtui.verify.linking.symbols import Symbols

# Complaints that another file of the module may answer, and the line that does.
_ANSWERS = {
    r"missing (?P<wanted>MODULE_\w+)\(\) in (?P<module>\S+)\.o": r"\b{}\s*\(",
    r"module (?P<module>\S+) uses symbol \S+ from namespace (?P<wanted>\w+)": (
        r'\bMODULE_IMPORT_NS\s*\(\s*"?{}\b'
    ),
}
# Complaints about using an export, which do not hold within the module that makes it.
_OF_AN_IMPORT = re.compile(
    r"module (?P<module>\S+?)(?:\.ko)? uses (?:GPL-only )?symbol '?(?P<name>\w+)"
)


class PartialLink:
    """For one configuration of one tree."""

    def __init__(
        self, verification: Verification, layout: Layout, objects: ObjectTree, symbols: Symbols
    ) -> None:
        self._verification = verification
        self._layout = layout
        self._objects = objects
        self._symbols = symbols
        self._regrouped = any(map(is_makefile, verification.changed_paths))
        """Files may have come into the build, or gone to another module."""

    def partners(self, units: Mapping[str, Unit]) -> list[str]:
        """Call this while the units' objects are still in the object tree."""
        found: set[str] = set()
        for path, unit in units.items():
            found.update(self._thrown_away(path, unit), self.rivals(path, unit))
            if unit.module:
                found.update(self._wrapping_exporters(path, unit), self._definers(path, unit))
        return sorted(found - units.keys())

    def rivals(self, path: str, unit: Unit) -> set[str]:
        """The other files that seem to define what this one has come to define."""
        names = {*unit.defines, *unit.exports}
        if not self._regrouped:
            names &= self._symbols.directory.gained
        known = self._symbols.known(names).values()
        return {each.path for found in known for each in found if not each.weak} - {path}

    def complaints(
        self, units: Mapping[str, Unit], partners: Mapping[str, Unit]
    ) -> tuple[list[str], bool]:
        """With whether modpost got through all the objects."""
        linked = {path: unit for path, unit in {**partners, **units}.items() if unit.object}
        if not linked:
            return [], True
        inside = {name for unit in linked.values() for name in unit.exports}
        needs = {name for unit in units.values() if unit.module for name in unit.needs}
        # Older kernels' modpost has neither option.
        options = re.findall(r",(-[MW])\)", self._layout.text("scripts/Makefile.modpost"))
        outside = self._symbols.exports(needs - inside)
        said, finished = modpost.complaints(
            self._verification, self._objects, linked.values(), outside, options
        )
        said = [each for each in said if not self._is_within_module(each, linked, outside)]
        return [each for each in said if not self._is_answered(each, units, linked)], finished

    def _definers(self, path: str, unit: Unit) -> Iterator[str]:
        """The files that may define what this one only exports."""
        for name in set(unit.exports).intersection(unit.needs):
            yield from set(self._symbols.homes(name)) - {path} or (
                member
                for member in self._symbols.same_module(path)
                if name in WORD.findall(self._layout.text(member))
            )

    def _thrown_away(self, path: str, unit: Unit) -> Iterator[str]:
        """The homes of the __init and __exit symbols that it refers to from other sections."""
        declared = self._symbols.directory.declared_sections
        homes = [
            (name, each.path, section)
            for name, found in self._symbols.known(unit.needs).items()
            for each in found
            if (section := each.section or declared.get(name))
            and not each.exported
            and (path in self._verification.files or self._is_touched(name, each.path))
        ]
        if homes:
            used_from = modpost.sections_using(self._verification, self._objects, unit)
            yield from (home for name, home, section in homes if used_from[name] - {section})

    def _wrapping_exporters(self, path: str, unit: Unit) -> Iterator[str]:
        """Those whose own macro may put an export in a namespace."""
        file = self._verification.files.get(path)
        anew = self._regrouped or "MODULE_IMPORT_NS" in self._verification.changed_text
        old_words = set(WORD.findall(file.old_text)) if file else set(unit.needs)
        for name, found in self._symbols.known(unit.needs).items():
            for each in found:
                if each.wrapped and (
                    anew or name not in old_words or self._is_touched(name, each.path)
                ):
                    yield each.path

    def _is_touched(self, name: str, home: str) -> bool:
        return home in self._verification.files or name in self._verification.changed_text

    def _is_within_module(
        self, complaint: str, linked: Mapping[str, Unit], outside: Mapping[str, Definition]
    ) -> bool:
        if not (use := _OF_AN_IMPORT.search(complaint)) or use["name"] not in outside:
            return False
        members = self._symbols.same_module(outside[use["name"]].path)
        return any(p in members for p in linked if modpost.module_of(linked[p]) == use["module"])

    def _is_answered(
        self, complaint: str, units: Mapping[str, Unit], linked: Collection[str]
    ) -> bool:
        for question, answer in _ANSWERS.items():
            if asked := re.match(question, complaint):
                own = [p for p, unit in units.items() if modpost.module_of(unit) == asked["module"]]
                if not own:
                    return True  # a partner's module, of which this is too little to judge
                rest = [path for path in self._symbols.same_module(own[0]) if path not in linked]
                line = re.compile(answer.format(asked["wanted"]))
                return any(self._holds(path, line) for path in rest)
        return False

    def _holds(self, path: str, pattern: re.Pattern[str]) -> bool:
        text = self._layout.text(path, self._symbols.tree)
        if "MODULE_" not in text or not pattern.search(text):
            return False
        source = CSource(text)
        arms = (source.branches[n] for n, line in enumerate(source.lines) if pattern.search(line))
        values = self._symbols.values
        return any(nested_c_conditions(a.conditions()).value(values) is not False for a in arms)
