"""L4: boot a small kernel that holds the change, and the base if there is a problem to compare."""

import re
from contextlib import suppress
from pathlib import Path

from khtui.core.errors import KhtuiError
from khtui.core.text import decode
from khtui.kernel.arch import arch_of, current_arch, srcarch
from khtui.kernel.paths import is_kernel_code
from khtui.verify.context import Verification
from khtui.verify.guest import qemu
from khtui.verify.guest.contents import Contents
from khtui.verify.guest.kselftests import Selftests
from khtui.verify.guest.linked import module_files
from khtui.verify.guest.machines import MACHINES, Machine
from khtui.verify.guest.payload import Payload, kept_reproducers
from khtui.verify.guest.problems import Problem, problems_in
from khtui.verify.guest.reproduction import base_with_case, reproducer_name, trial_of
from khtui.verify.guest.verdict import Verdict
from khtui.verify.host.checkout import verify_dir
from khtui.verify.host.environment import version_of
from khtui.verify.host.object_tree import Configuration, ConfigurationFailed, ObjectTree
from khtui.verify.host.programs import Missing, last_words, require
from khtui.verify.report import Check, Finding, Reproduction, Trial


class _BuildFailed(KhtuiError):
    pass


def run(verification: Verification) -> None:
    settings = verification.call.settings.guest
    kept = Path(settings.reproducer).is_relative_to(kept_reproducers(verification.call.project))
    if (
        (settings.reproducer and not kept)
        or settings.command
        or settings.programs
        or settings.busybox
    ):
        verification.repeatable = False  # the host's files are not part of a report's key
    flavour = "".join(["guest", "-kasan" * settings.kasan, "-lockdep" * settings.lockdep])
    flavour += "-virtme" * (settings.runner == "virtme-ng")
    for arch, paths in _by_architecture(verification).items():
        with verification.check("L4", "build", f"{srcarch(arch)} {flavour}") as check:
            machine = MACHINES.get(srcarch(arch))
            if not machine or arch == "i386":
                raise Missing(f"khtui boots {' and '.join(_bootable())} kernels, not {arch}.")
            qemu.require_runner(verification.call, machine)
            require(verification.call, "make", "cc", "flex", "bison", "bc")
            target = verification.target(arch)
            for program in (target.compiler, machine.qemu):
                verification.report.toolchain[program] = version_of(verification.call, program)
            with verification.objects(flavour, target) as objects:
                _Trial(verification, check, machine, objects, paths).run()


def _bootable() -> list[str]:
    return [machine.cpu for machine in MACHINES.values()]


def _by_architecture(verification: Verification) -> dict[str, list[str]]:
    """Shared code is tried on the current architecture, and each architecture's on its own."""
    current = current_arch(verification.call.environ)
    found: dict[str, list[str]] = {}
    for path in verification.files:
        arch = arch_of(path) or srcarch(current)
        found.setdefault(current if arch == srcarch(current) else arch, []).append(path)
    return found


class _Trial:
    def __init__(
        self,
        verification: Verification,
        check: Check,
        machine: Machine,
        objects: ObjectTree,
        paths: list[str],
    ) -> None:
        self._verification = verification
        self._call = verification.call
        self._check = check
        self._machine = machine
        self._objects = objects
        self._base_boots: dict[tuple[str, str], tuple[qemu.Boot, list[Problem]]] = {}
        selftests = Selftests(verification.git, verification.tree)
        self._selftests = self._choose_selftests(selftests, paths)
        test_options = selftests.options(self._selftests)
        self._contents = Contents(verification, machine, objects, paths, test_options)

    def run(self) -> None:
        payload = self._payload()  # a bad reproducer is better found before a build than after
        for number, configuration in enumerate(
            self._contents.configurations(self._check.configuration)
        ):
            try:
                values = self._build(self._verification.tree, configuration)
            except _BuildFailed as failure:
                self._blame_build(configuration, failure)
                return
            has_suites = self._contents.strike(values)
            self._try(configuration, self._payload() if number else payload, has_suites)
            if any(finding.level == "L4" for finding in self._verification.report.findings):
                return
        for gap in self._contents.gaps():
            self._verification.skip(self._check, gap)
        case, tried = self._call.settings.guest.kunit, self._verification.report.reproduction
        if case and tried and tried.before.state == tried.after.state == "not_run":
            self._verification.gap(f"L4: no KUnit case {case} ran. Name its option: guest.options.")
        elif case and tried and tried.after.state != "pass" and not self._verification.listing:
            self._verification.gap(f"L4: the KUnit case {case} does not pass with the change.")

    def _try(self, configuration: Configuration, payload: Payload, has_suites: bool) -> None:
        verification = self._verification
        boot, problems = self._boot(verification.tree, configuration, payload)
        ran = {name for step in boot.steps for name in (step.name, step.name.partition(":")[0])}
        if absent := [name for name in self._selftests if name not in ran]:
            verification.gap(f"L4: there is no kselftest to run in {', '.join(absent)}.")
        compare = problems and not verification.listing
        on_base = self._base_problems(configuration) if compare else []
        verification.repeatable &= not problems  # a hang or a race may not come again
        Verdict(verification, configuration.name, boot).give(problems, on_base, has_suites)
        if reproducer_name(self._call.settings.guest):
            self._set_beside_base(configuration, boot, problems)

    def _set_beside_base(
        self, configuration: Configuration, boot: qemu.Boot, problems: list[Problem]
    ) -> None:
        """Of several kernels, the one on which the reproducer says most is kept."""
        verification, settings = self._verification, self._call.settings.guest
        name, here = reproducer_name(settings), trial_of(settings, boot, problems)
        found = Reproduction(name, here, Trial())
        if not verification.listing:
            found = Reproduction(name, Trial(), here)
            with suppress(_BuildFailed, ConfigurationFailed):
                on_base = self._boot_base(base_with_case(verification), configuration)
                found.before = trial_of(settings, *on_base)
        if not verification.report.reproduction or found.proves or here.state == "fail":
            verification.report.reproduction = found
        verification.repeatable &= found.proves

    def _boot_base(
        self, tree: str, configuration: Configuration
    ) -> tuple[qemu.Boot, list[Problem]]:
        if (key := (tree, configuration.name)) not in self._base_boots:
            self._build(tree, configuration)
            self._base_boots[key] = self._boot(tree, configuration, self._payload())
        return self._base_boots[key]

    def _choose_selftests(self, selftests: Selftests, paths: list[str]) -> list[str]:
        asked = self._call.settings.guest.kselftests
        names = [name for name in asked if name != "auto"]
        selftests.require(names)
        names += [name for path in paths if (name := selftests.holding(path))]
        with self._verification.checkout.showing(self._verification.tree) as source:
            covering = selftests.covering(source, filter(is_kernel_code, paths))
        if "auto" in asked:
            names += covering
            if not names:
                self._verification.gap("L4: no kselftests go with these files. Name a collection.")
        elif covering and not asked:
            self._verification.note(f"L4: --kselftests would also run {', '.join(covering)}.")
        return sorted(set(names))

    def _payload(self) -> Payload:
        root = verify_dir(self._call.project) / "guest" / "root"
        return Payload(self._call, self._machine, self._objects.target, root)

    def _side(self, tree: str) -> str:
        return "change" if tree == self._verification.tree else "base"

    def _build(self, tree: str, configuration: Configuration) -> dict[str, str]:
        values = self._objects.configure(tree, configuration).values
        self._call.progress(f"L4 building the {self._side(tree)}'s kernel")
        done = self._objects.make(tree, [Path(self._machine.image).name, "modules"])
        if done.status:
            unresolved = re.search(r"undefined (?:reference|symbol).*|modpost: .*", done.output)
            cause = unresolved[0] if unresolved else last_words(done.output)
            cause = cause.replace(f"{self._verification.checkout.path}/", "")
            raise _BuildFailed(f"the {self._side(tree)}'s kernel does not build: {cause}")
        return values

    def _blame_build(self, configuration: Configuration, failure: KhtuiError) -> None:
        """It is the change's fault only if the base builds."""
        verification = self._verification
        self._build(verification.base, configuration)
        path = next((path for path in verification.files if path in str(failure)), "")
        path = path or next(iter(verification.files))
        line = str(failure).partition(f"{path}:")[2].partition(":")[0]
        place = (path, int(line) if line.isdigit() else 0)
        finding = Finding("L4", "build", *place, str(failure), True, configuration.name)
        verification.found(self._check, [finding])

    def _boot(
        self, tree: str, configuration: Configuration, payload: Payload
    ) -> tuple[qemu.Boot, list[Problem]]:
        call, objects, git = self._call, self._objects, self._verification.git
        side = self._side(tree)
        payload.add_modules(objects.path, module_files(objects))
        if self._selftests:
            call.progress(f"L4 building the {side}'s kselftests")
            seconds = call.settings.guest.timeout_seconds
            payload.add_tests(
                Selftests(git, tree).install(
                    objects, self._machine, payload, self._selftests, seconds
                )
            )
        steps = payload.finish()
        log = call.project.jobs.log_path(self._verification.report.job)
        log = log.with_suffix(f".{configuration.name.replace(' ', '-')}.{side}.console")
        call.progress(f"L4 booting the {side}")
        image = objects.path / self._machine.image
        boot = qemu.boot(call, self._machine, image, payload.root, steps, log)

        def read_line(path: str, line: int) -> str:
            return "".join(decode(git.read_at(tree, path) or b"").split("\n")[line - 1 : line])

        return boot, problems_in(boot, read_line)

    def _base_problems(self, configuration: Configuration) -> list[Problem]:
        verification = self._verification
        try:
            boot, problems = self._boot_base(verification.base, configuration)
        except (_BuildFailed, ConfigurationFailed) as failure:
            verification.note(f"L4 counts every problem as new, since {failure}")
            return []
        verification.note(f"L4 console log of the base ({configuration.name}): {boot.log}")
        return problems
