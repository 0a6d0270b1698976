"""What the IDE's benchmark shows: a throw-away project, and large things in it."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from threading import Thread

import msgspec

from benchmarks.terminal import KHTUI, Terminal
from khtui import api
from khtui.agent.records import ModelSaid, Record, Stopped, ToolAnswered, UserSaid
from khtui.agent.sessions import Sessions
from khtui.core.errors import KhtuiError
from khtui.core.jobs import JobState
from khtui.core.location import Location
from khtui.engines.messages import Reply, ToolCall
from khtui.service.client import Client
from khtui.service.protocol import socket_path
from khtui.workspace import Workspace

SIZE = (160, 48)
LAST = "finis"
"""Ends a transcript or a log, and begins a diff."""


def prose(number: int) -> str:
    return (
        f"Step {number}: `ring_push()` takes the lock before it reads **count**, so a reader on "
        f"CPU {number % 64} sees either the old value or the new one, and never a part of each.\n\n"
        f"- the caller holds `ring->lock`\n- {number} bytes are left\n\n"
        f"```c\nif (ring->count == {number})\n\treturn -ENOSPC;\n```\n\n"
    )


def long_session(location: Location, messages: int) -> str:
    records: list[Record] = []
    for turn in range(1, messages // 4 + 1):
        call = ToolCall(f"call_{turn}", "read_file", '{"path": "ring.c"}')
        records += [
            UserSaid(f"Look at case {turn}.", turn),
            ModelSaid(Reply(calls=[call]), len(records) + 1),
            ToolAnswered(call.id, call.name, f"{turn}\treturn ring->count;\n" * 20),
            ModelSaid(Reply(prose(turn)), len(records) + 3),
        ]
    records.append(Stopped("done", LAST))

    def fill(folder: Path) -> None:
        folder.mkdir(parents=True)
        (folder / "transcript.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(records))

    with Workspace(location) as workspace:
        return workspace.project.part(Sessions).create(fill).id


def write_change(root: Path, lines: int) -> None:
    for file in range(lines // 1000):
        rows = (f"int {LAST}_{file}_{row} = RING_SIZE + {row};\n" for row in range(1000))
        (root / f"table{file}.c").write_text("".join(rows))


def write_log(path: Path, megabytes: int) -> None:
    megabyte = "".join(f"  CC      drivers/unit{row:016}.o\n" for row in range(25_000))
    with path.open("a") as log:
        log.writelines([*[megabyte] * megabytes, f"{LAST}\n"])


class Scene:
    """A fresh service in a tree, and the IDE attached to it."""

    def __init__(self, location: Location, session: str | None = None) -> None:
        self.location = location
        self.client = Client(location, person=True)
        self.client.stop()
        self._service = subprocess.Popen([sys.executable, "-m", "khtui.service", location.root])
        while self._service.poll() is None and not socket_path(location).exists():
            time.sleep(0.02)
        self.client.invoke(api.operation_list)  # the first frame's benchmark has the cold start
        resume = ["--resume", session] if session else []
        self.terminal = Terminal([*KHTUI, *resume], location.root, SIZE)

    def __enter__(self) -> "Scene":
        return self

    def __exit__(self, *_: object) -> None:
        self.terminal.__exit__()
        self.client.stop()
        self._service.wait()

    def running(self, kind: str) -> JobState | None:
        jobs = self.client.invoke(api.job_list)
        return next((job for job in jobs if job.kind == kind and not job.ended), None)

    def wait_for_job(self, kind: str, seconds: float = 20) -> JobState | None:
        deadline = time.monotonic() + seconds
        while not (job := self.running(kind)) and time.monotonic() < deadline:
            self.terminal.bytes_during(0.1)
        return job

    def wait_for_process(self, name: str, argument: str) -> None:
        while subprocess.run(
            ["pgrep", "-f", f"/{name} .*{argument}"], capture_output=True
        ).returncode:
            if not self.running("verify"):
                raise SystemExit(f"The verification ended before {name} ran.")
            self.terminal.bytes_during(0.2)

    def building(self, script: str) -> AbstractContextManager[JobState]:
        """A verification, in which the project's `make style` runs `script`."""
        root = self.location.root
        (root / "check-style.sh").write_text(script)
        subprocess.run(["git", "add", "-A"], cwd=root, check=True)
        subprocess.run(["git", "commit", "-qm", "Build"], cwd=root, check=True)
        with (root / "ring.c").open("a") as source:
            source.write("/* changed */\n")
        return self.verifying(["L1"])

    @contextmanager
    def verifying(self, levels: list[str]) -> Iterator[JobState]:
        def verify() -> None:
            with suppress(KhtuiError):
                self.client.invoke(api.verify_change, levels=levels)

        (thread := Thread(target=verify, daemon=True)).start()
        if not (job := self.wait_for_job("verify")):
            raise SystemExit("The build did not start. `khtui doctor` says what is missing.")
        yield job
        self.client.invoke(api.job_cancel, job=job.id)
        thread.join()

    def cpu_seconds(self) -> float:
        stats = (text.rpartition(")")[2].split() for text in self._of_both("stat"))
        return sum(int(each[11]) + int(each[12]) for each in stats) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        peaks = (text.partition("VmHWM:")[2].split()[0] for text in self._of_both("status"))
        return sum(map(int, peaks)) / 1024

    def _of_both(self, name: str) -> list[str]:
        pids = (self.terminal.process.pid, self._service.pid)
        return [Path(f"/proc/{pid}/{name}").read_text() for pid in pids]
