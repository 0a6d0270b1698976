"""Whether what one configuration compiled would link, from the objects before and after.

An object whose symbols are as they were links as it did. For each symbol that it has come to need
or define, the files that may bear on it are compiled, and their tables, ld and modpost decide.
What they leave open is kept for `kernels`, which links a whole one.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from khtui.code.parsing.c_lines import WORD
from khtui.core.phrases import phrase
from khtui.kernel.arch import Target
from khtui.kernel.conditions import ALWAYS, NEVER
from khtui.verify.change.survey import Survey
from khtui.verify.facts import Concluded, Examined
from khtui.verify.plan import symbols
from khtui.verify.plan.compiles import Build, Compiles
from khtui.verify.plan.configurations import everything, values_of
from khtui.verify.plan.placing import placed
from khtui.verify.record import Record, findings_in
from khtui.verify.report import Finding
from khtui.verify.steps import Cell, LinkObjects, Plan, Reading, Symbols, Unit

_CANDIDATES = 6
"""The most files compiled in search of one symbol. Past that, linking a kernel is quicker."""
_SMALL_MODULE = 24


@dataclass(frozen=True)
class Need:
    """A symbol that the file at `path` newly needs. `home` is its provider's file, if known."""

    path: str
    name: str
    build: Build = field(compare=False)
    home: str = ""


class Links:
    def __init__(self, survey: Survey, record: Record, compiles: Compiles) -> None:
        self._survey, self._record, self._compiles = survey, record, compiles
        self.lost: dict[str, tuple[str, Build]] = {}
        """Each symbol that a file no longer defines or exports as it did, with that file."""
        self.met: list[Need] = []
        self.open: list[Need] = []
        self.rivals: set[tuple[str, str]] = set()
        """Files that may define one name, and were not both built in."""
        self._homes_by_target: dict[Target, dict[str, str]] = {}

    def check(self, build: Build, *, whole: bool = False) -> Plan[None]:
        """Record the link faults of the objects that this build compiled.

        If a `whole` kernel will be linked anyway, only likely faults are sought, to fail sooner.
        """
        self._note_losses(build)
        units = {path: unit for path, unit in build.after.items() if unit.object}
        # One file's licence and imports serve its whole module.
        losers = (path for path, unit in units.items() if _lost_tags(build, path, unit))
        relinked = [member for path in losers for member in self.module_of(build, path)]
        units |= yield from self.units(build, relinked)
        needs: list[Need] = []
        for path, unit in (build.after | units).items():
            names = self._suspect_needs(unit, None if path in relinked else build.before.get(path))
            # One with rules of its own, as in a vDSO, is linked by those or not at all.
            (needs if unit.object else self.open).extend(Need(path, name, build) for name in names)
        partners = yield from self._rivals(build, units)
        if whole or self._survey.listing:
            needs = yield from self._out_of_reach(build, units)
        if needs:
            partners |= yield from self._settle(build, needs, units)
        old = {(p, u.object, u.module) for p, u in build.before.items() if not partners}
        changed = {p: u for p, u in units.items() if (p, u.object, u.module) not in old}
        if changed:
            yield from self._modpost(build, partners | changed)

    def units(self, build: Build, paths: Collection[str]) -> Plan[dict[str, Unit]]:
        """Compile further files in the build's configuration, as the change leaves them."""
        survey = self._survey
        found = {path: build.after[path] for path in paths if path in build.after}
        rest = [path for path in dict.fromkeys(paths) if path not in found]
        # The base's objects are remembered from one edit to the next.
        is_local = all(path.endswith(".c") for path in survey.changed_paths)
        same = [path for path in rest if is_local and path not in survey.changed_paths]
        for tree, some in ((survey.base, same), (survey.tree, [p for p in rest if p not in same])):
            if some:
                found |= yield from self._compiles.units(build.configuration, tree, some)
        return found

    def module_of(self, build: Build, path: str) -> list[str]:
        """Return the C files that this configuration links into one module with this one."""
        kbuild = self._survey.kbuild(build.configuration.target.srcarch)
        members = (each for built in kbuild.builds(path) for each in kbuild.same_module(built))
        wanted = (each for each in members if each.condition.value(build.values) is not False)
        return [path for each in wanted if self._survey.text(path := f"{each.stem}.c")]

    def homes_of(self, build: Build, names: Collection[str]) -> dict[str, list[str]]:
        """Map each symbol to the files built here that are likely to define it, best first."""
        survey, configuration = self._survey, build.configuration
        found = symbols.homes(survey, names, configuration.target.srcarch)
        for name in found.keys() & self._homes(build).keys():
            found[name].insert(0, self._homes(build)[name])
        return {name: self._built(build, paths) for name, paths in found.items()}

    def finding(self, need: Need, message: str) -> Finding:
        finding = Finding("L3", "link", "", 0, message, True, need.build.configuration.name)
        return placed(self._survey, finding, [need.path], need.name)

    def _homes(self, build: Build) -> dict[str, str]:
        """Return the file seen to define each symbol, in any build for this architecture."""
        return self._homes_by_target.setdefault(build.configuration.target, {})

    def _built(self, build: Build, paths: list[str]) -> list[str]:
        tree = self._survey.tree
        return list(self._compiles.objects_of(build.configuration, tree, build.values, paths))

    def _suspect_needs(self, unit: Unit, before: Unit | None) -> list[str]:
        old = before.symbols.needs if before and before.module == unit.module else {}
        return [
            name
            for name, lifetimes in sorted(unit.symbols.needs.items())
            if not symbols.SUPPLIED.match(name)
            and (name in self.lost or name not in old or not lifetimes <= old[name])
        ]

    def _out_of_reach(self, build: Build, units: Mapping[str, Unit]) -> Plan[list[Need]]:
        """Return the needs whose likely providers the change turned off or made modules."""
        survey, srcarch = self._survey, build.configuration.target.srcarch
        old = yield from values_of(survey, build.configuration, survey.base)
        wanted = {name for unit in units.values() for name in self._suspect_needs(unit, None)}
        homes = symbols.homes(survey, wanted, srcarch)

        def reaches(name: str, unit: Unit, values: Mapping[str, str]) -> bool:
            whens = map(survey.kbuild(srcarch).when, homes[name])
            levels = [when.bounds(values)[1] for when in whens if when != NEVER]
            unknown = 0 if symbols.never_defined(name) else 2
            return max(levels, default=unknown) >= (1 if unit.module else 2)

        return [
            Need(path, name, build)
            for path, unit in units.items()
            for name in sorted(wanted & unit.symbols.needs.keys())
            if not reaches(name, unit, build.values)
            and (path not in build.before or reaches(name, build.before[path], old))
        ]

    def _note_losses(self, build: Build) -> None:
        kbuild = self._survey.kbuild(build.configuration.target.srcarch)
        for path, before in build.before.items():
            if path in build.after and not build.after[path].compiler.finished:
                continue
            # It may have moved to a file that is built whenever this one is.
            alike = [u for p, u in build.after.items() if kbuild.when(p) == kbuild.when(path)]
            heirs = [unit.symbols for unit in alike if unit.module == before.module]
            for name in before.symbols.defines.keys() | before.symbols.exports.keys():
                if not any(_keeps(before.symbols, heir, name) for heir in heirs):
                    self._homes(build)[name] = path
                    if name not in self.lost or build.configuration.start == "allmodconfig":
                        self.lost[name] = path, build

    def _settle(
        self, build: Build, needs: list[Need], units: Mapping[str, Unit]
    ) -> Plan[dict[str, Unit]]:
        """Sort the needs into met, failed and open. Returns the units that meet them."""
        known, srcarch = dict(units), build.configuration.target.srcarch

        def unmet() -> set[str]:
            return {need.name for need in needs if not _provider(need, known)}

        homes = self.homes_of(build, unmet())
        for depth in (1, _CANDIDATES):
            likely = {path for name in unmet() for path in homes[name][:depth]}
            known |= yield from self.units(build, sorted(likely - known.keys()))
        yield from self._find_elsewhere(build, unmet() - self._homes(build).keys())
        problems = {need.name for need in needs if self._problem(need, known, srcarch)}
        for name in sorted(unmet() - problems)[:_CANDIDATES]:
            pasters = self._built(build, symbols.pasters(self._survey, [name]))
            known |= yield from self.units(build, pasters[:_CANDIDATES])
        cell, found = Cell("L3", "link", build.configuration.name), []
        broken = {path for path, unit in known.items() if not unit.compiler.finished}
        for need in needs:
            if home := _provider(need, known):
                self._homes(build).setdefault(need.name, home)
                self.met.append(Need(need.path, need.name, build, home))
            elif failed := [path for path in homes[need.name] if path in broken]:
                self._record.gap(
                    "{0} does not compile, so nothing was linked with it.", failed[0], cell=cell
                )
            elif problem := self._problem(need, known, srcarch):
                found.append(self.finding(need, problem))
            else:
                self.open.append(need)
        self._record.add(Concluded(cell, found))
        self._compiles.broken |= bool(found)
        return {home: known[home] for need in needs if (home := _provider(need, known))}

    def _find_elsewhere(self, build: Build, names: set[str]) -> Plan[None]:
        """Look in allmodconfig for the symbols' providers that this configuration leaves out."""
        target = build.configuration.target
        homes = symbols.homes(self._survey, names, target.srcarch).values()
        unbuilt = {paths[0] for paths in homes if paths and not self._built(build, paths)}
        if unbuilt and build.configuration != everything(target):
            units = yield from self._compiles.units(everything(target), self._survey.tree, unbuilt)
            for path, unit in units.items():
                self._homes(build).update(dict.fromkeys(names & unit.symbols.defines.keys(), path))

    def _problem(self, need: Need, known: Mapping[str, Unit], srcarch: str) -> str:
        """Return why the need cannot be met, if the symbol tables show that."""
        name, module = need.name, known[need.path].module
        if home := next((p for p, unit in known.items() if name in unit.symbols.defines), ""):
            if module:
                return phrase(
                    "{0} is not exported by {1}, so the module {2} cannot use it",
                    name,
                    home,
                    module,
                )
            return phrase(
                "undefined reference to {0}: this is built in, and {1} is a module", name, home
            )
        if reason := symbols.never_defined(name):
            return phrase("{0} is undefined: {1}", name, reason)
        if name in self.lost:
            return phrase(
                "undefined reference to {0}: {1} no longer defines it", name, self.lost[name][0]
            )
        if home := self._homes(need.build).get(name, ""):
            when = symbols.provided_when(self._survey, name, home, srcarch)
            needs = phrase(", which needs {0}", when) if when not in (ALWAYS, NEVER) else ""
            return phrase(
                "undefined reference to {0}: not built here from {1}{2}", name, home, needs
            )
        return ""

    def _rivals(self, build: Build, units: Mapping[str, Unit]) -> Plan[dict[str, Unit]]:
        """Return the other files that define a symbol which these units newly define."""
        gained = {
            name: path
            for path, unit in units.items()
            for name in _strong(unit) - _strong(build.before.get(path), unit.module)
        }
        found: dict[str, Unit] = {}
        srcarch = build.configuration.target.srcarch
        for name, paths in symbols.homes(self._survey, gained, srcarch).items():
            path, others = gained[name], [each for each in paths if each != gained[name]]
            compiled = yield from self.units(build, others[:_CANDIDATES])
            for other in others[:_CANDIDATES]:
                if other in compiled and name in _strong(compiled[other]):
                    found[other] = compiled[other]
                apart = other in found and (found[other].module or units[path].module)
                if apart or other not in compiled:
                    self.rivals.add((path, other))
        return found

    def _modpost(self, build: Build, units: dict[str, Unit]) -> Plan[None]:
        """Link the units and run modpost. A new complaint is checked with the whole module."""
        fact = yield from self._linked(build, units)
        if findings_in(fact, self._survey.files):
            for path in [path for path, unit in units.items() if unit.module]:
                rest = self.module_of(build, path)
                if len(rest) > _SMALL_MODULE:
                    rest = [each for each in rest if "MODULE_" in self._survey.text(each)]
                units = (yield from self.units(build, rest)) | units
            fact = yield from self._linked(build, units)
        self._compiles.broken |= bool(self._record.add(fact)) and not self._survey.listing

    def _linked(self, build: Build, units: Mapping[str, Unit]) -> Plan[Examined]:
        survey, configuration = self._survey, build.configuration
        paths = sorted(units, key=lambda path: path not in build.after)

        def place(finding: Finding) -> Finding:
            words = set(WORD.findall(finding.message))
            order = sorted(paths, key=lambda path: units[path].module not in words)
            return placed(survey, finding, order)

        def link(some: Iterable[Unit]) -> Plan[Reading]:
            if not (objects := [unit for unit in some if unit.object]):
                return Reading(True)
            reading = yield from LinkObjects(configuration, objects)
            return Reading(reading.finished, list(map(place, reading.findings)))

        after, before = (yield from link(units[path] for path in paths)), None
        if after.findings and not survey.listing:
            losers = {path for path, _ in self.lost.copy().values()}
            differ = [p for p in paths if p in build.after or p in survey.files or p in losers]
            unknown = [survey.old_path(path) for path in differ if path not in build.after]
            old = yield from self._compiles.units(configuration, survey.base, unknown)
            old |= {survey.old_path(path): unit for path, unit in build.before.items()}
            then = [old.get(survey.old_path(p)) if p in differ else units[p] for p in paths]
            before = yield from link(filter(None, then))
            before.finished &= all(unit.compiler.finished for unit in then if unit)
        return Examined(Cell("L3", "link", configuration.name), paths[0], after, before)


def _provider(need: Need, units: Mapping[str, Unit]) -> str:
    """Return a file whose object gives the symbol to the one that needs it; empty if none does."""
    module = units[need.path].module
    for path, unit in units.items():
        is_exported = need.name in unit.symbols.exports and path != need.path
        is_defined = need.name in unit.symbols.defines
        if (is_defined and unit.module == module) or (is_exported and (module or not unit.module)):
            return path
    return ""


def _keeps(old: Symbols, new: Symbols, name: str) -> bool:
    defined = name not in old.defines or new.defines.get(name) in ("", old.defines[name])
    return defined and (name not in old.exports or new.exports.get(name) == old.exports[name])


def _strong(unit: Unit | None, module: str | None = None) -> set[str]:
    """Return the unit's symbols that no other object may define; none if it was not in `module`."""
    if not unit or module not in (None, unit.module):
        return set()
    return {*unit.symbols.defines, *unit.symbols.exports} - unit.symbols.weak


def _lost_tags(build: Build, path: str, unit: Unit) -> bool:
    before = build.before.get(path)
    return bool(unit.module and before and before.symbols.tags - unit.symbols.tags)
