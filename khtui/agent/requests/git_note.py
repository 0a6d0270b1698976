"""Telling the model where git stands. It goes in the history, so the cached prefix holds."""

from collections.abc import Iterator
from contextlib import suppress

from khtui.agent.records import GitTold
from khtui.agent.session import Session
from khtui.context.reader import clean
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.text import first_line, printable, some
from khtui.kernel.git_state import GitState, read_git_state
from khtui.series.queue import Queue

_LISTED = 30


def tell_git_state(call: Call, session: Session) -> None:
    """Add the state to the history, unless the last that the model can see there is the same."""
    if session.assignment.worktree:  # a role's worktree is khtui's own, and always at rest
        return
    text = clean(call, printable(" ".join(_sentences(call, read_git_state(call.project)))))
    with session.lock:
        visible = session.records[max(session.base.start, session.base.dropped_before) :]
        told = (each.text for each in reversed(visible) if isinstance(each, GitTold))
        if next(told, None) != text:
            session.add(GitTold(text))


def _sentences(call: Call, state: GitState) -> Iterator[str]:
    if not state.detached:
        yield f"git: on branch {state.branch}."
    else:
        yield f"git: HEAD is detached ({state.branch})."
    if state.is_series:
        yield from _series(call, state.branch)
    if state.operation:
        step = " at commit {} of {}".format(*state.step) if state.step else ""
        commit = " ".join(
            filter(None, [state.commit[:12], state.subject and f'("{state.subject}")'])
        )
        yield f"`git {state.operation}` is under way{step}{f', with {commit}' * bool(commit)}."
    if state.conflicted:
        named = [path for path in state.conflicted if not call.hides(path)]
        named += ["files that you may not read"] * (len(named) < len(state.conflicted))
        yield f"Conflicts: {some(named, _LISTED)}."
        yield (
            "To resolve them, edit the files. The result is verified against HEAD, with what "
            "applied cleanly. The developer then runs `git add` and goes on."
        )
    elif not state.operation:
        yield "Nothing is under way."


def _series(call: Call, name: str) -> Iterator[str]:
    with suppress(KhtuiError):  # it may have been closed meanwhile
        series = call.part(Queue).get(name)
        subjects = (f'"{first_line(patch.subject, 100)}"' for patch in series.patches)
        patches = (
            f"whose patches are {some(subjects, _LISTED)}" if series.patches else "still empty"
        )
        yield f"{name} is a series on {series.upstream}, {patches}."
