"""Verifying a pair of git trees: plan, run, judge, and remember the report."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from khtui.core.call import Call, Caller
from khtui.core.errors import Cancelled, KhtuiError, explain
from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.kernel.git import Git
from khtui.settings.guest import GuestSettings
from khtui.verify.change.files import ChangedFile, changed_files, whole_files
from khtui.verify.guest.payload import kept_reproducers
from khtui.verify.host import cache
from khtui.verify.host.bench import Bench
from khtui.verify.host.checkout import Checkout
from khtui.verify.host.environment import fingerprint, users_config
from khtui.verify.host.programs import KERNEL_SIGN, Missing
from khtui.verify.host.results import Results, digest
from khtui.verify.judge import is_repeatable, judged
from khtui.verify.record import Record
from khtui.verify.report import DEFAULT_LEVELS, Check, DryRun, Level, Report, VerificationChanged
from khtui.verify.requirements import Requirement
from khtui.verify.steps import Cell, Plan, drive

if TYPE_CHECKING:  # the planner is slow to import, and most commands verify nothing
    from khtui.verify.change.survey import Survey

_OLDEST = (5, 10)


def verify_trees(
    call: Call,
    base: str,
    tree: str,
    levels: Sequence[Level] = DEFAULT_LEVELS,
    paths: Sequence[str] = (),
    guest: GuestSettings | None = None,
) -> Report:
    """Report what is new in `tree` since `base`; with `paths`, all that the tools find there.

    `guest` says what L4 boots and runs. By default the settings say.
    """
    guest, started = guest or call.settings.guest, time.monotonic()
    key = _key(call, base, tree, levels, paths, guest if "L4" in levels else None)
    if report := call.part(Results).get(key, Report):
        report.remembered = True
        call.project.events.emit(VerificationChanged(report.job, report.checks, report))
        return report
    blank, files = _asked(call, base, tree, levels, paths, guest)
    with call.as_job("verify", some(files, 2) or phrase("the tree as it is")) as job_call:
        assert job_call.job
        blank.job = job_call.job.state.id
        record = Record(files, lambda finding: job_call.progress("found: {0}", finding.render()))
        try:
            _run(job_call, blank, files, record, guest)
        except Cancelled:
            raise
        except (KhtuiError, OSError) as error:
            record.gap(explain(error), lasting=False)
        job_call.cancel.check()
        report = judged(blank, files, record.facts)
        report.seconds = round(time.monotonic() - started, 2)
        if is_repeatable(report, record.facts) and not _uses_host_files(call, levels, guest):
            with suppress(KhtuiError):  # a full disk loses the copy, not the verdict
                call.part(Results).put(key, report)
        call.project.events.emit(VerificationChanged(report.job, report.checks, report))
    return report


def rehearse(
    call: Call, base: str, tree: str, levels: Sequence[Level], paths: Sequence[str]
) -> DryRun:
    from khtui.verify.run.rehearsal import Rehearsal
    from khtui.verify.run.runner import configure, describe

    guest = call.settings.guest
    blank, files = _asked(call, base, tree, levels, paths, guest)
    record = Record(files)
    with _bench(call, blank, files) as (bench, survey):
        rehearsal = Rehearsal(lambda step: configure(bench, step), tree)
        if _has_work(files, levels, guest):
            drive(_plan(call, survey, record, guest), rehearsal.perform)
    steps = filter(None, (describe(step, "" if base == tree else base) for step in rehearsal.steps))
    report = judged(blank, files, record.facts)
    gaps = [gap for gap in report.gaps if not gap.startswith("L4")]  # no guest has answered
    gaps += [f"{each.path}:{each.line}: {each.reason}" for each in report.not_compiled]
    return DryRun([f"{' '.join(filter(None, cell))}: {what}" for cell, what in steps], gaps)


def try_checkers(call: Call, tree: str) -> list[Requirement]:
    from khtui.verify.plan.known_faults import of_everything
    from khtui.verify.run.runner import Runner

    blank = Report(verdict="incomplete", base=tree, tree=tree, levels=[])
    with _bench(call, blank, {}) as (bench, survey):
        call.progress("giving each checker a known fault")
        return drive(of_everything(survey), Runner(bench, lambda _: None).perform)


def is_kernel(git: Git, tree: str) -> bool:
    return git.blob_at(tree, KERNEL_SIGN) is not None


def _asked(
    call: Call,
    base: str,
    tree: str,
    levels: Sequence[Level],
    paths: Sequence[str],
    guest: GuestSettings,
) -> tuple[Report, dict[str, ChangedFile]]:
    if not levels:
        raise KhtuiError("Name at least one level: L1, L2, L3 or L4.")
    git = call.part(Git)
    files = whole_files(git, tree, list(paths)) if paths else changed_files(git, base, tree)
    only_boots = not files and _has_work(files, levels, guest)
    wanted = sorted({level for level in levels if level == "L4" or not only_boots})
    blank = Report(verdict="incomplete", base=base, tree=tree, levels=wanted, paths=list(paths))
    return blank, files


def _has_work(files: dict[str, ChangedFile], levels: Sequence[Level], guest: GuestSettings) -> bool:
    """With nothing changed, only a test that was named is worth running."""
    tests = (guest.reproducer, guest.command, guest.kunit, guest.kselftests)
    return bool(files) or ("L4" in levels and any(tests))


def _run(
    call: Call, blank: Report, files: dict[str, ChangedFile], record: Record, guest: GuestSettings
) -> None:
    from khtui.verify.run.runner import Runner

    def announce(running: list[Cell]) -> None:
        so_far = judged(blank, files, record.facts)
        states = {Cell(each.level, each.tool, each.configuration): each for each in so_far.checks}
        busy = (cell for cell in running if cell not in states or states[cell].state == "pass")
        checks = [*(states | {cell: Check(*cell, "running") for cell in busy}).values()]
        call.project.events.emit(VerificationChanged(blank.job, checks, None, so_far.findings))

    if _has_work(files, blank.levels, guest):
        with _bench(call, blank, files) as (bench, survey):
            blank.sandboxed, blank.toolchain = not bench.call.unconfined, bench.toolchain
            drive(_plan(call, survey, record, guest), Runner(bench, announce).perform)
            cache.trim(call)


def _plan(call: Call, survey: "Survey", record: Record, guest: GuestSettings) -> Plan[None]:
    from khtui.verify.plan import whole

    if not is_kernel(survey.git, survey.base):
        return whole.plan_plain_project(survey, record)
    # A model fixes what it is told at once, and is better off not waiting for the rest.
    return whole.plan_kernel(survey, record, guest, eager=call.caller is Caller.MODEL)


@contextmanager
def _bench(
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


def _uses_host_files(call: Call, levels: Sequence[Level], guest: GuestSettings) -> bool:
    """They are not part of a report's key."""
    is_kept = Path(guest.reproducer).is_relative_to(kept_reproducers(call.project))
    used = (guest.reproducer and not is_kept, guest.command, guest.programs, guest.busybox)
    return "L4" in levels and any(used)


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
