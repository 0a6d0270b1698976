"""What the agent changed, kept apart from what the person changed.

The journal holds files byte for byte. A patch holds them as git would commit them.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from khtui.agent.changes.products import Products
from khtui.agent.changes.resolution import base_of_resolution
from khtui.agent.records import Changing, Edited, FileVersion, Judged, Noted, Undone
from khtui.agent.session import Session
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.kernel.conversion import Conversion
from khtui.kernel.git import Blob, FileChange, Git, GitError
from khtui.kernel.merge import Merged, merge
from khtui.kernel.paths import is_source
from khtui.kernel.trials import is_trial
from khtui.kernel.worktree import Worktree
from khtui.kernel.writing import Placements, Writer

PERSONS_TURN = 0


class AgentPatch(NamedTuple):
    base: str
    """The work tree without the agent's edits: it holds the person's uncommitted work."""
    tree: str


class Journal:
    """A session's edits: recording them, making a patch of them, and undoing them."""

    def __init__(self, call: Call, session: Session) -> None:
        self._project = call.project
        self._git = call.part(Git)
        self._worktree = call.part(Worktree)
        self._writer = call.part(Writer)
        self._session = session
        self.products = Products(call.project.root, session.folder)

    def touched(self) -> set[str]:
        return {edit.path for edit in self._session.edits()}

    def record(self, changes: Iterable[FileChange], turn: int) -> None:
        head = self._git.resolve("HEAD")
        made = (each for each in changes if each.before != each.after)
        self._session.add_edits([Edited(turn, *each, head) for each in made])

    def write(self, changes: list[FileChange], placements: Placements, why: str, turn: int) -> None:
        """Journal the changes and then write, so that no crash leaves what cannot be undone."""
        self._adopt([each.path for each in changes])
        self.record(changes, turn)
        try:
            self._writer.write(placements, why, {each.path: each.before for each in changes})
        except (KhtuiError, OSError):
            now = self._worktree.store_files(each.path for each in changes)
            unmade = (each for each in changes if now[each.path] != each.after)
            self.record((FileChange(path, new, old) for path, old, new in unmade), turn)
            raise

    def changed(self) -> AgentPatch | None:
        """The agent's patch, unless it is empty."""
        patch = self.patch() if self.touched() else None
        return patch if patch and patch.base != patch.tree else None

    def patch(self) -> AgentPatch:
        """The patch that is judged and shown: its own edits, or the conflict that they resolve."""
        own = self.own_edits()
        return AgentPatch(base_of_resolution(self._project, *own), own.tree)

    def own_edits(self) -> AgentPatch:
        tree, head = self._worktree.snapshot(self.touched()), self._git.resolve("HEAD")
        # One question for all, since a command may have changed thousands of files.
        changes = self._git.changes(head, tree)
        uncommitted = {change.path: change.after for change in changes}
        self._adopt([change.path for change in changes if not change.before])
        by_path = _by_path(self._session.edits())
        as_added, originals = self._conversion(by_path), {}
        for path, edits in by_path.items():
            blob = uncommitted[path] if path in uncommitted else self._git.blob_at(tree, path)
            own = _joined(self._not_committed(edits, head, as_added, path in uncommitted))
            originals[path] = self._without([_converted(each, as_added) for each in own], blob).blob
            was = originals[path]  # a snapshot lacks a trial, which is not the agent's removing it
            if was and not blob and path not in uncommitted and is_trial(self._git.read(was)):
                del originals[path]
        return AgentPatch(self._git.edit_tree(tree, originals), tree)

    def without_edits(self, path: str, blob: Blob | None) -> Blob | None:
        """That version of the file with all of the agent's edits taken out."""
        edits = [edit for edit in self._session.edits() if edit.path == path]
        return self._without(_joined(edits), blob).blob

    def last_removed(self, path: str) -> Blob | None:
        """What the file held, if the agent's last edit to it removed it."""
        last = next((edit for edit in self._session.edits() if edit.path == path), None)
        return _blob(last.before) if last and not last.after else None

    def vanished(self, since: int) -> list[str]:
        """Files whose edits, from record `since` on, something else has taken out of the tree."""
        edits = [each for each in self._session.records[since:] if isinstance(each, Edited)]
        by_path = _by_path(reversed(edits))
        now, gone = self._worktree.store_files(by_path), []
        as_added = self._conversion(by_path).expect(now.values())
        for path, chain in by_path.items():
            _, before, after = _converted(_joined(chain)[0], as_added)
            present = as_added(path, now[path])
            redone = merge(self._git, before, present, after)
            if redone.blob != present and (redone.clean or not present):
                gone.append(path)
        return sorted(gone)

    def undo(self, turn: int | None) -> str:
        """Take back one turn's edits, by default the latest. On a clash, nothing changes."""
        edits = self._undoable()
        turn = turn or (edits[0].turn if edits else None)
        by_path = _by_path(edit for edit in edits if edit.turn == turn)
        if not turn or not by_path:
            raise KhtuiError("That turn has no edits to undo." if turn else "Nothing to undo.")
        if lost := self._lost(by_path):
            raise KhtuiError(
                "Turn {0} can no longer be undone: the earlier version of {1} has been removed, as "
                "happens 30 days after a session's last use. Revert it with git.",
                turn,
                some(lost),
            )
        now = self._worktree.store_files(by_path)
        results = self._reversed(by_path, now)
        if clashes := [path for path, result in results.items() if not result.clean]:
            raise KhtuiError(
                "Turn {0} was not undone: the same lines of {1} were changed again since. Undo "
                "the later turn first, or revert by hunk.",
                turn,
                ", ".join(clashes),
            )
        changes = [FileChange(p, now[p], each.blob) for p, each in results.items()]
        changes = [each for each in changes if each.before != each.after]
        away = self._taken_away({p: by_path[p] for p in by_path if results[p].blob == now[p]})
        if away and not changes:
            raise KhtuiError(
                "Turn {0} was not undone: its edits to {1} are not in the tree, as after git "
                "stash or a change of branch. Bring them back, or name another turn.",
                turn,
                some(away),
            )
        self.take_back(changes, f"undo of turn {turn}")
        self._session.add(Undone(turn, away))
        summary = phrase(
            "Turn {0} was undone in {1}.", turn, some(sorted(by_path.keys() - away), 20)
        )
        if away:
            summary += phrase(
                " Its edits to {0} are not in the tree; undo again once they are.", some(away)
            )
        self._session.add(Noted(summary, for_model=True))
        if any(each.turn == turn for each in self._session.latest(Changing)):
            summary += phrase(
                "\nIf you edited these while a tool ran, `khtui recover` has your version."
            )
        return summary

    def take_back(self, changes: list[FileChange], why: str) -> None:
        """Apply the person's own reversal of something the agent did."""
        expected = {each.path: each.before for each in changes}
        self._writer.write_blobs({each.path: each.after for each in changes}, why, expected)
        self.record(changes, PERSONS_TURN)

    def forget_if_lost(self) -> None:
        """Drop the edits if `git gc` has pruned what 0.2.0 did not copy, so that work can go on."""
        ids = {side.id for side in _versions(self._session.edits())}
        if ids != self._git.blobs_among(ids):
            self._session.forget_edits()
            note = phrase("The earlier edits can no longer be told from yours, and count as yours.")
            self._session.add(Noted(note))

    def _lost(self, by_path: Mapping[str, list[Edited]]) -> list[str]:
        """The files whose version from before these edits has expired or been pruned."""
        kept = set(map(id, self._session.edits()))
        ids = {path: chain[-1].before[1] for path, chain in by_path.items() if chain[-1].before}
        found = {None, *self._git.blobs_among(ids.values())}
        return sorted(
            p for p in by_path if id(by_path[p][-1]) not in kept or ids.get(p) not in found
        )

    def _undoable(self) -> list[Edited]:
        """The edits not yet undone, newest first. One that an undo missed counts once back."""
        left = {each.turn: each.left for each in reversed([*self._session.latest(Undone)])}
        edits = [
            edit for edit in self._session.edits(expired_too=True) if edit.turn != PERSONS_TURN
        ]
        waiting = _by_path(e for e in self._session.edits() if e.path in left.get(e.turn, ()))
        now = self._worktree.store_files(waiting)
        results = self._reversed(waiting, now)
        back = {id(e) for p in waiting if results[p].blob != now[p] for e in waiting[p]}
        return [edit for edit in edits if edit.turn not in left or id(edit) in back]

    def _adopt(self, paths: list[str]) -> None:
        """Journal the ignored files that a command made, once a patch would show them."""
        if made := self.products.among(paths) - self.touched():
            blobs = self._worktree.store_files(made)
            self.record((FileChange(path, None, blobs[path]) for path in made), self._session.turn)

    def _conversion(self, by_path: Mapping[str, list[Edited]]) -> Conversion:
        edits = (edit for chain in by_path.values() for edit in chain)
        return Conversion(self._git, by_path).expect(_versions(edits))

    def _reversed(
        self, by_path: Mapping[str, list[Edited]], now: Mapping[str, Blob | None]
    ) -> dict[str, Merged]:
        as_added, results = self._conversion(by_path), {}
        for path, chain in by_path.items():
            results[path] = self._without(_joined(chain), now[path])
            if not results[path].clean:  # git may have checked it out anew, with other line ends
                runs = [_converted(each, as_added) for each in _joined(chain)]
                blob, clean = self._without(runs, as_added(path, now[path]))
                results[path] = Merged(as_added.changed_to(path, now[path], blob), clean)
        return results

    def _taken_away(self, unaffected: Mapping[str, list[Edited]]) -> list[str]:
        """Of files with nothing to undo, those whose edits left the tree without khtui."""
        latest = {edit.path: edit.turn for edit in reversed(self._session.edits())}
        return sorted(
            path
            for path, chain in unaffected.items()
            if latest[path] != PERSONS_TURN and any(a != b for _, a, b in _joined(chain))
        )

    def _without(self, runs: list[FileChange], blob: Blob | None) -> Merged:
        clean = True
        for _, before, after in runs:
            blob, merged_cleanly = merge(self._git, after, blob, before)
            clean &= merged_cleanly
        return Merged(blob, clean)

    def _not_committed(
        self, edits: list[Edited], head: str, as_added: Conversion, is_dirty: bool
    ) -> list[Edited]:
        """The edits that the person has not since committed, reworked or as they were."""
        if all(edit.head == head for edit in edits):
            return edits
        committed = self._git.blob_at(head, edits[0].path)
        for index, edit in enumerate(edits):
            if edit.head != head and not self._had(edit, committed):
                _, before, after = _converted(_joined(edits[index:])[0], as_added)
                if not is_dirty or merge(self._git, before, committed, after) == (committed, True):
                    return edits[:index]
        return edits

    def _had(self, edit: Edited, committed: Blob | None) -> bool:
        with suppress(GitError):  # that commit may have been amended and pruned
            return self._git.blob_at(edit.head, edit.path) == committed
        return False


def as_judged(call: Call, session: Session, patch: AgentPatch) -> AgentPatch:
    """The pair that was last judged, if only files that no build reads have changed around it."""
    git, last = call.part(Git), next(session.latest(Judged), None)
    with suppress(GitError):  # the commit that it stood on may have been amended and pruned
        if last and git.changes(last.base, last.tree) == git.changes(*patch):
            head, around = git.resolve("HEAD"), git.changes(last.base, patch.base)
            if not any(is_source(each.path) or git.blob_at(head, each.path) for each in around):
                return AgentPatch(last.base, last.tree)
    return patch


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


def _converted(change: FileChange, as_added: Conversion) -> FileChange:
    path, before, after = change
    return FileChange(path, as_added(path, before), as_added(path, after))


def _versions(edits: Iterable[Edited]) -> list[Blob]:
    return [Blob(*side) for edit in edits for side in (edit.before, edit.after) if side]


def _blob(version: FileVersion | None) -> Blob | None:
    return Blob(*version) if version else None
