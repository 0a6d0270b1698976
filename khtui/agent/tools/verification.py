"""Putting the agent's patch through the guards and the pyramid."""

from typing import Annotated

import msgspec

from khtui.agent.changes.journal import AgentPatch, Journal, as_judged
from khtui.agent.records import Judged
from khtui.agent.requests.screening import chosen_exclusions
from khtui.agent.session import Session
from khtui.agent.sessions import session_of
from khtui.agent.tools import guests, task_tests
from khtui.agent.tools.outputs import kept
from khtui.context.exclusions import without_excluded_lines
from khtui.context.reader import admit, screen, screen_log
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import MODEL, Effect, doc, operation
from khtui.core.phrases import masked, phrase
from khtui.engines.endpoint import model_name
from khtui.kernel.git import Git
from khtui.kernel.paths import tree_path
from khtui.ledger.attempts import judge
from khtui.ledger.entries import Entry
from khtui.privacy.marks import CUT
from khtui.reports.store import Reports
from khtui.settings.guest import GuestSettings
from khtui.verify.pyramid import verify_trees
from khtui.verify.report import DEFAULT_LEVELS, Report

_CONSOLE_CHARACTERS = 400_000


@operation(Effect.RUNS, MODEL)
def verify(
    call: Call,
    trial: guests.Trial = "",
    reproducer: guests.Reproducer = "",
    sweep: Annotated[bool, doc("Fail each call of the changed code in turn; seek leaks.")] = False,
    boot: Annotated[bool, doc("Boot, and run the KUnit suites. Takes minutes.")] = False,
    command: guests.Command = "",
    sanitizers: guests.Sanitizers = False,
    options: guests.Options = (),
    kselftests: Annotated[tuple[str, ...], doc("As timers, timers:nanosleep or auto.")] = (),
) -> str:
    """Check your change with checkpatch, sparse, Coccinelle and W=1 builds.

    Any argument also boots it (see `explore`). A trial or reproducer that fails without the change
    and passes with it proves a fix, and your latest is run again after edits. A failure, also your
    command's, stands until you edit again.
    """
    session = session_of(call)
    if not (patch := patch_under_test(call, session)):
        return "You have changed nothing, so there is nothing to verify. Try `explore`."
    if not any((trial, reproducer, sweep, boot, command, sanitizers, options, kselftests)):
        return verdict_for_model(call, judge_patch(call, session, patch))
    bug = call.part(Reports).of_session(session.id)
    if reproducer and bug and (bug.reproducer or bug.kunit):
        raise KhtuiError("The report's own reproducer is run. Give yours to `explore`.")
    guest = guests.asked_for(
        call, trial, reproducer, command, sanitizers, options, kselftests, sweep
    )
    return verdict_for_model(call, judge_patch(call, session, patch, guest))


@operation(Effect.RUNS, MODEL)
def explore(
    call: Call,
    command: guests.Command = "",
    reproducer: guests.Reproducer = "",
    trial: guests.Trial = "",
    paths: Annotated[tuple[str, ...], doc("Files to build in; by default those you changed.")] = (),
    sanitizers: guests.Sanitizers = False,
    options: guests.Options = (),
) -> str:
    """Run something on the tree as it is, to see a bug or debug a test. Nothing is recorded.

    The guest is QEMU, with busybox and bash as root, its modules loaded, and modprobe. It has no
    network, disk or hardware.
    """
    if not (command.strip() or reproducer or trial):
        raise KhtuiError("Give a command, a reproducer or a trial to run.")
    held = [tree_path(call.project.root, path) for path in paths]
    for path in held:
        admit(call, {"path": path})
    guest = guests.asked_for(call, trial, reproducer, command, sanitizers, options)
    base, tree = Journal(call, session_of(call)).patch()
    held = held or [each.path for each in call.part(Git).changes(base, tree) if each.after]
    report = verify_trees(call, tree, tree, ["L4"], held, guest)
    closing = phrase("This run is not recorded, and counts neither for nor against your change.")
    report = msgspec.structs.replace(report, reproduction=None, closing=closing)
    shown = Entry(id=0, time=0, kind="", verdict=report.verdict, title="", report=report)
    return verdict_for_model(call, shown)


def patch_under_test(call: Call, session: Session) -> AgentPatch | None:
    """The patch to verify: the agent's, or for a role the task's whole change."""
    if not session.assignment.worktree:
        patch = Journal(call, session).changed()
    else:
        patch = AgentPatch(call.part(Git).resolve("HEAD"), Journal(call, session).patch().tree)
    return as_judged(call, session, patch) if patch and patch.base != patch.tree else None


def verdict_for_model(call: Call, entry: Entry) -> str:
    """The entry as text, without what was said of excluded files, and with its consoles to read."""
    consoles = {}
    if report := entry.report:
        findings = [
            msgspec.structs.replace(found, message="") if call.hides(found.path) else found
            for found in report.findings
        ]
        consoles = _consoles(call, report)
        outputs = screen(call, report.outputs)
        unnamed = {each.log: each.side for each in outputs if each.log not in str(report.notes)}
        logs = [phrase("L4 console log ({0}): {1}", s, log) for log, s in unnamed.items()]
        report = msgspec.structs.replace(
            report, findings=findings, toolchain={}, outputs=outputs, notes=[*report.notes, *logs]
        )

    def readable(text: str) -> str:
        for log, pointer in consoles.items():
            text = text.replace(log, pointer)
        return without_excluded_lines(text, chosen_exclusions(call))

    return masked(readable, msgspec.structs.replace(entry, report=report).render())


def _consoles(call: Call, report: Report) -> dict[str, str]:
    """Keep a screened copy of each console log that the report names. Returns how to read each."""
    if not (call.session and report.job and "L4" in report.levels):
        return {}
    named = "\n".join([*report.notes, *report.gaps, *(each.log for each in report.outputs)])
    job_log, found = call.project.jobs.log_path(report.job), {}
    for log in job_log.parent.glob(f"{job_log.stem}.*.console"):
        if str(log) in named:
            text = screen_log(call, log.read_text(errors="replace"))
            if len(text) > _CONSOLE_CHARACTERS:
                text = f"{CUT}\n" + text[-_CONSOLE_CHARACTERS:].partition("\n")[2]
            found[str(log)] = f'read_output(id="{kept(session_of(call), text)}")'
    return found


def judge_patch(
    call: Call, session: Session, patch: AgentPatch, guest: GuestSettings | None = None
) -> Entry:
    """Judge the patch in `guest`, or else with the tests that it has been put to before."""
    guest = guest or task_tests.carried(call, session, patch)
    entry = judge(
        call,
        *patch,
        title=session.assignment.title or session.title,
        task_type=session.task_type,
        levels=(*DEFAULT_LEVELS, "L4") if guest else DEFAULT_LEVELS,
        guest=guest,
        session=session.id,
        model=model_name(session.allowance(call).model),
    )
    entry = task_tests.with_reason(call, session, entry)
    judged = Judged(entry.id, entry.verdict, *patch, entry.evidence)
    if judged != next(session.latest(Judged), None):
        session.add(judged)
    return entry
