"""Splitting a unified diff into files and hunks. Clients import this, so it is light."""

import codecs
import re
from dataclasses import dataclass, field

from khtui.core.errors import KhtuiError

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@ ?(.*)")
_SIGNS = re.compile(r"[-+ \\]+")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_GIT_HEADERS = (
    *("index ", "old mode ", "new mode ", "new file mode ", "deleted file mode "),
    *("similarity index ", "dissimilarity index ", "rename ", "copy ", "Binary files "),
)
_BINARY_PART = re.compile(r"(literal|delta) \d+$|[A-Za-z]\S{5,65}$|$")
_PLAIN_BINARY = re.compile(r"Binary files (.+) and (.+) differ$")
_SIGNATURE_OR_BOUNDARY = re.compile(r"--(?:[\w=.-]{8,})?\s*")
_BINARY_ROOM = 2**16
"""How much `abridged` keeps of all of a diff's binary files together."""
_TEXT_ROOM = 2**20
"""How much it keeps of each other file."""
LEFT_OUT = "Binary files or very large ones differ; the entry's trees hold them\n"


class NotAPatch(KhtuiError):
    pass


@dataclass
class Hunk:
    old_start: int
    new_start: int
    section: str
    """What git found above the hunk, such as the function's first line."""
    header: str
    lines: list[str] = field(default_factory=list)
    """Its lines, each beginning with a space, `+`, `-` or a backslash, and with no newline."""

    @property
    def text(self) -> str:
        return "\n".join([self.header, *self.lines, ""])

    @property
    def signs(self) -> str:
        """The first character of each line."""
        return _signs(self.lines)

    def numbered(self) -> list[tuple[int | None, int | None, str]]:
        """Each line with its number before and after; None on a side that lacks it."""
        old, new, rows = self.old_start, self.new_start, []
        for line in self.lines:
            in_old, in_new = line[0] in " -", line[0] in " +"
            rows.append((old if in_old else None, new if in_new else None, line))
            old, new = old + in_old, new + in_new
        return rows


@dataclass
class FileDiff:
    old_path: str | None
    """Its path before; None for a new file."""
    new_path: str | None
    """Its path after; None for a deleted file."""
    header: list[str]
    """Every line above the first hunk, with a binary file's content."""
    hunks: list[Hunk] = field(default_factory=list)

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""

    @property
    def paths(self) -> tuple[str, str]:
        """Its name before and after, which differ only for a rename or a copy."""
        return self.old_path or self.path, self.path

    @property
    def binary(self) -> bool:
        return self.header_value("Binary files ", "GIT binary patch") is not None

    @property
    def added(self) -> int:
        return sum(hunk.signs.count("+") for hunk in self.hunks)

    @property
    def removed(self) -> int:
        return sum(hunk.signs.count("-") for hunk in self.hunks)

    def header_value(self, *names: str) -> str | None:
        found = (line[len(n) :] for line in self.header for n in names if line.startswith(n))
        return next(found, None)

    def patch(self, hunks: list[Hunk] | None = None) -> str:
        """The file's diff, or only some of its hunks, as `git apply` takes it."""
        chosen = self.hunks if hunks is None else hunks
        return "\n".join([*self.header, "".join(hunk.text for hunk in chosen)])


def split_diff(text: str) -> list[FileDiff]:
    """Return the files of a diff. Text between them, such as a commit message, is passed over."""
    lines = text.removesuffix("\n").split("\n")
    files: list[FileDiff] = []
    at, signs = 0, _signs(lines)
    while at < len(lines):
        line = lines[at]
        if line.startswith("diff --git "):
            file, at = _git_header(lines, at)
        elif _names_at(lines, at):
            file = FileDiff(*_paths(line[4:], lines[at + 1][4:]), lines[at : at + 2])
            at += 2
        elif binary := _PLAIN_BINARY.match(line):
            file, at = FileDiff(*_paths(binary[1], binary[2]), [line]), at + 1
        elif line.startswith(("diff --cc ", "diff --combined ")):
            raise NotAPatch("This is a merge's combined diff. Give the diff against one parent.")
        elif files and _HUNK.match(line):
            raise NotAPatch(
                "The patch is damaged: the hunk at line {0} has no file header.", at + 1
            )
        else:
            at += 1
            continue
        at = _read_hunks(lines, signs, at, file)
        if file.hunks or file.binary or _changes_without_hunks(file):
            files.append(file)
        elif file.header_value("index ", "--- ") is not None:
            raise NotAPatch("The patch is cut short: {0} has a header but no hunk.", file.path)
    return files


def file_parts(diff: str) -> list[str]:
    """git's own diff, cut before each file. Joined, they are the diff again."""
    return re.split(r"(?m)^(?=diff --git )", diff)


def abridged(diff: str) -> str:
    """git's diff, with large content only named, in the words that git has for binary files."""
    parts, room = [], _BINARY_ROOM
    for part in file_parts(diff):
        body = re.search(r"(?m)^(GIT binary patch$|--- )", part)
        is_binary = body and body[1] != "--- "
        if body and len(part) > (room if is_binary else _TEXT_ROOM):
            parts.append(f"{part[: body.start()]}{LEFT_OUT}")
        else:
            parts.append(part)
            room -= len(part) if is_binary else 0
    return "".join(parts)


def _changes_without_hunks(file: FileDiff) -> bool:
    kinds = ("new mode ", "new file mode ", "deleted file mode ", "rename to ", "copy to ")
    return file.header_value(*kinds) is not None and file.header_value("--- ") is None


def _names_at(lines: list[str], at: int) -> bool:
    three = [line[:4] for line in lines[at : at + 3]] if lines[at].startswith("--- ") else []
    return three == ["--- ", "+++ ", "@@ -"]


def _git_header(lines: list[str], start: int) -> tuple[FileDiff, int]:
    at = start + 1
    while at < len(lines) and lines[at].startswith((*_GIT_HEADERS, "--- ", "+++ ")):
        at += 1
    if at < len(lines) and lines[at] == "GIT binary patch":
        at += 1
        while at < len(lines) and _BINARY_PART.match(lines[at]):
            at += 1
    file = FileDiff(None, None, lines[start:at])
    old, new = file.header_value("--- "), file.header_value("+++ ")
    names = (old, new) if old and new else _halves(lines[start].removeprefix("diff --git "))
    file.old_path, file.new_path = _paths(*names)
    if source := file.header_value("rename from ", "copy from "):
        file.old_path = _unquoted(source)
        file.new_path = _unquoted(file.header_value("rename to ", "copy to ") or source)
    if file.header_value("new file mode "):
        file.old_path = None
    if file.header_value("deleted file mode "):
        file.new_path = None
    return file, at


def _halves(names: str) -> tuple[str, str]:
    """Return the two names in a `diff --git` line. Without a rename they are equally long."""
    return names[: len(names) // 2], names[len(names) // 2 + 1 :]


def _paths(old: str, new: str) -> tuple[str | None, str | None]:
    """Drop `a/` and `b/`, or the like: first folders that differ, as `diff -ru` leaves them."""
    names = [_unquoted(name).removeprefix("./") for name in (old, new)]
    tops = {name.partition("/")[0] for name in names if name != "/dev/null"}
    prefixed = len(tops) == 2 or tops <= set("abciow12")
    first, second = (
        None if name == "/dev/null" else name.split("/", 1)[-1] if prefixed else name
        for name in names
    )
    if first and second and first.removesuffix(".orig") == second:
        first = second
    return first, second


def _unquoted(name: str) -> str:
    if quoted := re.match(_QUOTED, name):
        raw = codecs.escape_decode(quoted[0][1:-1].encode(errors="replace"), "replace")[0]
        return raw.decode(errors="replace")
    return re.split(r"\t|\s+\d{4}-\d\d-\d\d \d\d:", name)[0].rstrip("\r" if "\t" in name else "\r ")


def _signs(lines: list[str]) -> str:
    return "".join([line[0] if line else "\n" for line in lines])


def _read_hunks(lines: list[str], signs: str, at: int, file: FileDiff) -> int:
    while at < len(lines) and (match := _HUNK.match(lines[at])):
        hunk = Hunk(int(match[1]), int(match[3]), match[5], lines[at])
        old, new = int(match[2] or 1), int(match[4] or 1)
        at += 1
        # As git writes it, a hunk is one run of signs, and is taken without a look at each line.
        run = found[0] if (found := _SIGNS.match(signs, at)) else ""
        if (old, new) == tuple(run.count(" ") + run.count(sign) for sign in "-+"):
            hunk.lines, at, old, new = lines[at : at + len(run)], at + len(run), 0, 0
        while at < len(lines) and (old or new or lines[at].startswith("\\")):
            # Mailers and editors strip the one space of an empty context line.
            line = lines[at] or " "
            line = f" {line}" if line[0] == "\t" else line
            old, new = old - (line[0] in " -"), new - (line[0] in " +")
            if line[0] not in " +-\\" or old < 0 or new < 0:
                raise _damaged(file, hunk, at)
            hunk.lines.append(line)
            at += 1
        # Up to three empty context lines go missing where a file's end is trimmed.
        if old != new or old > 3 or not hunk.lines or _more_changes_at(lines, at):
            raise _damaged(file, hunk, at)
        file.hunks.append(hunk)
    return at


def _more_changes_at(lines: list[str], at: int) -> bool:
    """Whether changes follow beyond a hunk's counts. `--recount` would apply them unread."""
    line = lines[at] if at < len(lines) else ""
    is_rule = line.startswith(("---", "--=", "--_")) or _SIGNATURE_OR_BOUNDARY.fullmatch(line)
    return line.startswith(("+", "-")) and not is_rule


def _damaged(file: FileDiff, hunk: Hunk, at: int) -> NotAPatch:
    counts = hunk.header.partition(" @@")[0]
    return NotAPatch(
        "The patch is damaged or cut short at line {0}: in {1}, the hunk `{2} @@` does not hold "
        "the lines that its header counts.",
        at + 1,
        file.path,
        counts,
    )
