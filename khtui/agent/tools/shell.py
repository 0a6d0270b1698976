"""The model's shell."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, NamedTuple

from khtui.agent.changes.layer import layer_for
from khtui.agent.changes.merging import Merge
from khtui.agent.changes.side_effects import uncommitted_work_kept
from khtui.agent.sessions import session_of
from khtui.agent.tools.shell_sandbox import shell_sandbox
from khtui.context.key_history import KeyHistory
from khtui.core.call import Call
from khtui.core.errors import Refused
from khtui.core.operations import MODEL, Effect, doc, operation
from khtui.core.process import Finished
from khtui.core.text import without_colour
from khtui.memory.watch import Watch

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
) -> str:
    """Run a command at the top of the tree, with no network and with git read-only.

    Each command starts afresh. Files in $TMPDIR last for the session.
    """
    return run_command(call, command, timeout).text


def run_command(
    call: Call, command: str, timeout: int | None = None, wrapped: Sequence[str] = ()
) -> Ran:
    """Run a command and merge its writes. `wrapped` is a script, with arguments, to run it by."""
    call = call.cleared_to_run(command)
    session, gate = session_of(call), Watch(call, command)
    scratch = call.project.cache_dir / "scratch" / f"{session.id}-{session.base.sealed_before}"
    scratch.mkdir(parents=True, exist_ok=True)
    seconds = max(1, timeout or call.settings.agent.command_seconds)
    env = {"TMPDIR": str(scratch), "LC_ALL": "C.UTF-8", "GIT_PAGER": "cat"}
    root, sandbox = call.project.root, gate.confine(shell_sandbox(call, scratch))
    run = partial(call.run, ["bash", "-c", *(wrapped or [command])], cpus=0, timeout=seconds)
    notes = [_NO_GIT_YET] * (call.part(KeyHistory).is_reading() and not call.unconfined)
    if call.mode == "read-only":
        return _ran(run(cwd=root, env=env, sandbox=sandbox), seconds, notes)
    if call.unconfined and re.search(rf"{re.escape(str(root))}(?![\w.-])", command):
        raise Refused("Commands work in a private copy. Give paths from the top of the tree.")
    with layer_for(call) as layer:
        env |= _QUICK_STATUS if layer.overlay.mounter == "copy" else {}
        try:
            if call.unconfined:
                with uncommitted_work_kept(call, f"changed during the command: {command}"):
                    done = run(cwd=layer.files, env=env, sandbox=sandbox)
            else:
                done = run(cwd=root, env=env, sandbox=replace(sandbox, overlay=layer.overlay))
            notes += Merge(call, session, layer).run(command)
        finally:
            protected = gate.put_back()
    return _ran(done, seconds, [protected, *notes])


def _ran(done: Finished, seconds: float, notes: list[str]) -> Ran:
    end = f"[exit status {done.status}]"
    if done.timed_out:
        end = f"[Killed after {seconds:g} s. Do less at once, or pass a longer timeout.]"
    output = without_colour(done.output).rstrip("\n")
    return Ran(done, "\n".join(filter(None, [output, end, *notes])))
