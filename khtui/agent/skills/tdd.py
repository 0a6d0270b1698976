"""The tdd skill's tool: khtui runs the test and records it, so a red run is never a claim."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from khtui.agent.changes.journal import Journal
from khtui.agent.sessions import session_of
from khtui.agent.tools.policy import permit
from khtui.agent.tools.shell import run_command, shell
from khtui.agent.tools.verification import verdict_for_model
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import MODEL, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.core.text import first_line, some
from khtui.kernel.git import Git
from khtui.kernel.outside import is_kernel
from khtui.kernel.paths import CODE_SUFFIXES, is_test, language_of
from khtui.ledger.entries import Entry
from khtui.ledger.store import Filter, Ledger
from khtui.verify.pyramid import verify_trees
from khtui.verify.report import Finding, Report

Colour = Literal["red", "green", "not_run"]
_RUNNABLE = ("c", "cpp", "assembly", "rust", "python", "script")
_ASSERTS = re.compile(rb"\bKUNIT_(EXPECT|ASSERT)|kselftest\w*\.h|#\[test\]")
_MAIN = re.compile(rb"\bmain\s*\(")
_WATCH_BUILD = Path(__file__).with_name("watch_build.sh")
_NOT_BUILT = "[The test did not build.]"
_NOT_STARTED = (126, 127)
_UNEXPECTED: dict[Colour, str] = {
    "green": phrase("The test passes without a fix, so it shows nothing. Make it fail first."),
    "red": phrase("The test still fails."),
    "not_run": phrase("The test did not build, start or finish, which is neither red nor green."),
}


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
    files = [change.path for change in call.part(Git).changes(*patch)]
    red = _red_run(call, command, patch.tree) if expect == "green" else None
    run = _by_command(call, command, files) if command else _by_kunit(call, *patch)
    if red and red.report and run.report and run.colour == "green":
        run = _held_to(red.report, run.report, run.output)
    facts = {"test": command or "KUnit", "expected": expect, "output": run.output[-4000:]}
    entry = call.part(Ledger).append(
        "tdd",
        first_line(facts["test"], 200),
        run.colour if run.colour in (expect, "not_run") else "unmet",
        session=call.session,
        base=patch.base,
        tree=patch.tree,
        files=files,
        report=run.report or (_failure(command, *patch) if run.colour == "red" else None),
        facts=facts | ({"red run": str(red.id)} if red else {}),
    )
    if run.colour != expect:
        why = _UNEXPECTED[run.colour]
        raise KhtuiError("{0} (ledger entry {1})\n{2}", why, entry.id, run.output)
    after = f", after the red run in entry {red.id}" if red else ". Now write the fix"
    return f"{run.output}\nRecorded as {expect} in ledger entry {entry.id}{after}."


def _red_run(call: Call, command: str, tree: str) -> Entry:
    reds = call.part(Ledger).entries(Filter(kind="tdd", verdict="red", session=call.session))
    same = [entry for entry in reds if entry.known.test == (command or "KUnit")]
    if not same:
        raise KhtuiError('This test has no recorded red run. Call tdd_run(expect="red") first.')
    changed = [change.path for change in call.part(Git).changes(same[-1].tree, tree)]
    if not changed:
        raise KhtuiError("Nothing has changed since the red run. Write the fix first.")
    if tests := [path for path in changed if not _is_under_test(call, same[-1], path)]:
        raise KhtuiError(
            "{0} changed after the red run, and may be part of the test. Put it back, or take the "
            "fix out and record red again.",
            ", ".join(tests[:10]),
        )
    return same[-1]


def _is_under_test(call: Call, red: Entry, path: str) -> bool:
    """Whether it is code with no sign of being a test. Scripts and data decide results too."""
    if not path.endswith(CODE_SUFFIXES) or _is_test_source(path):
        return False
    git = call.part(Git)
    text = git.read_at(red.tree, path) or b""
    came_with_test = bool(text) and not git.blob_at(red.base, path)
    test_is_elsewhere = any(map(_is_test_source, [*red.files, *red.known.test.split()]))
    is_the_program = _MAIN.search(text) and not test_is_elsewhere
    return not (came_with_test or is_the_program or _ASSERTS.search(text))


def _by_command(call: Call, command: str, files: list[str]) -> _Run:
    wrapped = [_WATCH_BUILD.read_text(), "bash", command, *files]
    call = permit(call, shell, {"command": command})
    done, output = run_command(call, command, wrapped=wrapped)
    if done.timed_out or done.status < 0 or done.status in _NOT_STARTED or _NOT_BUILT in output:
        return _Run("not_run", output)
    return _Run("red" if done.status else "green", output)


def _failure(command: str, base: str, tree: str) -> Report:
    """A failing report, so that the change cannot end as a pass while its test is red."""
    finding = Finding("L4", "test", "", 0, phrase("`{0}` fails", first_line(command, 200)))
    return Report(verdict="fail", base=base, tree=tree, levels=[], findings=[finding])


def _by_kunit(call: Call, base: str, tree: str) -> _Run:
    if not is_kernel(call.part(Git), base):
        raise KhtuiError("This is not a kernel tree, so give the `command` that runs the test.")
    if base == tree:
        raise KhtuiError("Nothing has changed. Write the KUnit case first.")
    report = verify_trees(call, base, tree, ("L4",))
    shown = Entry(id=0, time=0, kind="tdd", verdict=report.verdict, title="", report=report)
    return _Run(kunit_colour(report), verdict_for_model(call, shown), report)


def _held_to(red: Report, green: Report, output: str) -> _Run:
    if not (owed := cases_owed(red, green)):
        return _Run("green", output, green)
    # A verification passes with a case that fails as it does on the base.
    fails = any(case.state == "old" and case.name in owed for case in green.cases)
    said = f"{output}\nThese cases of the red run must pass, and did not: {some(owed)}."
    return _Run("red" if fails else "not_run", said, green)


def cases_owed(red: Report, green: Report) -> list[str]:
    """The KUnit cases that ran in `red` and do not pass in `green`, but for the base's failures."""
    ran = Counter(case.name for case in red.cases if case.state in ("pass", "fail"))
    if all(case.state != "fail" for case in red.cases):
        # A case that stops the kernel never gives its name. It is the first that `red` lacks.
        named = {case.name for case in red.cases}
        ran.update([case.name for case in green.cases if case.name not in named][:1])
    return list(ran - Counter(case.name for case in green.cases if case.state == "pass"))


def kunit_colour(report: Report) -> Colour:
    """A KUnit run's colour. A test of a memory or locking bug fails as a splat in the boot."""
    states = {check.state for check in report.checks if check.tool == "kunit"}
    if any(check.tool == "build" and check.state != "pass" for check in report.checks):
        return "not_run"
    failing = {finding.tool for finding in report.findings if finding.fails}
    if states and failing & {"kunit", "boot"} and "build" not in failing:
        return "red"
    return "green" if states == {"pass"} and report.verdict == "pass" else "not_run"


def _is_test_source(path: str) -> bool:
    """Whether it is a test's code. A test's configuration alone makes nothing fail."""
    return is_test(path.lower()) and language_of(path) in _RUNNABLE and not path.endswith("config")
