"""khtui's agent using the person's MCP servers."""

import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from khtui.agent.mcp.tools import mcp_tools
from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled, KhtuiError, Refused
from khtui.core.load_settings import load_settings
from khtui.core.operations import Effect
from khtui.core.portable_schema import portable_schema
from khtui.settings.schema import Settings
from tests.engines.chat_providers import Kimi
from tests.engines.providers import NAME, Turn, check_tool

SCRIPT = str(Path(__file__).with_name("sample_server.py"))
SAMPLE = {"command": sys.executable, "args": [SCRIPT]}


@pytest.fixture
def calling_with(make_repo, call_in):
    call = call_in(make_repo({"open.c": "int shown;\n", "private.c": "int hidden;\n"}))
    return lambda **servers: replace(call, settings=msgspec.convert({"mcp": servers}, Settings))


def by_name(call, *more):
    return {tool.remote_name: tool for tool in mcp_tools(call, *more)}


def test_tools_are_offered_like_operations(calling_with):
    call = calling_with(code=SAMPLE | {"read_only": ["env*"], "tools": ["[efw][nir]*"]})
    tools = by_name(call)
    effects = {name: tool.effect for name, tool in tools.items()}
    reads, writes = Effect.READS, Effect.WRITES
    assert effects == {"environment": reads, "find_function": reads, "write.note": writes}
    assert all(NAME.fullmatch(tool.name) for tool in tools.values())
    find = tools["find_function"]
    assert find.usage == "code__find_function(name, [limit])"
    assert find.schema["properties"]["limit"] == {"type": "integer"}
    assert "int shown;" in find.invoke(call, {"name": "shown"})
    with pytest.raises(KhtuiError, match="Call it as"):
        find.invoke(call, {})
    with pytest.raises(KhtuiError, match="absent is not defined"):
        find.invoke(call, {"name": "absent"})
    screened = replace(call, excluded=["private.c"])
    assert find.invoke(screened, {"name": "shown"})
    for name in ("hidden", "./private.c"):
        with pytest.raises(Refused):
            find.invoke(screened, {"name": name})


@pytest.mark.parametrize(("mode", "writes"), [("edit", True), ("read-only", False), ("ask", False)])
def test_the_agent_uses_them_under_policy(mode, writes, make_repo, private_home):
    repo = make_repo({"open.c": "int shown; /* sk-the-persons-own-key-0123456789 */\n"})
    settings = private_home / ".config/khtui/settings.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text(tomlkit.dumps({"mcp": {"code": SAMPLE, "gone": {"command": "false"}}}))

    def script(results: list[str]) -> Turn:
        offered = [tool["function"]["name"] for tool in server.requests[0]["tools"]]
        note = next(name for name in offered if name.startswith("code__write"))
        calls = [("code__find_function", {"name": "shown"}), (note, {"text": "x"})]
        return Turn("Done.") if results else Turn(calls=calls)

    with Kimi(script) as server:
        key = {"OPENAI_API_KEY": "sk-the-persons-own-key-0123456789"}
        done = repo.khtui("--task", "Look", "--mode", mode, **server.environ, **key)
    found = server.requests[1]["messages"][-2]["content"]
    assert "int shown;" in found
    assert "own-key" not in found
    assert (repo.root / "note").exists() == writes
    assert ("ledger entry" in done.stdout.lower()) == writes
    assert "server gone did not start" in done.stdout
    assert server.refusals == []


def test_a_server_gets_no_key_is_shared_and_ends_with_the_workspace(calling_with, monkeypatch):
    for name in ("DEEPSEEK_API_KEY", "KH_API_KEY"):
        monkeypatch.setenv(name, "sk-not-for-servers")
    call = calling_with(code=SAMPLE | {"env": {"ITS_OWN": "given"}})
    seen = by_name(call)["environment"].invoke(call, {})
    assert "sk-not-for-servers" not in seen
    assert "ITS_OWN" in seen
    assert by_name(call)["environment"].invoke(call, {}) == seen
    call.project.close()
    assert not Path("/proc", seen.split()[0]).exists()


def test_interrupts_time_limits_and_crashes(calling_with):
    call, cancel = calling_with(code=SAMPLE | {"call_seconds": 1}), Cancel()
    tools = by_name(call)
    with pytest.raises(Cancelled, match="code: waiting"):
        tools["wait"].invoke(replace(call, cancel=cancel, on_progress=cancel.request), {})
    with pytest.raises(KhtuiError, match="no answer in 1 s"):
        tools["wait"].invoke(call, {})
    with pytest.raises(KhtuiError, match="server code failed"):
        tools["crash"].invoke(call, {})
    assert "int shown;" in tools["find_function"].invoke(call, {"name": "shown"})


def test_servers_that_do_not_start_are_reported(calling_with):
    problems = []
    call = calling_with(
        absent={"command": "no-such-program"},
        ends={"command": "false"},
        mute={"command": "sleep", "args": ["60"], "start_seconds": 0.3},
        off={"enabled": False},
    )
    assert by_name(call, problems.append) == {}
    assert [each.split()[3] for each in problems] == ["absent", "ends", "mute"]


def test_a_server_over_http(calling_with, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    command = [sys.executable, SCRIPT, str(port)]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            next(line for line in server.stderr if "running on" in line)
            call = calling_with(web={"url": f"http://127.0.0.1:{port}/mcp"})
            assert by_name(call)["write.note"].invoke(call, {"text": "far"}) == "written"
        finally:
            server.kill()
    assert (tmp_path / "note").read_text() == "far"


@pytest.mark.parametrize("table", [{}, {"command": "./server"}, {"command": "a", "url": "b"}])
def test_a_bad_table_is_refused(table):
    with pytest.raises(KhtuiError, match="command"):
        load_settings(None, os.environ, {"mcp.code": table})


def test_without_servers_the_mcp_package_is_not_imported():
    code = "import sys, khtui.agent.mcp.tools; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code], check=False).returncode == 0


KEYWORDS = st.sampled_from(["type", "$ref", "anyOf", "allOf", "items", "properties", "enum", "a"])
LEAVES = st.sampled_from(["array", "object", "null", "#", "#/a", "#/properties/a", True, None])
JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYWORDS, inner), max_leaves=12
)


@given(st.dictionaries(KEYWORDS, JSON, max_size=3))
def test_any_schema_becomes_one_that_providers_accept(members):
    check_tool("any", portable_schema({"type": "object", "properties": members}))


@pytest.mark.parametrize(
    ("given", "offered"),
    [
        ({"enum": [1, 2]}, {"type": "integer", "description": "One of: 1, 2."}),
        ({"enum": [None, 1, 0.5]}, {"type": "number", "description": "One of: 1, 0.5."}),
        ({"enum": [True]}, {"type": "boolean", "description": "One of: true."}),
        ({"enum": ["a", 1]}, {"type": "string", "enum": ["a"]}),
        ({"enum": []}, {"type": "string"}),
        ({"const": 3}, {"type": "integer"}),
    ],
)
def test_an_untyped_enum_takes_the_type_of_its_values(given, offered):
    assert portable_schema({"properties": {"x": given}})["properties"]["x"] == offered


def test_a_schema_that_refers_to_itself():
    node = {"properties": {name: {"$ref": "#"} for name in "abcdefghij"}, "required": ["a", "z"]}
    reduced = portable_schema(node)
    assert reduced["required"] == ["a"]
    assert len(msgspec.json.encode(reduced)) < 50_000
