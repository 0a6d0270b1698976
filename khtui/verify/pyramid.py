"""Running the levels on a pair of git trees, and remembering the verdict."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from khtui.core.call import Call
from khtui.core.errors import Cancelled, KhtuiError, explain
from khtui.kernel.git import Git
from khtui.verify import plain
from khtui.verify.change.files import ChangedFile, changed_files, whole_files
from khtui.verify.context import Verification
from khtui.verify.host import cache
from khtui.verify.host.checkout import Checkout
from khtui.verify.host.environment import fingerprint, users_config
from khtui.verify.host.results import Results, digest
from khtui.verify.report import DEFAULT_LEVELS, Level, Report, VerificationChanged


def verify_trees(
    call: Call,
    base: str,
    tree: str,
    levels: Sequence[Level] = DEFAULT_LEVELS,
    paths: Sequence[str] = (),
) -> Report:
    """What is new in `tree` since `base`; with `paths`, all that the tools find there."""
    if not levels:
        raise KhtuiError("Name at least one level: L1, L2, L3 or L4.")
    git, started = call.part(Git), time.monotonic()
    key = _key(call, base, tree, levels, paths)
    report = call.part(Results).get(key, Report)
    if report:
        report.remembered = True
        call.project.events.emit(VerificationChanged(report.job, report.checks, report))
        return report
    files = whole_files(git, tree, list(paths)) if paths else changed_files(git, base, tree)
    report = Report(
        verdict="incomplete", base=base, tree=tree, levels=sorted(set(levels)), paths=list(paths)
    )
    title = ", ".join(list(files)[:2]) + f" and {len(files) - 2} more" * (len(files) > 2)
    with call.as_job("verify", title) as job_call:
        assert job_call.job
        report.job = job_call.job.state.id
        repeatable = _attempt(job_call, report, files)
        job_call.cancel.check()
        report.settle()
        report.seconds = round(time.monotonic() - started, 2)
        if repeatable:
            with suppress(KhtuiError):  # a full disk loses the copy, not the verdict
                call.part(Results).put(key, report)
        call.project.events.emit(VerificationChanged(report.job, report.checks, report))
    return report


def stored_report(
    call: Call, base: str, tree: str, levels: Sequence[Level] = DEFAULT_LEVELS
) -> Report | None:
    """The report for exactly this content, toolchain and settings, if there is one."""
    return call.part(Results).get(_key(call, base, tree, levels, ()), Report)


def is_kernel(git: Git, tree: str) -> bool:
    return git.blob_at(tree, "scripts/Kbuild.include") is not None


def _key(call: Call, base: str, tree: str, levels: Sequence[Level], paths: Sequence[str]) -> str:
    guest = "L4" in levels
    settings = (call.settings.verify, call.settings.guest if guest else None)
    environment = (fingerprint(call, guest=guest), users_config(call))
    return digest("report", base, tree, sorted(set(levels)), sorted(paths), settings, environment)


def _attempt(call: Call, report: Report, files: dict[str, ChangedFile]) -> bool:
    """Fill in the report. False when running again could give another."""
    if not files:
        report.notes.append("Nothing has changed, so there was nothing to check.")
        return True
    try:
        call = call.cleared_to_run("Verification, which runs the tree's Makefiles and scripts")
        report.sandboxed = not call.unconfined
        with Checkout.open(call) as checkout:
            verification = Verification(call, report, files, checkout, fingerprint(call))
            for level in _stages(verification):
                level(verification)
            cache.trim(call)
        return verification.repeatable
    except Cancelled:
        raise
    except (KhtuiError, OSError) as error:
        report.gaps.append(explain(error))
        return False


def _stages(verification: Verification) -> list[Callable[[Verification], None]]:
    if not is_kernel(verification.git, verification.base):
        return [plain.run]
    from khtui.verify import static

    return [static.run, _boot] if "L4" in verification.report.levels else [static.run]


def _boot(verification: Verification) -> None:
    from khtui.verify.guest.level import run

    run(verification)
