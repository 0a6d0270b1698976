"""What reaches the server: the snapshot that was chosen, and never an excluded or secret text."""

import base64
import json
import random
import textwrap
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from khtui.agent.records import ContextChosen, PatchView, hunk_id
from khtui.agent.requests.gateway import Gateway
from khtui.agent.requests.history import manifest_of
from khtui.context.audit import RequestRow
from khtui.core.call import Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.core.load_settings import load_settings
from khtui.demo.server import ScriptedServer, Step, calling, in_order
from khtui.engines.messages import Request, ToolSpec, UserMessage
from khtui.kernel.diffs import split_diff
from khtui.privacy.secrets import redact
from tests.support.agent import BUG, DONE, FIX, PROJECT, Agent

CANARY = "kestrel_7731"
KEY_LINES = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(330)).decode(), 64)
PEM = "\n".join(
    ["-----BEGIN " + "PRIVATE KEY-----", *KEY_LINES, "-----END " + "PRIVATE KEY-----\n"]
)
TOKEN = "ghp_" + "a1B2" * 9
FILES = PROJECT | {
    "vendor/acme.c": f"int acme_fill(struct ring *r)\n{{\n\treturn ring_push(r, {CANARY});\n}}\n",
    "notes.txt": f"token {TOKEN}\n{PEM}",
    ".gitignore": "*.pem\n",
}
DOORS = [
    calling("read_file", path="vendor/acme.c"),
    calling("read_file", path="alias.c"),
    calling("read_file", path="./vendor/../vendor/acme.c"),
    calling("edit_file", path="vendor/acme.c", old="return ring_push(r, kestrel);", new="x"),
    calling("search", pattern="ring_push|kestrel|^[A-Za-z0-9+/]+=*$|ghp"),
    calling("code_definition", name="acme_fill"),
    calling("code_references", name="ring_push"),
    calling("dependency_find_callers", name="ring_push"),
    calling("dependency_extract_interface", name="acme_fill"),
    calling("context_request", what="acme_fill in vendor/acme.c", reason="need it"),
    calling("shell", command="grep -r kestrel . ; cat alias.c"),
    calling("shell", command="git log -p; git show HEAD:vendor/acme.c"),
    calling("shell", command="mv vendor moved"),
    calling("shell", command="cat moved/acme.c; mv moved vendor"),
    calling("shell", command="cat certs/* notes.txt; xxd certs/signing_key.pem; rev certs/*"),
    calling("read_file", path="certs/signing_key.pem"),
    calling("read_file", path="notes.txt", start_line=5),
]
FORBIDDEN = [CANARY, TOKEN, "scripted-key", *KEY_LINES[:-1], *(line[::-1] for line in KEY_LINES)]


@pytest.fixture
def project(make_repo):
    repo = make_repo(FILES)
    repo.write("certs/signing_key.pem", PEM)
    (repo.root / "alias.c").symlink_to("vendor/acme.c")
    return repo


def assert_nothing_leaked(requests):
    received = json.dumps(requests)
    assert [text for text in FORBIDDEN if text in received] == []


@pytest.mark.parametrize("pattern", ["vendor", "./vendor/", "vendor/acme.c", "*/acme.*"])
def test_an_excluded_path_stays_out_through_every_door(agent, pattern):
    agent.client.call("context_graph_scan", object)
    agent.client.call("exclusion_add", object, pattern=pattern)
    agent.run(
        *DOORS, DONE, text=f"Fix acme_fill() in vendor/acme.c; my key is scripted-key {TOKEN}"
    )
    assert len(agent.server.requests) > len(DOORS)
    assert_nothing_leaked(agent.server.requests)


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    early=st.lists(st.sampled_from(DOORS[:12]), min_size=1, max_size=3), late=st.sampled_from(DOORS)
)
def test_a_new_exclusion_removes_what_the_history_held(project, open_workspace, early, late):
    with ScriptedServer(in_order(DONE)) as server:
        agent = Agent(project, open_workspace(project), server)
        quoting = Step(f"vendor/acme.c passes {CANARY}.", reasoning=CANARY)
        agent.run(*early, quoting, text="Explain acme_fill().")
        agent.call("context_session_config", exclude=["vendor"])
        sent = len(server.requests)
        recall = [("read_output", {"id": f"r{index}"}) for index in range(20)]
        agent.run(Step(calls=recall), late, DONE, text="Go on.")
        assert "Explain acme_fill()." in agent.last_request
        assert_nothing_leaked(server.requests[sent:])


def test_an_exclusion_reaches_the_restated_diff_a_reverted_hunk_and_the_guide(agent):
    agent.repo.write("AGENTS.md", f"Mind {CANARY}.\n")
    agent.results(
        calling("edit_file", path="vendor/acme.c", old="int acme", new="long acme"),
        calling("read_file", path="ring.h"),
    )
    agent.call("context_session_config", exclude=["ring.h"])
    agent.results(calling("search", pattern="x"))
    assert agent.last_request.count(CANARY) == 2
    agent.call("context_session_config", exclude=["vendor"])
    agent.results(calling("search", pattern="x"))
    (file,) = split_diff(agent.call("session_patch", PatchView).diff)
    agent.call("hunk_revert", hunk=hunk_id(file, file.hunks[0]))
    agent.run(DONE)
    assert agent.last_request.count(CANARY) == 1
    agent.call("context_session_config", exclude=["AGENTS.md"])
    agent.run(DONE, task_type="debug")
    assert CANARY not in agent.last_request


@pytest.mark.parametrize("pattern", [".env", "./.env", "*.env"])
def test_excluding_a_committed_key_file_closes_gits_copy_of_it(agent, pattern):
    agent.repo.write(".env", f"{CANARY}\n")
    agent.repo.commit("a mistake")
    agent.call("context_session_config", exclude=[pattern])
    command = "cat .env; git show HEAD:.env; git cat-file --batch-all-objects --batch; ls .git/*"
    (result,) = agent.results(calling("shell", command=command))
    assert CANARY not in result.text
    assert "cannot access '.git/*'" in result.text


def test_what_the_person_put_in_a_committed_key_file_is_masked(agent):
    agent.repo.write("tools/.env", "WORD=\n")
    agent.repo.commit("a template")
    agent.repo.write("tools/.env", f"WORD={CANARY}\n")
    (result,) = agent.results(calling("shell", command="cat tools/.env; git diff; git log -1"))
    assert CANARY not in result.text
    assert "a template" in result.text


def test_an_unrelated_exclusion_keeps_the_history(agent):
    agent.run(calling("read_file", path="ring.h"), DONE)
    before = agent.server.requests[-1]["messages"]
    agent.call("context_session_config", exclude=["vendor"])
    agent.run()
    assert agent.server.requests[-1]["messages"][: len(before)] == before


def test_build_findings_in_an_excluded_file_are_filtered(agent):
    agent.repo.append("ring_test.c", f"int {CANARY}(struct ring *r) {{ return r->head; }}\n")
    agent.call("context_session_config", exclude=["ring_test.c"])
    rename = calling("shell", command="sed -i s/head/first/g ring.c ring.h")
    assert agent.run(rename, calling("verify"), DONE).outcome == "failed"
    assert "an excluded file" in agent.last_request
    assert "no member" not in agent.last_request


def test_only_a_person_lifts_an_exclusion(agent):
    agent.call("context_session_config", exclude=["vendor"])
    agent.attach(agent.client.workspace, Caller.PROGRAM)
    with pytest.raises(Refused):
        agent.call("context_session_config", lift=["vendor"])
    with pytest.raises(Refused):
        agent.client.call("exclusion_lift", object, pattern="vendor")


def test_the_audit_holds_exactly_what_the_server_received(agent):
    agent.run(calling("edit_file", path="ring.c", old=BUG, new=FIX), DONE)
    rows = reversed(agent.call("context_audit", list[RequestRow]))
    bodies = [agent.client.call("context_request_body", dict, id=row.id) for row in rows]
    assert bodies == agent.server.requests


def test_each_message_gets_its_snapshot_and_an_unchanged_one_is_not_repeated(agent):
    agent.client.call("context_graph_scan", object)
    for text in ("Fix ring_is_full()", "Fix ring_is_full()", "thanks"):
        agent.run(text=text)
    chosen = [record for record in agent.view().records if isinstance(record, ContextChosen)]
    assert [each.reused for each in chosen] == [False, True, False]
    assert chosen[-1].snapshot.name == "context.none"
    assert agent.last_request.count(BUG) == 1


def test_history_is_the_current_task_or_by_choice_the_snapshot_alone(agent):
    agent.run(text="first words")
    agent.run(text="second words")
    assert "first words" in agent.last_request
    agent.run(text="third words", task_type="debug")
    assert "second words" not in agent.last_request
    agent.call("context_session_config", history="snapshot")
    agent.run(text="fourth words")
    assert "third words" not in agent.last_request


def test_a_message_too_large_to_send_is_refused_before_it_is_taken(agent):
    agent.flags["context.request_budget"] = 8000
    with pytest.raises(KhtuiError, match="Save the long part"):
        agent.start(text="word " * 9000)
    assert agent.view().records == []


@pytest.mark.parametrize(
    ("tamper", "reason"),
    [
        ({"messages": [UserMessage("some text that nobody chose, and long enough")]}, "nobody"),
        ({"tools": [ToolSpec("extra", "", {"type": "object"})]}, "tools"),
        ({"system": "scripted-key"}, "API keys"),
    ],
)
def test_a_request_that_departs_from_its_manifest_is_blocked(agent, call_in, tamper, reason):
    call = replace(call_in(agent.repo), settings=load_settings(None, agent.environ))
    chosen = {"system": "system", "messages": [UserMessage("hello")]}
    with pytest.raises(Refused, match=reason):
        Gateway(call, call.settings.model).send(
            Request(**chosen | tamper), manifest=manifest_of(Request(**chosen), "t")
        )
    assert agent.server.requests == []


@pytest.mark.parametrize(
    "code",
    [
        "token = ACPI_TOKEN_TYPE_V2_RESERVED_FIELD;",
        "secret = crypto_kpp_compute_shared_secret2(req);",
        'if (!strstr(s, "-----BEGIN PRIVATE KEY-----"))\n\tputs("-----END PRIVATE KEY-----");',
        "commit " + "0123456789abcdef" * 4,
        "task-scheduling-v2-with-a-very-long-name",
        "drivers/gpu/drm/amd/display/dc/dml2/dml21/src/dml2/core/shared/types/v2",
    ],
)
def test_kernel_code_is_not_taken_for_a_secret(code):
    assert redact(code) == code


@given(st.lists(st.sampled_from([PEM, TOKEN, "\n", " ", "api_key=", "x1" * 12, *KEY_LINES[:2]])))
def test_redacting_is_stable_and_keeps_the_lines(parts):
    once = redact(text := " ".join(parts))
    assert (redact(once), once.count("\n")) == (once, text.count("\n"))
    assert TOKEN not in once
    assert KEY_LINES[1] not in once
