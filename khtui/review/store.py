"""The reviews that were made, with what the person has added to them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from khtui.core.errors import KhtuiError
from khtui.core.phrases import from_phrased_json, to_json, to_phrased_json
from khtui.core.project import Project
from khtui.kernel.git import Git
from khtui.review import versions
from khtui.review.model import Review, ReviewRow

_RELATED = 200


class Reviews:
    def __init__(self, project: Project) -> None:
        self._store = project.store
        self._git = project.part(Git)

    def get(self, number: int | None) -> Review:
        """That review, or else the newest."""
        query = (
            "SELECT id, json FROM reviews WHERE ?1 IS NULL OR id = ?1 ORDER BY time DESC LIMIT 1"
        )
        for row in self._store.query(query, [number]):
            return _read(*row)
        raise KhtuiError("There is no such review. `khtui review --list` lists them.")

    def rows(self, limit: int) -> list[ReviewRow]:
        query = "SELECT time, id, json FROM reviews ORDER BY time DESC LIMIT ?"
        found = ((when, _read(*row)) for when, *row in self._store.query(query, [limit]))
        return [
            ReviewRow(r.id, when, r.verdict, r.title, r.version, len(r.patches))
            for when, r in found
        ]

    def related(self, review: Review) -> list[Review]:
        """Those that may be of the same series, the one that was touched last first."""
        query = (
            "SELECT id, json FROM reviews WHERE id IN (SELECT review FROM review_keys "
            "WHERE key IN (SELECT value FROM json_each(?))) ORDER BY time DESC LIMIT ?"
        )
        keys = to_json(sorted(versions.keys_of(self._git, review))).decode()
        return [_read(*row) for row in self._store.query(query, [keys, _RELATED])]

    def add(self, review: Review) -> Review:
        """Keep a new review. It takes the place of one of the same series by the same means."""
        for patch in review.patches:
            self._git.keep(patch.base, patch.tree)
        with self._store.transaction() as db:
            related = self.related(review)  # the person may have gone on with one meanwhile
            versions.take_over(self._git, review, related)
            dismissed = versions.dismissals(review, related)
            for patch in review.patches:
                versions.keep_dismissed(patch, dismissed)
            twins = (each for each in related if versions.is_same_series(each, review))
            twin = next((each for each in twins if bool(each.model) == bool(review.model)), None)
            if twin:
                review.id = twin.id
                _keep_rulings(twin, review)
            else:
                review.id = db.execute("INSERT INTO reviews VALUES (NULL, 0, '')").lastrowid or 0
            rows = [(key, review.id) for key in versions.keys_of(self._git, review)]
            db.executemany("INSERT OR IGNORE INTO review_keys VALUES (?, ?)", rows)
            self._save(review)
        return review

    @contextmanager
    def changing(self, number: int | None) -> Iterator[Review]:
        with self._store.transaction():
            yield (review := self.get(number))
            self._save(review)

    def _save(self, review: Review) -> None:
        stored = to_phrased_json(replace(review.settled(), findings=[], gaps=[], replies=[]))
        row = (time.time(), stored, review.id)
        self._store.execute("UPDATE reviews SET time = ?, json = ? WHERE id = ?", row)


def _read(number: int, stored: bytes) -> Review:
    review: Review = from_phrased_json(stored, Review)
    return replace(review, id=number).settled()


def _keep_rulings(old: Review, new: Review) -> None:
    """A dismissal outlasts a review that does not raise its finding again."""
    for before, patch in zip(old.patches, new.patches, strict=True):
        raised = {(each.place, each.topic) for each in patch.findings if each.dismissed}
        patch.set_aside += [
            replace(each, id=0)
            for each in before.set_aside
            if each.dismissed and (each.place, each.topic) not in raised
        ]
