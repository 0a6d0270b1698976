"""Carrying a patch over to another tree, file by file, and following code that has moved."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from khtui.backport.fitting import Edit, Fit, edits_of, fit
from khtui.backport.model import Misfit, Original
from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.core.text import decode, some
from khtui.kernel.arch import arch_of
from khtui.kernel.diffs import FileDiff, split_diff
from khtui.kernel.git import Blob, Git
from khtui.kernel.indexes import DoesNotApply, applied
from khtui.kernel.merge import split_lines
from khtui.series.incoming.bases import recent_tips

_MOST_CANDIDATES = 30
_MOST_CONFLICTS = 127
"""git merge-file's status counts conflicts up to this."""


@dataclass
class Carried:
    tree: str
    adaptations: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    misfits: list[Misfit] = field(default_factory=list)
    moved: dict[str, str] = field(default_factory=dict)


def carry(call: Call, original: Original, onto: str) -> Carried:
    """The tree with all of the patch that fits. Where git can, it marks the conflicts."""
    git, result = call.part(Git), Carried(onto)
    diff = git.diff(original.parent, original.tree) if original.parent else original.diff.encode()
    for file in split_diff(diff.decode(errors="surrogateescape")):
        call.cancel.check()
        if not (file.hunks and file.old_path and file.new_path):
            _as_git_applies_it(git, file, result)
            continue
        if file.old_path != file.new_path or file.header_value("new mode "):
            moves = [
                line for line in file.header if not line.startswith(("index ", "--- ", "+++ "))
            ]
            _as_git_applies_it(git, FileDiff(file.old_path, file.new_path, moves), result)
        _File(call, original, file, result).carry()
    return result


def _as_git_applies_it(git: Git, file: FileDiff, result: Carried) -> None:
    patch = file.patch().encode(errors="surrogateescape")
    try:
        result.tree = applied(git, result.tree, patch)
    except DoesNotApply as error:
        with suppress(DoesNotApply):
            applied(git, result.tree, patch, "-R")
            result.adaptations.append(f"the change to {file.path} is there already")
            return
        why = str(error).rpartition("\n")[2].removeprefix("error: ")
        result.misfits.append(Misfit(file.path, file.paths[0], why, decode(patch)[:20_000]))


class _File:
    def __init__(self, call: Call, original: Original, file: FileDiff, result: Carried) -> None:
        self._call, self._git, self._original = call, call.part(Git), original
        self._path, self._result = file.path, result
        sides = zip((original.parent, original.tree), file.paths, strict=True)
        self._upstream = [self._git.read_at(*each) or b"" for each in sides if original.parent]
        self._edits = list(edits_of(file.path, file.hunks, _lines(b"".join(self._upstream[:1]))))

    def carry(self) -> None:
        path, edits = self._path, self._edits
        if not (blob := self._git.blob_at(self._result.tree, path)):
            self._follow(edits, phrase("the branch has no such file"))
            return
        content = self._git.read(blob)
        merged, is_clean = self._merged(content)
        if is_clean and self._merged_where_meant(content, merged):
            self._put(path, blob, merged)
            return
        found = self._fit(path, edits, content)
        lost = [edit for edit, _ in found.misfits]
        if lost and not any(_names(content, edit) for edit in lost) and self._follow(lost):
            found.misfits = []
        self._take(path, blob, found)
        if found.misfits and merged and not is_clean:
            self._put(path, blob, merged)

    def _merged(self, content: bytes) -> tuple[bytes, bool]:
        """git's three-way merge and whether it is clean; nothing without the upstream file."""
        if not self._upstream:
            return b"", False
        labels = ("-L", "this branch", "-L", "upstream, before the fix", "-L", "upstream")
        with tempfile.TemporaryDirectory() as folder:
            for name, side in zip("abc", (content, *self._upstream), strict=True):
                Path(folder, name).write_bytes(side)
            done = self._git.attempt(
                "merge-file", "-p", "--diff3", *labels, *"abc", cwd=Path(folder)
            )
        return (
            (done.stdout, not done.returncode)
            if done.returncode <= _MOST_CONFLICTS
            else (b"", False)
        )

    def _merged_where_meant(self, content: bytes, merged: bytes) -> bool:
        """A merge aligns lines, not functions, and may take one that looks alike for the fix's."""
        git, old = self._git, self._upstream[0]
        trees = (
            git.edit_tree(git.line("mktree"), {self._path: git.store(each)})
            for each in (content, merged)
        )
        hunks = [h for file in split_diff(decode(git.diff(*trees))) for h in file.hunks]
        made = list(edits_of(self._path, hunks, _lines(content)))
        if len(made) != len(self._edits):
            return False
        renamed = {}
        for meant, reached in zip(self._edits, made, strict=True):
            if meant.is_between_definitions and reached.is_between_definitions:
                continue
            if not meant.may_be_in(reached.cases):
                return False
            if meant.name != reached.name:
                if _names(content, meant) or _names(old, reached):
                    return False
                renamed[f"{_shown(meant.name)} is taken to be {_shown(reached.name)} here"] = 0
        self._result.adaptations += renamed
        return True

    def _fit(self, path: str, edits: Sequence[Edit], content: bytes) -> Fit:
        upstream = _lines(self._upstream[0]) if self._upstream else None
        return fit(path, edits, _lines(content), upstream)

    def _take(self, path: str, blob: Blob, found: Fit) -> None:
        result = self._result
        self._put(path, blob, "".join(found.lines).encode(errors="surrogateescape"))
        if found.loosely:
            result.adaptations.append(
                f"the lines around it differ in {_where(path, found.loosely)}"
            )
        if found.present:
            result.adaptations.append(f"a part is there already in {_where(path, found.present)}")
        if found.guessed_cases:
            result.notes.append(
                phrase(
                    "It went into `{0}` in {1}. Check that: the mail does not show its own case.",
                    _shown(some(sorted(found.guessed_cases))),
                    path,
                )
            )
        self._reject(path, found.misfits)

    def _reject(self, path: str, misfits: Sequence[tuple[Edit, str]]) -> None:
        for edit, why in {id(edit.hunk): (edit, why) for edit, why in misfits}.values():
            name = "" if edit.is_between_definitions else _shown(edit.name)
            self._result.misfits.append(Misfit(path, self._path, why, _shown(edit.hunk.text), name))

    def _put(self, path: str, blob: Blob, content: bytes) -> None:
        edits = {path: self._git.store(content, blob.mode)}
        self._result.tree = self._git.edit_tree(self._result.tree, edits)

    def _follow(self, edits: Sequence[Edit], otherwise: str = "") -> bool:
        """Make the edits in the one other file that has their code, or reject with `otherwise`."""
        fits = []
        for path, blob in self._candidates(edits):
            found = self._fit(path, edits, self._git.read(blob))
            in_place = [
                edit for edit in (*found.placed, *found.present) if edit not in found.loosely
            ]
            has_the_name = PurePosixPath(path).name == PurePosixPath(self._path).name
            if any(has_the_name or not edit.is_between_definitions for edit in in_place) or (
                has_the_name and any(_names(self._git.read(blob), edit) for edit in edits)
            ):
                fits.append((path, blob, found))
        if len(fits) == 1:
            self._result.adaptations.append(f"the code of {self._path} is in {fits[0][0]} here")
            self._result.moved[self._path] = fits[0][0]
            self._take(*fits[0])
        elif otherwise:
            several = phrase("; its code may be in {0}", some(path for path, _, _ in fits))
            self._reject(self._path, [(edit, otherwise + several * bool(fits)) for edit in edits])
        return len(fits) == 1

    def _candidates(self, edits: Sequence[Edit]) -> Iterator[tuple[str, Blob]]:
        git, own = self._git, PurePosixPath(self._path)
        named = next((e.name for e in edits if e.name and not e.is_between_definitions), "")
        lines = (line.strip() for e in edits for line in (*e.removed, *e.before[0], *e.before[1]))
        if not (sought := named or max(lines, key=len, default="")):
            return
        self._call.progress("looking for the code of {0}", self._path)
        grep = ("grep", "-lzF", "-e", sought, "--", f"*{own.suffix or own.name}")
        listing = git.attempt(*grep, env={"GIT_LITERAL_PATHSPECS": "0"}).stdout
        paths = [p for p in decode(listing).split("\0")[:-1] if arch_of(p) == arch_of(self._path)]
        paths.sort(key=lambda path: PurePosixPath(path).name != own.name)
        newer = self._original.parent or next(
            (
                c
                for c in recent_tips(git)
                if git.blob_at(c, self._path) and not git.blob_at("HEAD", self._path)
            ),
            "",
        )
        for path, blob in (
            git.blobs_at(self._result.tree, paths[:_MOST_CANDIDATES]).items() if paths else ()
        ):
            # Code that upstream has in both files is a twin's, and did not move.
            is_a_twin = newer and sought.encode(errors="replace") in (
                git.read_at(newer, path) or b""
            )
            if path != self._path and not is_a_twin:
                yield path, blob


def _lines(content: bytes) -> list[str]:
    return [line.decode(errors="surrogateescape") for line in split_lines(content)]


def _names(content: bytes, edit: Edit) -> bool:
    name = re.escape(edit.name.encode(errors="surrogateescape"))
    return bool(name and re.search(rb"(?m)^(?:\S.*\W)?" + name + rb"(?!\w)", content))


def _shown(text: str) -> str:
    return decode(text.encode(errors="surrogateescape"))


def _where(path: str, edits: Sequence[Edit]) -> str:
    names = {e.name: 0 for e in edits if e.name.isidentifier() and not e.is_between_definitions}
    return f"{some(names, 3)} in {path}" if names else path
