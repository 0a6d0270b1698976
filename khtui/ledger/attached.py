"""Finding the trial and the sweep that belong to a patch, whatever has become of it since.

Only the test is carried over, never its result: the caller runs it again.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from msgspec.structs import replace

from khtui.core.call import Call
from khtui.core.text import decode
from khtui.kernel.commits import Commit
from khtui.kernel.diffs import NotAPatch, split_diff
from khtui.kernel.git import Git, GitError
from khtui.kernel.history import origins_named
from khtui.kernel.paths import is_source
from khtui.ledger.entries import Entry
from khtui.ledger.standing import entries_of
from khtui.ledger.store import Filter, Ledger
from khtui.settings.guest import GuestSettings

Change = tuple[str, str]
"""A base and a tree."""
_SEARCHED = 100


def tests_of(ledger: Ledger, base: str, tree: str) -> GuestSettings | None:
    """The newest trial of exactly this change, with the sweep if it was ever swept."""
    guests = [e.guest for e in entries_of(ledger, base, tree) if e.guest and e.guest.needs_lab]
    if not guests:
        return None
    newest = next((each for each in guests if each.trial), guests[0])
    return replace(newest, sweep=any(each.sweep for each in guests))


def with_tests(guest: GuestSettings, tests: GuestSettings) -> GuestSettings:
    """That guest, running the trial and the sweep of another, with the options that they had."""
    if not tests.needs_lab:
        return guest
    return replace(
        guest,
        trial=tests.trial or guest.trial,
        sweep=tests.sweep or guest.sweep,
        options=tuple(dict.fromkeys([*guest.options, *tests.options])),
        timeout_seconds=max(guest.timeout_seconds, tests.timeout_seconds),
    )


def guest_for(
    call: Call, base: str, tree: str, earlier: Iterable[Change] = ()
) -> GuestSettings | None:
    """The guest that runs this patch's tests; None if it has none.

    They are its own, or else those of one of its `earlier` forms, or of the same edits elsewhere.
    The search ends at a form that a person took them off.
    """
    ledger, found = call.part(Ledger), None
    for change in chain([(base, tree)], earlier, _same_edits(call, base, tree)):
        if tests := tests_of(ledger, *change):
            found = with_tests(found or call.settings.guest, tests)
            if tests.trial:  # a form that was only swept does not hide the trial of another
                break
        if ledger.rows_of_change(*change, "detachment"):
            break
    return found


def origins(call: Call, commit: Commit, siblings: Collection[str] = ()) -> Iterator[Change]:
    """The changes that a commit was made from. `siblings` are the other subjects in its series."""
    git, ledger = call.part(Git), call.part(Ledger)
    for name in reversed(origins_named(commit.message)):
        with suppress(GitError):  # this repository may never have had it
            yield git.resolve(f"{name}^"), git.resolve(name)
    # Author and time outlast an amend and a pick, but a script makes two commits in a second.
    for path in git.changed_paths(commit.parents[0], commit.tree)[:_SEARCHED]:
        rows = ledger.rows(Filter(kind="queued", path=path), _SEARCHED)
        if not any("L4" in row.marks for row in rows):
            continue
        entries = (ledger.entry(row.id) for row in rows)
        alike = [entry for entry in entries if entry.known.authored == commit.authored]
        own = [entry for entry in alike if entry.title == commit.subject]
        for entry in own or [entry for entry in alike if entry.title not in siblings]:
            yield entry.base, entry.tree


def _same_edits(call: Call, base: str, tree: str) -> Iterator[Change]:
    if edits := _edits(decode(call.part(Git).diff(base, tree))):
        for entry in _booted(call.part(Ledger), min(edits)):
            if entry.guest and entry.guest.needs_lab and _edits(entry.diff) == edits:
                yield entry.base, entry.tree


def _booted(ledger: Ledger, path: str) -> Iterator[Entry]:
    rows = ledger.rows(Filter(kind="attempt", path=path), _SEARCHED)
    return (ledger.entry(row.id) for row in rows if "L4" in row.marks)


def _edits(diff: str) -> dict[str, list[str]]:
    """As a patch-id: each source's hunks without their line numbers and their spacing."""
    try:
        files = split_diff(diff)
    except NotAPatch:
        return {}
    return {
        file.path: [
            "".join(line.split())
            for hunk in file.hunks
            for line in (hunk.section, *(each for each in hunk.lines if each[0] in "+-"))
        ]
        for file in files
        if is_source(file.path)
    }
