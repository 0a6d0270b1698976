"""Giving a fresh, read-only agent a change to read."""

from dataclasses import replace

import msgspec

from khtui.agent.records import Configured
from khtui.agent.requests.gateway import window_for
from khtui.agent.requests.screening import chosen_exclusions, screened
from khtui.agent.sessions import Sessions
from khtui.core.call import Call, Caller
from khtui.core.text import decode
from khtui.kernel.diffs import split_diff
from khtui.kernel.git import Git


def fresh_agent(call: Call, beside: str | None) -> Call:
    """A model's call in an unlisted session, with the exclusions of the session `beside`."""
    sessions = call.part(Sessions)
    excluded = [*chosen_exclusions(call), *(sessions.get(beside).config.excluded if beside else ())]
    session = sessions.create(for_role=True)
    session.add(Configured(msgspec.structs.replace(session.config, excluded=sorted({*excluded}))))
    return screened(replace(call, caller=Caller.MODEL, session=session.id, ask=None), session)


def room(call: Call) -> int:
    """How many characters a briefing may have: about a third of the window."""
    return window_for(call)


def as_data(text: str) -> str:
    """The text as a quotation, in which no line can pass for the end of it."""
    return "\n".join(f"| {line}" for line in text.splitlines())


def numbered_diff(call: Call, base: str, tree: str) -> tuple[str, list[str]]:
    """The diff with line numbers, and whole functions if they fit; and the files not shown."""
    for options in (["--function-context"], []):
        left, shown, absent = room(call), [], []
        for file in split_diff(decode(call.part(Git).diff(base, tree, *options))):
            lines = [f"=== {file.path}" + " (deleted)" * (not file.new_path)]
            for hunk in file.hunks:
                lines += [hunk.header, *(f"{n or '':>5} {line}" for _, n, line in hunk.numbered())]
            text = "\n".join(lines)
            if any(map(call.hides, file.paths)) or len(text) > left:
                absent.append(file.path)
            else:
                shown.append(text)
                left -= len(text)
        if all(map(call.hides, absent)):
            break
    return "\n".join(shown), absent
