"""What was backported to each branch, and the conflicts that wait."""

from msgspec.structs import replace

from khtui.backport.model import Backported
from khtui.core.phrases import from_phrased_json, to_phrased_json
from khtui.core.project import Project
from khtui.kernel.git import Git


class Backports:
    def __init__(self, project: Project) -> None:
        self._store = project.store
        self._git = project.part(Git)

    def save(self, branch: str, patch: Backported) -> Backported:
        for tree in filter(None, [patch.tree, patch.files_before]):
            self._git.keep(patch.head, tree)
        row = (patch.id or None, branch, to_phrased_json(patch))
        patch.id = (
            self._store.execute("INSERT OR REPLACE INTO backports VALUES (?, ?, ?)", row).lastrowid
            or 0
        )
        return patch

    def latest(self, branch: str, limit: int) -> list[Backported]:
        query = "SELECT id, json FROM backports WHERE branch = ? ORDER BY id DESC LIMIT ?"
        rows = self._store.query(query, [branch, limit])
        return [
            replace(from_phrased_json(stored, Backported), id=number) for number, stored in rows
        ]
