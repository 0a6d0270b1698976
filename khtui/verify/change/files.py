"""The files and lines that differ between two trees."""

from bisect import bisect_right
from functools import cached_property

from khtui.code.parsing.c_lines import LineMap
from khtui.core.errors import KhtuiError
from khtui.kernel.git import Blob, Git, HunkRange

MAX_FILES = 2000


class ChangedFile:
    """A file in the base and in the changed tree. `before` or `after` is None if it is absent."""

    def __init__(
        self, git: Git, path: str, before: Blob | None, after: Blob | None, old_path: str = ""
    ) -> None:
        self.path = path
        self.old_path = old_path or path
        self.before = before
        self.after = after
        self.is_edited = bool(before and after) and self.old_path == path
        """Whether it is neither new, deleted nor renamed."""
        self._git = git

    @cached_property
    def old_text(self) -> str:
        return self._text(self.before)

    @cached_property
    def new_text(self) -> str:
        return self._text(self.after)

    @cached_property
    def old_code(self) -> LineMap:
        return LineMap(self.old_text)

    @cached_property
    def new_code(self) -> LineMap:
        return LineMap(self.new_text)

    @cached_property
    def hunks(self) -> list[HunkRange]:
        if not (self.before and self.after):
            return [HunkRange(_all_lines(self.old_text), _all_lines(self.new_text))]
        return self._git.hunks(self.before, self.after)

    @cached_property
    def added(self) -> frozenset[int]:
        return frozenset(line for hunk in self.hunks for line in hunk.added)

    @cached_property
    def removed(self) -> frozenset[int]:
        return frozenset(line for hunk in self.hunks for line in hunk.removed)

    def changed_text(self) -> list[str]:
        """Return the lines that were removed, and those that were added."""
        old, new = self.old_text.split("\n"), self.new_text.split("\n")
        return [
            lines[number - 1]
            for hunk in self.hunks
            for lines, span in ((old, hunk.removed), (new, hunk.added))
            for number in span
            if number <= len(lines)
        ]

    def line_after(self, old_line: int) -> int | None:
        """Return the number that a line of the base has now; None if it was changed or removed."""
        above = bisect_right(self.hunks, old_line, key=lambda hunk: hunk.removed.start)
        if not above:
            return old_line
        hunk = self.hunks[above - 1]
        return None if old_line in hunk.removed else old_line + hunk.added.stop - hunk.removed.stop

    def _text(self, blob: Blob | None) -> str:
        is_file = blob and blob.mode.startswith("100")
        return self._git.read(blob).decode(errors="replace") if blob and is_file else ""


def changed_files(git: Git, base: str, tree: str) -> dict[str, ChangedFile]:
    """Return the files that differ, by present path. A renamed one keeps its old text and name."""
    fields = iter(git.fields("diff-tree", "-r", "-z", "-M", base, tree))
    files = {}
    for header in fields:
        old_mode, new_mode, old_id, new_id, status = header[1:].split()
        old_path = next(fields)
        path = next(fields) if status.startswith("R") else old_path
        before = Blob(old_mode, old_id) if int(old_mode) else None
        after = Blob(new_mode, new_id) if int(new_mode) else None
        files[path] = ChangedFile(git, path, before, after, old_path)
    return _within_limit(files)


def whole_files(git: Git, tree: str, paths: list[str]) -> dict[str, ChangedFile]:
    """Return the files at or under `paths`, each as if it were new."""
    files: dict[str, ChangedFile] = {}
    for wanted in paths:
        if not (found := git.blobs_at(tree, [wanted], "-r")):
            raise KhtuiError("There is no file or folder {0} in the tree.", wanted)
        files |= {path: ChangedFile(git, path, None, blob) for path, blob in found.items()}
    return _within_limit(files)


def _within_limit(files: dict[str, ChangedFile]) -> dict[str, ChangedFile]:
    if len(files) > MAX_FILES:
        raise KhtuiError(
            "That is {0:,} files; one verification takes up to {1:,}. Name a nearer base, or a "
            "smaller folder.",
            len(files),
            MAX_FILES,
        )
    return files


def _all_lines(text: str) -> range:
    return range(1, 1 + len(text.removesuffix("\n").split("\n"))) if text else range(1, 1)
