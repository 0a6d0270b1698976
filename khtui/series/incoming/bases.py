"""Finding the commit that mailed patches were made on, by the files that their diffs name."""

import re
from collections.abc import Iterable, Iterator, Sequence

from khtui.core.call import Call
from khtui.core.text import decode
from khtui.kernel.diffs import FileDiff
from khtui.kernel.git import Git
from khtui.kernel.history import commits_changing

_BRANCHES, _TAGS, _COMMITS = 30, 10, 300
_FILES = 50


def recent_tips(git: Git) -> dict[str, str]:
    """HEAD, then the newest branches and tags, each commit with a name."""
    tips = {git.resolve("HEAD", "commit"): "HEAD"}
    peeled = "%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end)"
    form = f"--format={peeled} %(refname:short)"
    for most, *kinds in ((_BRANCHES, "refs/heads", "refs/remotes"), (_TAGS, "refs/tags")):
        listing = git.line("for-each-ref", f"--count={most}", "--sort=-creatordate", form, *kinds)
        for commit, _, name in (row.partition(" ") for row in listing.splitlines()):
            tips.setdefault(commit, name)
    return tips


def exact_bases(call: Call, files: Iterable[FileDiff]) -> Iterator[str]:
    """The commits that have each file just as the patches found it, the likeliest first."""
    git, wanted = call.part(Git), _preimages(files)
    if not wanted or len(git.blobs_among(wanted.values())) < len({*wanted.values()}):
        return
    tips = list(recent_tips(git))
    yield from _holding(git, tips, wanted)
    changes = commits_changing(call, tips, list(wanted), _COMMITS)
    # The newest commit that fits is the parent of the one that changed a file next.
    yield from _holding(
        git, [each for commit, *parents in changes for each in (commit, *parents)], wanted
    )


def _preimages(files: Iterable[FileDiff]) -> dict[str, str]:
    """The abbreviated blob that each file had before the first patch to it."""
    found, seen = dict[str, str](), set[str]()
    for file in files:
        named = re.match(r"([0-9a-f]{7,64})\.\.", file.header_value("index ") or "")
        if named and file.old_path and file.old_path not in seen and len(found) < _FILES:
            found[file.old_path] = named[1]
        seen.update(file.paths)
    return {path: blob for path, blob in found.items() if "\n" not in path}


def _holding(git: Git, commits: Sequence[str], wanted: dict[str, str]) -> Iterator[str]:
    commits = list(dict.fromkeys(commits))
    asked = "".join(f"{commit}:{path}\n" for commit in commits for path in wanted)
    rows = iter(decode(git.run("cat-file", "--batch-check", stdin=asked.encode())).split("\n"))
    for commit in commits:
        fits = [next(rows).startswith(blob) for blob in wanted.values()]
        if all(fits):
            yield commit
