"""The tests of a task's patch: running them again after an edit, and asking once for one."""

from itertools import takewhile

from msgspec.structs import replace

from khtui.agent.changes.journal import AgentPatch
from khtui.agent.records import Judged, ModelSaid, Noted, Record, Stopped, Undone, UserSaid
from khtui.agent.session import Session
from khtui.context.reader import clean
from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.core.text import first_line, printable
from khtui.kernel.git import Git
from khtui.ledger.attempts import record
from khtui.ledger.entries import Entry, Facts
from khtui.ledger.standing import entries_of
from khtui.ledger.store import Filter, Ledger
from khtui.settings.guest import GuestSettings

_QUESTION = phrase(
    "Nothing shows that the bug was real, or that your change cures it. Give `verify` a trial or "
    "a reproducer that fails without the change. If there can be none, reply with only the "
    "reason, in a sentence or two: it is kept with the patch."
)
_REASON_CHARACTERS = 600


def carried(call: Call, session: Session, patch: AgentPatch) -> GuestSettings | None:
    """The guest with the task's latest trial and reproducer, and a sweep that found something."""
    since_undo = takewhile(lambda each: not isinstance(each, Undone), _of_task(session)[::-1])
    numbers = {each.entry for each in since_undo if isinstance(each, Judged)}
    files = {change.path for change in call.part(Git).changes(*patch)}
    guest = None
    for entry in call.part(Ledger).entries(Filter(session=session.id)):
        is_this_patch = entry.base == patch.base or not files.isdisjoint(entry.files)
        if guest and is_this_patch and entry.kind == "detachment":
            guest = replace(guest, trial="", sweep=False) if guest.reproducer else None
        if entry.id in numbers and is_this_patch and (new := _worth_running_again(entry)):
            old = guest or new
            guest = replace(
                new,
                command=call.settings.guest.command,
                trial=new.trial or old.trial,
                reproducer=new.reproducer or old.reproducer,
                sweep=new.sweep or old.sweep,
                kasan=new.kasan or old.kasan,
                lockdep=new.lockdep or old.lockdep,
                options=tuple(dict.fromkeys([*old.options, *new.options])),
            )
    return guest


def _worth_running_again(entry: Entry) -> GuestSettings | None:
    if not ((guest := entry.guest) and (report := entry.report)):
        return None
    states = {check.state for check in report.checks if check.level == "L4"}
    tried = report.reproduction
    if "not_run" in states and not (tried and tried.after.state != "not_run"):
        return None  # as a trial that does not compile, which must not displace one that does
    found = "fail" in states or bool(tried and tried.kind == "sweep" and tried.proves)
    guest = replace(guest, sweep=guest.sweep and found)
    return guest if guest.trial or guest.reproducer or guest.sweep else None


def ask_for_one(call: Call, session: Session, entry: Entry) -> bool:
    """On a debug task whose patch has no test, ask for one, once. Returns whether it did."""
    tools = session.assignment.tools
    is_due = session.task_type == "debug" and (not tools or "verify" in tools)
    if not is_due or _since_question(session) is not None or _has_test(call, entry):
        return False
    session.add(Noted(_QUESTION, for_model=True))
    return True


def with_reason(call: Call, session: Session, entry: Entry) -> Entry:
    """Return the entry with the model's reason for having no test, recorded, if it gave one."""
    this_run = takewhile(
        lambda each: not isinstance(each, Stopped | UserSaid), _since_question(session) or []
    )
    replies = (each.reply for each in this_run if isinstance(each, ModelSaid))
    said = next((r.text for r in replies if r.text.strip() and not (r.calls or r.cut_short)), "")
    if not said or entry.known.no_test or not entry.guards or _has_test(call, entry):
        return entry
    reason = first_line(printable(" ".join(clean(call, said).split())), _REASON_CHARACTERS)
    own = call.part(Ledger).entry(entry.id)
    facts = own.facts | Facts(no_test=reason).stored()
    change = own.base, own.tree, own.title, own.task_type
    return record(call, *change, entry.guards, own.report, session.id, facts, own.guest)


def _has_test(call: Call, entry: Entry) -> bool:
    tried = entry.report.reproduction if entry.report else None
    if tried and (tried.kind != "sweep" or tried.proves):
        return True
    known = entries_of(call.part(Ledger), entry.base, entry.tree)
    return any((each.kind, each.verdict) == ("tdd", "green") for each in known)


def _of_task(session: Session) -> list[Record]:
    return session.records[max(session.base.task_start, session.edits_from) :]


def _since_question(session: Session) -> list[Record] | None:
    records = _of_task(session)
    asked = (
        n for n, each in enumerate(records) if isinstance(each, Noted) and each.text == _QUESTION
    )
    return next((records[n + 1 :] for n in asked), None)
