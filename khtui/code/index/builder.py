"""Building the index in worker processes, as a job that outlives the question that began it."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace

from khtui.code.index.helper_process import HelperProcess, ProcessLost
from khtui.code.index.words import WordIndex
from khtui.core.call import Call
from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled, KhtuiError, explain
from khtui.core.files import locked
from khtui.core.project import Project

BATCH_FILES = 1000
_MOST_WORKERS = 4
"""Each needs up to 200 MB."""
_BACKGROUND_NICENESS = 10


class Indexer:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._index = project.part(WordIndex)
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()
        self._progress = ""
        self._failure = ""

    def close(self) -> None:
        if self._thread:
            self._thread.join()

    def start(self, call: Call, background: bool = True) -> threading.Thread:
        """Return at once. Nothing is started if indexing is under way."""
        with self._lock:
            if not (self._thread and self._thread.is_alive()):
                own = replace(
                    call, cancel=self._project.closing, session=None, job=None, on_progress=None
                )
                self._failure = self._progress = ""
                self._thread = threading.Thread(
                    target=self._run, args=(own, background), daemon=True
                )
                self._thread.start()
            return self._thread

    def wait(self, call: Call) -> None:
        """Return when the index covers the work tree as it is now."""
        self._index.refresh()
        while not self._index.complete:
            thread, shown = self.start(call, background=False), ""
            while thread.is_alive():
                thread.join(0.2)
                call.cancel.check()
                if self._progress != shown:
                    call.progress(shown := self._progress)
            if self._failure:
                raise KhtuiError(f"Indexing stopped: {self._failure}")

    def _run(self, call: Call, background: bool) -> None:
        try:
            self._index.refresh()
            if self._index.complete:
                return
            with call.as_job("index", "Index the code") as job:
                lock = self._index.folder / "lock"
                with locked(lock, job.cancel, lambda: self._say(job, "Waiting for another khtui")):
                    self._index.refresh()
                    self._index.prune()
                    while not self._index.complete:
                        _Build(self._say, job, self._index, background).run()
        except Exception as error:
            self._failure = explain(error)

    def _say(self, job: Call, text: str) -> None:
        self._progress = text
        job.progress(text)


class _Build:
    """One pass over the files that no segment covers. A finished batch survives a kill."""

    def __init__(
        self, say: Callable[[Call, str], None], job: Call, index: WordIndex, background: bool
    ) -> None:
        self._job, self._index = job, index
        self._say = say
        self._niceness = _BACKGROUND_NICENESS if background else 0
        wanted = list(index.unindexed().items())
        self._total = len(index.keys)
        self._done = self._total - len(wanted)
        self._batches = deque(
            dict(wanted[start : start + BATCH_FILES])
            for start in range(0, len(wanted), BATCH_FILES)
        )
        self._surprises: list[str] = []

    def run(self) -> None:
        before = self._index.unindexed()
        count = min(self._job.project.jobs.cpus, _MOST_WORKERS, len(self._batches))
        with ThreadPoolExecutor() as pool, self._job.cancel.child() as queueing:
            others = [pool.submit(self._work, 1, queueing) for _ in range(count - 1)]
            try:
                # The first worker queues for no CPU: a question must not wait for a long build.
                self._work(0, queueing)
            finally:
                queueing.request()
        for other in others:
            with suppress(Cancelled):
                other.result()
        self._index.listing.reread(self._surprises)
        self._index.refresh()
        if not self._index.complete and self._index.unindexed() == before:
            raise KhtuiError(f"the index in {self._index.folder} cannot be read back.")

    def _work(self, cpus: int, queueing: Cancel) -> None:
        index, cancel = self._index, self._job.cancel
        worker = HelperProcess(
            "khtui.code.index.worker", index.root, str(index.folder), str(self._niceness)
        )
        with closing(worker), cancel.waking(worker.kill), suppress(IndexError):
            while not queueing.requested:
                with self._job.project.jobs.holding_cpus(cpus, queueing):
                    self._index_batch(worker, self._batches.popleft())
        cancel.check()

    def _index_batch(self, worker: HelperProcess, batch: dict[str, str]) -> None:
        try:
            reply = worker.ask(batch)
        except ProcessLost:
            self._job.cancel.check()
            raise KhtuiError("a worker process was killed. Run `khtui index` to resume.") from None
        if isinstance(reply, str):
            raise KhtuiError(reply)
        self._surprises += reply
        self._done += len(batch)
        self._say(self._job, f"Indexed {self._done:,} of {self._total:,} files")
