"""What every caller gets from the gateway: turns, patience, and no call passed off as an answer."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from khtui.agent.records import Noted
from khtui.agent.requests.alternation import alternating
from khtui.agent.requests.history import manifest_of
from khtui.agent.requests.patience import Patience
from khtui.demo.server import Step, calling, in_order
from khtui.engines.base import EngineError, TryAgain
from khtui.engines.messages import Reply, Request, ToolCall, ToolMessage, UserMessage
from khtui.review.model import Review
from khtui.settings.model import ModelSettings
from tests.support.agent import BUG, DONE, FIX, wait_for
from tests.support.reviews import DOES_IT

WRITTEN = Step('<tool_call>\n{"name": "search", "arguments": {"pattern": "ring"}}\n</tool_call>')
FENCED = Step('Now:\n```json\n{"name": "search", "arguments": {"pattern": "a"}}\n```\nThat is all.')
SEARCH = calling("search", pattern="ring")
STEPS = (
    [UserMessage("Go")],
    [Reply("Said")],
    [Reply(calls=[ToolCall("a", "f", "{}")]), ToolMessage("a", "Result")],
)


def notes(agent) -> str:
    return "\n".join(each.text for each in agent.view().records if isinstance(each, Noted))


def taking_turns(steps: list[list]) -> list:
    request = Request("", [message for step in steps for message in step])
    return alternating(request, manifest_of(request, ""))[0].messages


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(STEPS), min_size=2))
def test_any_history_alternates_and_keeps_its_prefix(steps):
    before, after = taking_turns(steps[:-1]), taking_turns(steps)
    spoken = [type(m) for m in after if not (isinstance(m, ToolMessage) or getattr(m, "calls", 0))]
    assert spoken == ([UserMessage, Reply] * len(spoken))[: len(spoken)]
    assert after[: len(before) - 1] == before[:-1]
    assert after[len(before) - 1].text.startswith(before[-1].text)


def test_joining_does_not_vouch_for_text_that_nobody_selected():
    selected = Request("", [UserMessage("Chosen")])
    request = msgspec.structs.replace(selected, messages=[*selected.messages, UserMessage("Not")])
    assert "Not" not in "".join(alternating(request, manifest_of(selected, ""))[1].supplied)


def test_roles_alternate_after_a_nudge_and_a_resume(agent):
    """`Agent.finish` checks the roles of every request."""
    agent.flags["context.auto_scan"] = True
    agent.results(SEARCH, Step(""), SEARCH)
    assert agent.run(Step(""), DONE, text="Now ring_push.").outcome == "done"


def test_a_call_as_text_is_asked_for_again(agent):
    assert agent.run(WRITTEN, SEARCH, DONE).outcome == "done"
    assert "was not run" in agent.server.requests[1]["messages"][-1]["content"]
    assert "tool call as text" in notes(agent)


def test_a_call_as_text_is_never_done(agent):
    stopped = agent.run(WRITTEN)
    assert (stopped.outcome, "--jinja" in stopped.summary) == ("error", True)
    assert len(agent.server.requests) == 3


def test_the_error_does_not_deny_earlier_calls(agent):
    stopped = agent.run(SEARCH, WRITTEN)
    assert (stopped.outcome, "nothing" in stopped.summary) == ("error", False)


@pytest.mark.parametrize(("later", "requests"), [((SEARCH, DONE), 3), ((FENCED,), 2)])
def test_a_fenced_call_is_asked_about_once(later, requests, agent):
    assert agent.run(FENCED, *later).outcome == "done"
    assert len(agent.server.requests) == requests


def test_a_review_takes_only_a_whole_answer(agent):
    agent.repo.replace("ring.c", BUG, FIX)
    agent.server.script = in_order(WRITTEN, DOES_IT, Step('<think>Or [{"a": 1}]?</think>\n[]'))
    assert agent.client.call("review_patches", Review).verdict == "pass"
    agent.server.script = in_order(Step("[]", finish="length"))
    assert agent.client.call("review_patches", Review).verdict == "incomplete"


def test_a_throttle_uses_up_no_retries(agent):
    agent.flags["model.retries"] = 1
    throttle = Step("Slow down.", status=429)
    assert agent.run(throttle, throttle, DONE).outcome == "done"


def test_a_throttles_wait_is_shown_and_can_be_interrupted(agent):
    agent.start(Step("Please retry in 58.2s.", status=429))
    wait_for(lambda: "trying again in 59 s" in notes(agent))
    agent.call("session_interrupt")
    assert (agent.finish().outcome, len(agent.server.requests)) == ("interrupted", 1)


@pytest.mark.parametrize(("stated", "total"), [(None, 180), (0, 180), (50, 150), (3600, 0)])
def test_a_throttle_outlasts_a_minute_and_is_bounded(stated, total):
    patience, waits = Patience(ModelSettings()), []
    with pytest.raises(EngineError, match="throttle_seconds"):
        for _ in range(20):
            waits.append(patience.after(TryAgain("Busy.", after=stated, throttled=True))[0])
    assert sum(waits) == total
