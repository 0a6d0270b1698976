"""Building files in one configuration after another, and keeping account of what was built."""

from collections.abc import Collection, Mapping

from khtui.kernel.conditions import ALWAYS, Condition
from khtui.verify.builds.comparison import Comparison, Outcome
from khtui.verify.builds.compiler import Compiler
from khtui.verify.builds.configurations import Configurations, object_tree_for
from khtui.verify.change.coverage import Coverage
from khtui.verify.change.layout import Layout
from khtui.verify.context import Verification
from khtui.verify.host.environment import version_of
from khtui.verify.host.object_tree import Configuration
from khtui.verify.host.programs import require
from khtui.verify.host.results import digest
from khtui.verify.linking.directory import SymbolDirectory
from khtui.verify.linking.risks import Risks
from khtui.verify.report import Level


class Builder:
    def __init__(self, verification: Verification, coverage: Coverage) -> None:
        self.verification = verification
        self.layout = Layout(verification)
        self.configurations = Configurations(verification, self.layout)
        self.coverage = coverage
        self.symbols = SymbolDirectory(verification, self.layout)
        self.tried: dict[str, list[Mapping[str, str]]] = {}
        """The files that were compiled, with errors or without, and under which values."""
        self.configurations_of: dict[str, list[Configuration]] = {}
        self.as_module: set[str] = set()
        self.risks: dict[str, Risks] = {}
        self.broken = False
        """The change has a new error, so further configurations would add little."""
        self._asked: dict[str, set[str]] = {}
        self._used: set[str] = set()

    def was_tried(self, path: str, holds: Condition = ALWAYS) -> bool:
        return any(holds.value(values) is not False for values in self.tried.get(path, []))

    def cover(self, configuration: Configuration, paths: Collection[str]) -> Outcome:
        outcome = self.build(configuration, paths)
        self.coverage.strike(outcome.lines)
        return outcome

    def build(self, configuration: Configuration, paths: Collection[str]) -> Outcome:
        """Report what is new in those of `paths` that the configuration builds."""
        verification, outcome = self.verification, Outcome()
        asked = self._asked.setdefault(digest(configuration), set())
        if paths and not (paths := [path for path in paths if path not in asked]):
            return outcome
        asked.update(paths)
        target = configuration.target
        tool = "clang" if target.llvm else "gcc"
        level: Level = "L3" if "L3" in verification.report.levels else "L2"
        with verification.check(level, tool, configuration.name) as check:
            require(verification.call, "make", "flex", "bison", "bc")
            version = version_of(verification.call, target.compiler)
            verification.report.toolchain[target.compiler] = version
            with verification.objects(object_tree_for(configuration), target) as objects:
                compiler = Compiler(verification, self.layout, objects, configuration)
                Comparison(compiler, self.coverage, self.symbols, check, outcome).run(paths)
        if outcome.units:
            self._used.add(configuration.name)
        elif paths and check.state == "pass" and configuration.name not in self._used:
            verification.drop(check)
        self._record(configuration, outcome)
        return outcome

    def _record(self, configuration: Configuration, outcome: Outcome) -> None:
        if outcome.broken and not self.verification.listing:
            self.broken = True
        for path, found in outcome.risks.items():
            risks = self.risks.setdefault(path, Risks())
            risks.calls |= found.calls
            risks.rivals |= found.rivals
        for path in outcome.units:
            self.tried.setdefault(path, []).append(outcome.values)
            self.configurations_of.setdefault(path, []).append(configuration)
        self.as_module.update(path for path, unit in outcome.units.items() if unit.module)
