"""What went wrong in one boot, and which of it is new."""

import errno
import os
import re
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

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
_TOOLS = {"load": "module", "unload": "module", "attempt": "sweep", "ask": "boot", "cover": "boot"}
_CUT_SHORT = "internal error occurred"
_STAYS = re.compile(r"stays after (\d+)")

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
    return _TOOLS.get(step.kind, step.kind)


def problems_in(boot: Boot, read_line: LineReader) -> list[Problem]:
    console = boot.console
    # The thread that waits for a slow KUnit case looks blocked, and is not.
    splats = [
        splat
        for splat in console.splats()
        if not (splat.heading.startswith("INFO: task") and "kunit_try_catch_run" in splat.frames)
    ]
    problems = [_of_splat(splat, _cause(boot, splat.step), read_line) for splat in splats]
    for begun, cases in console.cases_by_step().items():
        found = [problem for case in cases for problem in _of_case(case, _step(boot, begun))]
        ending = console.endings.get(begun) if begun is not None else None
        # Once a step is killed, KUnit fails each case that is left. The hang is what counts.
        was_killed = ending and ending.how == "timeout"
        problems += [each for each in found if not (was_killed and _CUT_SHORT in each.message)]
    for number, ending in console.endings.items():
        if (step := _step(boot, number)) and outcome(step, ending) == "fail":
            problems += _of_step(step, ending)
        elif step and step.kind == "load":
            problems += _of_refusal(step, ending)
    if boot.stopped or (console.taint is None and not console.panicked):
        problems.append(_of_stop(boot, splats))
    flags = "".join(flag for bit, flag in _TAINTS.items() if (console.taint or 0) >> bit & 1)
    if flags and not splats:
        message = phrase(
            "the kernel is tainted ({0}) by a report that the console does not show", flags
        )
        problems.append(Problem("boot", ("taint", flags), message))
    return problems


def new_hangs(boot: Boot, base: Boot | None) -> Iterator[Problem]:
    """Yield a problem for a reproducer that runs on and on, although it ends well on the base."""
    ends = [base.console.endings.get(n) for n in base.numbers_of("reproducer")] if base else []
    if ends and all(end and (end.how, end.number) == ("exit", 0) for end in ends):
        for number, ending in boot.console.endings.items():
            if ending.how == "looping" and (step := _step(boot, number)):
                yield from _of_step(step, replace(ending, how="timeout"))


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
        return "pass" if ending.how == "looping" else "fail"
    if step.kind in ("unload", "cover", "attempt") or not ending.number:
        return "pass"  # a module may be in use, and the sweep reads its own attempts
    if step.kind == "load":
        return "fail"
    skipped = (NOT_FOUND, kselftests.SKIPPED) if step.kind == "kselftest" else (NOT_FOUND,)
    return "skip" if ending.number in skipped else "fail"


def _step(boot: Boot, number: int | None) -> GuestStep | None:
    return boot.steps[number] if number is not None and number < len(boot.steps) else None


def _cause(boot: Boot, number: int | None) -> GuestStep | None:
    """Return the last step up to this one that could make the kernel complain, even late."""
    steps = boot.steps[: number + 1] if number is not None and number < len(boot.steps) else []
    return next((step for step in reversed(steps) if step.kind != "cover"), None)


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
    identity = ("splat" if splat.has_heading else "dump", splat.identity, statement, _when(step))
    return Problem(tool_of(step), identity, message, step, splat.place, splat.frames)


def _of_case(case: Case, step: GuestStep | None) -> Iterator[Problem]:
    own = step if step and step.kind in ("trial", "attempt") else None
    for failed in case.failed:
        message = phrase("KUnit test {0} failed", case.full_title) + (": " if failed.detail else "")
        identity = ("kunit", case.full_title, re.sub(r"\d+", "#", "".join(failed.detail[:1])))
        place = (failed.path, failed.line) if failed.path else None
        tool = tool_of(own) if own else "kunit"
        yield Problem(tool, identity, message + " ".join(failed.detail), own, place)


def _of_refusal(step: GuestStep, ending: Ending) -> Iterator[Problem]:
    """Yield the failure of a module's init, after which the lab kept the module for a trial."""
    for found in filter(None, map(_STAYS.fullmatch, ending.output)):
        for problem in _of_step(step, Ending("exit", int(found[1]), [])):
            yield replace(problem, tool="boot")


def how_it_ended(step: GuestStep, ending: Ending | None) -> str:
    if not ending:
        return phrase("the kernel did not survive it")
    if ending.how == "looping":
        return phrase("still looping after {0} s", ending.number)
    if ending.how == "exit" and step.kind == "trial":
        return phrase("it ran to its end")
    return _failure(step, ending) if ending.number else phrase("status 0")


def error_name(number: int) -> str:
    return f"{os.strerror(number)} (-{errno.errorcode.get(number, number)})"


def _failure(step: GuestStep, ending: Ending) -> str:
    if ending.how == "timeout":
        return phrase("hung: it did not end in {0} s", ending.number)
    if ending.how == "signal":
        return phrase("was killed: {0}", signal.strsignal(ending.number))
    if step.kind == "load":
        return phrase("failed: {0}", error_name(ending.number))
    return phrase("failed with status {0}", ending.number)


def _of_step(step: GuestStep, ending: Ending) -> Iterator[Problem]:
    how = _failure(step, ending)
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
