"""`khtui mcp`, driven by the official client."""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib

import msgspec
import pytest
from mcp import Client, StdioServerParameters

from khtui import api
from khtui.core.call import Caller
from khtui.core.errors import KhtuiError
from khtui.core.location import locate
from khtui.core.operations import CLIENTS, REGISTRY, Effect, operation, operations
from khtui.demo.story import create_project
from khtui.service import client as service_client
from khtui.service.mcp_server import offered
from khtui.service.mcp_setup import contract
from khtui.service.protocol import name_of_type, type_named
from tests.engines.providers import check_tool
from tests.support.repos import Repo


@pytest.fixture
def ring(make_repo, tmp_path) -> Repo:
    files = create_project(tmp_path / "ring").root.iterdir()
    repo = make_repo({each.name: each.read_bytes() for each in files if each.is_file()})
    (repo.root / "check-style.sh").chmod(0o755)
    repo.commit("modes")
    return repo


def connected(root, mode: str = "auto", *flags: str) -> Client:
    arguments = ["-P", "-m", "khtui", "mcp", *flags]
    program = StdioServerParameters(
        command=sys.executable, args=arguments, env=dict(os.environ), cwd=root
    )
    return Client(program, mode=mode)


async def said(client: Client, tool: str, progress=None, **arguments) -> str:
    result = await client.call_tool(tool, arguments, progress_callback=progress)
    return "Error: " * bool(result.is_error) + result.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_what_is_offered_and_what_is_not(mode, ring):
    for_people = {n for n, each in operations().items() if Caller.PROGRAM not in each.callers}
    async with connected(ring.root, mode, "--all-tools") as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert client.instructions == contract()
        for name in (
            *for_people,
            "session_send",
            "engine_probe",
            "recover_restore",
            "report_debug",
        ):
            assert name not in tools
            assert "offers no tool" in await said(client, name)
            assert "offers no tool" in await said(client, "more", operation=name)
        assert "Call it as" in await said(client, "read_file", name="ring.c")
        assert (await said(client, "read_file", path="../x")).startswith("Error")
        refused = await said(client, "series_commit", message="m", accept_incomplete="trust me")
    assert "comes from the person" in refused
    assert tools["graph_guard"].annotations.read_only_hint
    assert not tools["series_commit"].annotations.read_only_hint
    for tool in tools.values():
        check_tool(f"mcp__khtui__{tool.name}", tool.input_schema)
        assert "task_type" not in tool.input_schema["properties"]


async def test_few_tools_are_listed_and_one_reaches_the_rest(ring):
    async with connected(ring.root) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        rest = [line.partition(":")[0] for line in (await said(client, "more")).split("\n")]
        assert len(tools) <= 30
        assert sorted([*tools, *rest]) == sorted(["more", *offered()])
        assert '"pattern"' in await said(client, "more", operation="exclusion_add", describe=True)
        await said(client, "more", operation="exclusion_add", arguments='{"pattern": "ring.c"}')
        assert "ring.c" in await said(client, "more", operation="exclusion_list")
        assert "ring.c" in await said(client, "exclusion_list"), "an old setup's call still works"
        for bad in ("[1]", "{", 3):
            refused = await said(client, "more", operation="job_list", arguments=bad)
            assert refused.startswith("Error: Bad arguments")
        loosening = {"operation": "graph_guard", "arguments": {"task_type": "del"}}
        assert "the person" in await said(client, "more", **loosening)
    check_tool("mcp__khtui__more", tools["more"].input_schema)


def test_the_service_itself_refuses_what_an_outside_agent_is_not_offered(ring):
    client = service_client.Client(locate(ring.root), person=False, outside_agent=True)
    with pytest.raises(KhtuiError, match="session_list is for other callers"):
        client.invoke(api.session_list)


def test_every_result_type_can_be_named_to_a_client():
    for each in operations().values():
        named = type_named(json.loads(json.dumps(name_of_type(each.result_type))))
        assert msgspec.json.schema(named) == msgspec.json.schema(each.result_type), each.name


async def test_an_agent_reads_fixes_verifies_and_queues(ring):
    steps = []

    async def progress(number: float, _total: float | None, message: str | None) -> None:
        steps.append((number, message))

    async with connected(ring.root) as client:
        assert "ring.c" in await said(client, "code_definition", name="ring_is_full")
        assert "ring.c" in await said(client, "context_compile", text="fix ring_is_full")
        assert not (await said(client, "series_new", name="fix")).startswith("Error")
        ring.replace("ring.c", "count > RING_SIZE", "count == RING_SIZE +")
        assert "fail" in await said(client, "verify_change", progress)
        ring.replace("ring.c", "RING_SIZE +", "RING_SIZE")
        assert "pass" in await said(client, "graph_guard")
        verified = await said(client, "verify_and_record")
        for overreach in (
            {"message": "a\n\nSigned-off-by: A <a@b>"},
            {"message": "a\n\nReviewed-by: A <a@b>"},
            {"message": "a", "task_type": "del"},
        ):
            assert "the person" in await said(client, "series_commit", **overreach)
        queued = await said(client, "series_commit", message="ring: notice when it is full")
        ledger = json.loads(await said(client, "ledger_list"))
    assert "fail" not in verified
    assert verified.endswith(f"[tree: {ring.root}]")
    assert "pass" in [row["verdict"] for row in ledger]
    assert "notice when" in ring.git("log", "-1", "fix"), queued
    assert [number for number, _ in steps] == list(range(1, len(steps) + 1)) != []


async def test_an_agent_is_told_no_secret_and_nothing_of_an_excluded_file(ring):
    ring.git("config", "sendemail.smtpPass", "made up password")
    ring.write("notes.txt", "made up password\n")
    ring.append("ring_test.c", "int broken = kestrel;\n")
    async with connected(ring.root) as client:
        await said(client, "exclusion_add", pattern="ring_test.c")
        answers = [await said(client, "verify_and_record")]
        (row,) = json.loads(await said(client, "ledger_list"))
        answers += [
            await said(client, "ledger_entry", id=row["id"]),
            await said(client, "read_file", path="notes.txt"),
            await said(client, "search", pattern="made up"),
        ]
        for job in json.loads(await said(client, "job_list")):
            answers.append(await said(client, "job_log", job=job["id"]))
    answers.append(ring.khtui("call", "ledger_entry", json.dumps({"id": row["id"]})).stdout)
    assert "verdict: fail" in answers[0]
    assert [each for each in answers if re.search("kestrel|made up|^Error", each)] == []


async def test_cancelling_a_call_stops_its_job(make_repo):
    repo = make_repo({"Makefile": "all:\n\tsleep 600\n", "a.c": "int a;\n"})
    repo.append("a.c", "int b;\n")

    async def until_job(state: str) -> None:
        async with asyncio.timeout(60):
            while f'"state":"{state}"' not in await said(client, "job_list"):
                await asyncio.sleep(0.05)

    async with connected(repo.root) as client:
        verifying = asyncio.create_task(said(client, "verify_change"))
        await until_job("running")
        verifying.cancel()
        await until_job("cancelled")


def test_it_ends_when_told_to(tmp_path):
    command = [sys.executable, "-P", "-m", "khtui", "mcp"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, bufsize=0, **pipes) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert json.loads(server.stdout.readline())["id"] == 1
        server.terminate()
        assert server.wait(30) == 0


async def test_outside_a_tree_it_starts_and_says_what_is_wrong(tmp_path):
    async with connected(tmp_path) as client:
        assert "KERNEL_SRC" in await said(client, "verify_change")


def test_a_later_operation_appears_by_itself():
    @operation(Effect.READS, CLIENTS)
    def added_later(call) -> str:
        """New."""

    try:
        assert "added_later" in offered()
    finally:
        del REGISTRY["added_later"]


def test_the_contract_names_only_tools_that_are_offered():
    named = set(re.findall(r"`([a-z]+_\w+)`", contract())) - {"task_type"}
    assert named
    assert named <= {name for name, each in offered().items() if each.listed}
    assert "coding-style.rst" in contract()


async def test_each_agents_settings_start_the_server(ring, tmp_path):
    carried = {"ARCH": "x86", "KBUILD_OUTPUT": str(tmp_path), "DISTCC_HOSTS": "localhost/2"}
    carried["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    _, printed = ring.khtui_json("mcp", "setup", **carried, DEEPSEEK_API_KEY="sk-private")
    assert "sk-private" not in str(printed)
    text = {name: each["settings"] for name, each in printed.items()}
    opencode = json.loads(text["opencode"])["mcp"]["khtui"]
    second = json.loads(text["opencode2"])["mcp"]["servers"]["khtui"]
    assert second == opencode | {"timeout": {"execution": opencode["timeout"]}}
    command, *arguments = opencode["command"]
    rows = re.findall(r"^ {8}(\w+): (.*)", text["deepseek-harness"], re.MULTILINE)
    in_tree = [
        json.loads(shlex.split(text["claude-code"])[-1]),
        tomllib.loads(text["codex"])["mcp_servers"]["khtui"],
        {"command": command, "args": arguments, "env": opencode["environment"]},
    ]
    elsewhere = [
        json.loads(text["cline"])["mcpServers"]["khtui"],
        {name: json.loads(value) for name, value in rows},
    ]
    for servers, folder in ((in_tree, ring.root), (elsewhere, tmp_path)):
        first, *rest = [{k: each[k] for k in ("command", "args", "env")} for each in servers]
        assert all(each == first for each in rest)
        assert first["env"].items() >= carried.items()
        async with Client(StdioServerParameters(**first, cwd=folder)) as client:
            assert "RING_SIZE" in await said(client, "read_file", path="ring.h")
