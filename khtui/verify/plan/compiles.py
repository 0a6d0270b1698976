"""Compiling some files in one configuration, after the change and before it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from khtui.core.phrases import phrase
from khtui.kernel.paths import is_kconfig
from khtui.verify.change.coverage import Coverage
from khtui.verify.change.survey import Survey
from khtui.verify.facts import Examined, Gap, Silent
from khtui.verify.findings import is_error
from khtui.verify.plan import known_faults
from khtui.verify.plan.configurations import kconfig_findings, values_of
from khtui.verify.record import Record
from khtui.verify.steps import Cell, Compile, Configuration, Configure, Plan, Reading, Seen, Unit


@dataclass
class Build:
    """The files that one configuration built, on both sides, by their present paths."""

    configuration: Configuration
    values: dict[str, str] = field(default_factory=dict)
    after: dict[str, Unit] = field(default_factory=dict)
    before: dict[str, Unit] = field(default_factory=dict)
    seen: Seen = field(default_factory=Seen)


class Compiles:
    def __init__(self, survey: Survey, record: Record, coverage: Coverage) -> None:
        self._survey, self._record, self._coverage = survey, record, coverage
        self._sparse = "L2" in survey.levels and survey.has("sparse")
        self._tested: set[object] = set()
        self.broken = False
        """Whether the change has a new error, after which more builds would add little."""

    def compare(self, build: Build, paths: Collection[str]) -> Plan[None]:
        """Compile the paths after and before the change into `build`, and record the messages."""
        survey, configuration = self._survey, build.configuration
        if (values := (yield from self._configure(configuration))) is None:
            return
        build.values, probes = values, self._coverage.probes()
        if objects := self.objects_of(configuration, survey.tree, values, paths):
            step = Compile(configuration, survey.tree, objects, self._sparse, probes)
            build.after = yield from step
        for unit in build.after.values() if probes else ():
            build.seen.as_code |= unit.compiler.seen.as_code
            build.seen.quoted |= unit.compiler.seen.quoted
        if not survey.listing:
            old = {survey.old_path(path): path for path in paths}
            units = yield from self.units(configuration, survey.base, old, self._sparse)
            build.before = {old[path]: unit for path, unit in units.items()}
        for path, unit in build.after.items():
            self._report(configuration, path, unit, build.before.get(path))
        if any(unit.compiler.finished for unit in build.after.values()):
            yield from self._test_tools(build)

    def units(
        self, configuration: Configuration, tree: str, paths: Collection[str], sparse: bool = False
    ) -> Plan[dict[str, Unit]]:
        """Compile those of the files that the configuration builds, and record nothing."""
        values = yield from values_of(self._survey, configuration, tree)
        objects = self.objects_of(configuration, tree, values, paths)
        return (yield from Compile(configuration, tree, objects, sparse)) if objects else {}

    def objects_of(
        self,
        configuration: Configuration,
        tree: str,
        values: Mapping[str, str],
        paths: Collection[str],
    ) -> dict[str, str]:
        """Map each file that the Makefiles seem to build to its object. make has the last word."""
        kbuild = self._survey.kbuild(configuration.target.srcarch, tree)
        return {
            path: built.target
            for path in paths
            for built in reversed(kbuild.builds(path))
            if built.condition.value(values) is not False
        }

    def _configure(self, configuration: Configuration) -> Plan[dict[str, str] | None]:
        """Return the configuration's options, or None when the change breaks Kconfig."""
        survey = self._survey

        def reading(tree: str) -> Plan[Reading]:
            configured = yield from Configure(configuration, tree)
            found = kconfig_findings(configured.output, survey, configuration.target)
            return Reading(configured.values is not None, found)

        if changed := list(filter(is_kconfig, sorted(survey.changed_paths))):
            after = yield from reading(survey.tree)
            before = None if survey.listing else (yield from reading(survey.base))
            cell = Cell("L3", "kconfig", configuration.name)
            if self._record.add(Examined(cell, changed[0], after, before)) and not after.finished:
                self.broken = True
                return None
        return (yield from values_of(survey, configuration))

    def _report(
        self, configuration: Configuration, path: str, unit: Unit, before: Unit | None
    ) -> None:
        record, levels = self._record, self._survey.levels
        compiled = Examined(
            configuration.compiler_cell, path, unit.compiler, before.compiler if before else None
        )
        failing = record.add(compiled) if "L3" in levels or not unit.compiler.finished else []
        self.broken |= any(map(is_error, failing)) and not self._survey.listing
        # An old error that stops sparse in a header's user hides nothing of a changed file's.
        was_stopped = not (before and before.sparse and before.sparse.finished)
        holds_change = path in self._survey.files or unit.compiler.seen.as_code
        cell = Cell("L2", "sparse", configuration.name)
        if unit.sparse and (unit.sparse.finished or holds_change or not was_stopped):
            record.add(Examined(cell, path, unit.sparse, before.sparse if before else None))
        elif self._sparse and not unit.compiler.finished:
            record.add(Gap(phrase("the build has errors"), cell))

    def _test_tools(self, build: Build) -> Plan[None]:
        tools = known_faults.tools_of_build(build.configuration, build.values, self._sparse)
        if (key := (build.configuration.target, *tools)) not in self._tested:
            self._tested.add(key)
            trial = known_faults.of_build(self._survey, build.configuration, tools)
            for tool in (yield from trial):
                self._record.add(Silent(tool))
