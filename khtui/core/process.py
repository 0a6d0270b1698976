"""Running a program so that it, and all it starts, can be stopped."""

import codecs
import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from khtui.core.cancel import Cancel
from khtui.core.errors import KhtuiError

OUTPUT_LIMIT = 64 * 2**20
_POLL_SECONDS = 0.1
_LOW_PRIORITY = 10


@dataclass(frozen=True)
class Finished:
    status: int
    """The exit status; negative for a signal."""
    output: str
    """Standard output and error, in the order written."""
    timed_out: bool
    truncated: bool
    """The start of the output was dropped to stay under OUTPUT_LIMIT."""


def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    cancel: Cancel,
    timeout: float | None = None,
    stdin: bytes = b"",
    on_output: Callable[[str], object] | None = None,
    low_priority: bool = False,
) -> Finished:
    """Run to the end, then kill whatever is left of the process group."""
    cancel.check()
    process = _start(argv, cwd, env, stdin)
    deadline = time.monotonic() + timeout if timeout else float("inf")
    kept: deque[str] = deque()
    size, truncated, timed_out = 0, False, False
    with process, _killed_with_us(process):
        try:
            is_lowered = not low_priority or lower_priority(process.pid)
            for text in _read(process):
                cancel.check()
                is_lowered = is_lowered or lower_priority(process.pid)
                if text:
                    kept.append(text)
                    size += len(text)
                    if on_output:
                        on_output(text)
                while size > OUTPUT_LIMIT:
                    size -= len(kept.popleft())
                    truncated = True
                if timed_out := time.monotonic() > deadline:
                    break
        finally:
            _kill_group(process)
    return Finished(process.returncode, "".join(kept), timed_out, truncated)


def lower_priority(leader: int) -> bool:
    """Lower a session's priority for the CPU, and so for I/O. False means to try again soon."""
    try:
        os.setpriority(os.PRIO_PGRP, leader, _LOW_PRIORITY)
        # With autogroups a nice value counts only within one session: see sched(7).
        Path(f"/proc/{leader}/autogroup").write_text(str(_LOW_PRIORITY))
    except OSError as error:  # the machine allows one change of a session's value every 100 ms
        return not isinstance(error, BlockingIOError)
    return True


def _start(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdin: bytes
) -> subprocess.Popen[bytes]:
    with tempfile.TemporaryFile() as source:
        source.write(stdin)
        source.seek(0)
        try:
            return subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise KhtuiError("Cannot run {0}: {1}", argv[0], error) from error


@contextmanager
def _killed_with_us(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """Even a SIGKILL closes our end of the pipe, and a waiting shell then kills the group."""
    script = f"read -r _ || kill -KILL -{process.pid}"
    try:
        guard = subprocess.Popen(
            ["/bin/sh", "-c", script], cwd="/", env={}, stdin=subprocess.PIPE, process_group=0
        )
    except OSError:
        _kill_group(process)
        raise
    try:
        yield
    finally:
        guard.communicate(b"\n")


def _read(process: subprocess.Popen[bytes]) -> Iterator[str]:
    """Yield output until the process has exited, and "" at intervals while it is silent."""
    assert process.stdout
    pipe = process.stdout.fileno()
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    exited = False
    with selectors.PollSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while True:
            if selector.select(0 if exited else _POLL_SECONDS):
                if not (data := os.read(pipe, 1 << 16)):
                    break
                yield decoder.decode(data)
            elif exited:
                break
            else:
                yield ""
            if not exited and process.poll() is not None:
                exited = True
                _kill_group(process)  # a background child would hold the pipe open
    while process.poll() is None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
        yield ""


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
