"""The series of a repository. git holds their patches, so plain git can work on them too."""

import re
import sqlite3
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from typing import Annotated, NamedTuple

from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.core.files import locked
from khtui.core.operations import doc
from khtui.core.phrases import joined, phrase
from khtui.core.project import Project
from khtui.kernel.commits import Commit, commits_between, fork_point, is_ancestor
from khtui.kernel.git import Git, GitError
from khtui.kernel.merge import merge_trees
from khtui.ledger.entries import Row
from khtui.ledger.standing import first_failure, standing, whole_verdict
from khtui.ledger.store import Filter, Ledger
from khtui.series.b4_prep import cover_of
from khtui.series.branches import require_at_rest, set_branch
from khtui.series.model import Cover, Drift, Patch, Series, State

SeriesName = Annotated[str, doc("By default the checked-out series, or the only open one.")] | None
OverrideHold = Annotated[bool, doc("Also change files that another series holds; for people.")]
MAX_PATCHES = 1000
_SHARED = "hold overridden"
_SHARED_LIST = re.compile(r"(^|/)(MAINTAINERS|CREDITS|\.mailmap|(Kconfig|Makefile|Kbuild)[^/]*)$")


class _Span(NamedTuple):
    base: str
    tip: str
    cover: Cover | None


def require_person_for(call: Call, override_hold: bool) -> None:
    if override_hold and call.caller is not Caller.PERSON:
        raise Refused("Only a person at a terminal can override a hold.")


def held(holders: Mapping[str, str]) -> str:
    each = (phrase("{0} is held by series {1}", path, name) for path, name in holders.items())
    return phrase(
        "{0}. Queue it there, close that series, or, as a person, give --override-hold.",
        joined("; ", each),
    )


class Queue:
    def __init__(self, project: Project) -> None:
        self._store = project.store
        self._lock_path = project.state_dir / "queue.lock"
        self._git = project.part(Git)
        self._ledger = project.part(Ledger)

    def changing(self, call: Call) -> AbstractContextManager[None]:
        """A lock across processes, from looking at who holds a file to moving a branch."""
        return locked(self._lock_path, call.cancel)

    def start(self, call: Call, name: str, base: str, switch: bool) -> Series:
        git, branch = self._git, f"refs/heads/{name}"
        if name[:1] == "-" or name == "HEAD" or git.attempt("check-ref-format", branch).returncode:
            raise KhtuiError("{0!r} cannot name a git branch. Try a name like net-leak-fix.", name)
        commit = git.resolve(base, "commit")
        if switch := switch and commit == git.resolve("HEAD", "commit"):
            require_at_rest(git)
        with self.changing(call):
            if not git.attempt("show-ref", "-q", "--verify", branch).returncode:
                raise KhtuiError("A branch named {0} exists already. Choose another name.", name)
            upstream = self.followed(base)
            set_branch(call, name, "", commit, "new series")
            self._open(name, upstream, commit, "started")
            if switch:
                git.run(
                    "symbolic-ref", "-m", f"khtui: moving to {name}", "HEAD", branch, private=False
                )
        return self.get(name)

    def adopt(self, call: Call, name: str, base: str, despite_holds: bool = False) -> Series:
        git = self._git
        if not base and self._take_in_b4_branch(name):
            return self.get(name)
        tip = git.resolve(f"refs/heads/{name}", "commit")
        tracked = git.line("for-each-ref", "--format=%(upstream:short)", f"refs/heads/{name}")
        # A branch that tracks its own copy on a remote did not grow from that.
        grew_from = "" if tracked.endswith(f"/{name}") else tracked
        for upstream in [base] if base else (grew_from, "main", "master", tracked):
            fork = fork_point(git, upstream, tip)
            if fork and upstream != name:
                break
        else:
            raise KhtuiError("khtui cannot tell where {0} starts. Name that commit: --base", name)
        if (count := int(git.line("rev-list", "--count", tip, f"^{fork}"))) > MAX_PATCHES:
            raise KhtuiError(
                "{0} has {1:,} commits since {2}. Name a nearer --base.", name, count, upstream
            )
        with self.changing(call):
            if name in (row["name"] for row in self._open_rows()):
                raise KhtuiError("{0} is a series already.", name)
            new = Series(name=name, state="open", upstream=self.followed(upstream), base=fork)
            holders = self.holders(new, git.resolve(fork), git.resolve(tip))
            if holders and not despite_holds:
                raise KhtuiError("Not adopted: {0}", held(holders))
            self._open(name, new.upstream, fork, "adopted")
            self.override(name, holders)
        return self.get(name)

    def _take_in_b4_branch(self, name: str) -> bool:
        """Make a branch of `b4 prep` a series, unless it was one before. Returns whether it is."""
        git = self._git
        if not (cover := cover_of(git, name, MAX_PATCHES + 1)):
            return False
        if known := self._store.query("SELECT state FROM series WHERE name = ?", [name]):
            return bool(known[0][0] == "open")
        for upstream in filter(None, [cover.base_branch, "main", "master", cover.parent]):
            fork = fork_point(git, upstream, f"refs/heads/{name}")
            if fork and (cover.place != "first" or fork == cover.parent):
                self._open(name, self.followed(upstream), fork, "adopted")
                return True
        return False

    def _open(self, name: str, upstream: str, base: str, how: str) -> None:
        with self._ledger.step() as (db, append):
            values = (name, upstream, base, time.time())
            db.execute("INSERT OR REPLACE INTO series VALUES (?, ?, ?, 'open', ?)", values)
            append("series", f"{name} on {upstream}", how, series=name, base=base)

    def followed(self, revision: str) -> str:
        """The branch that `revision` names, which may move; or else its commit."""
        name = self._git.line("rev-parse", "-q", "--verify", "--abbrev-ref", revision)
        return name if name not in ("", "HEAD") else self._git.resolve(revision, "commit")

    def close_series(self, call: Call, name: str | None, state: State) -> Series:
        with self.changing(call):
            series = self.get(name)
            name, facts = series.name, {"tip": series.tip, "patches": str(len(series.patches))}
            with self._ledger.step() as (db, append):
                db.execute("UPDATE series SET state = ? WHERE name = ?", (state, name))
                append("series", name, state, series=name, files=series.files, facts=facts)
        return Series(name=name, state=state, upstream=series.upstream, base=series.base)

    def record_base(self, db: sqlite3.Connection, name: str, upstream: str, base: str) -> None:
        db.execute(
            "UPDATE series SET upstream = ?, base = ? WHERE name = ?", (upstream, base, name)
        )

    def all(self, closed_too: bool) -> list[Series]:
        self._take_in_b4_branch(self._git.branch())
        rows = self._store.query("SELECT * FROM series ORDER BY created")
        return [self._describe(row) for row in rows if closed_too or row["state"] == "open"]

    def get(self, name: str | None) -> Series:
        """An open series. With no name: the one that is checked out, or the only one."""
        rows = {row["name"]: row for row in self._open_rows()}
        wanted = name or self._git.branch()
        if wanted not in rows and self._take_in_b4_branch(wanted):
            return self.get(wanted)
        if not name:
            name = next(iter(rows)) if len(rows) == 1 else self._git.branch()
            if name not in rows:
                choice = phrase("Name one of {0}.", ", ".join(rows))
                start = phrase("Start one: khtui series new NAME")
                raise KhtuiError("No series is checked out. {0}", choice if rows else start)
        if name not in rows:
            raise KhtuiError("There is no open series {0}. `khtui series` lists them.", name)
        return self._describe(rows[name])

    def usable(self, name: str | None) -> Series:
        """The series that `get` gives, refused if it has a problem."""
        series = self.get(name)
        if series.problem:
            raise KhtuiError("{0}: {1}", series.name, series.problem)
        return series

    def holders(self, series: Series, base: str, tree: str) -> dict[str, str]:
        """The files of this change that another series on its base holds, each with that one."""
        git, found = self._git, {}
        paths = set(git.changed_paths(base, tree))
        for row in self._open_rows():
            span = self._span(row) if row["name"] != series.name else None
            if not span or (span.base != series.base and row["upstream"] != series.upstream):
                continue
            contested = paths - self._shared(series.name, row["name"])
            for change in git.changes(span.base, span.tip):
                if change.path not in contested:
                    continue
                if _SHARED_LIST.search(change.path):
                    theirs = git.edit_tree(base, {change.path: change.after})
                    ours = git.edit_tree(base, {change.path: git.blob_at(tree, change.path)})
                    if not merge_trees(git, base, ours, theirs)[1]:
                        continue
                found[change.path] = row["name"]
        return found

    def override(self, name: str, holders: Mapping[str, str]) -> None:
        """Let a series change these files beside their holders, for as long as both are open."""
        for holder in set(holders.values()):
            files = sorted(path for path in holders if holders[path] == holder)
            self._ledger.append("series", holder, _SHARED, series=name, files=files)

    def _shared(self, one: str, other: str) -> set[str]:
        created = {row["name"]: row["created"] for row in self._open_rows()}
        since = max(created.get(name, time.time()) for name in (one, other))
        steps = self._ledger.rows(Filter(kind="series", verdict=_SHARED, since=since), MAX_PATCHES)
        return {
            p for each in steps if {each.series, each.title} == {one, other} for p in each.files
        }

    def _open_rows(self) -> list[sqlite3.Row]:
        return self._store.query("SELECT * FROM series WHERE state = 'open' ORDER BY created")

    def _span(self, row: sqlite3.Row) -> _Span | None:
        """A series' base and tip. The base follows a rebase that was done with plain git."""
        git, base = self._git, row["base"]
        try:
            tip = git.resolve(f"refs/heads/{row['name']}", "commit")
        except GitError:
            return None
        cover = cover_of(git, row["name"], MAX_PATCHES + 1)
        if cover and cover.place == "first":
            return _Span(cover.parent, tip, cover)
        fork = fork_point(git, row["upstream"], tip)
        if not fork and git.attempt("cat-file", "-e", base).returncode:
            return None
        if not fork or fork == base:
            return _Span(base, tip, cover)
        rebased = is_ancestor(git, base, fork) or not is_ancestor(git, base, tip)
        return _Span(fork if rebased else base, tip, cover)

    def _describe(self, row: sqlite3.Row) -> Series:
        series = Series(
            name=row["name"], state=row["state"], upstream=row["upstream"], base=row["base"]
        )
        if series.state != "open":
            return series
        if not (span := self._span(row)):
            series.problem = phrase(
                "Its base or its branch is gone. Restore that, or abandon the series."
            )
            return series
        git = self._git
        series.base, series.tip, series.cover = span
        series.checked_out = git.branch() == series.name
        series.files = git.changed_paths(span.base, span.tip)
        series.drift = self._drift(series)
        if span.cover and span.cover.place == "last" and span.cover.commit != span.tip:
            series.problem = phrase("b4's cover letter must be its last commit: git rebase -i")
            return series
        commits = commits_between(git, series.start, series.top)
        if len(commits) > MAX_PATCHES:
            series.problem = phrase(
                "It has {0:,} commits; the limit is {1:,}.", len(commits), MAX_PATCHES
            )
            return series
        earlier = self._ledger.rows(Filter(kind="queued", series=series.name), 10 * MAX_PATCHES)
        below = git.resolve(series.base)
        for commit in commits:
            series.patches.append(self._patch(commit, below, earlier, bool(series.drift)))
            below = commit.tree
        return series

    def _drift(self, series: Series) -> Drift | None:
        with suppress(GitError):  # the branch that it followed may be gone
            now = self._git.resolve(series.upstream, "commit")
            if count := int(self._git.line("rev-list", "--count", now, f"^{series.base}")):
                moved = set(self._git.changed_paths(series.base, now))
                return Drift(count, [path for path in series.files if path in moved])
        return None

    def _patch(self, commit: Commit, below: str, earlier: list[Row], drifted: bool) -> Patch:
        patch = Patch(commit=commit.id, subject=commit.subject, evidence="none", tree=commit.tree)
        if commit.tree == below:
            patch.evidence, patch.verdict = "fresh", "empty"
            return patch
        rows = self._ledger.rows_of_change(below, commit.tree)
        exact = [row for row in rows if row.kind in ("attempt", "queued")]
        if known := exact or [row for row in earlier if row.title == commit.subject]:
            record = standing(self._ledger, known[0].base, known[0].tree)
            patch.evidence, patch.entry = "fresh" if exact and not drifted else "stale", known[0].id
            patch.verdict, patch.marks = whole_verdict(record), record.marks if record else {}
            patch.finding = first_failure(record) if patch.verdict != "pass" else ""
            patch.rests_on = record.evidence if record and patch.evidence == "fresh" else None
        return patch
