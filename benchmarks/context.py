"""How often the context compiler finds the code of a real fix, and how fast, beside plain BM25.

    python -m benchmarks.context TREE PATCHES [--half tuning] [--no-bm25]

TREE must be clean. PATCHES holds mailed patches and an index.tsv with the columns file, applies
and fixes. The fixes that TREE already has are undone, and put back at the end.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks import context_bm25 as bm25
from benchmarks.context_cases import Case, batches, git, halves, undone
from khtui.context.manifest import Snapshot
from khtui.core.location import locate
from khtui.service.client import Client

BUDGET = 6000
_THROUGH_THE_COMMAND = 20
Method = Callable[[str], Iterable[bm25.Place]]


@dataclass
class Tally:
    lines: int = 0
    files: int = 0
    seconds: list[float] = field(default_factory=list)

    def add(self, case: Case, method: Method, text: str) -> None:
        started = time.perf_counter()
        places = list(method(text))
        self.seconds.append(time.perf_counter() - started)
        self.files += any(path in case.paths for path, _, _ in places)
        self.lines += any(case.changed(*place) for place in places)

    @property
    def found(self) -> str:
        count = len(self.seconds)
        return f"line {self.lines / count:6.1%}  file {self.files / count:6.1%}  of {count}"

    def __str__(self) -> str:
        count, times = len(self.seconds), sorted(self.seconds)
        return (
            f"{self.found}  median {statistics.median(times) * 1000:.0f} ms, "
            f"95% under {times[count * 95 // 100] * 1000:.0f} ms"
        )


def compiled(client: Client, text: str) -> list[bm25.Place]:
    snapshot = client.call("context_compile", Snapshot, text=text, budget=BUDGET)
    assert snapshot.tokens <= BUDGET
    return [(e.path, e.start_line, e.end_line) for e in snapshot.included if e.path]


def command_seconds(tree: Path, text: str) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-m", "khtui", "context", "compile", "--json", "--", text]
    subprocess.run(command, cwd=tree, capture_output=True, check=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("patches", type=Path)
    parser.add_argument("--half", choices=("tuning", "held-out"), help="run only this half")
    parser.add_argument("--no-bm25", action="store_true", help="leave out the slow baseline")
    options = parser.parse_args()
    tree = options.tree
    if git(tree, "status", "--porcelain", "-uno"):
        sys.exit(f"{tree} has uncommitted changes.")
    chosen = {k: v for k, v in halves(options.patches).items() if options.half in (None, k)}
    half_of = {case.patch: half for half, cases in chosen.items() for case in cases}
    cases = [case for each in chosen.values() for case in each]
    touched = {path for case in cases for path in case.paths if path.endswith((".c", ".h"))}
    vocabulary = bm25.vocabulary_of(case.text for case in cases)
    if not options.no_bm25:
        others = sorted(set(git(tree, "ls-files", "*.[ch]").splitlines()) - touched)
        untouched = bm25.Postings(tree, others, vocabulary)

    client = Client(locate(tree), person=False)
    methods: dict[str, Method] = {"khtui": partial(compiled, client)}
    tallies: dict[tuple[str, str, str], Tally] = defaultdict(Tally)
    for batch in batches(cases):
        with undone(tree, batch):
            compiled(client, "Wait for the index.")
            if not options.no_bm25:
                parts = [untouched, bm25.Postings(tree, sorted(touched), vocabulary)]
                methods["BM25"] = partial(bm25.select, parts, vocabulary, budget=BUDGET)
            # One kind of text at a time, so that neither finds the other's files already cut.
            for given in ("text", "subject"):
                for name, method in methods.items():
                    for case in batch:
                        tally = tallies[given, half_of[case.patch], name]
                        tally.add(case, method, getattr(case, given))
    for (given, half, name), tally in sorted(tallies.items()):
        print(f"{'subject only' if given == 'subject' else 'whole text':13}{half:9}{name:6}{tally}")
    times = [command_seconds(tree, case.text) for case in cases[:_THROUGH_THE_COMMAND]]
    print(f"khtui context compile, as a command: median {statistics.median(times) * 1000:.0f} ms")
    client.stop()


if __name__ == "__main__":
    main()
