"""Keeping the commits that tasks start from, which the person may amend and `git gc` prune.

A task's patch becomes a child of that commit, so it has to stay in the person's own store.
"""

from khtui.core.call import Call
from khtui.kernel.git import Git
from khtui.pipeline.model import Visit


def pin(call: Call, visit: Visit) -> None:
    ref = f"{_folder(visit.pipeline_id)}{visit.base}"
    call.part(Git).run("update-ref", ref, visit.base, private=False)


def release_all(call: Call, pipeline_id: str) -> None:
    git = call.part(Git)
    commands = git.run("for-each-ref", "--format=delete %(refname)", _folder(pipeline_id))
    git.run("update-ref", "--stdin", stdin=commands, private=False)


def _folder(pipeline_id: str) -> str:
    return f"refs/khtui/pipelines/{pipeline_id}/"
