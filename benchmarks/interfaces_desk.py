"""Timing a project through each interface. A wrong answer ends the run, and gives no time."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from statistics import median

from anyio.from_thread import start_blocking_portal
from mcp import Client as McpClient
from mcp import StdioServerParameters

from benchmarks.agent import play
from benchmarks.ide_scene import SIZE
from benchmarks.terminal import KHTUI, Terminal
from khtui.core.location import locate
from khtui.core.project import Project
from khtui.demo.server import Step, calling
from khtui.service.client import Client

Timer = Callable[[], float]
"""Does something once, checks the result, and returns its milliseconds."""
Check = str | Callable[[str], object]
"""Text that the answer must hold, or a test of the answer."""
_QUIET_SECONDS = 0.3
_CELL_SECONDS = 3
"""After this long, a measurement is not repeated."""
_INTERFACES = ("cli", "ide", "model", "mcp")
HEADING = f"{'feature':26}{'size':26}" + "".join(f"{name:>7}" for name in (*_INTERFACES, "peer"))


def require(check: Check, answer: str, what: object) -> None:
    if not (check in answer if isinstance(check, str) else check(answer)):
        raise SystemExit(f"{what} gave a wrong result:\n{answer[-2000:]}")


@contextmanager
def stopwatch() -> Iterator[list[float]]:
    began, taken = time.perf_counter(), []
    yield taken
    taken.append((time.perf_counter() - began) * 1000)


class Desk(ExitStack):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root, self.project = root, Project(locate(root))
        self.client = Client(self.project.location, person=True)
        self.callback(self.client.stop)
        self._portal = self.enter_context(start_blocking_portal())

    def git(self, *arguments: str, stdin: str = "") -> str:
        return subprocess.check_output(["git", *arguments], cwd=self.root, input=stdin, text=True)

    def program(self, command: Sequence[object], check: Check, status: int = 0) -> Timer:
        def timer() -> float:
            with stopwatch() as taken:
                done = subprocess.run(
                    [*map(str, command)], cwd=self.root, input="", capture_output=True, text=True
                )
            answer = done.stdout + done.stderr
            require(check if done.returncode == status else lambda _: False, answer, command[:6])
            return taken[0]

        return timer

    def cli(self, arguments: Sequence[object], check: Check, status: int = 0) -> Timer:
        return self.program([*KHTUI, *arguments], check, status)

    def model(self, step: Step, check: Check, undo: bool = True) -> Timer:
        """A whole turn, after one that has started the session's sandbox."""

        def timer() -> float:
            last = calling("read_file", path="Makefile", end_line=1)
            steps = [calling("shell", command="true"), step, last]
            seconds, requests = play(self.root, steps, undo)
            answers = [each for each in requests[2]["messages"] if each["role"] == "tool"]
            require(check, answers[-1]["content"], step.calls[0][0])
            return seconds[1] * 1000

        return timer

    def ide(
        self, keys: Sequence[str], shown: Sequence[str], session: Callable[[], str] = str
    ) -> Timer:
        """From the last of the keys until all of `shown` is drawn, in an IDE that has settled."""

        def timer() -> float:
            resume = ["--resume", chosen] if (chosen := session()) else []
            with Terminal([*KHTUI, *resume], self.root, SIZE) as terminal:
                terminal.until(" tokens")
                terminal.until_quiet(2 * _QUIET_SECONDS)
                for each in keys[:-1]:
                    terminal.press(each).until_quiet(_QUIET_SECONDS)
                terminal.press(keys[-1])
                return max(map(terminal.until, shown))

        return timer

    def mcp(self, name: str, check: Check, **arguments: object) -> Timer:
        def timer() -> float:
            call = partial(self._session.call_tool, name, arguments)
            with stopwatch() as taken:
                result = self._portal.call(call)
            require((lambda _: False) if result.is_error else check, result.content[0].text, name)
            return taken[0]

        return timer

    def mcp_start(self, arguments: Sequence[str], tool: str) -> Timer:
        """From starting Python with these arguments until its tools are listed."""

        def timer() -> float:
            with ExitStack() as stack:
                with stopwatch() as taken:
                    listed = self._portal.call(self._connect(stack, arguments).list_tools)
                require(tool, str([each.name for each in listed.tools]), arguments)
            return taken[0]

        return timer

    @cached_property
    def _session(self) -> McpClient:
        return self._connect(self, [*KHTUI[1:], "mcp"])

    def _connect(self, stack: ExitStack, arguments: Sequence[str]) -> McpClient:
        server = StdioServerParameters(
            command=sys.executable, args=[*arguments], env=dict(os.environ), cwd=self.root
        )
        return stack.enter_context(self._portal.wrap_async_context_manager(McpClient(server)))


@dataclass
class Bench:
    kernel: Desk
    toy: Desk
    scratch: Path
    runs: int

    def row(
        self,
        feature: str,
        size: str,
        peer: tuple[str, Timer] | None = None,
        before: Callable[[], object] = str,
        after: Callable[[], object] = str,
        **timers: Timer,
    ) -> None:
        """Print one row. `before` and `after` go round every run, and are not timed."""

        def cell(timer: Timer | None, runs: int) -> str:
            times, deadline = [], time.monotonic() + _CELL_SECONDS
            while timer and len(times) < runs and time.monotonic() < deadline:
                before()
                times.append(timer())
                after()
            return f"{median(times):7.0f}" if times else f"{'-':>7}"

        cells = (cell(timers.get(name), 1 if name == "ide" else self.runs) for name in _INTERFACES)
        ours, theirs = "".join(cells), f"{cell(peer[1], self.runs)}  {peer[0]}" if peer else ""
        print(f"{feature:26}{size:26}{ours}{theirs}", flush=True)
