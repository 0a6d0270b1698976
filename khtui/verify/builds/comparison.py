"""Building some files in one configuration, after the change and if need be before it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from khtui.kernel.paths import is_kconfig
from khtui.verify.builds.compiler import Compiler, Unit
from khtui.verify.builds.configurations import kconfig_findings
from khtui.verify.change.coverage import Coverage
from khtui.verify.change.preprocessed import Preprocessed
from khtui.verify.findings import is_error, new_findings, on_changed_line
from khtui.verify.host.object_tree import ConfigurationFailed
from khtui.verify.host.programs import installed
from khtui.verify.host.results import Results
from khtui.verify.linking.check import LinkCheck
from khtui.verify.linking.directory import SymbolDirectory
from khtui.verify.linking.risks import Risks
from khtui.verify.report import Check, Finding

_OPTIONS_NAMED = 8


@dataclass
class Outcome:
    values: Mapping[str, str] = field(default_factory=dict)
    units: dict[str, Unit] = field(default_factory=dict)
    """Those of the files that the configuration builds."""
    lines: set[tuple[str, int]] = field(default_factory=set)
    """The changed lines that were compiled."""
    risks: dict[str, Risks] = field(default_factory=dict)
    broken: bool = False
    """There is a new error."""


class Comparison:
    """It fills in `outcome` as it goes, so what was learnt outlasts an error."""

    def __init__(
        self,
        compiler: Compiler,
        coverage: Coverage,
        symbols: SymbolDirectory,
        check: Check,
        outcome: Outcome,
    ) -> None:
        self._compiler = compiler
        self._verification = verification = compiler.verification
        self._configuration = compiler.configuration
        self._coverage = coverage
        self._symbols = symbols
        self._check = check
        self._outcome = outcome
        self._levels = verification.report.levels
        self._sparse = "L2" in self._levels and bool(installed(verification.call, "sparse"))
        self._kconfig_files = [f for path, f in verification.files.items() if is_kconfig(path)]

    def run(self, paths: Collection[str]) -> None:
        if not self._configure():
            return
        verification, outcome = self._verification, self._outcome
        with self._sparse_check(paths) as sparse_check:
            units = outcome.units = self._compile(paths)
            link = LinkCheck(self._compiler, self._symbols, units if "L3" in self._levels else {})
            before = self._before([p for p in units if units[p].findings or link.wants_base(p)])
            for path, unit in units.items():
                self._report(self._judge(path, unit, before.get(path)), sparse_check)
                outcome.risks[path] = link.risks(path, before.get(path))
            unlinkable = link.findings(before)
            self._report(unlinkable)
            outcome.broken |= any(finding.fails for finding in unlinkable)
            if self._check.state == "fail" and not verification.listing:
                self._report(self._options_lost())
            if sparse_check and any(unit.state == "failed" for unit in units.values()):
                sparse_check.state = "fail" if sparse_check.state == "fail" else "not_run"
                sparse_check.detail = "sparse does not see a file that fails to compile"

    @contextmanager
    def _sparse_check(self, paths: Collection[str]) -> Iterator[Check | None]:
        """The L2 cell. An error goes on to L3's, and leaves this one not run."""
        if not (self._sparse and self._compiler.targets(self._verification.tree, paths)):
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
        """False when the change breaks Kconfig."""
        verification = self._verification
        after, failure = self._kconfig_messages(verification.tree)
        if after and self._kconfig_files:
            before = [] if verification.listing else self._kconfig_messages(verification.base)[0]
            new = new_findings(before, after, verification.files)
            self._report(new)
            if failure and new:
                self._outcome.broken = True
                return False
        if failure:
            raise failure
        self._outcome.values = self._compiler.values(verification.tree)
        return True

    def _kconfig_messages(self, tree: str) -> tuple[list[Finding], ConfigurationFailed | None]:
        try:
            output, failure = self._compiler.configure(tree).output, None
        except ConfigurationFailed as error:
            output, failure = error.output, error
        output = output.replace(f"{self._verification.checkout.path}/", "")
        return kconfig_findings(output, self._compiler.layout, self._configuration), failure

    def _compile(self, paths: Collection[str]) -> dict[str, Unit]:
        def take(unit: Preprocessed) -> None:
            self._outcome.lines |= self._coverage.held_by(unit)

        verification = self._verification
        prove = not verification.listing and any(self._coverage.pending.values())
        return self._compiler.compile(
            verification.tree, paths, sparse=self._sparse, on_preprocessed=take if prove else None
        )

    def _before(self, paths: list[str]) -> dict[str, Unit]:
        """The same files in the base, by their present paths. Each is compiled once."""
        verification = self._verification
        if verification.listing:
            return {}
        results = verification.call.part(Results)
        inputs = (verification.base, self._configuration, self._sparse)
        old = {path: verification.old_path(path) for path in paths}
        keys = {path: verification.key("unit", *inputs, old[path]) for path in paths}
        known = {path: results.get(key, Unit) for path, key in keys.items()}
        if missing := [path for path, unit in known.items() if not unit]:
            built = self._compiler.compile(
                verification.base, [old[path] for path in missing], sparse=self._sparse
            )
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
            self._outcome.broken |= bool(errors)
            if not errors or "L3" not in self._levels:
                cause = next(filter(is_error, unit.findings))
                since = "" if errors else ", and did not before the change either"
                where = f"{cause.path}:{cause.line}: {cause.message}"
                verification.skip(self._check, f"{path} does not compile{since}: {where}")
        old_errors = [f for f in unit.findings if f.level == "L2" and is_error(f) and f not in new]
        if old_errors and path in files:
            first = old_errors[0]
            verification.gap(
                f"L2 sparse gives no warnings in {path} after the old error at "
                f"{first.path}:{first.line}. Fix that first, or install a newer sparse."
            )
        return [replace(f, fails=f in errors or self._is_blamed(f, before)) for f in new]

    def _is_blamed(self, finding: Finding, before: Unit | None) -> bool:
        """With nothing sound to compare with, only the change's own lines are its fault."""
        files = self._verification.files
        if on_changed_line(finding, files):
            return True
        if not before:
            return finding.path in files and not files[finding.path].before
        hidden = {each.level for each in before.findings if is_error(each)}
        return before.state != "failed" and finding.level not in hidden

    def _options_lost(self) -> list[Finding]:
        """After a Kconfig change, the likely cause of errors in files that did not change."""
        old = self._compiler.values(self._verification.base)
        lost = [name for name in old if name not in self._outcome.values]
        if not (lost and self._kconfig_files):
            return []
        names = ", ".join(f"CONFIG_{name}" for name in lost[:_OPTIONS_NAMED])
        message = f"the build fails now that these are off; is a select or depends missing? {names}"
        file = self._kconfig_files[0]
        line = file.hunks[0].added.start if file.hunks else 0
        return [Finding("L3", "kconfig", file.path, line, message, True, self._configuration.name)]

    def _report(self, findings: list[Finding], sparse_check: Check | None = None) -> None:
        if "L3" in self._levels:
            self._verification.found(self._check, [f for f in findings if f.level == "L3"])
        if sparse_check:
            self._verification.found(sparse_check, [f for f in findings if f.level == "L2"])
