"""Changing files."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated

import msgspec

from khtui.agent.changes.fidelity import Fidelity, refuse_marks
from khtui.agent.changes.journal import Journal
from khtui.agent.sessions import session_of
from khtui.agent.tools.files import TreeFile, contents, has_changed, remember
from khtui.agent.tools.matching import replace_once
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, Refused, explain
from khtui.core.operations import MODEL, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.kernel.git import FileChange, Git
from khtui.kernel.paths import tree_path
from khtui.kernel.worktree import Worktree
from khtui.kernel.writing import Content
from khtui.memory.gate import WriteGate

Reason = Annotated[str, doc("Only for a protected file: why.")]
MOST_EDITS = 100


class Edit(msgspec.Struct, forbid_unknown_fields=True):
    old: str
    new: str
    path: Annotated[str, doc("Leave out for the same file as the edit before.")] = ""


@operation(Effect.WRITES, MODEL)
def edit_file(
    call: Call,
    path: TreeFile,
    old: Annotated[str, doc("The text to replace. It must occur exactly once.")],
    new: Annotated[str, doc("What takes its place.")],
    more: Annotated[
        tuple[Edit, ...], doc("Further edits, in any files.", max_length=MOST_EDITS - 1)
    ] = (),
    reason: Reason = "",
) -> str:
    """Replace pieces of files, in order. If one edit fails, none is made."""
    before: dict[str, bytes] = {}
    after: dict[str, bytes] = {}
    for number, edit in enumerate([Edit(old, new), *more], 1):
        try:
            path = tree_path(call.project.root, edit.path or path)
            if path not in before:
                before[path] = after[path] = _as_last_seen(call, path)
            after[path] = _edited(after[path], edit)
        except KhtuiError as error:
            if not more:
                raise
            raise KhtuiError(
                "No edit was made. Edit {0} of {1}, in {2}: {3}",
                number,
                len(more) + 1,
                edit.path or path,
                explain(error),
            ) from None
    versions = {path: (was, after[path]) for path, was in before.items() if was != after[path]}
    if not versions:
        raise KhtuiError("Those edits cancel each other out.")
    refuse_marks(versions)
    _write(call, versions, reason)
    return f"Edited {', '.join(versions)}."


def _edited(content: bytes, edit: Edit) -> bytes:
    text = replace_once(content.decode(errors="surrogateescape"), edit.old, edit.new)
    if (edited := text.encode(errors="surrogateescape")) == content:
        raise KhtuiError("That edit changes nothing.")
    return edited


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
    _write(call, {path: (before, after)}, reason)
    return f"Wrote {path}."


def _as_last_seen(call: Call, path: str) -> bytes:
    content = contents(call.project.root / path, path)
    if has_changed(session_of(call), path, content):
        raise KhtuiError(_changed(path))
    return content


def _write(call: Call, versions: Mapping[str, tuple[bytes | None, bytes]], reason: str) -> None:
    """Write each file's new version, or none of them."""
    root, session, worktree = call.project.root, session_of(call), call.part(Worktree)
    if apart := worktree.in_other_repositories(versions):
        raise Refused(
            "{0} is in a submodule or another repository, so no patch can hold it.", min(apart)
        )
    for path, (before, after) in versions.items():
        WriteGate(call).admit(root / path, before, after, reason)
    git, changes, placed = call.part(Git), [], {}
    for path, old in worktree.store_files(versions).items():
        file, (before, after) = root / path, versions[path]
        if (file.read_bytes() if file.exists() else None) != before:
            raise KhtuiError(_changed(path))
        new = git.store(after, old.mode if old else "100644")
        changes.append(FileChange(path, old, new))
        placed[path] = Content(partial(bytes, after), int(new.mode, 8))
    journal = Journal(call, session)
    try:
        journal.write(changes, placed, "an edit", session.turn)
    except (KhtuiError, OSError):
        now = worktree.store_files(versions)
        if made := [FileChange(path, new, old) for path, old, new in changes if now[path] == new]:
            earlier = {
                path: old and Content(partial(git.read, old), int(old.mode, 8))
                for path, _, old in made
            }
            journal.write(made, earlier, "an edit that failed part-way", session.turn)
        raise
    for path, (_, after) in versions.items():
        remember(session, path, after)


def _changed(path: str) -> str:
    return phrase(
        "{0} has changed since you read it, so it was not written. Read it again first.", path
    )
