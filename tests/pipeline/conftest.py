import os
import re

import pytest

from khtui.demo.server import Step
from khtui.pipeline.model import Inspection, Overview, Visit, Visits
from khtui.service.local import LocalClient
from tests.support.agent import wait_for


class Team:
    """One pipeline, `p`. Each role plays `scripts[role](brief)`."""

    def __init__(self, client, server):
        self.client, self.server, self.scripts = client, server, {}
        server.script = self._reply

    def _reply(self, request):
        messages = request["messages"]
        role = re.search(r"You are the (\w+) in the pipeline", messages[0]["content"])[1]
        said = (each["content"] for each in reversed(messages) if each["role"] == "user")
        brief = "\n".join(said)
        replies = sum(each["role"] == "assistant" for each in messages)
        steps = self.scripts[role](brief) if role in self.scripts else [Step("Fine.")]
        return steps[min(replies, len(steps) - 1)]

    def call(self, name, result=object, /, **arguments):
        return self.client.call(f"pipeline_{name}", result, **arguments)

    def start(self, *chain, external=False, **fields):
        role = {"external": True} if external else {"prompt": "Do your part."}
        roles = dict.fromkeys(chain, role) | fields.pop("roles", {})
        self.call("define", **{"id": "p", "folder": ".", "roles": roles, "chain": chain, **fields})
        self.call("deploy", pipeline_id="p")

    def push(self, title="A task", **arguments):
        return self.call("push", Visit, pipeline_id="p", title=title, **arguments).task_id

    def visits(self, *states):
        return self.call("list", Visits, pipeline_id="p", states=states, limit=10_000).tasks

    def route(self, task):
        return self.call("inspect", Inspection, task_id=task).visits

    def ended(self, task, states=("finished", "failed"), seconds=60):
        return wait_for(lambda: (route := self.route(task))[-1].state in states and route, seconds)

    def status(self):
        return self.call("status", Overview, pipeline_id="p").pipelines[0]


@pytest.fixture
def make_team(server, open_workspace):
    def make(repo, **flags):
        flags = {"context.auto_scan": False} | {f"pipeline.{k}": v for k, v in flags.items()}
        return Team(
            LocalClient(open_workspace(repo), os.environ | server.environ, flags=flags), server
        )

    return make


@pytest.fixture
def team(make_team, project):
    return make_team(project)
