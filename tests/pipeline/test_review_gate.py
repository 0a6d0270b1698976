"""The review as a gate."""

from pathlib import Path

from khtui.demo.server import Step, calling, in_order
from tests.support.agent import BUG, DONE, FIX, wait_for
from tests.support.reviews import DOES_IT, reviewer


def test_a_new_finding_sends_the_work_back(team):
    careless = "ring->count >= 99"
    finding = {"path": "ring.c", "line": 17, "code": careless, "message": "It overflows."}
    roles = team.server.script

    def script(request):
        if "You review one" not in request["messages"][0]["content"]:
            return roles(request)
        assert "The goal, from the maintainer: A task" in request["messages"][1]["content"]
        is_careless = careless in request["messages"][1]["content"]
        return reviewer(arithmetic=[finding] * is_careless)(request)

    team.server.script = script
    team.scripts["author"] = lambda brief: [
        calling("edit_file", path="ring.c", old=careless, new=FIX)
        if "It overflows." in brief
        else calling("edit_file", path="ring.c", old=BUG, new=careless),
        DONE,
    ]
    team.start("author", gates=[{"after": "author", "review": True}])
    route = team.ended(team.push())
    assert [visit.gates[0].passed for visit in route] == [False, True]
    assert route[-1].state == "finished"


def reviewed_by(team, *steps):
    """An outside author's fix, which reaches a review gate whose model plays `steps`."""
    team.server.script = in_order(*steps)
    task = team.push()
    team.call("claim", task_id=task)
    file = Path(team.call("worktree", str, task_id=task), "ring.c")
    file.write_text(file.read_text().replace(BUG, FIX))
    team.call("done", task_id=task, result="Mended.")
    return task


def test_a_review_counts_against_the_budget(team):
    team.start("author", external=True, gates=[{"after": "author", "review": True}])
    assert team.ended(reviewed_by(team, DOES_IT, Step("[]")))[-1].state == "finished"
    assert team.status().figures.tokens > 0
    assert team.call("seed", dict, pipeline_id="p") == {}


def test_a_review_stops_at_the_budget_and_goes_on_when_it_is_raised(team):
    fields = {"external": True, "gates": [{"after": "author", "review": True}]}
    team.start("author", max_tokens=10, **fields)
    task = reviewed_by(team, calling("read_file", path="ring.h"), DOES_IT, Step("[]"))
    wait_for(lambda: team.status().state == "paused")
    assert (len(team.server.requests), team.route(task)[-1].state) == (1, "done")
    team.start("author", max_tokens=10**9, **fields)
    assert [(visit.state, visit.attempt) for visit in team.ended(task)] == [("finished", 1)]
