"""What was exported and what came back, and which of today's patches each belongs to."""

import hashlib
from collections.abc import Sequence
from operator import attrgetter

import msgspec

from khtui.core.phrases import to_json
from khtui.core.project import Project
from khtui.kernel.commits import Commit
from khtui.kernel.git import Git
from khtui.kernel.merge import merge_trees
from khtui.series.correspondence import MailReply, Posted, Posting
from khtui.series.model import Series


class Postings:
    def __init__(self, project: Project) -> None:
        self._store = project.store

    def of(self, series: Series) -> list[Posting]:
        """The exports of a series, oldest first."""
        return [msgspec.json.decode(row, type=Posting) for row in self._stored("postings", series)]

    def add(self, series: Series, posting: Posting) -> None:
        with self._store.transaction() as db:
            row = (self._key(series), to_json(posting))
            db.execute("INSERT INTO postings VALUES (NULL, ?, ?)", row)

    def replies(self, series: Series) -> list[MailReply]:
        return [msgspec.json.decode(row, type=MailReply) for row in self._stored("replies", series)]

    def save(self, series: Series, reply: MailReply) -> None:
        self._store.execute(
            "INSERT INTO replies VALUES (?, ?, ?) "
            "ON CONFLICT (series, message_id) DO UPDATE SET json = excluded.json",
            (self._key(series), reply.message_id, to_json(reply)),
        )

    def _stored(self, table: str, series: Series) -> list[bytes]:
        query = f"SELECT json FROM {table} WHERE series = ? ORDER BY rowid"
        return [row[0] for row in self._store.query(query, [self._key(series)])]

    def _key(self, series: Series) -> str:
        """A series' key. A later one may take a closed one's name, and must not get its tags."""
        created = self._store.query("SELECT created FROM series WHERE name = ?", [series.name])
        return f"{series.name} {created[0][0]}"


def as_posted(git: Git, commit: Commit) -> Posted:
    """A commit as a mail. Its hash ignores context and line numbers, to outlast a rebase."""
    lines = git.diff(commit.parents[0], commit.tree, "-U0").split(b"\n")
    kept = b"\n".join(line for line in lines if not line.startswith((b"@@ ", b"index ")))
    digest, paths = (
        hashlib.sha256(kept).hexdigest(),
        git.changed_paths(commit.parents[0], commit.tree),
    )
    return Posted(commit.id, commit.subject, "", digest, commit.authored, paths)


def code_differs(git: Git, old: Posted, new: Posted) -> bool:
    """Whether `new` is more than a clean rebase of `old`. The same lines elsewhere are more."""
    if old.commit == new.commit or old.change != new.change:
        return old.change != new.change
    below_old, below_new = (git.resolve(f"{each.commit}^") for each in (old, new))
    carried, _conflicts = merge_trees(git, below_old, below_new, git.resolve(old.commit))
    return carried != git.resolve(new.commit)


def counterpart(patch: Posted, among: Sequence[Posted], peers: Sequence[Posted]) -> Posted | None:
    """The same patch in another version. `peers` are the patches of its own version."""
    taken = {each.change for each in peers if each.change != patch.change}
    for key in map(attrgetter, ("change", "subject", "authored", "paths")):
        same = [each for each in among if each.commit and key(each) == key(patch)]
        same = [each for each in same if each.change not in taken]
        if len(same) == 1 == sum(key(each) == key(patch) for each in peers if each.commit):
            return same[0]
    return None
