"""Building the index in worker processes, as a job that outlives the question that began it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from math import inf

from khtui.code.index.helper_process import HelperProcess, ProcessLost
from khtui.code.index.text import TextIndex
from khtui.code.index.words import WordIndex
from khtui.core.call import Call
from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled, KhtuiError, explain
from khtui.core.files import locked
from khtui.core.phrases import phrase
from khtui.core.project import Project

BATCH_FILES = 1000
_MOST_WORKERS = 4
"""Each needs up to 200 MB."""
_RETRY_SECONDS = 60
"""After a failure or a cancellation, only someone who waits starts it again sooner."""
Index = WordIndex | TextIndex


class Indexer:
    """Builds the word index."""

    _TITLE = phrase("Index the code")

    def __init__(self, project: Project) -> None:
        self._project = project
        self._index = self._index_of(project)
        self._thread: threading.Thread | None = None
        self._awaited = threading.Event()
        self._lock = threading.Lock()
        self._progress = ""
        self._failure = ""
        self._failed_at = -inf

    def _index_of(self, project: Project) -> Index:
        return project.part(WordIndex)

    def join(self) -> None:
        """Return when the present work has ended, without hurrying it."""
        if self._thread:
            self._thread.join()

    close = join

    def start(self, call: Call) -> None:
        """Index in the background, at low priority, and return at once."""
        if time.monotonic() - self._failed_at > _RETRY_SECONDS:
            self._running(call)

    def wait(self, call: Call) -> None:
        """Return when the index covers the work tree as it is now."""
        self._index.refresh()
        while not self._index.complete:
            thread, shown = self._running(call), ""
            self._awaited.set()
            while thread.is_alive():
                thread.join(0.2)
                call.cancel.check()
                if self._progress != shown:
                    call.progress(shown := self._progress)
            if self._failure:
                raise KhtuiError("Indexing stopped: {0}", self._failure)

    def why_partial(self) -> str:
        if self._failure:
            return phrase(
                "Partial: indexing stopped ({0}). Search instead.", self._failure.rstrip(".")
            )
        return phrase(
            "Partial: the tree is still being indexed. Ask again in a few seconds, or search."
        )

    def _running(self, call: Call) -> threading.Thread:
        with self._lock:
            if not (self._thread and self._thread.is_alive()):
                own = replace(
                    call, cancel=self._project.closing, session=None, job=None, on_progress=None
                )
                self._failure, self._progress, self._failed_at = "", "", -inf
                self._awaited.clear()
                thread = threading.Thread(target=self._run, args=(own,), daemon=True)
                thread.start()
                self._thread = thread  # only now can another thread join it
            return self._thread

    def _run(self, call: Call) -> None:
        try:
            self._index.refresh()
            if self._index.complete:
                return
            with call.as_job("index", self._TITLE) as job:

                def say(text: str) -> None:
                    self._progress = text
                    job.progress(text)

                lock = self._index.folder / "lock"
                with locked(lock, job.cancel, lambda: say(phrase("Waiting for another khtui"))):
                    self._index.refresh()
                    self._index.prune()
                    while not self._index.complete:
                        _Pass(self._index, job, say, self._awaited).run()
        except Exception as error:
            self._failure, self._failed_at = explain(error), time.monotonic()


class TextIndexer(Indexer):
    _TITLE = phrase("Index the text, for search")

    def _index_of(self, project: Project) -> Index:
        return project.part(TextIndex)


class _Pass:
    """One pass over the files that no segment covers. A finished batch survives a kill."""

    def __init__(
        self, index: Index, job: Call, say: Callable[[str], None], awaited: threading.Event
    ) -> None:
        self._job, self._say, self._awaited = job, say, awaited
        self._index = index
        self._wanted = self._index.unindexed()
        files = list(self._wanted.items())
        self._total = len(self._index.keys)
        self._done = self._total - len(files)
        self._batches = deque(
            dict(files[start : start + BATCH_FILES]) for start in range(0, len(files), BATCH_FILES)
        )
        self._surprises: list[str] = []

    def run(self) -> None:
        count = min(self._job.project.jobs.cpus, _MOST_WORKERS, len(self._batches))
        with ThreadPoolExecutor() as pool, self._job.cancel.child() as queueing:
            others = [pool.submit(self._work, 1, queueing) for _ in range(count - 1)]
            try:
                # The first worker queues for no CPU: a question must not wait for a long build.
                self._work(0, queueing)
            finally:
                queueing.request()
        self._job.cancel.check()
        for other in others:
            with suppress(Cancelled):
                other.result()
        self._index.reread(self._surprises)
        self._index.refresh()
        if not self._index.complete and self._index.unindexed() == self._wanted:
            raise KhtuiError("the index in {0} cannot be read back.", self._index.folder)

    def _work(self, cpus: int, queueing: Cancel) -> None:
        """Index batches. A worker is replaced once someone waits, as its priority cannot rise."""
        index, job = self._index, self._job
        while self._batches and not queueing.requested:
            urgent = self._awaited.is_set()
            worker = HelperProcess(index.WORKER, index.root, str(index.folder))
            with closing(worker), job.cancel.waking(worker.kill):
                if not urgent:
                    worker.lower_priority()
                while self._batches and self._awaited.is_set() == urgent:
                    queueing.check()
                    with job.project.jobs.holding_cpus(cpus, queueing):
                        self._index_next(worker)

    def _index_next(self, worker: HelperProcess) -> None:
        try:
            batch = self._batches.popleft()
        except IndexError:  # another worker took the last
            return
        try:
            reply = worker.ask(batch)
        except ProcessLost:
            self._job.cancel.check()
            raise KhtuiError("a worker process was killed. Run `khtui index` to resume.") from None
        if isinstance(reply, str):
            raise KhtuiError(reply)
        self._surprises += reply
        self._done += len(batch)
        self._say(phrase("Indexed {0:,} of {1:,} files", self._done, self._total))
