"""Journalling what a program changed in the tree, and undoing any harm to the person's work."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from khtui.agent.changes.journal import Journal
from khtui.agent.records import Changing
from khtui.agent.session import Session
from khtui.core.call import Call
from khtui.kernel.git import Blob, FileChange, Git
from khtui.kernel.worktree import Worktree


@dataclass
class Watched:
    before: str
    restored: list[str] = field(default_factory=list)
    """Files in which the person's work was wiped and has been put back."""


@contextmanager
def watched(call: Call, session: Session, only: list[str] | None = None) -> Iterator[Watched]:
    """Whatever changes during the block, or only in these paths, is the agent's."""
    watch = Watched(call.part(Worktree).snapshot(Journal(call, session).touched()))
    session.add(Changing(watch.before, session.turn, only, call.part(Git).resolve("HEAD")))
    try:
        yield watch
    finally:
        watch.restored = account_for_changes(call, session)


def account_for_changes(call: Call, session: Session) -> list[str]:
    """Close the open `Changing` record, if there is one: a crash may have left it."""
    started = next(session.latest(Changing), None)
    if not (started and started.before):
        return []
    git, journal, before = call.part(Git), Journal(call, session), started.before
    uncommitted = {change.path for change in git.changes("HEAD", before) if change.after}
    after = call.part(Worktree).snapshot(journal.touched() | uncommitted)
    only = None if started.only is None else set(started.only)
    changes = [each for each in git.changes(before, after) if only is None or each.path in only]
    changes = list(_without_checkout(changes, git.changes(started.head or "HEAD", "HEAD")))
    # What a role finds in its worktree is the task's earlier work, not a person's.
    base = journal.patch(before).base if changes and not session.assignment.worktree else "HEAD"
    persons = {each.path: each for each in git.changes(started.head or "HEAD", base)}
    wiped = {
        c.path: c.before for c in changes if c.path in persons and _wipes(git, c, persons[c.path])
    }
    journal.record((change for change in changes if change.path not in wiped), started.turn)
    journal.write_blobs(wiped)
    session.add(Changing())
    return sorted(wiped)


def _without_checkout(changes: list[FileChange], moved: list[FileChange]) -> Iterator[FileChange]:
    """A program in the sandbox cannot move HEAD, so what came with a new one is not its doing."""
    by_path = {each.path: each for each in moved}
    for change in changes:
        if not (checkout := by_path.get(change.path)):
            yield change
        elif change.after != checkout.after:
            was_clean = change.before == checkout.before
            yield change._replace(before=checkout.after) if was_clean else change


def _wipes(git: Git, change: FileChange, persons: FileChange) -> bool:
    """The file is gone, is as in HEAD again, or has lost every line that the person added."""
    if change.after in (None, persons.before):
        return True
    committed, theirs, before, after = (
        _lines(git, blob) for blob in (persons.before, persons.after, change.before, change.after)
    )
    added = (theirs - committed) & (before - committed)
    return bool(added) and not added & (after - committed)


def _lines(git: Git, blob: Blob | None) -> Counter[bytes]:
    return Counter(filter(None, map(bytes.strip, git.read(blob).splitlines())) if blob else ())
