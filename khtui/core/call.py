"""One request's context: who asks, with which settings, and how it runs programs."""

import enum
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from khtui.core.cancel import Cancel
from khtui.core.errors import Refused
from khtui.core.exclusions import is_excluded
from khtui.core.jobs import Job
from khtui.core.phrases import phrase
from khtui.core.process import Finished, run_process
from khtui.core.project import Part, Project
from khtui.core.sandbox import Sandbox, confine, program_environ, sandbox_problem
from khtui.core.spare import Spare
from khtui.settings.schema import Mode, Settings


class Caller(enum.StrEnum):
    PERSON = "person"
    """Someone at a terminal."""
    PROGRAM = "program"
    """A script or a hook."""
    OUTSIDE_AGENT = "outside agent"
    """Another agent, over MCP."""
    MODEL = "model"
    """khtui's own agent."""

    @property
    def is_model(self) -> bool:
        return self in (Caller.OUTSIDE_AGENT, Caller.MODEL)


@dataclass(frozen=True)
class Call:
    project: Project
    caller: Caller
    settings: Settings
    environ: Mapping[str, str]
    """The client's environment. The service's own goes stale, so never read os.environ."""
    cancel: Cancel = field(default_factory=Cancel)
    session: str | None = None
    job: Job | None = None
    on_progress: Callable[[str], object] | None = None
    ask: Callable[[str, str], bool] | None = None
    """Puts a question and its detail to the person; None when nobody is there."""
    unconfined: bool = False
    excluded: Sequence[str] = ()
    """Files, folders and globs that the person keeps from the model."""
    named_files: Sequence[str] = ()
    """The real paths of the files outside the tree that the person named to the model."""
    session_mode: Mode | None = None
    """The session's mode as this tool call began. A later switch must not reach into the call."""
    spare: Spare | None = None
    """Set when the work is done before anyone has asked for it."""
    quarantine: str = ""
    """Set for other people's work. It names the place where that is built, apart from the rest."""

    @property
    def mode(self) -> Mode:
        return self.session_mode or self.settings.agent.mode

    def hides(self, path: str) -> bool:
        return is_excluded(path, self.excluded)

    def part(self, build: Callable[[Project], Part]) -> Part:
        return self.project.part(build)

    def progress(self, template: str, *values: object) -> None:
        text = phrase(template, *values)
        if self.job:
            self.job.progress(text)
        if self.on_progress:
            self.on_progress(text)

    def log(self, text: str) -> None:
        if self.job:
            self.job.log(text)

    @contextmanager
    def as_job(self, kind: str, title: str) -> Iterator["Call"]:
        """The same call as a job that the IDE lists, shows the log of, and can cancel."""
        part_of = self.job.state.id if self.job else ""
        with (
            self.project.jobs.start(kind, title, self.cancel, self.session, part_of) as job,
            job.cancel.in_force(),
        ):
            job.is_spare = bool(self.spare)
            yield replace(self, job=job, cancel=job.cancel)

    def cleared_to_run(self, what: str) -> "Call":
        """Settle once whether `what` runs confined, asking the person if it cannot be."""
        if self.unconfined or not self.settings.sandbox:
            return replace(self, unconfined=True)
        problem = sandbox_problem(program_environ(self.environ)["PATH"])
        if not problem:
            return self
        if self.ask and self.ask(phrase("No sandbox: {0}. Run this unconfined?", problem), what):
            return replace(self, unconfined=True)
        raise Refused(
            "Not run, because {0}. A person can fix that, or set `sandbox = false` "
            "(KH_SANDBOX=false) to run programs unconfined.",
            problem,
        )

    def run(
        self,
        argv: Sequence[str | Path],
        *,
        cwd: Path,
        sandbox: Sandbox,
        env: Mapping[str, str] | None = None,
        cpus: int = 1,
        timeout: float | None = None,
        stdin: bytes = b"",
        on_output: Callable[[str], object] | None = None,
    ) -> Finished:
        """The one way to run a program that the tree or a model can influence."""
        command = [str(word) for word in argv]
        if not self.cleared_to_run(" ".join(command)).unconfined:
            command = confine(command, sandbox, cwd, self.environ)
        with self.project.jobs.holding_cpus(cpus, self.cancel):
            return run_process(
                command,
                cwd=cwd,
                env=program_environ(self.environ) | dict(env or {}),
                cancel=self.cancel,
                timeout=timeout,
                stdin=stdin,
                on_output=on_output,
                low_priority=bool(self.spare and not self.spare.waiters),
            )
