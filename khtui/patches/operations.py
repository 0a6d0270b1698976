"""Operations on the ledger, the guards and the queue."""

from typing import Annotated

from msgspec.structs import replace

from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import CLIENTS, PEOPLE, Effect, doc, operation
from khtui.core.text import decode
from khtui.kernel.git import Git
from khtui.kernel.paths import tree_path
from khtui.kernel.worktree import Worktree
from khtui.patches import admission, selection
from khtui.patches.attempts import record
from khtui.patches.entries import Entry, Row, TaskType
from khtui.patches.guards import repository
from khtui.patches.guards.change import tokens_of
from khtui.patches.guards.rules import Rules
from khtui.patches.ledger import Filter, Ledger
from khtui.patches.ledger_export import export
from khtui.patches.mail import signoffs
from khtui.patches.mail.model import Recipients
from khtui.patches.mail.outgoing.recipients import recipients
from khtui.patches.queue import Queue
from khtui.patches.reading import read_patches
from khtui.patches.series import Admission, Series
from khtui.patches.standing import UNRECORDED, combined, entries_of, standing
from khtui.patches.verdicts import Forbids, GuardReport, Rule, Severity
from khtui.verify.operations import Base, Levels, Paths
from khtui.verify.pyramid import verify_trees
from khtui.verify.report import DEFAULT_LEVELS, Report

EntryId = Annotated[int, doc("A ledger entry's number.", ge=1, le=2**62)]
SeriesName = Annotated[str, doc("By default the checked-out series, or the only open one.")] | None
Reason = Annotated[str, doc("Why; the ledger keeps it.", pattern=r"\S", max_length=2000)]


@operation(Effect.READS)
def graph_guard(
    call: Call,
    diff: Annotated[str, doc("A patch, mail or mbox; by default the uncommitted change.")]
    | None = None,
    base: Base = "HEAD",
    task_type: Annotated[TaskType, doc("Only the person gives it.")] | None = None,
) -> GuardReport:
    """Look in a change for tricks that silence a check instead of fixing its cause."""
    if task_type and call.caller is Caller.MODEL:
        raise Refused("The task type comes from the person. Leave task_type out.")
    if diff is not None:
        notes: list[str] = []
        report = repository.guard_patches(call.project, read_patches(diff, notes), task_type)
        report.notes += notes
        return report
    base_tree, tree = call.part(Git).resolve(base), call.part(Worktree).snapshot()
    return repository.guard_trees(call.project, base_tree, tree, task_type)


@operation(Effect.WRITES, PEOPLE)
def guard_waive(
    call: Call, finding: Annotated[str, doc("The finding's id.")], reason: Reason
) -> Entry:
    """Let one guard finding through, for a reason that the ledger keeps."""
    found, session = repository.recorded_finding(call.project, finding)
    with call.part(Ledger).step() as (db, append):
        db.execute("INSERT OR REPLACE INTO waivers VALUES (?, ?)", (found.id, reason.strip()))
        facts = {"finding": found.render(), "code": found.code, "reason": reason.strip()}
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
    folder, rules = tree_path(call.project.root, scope), call.part(Rules)
    with call.part(Ledger).step() as (_, append):
        number = rules.propose(
            append, forbids, code.strip(), "" if folder == "." else folder, reason, severity
        )
    return next(rule for rule in rules.all() if rule.id == number)


@operation(Effect.WRITES, PEOPLE)
def rule_decide(
    call: Call, id: Annotated[int, doc("The rule's number.", ge=1, le=2**62)], approve: bool
) -> Rule:
    """Approve a project rule, so that it runs as a guard, or dismiss it."""
    return call.part(Rules).decide(id, approve)


@operation(Effect.RUNS, CLIENTS)
def verify_change(
    call: Call, paths: Paths = (), base: Base = "HEAD", levels: Levels = DEFAULT_LEVELS
) -> Report:
    """Check the work tree's change with the kernel's own tools, and report what is new."""
    report = _verified(call, paths, base, levels)
    if report.base == report.tree or paths:
        return report
    unrecorded = Entry(id=UNRECORDED, time=0, kind="attempt", verdict="", title="", report=report)
    whole = combined([unrecorded, *entries_of(call.part(Ledger), report.base, report.tree)])
    return whole.report if whole and whole.report else report


@operation(Effect.RUNS, CLIENTS)
def verify_and_record(
    call: Call, paths: Paths = (), base: Base = "HEAD", levels: Levels = DEFAULT_LEVELS
) -> Report:
    """Run verify_change, and record the attempt, with what the guards say, in the ledger."""
    report = _verified(call, paths, base, levels)
    if report.base == report.tree or paths:
        return report
    guards = repository.guard_trees(call.project, report.base, report.tree, None)
    title = f"khtui verify against {base}"
    whole = record(call, report.base, report.tree, title, None, guards, report).report or report
    notes = [f"guards: {finding.render()}" for finding in guards.findings]
    return replace(whole, notes=[*whole.notes, *notes])


def _verified(call: Call, paths: Paths, base: str, levels: Levels) -> Report:
    inside = [tree_path(call.project.root, path) for path in paths]
    base_tree = call.part(Git).resolve(base)
    return verify_trees(call, base_tree, call.part(Worktree).snapshot(), levels, inside)


@operation(Effect.WRITES, PEOPLE)
def ledger_dismiss(call: Call, id: EntryId, reason: Reason) -> Entry:
    """Set aside the failures so far of one entry's change, as when the test itself was wrong."""
    ledger = call.part(Ledger)
    entry = ledger.entry(id)
    whole = standing(ledger, entry.base, entry.tree) if entry.tree else None
    if not (whole and whole.report and whole.report.verdict == "fail"):
        raise KhtuiError(f"No failure stands against the change in entry {id}.")
    change = {"base": entry.base, "tree": entry.tree, "files": entry.files}
    return ledger.append("dismissal", reason.strip(), "dismissed", session=entry.session, **change)


@operation(Effect.READS, CLIENTS)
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
) -> list[Row]:
    """List ledger entries, newest first."""
    only = Filter(
        kind=kind,
        verdict=verdict,
        session=session,
        series=series,
        path=path,
        text=text,
        since=since,
    )
    return call.part(Ledger).rows(only, limit, before)


@operation(Effect.READS, CLIENTS)
def ledger_entry(call: Call, id: EntryId) -> Entry:
    """Read one ledger entry, with its diff and evidence."""
    entry = call.part(Ledger).entry(id)
    known = entries_of(call.part(Ledger), entry.base, entry.tree) if entry.kind == "attempt" else []
    return combined([each for each in known if each.id <= id]) or entry


@operation(Effect.WRITES, CLIENTS)
def ledger_export(
    call: Call,
    folder: Annotated[str, doc("By default, khtui/export in the git folder.")] | None = None,
    only: Filter | None = None,
) -> list[str]:
    """Write patch_ledger.jsonl and progress.md, and return their paths."""
    place = call.project.root / folder if folder else call.project.state_dir / "export"
    return export(call, place, only or Filter())


@operation(Effect.READS, CLIENTS)
def series_list(call: Call, closed_too: bool = False) -> list[Series]:
    """List the series, with their patches, evidence, held files and drift."""
    return call.part(Queue).all(closed_too)


@operation(Effect.READS, CLIENTS)
def series_show(call: Call, commit: str) -> str:
    """Read one patch of a series: its message and its diff."""
    git = call.part(Git)
    return decode(
        git.run("diff-tree", "-p", "-M", "--pretty=medium", git.resolve(commit, "commit"))
    )


@operation(Effect.WRITES, CLIENTS)
def series_new(
    call: Call,
    name: str,
    base: Annotated[str, doc("The branch or commit to start from.")] = "HEAD",
    switch: Annotated[bool, doc("Check it out, if that changes no file.")] = False,
) -> Series:
    """Start a series: a new git branch of that name."""
    return call.part(Queue).start(call, name, base, switch)


@operation(Effect.RUNS, CLIENTS)
def series_commit(
    call: Call,
    message: str,
    series: SeriesName = None,
    entry: Annotated[EntryId, doc("Queue this attempt's patch, not the work tree's.")]
    | None = None,
    paths: Annotated[tuple[str, ...], doc("Take these files or folders, not what is staged.")] = (),
    leave_out: Annotated[str, doc("The message's own file, as an absolute path.")] = "",
    task_type: TaskType | None = None,
    accept_incomplete: Annotated[str, doc("A person's reason to queue it so.")] = "",
) -> Admission:
    """Add a patch to a series, if it applies, is not held, and passes guards and verification."""
    if accept_incomplete and call.caller is not Caller.PERSON:
        raise Refused("Only a person at a terminal can accept incomplete evidence.")
    source = call.part(Ledger).entry(entry) if entry else None
    taken = (
        selection.from_entry(call, source, paths)
        if source
        else selection.from_work_tree(call, paths, leave_out)
    )
    taken.require_change("There is nothing to queue.")
    offer = admission.Offer(
        taken.base,
        taken.tree,
        message,
        task_type or (source.task_type if source else None),
        source.session if source else call.session,
        list(source.marks) if source else (),
        accept_incomplete.strip(),
        from_files=not source,
    )
    outcome = admission.admit(call, series, offer)
    outcome.message = "\n".join([outcome.message, *taken.notes])
    unattended = outcome.verdict == "queued" and call.caller is not Caller.PERSON
    if unattended and signoffs.record_supplied(call, outcome.series, outcome.commit):
        outcome.message += "\nIts sign-off is kept. A person confirms it: khtui series signoff"
    return outcome


@operation(Effect.RUNS, CLIENTS)
def series_rebase(
    call: Call,
    series: SeriesName = None,
    onto: Annotated[str, doc("By default the branch that it started from.")] | None = None,
    verify: bool = True,
) -> Series:
    """Move a series onto its base's new tip, and verify each patch again."""
    rebased = admission.rebase(call, series, onto)
    return admission.verify_again(call, rebased.name).noting(rebased.notes) if verify else rebased


@operation(Effect.RUNS, CLIENTS)
def series_verify(call: Call, series: SeriesName = None) -> Series:
    """Guard and verify each patch of a series on its own parent."""
    return admission.verify_again(call, series)


@operation(Effect.WRITES, CLIENTS)
def series_finish(call: Call, series: SeriesName = None) -> Series:
    """Mark a series finished, and release its files. Its branch stays."""
    return call.part(Queue).close_series(call, series, "finished")


@operation(Effect.WRITES, CLIENTS)
def series_abandon(call: Call, series: SeriesName = None) -> Series:
    """Give a series up, and release its files. Its branch stays."""
    return call.part(Queue).close_series(call, series, "abandoned")


@operation(Effect.RUNS)
def get_maintainer(
    call: Call,
    paths: Annotated[tuple[str, ...], doc("Files or folders; by default the change.")] = (),
    base: Base = "HEAD",
) -> Recipients:
    """List the maintainers and mailing lists for the change, from scripts/get_maintainer.pl."""
    inside = [tree_path(call.project.root, path) for path in paths]
    return recipients(call, call.part(Git).resolve(base), call.part(Worktree).snapshot(), inside)


def uncommitted(call: Call) -> tuple[str, str]:
    """HEAD's tree, and that of the files as they are, whatever a commit would take of them."""
    return call.part(Git).resolve("HEAD"), call.part(Worktree).snapshot()
