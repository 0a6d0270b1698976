"""Against a real llama-server: `make test-llama URL=...`."""

import json
import os
from contextlib import closing

import pytest

from khtui.engines.base import TooLong
from khtui.engines.endpoint import discover, open_engine, resolve_endpoint
from khtui.engines.messages import UserMessage
from khtui.settings.model import ModelSettings
from tests.engines.talking import ask

pytestmark = pytest.mark.llama


@pytest.fixture
def url() -> str:
    return os.environ.get("LLAMA_URL") or pytest.skip("LLAMA_URL is not set")


def test_the_probe(url, make_repo):
    _, report = make_repo({"a": ""}).khtui_json("probe", KH_ENGINE="local", KH_BASE_URL=url)
    states = {each["name"]: each["state"] for each in report["checks"]}
    assert report["verdict"] == "pass", report
    assert [states[name] for name in ("streaming", "caching", "window")] == ["yes"] * 3


def test_an_overflow_names_the_window_that_discovery_found(url):
    settings = ModelSettings(engine="local", base_url=url)
    endpoint = discover(resolve_endpoint(settings, os.environ))
    with closing(open_engine(endpoint)) as engine, pytest.raises(TooLong) as raised:
        ask(engine, UserMessage("word " * (endpoint.window + 100)))
    assert raised.value.window == endpoint.window


def test_the_loop_completes_a_tool_call(url, make_repo):
    repo = make_repo({"notes.txt": "The build number is 4711.\n"})
    task = "Use read_file to read notes.txt, then tell me the build number in it."
    done = repo.khtui(
        "--task", task, "--max-turns", "2", "--json", KH_ENGINE="local", KH_BASE_URL=url
    )
    records = [json.loads(line) for line in done.stdout.splitlines()]
    answers = [each["text"] for each in records if "call_id" in each]
    assert any("4711" in text for text in answers), done.stdout + done.stderr
    assert len([each for each in records if "reply" in each]) == 2
