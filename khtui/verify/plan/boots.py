"""L4: boot a small kernel that holds the change, and the base if there is a problem to compare."""

from collections.abc import Sequence

from msgspec.structs import replace

from khtui.core.phrases import joined, phrase
from khtui.kernel.arch import arch_of, current_arch, srcarch
from khtui.kernel.paths import is_kernel_code
from khtui.kernel.trials import home_of
from khtui.settings.guest import GuestSettings
from khtui.verify.change.execution import Execution, merged
from khtui.verify.change.survey import Survey
from khtui.verify.facts import Concluded, Executed
from khtui.verify.guest.kselftests import Selftests
from khtui.verify.guest.machines import flavour_of, machine_for
from khtui.verify.guest.problems import new_hangs
from khtui.verify.guest.reproduction import outputs_of, tests_in
from khtui.verify.guest.request import PrepareGuest
from khtui.verify.guest.steps import COVER, LEAK_SCAN, Agenda, GuestStep
from khtui.verify.guest.verdict import BootVerdict
from khtui.verify.host.programs import Missing, Trouble
from khtui.verify.lab import trial
from khtui.verify.lab.attempts import ask
from khtui.verify.lab.stage import Stage
from khtui.verify.plan import proof, sweep
from khtui.verify.plan.guest_contents import Contents
from khtui.verify.plan.placing import placed
from khtui.verify.plan.sides import Sides
from khtui.verify.record import Record
from khtui.verify.report import Finding, Reproduction
from khtui.verify.steps import Cell, Configuration, Kernel, Plan

_MOST_KERNELS, _MOST_ERRORS = 3, 4


def plan_boots(survey: Survey, record: Record, settings: GuestSettings) -> Plan[None]:
    """Boot the change: shared code on the current architecture, and other code on its own."""
    current, flavour = current_arch(survey.environ), flavour_of(settings)

    def arch_for(path: str) -> str:
        own = arch_of(path)
        return own if own and own != srcarch(current) else current

    by_arch: dict[str, list[str]] = {} if survey.files else {current: []}
    for path in survey.files:
        by_arch.setdefault(arch_for(path), []).append(path)
    home = arch_for(home_of(settings.trial))
    if settings.trial:
        by_arch.setdefault(home, [])
    for arch, paths in by_arch.items():
        own = settings if arch == home else replace(settings, trial="")
        own = replace(own, runner="qemu") if own.needs_lab else own
        cell = Cell("L4", "build", f"{srcarch(arch)} {'lab' if own.needs_lab else flavour}")
        with record.attempt(cell):
            yield from _Guest(survey, record, own, cell, arch, paths).try_the_change(flavour)


class _Guest:
    def __init__(
        self,
        survey: Survey,
        record: Record,
        settings: GuestSettings,
        cell: Cell,
        arch: str,
        paths: list[str],
    ) -> None:
        self._survey, self._record, self._cell, self._paths = survey, record, cell, paths
        self._settings = settings
        self._machine, self._target = machine_for(arch), survey.target(arch)
        self._tried: list[Reproduction] = []
        selftests = Selftests(survey.git, survey.tree)
        self._selftests = self._choose_selftests(selftests)
        self._stage = Stage(survey, settings, paths) if settings.needs_lab else None
        options, subjects = selftests.options(self._selftests), self._subjects
        self._contents = Contents(survey, settings, self._machine, paths, options, subjects)
        changed = [survey.files[p] for p in paths if is_kernel_code(p) and not survey.listing]
        self._execution = Execution(
            changed,
            lambda path: survey.read(survey.tree, path) or b"",
            [*self._contents.carriers, *subjects],
        )

    @property
    def _subjects(self) -> list[str]:
        return self._stage.subjects if self._stage else []

    def try_the_change(self, flavour: str) -> Plan[None]:
        """Boot the lab if it is wanted, and small kernels for whatever that does not hold."""
        record, contents, earlier = self._record, self._contents, len(self._record.failures)
        yield from PrepareGuest(self._settings, self._machine, self._target)
        for number in range(_MOST_KERNELS):
            stage = None if number else self._stage
            name = "lab" if stage else flavour
            if not (found := (yield from contents.configuration(name, self._target, bool(stage)))):
                break
            sides = self._sides(found, stage)
            if not (kernel := (yield from self._build(sides))):
                return
            record.add(Concluded(self._cell))
            has_suites = yield from contents.strike(found, kernel)
            if stage:
                sides.agenda = self._lab_agenda(stage, kernel)
            yield from self._try(sides, has_suites)
            if len(record.failures) > earlier:
                return
        for what in contents.not_held():
            if any(each.proves for each in self._tried):  # a proof may leave lines unexecuted
                record.note(phrase("No guest kernel holds {0}.", what))
            else:
                record.gap("No guest kernel holds {0}.", what, cell=self._cell)
        for note in contents.notes():
            record.note(note)
        case = self._settings.kunit
        tried = [each for each in self._tried if case and each.name == case]
        if tried and all(each.before.state == each.after.state == "not_run" for each in tried):
            record.gap("L4: no KUnit case {0} ran. Name its option: guest.options.", case)
        elif tried and all(e.after.state != "pass" for e in tried) and not self._survey.listing:
            record.gap("L4: the KUnit case {0} does not pass with the change.", case)

    def _sides(self, configuration: Configuration, stage: Stage | None) -> Sides:
        contents = self._contents
        return Sides(
            *(self._survey, self._settings, self._machine, self._cell, configuration, stage),
            asked_about=contents.asked_about,
            traced=[] if self._survey.listing else contents.objects_of(contents.carriers),
            counted=[] if self._survey.listing else self._execution.paths,
            selftests=self._selftests,
        )

    def _lab_agenda(self, stage: Stage, kernel: Kernel) -> Agenda:
        if stage.trial and stage.trial.path not in kernel.holders:
            raise Missing(
                "The {0} lab cannot hold {1}: {2}. For another architecture's driver, set ARCH.",
                self._machine.srcarch,
                stage.trial.path,
                self._contents.why_not_linked(stage.trial.path),
            )
        holders = tuple(each for path in stage.subjects for each in kernel.holders.get(path, []))
        holders += tuple(f"{self._survey.old_path(path)[:-1]}o" for path in stage.subjects)
        if not stage.trial:
            return Agenda(True, subjects=holders)
        seconds = self._settings.timeout_seconds
        run, scan = (GuestStep("trial", words, words, seconds) for words in ("trial", LEAK_SCAN))
        return Agenda(True, (COVER, ask("keep")), holders, then=(run, COVER, scan))

    def _build(self, sides: Sides) -> Plan[Kernel | None]:
        """Return the change's kernel. If that does not build, record whose fault it is."""
        survey = self._survey
        kernel = yield from sides.build(survey.tree, asked=True)
        if not kernel.link.finished and sides.stage:
            raise Trouble(_why_no_lab(kernel.link.findings))
        if not kernel.link.finished and sides.traced:  # the counters may be what it cannot take
            sides.traced = []
            kernel = yield from sides.build(survey.tree, asked=True)
        if kernel.link.finished:
            return kernel
        if not (base := (yield from sides.build(survey.base)).link).finished:
            raise Trouble("the base's kernel does not build: {0}", base.findings[0].message)
        cause = placed(survey, kernel.link.findings[0], self._paths)
        message = phrase("the change's kernel does not build: {0}", cause.message)
        name = sides.configuration.name
        finding = Finding("L4", "build", cause.path, cause.line, message, True, name)
        self._record.add(Concluded(self._cell, [finding]))
        return None

    def _try(self, sides: Sides, has_suites: bool) -> Plan[None]:
        """Do all that needs the change's kernel before the base's takes its place."""
        survey, record, settings = self._survey, self._record, self._settings
        first = yield from sides.boot(survey.tree, "change")
        assert first
        ran = {name for s in first.boot.steps for name in (s.name, s.name.partition(":")[0])}
        if absent := [name for name in self._selftests if name not in ran]:
            record.gap("L4: there is no kselftest to run in {0}.", ", ".join(absent))
        tests, swept = tests_in(settings, bool(sides.stage)), None
        runs = proof.Runs(sides, tests, first)
        if tests:
            yield from runs.repeat_change(settings.repeats)
        if sides.stage and settings.sweep:
            swept = sweep.Sweep(sides, survey.tree, "change")
            yield from swept.run()
        if tests and not survey.listing:
            yield from runs.run_base()
        yield from self._judge(sides, runs, has_suites)
        counts = [each for booted in runs.after for each in booted.counts]
        counts += swept.counts if swept else []
        lines = sorted(self._execution.witnesses)
        unheld = self._contents.lines_not_held()  # their neighbours must not speak for them
        executed = self._execution.executed(merged(counts))
        record.add(Executed(lines, [line for line in executed if line not in unheld]))
        for path in sorted({line.path for line in unheld}) if swept else ():
            record.note(phrase("L4: the lab lacks changed lines of {0}; they are not swept.", path))
        cured = (yield from sweep.compare(sides, record, self._execution, swept)) if swept else None
        for test in tests:
            found = yield from proof.reproduction(sides, record, self._execution, test, runs)
            self._tried.append(found)
            record.add(found)
        if cured:
            self._tried.append(cured)
            record.add(cured)

    def _judge(self, sides: Sides, runs: proof.Runs, has_suites: bool) -> Plan[None]:
        """Record the change's most telling boot, beside the base's if there is need of one."""
        survey, record, name = self._survey, self._record, sides.configuration.name
        booted, on_base = runs.telling(runs.after), None
        if runs.before and runs.base == survey.base:
            on_base = runs.telling(runs.before)
        elif (booted.problems or self._settings.command) and not survey.listing:
            on_base = yield from sides.boot(survey.base, "base", "alone" * bool(runs.before))
        if on_base:
            record.note(phrase("L4 console log of the base ({0}): {1}", name, on_base.boot.log))
        elif cause := sides.broken.get(survey.base) or sides.broken.get(runs.base):
            said = _placed_message(cause)
            record.note(
                phrase("L4 counts every problem as new, since the base does not build: {0}", said)
            )
        others = [each for each in booted.problems if not (each.step and each.step.is_users)]
        if others and sides.stage and survey.base in sides.broken:  # as the trial may make it
            record.gap("The base could not be run, so this may be old: {0}", others[0].message)
            booted = booted._replace(problems=[p for p in booted.problems if p not in others])
        verdict = BootVerdict(survey.files, name, booted.boot)
        old = on_base.problems if on_base else []
        problems = [*booted.problems, *new_hangs(booted.boot, on_base.boot if on_base else None)]
        for fact in (
            *verdict.facts(problems, old, has_suites),
            *(outputs_of(on_base.boot, "base") if on_base else ()),
            *outputs_of(booted.boot, "change"),
        ):
            record.add(fact)

    def _choose_selftests(self, selftests: Selftests) -> list[str]:
        asked = self._settings.kselftests
        names = [name for name in asked if name != "auto"]
        selftests.require(names)
        names += [name for path in self._paths if (name := selftests.holding(path))]
        covering = selftests.covering(self._survey.folder, filter(is_kernel_code, self._paths))
        if "auto" in asked:
            names += covering
            if not names:
                self._record.gap("L4: no kselftests go with these files. Name a collection.")
        elif covering and not asked:
            self._record.note(phrase("L4: --kselftests would also run {0}.", ", ".join(covering)))
        return sorted(set(names))


def _placed_message(finding: Finding) -> str:
    return f"{finding.path}:{finding.line}: " * bool(finding.line) + finding.message


def _why_no_lab(errors: Sequence[Finding]) -> str:
    said = joined("; ", map(_placed_message, errors[:_MOST_ERRORS]))
    if any(each.path == trial.NAME for each in errors):
        return phrase("The trial does not compile: {0}", said)
    return phrase("The lab's kernel does not build: {0}", said)
