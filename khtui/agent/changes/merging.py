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
from khtui.core.text import some
from khtui.kernel.conversion import Conversion
from khtui.kernel.git import Blob, FileChange, Git
from khtui.kernel.worktree import Worktree
from khtui.kernel.writing import Content, obstructed, stamp_of
from khtui.memory.folder import Access
from khtui.memory.gate import Gate

_NAMED = 20
_PERSONS = (
    "[That would have discarded the developer's own work, so khtui kept: {}. "
    "Use edit_file, or ask the developer.]"
)
_PROTECTED = (
    "[Protected, so khtui did not write: {}. Ask with edit_file, write_file or memory_write.]"
)
_ELSEWHERE = "[In a submodule or another repository, so khtui did not write: {}.]"


class Merge:
    def __init__(self, call: Call, session: Session, layer: Layer) -> None:
        self._call, self._session, self._layer = call, session, layer
        self._root, self._git = call.project.root, call.part(Git)
        self._worktree, self._journal = call.part(Worktree), Journal(call, session)
        self._wanted = {
            path: _content(layer.files / path) if exists else None
            for path, exists in layer.written().items()
            if not call.hides(path) and ".git" not in path.lower().split("/")
        }
        self._left: dict[str, set[str]] = {}

    def run(self, command: str) -> list[str]:
        """Returns notes for the model, on what was left out."""
        if self._wanted:
            try:
                self._merge(f"command: {command}")
            except Refused as refusal:
                return [f"[Nothing that the command wrote was kept. {refusal}]"]
        left = ((note, sorted(paths)) for note, paths in self._left.items() if note and paths)
        return [note.format(some(paths, _NAMED)) for note, paths in left]

    def _merge(self, why: str) -> None:
        wanted, gate, root = self._wanted, Gate(self._call), self._root
        self._leave(_ELSEWHERE, self._worktree.in_other_repositories(wanted))
        self._leave(_PROTECTED, [p for p in wanted if gate.access(root / p) != Access.FREE])
        touched = self._journal.touched()
        products = self._worktree.ignored(wanted.keys() - touched)
        self._leave(_PERSONS, self._foreign(products, touched))
        changes = self._changes(wanted.keys() - products)
        # `sed -i` writes every file that it is given, and make would build them all again.
        self._leave("", [each.path for each in changes if each.before == each.after])
        changes = [each for each in changes if each.path in wanted]
        self._leave(_PERSONS, self._wiped(changes))
        # Only now, since the write itself notices any save that comes after `changes` was read.
        self._leave(_PERSONS, self._layer.changed_meanwhile(set(wanted)))
        self._leave(_PERSONS, obstructed(root, wanted))
        changes = [each for each in changes if each.path in wanted]
        Fidelity(self._call, self._session).check_command(changes, self._layer.files)
        products &= wanted.keys()
        # The command may also have changed what is ignored.
        rules_change = any(Path(path).name == ".gitignore" for path in wanted)
        later = self._changes(products) if rules_change else []
        self._journal.write(changes, wanted, why, self._session.turn)
        ignored = self._worktree.ignored([each.path for each in later]) if later else set()
        self._journal.record((e for e in later if e.path not in ignored), self._session.turn)
        self._session.products |= {path: stamp_of(root / path) for path in products}

    def _leave(self, note: str, paths: Collection[str]) -> None:
        self._left.setdefault(note, set()).update(paths)
        for path in paths:
            del self._wanted[path]

    def _foreign(self, ignored: set[str], touched: set[str]) -> list[str]:
        """The files that no patch would show as changed, unless a command left them as they are."""
        stamps = {path: stamp_of(self._root / path) for path in self._wanted.keys() - touched}
        existing = [
            p for p, now in stamps.items() if now not in (None, self._session.products.get(p))
        ]
        large = {
            path for path in existing if path not in ignored and self._worktree.objection(path)
        }
        return [*ignored.intersection(existing), *large - self._worktree.tracked(large)]

    def _changes(self, paths: Collection[str]) -> list[FileChange]:
        files = {path: str(self._layer.files / path) for path in paths if self._wanted[path]}
        before = self._worktree.store_files(paths)
        after = self._worktree.store_files(files.values())
        return [FileChange(p, before[p], after[files[p]] if p in files else None) for p in paths]

    def _wiped(self, changes: list[FileChange]) -> list[str]:
        changes = [each for each in changes if each.before]
        # What a role finds in its worktree is the task's earlier work, not a person's.
        if not changes or self._session.assignment.worktree:
            return []
        git = self._git
        persons = {each.path: each for each in git.changes("HEAD", self._journal.patch().base)}
        changes = [each for each in changes if each.path in persons]
        as_added = Conversion(git, [each.path for each in changes])
        return [
            path
            for path, before, after in changes
            if _wipes(git, as_added(path, before), as_added(path, after), persons[path])
        ]


def _content(file: Path) -> Content:
    mode = file.lstat().st_mode
    if stat.S_ISLNK(mode):
        return Content(lambda: os.fsencode(file.readlink()), mode)
    if not mode & stat.S_IRUSR:
        file.chmod(mode | stat.S_IRUSR)
    return Content(file.read_bytes, mode | stat.S_IRUSR)


def _wipes(git: Git, before: Blob | None, after: Blob | None, persons: FileChange) -> bool:
    """The file is gone, is as in HEAD again, or has lost every line that the person added."""
    if after in (None, persons.before):
        return True
    committed, theirs, old, new = (
        _lines(git, blob) for blob in (persons.before, persons.after, before, after)
    )
    added = (theirs - committed) & (old - committed)
    return bool(added) and not added & (new - committed)


def _lines(git: Git, blob: Blob | None) -> Counter[bytes]:
    return Counter(filter(None, map(bytes.strip, git.read(blob).splitlines())) if blob else ())
