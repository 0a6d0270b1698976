"""Bounded questions to git's history, and the `Fixes:` tag."""

import codecs
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.location import git_environ
from khtui.core.phrases import joined, phrase
from khtui.core.process import run_process
from khtui.core.text import decode, first_line
from khtui.kernel.commits import is_ancestor, read_commit
from khtui.kernel.git import SUBMODULE, Git, GitError

SHALLOW = phrase("This clone is shallow, so khtui cannot tell. Run: git fetch --unshallow")
PARTIAL = phrase(
    "This is a partial clone, and lacks the old files that would tell. Run: git fetch "
    "--refetch --no-filter"
)
_EXCLUDED = "(about an excluded file)"
_SECONDS = 120
_MOST_FILES, _MOST_CANDIDATES = 20, 5
_CONFIG = ("core.quotepath=off", "i18n.logOutputEncoding=UTF-8", "log.follow=false")
# Options outrank every setting, as `-c color.ui=never` does not outrank `color.diff`.
_LOG = (
    *("log", "--no-ext-diff", "--no-textconv", "--no-color", "--no-show-signature", "--no-notes"),
    *("--src-prefix=a/", "--dst-prefix=b/", "--root", "--abbrev=12", "--date=short"),
)
_BLAMED = re.compile(r"^([0-9a-f]{40,64}) \d+ (\d+).*\n((?:[^\t].*\n)*)\t(.*)", re.M)
_ABOUT_AN_OBJECT = re.compile(r"\b(?:fatal|error): .*\b[0-9a-f]{40}")
_TAG = re.compile(r'Fixes: ([0-9a-f]+) \("(.*)"\)')
ORIGIN = re.compile(
    r"(?im)^(?:[^\w\n]*cherry picked from commit"
    r"|(?:\A|(?<=\n\n))[^\w\n]*(?:upstream commit|commit(?= \w+ upstream)))"
    r" ([0-9a-f]{7,64})(?: upstream)?[^\w\n]*$"
)
"""The line in which a backport names its original. Prose that cites a commit is not one."""
_SAYS_NOTHING = re.compile(r"[\s{}();]*(?:else|/\*.*|\*(?: .*|/)?|//.*)?[\s{]*")


class NotFetched(KhtuiError):
    """A partial clone lacks an object. git would fetch each by itself, into the person's store."""

    def __init__(self) -> None:
        super().__init__(PARTIAL)


class Blamed(NamedTuple):
    commit: str
    line: int
    text: str
    path: str
    """The file that held the line in that commit."""
    subject: str


class Culprit(msgspec.Struct):
    """A commit that may have brought the bug that a change fixes."""

    commit: str
    subject: str
    lines: int
    """How many of the lines it wrote."""
    direct: bool
    """It wrote lines that the change alters, rather than lines beside what it adds."""
    first_commit: bool = False

    @property
    def tag(self) -> str:
        return f'Fixes: {self.commit[:12]} ("{self.subject}")'

    def render(self) -> str:
        altered, beside = phrase("that the change alters"), phrase("beside what the change adds")
        which, plural = altered if self.direct else beside, "s" * (self.lines != 1)
        first = phrase("; history begins there, and the bug may be older") * self.first_commit
        return phrase(
            "{0}\n    wrote {1} line{2} {3}{4}", self.tag, self.lines, plural, which, first
        )


class Proposal(msgspec.Struct):
    candidates: list[Culprit]
    """The likeliest first."""
    note: str = ""

    def render(self) -> str:
        return joined("\n", filter(None, [*(each.render() for each in self.candidates), self.note]))


class TagCheck(msgspec.Struct):
    tag: str
    verdict: Literal["pass", "fail", "incomplete"]
    reason: str
    commit: str = ""

    def render(self) -> str:
        return phrase("{0}: {1}", self.tag, self.reason)


def range_log(call: Call, revision: str, path: str, lines: tuple[int, int], limit: int) -> str:
    """The commits that changed these lines, each with its part of the diff."""
    span = f"-L{lines[0]},{lines[1]}:{path}"
    shown = _git(call, *_LOG, f"-{limit}", "--format=%x00%h %ad %an: %s", span, revision)
    entries = (each.strip() for each in shown.split("\0")[1:])
    return _with_horizon(call, [_without_hidden(call, each) for each in entries])


def search(call: Call, revision: str, text: str, path: str, limit: int) -> str:
    """The commits that changed how often `text` occurs."""
    options = (f"-{limit}", "--format=%x00%h %ad %an: %s", "--name-only", f"-S{text}")
    found = []
    for entry in _git(call, *_LOG, *options, revision, "--", path).split("\0")[1:]:
        title, *files = filter(None, entry.split("\n"))
        if shown := [file for file in files if not call.hides(unquoted(file))]:
            found.append(f"{title}\n    {', '.join(shown[:5])}")
    return _with_horizon(call, found)


def recent_subjects(call: Call, revision: str, paths: Sequence[str]) -> list[str]:
    options = ("-30", "--no-merges", "--format=%s")
    try:
        return _git(call, *_LOG, *options, revision, "--", *paths).splitlines()
    except NotFetched:  # they are only examples of style
        return []


def commits_changing(
    call: Call, tips: Sequence[str], paths: Sequence[str], most: int
) -> list[list[str]]:
    """The newest commits that changed these files, each followed by its parents."""
    shown = _git(call, *_LOG, f"-{most}", "--format=%H %P", *tips, "--", *paths)
    return [row.split() for row in shown.splitlines()]


def commits_in_lines(
    call: Call, revisions: str, path: str, spans: Sequence[tuple[int, int]]
) -> list[str]:
    """The newest commits that changed these lines."""
    ranges = [f"-L{first},{last}:{path}" for first, last in spans]
    return re.findall(r"\0(\w+)", _git(call, *_LOG, "-20", "--format=%x00%H", *ranges, revisions))


def origins_named(message: str) -> list[str]:
    return ORIGIN.findall(message)


def carrier_of(call: Call, name: str, tip: str, subject: str = "") -> str:
    """The commit that brought `name` to this history, itself or as a backport, and still stands."""
    git, found = call.part(Git), ""
    known = git.answer("rev-parse", "-q", "--verify", f"{name}^{{commit}}")
    if known and is_ancestor(git, known, tip):
        found = known
    else:
        words = [f"--grep={each}" for each in (name[:12], subject) if each]
        listed = _git(
            call, *_LOG, "-20", "-F", *words, "--format=%H", tip, *[f"^{known}"] * bool(known)
        )
        for commit in (read_commit(git, each) for each in listed.split()):
            named = origins_named(commit.message)
            is_it = any(each.startswith(name) or name.startswith(each) for each in named)
            if is_it or (commit.subject == subject and not named):
                found = commit.id
                break
    reverting = (f"--grep=This reverts commit {found[:12]}", "--format=%H", f"{found}..{tip}")
    return "" if found and _git(call, *_LOG, "-1", "-F", *reverting).strip() else found


def is_shallow(call: Call) -> bool:
    return bool(_shallow_commits(call))


def file_at(git: Git, revision: str, path: str) -> bytes | None:
    """A file's content at a revision; None only if the revision has no such file."""
    content = git.read_at(revision, path)
    if content is None and _is_partial(git):
        try:
            blob = git.blob_at(revision, path)
        except GitError:
            raise NotFetched from None
        if blob and blob.mode != SUBMODULE:
            raise NotFetched
    return content


def blame(call: Call, revision: str, path: str, spans: Sequence[tuple[int, int]]) -> list[Blamed]:
    """Who wrote these lines, through renames, moves between files and changes of indentation."""
    ranges = [f"-L{first},{last}" for first, last in spans]
    options = ("--line-porcelain", "--no-textconv", "--root", "-w", "-M", "-C")
    rows = []
    for commit, line, about, text in _BLAMED.findall(
        _git(call, "blame", *options, *ranges, revision, "--", path)
    ):
        facts = dict(row.partition(" ")[::2] for row in about.split("\n"))
        rows.append(Blamed(commit, int(line), text, unquoted(facts["filename"]), facts["summary"]))
    return rows


def render_blame(call: Call, rows: Sequence[Blamed]) -> str:
    cut = _shallow_commits(call)
    lines = [f"{row.commit[:12]} {row.line}|{row.text}" for row in rows]
    for commit, row in {row.commit: row for row in rows}.items():
        subject = _EXCLUDED if call.hides(row.path) else row.subject
        lines.append(f"{commit[:12]}: {SHALLOW if commit in cut else subject}")
    return "\n".join(lines)


def propose_fixes(call: Call, parent: str, tree: str) -> Proposal:
    """The commits that wrote what `tree` changes in the commit `parent`."""
    try:
        return _proposal(call, parent, tree)
    except (NotFetched, GitError) as error:
        if isinstance(error, NotFetched) or _lacks_object(call, str(error)):
            return Proposal([], PARTIAL)
        raise


def _proposal(call: Call, parent: str, tree: str) -> Proposal:
    git, cut = call.part(Git), _shallow_commits(call)
    scores: Counter[tuple[bool, str]] = Counter()
    changes = (each for each in git.changes(parent, tree) if not call.hides(each.path))
    files = [(path, before, after) for path, before, after in changes if before and after]
    for path, before, after in files[:_MOST_FILES]:
        old = decode(git.read(before)).removesuffix("\n").split("\n")
        lines = dict(_suspects([hunk.removed for hunk in git.hunks(before, after)], old))
        for row in blame(call, parent, path, [(n, n) for n in lines]) if lines else []:
            if not call.hides(row.path):
                scores[lines[row.line], row.commit] += 1
    if not scores:
        return Proposal(
            [], phrase("The change alters no line that a commit wrote, so none is proposed.")
        )
    ranked: dict[str, tuple[bool, int]] = {}
    for (direct, commit), count in sorted(scores.items(), key=lambda s: (not s[0][0], -s[1])):
        ranked.setdefault(commit, (direct, count))
    if next(iter(ranked)) in cut:
        return Proposal([], SHALLOW)
    candidates = []
    for commit, (direct, count) in list(ranked.items())[:_MOST_CANDIDATES]:
        if commit not in cut:
            found = read_commit(git, commit)
            candidates.append(Culprit(commit, found.subject, count, direct, not found.parents))
    note = phrase("Blame finds the last commit to touch a line. Check that it brought the bug.")
    if cut & ranked.keys():
        note += phrase(" Some lines are older than this shallow clone.")
    if len(files) > _MOST_FILES:
        note += phrase(" Only the first {0} files were looked at.", _MOST_FILES)
    return Proposal(candidates, note)


def check_fixes(call: Call, message: str, tip: str) -> list[TagCheck]:
    """Check each `Fixes:` line of a message, for a patch on top of `tip`."""
    tags = re.findall(r"(?im)^[ \t]*(fixes:.*?)\s*$", message)
    return [_check_tag(call, tag, tip) for tag in tags]


def unquoted(name: str) -> str:
    """The path that git printed, as a C string if it holds anything unusual."""
    if not re.fullmatch(r'"(?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})*"', name):
        return name
    return os.fsdecode(codecs.escape_decode(os.fsencode(name[1:-1]))[0])


def _check_tag(call: Call, tag: str, tip: str) -> TagCheck:
    git = call.part(Git)
    cannot_tell = TagCheck(tag, "incomplete", SHALLOW) if _shallow_commits(call) else None
    parts = _TAG.fullmatch(tag)
    if not parts or len(parts[1]) < 12:
        return TagCheck(
            tag, "fail", phrase('write it on one line, as Fixes: 12 hex digits ("subject")')
        )
    commit = git.answer("rev-parse", "-q", "--verify", f"{parts[1]}^{{commit}}")
    is_in_history = bool(commit) and is_ancestor(git, commit, tip)
    backport = "" if is_in_history else carrier_of(call, parts[1], tip)
    if not (commit := commit or backport):
        return cannot_tell or TagCheck(tag, "fail", phrase("this repository has no such commit"))
    if (subject := read_commit(git, commit).subject) != parts[2]:
        return TagCheck(tag, "fail", phrase('that commit\'s subject is "{0}"', subject))
    if backport:
        return TagCheck(tag, "pass", phrase("it came here as {0}", backport[:12]), backport)
    if not is_in_history:
        return cannot_tell or TagCheck(
            tag, "fail", phrase("that commit is not an ancestor of the patch")
        )
    return TagCheck(tag, "pass", phrase("it exists, is an ancestor, and has that subject"), commit)


def _suspects(removed: list[range], old: list[str]) -> Iterator[tuple[int, bool]]:
    """Line numbers of the old file: the code beside each addition, then what is replaced."""

    def code(numbers: range) -> list[int]:
        return [n for n in numbers if 0 < n <= len(old) and not _SAYS_NOTHING.fullmatch(old[n - 1])]

    for span in removed:
        first = span.start if span else span.start - 1
        beside = [*code(range(first, first - 4, -1))[:1], *code(range(first + 1, first + 5))[:1]]
        yield from ((number, False) for number in beside)
    for span in removed:
        yield from ((number, True) for number in code(span))


def _without_hidden(call: Call, entry: str) -> str:
    """A log entry, or only its hash if its lines came from a file that is excluded."""
    names = re.findall(r'^(?:---|\+\+\+) ("?[ab]/.*?)\t?$', entry, re.M)
    paths = (unquoted(name)[2:] for name in names)
    return f"{entry[:12]} {_EXCLUDED}" if any(map(call.hides, paths)) else entry


def _with_horizon(call: Call, entries: list[str]) -> str:
    if _shallow_commits(call):
        entries = [*entries, "This clone is shallow: the oldest commit may not be the origin."]
    return "\n\n".join(entries) or "No commit matches."


def _shallow_commits(call: Call) -> set[str]:
    listing = call.project.location.common_dir / "shallow"
    return set(listing.read_text().split()) if listing.exists() else set()


def _is_partial(git: Git) -> bool:
    marks = r"^(remote\..*\.promisor|extensions\.partialclone)$"
    return not git.attempt("config", "--get-regexp", marks).returncode


def _lacks_object(call: Call, complaint: str) -> bool:
    """Whether git missed an object of a partial clone. Its words vary, but it names the object."""
    return bool(_ABOUT_AN_OBJECT.search(complaint)) and _is_partial(call.part(Git))


def _git(call: Call, *arguments: str) -> str:
    """Run git with a time limit, since walking the kernel's history can take minutes."""
    done = run_process(
        ["git", *(word for setting in _CONFIG for word in ("-c", setting)), *arguments],
        cwd=call.project.root,
        env=git_environ(call.environ) | {"GIT_LITERAL_PATHSPECS": "1", "GIT_NO_LAZY_FETCH": "1"},
        cancel=call.cancel,
        timeout=_SECONDS,
    )
    if done.timed_out:
        raise KhtuiError("git {0} took over {1} s. Name a narrower path.", arguments[0], _SECONDS)
    if done.status and _lacks_object(call, done.output[-2000:]):
        raise NotFetched
    if done.status:
        raise GitError("git {0} failed: {1}", arguments[0], first_line(done.output, 300))
    return done.output
