"""What history says of a fix and a branch: whether it is there, is needed, or needs more."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from khtui.backport.model import Misfit, Original
from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.core.text import decode
from khtui.kernel.commits import fork_point, read_commit
from khtui.kernel.diffs import split_diff
from khtui.kernel.git import Git, GitError
from khtui.kernel.history import NotFetched, blame, carrier_of, commits_in_lines, is_shallow

_FIXES = re.compile(r'(?im)^fixes: +([0-9a-f]{8,64})\b(?: \("(.*)"\))?')
_QUOTED_NAME = re.compile(r"'(\w{4,})'")
_MOST_PREREQUISITES = 8


class Need(NamedTuple):
    is_absent: bool
    """Whether it is sure that the branch has none of the commits that brought the bug."""
    notes: list[str]


def need_for(call: Call, original: Original, head: str) -> Need:
    git, tags = call.part(Git), _FIXES.findall(original.message)[:10]
    notes, absent = [], 0
    for name, subject in tags:
        if carrier_of(call, name, head, subject):
            continue
        is_sure = bool(fork_point(git, name, head)) and not is_shallow(call)
        absent += is_sure
        text = (
            phrase("Its Fixes: commit {0} is not in this branch.", name[:12])
            if is_sure
            else phrase(
                "Its Fixes: commit {0} is not in the history here, which may be cut short.",
                name[:12],
            )
        )
        notes.append(text)
    return Need(bool(tags) and absent == len(tags), notes)


def prerequisites(
    call: Call, original: Original, head: str, misfits: Sequence[Misfit], errors: Iterable[str]
) -> list[str]:
    """The commits that the branch lacks, and that made the lines or the names in question."""
    git, found = call.part(Git), list[str]()
    if not original.parent:
        return []
    with suppress(NotFetched, GitError):
        found += _of_lines(call, original, head, misfits)
        found += _of_names(call, original, head, errors)
    commits = (
        read_commit(git, each) for each in list(dict.fromkeys(found))[: 2 * _MOST_PREREQUISITES]
    )
    lacked = (c for c in commits if c.parents and not carrier_of(call, c.id, head, c.subject))
    return [f'{each.id[:12]} ("{each.subject}")' for each in lacked][:_MOST_PREREQUISITES]


def _of_lines(
    call: Call, original: Original, head: str, misfits: Sequence[Misfit]
) -> Iterator[str]:
    for file in split_diff(original.diff):
        texts = {each.hunk for each in misfits if each.upstream_path == file.old_path}
        spans = [
            (hunk.old_start, hunk.old_start + sum(line[0] in " -" for line in hunk.lines) - 1)
            for hunk in file.hunks
            if any(text.partition("\n")[2] == hunk.text.partition("\n")[2] for text in texts)
        ]
        if spans := [span for span in spans if span[0] <= span[1]]:
            yield from commits_in_lines(call, f"{head}..{original.parent}", file.paths[0], spans)


def _of_names(call: Call, original: Original, head: str, errors: Iterable[str]) -> Iterator[str]:
    """Who brought each name that the compiler misses."""
    git = call.part(Git)
    files = git.changed_paths(original.parent, original.tree)
    places = ["include", *{path.rpartition("/")[0] or "." for path in files}]
    names = dict.fromkeys(name for error in errors for name in _QUOTED_NAME.findall(error))
    for name in list(names)[:5]:
        listing = git.attempt("grep", "-nzwF", "-e", name, original.parent, "--", *places).stdout
        rows = [row.split("\0") for row in decode(listing).splitlines() if row.count("\0") == 2]
        # A header declares it, and elsewhere the first mention does.
        for where, line, _ in sorted(rows, key=lambda row: not row[0].endswith(".h"))[:1]:
            path, span = where.partition(":")[2], (int(line), int(line))
            if name.encode() not in (git.read_at(head, path) or b""):
                yield from (row.commit for row in blame(call, original.parent, path, [span]))
