"""khtui's own judgement of a finished visit: its gates, and at the end the patch queue."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import get_args

import msgspec

from khtui.agent.review.reviewer import Reviewer
from khtui.agent.tools.shell_sandbox import shell_sandbox
from khtui.agent.tools.verification import verdict_for_model
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import joined, phrase
from khtui.core.text import without_colour
from khtui.kernel.git import Git
from khtui.ledger.attached import Change, guest_for
from khtui.ledger.attempts import judge
from khtui.ledger.guarding import guard_trees
from khtui.ledger.standing import requiring
from khtui.mail.messages import split_trailers, unvouched, with_trailers
from khtui.pipeline import budget, pool, routing
from khtui.pipeline.board import Board
from khtui.pipeline.definition import Gate, PipelineDefinition
from khtui.pipeline.model import GateResult, Visit
from khtui.review.subjects import of_change
from khtui.series.admission import Offer, admit
from khtui.series.messages import assisted_by
from khtui.series.outgoing.cover import authors
from khtui.series.queue import Queue
from khtui.verify.report import Level

_EVIDENCE_CHARACTERS = 8000
_COMMAND_SECONDS = 3600


class _OutOfBudget(Exception):
    """Ends a review gate. The visit stays `done` until the pipeline is deployed again."""


def settle(call: Call, task_id: int) -> None:
    """Take a visit from `done` to where it belongs. After a crash it simply runs again."""
    board = call.part(Board)
    visit = board.visit(task_id)
    definition = board.pipeline(visit.pipeline_id).definition
    due = routing.gates_due(definition, visit)
    queues = routing.ends_here(definition, visit) and routing.changed(call, visit)
    try:
        gate, result = _first_closed(call, definition, visit, due, queues)
    except _OutOfBudget:
        return
    problem, note = _queue_patch(call, visit) if queues and not gate else (False, "")
    with board.step(visit.pipeline_id):
        if board.visit(task_id).state != "done":
            return
        if problem:
            routing.fail(board, visit, note)
        elif not gate:
            routing.advance(board, definition, visit, note)
        elif result:
            _refuse(board, definition, visit, gate, result)
        else:
            board.announce(board.save(visit, state="waiting", note=gate.name).alert)


def _first_closed(
    call: Call, definition: PipelineDefinition, visit: Visit, due: list[Gate], queues: bool
) -> tuple[Gate | None, GateResult | None]:
    """The gate that stops the visit, with its result unless it awaits a person, who comes last."""
    route = call.part(Board).route_of(visit.task)
    passed = {(g.gate, g.tree) for each in route for g in each.gates if g.passed}
    due = [gate for gate in due if (gate.name, visit.tree) not in passed]
    if queues:  # the queue will demand it, and the author should hear of a failure
        due.append(Gate(visit.role, verify="L3", require=call.settings.series.require or None))
    for gate in sorted(due, key=lambda gate: gate.approval):
        if gate.approval:
            return gate, None
        result = _evaluate(call, definition, gate, visit)
        if result not in visit.gates:
            visit.gates.append(result)
        if not result.passed:
            return gate, result
    return None, None


def decide(board: Board, task_id: int, approve: bool, reason: str) -> Visit:
    """Record a person's answer to an approval gate, which holds for exactly this tree."""
    with board.step(board.visit(task_id).pipeline_id):
        visit = board.latest(task_id)
        if visit.state != "waiting":
            raise KhtuiError(
                "Task {0} is not waiting for approval: it is {1}.", visit.task, visit.state
            )
        definition = board.pipeline(visit.pipeline_id).definition
        gate = next((each for each in definition.gates if each.name == visit.note), None)
        visit.gates.append(GateResult(visit.note, visit.tree, approve, reason))
        if approve:
            return board.save(visit, state="done", note="")
        return _refuse(board, definition, visit, gate or Gate(visit.role), visit.gates[-1])


def _refuse(
    board: Board, definition: PipelineDefinition, visit: Visit, gate: Gate, result: GateResult
) -> Visit:
    why = phrase("The gate {0} did not pass.", result.gate) + "\n" + result.evidence
    visit.note = ""
    return routing.send_back(board, definition, visit, gate.back_to or definition.first, why)


def _evaluate(call: Call, definition: PipelineDefinition, gate: Gate, visit: Visit) -> GateResult:
    base = call.part(Git).resolve(visit.base)
    tree, entry = visit.tree or base, None
    if gate.command:
        passed, evidence = _run_command(call, gate.command, visit)
    elif gate.review:
        passed, evidence = _review(call, definition, visit, base, tree)
    elif gate.guards:
        report = guard_trees(call.project, base, tree, visit.task_type)
        passed, evidence = report.verdict != "reject", report.render()
    else:
        guest = guest_for(call, base, tree, _earlier_forms(call, base, visit))
        top = "L4" if guest or gate.require == "ran" else gate.verify or ""
        levels = [level for level in get_args(Level) if level <= top]
        judged = judge(
            call,
            base,
            tree,
            title=visit.title,
            task_type=visit.task_type,
            levels=levels,
            guest=guest,
        )
        if judged.verdict == "pass" and judged.report:
            seen = requiring(judged.report, gate.require)
            judged = msgspec.structs.replace(judged, verdict=seen.verdict, report=seen)
        passed, entry = judged.verdict == "pass", judged.id
        evidence = verdict_for_model(call, judged)
        if (artifact := f"ledger:{entry}") not in visit.artifacts:
            visit.artifacts.append(artifact)
    if len(evidence) > _EVIDENCE_CHARACTERS:
        evidence = evidence[-_EVIDENCE_CHARACTERS:]
    return GateResult(gate.name, visit.tree, passed, evidence, entry)


def _earlier_forms(call: Call, base: str, visit: Visit) -> list[Change]:
    route = call.part(Board).route_of(visit.task)
    return [(base, each.tree) for each in reversed(route) if each.tree]


def _review(
    call: Call, definition: PipelineDefinition, visit: Visit, base: str, tree: str
) -> tuple[bool, str]:
    review = of_change(visit.message or visit.title, visit.base, base, tree)
    review.goal, patch = f"{visit.title}\n{visit.description}".strip(), review.patches[0]
    if budget.overspent(call, definition):
        raise _OutOfBudget
    try:
        with budget.paid_reviewer(call, definition) as reviewer:
            Reviewer(reviewer, review, patch, []).review()
    except KhtuiError:
        if budget.overspent(call, definition):
            raise _OutOfBudget from None
        raise
    review.settled()  # the builds are another gate's business
    passed = not (patch.gaps or any(each.counts for each in patch.findings))
    return passed, joined("\n", patch.rows()) or patch.opinion


def _run_command(call: Call, command: str, visit: Visit) -> tuple[bool, str]:
    """Run a gate's command in the sandbox of the model's shell, since a model reads its output."""
    with pool.borrowed(call, visit) as inside, tempfile.TemporaryDirectory() as scratch:
        done = inside.run(
            ["bash", "-c", command],
            cwd=inside.project.root,
            sandbox=shell_sandbox(inside, Path(scratch)),
            env={"TMPDIR": scratch},
            timeout=_COMMAND_SECONDS,
            on_output=call.log,
        )
    ending = phrase("timed out") if done.timed_out else phrase("exit status {0}", done.status)
    evidence = phrase("{0}\n[{1}]", without_colour(done.output), ending)
    return done.status == 0 and not done.timed_out, evidence


def series_name(visit: Visit) -> str:
    return f"{visit.pipeline_id}-{visit.task}"


def _message(call: Call, visit: Visit) -> str:
    """The author's message with the task's trailers, or else the task's own words."""
    # Either may come from a model, and only people add their tags.
    task, message = (
        unvouched(re.sub(r"(?im)^reported-and-\w+-by:", "Reported-by:", text))
        for text in (f"{visit.title}\n\n{visit.description}", visit.message)
    )
    trailers = split_trailers(task)[1] if message.strip() else []
    if not re.search(r"(?im)^assisted-by:", message or task):
        wrote = authors(call, visit.base, visit.tree)
        trailers += assisted_by(call, visit.base, (each.known.model for each, _, _ in wrote))
    return with_trailers(message.strip() or task, trailers)


def _queue_patch(call: Call, visit: Visit) -> tuple[bool, str]:
    """Put the task's patch in its series. Returns whether that went wrong, and what happened."""
    git, queue, name = call.part(Git), call.part(Queue), series_name(visit)
    try:
        if name not in (series.name for series in queue.all(closed_too=False)):
            queue.start(call, name, visit.base, switch=False)
        if git.resolve(queue.get(name).tip) != visit.tree:
            message = _message(call, visit)
            offer = Offer(
                git.resolve(visit.base), visit.tree, message, visit.task_type, call.session
            )
            admission = admit(replace(call, excluded=()), name, offer)
            if admission.verdict != "queued":
                return True, admission.message
    except KhtuiError as error:
        call.cancel.check()
        return True, phrase("Not queued: {0}", error)
    visit.artifacts.append(f"series:{name}")
    return False, phrase("Queued in the series {0}.", name)
