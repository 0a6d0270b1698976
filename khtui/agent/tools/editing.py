"""Changing files."""

from typing import Annotated

from khtui.agent.changes.fidelity import Fidelity, refuse_marks
from khtui.agent.changes.journal import Journal
from khtui.agent.sessions import session_of
from khtui.agent.tools.files import TreeFile, contents, has_changed, remember
from khtui.agent.tools.matching import replace_once
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import MODEL, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.kernel.git import FileChange, Git
from khtui.kernel.paths import tree_path
from khtui.kernel.worktree import Worktree
from khtui.kernel.writing import Content
from khtui.memory.gate import WriteGate

Reason = Annotated[str, doc("Only for a protected file: why.")]


@operation(Effect.WRITES, MODEL)
def edit_file(
    call: Call,
    path: TreeFile,
    old: Annotated[str, doc("The text to replace. It must occur exactly once.")],
    new: Annotated[str, doc("What takes its place.")],
    reason: Reason = "",
) -> str:
    """Replace one piece of a file."""
    path = tree_path(call.project.root, path)
    before = _as_last_seen(call, path)
    edited = replace_once(before.decode(errors="surrogateescape"), old, new)
    after = edited.encode(errors="surrogateescape")
    if after == before:
        raise KhtuiError("That edit changes nothing.")
    refuse_marks({path: (before, after)})
    _write(call, path, before, after, reason)
    return f"Edited {path}."


@operation(Effect.WRITES, MODEL)
def write_file(
    call: Call,
    path: TreeFile,
    content: Annotated[str, doc("All of the file.")],
    reason: Reason = "",
) -> str:
    """Create a file, or replace all of one. For a part of a file, use edit_file."""
    path, after = tree_path(call.project.root, path), content.encode()
    before = _as_last_seen(call, path) if (call.project.root / path).exists() else None
    refuse_marks({path: (before or b"", after)})
    blob = call.part(Worktree).store_files([path])[path]
    Fidelity(call, session_of(call)).check_rewrite(path, blob, before or b"", after)
    _write(call, path, before, after, reason)
    return f"Wrote {path}."


def _as_last_seen(call: Call, path: str) -> bytes:
    content = contents(call.project.root / path, path)
    if has_changed(session_of(call), path, content):
        raise KhtuiError(_changed(path))
    return content


def _write(call: Call, path: str, before: bytes | None, after: bytes, reason: str) -> None:
    file, session, worktree = call.project.root / path, session_of(call), call.part(Worktree)
    if worktree.in_other_repositories([path]):
        raise Refused("{0} is in a submodule or another repository, so no patch can hold it.", path)
    WriteGate(call).admit(file, before, after, reason)
    old = worktree.store_files([path])[path]
    if (file.read_bytes() if file.exists() else None) != before:
        raise KhtuiError(_changed(path))
    new = call.part(Git).store(after, old.mode if old else "100644")
    placed = {path: Content(lambda: after, int(new.mode, 8))}
    Journal(call, session).write([FileChange(path, old, new)], placed, "an edit", session.turn)
    remember(session, path, after)


def _changed(path: str) -> str:
    return phrase(
        "{0} has changed since you read it, so it was not written. Read it again first.", path
    )
