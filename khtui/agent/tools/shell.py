"""The model's shell."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Annotated, NamedTuple

from khtui.agent.changes.layer import Layer, layer_for
from khtui.agent.changes.merging import Merge
from khtui.agent.changes.side_effects import uncommitted_work_kept
from khtui.agent.requests.screening import screened
from khtui.agent.sessions import session_of
from khtui.agent.tools.background import Background, BackgroundCommand, Launch
from khtui.agent.tools.shell_sandbox import shell_sandbox, what_is_masked
from khtui.context.key_history import KeyHistory
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import MODEL, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.core.process import Finished
from khtui.core.text import first_line, without_colour
from khtui.memory.watch import Watch

_BACKGROUND_SECONDS = 3600
_POLL_SECONDS = 0.1
_NO_GIT_YET = "[git works here once khtui has checked its history for keys. Use `history` for now.]"
# A copy's files have the tree's sizes and times. By the rest, git would read every one again.
_QUICK_STATUS = {"GIT_CONFIG_PARAMETERS": "'core.checkStat=minimal' 'core.trustCtime=false'"}


class Ran(NamedTuple):
    finished: Finished
    text: str
    """Its output and khtui's notes, for the model."""


@operation(Effect.RUNS, MODEL)
def shell(
    call: Call,
    command: Annotated[str, doc("A bash command line.", min_length=1, max_length=100_000)],
    timeout: Annotated[int | None, doc("Seconds to allow.")] = None,
    background: Annotated[bool, doc("Return at once, and be told when it ends.")] = False,
) -> str:
    """Run a command at the top of the tree, with no network and with git read-only.

    Each command starts afresh. Files in $TMPDIR last for the session.
    """
    if background:
        return _start(call, command, timeout)
    return run_command(call, command, timeout).text


@operation(Effect.RUNS, MODEL)
def shell_output(
    call: Call,
    id: str,
    wait: Annotated[int, doc("Seconds to wait for its end.", ge=0, le=3600)] = 0,
    stop: Annotated[bool, doc("Kill it, and drop what it wrote.")] = False,
) -> str:
    """Read a background command's new output."""
    background = call.part(Background)
    commands = {each.id: each for each in background.of(call.session)}
    if not (command := commands.get(id)):
        raise KhtuiError(
            "{0} is not in the background: you were told of its end, or khtui was restarted. "
            "There now: {1}.",
            id,
            ", ".join(commands) or "-",
        )
    if stop:
        command.stop("you asked for that")
    deadline = time.monotonic() + wait
    while time.monotonic() < deadline and not command.ended.wait(_POLL_SECONDS):
        call.cancel.check()
    return background.report(_as_of_now(call), command)


def ended_in_background(call: Call) -> Iterator[str]:
    """Merge the background commands that have ended, and tell of each."""
    background = call.part(Background)
    for each in background.of(call.session):
        now = _as_of_now(call)
        if each.ended.is_set() or each.is_barred(now):
            told = background.report(now, each)
            yield phrase(
                "Background command {0} has ended: {1}\n{2}",
                each.id,
                first_line(each.command),
                told,
            )


def run_command(
    call: Call, command: str, timeout: int | None = None, wrapped: Sequence[str] = ()
) -> Ran:
    """Run a command and merge its writes. `wrapped` is a script, with arguments, to run it by."""
    call = call.cleared_to_run(command)
    gate, seconds = Watch(call, command), max(1, timeout or call.settings.agent.command_seconds)
    launch, notes = _launcher(call, gate, wrapped or [command], seconds), _notes(call)
    if call.mode == "read-only":
        return _ran(launch(call, None, None), seconds, notes)
    if call.unconfined and re.search(rf"{re.escape(str(call.project.root))}(?![\w.-])", command):
        raise Refused("Commands work in a private copy. Give paths from the top of the tree.")
    kept = uncommitted_work_kept(call, f"changed during the command: {command}")
    with layer_for(call) as layer:
        try:
            with kept if call.unconfined else nullcontext():
                done = launch(call, layer, None)
            notes += Merge(call, session_of(call), layer).run(command)
        finally:
            protected = gate.put_back()
    return _ran(done, seconds, [protected, *notes])


def _start(call: Call, command: str, timeout: int | None) -> str:
    call, seconds = call.cleared_to_run(command), max(1, timeout or _BACKGROUND_SECONDS)
    call.part(Background).require_room(call)
    # The gate puts nothing back: only the merge reaches the tree, so a change would be a person's.
    masked, launch = what_is_masked(call), _launcher(call, Watch(call, command), [command], seconds)
    started = BackgroundCommand(call, command, launch, partial(_ending, seconds), masked)
    call.part(Background).add(started)
    told = (
        f'Started. shell_output(id="{started.id}", [wait], [stop]) has its output. Its writes '
        "enter the tree once it has ended. Your edits meanwhile may not reach it."
    )
    return "\n".join([told, *_notes(call)])


def _launcher(call: Call, gate: Watch, script: Sequence[str], seconds: float) -> Launch:
    session = session_of(call)
    scratch = call.project.cache_dir / "scratch" / f"{session.id}-{session.base.sealed_before}"
    scratch.mkdir(parents=True, exist_ok=True)
    env = {"TMPDIR": str(scratch), "LC_ALL": "C.UTF-8", "GIT_PAGER": "cat"}
    sandbox = gate.confine(shell_sandbox(call, scratch))

    def launch(
        call: Call, layer: Layer | None, on_output: Callable[[str], None] | None
    ) -> Finished:
        overlay = layer.overlay if layer else None
        return call.run(
            ["bash", "-c", *script],
            cwd=layer.files if layer and call.unconfined else call.project.root,
            env=env | (_QUICK_STATUS if overlay and overlay.mounter == "copy" else {}),
            sandbox=replace(sandbox, overlay=overlay),
            cpus=0,
            timeout=seconds,
            on_output=on_output,
        )

    return launch


def _as_of_now(call: Call) -> Call:
    session = session_of(call)
    return replace(screened(call, session), session_mode=session.mode(call))


def _notes(call: Call) -> list[str]:
    return [_NO_GIT_YET] * (call.part(KeyHistory).is_reading() and not call.unconfined)


def _ending(seconds: float, done: Finished) -> str:
    if done.timed_out:
        return f"[Killed after {seconds:g} s. Do less at once, or pass a longer timeout.]"
    return f"[exit status {done.status}]"


def _ran(done: Finished, seconds: float, notes: list[str]) -> Ran:
    output = without_colour(done.output).rstrip("\n")
    return Ran(done, "\n".join(filter(None, [output, _ending(seconds, done), *notes])))
