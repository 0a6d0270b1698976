"""Operations on a series' queue, its maintainers, and the ledger's export."""

from typing import Annotated

from khtui.core.call import Call, Caller
from khtui.core.errors import Refused
from khtui.core.operations import CLIENTS, Effect, doc, operation
from khtui.core.phrases import joined, phrase
from khtui.core.text import decode
from khtui.kernel.git import Git
from khtui.kernel.paths import tree_path
from khtui.kernel.worktree import Worktree
from khtui.ledger.entries import TaskType
from khtui.ledger.operations import EntryId, ledger_trial
from khtui.ledger.standing import as_it_counts
from khtui.ledger.store import Filter, Ledger
from khtui.mail.messages import persons_tags
from khtui.series import admission, selection, signoffs
from khtui.series.correspondence import KunitPatch, Recipients
from khtui.series.ledger_export import export
from khtui.series.mailing import with_mailing
from khtui.series.model import Admission, Series
from khtui.series.outgoing.kunit import kunit_patch
from khtui.series.outgoing.recipients import recipients
from khtui.series.queue import OverrideHold, Queue, SeriesName, require_person_for
from khtui.series.required import held_to_it
from khtui.verify.operations import Base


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
def ledger_kunit(call: Call, id: EntryId) -> KunitPatch:
    """Make an entry's trial a patch that adds a KUnit test on top of that entry's change."""
    text = ledger_trial(call, id)
    return kunit_patch(call, call.part(Ledger).entry(id).tree, text)


@operation(Effect.READS, CLIENTS, listed=True)
def series_list(call: Call, closed_too: bool = False) -> list[Series]:
    """List the series, with their patches, evidence, held files and drift."""
    return [with_mailing(call, held_to_it(call, s)) for s in call.part(Queue).all(closed_too)]


@operation(Effect.READS, CLIENTS)
def series_get(call: Call, series: SeriesName = None) -> Series:
    """Read one open series."""
    return held_to_it(call, call.part(Queue).usable(series))


@operation(Effect.READS, CLIENTS)
def series_show(call: Call, commit: str) -> str:
    """Read one patch of a series: its message and its diff."""
    git = call.part(Git)
    return decode(
        git.run("diff-tree", "-p", "-M", "--pretty=medium", git.resolve(commit, "commit"))
    )


@operation(Effect.WRITES, CLIENTS, listed=True)
def series_new(
    call: Call,
    name: str,
    base: Annotated[str, doc("The branch or commit to start from.")] = "HEAD",
    switch: Annotated[bool, doc("Check it out, if that changes no file.")] = False,
) -> Series:
    """Start a series: a new git branch of that name."""
    return call.part(Queue).start(call, name, base, switch)


@operation(Effect.RUNS, CLIENTS, not_from_models=("override_hold",))
def series_adopt(
    call: Call,
    branch: Annotated[str, doc("By default the checked-out one.")] = "",
    base: Annotated[str, doc("What it grew from; by default its upstream, main or master.")] = "",
    verify: bool = True,
    override_hold: OverrideHold = False,
) -> Series:
    """Make an existing branch a series, and verify each of its commits."""
    require_person_for(call, override_hold)
    adopted = call.part(Queue).adopt(call, branch or call.part(Git).branch(), base, override_hold)
    return admission.verify_again(call, adopted.name) if verify else adopted


@operation(
    Effect.RUNS,
    CLIENTS,
    listed=True,
    not_from_models=("task_type", "accept_incomplete", "override_hold", "seen"),
)
def series_commit(
    call: Call,
    message: str,
    series: SeriesName = None,
    entry: Annotated[EntryId, doc("Queue this attempt's patch, not the work tree's.")]
    | None = None,
    paths: selection.Paths = (),
    leave_out: Annotated[str, doc("The message's own file, as an absolute path.")] = "",
    task_type: TaskType | None = None,
    accept_incomplete: Annotated[str, doc("A person's reason to queue it so.")] = "",
    lines: selection.Lines = (),
    seen: Annotated[str, doc("The tree that `lines` were read from.")] = "",
    override_hold: OverrideHold = False,
) -> Admission:
    """Add a patch to a series, if it applies, is not held, and passes guards and verification."""
    if accept_incomplete and call.caller is not Caller.PERSON:
        raise Refused("Only a person at a terminal can accept incomplete evidence.")
    if call.caller.is_model and (tags := persons_tags(message)):
        raise Refused("Only the person adds `{0}`. Leave it out of the message.", min(tags))
    require_person_for(call, override_hold)
    selection.require_as_seen(call, seen, lines)
    ledger, nothing = call.part(Ledger), phrase("There is nothing to queue.")
    source = as_it_counts(ledger, ledger.entry(entry)) if entry else None
    taken = selection.select(call, source, paths, nothing, leave_out, lines)
    offer = admission.Offer(
        taken.base,
        taken.tree,
        message,
        task_type or (source.task_type if source else None),
        source.session if source else call.session,
        list(source.marks) if source else (),
        accept_incomplete.strip(),
        from_files=not source,
        is_part=bool(lines),
        despite_holds=override_hold,
    )
    outcome = admission.admit(call, series, offer)
    outcome.message = joined("\n", [outcome.message, *taken.notes])
    unattended = outcome.verdict == "queued" and call.caller is not Caller.PERSON
    if unattended and signoffs.record_supplied(call, outcome.series, outcome.commit):
        outcome.message += phrase(
            "\nIts sign-off is kept. A person confirms it: khtui series signoff"
        )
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


@operation(Effect.RUNS, listed=True)
def get_maintainer(
    call: Call,
    paths: Annotated[tuple[str, ...], doc("Files or folders; by default the change.")] = (),
    base: Base = "HEAD",
) -> Recipients:
    """List the maintainers and mailing lists for the change, from scripts/get_maintainer.pl."""
    inside = [tree_path(call.project.root, path) for path in paths]
    return recipients(call, *call.part(Worktree).change_since(base), inside)
