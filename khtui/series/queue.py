"""The series of a repository. git holds their patches, so plain git can work on them too."""

import re
import sqlite3
import time
from contextlib import AbstractContextManager, suppress
from typing import Annotated

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.files import locked
from khtui.core.operations import doc
from khtui.core.phrases import phrase
from khtui.core.project import Project
from khtui.kernel.commits import Commit, commits_between, fork_point, is_ancestor
from khtui.kernel.git import Git, GitError
from khtui.kernel.merge import merge_trees
from khtui.ledger.entries import Row
from khtui.ledger.standing import standing, whole_verdict
from khtui.ledger.store import Filter, Ledger
from khtui.series.branches import require_at_rest, set_branch
from khtui.series.model import Drift, Patch, Series, State

SeriesName = Annotated[str, doc("By default the checked-out series, or the only open one.")] | None
MAX_PATCHES = 1000
_SHARED_LIST = re.compile(r"(^|/)(MAINTAINERS|CREDITS|\.mailmap|(Kconfig|Makefile|Kbuild)[^/]*)$")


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

    def adopt(self, call: Call, name: str, base: str) -> Series:
        git = self._git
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
            if holders := self.holders(name, git.resolve(fork), git.resolve(tip)):
                path, holder = min(holders.items())
                raise KhtuiError("Not adopted: {0} is held by series {1}.", path, holder)
            self._open(name, self.followed(upstream), fork, "adopted")
        return self.get(name)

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
        rows = self._store.query("SELECT * FROM series ORDER BY created")
        return [self._describe(row) for row in rows if closed_too or row["state"] == "open"]

    def get(self, name: str | None) -> Series:
        """An open series. With no name: the one that is checked out, or the only one."""
        rows = {row["name"]: row for row in self._open_rows()}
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

    def holders(self, name: str, base: str, tree: str) -> dict[str, str]:
        """The files of this change that another open series holds, each with that series."""
        git, held = self._git, {}
        paths = set(git.changed_paths(base, tree))
        for row in self._open_rows():
            span = self._span(row) if row["name"] != name else None
            for change in git.changes(*span) if span else []:
                if change.path not in paths:
                    continue
                if _SHARED_LIST.search(change.path):
                    theirs = git.edit_tree(base, {change.path: change.after})
                    ours = git.edit_tree(base, {change.path: git.blob_at(tree, change.path)})
                    if not merge_trees(git, base, ours, theirs)[1]:
                        continue
                held[change.path] = row["name"]
        return held

    def _open_rows(self) -> list[sqlite3.Row]:
        return self._store.query("SELECT * FROM series WHERE state = 'open' ORDER BY created")

    def _span(self, row: sqlite3.Row) -> tuple[str, str] | None:
        """A series' base and tip. The base follows a rebase that was done with plain git."""
        git, base = self._git, row["base"]
        try:
            tip = git.resolve(f"refs/heads/{row['name']}", "commit")
        except GitError:
            return None
        fork = fork_point(git, row["upstream"], tip)
        if not fork and git.attempt("cat-file", "-e", base).returncode:
            return None
        if not fork or fork == base:
            return base, tip
        rebased = is_ancestor(git, base, fork) or not is_ancestor(git, base, tip)
        return fork if rebased else base, tip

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
        series.base, series.tip = span
        series.checked_out = git.branch() == series.name
        series.files = git.changed_paths(*span)
        series.drift = self._drift(series)
        commits = commits_between(git, *span)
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
        patch = Patch(commit=commit.id, subject=commit.subject, evidence="none")
        if commit.tree == below:
            patch.evidence, patch.verdict = "fresh", "empty"
            return patch
        rows = self._ledger.rows_of_change(below, commit.tree)
        exact = [row for row in rows if row.kind in ("attempt", "queued")]
        if known := exact or [row for row in earlier if row.title == commit.subject]:
            record = standing(self._ledger, known[0].base, known[0].tree)
            patch.evidence, patch.entry = "fresh" if exact and not drifted else "stale", known[0].id
            patch.verdict, patch.marks = whole_verdict(record), record.marks if record else {}
            patch.rests_on = record.evidence if record and patch.evidence == "fresh" else None
        return patch
