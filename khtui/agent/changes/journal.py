"""What the agent changed, kept apart from what the person changed."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from khtui.agent.records import Changing, Edited, FileVersion, Judged, Noted, Undone
from khtui.agent.session import Session
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.files import write_atomically
from khtui.kernel.git import Blob, FileChange, Git
from khtui.kernel.merge import Merged, merge
from khtui.kernel.paths import is_source
from khtui.kernel.worktree import Worktree
from khtui.kernel.writing import Writer

PERSONS_TURN = 0


class Patch(NamedTuple):
    base: str
    """The work tree without the agent's edits: it holds the person's uncommitted work."""
    tree: str


class Journal:
    def __init__(self, call: Call, session: Session) -> None:
        self._writer = call.part(Writer)
        self._git = call.part(Git)
        self._worktree = call.part(Worktree)
        self._session = session

    def touched(self) -> set[str]:
        return {edit.path for edit in self._session.edits()}

    def record(self, changes: Iterable[FileChange], turn: int) -> None:
        head = self._git.resolve("HEAD")
        for path, before, after in changes:
            self._session.add(Edited(turn, path, before, after, head))

    def changed(self) -> Patch | None:
        """The agent's patch, unless it is empty."""
        patch = self.patch() if self.touched() else None
        return patch if patch and patch.base != patch.tree else None

    def patch(self, tree: str | None = None) -> Patch:
        tree = tree or self._worktree.snapshot(self.touched())
        head = self._git.resolve("HEAD")
        # One question for all, since a command may have changed thousands of files.
        uncommitted = {change.path: change.after for change in self._git.changes(head, tree)}
        originals = {}
        for path, edits in _by_path(self._session.edits()).items():
            blob = uncommitted[path] if path in uncommitted else self._git.blob_at(tree, path)
            originals[path] = self._without(self._not_committed(edits, head), blob).blob
        return Patch(self._git.edit_tree(tree, originals), tree)

    def vanished(self, since: int) -> list[str]:
        """Files whose edits, from record `since` on, something else has taken out of the tree."""
        edits = [each for each in self._session.records[since:] if isinstance(each, Edited)]
        by_path = _by_path(reversed(edits))
        now, gone = self._worktree.store_files(by_path), []
        for path, chain in by_path.items():
            _, before, after = _joined(chain)[0]
            redone = merge(self._git, before, now[path], after)
            if redone.blob != now[path] and (redone.clean or not now[path]):
                gone.append(path)
        return sorted(gone)

    def undo(self, turn: int | None) -> str:
        """Take back one turn's edits, by default the latest: all of them, or none."""
        undone = {record.turn for record in self._session.latest(Undone)} | {PERSONS_TURN}
        edits = [edit for edit in self._session.edits() if edit.turn not in undone]
        turn = turn or (edits[0].turn if edits else None)
        by_path = _by_path(edit for edit in edits if edit.turn == turn)
        if not turn or not by_path:
            raise KhtuiError("That turn has no edits to undo." if turn else "Nothing to undo.")
        now = self._worktree.store_files(by_path)
        results = {path: self._without(chain, now[path]) for path, chain in by_path.items()}
        if clashes := [path for path, result in results.items() if not result.clean]:
            raise KhtuiError(
                f"Turn {turn} was not undone: the same lines of {', '.join(clashes)} were "
                "changed again since. Undo the later turn first, or revert by hunk."
            )
        changes = [FileChange(path, now[path], each.blob) for path, each in results.items()]
        caution = self._save_if_doubtful(turn, changes)
        self.take_back(changes)
        self._session.add(Undone(turn))
        summary = f"Turn {turn} was undone in {', '.join(sorted(by_path))}."
        self._session.add(Noted(summary, for_model=True))
        return summary + caution

    def take_back(self, changes: Iterable[FileChange]) -> None:
        """Apply the person's own reversal of something the agent did."""
        real = [change for change in changes if change.before != change.after]
        self.write_blobs({change.path: change.after for change in real})
        self.record(real, PERSONS_TURN)

    def write_blobs(self, blobs: Mapping[str, Blob | None]) -> None:
        self._writer.write_blobs(blobs, "undo")

    def _save_if_doubtful(self, turn: int, reversals: list[FileChange]) -> str:
        """What a program wrote in the tree itself cannot be told from what the person saved."""
        watches = (each for each in self._session.latest(Changing) if each.turn == turn)
        if all(each.only is not None for each in watches):
            return ""
        head = self._git.resolve("HEAD")
        undone = self._git.edit_tree(head, {each.path: each.after for each in reversals})
        present = self._git.edit_tree(head, {each.path: each.before for each in reversals})
        file = self._session.folder / f"undone-{turn}.patch"
        write_atomically(file, self._git.diff(undone, present))
        return f"\nIf you edited these while a command ran, `git apply {file}` brings it all back."

    def _without(self, edits: list[Edited], blob: Blob | None) -> Merged:
        clean = True
        for _, before, after in _joined(edits):
            blob, merged_cleanly = merge(self._git, after, blob, before)
            clean &= merged_cleanly
        return Merged(blob, clean)

    def _not_committed(self, edits: list[Edited], head: str) -> list[Edited]:
        """Edits that the person has since committed are no longer the agent's patch."""
        if all(edit.head == head for edit in edits):
            return edits
        path = edits[0].path
        committed = self._git.blob_at(head, path)
        for index, edit in enumerate(edits):
            if edit.head != head and self._git.blob_at(edit.head, path) != committed:
                _, before, after = _joined(edits[index:])[0]
                if merge(self._git, before, committed, after) == (committed, True):
                    return edits[:index]
        return edits


def as_judged(call: Call, session: Session, patch: Patch) -> Patch:
    """The pair that was last judged, if only files that no build reads have changed around it."""
    git, last = call.part(Git), next(session.latest(Judged), None)
    if not last or git.changes(last.base, last.tree) != git.changes(*patch):
        return patch
    head, around = git.resolve("HEAD"), git.changes(last.base, patch.base)
    matters = (is_source(each.path) or git.blob_at(head, each.path) for each in around)
    return patch if any(matters) else Patch(last.base, last.tree)


def _by_path(edits: Iterable[Edited]) -> dict[str, list[Edited]]:
    chains: dict[str, list[Edited]] = {}
    for edit in edits:
        chains.setdefault(edit.path, []).append(edit)
    return chains


def _joined(newest_first: list[Edited]) -> list[FileChange]:
    """Make one change of each run of edits that nobody else came between."""
    runs: list[FileChange] = []
    for record in newest_first:
        edit = FileChange(record.path, _blob(record.before), _blob(record.after))
        if runs and runs[-1].before == edit.after:
            runs[-1] = runs[-1]._replace(before=edit.before)
        else:
            runs.append(edit)
    return runs


def _blob(version: FileVersion | None) -> Blob | None:
    return Blob(*version) if version else None
