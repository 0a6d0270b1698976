"""The agent's part of the self-test: the real loop and client, against the scripted server."""

from dataclasses import replace

from khtui.agent.operations import audit_list, session_send, session_undo
from khtui.agent.records import GitTold, Stopped, ToolAnswered
from khtui.agent.session import Session
from khtui.agent.sessions import Sessions
from khtui.agent.setup.probe import probe
from khtui.agent.tasks.proposal import session_proposal
from khtui.context.exclusions import exclusion_add
from khtui.context.firewall import sent_body
from khtui.context.operations import context_audit
from khtui.core.call import Call
from khtui.core.load_settings import load_settings
from khtui.core.selfcheck import expect
from khtui.demo.server import Body, ScriptedServer, Step, calling, in_order
from khtui.demo.story import TRIAL
from khtui.ledger.operations import ledger_entry, ledger_list

_FIX = calling(
    "edit_file",
    path="ring.c",
    old="    return ring->count > RING_SIZE;",
    new="    return ring->count == RING_SIZE;",
)
_SECONDS = 60


def check_loop(call: Call) -> None:
    """the loop streams a reply, runs its tool calls and sends the results back"""
    steps = calling("search", pattern="ring_is_full"), calling("read_file", path="ring.h")
    session = run_script(call, *steps, Step("Read."))
    read, found = session.latest(ToolAnswered)
    expect("ring.c:" in found.text and "RING_SIZE" in read.text, "a tool gave the wrong result")
    expect(next(session.latest(Stopped)).outcome == "done", "the loop did not finish")


def check_edits(call: Call) -> None:
    """an edit keeps the file's tabs, and undo keeps the person's own work"""
    file = call.project.root / "ring.c"
    file.write_text(mine := f"/* mine */\n{file.read_text()}")
    session = run_script(call, _FIX, Step("Fixed."))
    expect("\treturn ring->count == RING_SIZE;" in file.read_text(), "the edit was not made")
    session_undo(call, session.id)
    expect(file.read_text() == mine, "undo did not restore the file")


def check_policy(call: Call) -> None:
    """policy refuses a path outside the tree and a destructive command, and audits both"""
    escape = calling("write_file", path="../outside", content="x")
    session = run_script(call, escape, calling("shell", command="git reset --hard"), Step("No."))
    expect(not (call.project.root.parent / "outside").exists(), "a file was written outside")
    reset, write = audit_list(call, session.id)
    expect(not write.allowed and "git reset" in reset.reason, "a refusal was not audited")


def check_evidence(call: Call) -> None:
    """without a compiler the model's "done" is no pass, and the ledger says so"""
    session = run_script(call, _FIX, Step("Done, and verified."))
    expect(next(session.latest(Stopped)).outcome == "incomplete", "the model's word was taken")
    verdicts = [row.verdict for row in ledger_list(call, kind="attempt")]
    expect(verdicts == ["incomplete"], f"the ledger holds {verdicts}")


def check_trial(call: Call) -> None:
    """an unfair trial is refused, one that could not run is no pass, and the ledger keeps it"""
    fixed = calling("edit_file", path="ring.h", old="RING_SIZE 8", new="RING_SIZE 16")
    unfair = calling("verify", trial=TRIAL.replace("taken, 8)", "taken, RING_SIZE)"))
    steps = fixed, unfair, calling("verify", trial=TRIAL), Step("Proved.")
    session = run_script(call, *steps)
    unrun, refused, _ = session.latest(ToolAnswered)
    expect("not the same test" in refused.text, "a trial that moves with the change was taken")
    expect("verdict: incomplete" in unrun.text, "a trial passed without a compiler")
    kept = (ledger_entry(call, row.id).guest for row in ledger_list(call, kind="attempt"))
    expect(any(guest and guest.trial == TRIAL for guest in kept), "the ledger lacks the trial")


def check_proposal(call: Call) -> None:
    """the agent is told of git's state, and proposes a patch that is judged and not committed"""
    proposing = calling("propose_patch", summary="stop when full", why="It overflows.")
    steps = calling("skill", name="write-a-series"), _FIX, proposing, Step("Proposed.")
    session = run_script(call, *steps)
    expect("on branch" in next(session.latest(GitTold)).text, "the branch was not told")
    rows = [(row.files, row.verdict) for row in session_proposal(call, session.id).patches]
    expect(rows == [(["ring.c"], "incomplete")], f"the proposal holds {rows}")
    expect(not ledger_list(call, kind="queued"), "a proposed patch was queued")


def check_firewall(call: Call) -> None:
    """an excluded file reaches no request, and the audit holds each body"""
    exclusion_add(call, "ring.h")
    doors = calling("read_file", path="ring.h"), calling("search", pattern="RING_SIZE")
    session = run_script(call, *doors, Step("Read."))
    sent = str([sent_body(call, row.id) for row in context_audit(call, session.id)])
    expect("count > RING_SIZE" in sent, "the audit lacks what was sent")
    expect("#define RING_SIZE" not in sent, "an excluded file was sent")


def check_probe(call: Call) -> None:
    """the probe speaks a dialect, passes a model that uses a tool, and fails one that will not"""
    for script, verdict in ((helpful, "pass"), (lambda _: Step("Hello there."), "fail")):
        with ScriptedServer(script) as server:
            report = probe(_aimed_at(server, call, KH_ENGINE="kimi"))
        expect(report.verdict == verdict, f"expected {verdict}, but:\n{report.render()}")
        expect("max_completion_tokens" in server.requests[0], "the dialect was not spoken")


def helpful(request: Body) -> Step:
    last = request["messages"][-1]
    if last["role"] == "tool":
        return Step(last["content"])
    return calling("read_file", path="VERSION.txt") if "tools" in request else Step("Hello there.")


def _aimed_at(server: ScriptedServer, call: Call, **variables: str) -> Call:
    environ = {**call.environ, **server.environ, **variables}
    return replace(call, environ=environ, settings=load_settings(None, environ))


def run_script(call: Call, *steps: Step) -> Session:
    with ScriptedServer(in_order(*steps)) as server:
        call = _aimed_at(server, call)
        session = call.part(Sessions).create()
        session_send(call, session.id, "Self-test")
        with session.lock:
            ended = session.lock.wait_for(lambda: not session.status.running, _SECONDS)
    expect(ended, "the agent did not stop")
    return session
