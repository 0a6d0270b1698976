"""The bisections that the ledger keeps, as the source of a `Fixes:` tag."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.kernel.commits import is_ancestor
from khtui.kernel.git import Git
from khtui.ledger.store import Filter, Ledger
from khtui.reports.model import BugReport
from khtui.settings.guest import GuestSettings
from khtui.verify.guest.payload import read_reproducer

KIND = "bisect"


def digests_of(call: Call, guest: GuestSettings) -> Iterator[str]:
    """Yield a hash of the guest's trial and of its reproducer, wherever their files lie."""
    if guest.trial:
        yield hashlib.sha256(guest.trial.encode(errors="replace")).hexdigest()
    if guest.reproducer:
        with suppress(KhtuiError, OSError):
            file = call.project.root / Path(guest.reproducer).expanduser()
            yield hashlib.sha256(read_reproducer(file)).hexdigest()


def bisected(call: Call, head: str, base: str, tree: str, bug: BugReport | None) -> str:
    """Return the first bad commit below `head` of a test that this change cures, or ""."""
    ledger = call.part(Ledger)
    guests = [GuestSettings(reproducer=bug.reproducer)] if bug else []
    for entry in ledger.entries(Filter(kind="attempt", tree=tree)):
        tried = entry.report.reproduction if entry.report else None
        if entry.base == base and entry.guest and tried and tried.proves and tried.kind != "sweep":
            own = {tried.kind: getattr(entry.guest, tried.kind)}
            guests.append(GuestSettings(**own))
    tests = {each for guest in guests for each in digests_of(call, guest)}
    for entry in reversed([*ledger.entries(Filter(kind=KIND, verdict="found"))]):
        commit = entry.facts["first_bad"]
        if entry.facts["test_hash"] in tests and is_ancestor(call.part(Git), commit, head):
            return commit
    return ""
