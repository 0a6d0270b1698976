"""One of khtui's own modules in a process of its own, spoken to in lines of JSON."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

from khtui.core.process import lower_priority

# glibc would hand numpy's large temporary arrays back to the kernel, and fault them in again.
_TUNING = {
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
    "OPENBLAS_NUM_THREADS": "1",
}


class ProcessLost(Exception):
    pass


class HelperProcess:
    def __init__(self, module: str, *arguments: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            cwd="/",
            env=os.environ | _TUNING,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def ask(self, request: object) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
            return json.loads(self._process.stdout.readline())
        except (OSError, ValueError):
            raise ProcessLost from None

    def lower_priority(self) -> None:
        for _ in range(10):
            if lower_priority(self._process.pid):
                return
            time.sleep(0.1)

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:
            self.kill()
