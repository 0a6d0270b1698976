"""Operations on the guards and the ledger."""

from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

from msgspec.structs import asdict, replace

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import CLIENTS, PEOPLE, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.guards.change import tokens_of
from khtui.guards.verdicts import Forbids, GuardReport, Rule, Severity
from khtui.kernel.paths import tree_path
from khtui.kernel.trials import read_trial
from khtui.kernel.worktree import IS_A_TRIAL, Worktree
from khtui.ledger import guarding
from khtui.ledger.attached import tests_of
from khtui.ledger.attempts import record
from khtui.ledger.entries import Entry, Facts, Listed, TaskType
from khtui.ledger.rules import Rules
from khtui.ledger.standing import (
    UNRECORDED,
    as_of,
    combined,
    entries_of,
    first_failure,
    history_of,
    requiring,
    standing,
)
from khtui.ledger.store import Filter, Ledger
from khtui.mail.patches import read_patches
from khtui.settings.guest import GuestSettings
from khtui.verify.operations import Base, Levels, Paths, Required, Sweeping, TrialText
from khtui.verify.pyramid import verify_trees
from khtui.verify.report import DEFAULT_LEVELS, Report

EntryId = Annotated[int, doc("A ledger entry's number.", ge=1, le=2**62)]
Reason = Annotated[str, doc("Why; the ledger keeps it.", pattern=r"\S", max_length=2000)]
_MOST_EXPLAINED = 200
"""Of a list, only so many entries have their evidence read for the first finding."""


@operation(Effect.READS, listed=True, not_from_models=("task_type",))
def graph_guard(
    call: Call,
    diff: Annotated[str, doc("A patch, mail or mbox; by default the uncommitted change.")]
    | None = None,
    base: Base = "HEAD",
    task_type: TaskType | None = None,
) -> GuardReport:
    """Look in a change for tricks that silence a check instead of fixing its cause."""
    if diff is not None:
        notes: list[str] = []
        report = guarding.guard_patches(call.project, read_patches(diff, notes), task_type)
        report.notes += notes
        return report
    return guarding.guard_trees(call.project, *call.part(Worktree).change_since(base), task_type)


@operation(Effect.WRITES, PEOPLE)
def guard_waive(
    call: Call, finding: Annotated[str, doc("The finding's id.")], reason: Reason
) -> Entry:
    """Let one guard finding through, for a reason that the ledger keeps."""
    found, session = guarding.recorded_finding(call.project, finding)
    with call.part(Ledger).step() as (db, append):
        db.execute("INSERT OR REPLACE INTO waivers VALUES (?, ?)", (found.id, reason.strip()))
        facts = {"finding": found.render(), "code": found.code}
        facts |= Facts(reason=reason.strip()).stored()
        title = f"{found.rule} in {found.path}: {reason.strip()}"
        return append("waiver", title, "waived", session=session, files=[found.path], facts=facts)


@operation(Effect.READS, CLIENTS)
def rule_list(call: Call) -> list[Rule]:
    """List the project's rules: proposed, approved and dismissed."""
    return call.part(Rules).all()


@operation(Effect.WRITES, CLIENTS)
def rule_propose(
    call: Call,
    forbids: Forbids,
    code: Annotated[str, doc("The tokens to look for, such as `strcpy(`.", max_length=200)],
    reason: Reason,
    scope: Annotated[str, doc("A file or folder; by default the whole tree.")] = "",
    severity: Severity = "reject",
) -> Rule:
    """Propose a project rule. It runs as a guard once a person approves it."""
    if not tokens_of(code) and forbids != "changing":
        raise KhtuiError("A rule needs the code to look for, such as `strcpy(`.")
    folder = tree_path(call.project.root, scope)
    scope = "" if folder == "." else folder
    with call.part(Ledger).step() as (_, append):
        return call.part(Rules).propose(append, forbids, code.strip(), scope, reason, severity)


@operation(Effect.WRITES, PEOPLE)
def rule_decide(
    call: Call, id: Annotated[int, doc("The rule's number.", ge=1, le=2**62)], approve: bool
) -> Rule:
    """Approve a project rule, so that it runs as a guard, or dismiss it."""
    return call.part(Rules).decide(id, approve)


@operation(Effect.RUNS, CLIENTS, listed=True)
def verify_change(
    call: Call, paths: Paths = (), base: Base = "HEAD", levels: Levels = DEFAULT_LEVELS
) -> Report:
    """Check the work tree's change with the kernel's own tools, and report what is new."""
    report = _verified(call, paths, base, levels)
    if report.base == report.tree or paths:
        return report
    unrecorded = Entry(id=UNRECORDED, time=0, kind="attempt", verdict="", title="", report=report)
    if report.reproduction:  # what they find may keep it from being a proof
        unrecorded.guards = guarding.guard_trees(call.project, report.base, report.tree, None)
    whole = combined([unrecorded, *entries_of(call.part(Ledger), report.base, report.tree)])
    return whole.report if whole and whole.report else report


@operation(Effect.RUNS, CLIENTS, listed=True)
def verify_and_record(
    call: Call,
    paths: Paths = (),
    base: Base = "HEAD",
    levels: Levels = DEFAULT_LEVELS,
    trial: TrialText = "",
    sweep: Sweeping = False,
    require: Required = None,
) -> Report:
    """Run verify_change, and record the attempt, with what the guards say, in the ledger."""
    guest = call.settings.guest
    guest = replace(guest, trial=trial or guest.trial, sweep=sweep or guest.sweep)
    if trial or sweep or require == "ran":
        levels = (*levels, "L4")
    report = _verified(call, paths, base, levels, guest)
    if report.base == report.tree or paths:
        return requiring(report, require)
    guards = guarding.guard_trees(call.project, report.base, report.tree, None)
    title = f"khtui verify against {base}"
    entry = record(
        call, report.base, report.tree, title, None, guards, report, call.session, {}, guest
    )
    whole = requiring(entry.report or report, require)
    notes = [phrase("guards: {0}", finding.render()) for finding in guards.findings]
    return replace(whole, notes=[*whole.notes, *notes])


def _verified(
    call: Call, paths: Paths, base: str, levels: Levels, guest: GuestSettings | None = None
) -> Report:
    inside = [tree_path(call.project.root, path) for path in paths]
    return verify_trees(call, *call.part(Worktree).change_since(base), levels, inside, guest)


@operation(Effect.WRITES, PEOPLE)
def ledger_dismiss(call: Call, id: EntryId, reason: Reason) -> Entry:
    """Set aside the failures so far of one entry's change, as when the test itself was wrong."""
    ledger = call.part(Ledger)
    entry = ledger.entry(id)
    whole = standing(ledger, entry.base, entry.tree) if entry.tree else None
    if not (whole and whole.report and whole.report.verdict == "fail"):
        raise KhtuiError("No failure stands against the change in entry {0}.", id)
    return ledger.append("dismissal", reason.strip(), "dismissed", **_about(entry))


@operation(Effect.WRITES, PEOPLE)
def ledger_confirm(call: Call, id: EntryId, reason: Reason) -> Entry:
    """Say that keeping the failing code from running is the right cure, so that it is proved."""
    ledger = call.part(Ledger)
    entry = ledger.entry(id)
    with ledger.step() as (_, append):  # so that no other proof comes between
        history = history_of(ledger, entry.base, entry.tree) if entry.tree else []
        read, now = (as_of(number, history) for number in (id, UNRECORDED))
        if not (now and now.waits_for):
            raise KhtuiError("No proof of the change in entry {0} waits for a person's look.", id)
        if not read or read.waits_for != now.waits_for:
            raise KhtuiError(
                "Entry {0} does not show the proof that waits for a look. Read and confirm entry "
                "{1}.",
                id,
                max(each.id for each in history),
            )
        return append("look", reason.strip(), "confirmed", **_about(entry))


@operation(Effect.WRITES, PEOPLE)
def ledger_detach(call: Call, id: EntryId, reason: Reason) -> Entry:
    """Take the trial and the sweep off one entry's change, with what they proved of it."""
    ledger = call.part(Ledger)
    entry = ledger.entry(id)
    if not (entry.tree and tests_of(ledger, entry.base, entry.tree)):
        raise KhtuiError("The change in entry {0} has no trial or sweep.", id)
    return ledger.append("detachment", reason.strip(), "detached", **_about(entry))


def _about(entry: Entry) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in ("session", "base", "tree", "files")}


@operation(Effect.READS, CLIENTS, listed=True)
def ledger_list(
    call: Call,
    limit: Annotated[int, doc("How many entries.", ge=1, le=1_000_000)] = 50,
    before: EntryId | None = None,
    kind: str | None = None,
    verdict: str | None = None,
    session: str | None = None,
    series: str | None = None,
    path: Annotated[str, doc("A file that it touches, or a folder above one.")] | None = None,
    text: Annotated[str, doc("Part of the title or of a file's name.")] | None = None,
    since: Annotated[float, doc("Seconds since 1970.")] | None = None,
) -> list[Listed]:
    """List ledger entries, newest first."""
    only = Filter(kind, verdict, session, series, path=path, text=text, since=since)
    ledger, listed = call.part(Ledger), []
    known = cache(partial(history_of, ledger))
    for row in ledger.rows(only, limit, before):
        rests = row.tree and row.kind in ("attempt", "queued") and row.verdict == "pass"
        then = as_of(row.id, known(row.base, row.tree)) if rests else None
        listed.append(Listed(**asdict(row), evidence=then.evidence if then else None))
        if row.kind == "attempt" and row.verdict != "pass" and len(listed) <= _MOST_EXPLAINED:
            listed[-1].finding = first_failure(ledger.entry(row.id))
    return listed


@operation(Effect.READS, CLIENTS, listed=True)
def ledger_entry(call: Call, id: EntryId) -> Entry:
    """Read one ledger entry: its verdict and evidence. As JSON it has the diff too."""
    ledger = call.part(Ledger)
    entry = ledger.entry(id)
    if entry.kind not in ("attempt", "look", "detachment"):
        return entry
    then = as_of(id, history_of(ledger, entry.base, entry.tree)) or entry
    if entry.kind == "attempt":
        return then
    return replace(entry, report=then.report, guest=then.guest, diff=then.diff)


@operation(Effect.READS, CLIENTS)
def ledger_trial(call: Call, id: EntryId) -> str:
    """Read the trial that an entry ran, or else the newest that was run on its change."""
    ledger = call.part(Ledger)
    entry = ledger.entry(id)
    for guest in (entry.guest, tests_of(ledger, entry.base, entry.tree) if entry.tree else None):
        if guest and guest.trial:
            return guest.trial
    raise KhtuiError("No trial was run on the change in entry {0}.", id)


@operation(Effect.READS, PEOPLE)
def trial_list(call: Call) -> list[str]:
    """List the trials that are saved in the work tree."""
    return [path for path, why in call.part(Worktree).new_files().items() if why == IS_A_TRIAL]


@operation(Effect.READS, PEOPLE)
def trial_read(call: Call, file: Annotated[str, doc("From the tree's top, or in full.")]) -> str:
    """Read a trial from a file."""
    found = call.project.root / (Path.home() / file[2:] if file.startswith("~/") else file)
    if not found.is_file():
        raise KhtuiError("There is no file {0}.", file)
    return read_trial(found)
