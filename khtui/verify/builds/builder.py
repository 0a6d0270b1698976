"""Building some files in one configuration, after the change and if need be before it."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from khtui.code.impact import files_naming
from khtui.kernel.conditions import Condition
from khtui.verify.builds.compiler import Compiler, Unit
from khtui.verify.builds.configurations import Configurations, kconfig_findings, object_tree_for
from khtui.verify.change.coverage import Coverage
from khtui.verify.change.layout import Layout
from khtui.verify.change.preprocessed import Preprocessed
from khtui.verify.context import Verification
from khtui.verify.findings import is_error, new_findings, on_changed_line
from khtui.verify.host.environment import version_of
from khtui.verify.host.object_tree import Configuration, ConfigurationFailed, ObjectTree
from khtui.verify.host.programs import installed, require
from khtui.verify.host.results import Results, digest
from khtui.verify.linking.definitions import Definitions
from khtui.verify.linking.symbols import Linker, link_finding
from khtui.verify.report import Check, Finding, Level

_OPTIONS_NAMED = 8


@dataclass
class Outcome:
    values: Mapping[str, str] = field(default_factory=dict)
    units: dict[str, Unit] = field(default_factory=dict)
    """Those of the files that the configuration builds."""
    lines: set[tuple[str, int]] = field(default_factory=set)
    """The changed lines that were compiled."""


class Builder:
    def __init__(self, verification: Verification, coverage: Coverage) -> None:
        self.verification = verification
        self.layout = Layout(verification)
        self.configurations = Configurations(verification, self.layout)
        self.coverage = coverage
        self.definitions = Definitions(verification)
        self.tried: dict[str, list[Mapping[str, str]]] = {}
        """The files that were compiled, with errors or without, and under which values."""
        self.as_module: set[str] = set()
        self.new_needs: dict[str, set[Condition]] = {}
        """For each changed file, what must be configured for the functions it now calls."""
        self.broken = False
        """The change has a new error, so further configurations would add little."""
        self._asked: dict[str, set[str]] = {}
        self._used: set[str] = set()
        levels = verification.report.levels
        self.sparse = "L2" in levels and bool(installed(verification.call, "sparse"))

    def give_up(self) -> None:
        self.broken = not self.verification.listing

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
            compiler = target.compiler
            verification.report.toolchain[compiler] = version_of(verification.call, compiler)
            with verification.objects(object_tree_for(configuration), target) as objects:
                _Comparison(self, configuration, objects, check, outcome).run(paths)
        if outcome.units:
            self._used.add(configuration.name)
        elif paths and check.state == "pass" and configuration.name not in self._used:
            verification.drop(check)
        for path in outcome.units:
            self.tried.setdefault(path, []).append(outcome.values)
        self.as_module.update(path for path, unit in outcome.units.items() if unit.module)
        return outcome


class _Comparison:
    def __init__(
        self,
        builder: Builder,
        configuration: Configuration,
        objects: ObjectTree,
        check: Check,
        outcome: Outcome,
    ) -> None:
        self._builder = builder
        self._verification = builder.verification
        self._configuration = configuration
        self._srcarch = configuration.target.srcarch
        self._objects = objects
        self._check = check
        self._outcome = outcome

    def run(self, paths: Collection[str]) -> None:
        if not self._configure():
            return
        verification = self._verification
        with self._sparse_check(paths) as sparse_check:
            units = self._compile(verification.tree, paths, prove=True)
            self._outcome.units = units
            linker = self._linker(verification.tree, self._outcome.values)
            doubts = linker.doubts(units)
            before = self._before([p for p, unit in units.items() if unit.findings or doubts[p]])
            for path, unit in units.items():
                findings = self._judge(path, unit, before.get(path))
                findings += self._unlinkable(
                    path, unit, doubts[path] - self._old_doubts(path, before), linker
                )
                self._report(findings, sparse_check)
                self._note_needs(path, unit, linker)
            if self._check.state == "fail" and not verification.listing:
                self._report(self._options_lost(), None)
            if sparse_check and any(unit.state == "failed" for unit in units.values()):
                sparse_check.state = "fail" if sparse_check.state == "fail" else "not_run"
                sparse_check.detail = "sparse does not see a file that fails to compile"

    @contextmanager
    def _sparse_check(self, paths: Collection[str]) -> Iterator[Check | None]:
        """The L2 cell. An error goes on to L3's, and leaves this one not run."""
        if not (
            self._builder.sparse
            and self._targets(self._verification.tree, self._outcome.values, paths)
        ):
            yield None
            return
        with ExitStack() as stack:
            check = stack.enter_context(
                self._verification.check("L2", "sparse", self._configuration.name)
            )
            try:
                yield check
            except BaseException:
                check.state = "not_run"
                stack.close()
                raise

    def _configure(self) -> bool:
        verification = self._verification

        def messages(tree: str) -> tuple[list[Finding], ConfigurationFailed | None]:
            try:
                configured = self._objects.configure(tree, self._configuration)
                output, failure = configured.output, None
                if tree == verification.tree:
                    self._outcome.values = configured.values
            except ConfigurationFailed as error:
                output, failure = error.output, error
            output = output.replace(f"{verification.checkout.path}/", "")
            return kconfig_findings(output, self._builder.layout, self._configuration), failure

        after, failure = messages(verification.tree)
        if after and any("Kconfig" in path for path in verification.files):
            before = [] if verification.listing else messages(verification.base)[0]
            new = new_findings(before, after, verification.files)
            self._report(new, None)
            if failure and new:
                self._builder.give_up()
                return False
        if failure:
            raise failure
        return True

    def _targets(
        self, tree: str, values: Mapping[str, str], paths: Collection[str]
    ) -> dict[str, str]:
        kbuild = self._builder.layout.kbuild(self._srcarch, tree)
        return {
            path: built.target
            for path in paths
            for built in reversed(kbuild.builds(path))
            if built.condition.value(values) is not False
        }

    def _compile(self, tree: str, paths: Collection[str], prove: bool = False) -> dict[str, Unit]:
        verification, coverage = self._verification, self._builder.coverage
        values = self._objects.configure(tree, self._configuration).values
        if not (targets := self._targets(tree, values, paths)):
            return {}
        with verification.checkout.showing(tree) as source:

            def take(text: str) -> None:
                self._outcome.lines |= coverage.held_by(Preprocessed(text, source, values))

            wanted = prove and not verification.listing and any(coverage.pending.values())
            compiler = Compiler(self._objects, source, tree, values, self._configuration.name)
            units = compiler.compile(
                targets, sparse=self._builder.sparse, on_preprocessed=take if wanted else None
            )
        return {path: unit for path, unit in units.items() if unit.state != "unlisted"}

    def _before(self, paths: list[str]) -> dict[str, Unit]:
        """The same files in the base, by their present paths. Each is compiled once."""
        verification = self._verification
        if verification.listing:
            return {}
        results = verification.call.part(Results)
        inputs = (verification.base, self._configuration, self._builder.sparse)
        old = {path: self._old_path(path) for path in paths}
        keys = {path: verification.key("unit", *inputs, old[path]) for path in paths}
        known = {path: results.get(key, Unit) for path, key in keys.items()}
        if missing := [path for path, unit in known.items() if not unit]:
            built = self._compile(verification.base, [old[path] for path in missing])
            for path in missing:
                known[path] = built.get(old[path], Unit("unlisted"))
                results.put(keys[path], known[path])
        return {path: unit for path, unit in known.items() if unit and unit.state != "unlisted"}

    def _judge(self, path: str, unit: Unit, before: Unit | None) -> list[Finding]:
        verification = self._verification
        files = verification.files
        new = new_findings(before.findings if before else [], unit.findings, files)
        errors = [finding for finding in new if finding.level == "L3" and is_error(finding)]
        if unit.state == "failed":
            if errors:
                self._builder.give_up()
            if not errors or "L3" not in verification.report.levels:
                cause = next(filter(is_error, unit.findings))
                since = "" if errors else ", and did not before the change either"
                where = f"{cause.path}:{cause.line}: {cause.message}"
                verification.skip(self._check, f"{path} does not compile{since}: {where}")
        # With nothing sound to compare with, only the change's own lines are its fault.
        hidden = {each.level for each in before.findings if is_error(each)} if before else set()
        if before and before.state == "failed":
            hidden = {"L2", "L3"}

        old_errors = [f for f in unit.findings if f.level == "L2" and is_error(f) and f not in new]
        if old_errors and path in files:
            first = old_errors[0]
            verification.gap(
                f"L2 sparse gives no warnings in {path} after the old error at "
                f"{first.path}:{first.line}. Fix that first, or install a newer sparse."
            )

        def blamed(finding: Finding) -> bool:
            if finding in errors or on_changed_line(finding, files):
                return True
            return (
                finding.level not in hidden
                if before
                else finding.path in files and not files[finding.path].before
            )

        return [replace(finding, fails=blamed(finding)) for finding in new]

    def _old_doubts(self, path: str, before: Mapping[str, Unit]) -> set[str]:
        if path not in before or not self._outcome.units[path].needs:
            return set()
        old = self._old_path(path)
        linker = self._linker(self._verification.base, self._base_values)
        return linker.doubts({old: before[path]})[old]

    @cached_property
    def _base_values(self) -> Mapping[str, str]:
        verification = self._verification
        if not any("Kconfig" in path for path in verification.files):
            return self._outcome.values
        return verification.remembered(
            dict[str, str],
            lambda: self._objects.configure(verification.base, self._configuration).values,
            *("base values", verification.base, self._configuration),
        )

    def _options_lost(self) -> list[Finding]:
        """After a Kconfig change, the likely cause of errors in files that did not change."""
        lost = [name for name in self._base_values if name not in self._outcome.values]
        edited = [file for path, file in self._verification.files.items() if "Kconfig" in path]
        if not lost:
            return []
        names = ", ".join(f"CONFIG_{name}" for name in lost[:_OPTIONS_NAMED])
        message = f"the build fails now that these are off; is a select or depends missing? {names}"
        line = edited[0].hunks[0].added.start if edited[0].hunks else 0
        return [
            Finding("L3", "kconfig", edited[0].path, line, message, True, self._configuration.name)
        ]

    def _unlinkable(self, path: str, unit: Unit, names: set[str], linker: Linker) -> list[Finding]:
        verification, findings = self._verification, []
        file = verification.files.get(path)
        for name in sorted(names):
            problem = linker.problem(
                unit, name, lambda paths: self._compile(verification.tree, paths)
            )
            if problem == "" and self._is_nowhere(path, name):
                problem = f"undefined reference to {name}: nothing defines it"
            if problem:
                found = link_finding(path, file, self._builder.layout.text(path), name, problem)
                self._builder.give_up()
                findings.append(replace(found, configuration=self._configuration.name))
        return findings

    def _is_nowhere(self, path: str, name: str) -> bool:
        """A macro or the linker may make a symbol, but then other code uses it too."""
        if any(name in unit.defines for unit in self._outcome.units.values()):
            return False
        if name in self._builder.definitions.lost():
            return True
        if not re.search(rf"\b{name}\b", self._builder.layout.text(path)):
            return False
        by_macro = re.compile(rf"^[A-Z_]+\([^)]*\b{name}\b", re.M)
        if any(by_macro.search(file.new_text) for file in self._verification.present(".c")):
            return False
        others = (
            set(files_naming(self._verification.call, [name])) - self._verification.files.keys()
        )
        return not any(other.endswith((".c", ".S", ".lds.h")) for other in others)

    def _note_needs(self, path: str, unit: Unit, linker: Linker) -> None:
        file = self._verification.files.get(path)
        if file and not self._verification.listing:
            for name in unit.needs:
                word = re.compile(rf"\b_*{re.escape(name.strip('_'))}\b")
                if word.search(file.new_text) and not word.search(file.old_text):
                    self._builder.new_needs.setdefault(path, set()).add(linker.provided_when(name))

    def _report(self, findings: list[Finding], sparse_check: Check | None) -> None:
        if "L3" in self._verification.report.levels:
            self._verification.found(self._check, [f for f in findings if f.level == "L3"])
        if sparse_check:
            self._verification.found(sparse_check, [f for f in findings if f.level == "L2"])

    def _linker(self, tree: str, values: Mapping[str, str]) -> Linker:
        kbuild = self._builder.layout.kbuild(self._srcarch, tree)
        return Linker(self._builder.definitions, kbuild, tree, values)

    def _old_path(self, path: str) -> str:
        file = self._verification.files.get(path)
        return file.old_path if file else path
