"""Commands that run while the agent does something else.

Each is a job with a thread and a layer of its own. Its writes are merged by the agent's thread,
between two steps of a run, so they never change the tree under an edit or after a verdict.
"""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from khtui.agent.changes.layer import Layer, layer_for, overlay_mounter
from khtui.agent.changes.merging import Merge
from khtui.agent.records import Outcome
from khtui.agent.requests.screening import chosen_exclusions
from khtui.agent.session import Session
from khtui.agent.sessions import session_of
from khtui.agent.tools.shell_sandbox import what_is_masked
from khtui.core.call import Call
from khtui.core.cancel import Cancel
from khtui.core.errors import KhtuiError, Refused, explain
from khtui.core.phrases import phrase
from khtui.core.process import Finished
from khtui.core.project import Project
from khtui.core.text import first_line, without_colour
from khtui.privacy.secrets import without_key_blocks

MOST_AT_ONCE = 4
MOST_OUTPUT = 16 * 2**20
_KEPT_SECONDS = 3600
"""How long an ended command's writes wait for the agent. Meanwhile the service cannot leave."""

Launch = Callable[[Call, Layer | None, Callable[[str], None] | None], Finished]


class BackgroundCommand:
    def __init__(
        self,
        call: Call,
        command: str,
        launch: Launch,
        ending: Callable[[Finished], str],
        masked: set[tuple[Path, int]],
    ) -> None:
        self.id, self.command, self.session = "", command, call.session
        self.ended = threading.Event()
        self._ending = ending
        self._excluded, self._masked = set(chosen_exclusions(call)), masked
        self._cancel, self._ready, self._released = Cancel(), threading.Event(), threading.Event()
        self._output: list[str] = []
        self._size = self._lines_read = 0
        self._result: tuple[Finished, Layer | None] | None = None
        self._failure = ""
        self._merging = threading.Lock()
        own = replace(call, cancel=self._cancel, job=None, on_progress=None, ask=None)
        self._thread = threading.Thread(target=self._main, args=(own, launch), daemon=True)
        self._thread.start()
        with call.cancel.waking(self._cancel.request):
            self._ready.wait()
        call.cancel.check()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def stop(self, reason: str) -> None:
        self._cancel.request(reason)
        self._thread.join()

    def is_barred(self, call: Call) -> bool:
        """Whether there is something to hide that its sandbox was not made to hide."""
        is_same = self._excluded.issuperset(chosen_exclusions(call))
        return not (is_same and self._masked >= what_is_masked(call))

    def unread(self) -> str:
        """The new output, in whole lines while it runs: half a secret is not recognised."""
        is_whole, text = self.ended.is_set(), "".join(self._output)
        lines = without_key_blocks(without_colour(text)).split("\n")
        end = len(lines) - (not is_whole)
        new, self._lines_read = lines[self._lines_read : end], end
        return "\n".join(new).rstrip("\n")

    def conclude(self, call: Call) -> list[str]:
        """Merge what the ended command wrote, and say how it ended."""
        try:
            with self._merging:
                if self._result:
                    done, layer = self._result
                    if layer and call.mode == "read-only":
                        return [self._ending(done), "[Read only now, so its writes are dropped.]"]
                    merge = Merge(call, session_of(call), layer) if layer else None
                    return [self._ending(done), *(merge.run(self.command) if merge else ())]
        finally:
            self._released.set()
            self._thread.join()
        return [f"[Stopped: {self._failure.rstrip('.')}. Nothing that it wrote was kept.]"]

    def _main(self, call: Call, launch: Launch) -> None:
        title = phrase("Command: {0}", first_line(self.command))
        try:
            with ExitStack() as stack:
                stack.enter_context(call.project.closing.waking(self._cancel.request))
                job = stack.enter_context(call.as_job("command", title))
                self.id = job.job.state.id if job.job else ""
                writes = call.mode != "read-only"
                layer = stack.enter_context(layer_for(job, spare=True)) if writes else None
                self._ready.set()
                self._result = launch(job, layer, lambda text: self._keep(job, text)), layer
                self.ended.set()
                self._await_agent(job)
        except Exception as error:
            self._failure = explain(error)
        finally:
            self._ready.set()
            self.ended.set()

    def _keep(self, job: Call, text: str) -> None:
        self._size += len(text)
        if self._size > MOST_OUTPUT:
            raise KhtuiError("It printed over 16 MiB. Send its output to a file in $TMPDIR.")
        self._output.append(text)
        job.log(text)

    def _await_agent(self, job: Call) -> None:
        try:
            job.progress("ended; the agent takes it up at its next step")
            with job.cancel.waking(self._released.set):
                if not self._released.wait(_KEPT_SECONDS):
                    raise KhtuiError("It ended over an hour before the agent's next step.")
            job.cancel.check()
        finally:
            with self._merging:
                self._result = None


class Background:
    """The commands whose end no model has been told of."""

    SHARED_BY_WORKTREES = True

    def __init__(self, _project: Project) -> None:
        self._commands: list[BackgroundCommand] = []

    def of(self, session: str | None) -> list[BackgroundCommand]:
        return [each for each in list(self._commands) if each.session == session]

    def require_room(self, call: Call) -> None:
        if call.unconfined:
            raise Refused("A background command needs the sandbox. Run it in the foreground.")
        if overlay_mounter(call.project.cache_dir, call.environ):
            most, taken = MOST_AT_ONCE, len(self.of(call.session))
        else:  # there is one spare copy of the tree
            jobs = call.project.jobs.states()
            most, taken = 1, sum(job.kind == "command" and not job.ended for job in jobs)
        if taken >= most:
            raise Refused("The limit here is {0} in the background. Wait, or stop one.", most)

    def add(self, command: BackgroundCommand) -> None:
        self._commands.append(command)

    def report(self, call: Call, command: BackgroundCommand) -> str:
        """Its new output. Once it has ended, its writes are merged and it is forgotten."""
        has_ended = command.ended.is_set()
        output = command.unread()  # first, so that the check covers all of it
        if command.is_barred(call):
            command.stop(phrase("a path was excluded, or a hidden file was made or replaced"))
            output = ""
        elif not has_ended:
            return f"{output}\n[Still running.]".lstrip("\n")
        self._commands.remove(command)
        return "\n".join(filter(None, [output, *command.conclude(call)]))

    def run_ended(self, session: Session, outcome: Outcome) -> None:
        """They outlast a run, unless it was interrupted or its worktree is a pipeline's."""
        if outcome == "interrupted" or session.assignment.worktree:
            self.stop_all(session.id, phrase("the run ended ({0})", outcome))
        for each in filter(attrgetter("is_alive"), self.of(session.id)):
            session.add_note(
                "Still in the background, and not part of this result: {0}",
                first_line(each.command),
            )

    def stop_all(self, session: str | None, reason: str) -> None:
        for command in self.of(session):
            command.stop(reason)

    def close(self) -> None:
        for command in list(self._commands):
            command.stop(phrase("khtui was stopped"))
