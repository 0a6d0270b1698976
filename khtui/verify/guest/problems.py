"""What went wrong in one boot, and which of it is new."""

import errno
import os
import re
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from khtui.core.phrases import phrase
from khtui.core.text import first_line
from khtui.kernel.splats import Splat
from khtui.verify.guest import kselftests
from khtui.verify.guest.console import Ending
from khtui.verify.guest.ktap import Case
from khtui.verify.guest.qemu import Boot
from khtui.verify.guest.steps import GuestStep

NOT_FOUND = 127
_FRAMES_SHOWN = 5
# A machine check, a bad page, an oops, a warning and a soft lockup.
_TAINTS = {4: "M", 5: "B", 7: "D", 9: "W", 14: "L"}
_FAILED_SUBTEST = re.compile(r"[# ]*not ok \d+ (.*)")

LineReader = Callable[[str, int], str]
"""Gives the text at a path and line of the tree that was booted."""


@dataclass(frozen=True)
class Problem:
    tool: str
    identity: tuple[object, ...]
    """A key that is equal for the same problem in another kernel."""
    message: str
    step: GuestStep | None = None
    place: tuple[str, int] | None = None
    functions: Sequence[str] = ()
    """Where to look for the cause, innermost first."""


def tool_of(step: GuestStep | None) -> str:
    if not step:
        return "boot"
    return "module" if step.kind in ("load", "unload") else step.kind


def problems_in(boot: Boot, read_line: LineReader) -> list[Problem]:
    console = boot.console
    # The thread that waits for a slow KUnit case looks blocked, and is not.
    splats = [
        splat
        for splat in console.splats()
        if not (splat.heading.startswith("INFO: task") and "kunit_try_catch_run" in splat.frames)
    ]
    problems = [_of_splat(splat, _step(boot, splat.step), read_line) for splat in splats]
    problems += [problem for case in console.cases() for problem in _of_case(case)]
    for number, ending in console.endings.items():
        if (step := _step(boot, number)) and outcome(step, ending) == "fail":
            problems += _of_step(step, ending)
    if boot.stopped or (console.taint is None and not console.panicked):
        problems.append(_of_stop(boot, splats))
    flags = "".join(flag for bit, flag in _TAINTS.items() if (console.taint or 0) >> bit & 1)
    if flags and not splats:
        message = phrase(
            "the kernel is tainted ({0}) by a report that the console does not show", flags
        )
        problems.append(Problem("boot", ("taint", flags), message))
    return problems


def split_new(
    problems: Sequence[Problem], on_base: Sequence[Problem]
) -> tuple[list[Problem], list[Problem]]:
    """Return the problems that the base lacks, and those it has. A second copy of one is new."""
    left = Counter(problem.identity for problem in on_base)
    new: list[Problem] = []
    old: list[Problem] = []
    for problem in problems:
        left[problem.identity] -= 1
        (old if left[problem.identity] >= 0 else new).append(problem)
    return new, old


def outcome(step: GuestStep, ending: Ending) -> str:
    """Return pass, fail, or skip for a step whose end says nothing about the kernel."""
    if ending.how != "exit":
        return "fail"
    if step.kind == "unload" or not ending.number:
        return "pass"  # a module may be in use, or permanent
    if step.kind == "load":
        return "fail"
    skipped = (NOT_FOUND, kselftests.SKIPPED) if step.kind == "kselftest" else (NOT_FOUND,)
    return "skip" if ending.number in skipped else "fail"


def _step(boot: Boot, number: int | None) -> GuestStep | None:
    return boot.steps[number] if number is not None and number < len(boot.steps) else None


def _when(step: GuestStep | None) -> str:
    if not step:
        return phrase("while booting")
    return phrase("while {0}" if tool_of(step) == "module" else "during {0}", step.title)


def _of_splat(splat: Splat, step: GuestStep | None, read_line: LineReader) -> Problem:
    # Lines move, so a warning is told from its neighbour by the statement that raised it.
    statement = read_line(*splat.place).strip() if splat.place else ""
    message = phrase("{0} ({1})", splat.title, _when(step))
    message += f": {statement}" if statement else ""
    if len(splat.frames) > 1:
        message += phrase(" Stack: {0}", " < ".join(splat.frames[:_FRAMES_SHOWN]))
    identity = ("splat", splat.identity, statement, _when(step))
    return Problem(tool_of(step), identity, message, step, splat.place, splat.frames)


def _of_case(case: Case) -> Iterator[Problem]:
    for failed in case.failed:
        message = phrase("KUnit test {0} failed", case.full_title) + (": " if failed.detail else "")
        identity = ("kunit", case.full_title, re.sub(r"\d+", "#", "".join(failed.detail[:1])))
        place = (failed.path, failed.line) if failed.path else None
        yield Problem("kunit", identity, message + " ".join(failed.detail), None, place)


def _of_step(step: GuestStep, ending: Ending) -> Iterator[Problem]:
    if ending.how == "timeout":
        how = phrase("hung: it did not end in {0} s", ending.number)
    elif ending.how == "signal":
        how = phrase("was killed: {0}", signal.strsignal(ending.number))
    elif step.kind == "load":
        code = errno.errorcode.get(ending.number, "?")
        how = phrase("failed: {0} (-{1})", os.strerror(ending.number), code)
    else:
        how = phrase("failed with status {0}", ending.number)
    identity = (step.kind, step.name, ending.how, ending.number)
    subtests = [found[1] for line in ending.output if (found := _FAILED_SUBTEST.fullmatch(line))]
    if step.kind == "kselftest" and subtests:
        for name in subtests:
            message = phrase("{0} {1}", step.title, how) + f": not ok {name}"
            yield Problem("kselftest", (*identity, re.sub(r"\d+", "#", name)), message, step)
    else:
        said = " | ".join(first_line(line, 160) for line in ending.output[-3:])
        message = phrase("{0} {1}", step.title, how) + (said and f": {said}")
        yield Problem(tool_of(step), identity, message, step)


def _of_stop(boot: Boot, splats: Sequence[Splat]) -> Problem:
    console = boot.console
    step = _step(boot, console.step)
    when = _when(step) if console.taint is None else phrase("while shutting down")
    busy = phrase(", in {0}", console.busy_with) if console.busy_with else ""
    if boot.stopped:
        what = phrase("hung {0}{1}: {2}", when, busy, boot.stopped)
    else:
        what = phrase("reset itself {0}{1}", when, busy)
    last = first_line(console.last_words(), 160) if console.kernel_spoke else ""
    message = phrase("the kernel {0}; ", what) + (
        phrase("its last message: {0}", last) if last else phrase("it said nothing")
    )
    functions = [*(splats[-1].frames if splats else ()), console.busy_with]
    identity = ("stop", bool(boot.stopped), when, console.busy_with)
    return Problem(tool_of(step), identity, message, step, None, functions)
