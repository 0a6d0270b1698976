"""A series that the agent proposes: patches with their messages, each judged on the one before."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec.structs import replace

from khtui.agent.changes.journal import Journal
from khtui.agent.records import Proposed, ProposedPatch
from khtui.agent.session import Session
from khtui.agent.sessions import enter, session_of
from khtui.agent.tasks.series import series_draft
from khtui.agent.tools import guests
from khtui.agent.tools.verification import verdict_for_model
from khtui.context.reader import admit
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import MODEL, OPERATORS, Effect, doc, operation
from khtui.core.phrases import joined, phrase
from khtui.core.text import first_line, some
from khtui.engines.endpoint import model_name
from khtui.kernel.git import Git
from khtui.kernel.merge import merge_trees
from khtui.kernel.paths import is_under, tree_path
from khtui.ledger.attached import guest_for
from khtui.ledger.attempts import judge
from khtui.ledger.entries import Entry
from khtui.ledger.standing import standing
from khtui.ledger.store import Ledger
from khtui.series.admission import checking
from khtui.series.model import Admission, Proposal, ProposalRow
from khtui.series.operations import series_commit
from khtui.series.queue import Queue, SeriesName
from khtui.settings.guest import GuestSettings
from khtui.verify.report import DEFAULT_LEVELS

MOST_PATCHES = 50


@operation(Effect.RUNS, MODEL)
def propose_patch(
    call: Call,
    summary: Annotated[str, doc("The subject: imperative, short.", min_length=1, max_length=200)],
    why: Annotated[str, doc("The problem, its effect and the cure.", min_length=1)],
    paths: Annotated[tuple[str, ...], doc("Take only these files, and leave the rest.")] = (),
    into: Annotated[int, doc("Fold the edits into this earlier patch, and reword it.", ge=0)] = 0,
    fixes: Annotated[str, doc("The commit that it fixes, or `auto`.")] = "none",
    trial: guests.Trial = "",
) -> str:
    """Make your edits since the last proposed patch the next one, and check it by itself."""
    session, git = session_of(call), call.part(Git)
    base, now = Journal(call, session).patch()
    patches = list(_restacked(git, base, session.proposed()))
    top = patches[-1].tree if patches else base
    tree = _taking(call, top, now, paths)
    if into > len(patches):
        raise KhtuiError("There is no patch {0}: you have proposed {1}.", into, len(patches))
    if tree == top and not into:
        raise KhtuiError("You have edited nothing since the last proposed patch.")
    if len(patches) >= MOST_PATCHES and not into:
        raise KhtuiError("A proposal holds up to {0} patches.", MOST_PATCHES)
    place = into - 1 if into else len(patches)
    own = patches[place] if into else ProposedPatch(top, top, "", 0, session.turn)
    folded = replace(own, tree=_moved(git, top, tree, own.tree, summary), message=summary)
    later = _restacked(git, folded.tree, patches[place + 1 :])
    patches[place:] = [*[folded] * (folded.base != folded.tree), *later]
    said = phrase("Patch {0} is now empty, and is gone.", into)
    asked = guests.asked_for(call, trial, "", "", False, ()) if trial else None
    forms = {each.entry: [(each.base, each.tree)] for each in session.proposed()}
    for number, patch in enumerate(patches[place:], place + 1):
        is_own = patch is folded
        guest = guest_for(call, patch.base, patch.tree, forms.get(patch.entry, []))
        entry = _judged(call, session, patch, asked if is_own and asked else guest)
        if entry.verdict in ("fail", "reject"):
            return joined(
                "\n",
                [
                    phrase("Nothing was proposed: patch {0} does not pass by itself.", number),
                    verdict_for_model(call, entry),
                ],
            )
        patch.entry = entry.id
        if is_own:
            remarks: list[str] = []  # a model is shown no progress
            heard = dataclasses.replace(call, on_progress=remarks.append)
            patch.message = series_draft(heard, summary, why, entry.id, fixes=fixes)
            said = joined("\n", [verdict_for_model(call, entry), *remarks])
    session.add(Proposed(session.turn, patches))
    return joined("\n", [said, _described(call, session).render()])


@operation(Effect.READS, OPERATORS)
def session_proposal(call: Call, session: str) -> Proposal:
    """List the patches that the agent proposes, with their messages and verdicts."""
    return _described(*enter(call, session))


@operation(Effect.RUNS, OPERATORS)
def session_queue(call: Call, session: str, series: SeriesName = None) -> list[Admission]:
    """Queue the proposed patches in order. It stops at one that is refused, and keeps the rest."""
    call, opened = enter(call, session)
    if opened.status.running:
        raise KhtuiError("The agent is working. Interrupt it first.")
    if not (patches := opened.proposed()):
        raise KhtuiError("The agent has proposed no patch in this session.")
    _require_still_made(call, opened, patches)
    outcomes: list[Admission] = []
    with checking(call, call.part(Queue).get(series).name) as job:
        for number, patch in enumerate(patches, 1):
            job.progress("patch {0} of {1}: {2}", number, len(patches), first_line(patch.message))
            outcomes.append(series_commit(job, patch.message, series, patch.entry))
            if outcomes[-1].verdict != "queued":
                break
            opened.add(Proposed(0, patches[number:]))
            opened.add_note("{0}", first_line(outcomes[-1].message), for_model=True)
    return outcomes


def _require_still_made(call: Call, session: Session, patches: Sequence[ProposedPatch]) -> None:
    git, now = call.part(Git), Journal(call, session).patch().tree
    top = [patches[0].base, *(each.tree for each in _restacked(git, patches[0].base, patches))][-1]
    redone, edited_again = merge_trees(git, patches[0].base, now, top)
    if gone := sorted(set(git.changed_paths(now, redone)) - set(edited_again)):
        raise KhtuiError(
            "Not queued: edits to {0} that were proposed have been taken back. Have the agent "
            "propose the patches again.",
            some(gone),
        )


def _described(call: Call, session: Session) -> Proposal:
    git, rows, patches = call.part(Git), [], session.proposed()
    for patch in patches:
        record = standing(call.part(Ledger), patch.base, patch.tree)
        verdict, evidence = (record.verdict, record.evidence) if record else ("not_run", None)
        files = git.changed_paths(patch.base, patch.tree)
        rows.append(ProposalRow(patch.entry, patch.message, files, verdict, evidence))
    base, now = Journal(call, session).patch() if patches else ("", "")
    try:
        top = [base, *(each.tree for each in _restacked(git, base, patches))][-1]
    except KhtuiError:
        top = patches[-1].tree
    return Proposal(rows, git.changed_paths(top, now) if patches else [])


def _restacked(git: Git, onto: str, patches: Sequence[ProposedPatch]) -> Iterator[ProposedPatch]:
    """The patches, each on the one before. One that is there already, as if committed, goes."""
    for patch in patches:
        tree = _moved(git, patch.base, patch.tree, onto, patch.message)
        if tree != onto:
            yield replace(patch, base=onto, tree=tree)
        onto = tree


def _moved(git: Git, base: str, tree: str, onto: str, message: str) -> str:
    merged, conflicts = merge_trees(git, base, onto, tree)
    if conflicts:
        raise KhtuiError(
            "Nothing was proposed: `{0}` would conflict in {1}. Fold the edits into the last patch "
            "that changes those lines.",
            first_line(message),
            some(conflicts),
        )
    return merged


def _taking(call: Call, top: str, now: str, paths: Sequence[str]) -> str:
    if not paths:
        return now
    git, named = call.part(Git), [tree_path(call.project.root, path) for path in paths]
    changes = git.changes(top, now)
    for path in named:
        admit(call, {"path": path})
        if not any(is_under(each.path, path) for each in changes):
            raise KhtuiError("You have no edit to {0} that is not proposed yet.", path)
    taken = (each for each in changes if any(is_under(each.path, path) for path in named))
    return git.edit_tree(top, {each.path: each.after for each in taken})


def _judged(
    call: Call, session: Session, patch: ProposedPatch, guest: GuestSettings | None
) -> Entry:
    return judge(
        call,
        patch.base,
        patch.tree,
        title=patch.message,
        task_type=session.task_type,
        levels=(*DEFAULT_LEVELS, "L4") if guest else DEFAULT_LEVELS,
        guest=guest,
        model=model_name(session.allowance(call).model),
    )
