"""L4: boot a small kernel that holds the change, and the base if there is a problem to compare."""

from pathlib import Path

from khtui.core.phrases import phrase
from khtui.kernel.arch import arch_of, current_arch, srcarch
from khtui.kernel.paths import is_kernel_code
from khtui.settings.guest import GuestSettings
from khtui.verify.change.survey import Survey
from khtui.verify.facts import Concluded
from khtui.verify.guest.kselftests import Selftests
from khtui.verify.guest.machines import MACHINES
from khtui.verify.guest.reproduction import base_with_case, reproducer_name, trial_of
from khtui.verify.guest.request import Booted, BootKernel, PrepareGuest
from khtui.verify.guest.verdict import BootVerdict
from khtui.verify.host.programs import Missing, Trouble
from khtui.verify.plan.guest_contents import Contents
from khtui.verify.plan.placing import placed
from khtui.verify.record import Record
from khtui.verify.report import Finding, Reproduction, Trial
from khtui.verify.steps import BuildKernel, Cell, Configuration, Kernel, Plan

_MOST_KERNELS = 3


def plan_boots(survey: Survey, record: Record, settings: GuestSettings) -> Plan[None]:
    """Boot the change: shared code on the current architecture, and other code on its own."""
    current = current_arch(survey.environ)
    flavour = "".join(["guest", "-kasan" * settings.kasan, "-lockdep" * settings.lockdep])
    flavour += "-virtme" * (settings.runner == "virtme-ng")
    by_arch: dict[str, list[str]] = {} if survey.files else {current: []}
    for path in survey.files:
        arch = arch_of(path) or srcarch(current)
        by_arch.setdefault(current if arch == srcarch(current) else arch, []).append(path)
    for arch, paths in by_arch.items():
        cell = Cell("L4", "build", f"{srcarch(arch)} {flavour}")
        with record.attempt(cell):
            if srcarch(arch) not in MACHINES or arch == "i386":
                bootable = " and ".join(machine.cpu for machine in MACHINES.values())
                raise Missing("khtui boots {0} kernels, not {1}.", bootable, arch)
            yield from _Guest(survey, record, settings, cell, arch, paths).try_the_change(flavour)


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
        self._machine, self._target = MACHINES[srcarch(arch)], survey.target(arch)
        self._base_boots: dict[tuple[str, str], Booted | None] = {}
        self._reproduction: Reproduction | None = None
        selftests = Selftests(survey.git, survey.tree)
        self._selftests = self._choose_selftests(selftests)
        options = selftests.options(self._selftests)
        self._contents = Contents(survey, settings, self._machine, paths, options)

    def try_the_change(self, flavour: str) -> Plan[None]:
        record, contents, earlier = self._record, self._contents, len(self._record.failures)
        yield from PrepareGuest(self._settings, self._machine, self._target)
        for _ in range(_MOST_KERNELS):
            if not (configuration := (yield from contents.configuration(flavour, self._target))):
                break
            kernel = yield from self._build(self._survey.tree, configuration)
            if not kernel.link.finished:
                yield from self._blame_build(configuration, kernel)
                return
            record.add(Concluded(self._cell))
            has_suites = yield from contents.strike(configuration, kernel)
            yield from self._try(configuration, has_suites)
            if len(record.failures) > earlier:
                return
        for what in contents.not_held():
            record.gap("No guest kernel holds {0}.", what, cell=self._cell)
        for note in contents.notes():
            record.note(note)
        case, tried = self._settings.kunit, self._reproduction
        if case and tried and tried.before.state == tried.after.state == "not_run":
            record.gap("L4: no KUnit case {0} ran. Name its option: guest.options.", case)
        elif case and tried and tried.after.state != "pass" and not self._survey.listing:
            record.gap("L4: the KUnit case {0} does not pass with the change.", case)

    def _try(self, configuration: Configuration, has_suites: bool) -> Plan[None]:
        survey, record = self._survey, self._record
        booted = yield from self._boot(survey.tree, configuration)
        boot, problems = booted
        ran = {name for step in boot.steps for name in (step.name, step.name.partition(":")[0])}
        if absent := [name for name in self._selftests if name not in ran]:
            record.gap("L4: there is no kselftest to run in {0}.", ", ".join(absent))
        on_base = None
        if problems and not survey.listing:
            on_base = yield from self._boot_base(survey.base, configuration)
        verdict = BootVerdict(survey.files, configuration.name, boot)
        for fact in verdict.facts(problems, on_base.problems if on_base else [], has_suites):
            record.add(fact)
        if reproducer_name(self._settings):
            yield from self._set_beside_base(configuration, booted)

    def _set_beside_base(self, configuration: Configuration, booted: Booted) -> Plan[None]:
        """Record how the reproducer fares before and after. The most telling kernel is kept."""
        name, here = reproducer_name(self._settings), trial_of(self._settings, *booted)
        found = Reproduction(name, here, Trial())
        if not self._survey.listing:
            base = base_with_case(self._survey, self._settings)
            on_base = yield from self._boot_base(base, configuration)
            found.after = here
            found.before = trial_of(self._settings, *on_base) if on_base else Trial()
        if not self._reproduction or found.proves or here.state == "fail":
            self._reproduction = found
            self._record.add(found)

    def _boot_base(self, tree: str, configuration: Configuration) -> Plan[Booted | None]:
        if (key := (tree, configuration.name)) not in self._base_boots:
            kernel, booted = (yield from self._build(tree, configuration)), None
            if kernel.link.finished:
                booted = yield from self._boot(tree, configuration)
                note = phrase(
                    "L4 console log of the base ({0}): {1}", configuration.name, booted.boot.log
                )
            else:
                cause = kernel.link.findings[0].message
                note = phrase(
                    "L4 counts every problem as new, since the base does not build: {0}", cause
                )
            self._record.note(note)
            self._base_boots[key] = booted
        return self._base_boots[key]

    def _boot(self, tree: str, configuration: Configuration) -> BootKernel:
        return BootKernel(self._settings, self._machine, configuration, tree, self._selftests)

    def _build(self, tree: str, configuration: Configuration) -> Plan[Kernel]:
        asked = self._contents.asked_about if tree == self._survey.tree else ()
        image = Path(self._machine.image).name
        return (yield from BuildKernel(self._cell, configuration, tree, image, asked))

    def _blame_build(self, configuration: Configuration, kernel: Kernel) -> Plan[None]:
        """Fail the change for a kernel that does not build, but only if the base's does."""
        base = (yield from self._build(self._survey.base, configuration)).link
        if not base.finished:
            raise Trouble("the base's kernel does not build: {0}", base.findings[0].message)
        cause = placed(self._survey, kernel.link.findings[0], self._paths)
        message = phrase("the change's kernel does not build: {0}", cause.message)
        finding = Finding("L4", "build", cause.path, cause.line, message, True, configuration.name)
        self._record.add(Concluded(self._cell, [finding]))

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
