"""Building a plain project with a trial in it, and running that under cc's sanitizers."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from khtui.core.phrases import joined, phrase
from khtui.core.process import Finished
from khtui.core.sandbox import Sandbox
from khtui.verify.checkers.plain import copy_of, make
from khtui.verify.findings import is_error, link_complaints, parse_diagnostics
from khtui.verify.guest.console import Console, Ending
from khtui.verify.guest.plain_request import RunProgram
from khtui.verify.guest.problems import Problem, problems_in
from khtui.verify.guest.qemu import Boot
from khtui.verify.guest.request import Booted
from khtui.verify.guest.steps import GuestStep
from khtui.verify.host.bench import Bench
from khtui.verify.host.programs import Missing, Trouble, installed, last_words
from khtui.verify.run import gcov

_COMPILER = """
exec cc -I"${0%/*}/include" "$@" -w -g -O0 --coverage -fprofile-abs-path \\
    -fsanitize=address,undefined -fno-sanitize-recover=all
"""
# These three are in include/kunit/test.h too.
_SWITCH, _FIRST_LINE, _LAST_LINE = "KHTUI_RUN_THE_TRIAL", "KTAP version 1", "# every case has run"
_COMPLAINT = re.compile(r"runtime error: .*|(?<=ERROR: )\w+Sanitizer: .*?(?= on | at pc |$)", re.M)
_FRAME = re.compile(r"^ +#\d+ 0x\w+ in (\w+) (\w[^\s:]*):(\d+)", re.M)
_MOST_ERRORS = 4


def run_program(bench: Bench, step: RunProgram) -> list[Booted] | str:
    bench.used("cc")
    with copy_of(bench, step.tree) as folder:
        shutil.copytree(
            Path(__file__).with_name("include"),
            folder.with_name("include"),
            copy_function=shutil.copyfile,
        )
        script = folder.with_name("cc.sh")
        script.write_text(_COMPILER)
        sources = set(_files(folder))
        done = make(bench, folder, "-B", f"CC=sh {shlex.quote(str(script))}")
        if done.status:
            return _why_not_built(done.output, folder)
        if not (program := next(filter(_holds_the_trial, _files(folder)), None)):
            return phrase("`make` links no program that holds the trial's file.")
        hidden = [each for each in sources if bench.call.hides(str(each.relative_to(folder)))]
        sandbox = Sandbox(writable=[folder.parent], hidden=hidden)
        runs: list[Booted] = []
        for number in range(step.runs):
            runs.append(_run(bench, step, number, program, folder, sandbox))
            if runs[-1].boot.console.endings[0].how == "timeout":
                break
        return runs


def _files(folder: Path) -> Iterator[Path]:
    return (each for each in sorted(folder.rglob("*")) if each.is_file() and not each.is_symlink())


def _holds_the_trial(file: Path) -> bool:
    is_program = os.access(file, os.X_OK) and ".so" not in file.suffixes
    return is_program and (data := file.read_bytes())[:4] == b"\x7fELF" and _SWITCH.encode() in data


def _why_not_built(output: str, folder: Path) -> str:
    if re.search(r"cannot find \S*(asan|ubsan|gcov)|argument.*-fprofile-abs-path", output):
        raise Missing(
            "A trial needs cc to be gcc, with its sanitizers. Run: sudo apt-get install gcc"
        )
    errors = filter(is_error, parse_diagnostics(output, [folder], "cc"))
    said = [f"{each.path}:{each.line}: {each.message}" for each in errors if each.line]
    said = said or [each.message for each in link_complaints(output)]
    return joined("; ", said[:_MOST_ERRORS]) or last_words(output)


def _run(
    bench: Bench, step: RunProgram, number: int, program: Path, folder: Path, sandbox: Sandbox
) -> Booted:
    call = bench.call
    for stale in folder.rglob("*.gcda"):
        stale.unlink()
    environ = {_SWITCH: "1", "UBSAN_OPTIONS": "print_stacktrace=1"}
    done = call.run([program], cwd=folder, sandbox=sandbox, env=environ, timeout=step.seconds)
    text = done.output.replace(f"{folder}/", "")
    lines = [line for line in text.split("\n") if line]
    # A sanitizer that cannot work on this machine must not pass for the bug.
    if done.truncated:
        raise Trouble("{0} printed more than can be read.", phrase("the trial"))
    if _FIRST_LINE not in lines or "Sanitizer has encountered a fatal error" in text:
        raise Trouble("The trial's program cannot run here: {0}", last_words(text))
    assert call.job
    name = re.sub(r"\W+", "-", f"{step.side} {step.label} {number + 1}")
    log = call.project.jobs.log_path(call.job.state.id).with_suffix(f".{name}.console")
    log.write_text(text)
    trial = GuestStep("trial", "trial", "trial", step.seconds)
    console = Console(reached_userspace=True, taint=0, messages=[(0, line) for line in lines])
    console.endings[0], console.transcripts[0] = _ending(done, step.seconds, lines), lines
    boot = Boot(console, [trial], log, "")
    # A program may print what would be a splat in a kernel.
    problems = [p for p in problems_in(boot, lambda _path, _line: "") if p.identity[0] != "splat"]
    if found := _COMPLAINT.search(text):
        frames = _FRAME.findall(text[found.end() :].partition("\n\n")[0])
        place = (frames[0][1], int(frames[0][2])) if frames else None
        message = phrase("{0} in {1}", found[0], frames[0][0]) if frames else found[0]
        identity = (re.sub(r"0x\w+|\d+", "#", message),)
        problems = [each for each in problems if each.identity[0] == "kunit"]
        problems.insert(
            0, Problem("trial", identity, message, trial, place, [f[0] for f in frames])
        )
    elif not problems and _LAST_LINE not in lines:
        message = phrase("the program ended before the trial did")
        problems = [Problem("trial", ("ended",), message, trial)]
    dumps = list(folder.rglob("*.gcda")) if step.counted and installed(call, "gcov") else []
    listing = bench.run(["gcov", "-t", "-b", "-c", *dumps], folder).output if dumps else ""
    # As in the lab, the second count is the trial's.
    return Booted(boot, problems, [{}, gcov.parse(listing, f"{folder}/", step.counted)])


def _ending(done: Finished, seconds: int, lines: list[str]) -> Ending:
    if done.timed_out:
        return Ending("timeout", seconds, lines)
    return Ending("signal" if done.status < 0 else "exit", abs(done.status), lines)
