"""One collection, of everything that the rule lets go."""

from khtui.core.files import locked, write_atomically
from khtui.core.project import Project
from khtui.kernel.worktree_key import worktree_key
from khtui.storage.files import collect_files
from khtui.storage.needs import Needs
from khtui.storage.objects import collect_objects
from khtui.storage.rows import collect_rows, shrink
from khtui.storage.rule import Cutoffs, stamp


def collect(project: Project, *, clearing: bool) -> None:
    """Raises `Busy` as soon as any work starts. It is safe to stop at any point."""
    project.part(worktree_key)  # it tells old paths apart by their caches
    with locked(project.state_dir / "collection.lock", project.closing):
        project.jobs.activity.begin_lull()
        cutoffs = Cutoffs.now(clearing)
        needs = Needs(project, cutoffs.work)
        collect_files(project, needs, cutoffs)
        collect_rows(project, cutoffs)
        collect_objects(project, needs, cutoffs.rest)
        if clearing:
            shrink(project)
        write_atomically(stamp(project), bytes(project.location.common_dir))
