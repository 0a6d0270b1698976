"""Keeping secrets and excluded files out of a session, including out of its past."""

from collections.abc import Iterable
from dataclasses import replace

import msgspec

from khtui.agent.records import (
    TRANSCRIPT_FORMAT,
    ContextChosen,
    Noted,
    Rebased,
    Record,
    Started,
    ToolAnswered,
    UserSaid,
)
from khtui.agent.requests.handoff import standing
from khtui.agent.requests.prompt import system_prompt
from khtui.agent.session import Session
from khtui.context.exclusions import mentions_excluded, project_exclusions, unmatched
from khtui.context.reader import clean
from khtui.core.call import Call
from khtui.core.exclusions import KEY_FILES, without_key_files
from khtui.core.phrases import to_builtins

# Their results name every file that they quote. Any other tool may have read anything.
_TRANSPARENT_TOOLS = ("read_file", "search", "edit_file", "write_file", "update_plan")


def screened(call: Call, session: Session) -> Call:
    """The call with the exclusions that hold right now, and the files that the person named."""
    named = [file for said in session.latest(UserSaid) for file in said.files]
    return replace(with_exclusions(call, session.config.excluded), named_files=named)


def with_exclusions(call: Call, further: Iterable[str] = ()) -> Call:
    chosen = project_exclusions(call).union(further)
    return replace(call, excluded=(*sorted(chosen), *KEY_FILES))


def chosen_exclusions(call: Call) -> list[str]:
    return without_key_files(call.excluded)


def note_unmatched(call: Call, session: Session) -> list[str]:
    """Say, once in a session, which exclusions match nothing. Returns all that there is to say."""
    notes = list(unmatched(call, chosen_exclusions(call)).values())
    for text in notes:
        if all(text != each.text for each in session.latest(Noted)):
            session.add(Noted(text))
    return notes


def start_prompt(call: Call, session: Session) -> None:
    system = clean(call, f"{system_prompt(call)}\n{session.assignment.prompt}")
    if system != session.system:
        session.add(Started(TRANSCRIPT_FORMAT, system))


def withhold_newly_excluded(call: Call, session: Session) -> None:
    """If the history may hold a newly excluded file, keep only the person's words of it."""
    note_unmatched(call, session)
    base, now = session.base, chosen_exclusions(call)
    if now == base.excluded:
        return
    added = [pattern for pattern in now if pattern not in base.excluded]
    if not (added and base.preface) and not any(
        _may_quote(each, added) for each in session.records[base.sealed_before :]
    ):
        session.add(msgspec.structs.replace(base, excluded=now))
    else:
        session.add_note("The history may quote {0}, so it is no longer sent.", ", ".join(added))
        session.add(base.sealed(len(session.records), now))
        preface = "[khtui] A path was excluded, so your earlier steps are not shown.\n"
        preface += clean(call, standing(call, session))
        session.add(msgspec.structs.replace(session.base, preface=preface))
    if added:
        start_prompt(call, session)


def _may_quote(record: Record, patterns: list[str]) -> bool:
    if not patterns or isinstance(record, Started | Rebased):
        return False
    if isinstance(record, ToolAnswered):
        return record.name not in _TRANSPARENT_TOOLS or mentions_excluded(record.text, patterns)
    if isinstance(record, Noted) and record.for_model:
        return True  # it may relay a tool's output, or what another role wrote
    if isinstance(record, ContextChosen):
        return mentions_excluded(record.snapshot.text, patterns)
    quoting = ("model", "seen", "edited", "skill", "git")
    fields = to_builtins(record)
    return fields["type"] in quoting and mentions_excluded(str(fields), patterns)
