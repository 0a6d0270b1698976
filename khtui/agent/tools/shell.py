"""The model's shell."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, NamedTuple

from khtui.agent.changes.layer import Layer, layer_for
from khtui.agent.changes.side_effects import watched
from khtui.agent.session import Session
from khtui.agent.sessions import session_of
from khtui.agent.tools.shell_sandbox import shell_sandbox
from khtui.core.call import Call
from khtui.core.operations import MODEL, Effect, doc, operation
from khtui.core.process import Finished
from khtui.core.text import without_colour
from khtui.kernel.git import Git, split_paths
from khtui.kernel.writing import Placements, Writer, obstructed
from khtui.memory.watch import Watch

_NAMED = 20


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
    """`wrapped` is another way to have bash run the command: a script, and its arguments."""
    call = call.cleared_to_run(command)
    session, gate = session_of(call), Watch(call, command)
    scratch = call.project.cache_dir / "scratch" / f"{session.id}-{session.base.sealed_before}"
    scratch.mkdir(parents=True, exist_ok=True)
    seconds = max(1, timeout or call.settings.agent.command_seconds)
    env = {"TMPDIR": str(scratch), "LC_ALL": "C.UTF-8", "GIT_PAGER": "cat"}
    run = partial(
        call.run,
        ["bash", "-c", *(wrapped or [command])],
        cwd=call.project.root,
        env=env,
        cpus=0,
        timeout=seconds,
    )
    kept: list[str] = []
    with layer_for(call) as layer:
        if call.settings.agent.mode == "read-only":
            done, protected = run(sandbox=gate.confine(shell_sandbox(call, scratch))), ""
        elif layer:
            done = run(
                sandbox=replace(gate.confine(shell_sandbox(call, scratch)), overlay=layer.overlay)
            )
            kept, protected = _merge(call, session, layer, gate)
        else:
            with watched(call, session) as watch:
                try:
                    done = run(sandbox=gate.confine(shell_sandbox(call, scratch, watch.before)))
                finally:
                    protected = gate.put_back()
            kept = watch.restored
    notes = [f"[exit status {done.status}]", protected]
    if done.timed_out:
        notes[0] = f"[Killed after {seconds:g} s. Do less at once, or pass a longer timeout.]"
    if kept:
        notes.append(
            "[That would have discarded the developer's own work, so khtui kept: "
            f"{', '.join(kept[:_NAMED])}. Use edit_file, or ask the developer.]"
        )
    return Ran(done, "\n".join(filter(None, [without_colour(done.output).rstrip("\n"), *notes])))


def _merge(call: Call, session: Session, layer: Layer, gate: Watch) -> tuple[list[str], str]:
    """Bring a command's writes into the tree. Returns the files left alone, and the gate's note."""
    root = call.project.root
    written = {
        path: content
        for path, content in layer.written().items()
        if not call.hides(path) and ".git" not in path.lower().split("/")
    }
    if not written:
        return [], ""
    with watched(call, session, only=list(written)) as watch:
        saved = set(split_paths(call.part(Git).run("ls-tree", "-rz", "--name-only", watch.before)))
        # Undo cannot bring back an ignored file, so only the session's own are written over.
        unsaved = written.keys() - saved - session.products
        foreign = set(filter(layer.replaces_a_file, unsaved))
        kept = foreign | set(filter(layer.changed_meanwhile, written))
        kept.update(obstructed(root, _without(written, kept)))
        call.part(Writer).write(_without(written, kept), "a command")
        session.products |= written.keys() - saved - kept
        protected = gate.put_back()
    return sorted([*kept, *watch.restored]), protected


def _without(written: Placements, kept: set[str]) -> Placements:
    return {path: content for path, content in written.items() if path not in kept}
