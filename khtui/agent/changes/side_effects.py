"""Accounting for programs that can write in the tree itself, such as an MCP server's tools.

What they write cannot be told from what the person saves meanwhile, so nothing is put back.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from khtui.agent.changes.journal import Journal
from khtui.agent.records import Changing
from khtui.agent.session import Session
from khtui.core.call import Call
from khtui.kernel.git import FileChange, Git
from khtui.kernel.worktree import Worktree
from khtui.kernel.writing import Writer


@contextmanager
def watched(call: Call, session: Session) -> Iterator[None]:
    """Journal whatever changes during the block as the agent's."""
    before = _byte_for_byte(call, Journal(call, session).touched())
    session.add(Changing(before, session.turn, head=call.part(Git).resolve("HEAD")))
    try:
        yield
    finally:
        account_for_changes(call, session)


def account_for_changes(call: Call, session: Session) -> None:
    """Close the open `Changing` record, if there is one: a crash may have left it."""
    started = next(session.latest(Changing), None)
    if not (started and started.before):
        return
    git, journal, head = call.part(Git), Journal(call, session), started.head or "HEAD"
    uncommitted = {change.path for change in git.changes(head, started.before)}
    after = _byte_for_byte(call, journal.touched() | uncommitted)
    changes = list(_without_checkout(git.changes(started.before, after), git.changes(head, "HEAD")))
    if started.only is not None:
        changes = [each for each in changes if each.path in started.only]
    git.keep(started.before, after)
    replaced = {each.path: each.before for each in changes}
    call.part(Writer).keep_blobs(replaced, "a tool of an MCP server")
    journal.record(changes, started.turn)
    session.add(Changing())


@contextmanager
def uncommitted_work_kept(call: Call, why: str) -> Iterator[None]:
    """Keep the earlier version of each uncommitted file that changes during the block."""
    worktree = call.part(Worktree)
    before = worktree.store_files(worktree.dirty_paths())
    try:
        yield
    finally:
        after = worktree.store_files(before)
        call.part(Writer).keep_blobs({p: b for p, b in before.items() if after[p] != b}, why)


def _byte_for_byte(call: Call, also: Iterable[str]) -> str:
    git, worktree = call.part(Git), call.part(Worktree)
    paths = {*worktree.dirty_paths(), *also}
    paths -= worktree.in_other_repositories(paths)
    return git.edit_tree(git.resolve("HEAD"), worktree.store_files(paths))


def _without_checkout(changes: list[FileChange], moved: list[FileChange]) -> Iterator[FileChange]:
    """The changes, less what came with a new HEAD: that is taken for the person's doing."""
    by_path = {each.path: each for each in moved}
    for change in changes:
        if not (checkout := by_path.get(change.path)):
            yield change
        elif change.after != checkout.after:
            was_clean = change.before == checkout.before
            yield change._replace(before=checkout.after) if was_clean else change
