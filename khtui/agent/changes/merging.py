"""Bringing what a command wrote into the tree, except where that would harm the person's work."""

import os
import stat
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from khtui.agent.changes.fidelity import Fidelity
from khtui.agent.changes.journal import Journal
from khtui.agent.changes.layer import Layer
from khtui.agent.session import Session
from khtui.core.call import Call
from khtui.core.errors import Refused
from khtui.core.files import is_behind_a_link
from khtui.core.text import some
from khtui.kernel.conversion import Conversion
from khtui.kernel.git import Blob, FileChange, Git
from khtui.kernel.worktree import Worktree
from khtui.kernel.writing import Content, is_folder, obstructed, stamp_of
from khtui.memory.folder import Access
from khtui.memory.gate import WriteGate

_NAMED, _MOST_LOOKED_UP = 20, 1000
_PERSONS = (
    "[That would have discarded the developer's own work, or an edit made meanwhile, so khtui "
    "kept: {}. Use edit_file, or ask the developer.]"
)
_PROTECTED = (
    "[Protected, so khtui did not write: {}. Ask with edit_file, write_file or memory_write.]"
)
_HIDDEN = "[Excluded, or named as key files are, so khtui did not write: {}.]"
_NOT_REMOVED = "[As that may have been part of a move, khtui did not remove: {}.]"
_BUILT = (b"\x7fELF", b"!<arch>\n", b"!<thin>\n")
_ELSEWHERE = "[In a submodule or another repository, so khtui did not write: {}.]"


class Merge:
    """One command's writes, on their way from its layer into the tree."""

    def __init__(self, call: Call, session: Session, layer: Layer) -> None:
        self._call, self._session, self._layer = call, session, layer
        self._root, self._git = call.project.root, call.part(Git)
        self._worktree, self._journal = call.part(Worktree), Journal(call, session)
        self._wanted = {
            path: _content(layer.files / path) if exists else None
            for path, exists in layer.written().items()
            if not _is_gits(path)
        }
        self._left: dict[str, set[str]] = {}

    def run(self, command: str) -> list[str]:
        """Merge, and return notes for the model on what was left out."""
        folders = self._layer.folders()
        try:
            if self._wanted:
                self._merge(f"command: {command}")
        except Refused as refusal:
            return [f"[Nothing that the command wrote was kept. {refusal}]"]
        self._make(folders)
        left = ((note, sorted(paths)) for note, paths in self._left.items() if note and paths)
        return [note.format(some(paths, _NAMED)) for note, paths in left]

    def _merge(self, why: str) -> None:
        wanted, gate, root = self._wanted, WriteGate(self._call), self._root
        written = {path for path, content in wanted.items() if content}
        hidden = list(filter(self._call.hides, wanted))
        self._leave("", masks := [path for path in hidden if stamp_of(root / path)])
        self._leave(_HIDDEN, wanted.keys() & hidden)
        self._leave(_ELSEWHERE, self._worktree.in_other_repositories(wanted))
        self._leave(_PROTECTED, [p for p in wanted if gate.access(root / p) != Access.FREE])
        touched = self._journal.touched()
        products = self._worktree.ignored(wanted.keys() - touched)
        self._leave(_PERSONS, self._foreign(products, touched))
        changes = self._changes(wanted.keys() - products)
        # `sed -i` writes every file that it is given, and make would build them all again.
        self._leave("", same := [each.path for each in changes if each.before == each.after])
        self._leave(_PERSONS, self._wiped([each for each in changes if each.path in wanted]))
        # Only now, since the write itself notices any save that comes after `changes` was read.
        self._leave(_PERSONS, self._layer.changed_meanwhile(set(wanted)))
        if written.difference(wanted, masks, same, products):
            self._leave(_NOT_REMOVED, [path for path, content in wanted.items() if not content])
        self._leave(_PERSONS, obstructed(root, wanted))
        changes = [each for each in changes if each.path in wanted]
        Fidelity(self._call, self._session).check_command(changes, self._layer.files)
        self._journal.write(changes, wanted, why, self._session.turn)
        self._journal.products.add(products & wanted.keys())

    def _make(self, folders: list[str]) -> None:
        """Make the folders that the command left. The journal, like git, knows no empty ones."""
        gate, root = WriteGate(self._call), self._root
        missing = {path for path in folders if not os.path.lexists(root / path)}
        for path in sorted(missing - self._worktree.in_other_repositories(missing)):
            folder = root / path
            is_free = gate.access(folder) == Access.FREE and not self._call.hides(path)
            has_place = is_folder(folder.parent) and not is_behind_a_link(folder)
            if is_free and has_place and not _is_gits(path):
                folder.mkdir(exist_ok=True)

    def _leave(self, note: str, paths: Collection[str]) -> None:
        self._left.setdefault(note, set()).update(paths)
        for path in paths:
            del self._wanted[path]

    def _foreign(self, ignored: set[str], touched: set[str]) -> list[str]:
        """The person's files that no patch would show as changed. What was built may be rebuilt."""
        existing = {path for path in self._wanted.keys() - touched if stamp_of(self._root / path)}
        existing -= self._journal.products.among(existing)
        sides = (self._root, self._layer.files)
        rebuilt = {p for p in existing & ignored if all(_is_built(side / p) for side in sides)}
        large = set(filter(self._worktree.objection, existing - ignored))
        return [*(existing & ignored) - rebuilt, *large - self._worktree.tracked(large)]

    def _changes(self, paths: Collection[str]) -> list[FileChange]:
        files = {path: str(self._layer.files / path) for path in paths if self._wanted[path]}
        before = self._worktree.store_files(paths)
        after = self._worktree.store_files(files.values())
        return [FileChange(p, before[p], after[files[p]] if p in files else None) for p in paths]

    def _wiped(self, changes: list[FileChange]) -> list[str]:
        moved = {each.after for each in changes if not each.before}
        changes = [c for c in changes if c.before and (c.after or c.before not in moved)]
        # What a role finds in its worktree is the task's earlier work, not a person's.
        if not changes or self._session.assignment.worktree or self._are_committed(changes):
            return []
        git = self._git
        persons = {each.path: each for each in git.changes("HEAD", self._journal.own_edits().base)}
        changes = [each for each in changes if each.path in persons]
        as_added = Conversion(git, [each.path for each in changes])
        return [
            path
            for path, before, after in changes
            if _wipes(git, as_added(path, before), as_added(path, after), persons[path])
        ]

    def _are_committed(self, changes: list[FileChange]) -> bool:
        """Whether HEAD surely holds all that is replaced, which spares a look at the whole tree."""
        paths = [each.path for each in changes]
        if len(paths) > _MOST_LOOKED_UP or not self._journal.touched().isdisjoint(paths):
            return False
        return self._git.blobs_at("HEAD", paths) == {each.path: each.before for each in changes}


def _is_gits(path: str) -> bool:
    return ".git" in path.lower().split("/")


def _content(file: Path) -> Content:
    mode = file.lstat().st_mode
    if stat.S_ISLNK(mode):
        return Content(lambda: os.fsencode(file.readlink()), mode)
    if not mode & stat.S_IRUSR:
        file.chmod(mode | stat.S_IRUSR)
    return Content(file.read_bytes, mode | stat.S_IRUSR)


def _is_built(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(8).startswith(_BUILT)


def _wipes(git: Git, before: Blob | None, after: Blob | None, persons: FileChange) -> bool:
    """Whether the file is gone, is as in HEAD again, or has lost every line the person added."""
    if after in (None, persons.before):
        return True
    committed, theirs, old, new = (
        _lines(git, blob) for blob in (persons.before, persons.after, before, after)
    )
    added = (theirs - committed) & (old - committed)
    substituted = new - committed and 1 < old.total() == new.total()
    return bool(added) and not added & (new - committed) and not substituted


def _lines(git: Git, blob: Blob | None) -> Counter[bytes]:
    return Counter(filter(None, map(bytes.strip, git.read(blob).splitlines())) if blob else ())
