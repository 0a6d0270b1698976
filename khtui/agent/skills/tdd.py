"""The tdd skill's tool: khtui runs the test and records it, so a red run is never a claim."""

import re
from typing import Annotated, Literal, NamedTuple

from khtui.agent.changes.journal import Journal
from khtui.agent.sessions import session_of
from khtui.agent.tools.policy import permit
from khtui.agent.tools.shell import run_command
from khtui.agent.tools.verification import verdict_for_model
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import MODEL, REGISTRY, Effect, doc, operation
from khtui.core.text import first_line
from khtui.kernel.git import Git
from khtui.patches.entries import Entry
from khtui.patches.ledger import Filter, Ledger
from khtui.verify.pyramid import is_kernel, verify_trees
from khtui.verify.report import Report

Colour = Literal["red", "green", "not_run"]
_TEST_SOURCE = re.compile(
    r"(?:^|[/_.-])(?:(?:self)?test(?:s|ing)?|kunit)(?=[/_.-]).*\.(?:[chS]|cc|cpp|rs|py|sh|pl)\Z",
    re.I,
)
_BROKEN_BUILD = re.compile(
    r"^\S+:\d+(?::\d+)?: (?:fatal )?error: |undefined reference to|No rule to make", re.M
)
_NOT_STARTED = (126, 127)


class _Run(NamedTuple):
    colour: Colour
    output: str
    report: Report | None = None


@operation(Effect.RUNS, MODEL)
def tdd_run(
    call: Call,
    expect: Annotated[Literal["red", "green"], doc("red before the fix, green after it.")],
    command: Annotated[str, doc("Runs the test. Leave it out for kernel code: KUnit runs.")] = "",
) -> str:
    """Have khtui run the test and record it. Green needs a red run of the same, unchanged test."""
    patch = Journal(call, session_of(call)).patch()
    red = _red_run(call, command, patch.tree) if expect == "green" else None
    run = _by_command(call, command) if command else _by_kunit(call, *patch)
    facts = {"test": command or "KUnit", "expected": expect, "output": run.output[-4000:]}
    entry = call.part(Ledger).append(
        "tdd",
        first_line(facts["test"], 200),
        run.colour if run.colour in (expect, "not_run") else "unmet",
        session=call.session,
        base=patch.base,
        tree=patch.tree,
        files=[change.path for change in call.part(Git).changes(*patch)],
        report=run.report,
        facts=facts | ({"red run": str(red.id)} if red else {}),
    )
    if run.colour != expect:
        why = {
            "green": "The test passes without a fix, so it shows nothing. Make it fail first.",
            "red": "The test still fails.",
            "not_run": "The test did not build, start or finish, which is neither red nor green.",
        }[run.colour]
        raise KhtuiError(f"{why} (ledger entry {entry.id})\n{run.output}")
    after = f", after the red run in entry {red.id}" if red else ". Now write the fix"
    return f"{run.output}\nRecorded as {expect} in ledger entry {entry.id}{after}."


def _red_run(call: Call, command: str, tree: str) -> Entry:
    reds = call.part(Ledger).entries(Filter(kind="tdd", verdict="red", session=call.session))
    same = [entry for entry in reds if entry.facts["test"] == (command or "KUnit")]
    if not same:
        raise KhtuiError('This test has no recorded red run. Call tdd_run(expect="red") first.')
    changed = [change.path for change in call.part(Git).changes(same[-1].tree, tree)]
    if not changed:
        raise KhtuiError("Nothing has changed since the red run. Write the fix first.")
    if tests := list(filter(_TEST_SOURCE.search, changed)):
        raise KhtuiError(
            f"{', '.join(tests[:10])} changed after the red run, so that run says nothing of this "
            "test. Put it back, or take the fix out and record red again."
        )
    return same[-1]


def _by_command(call: Call, command: str) -> _Run:
    done, output = run_command(permit(call, REGISTRY["shell"], {"command": command}), command)
    if done.timed_out or done.status < 0 or done.status in _NOT_STARTED:
        return _Run("not_run", output)
    if not done.status:
        return _Run("green", output)
    return _Run("not_run" if _BROKEN_BUILD.search(output) else "red", output)


def _by_kunit(call: Call, base: str, tree: str) -> _Run:
    if not is_kernel(call.part(Git), base):
        raise KhtuiError("This is not a kernel tree, so give the `command` that runs the test.")
    if base == tree:
        raise KhtuiError("Nothing has changed. Write the KUnit case first.")
    report = verify_trees(call, base, tree, ("L4",))
    shown = Entry(id=0, time=0, kind="tdd", verdict=report.verdict, title="", report=report)
    return _Run(kunit_colour(report), verdict_for_model(call, shown), report)


def kunit_colour(report: Report) -> Colour:
    """A test of a memory or locking bug fails as a splat in the boot, rather than as a case."""
    states = {check.state for check in report.checks if check.tool == "kunit"}
    failing = {finding.tool for finding in report.findings if finding.fails}
    if states and failing & {"kunit", "boot"} and "build" not in failing:
        return "red"
    return "green" if states == {"pass"} and report.verdict == "pass" else "not_run"
