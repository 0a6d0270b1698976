"""Verifying a pair of git trees: plan, run, judge, and remember the report."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.kernel.git import Git
from khtui.kernel.merge import new_markers
from khtui.kernel.outside import is_kernel, module_folder
from khtui.settings.guest import GuestSettings
from khtui.verify.change.files import ChangedFile, changed_files, whole_files
from khtui.verify.facts import Concluded
from khtui.verify.grafting import booted_in_its_kernel
from khtui.verify.guest.payload import kept_reproducers
from khtui.verify.host import cache
from khtui.verify.host.ahead import Ahead
from khtui.verify.host.bench import Bench
from khtui.verify.host.checkout import Checkout
from khtui.verify.host.environment import fingerprint, users_config
from khtui.verify.host.programs import Missing
from khtui.verify.host.results import digest, results_for
from khtui.verify.judge import is_repeatable, judged
from khtui.verify.record import Record
from khtui.verify.report import (
    DEFAULT_LEVELS,
    Check,
    DryRun,
    Finding,
    Level,
    Report,
    VerificationChanged,
)
from khtui.verify.requirements import Requirement
from khtui.verify.steps import Cell, Plan, drive

if TYPE_CHECKING:  # the planner is slow to import, and most commands verify nothing
    from khtui.verify.change.survey import Survey

_OLDEST = (5, 10)
_WARMED_FILES = ("lib/bcd.c", "drivers/misc/dummy-irq.c")
"""One that every configuration builds, and one that only allmodconfig does."""
_TRIFLE = b"\nenum { KHTUI_WARM };\n"


def verify_trees(
    call: Call,
    base: str,
    tree: str,
    levels: Sequence[Level] = DEFAULT_LEVELS,
    paths: Sequence[str] = (),
    guest: GuestSettings | None = None,
    title: str = "",
) -> Report:
    """Report what is new in `tree` since `base`; with `paths`, all that the tools find there.

    `guest` says what L4 boots and runs. By default the settings say.
    """
    guest, started = guest or call.settings.guest, time.monotonic()
    key = _key(call, base, tree, levels, paths, guest if "L4" in levels else None)
    call.part(Ahead).share(call, key)
    if report := results_for(call).get(key, Report):
        report.remembered = True
        _show(call, VerificationChanged(report.job, report.checks, report))
        return report
    asked = _Request(call, base, tree, levels, paths, guest)
    title = title or some(asked.files, 2) or phrase("the tree as it is")
    with call.as_job("check" if call.spare else "verify", title) as job_call:
        assert job_call.job
        asked.blank.job = job_call.job.state.id
        record = Record(asked.files, lambda found: job_call.progress("found: {0}", found.render()))
        with record.attempt():
            _run(job_call, asked, record)
        job_call.cancel.check()
        report = asked.report(record)
        report.seconds = round(time.monotonic() - started, 2)
        if is_repeatable(report, record.facts) and not asked.uses_host_files:
            with suppress(KhtuiError):  # a full disk loses the copy, not the verdict
                results_for(call).put(key, report)
        _show(call, VerificationChanged(report.job, report.checks, report))
    return report


def warm_up(call: Call) -> None:
    """Verify a trifling change, which makes the checkout and the usual object trees."""
    git = call.part(Git)
    if is_kernel(git, head := git.resolve("HEAD")):
        texts = {path: text for path in _WARMED_FILES if (text := git.read_at(head, path))}
        edited = {path: git.store(text + _TRIFLE, "100644") for path, text in texts.items()}
        verify_trees(call, head, git.edit_tree(head, edited), title=phrase("Warm the builds"))


def rehearse(
    call: Call, base: str, tree: str, levels: Sequence[Level], paths: Sequence[str]
) -> DryRun:
    """List the steps that `verify_trees` would start with. Only Kconfig runs."""
    from khtui.verify.run.rehearsal import Rehearsal
    from khtui.verify.run.runner import configure, describe

    asked = _Request(call, base, tree, levels, paths, call.settings.guest)
    record = Record(asked.files)
    with open_bench(call, asked.blank, asked.files) as (bench, survey):
        rehearsal = Rehearsal(lambda step: configure(bench, step), tree)
        if asked.has_work:
            drive(asked.plan(survey, record), rehearsal.perform)
    steps = filter(None, (describe(step, "" if base == tree else base) for step in rehearsal.steps))
    report = asked.report(record)
    gaps = [gap for gap in report.gaps if not gap.startswith("L4")]  # no guest has answered
    gaps += [f"{each.path}:{each.line}: {each.reason}" for each in report.not_compiled]
    return DryRun([f"{' '.join(filter(None, cell))}: {what}" for cell, what in steps], gaps)


def try_checkers(call: Call, tree: str) -> list[Requirement]:
    from khtui.verify.plan.known_faults import of_everything
    from khtui.verify.run.runner import Runner

    blank = Report(verdict="incomplete", base=tree, tree=tree, levels=[])
    with open_bench(call, blank, {}) as (bench, survey):
        call.progress("giving each checker a known fault")
        return drive(of_everything(survey), Runner(bench, lambda _: None).perform)


class _Request:
    """What one verification was asked for: the changed files, the levels and the guest."""

    def __init__(
        self,
        call: Call,
        base: str,
        tree: str,
        levels: Sequence[Level],
        paths: Sequence[str],
        guest: GuestSettings,
    ) -> None:
        if not levels:
            raise KhtuiError("Name at least one level: L1, L2, L3 or L4.")
        git, self._call, self.guest = call.part(Git), call, guest
        self.files = whole_files(git, tree, [*paths]) if paths else changed_files(git, base, tree)
        self.module = None if is_kernel(git, base) else module_folder(git, tree)
        """The folder of its Kbuild file, if this is a module's own repository."""
        # With nothing changed, only a test that was named is worth running.
        only_boots = not self.files and "L4" in levels and guest.runs_something
        self.has_work = bool(self.files) or only_boots
        wanted = sorted({level for level in levels if level == "L4" or not only_boots})
        self.blank = Report(
            verdict="incomplete", base=base, tree=tree, levels=wanted, paths=[*paths]
        )

    @property
    def uses_host_files(self) -> bool:
        """Whether it reads files that are not part of a remembered report's key."""
        guest = self.guest
        is_kept = Path(guest.reproducer).is_relative_to(kept_reproducers(self._call.project))
        used = (guest.reproducer and not is_kept, guest.command, guest.programs, guest.busybox)
        return ("L4" in self.blank.levels and any(used)) or self.module is not None

    def plan(self, survey: "Survey", record: Record) -> Plan[None]:
        from khtui.verify.plan import whole

        if self.module is not None:
            return whole.plan_module(survey, record, self.module)
        if not is_kernel(survey.git, survey.base):
            return whole.plan_plain_project(survey, record, self.guest)
        # A model fixes what it is told at once, and is better off not waiting for the rest.
        return whole.plan_kernel(survey, record, self.guest, self._call.caller is Caller.MODEL)

    def report(self, record: Record) -> Report:
        return judged(self.blank, self.files, record.facts)


def _run(call: Call, asked: _Request, record: Record) -> None:
    from khtui.verify.run.runner import Runner

    def announce(running: list[Cell]) -> None:
        so_far = asked.report(record)
        states = {Cell(each.level, each.tool, each.configuration): each for each in so_far.checks}
        busy = (cell for cell in running if cell not in states or states[cell].state == "pass")
        checks = [*(states | {cell: Check(*cell, "running") for cell in busy}).values()]
        _show(call, VerificationChanged(so_far.job, checks, None, so_far.findings))

    if asked.has_work:
        _note_markers(call.part(Git), asked.blank, record)
        with open_bench(call, asked.blank, asked.files) as (bench, survey):
            asked.blank.sandboxed, asked.blank.toolchain = (
                not bench.call.unconfined,
                bench.toolchain,
            )
            drive(asked.plan(survey, record), Runner(bench, announce).perform)
            cache.trim(call)
        if asked.module is not None and "L4" in asked.blank.levels and not record.failures:
            with record.attempt(Cell("L4", "boot")):
                for fact in booted_in_its_kernel(
                    call, asked.blank, asked.module, asked.guest, _boot
                ):
                    record.add(fact)


def _boot(call: Call, base: str, tree: str, guest: GuestSettings) -> Report:
    return verify_trees(call, base, tree, ["L4"], guest=guest)


def _show(call: Call, event: VerificationChanged) -> None:
    if not call.spare:
        call.project.events.emit(event)


def _note_markers(git: Git, asked: Report, record: Record) -> None:
    """No compiler meets a conflict marker that is left in a document, or in a comment."""
    message = phrase("error: a conflict marker is left")
    places = new_markers(git, asked.base, asked.tree) if "L1" in asked.levels else ()
    if found := [Finding("L1", "git", path, line, message) for path, line in places]:
        record.add(Concluded(Cell("L1", "git"), found))


@contextmanager
def open_bench(
    call: Call, blank: Report, files: dict[str, ChangedFile]
) -> Iterator[tuple[Bench, "Survey"]]:
    from khtui.kernel.kbuild_syntax import release_of
    from khtui.verify.change.survey import Survey

    release = release_of(call.part(Git).read_at(blank.base, "Makefile"))
    if release and release < _OLDEST:
        number = ".".join(map(str, release))
        raise Missing("khtui verifies Linux 5.10 and later, and this tree is {0}.", number)
    call = call.cleared_to_run(phrase("Verification, which runs the tree's Makefiles and scripts"))
    with Checkout.open(call) as checkout:
        bench = Bench(call, checkout, blank.base, blank.tree)
        yield bench, Survey(bench, blank, files)


def _key(
    call: Call,
    base: str,
    tree: str,
    levels: Sequence[Level],
    paths: Sequence[str],
    guest: GuestSettings | None,
) -> str:
    settings = (call.settings.verify, guest)
    environment = (fingerprint(call, guest=bool(guest)), users_config(call))
    return digest("report", base, tree, sorted(set(levels)), sorted(paths), settings, environment)
