"""Collecting once a day, when the repository is quiet."""

import logging

from khtui.core.activity import Busy
from khtui.core.errors import Cancelled, KhtuiError, explain
from khtui.core.project import Project
from khtui.storage.rule import is_due

_log = logging.getLogger(__name__)
_QUIET_SECONDS = 5
_LONGEST_PAUSE = 3600


def collect_when_quiet(project: Project) -> None:
    """Runs until the project closes."""
    pause = _QUIET_SECONDS
    try:
        while True:
            project.closing.sleep(pause)
            pause = _QUIET_SECONDS if _turned_away(project) else _LONGEST_PAUSE
    except Cancelled:
        return


def _turned_away(project: Project) -> bool:
    try:
        if is_due(project):
            project.jobs.activity.require_quiet(_QUIET_SECONDS)
            from khtui.storage.collection import collect  # most services never need it

            with project.closing.in_force():
                collect(project, clearing=False)
    except Busy:
        return True
    except (KhtuiError, OSError) as error:
        project.closing.check()
        _log.warning("nothing more was collected: %s", explain(error))
    return False
