"""How often the context compiler finds the code of a real fix, and how fast, beside plain BM25.

    python -m benchmarks.context TREE [PATCHES] [--symptoms QUILT] [--half tuning] [--no-bm25]

TREE must be clean. PATCHES holds mailed patches and an index.tsv with the columns file, applies
and fixes. QUILT is a clone of the repository that benchmarks/symptoms.tsv names. The fixes that
TREE already has are undone on a detached HEAD, and put back at the end.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from pathlib import Path

from benchmarks import context_bm25 as bm25
from benchmarks.context_cases import HALVES, Case, batches, chosen_cases, git, undone
from khtui.context.compiler.terms import Vocabulary
from khtui.context.manifest import Item, Snapshot
from khtui.core.location import locate
from khtui.service.client import Client

BUDGET = 6000
_THROUGH_THE_COMMAND = 20
Method = Callable[[str], list[Item]]


@dataclass
class Tally:
    lines: int = 0
    files: int = 0
    seconds: list[float] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    in_changed_files: int = 0

    def add(self, case: Case, method: Method, text: str) -> None:
        started = time.perf_counter()
        items = method(text)
        self.seconds.append(time.perf_counter() - started)
        right = [each for each in items if each.path in case.paths]
        self.files += bool(right)
        self.lines += any(case.changed(e.path, e.start_line, e.end_line) for e in right)
        self.tokens.append(sum(each.tokens for each in items))
        self.in_changed_files += sum(each.tokens for each in right)

    @property
    def found(self) -> str:
        count = len(self.seconds)
        return (
            f"line {self.lines / count:6.1%}  file {self.files / count:6.1%}  of {count:3}  "
            f"median {statistics.median(self.tokens):5,.0f} tokens, "
            f"{self.in_changed_files / max(1, sum(self.tokens)):.0%} from changed files"
        )

    def __str__(self) -> str:
        count, times = len(self.seconds), sorted(self.seconds)
        return (
            f"{self.found}  median {statistics.median(times) * 1000:.0f} ms, "
            f"95% under {times[count * 95 // 100] * 1000:.0f} ms"
        )


def compiled(client: Client, text: str) -> list[Item]:
    snapshot = client.call("context_compile", Snapshot, text=text, budget=BUDGET)
    assert snapshot.tokens <= BUDGET
    return snapshot.included


def baseline(parts: list[bm25.Postings], vocabulary: Vocabulary, text: str) -> list[Item]:
    found = bm25.select(parts, vocabulary, text, BUDGET)
    return [Item("", "", tokens, *place) for place, tokens in found]


def command_seconds(tree: Path, text: str) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-m", "khtui", "context", "compile", "--json", "--", text]
    subprocess.run(command, cwd=tree, capture_output=True, check=True)
    return time.perf_counter() - started


def add_case_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tree", type=Path)
    parser.add_argument("patches", type=Path, nargs="?")
    parser.add_argument("--symptoms", type=Path, metavar="QUILT")


def cases_asked_for(options: argparse.Namespace) -> dict[str, list[Case]]:
    if not (options.patches or options.symptoms):
        sys.exit("Give PATCHES, --symptoms QUILT, or both.")
    if git(options.tree, "status", "--porcelain", "-uno"):
        sys.exit(f"{options.tree} has uncommitted changes.")
    return chosen_cases(options.patches, options.symptoms)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_case_arguments(parser)
    parser.add_argument("--half", choices=HALVES, help="run only this half")
    parser.add_argument("--no-bm25", action="store_true", help="leave out the slow baseline")
    options = parser.parse_args()
    tree = options.tree
    chosen = {k: v for k, v in cases_asked_for(options).items() if options.half in (None, k)}
    half_of = {case: half for half, cases in chosen.items() for case in cases}
    cases = list(half_of)
    touched = {path for case in cases for path in case.paths if path.endswith((".c", ".h"))}
    vocabulary = bm25.vocabulary_of(text for case in cases for text in case.wordings.values())
    if not options.no_bm25:
        others = sorted(set(git(tree, "ls-files", "*.[ch]").splitlines()) - touched)
        untouched = bm25.Postings(tree, others, vocabulary)

    client = Client(locate(tree), person=False)
    methods: dict[str, Method] = {"khtui": partial(compiled, client)}
    tallies: dict[tuple[str, str, str], Tally] = defaultdict(Tally)
    for batch in batches(cases):
        with undone(tree, batch):
            compiled(client, "Wait for the index of mm/slub.c.")
            if not options.no_bm25:
                parts = [untouched, bm25.Postings(tree, sorted(touched), vocabulary)]
                methods["BM25"] = partial(baseline, parts, vocabulary)
            # One wording at a time, so that neither finds the other's files already cut.
            asked = [(*wording, case) for case in batch for wording in case.wordings.items()]
            for given, text, case in sorted(asked, key=itemgetter(0), reverse=True):
                for name, method in methods.items():
                    tallies[given, half_of[case], name].add(case, method, text)
    for (given, half, name), tally in sorted(tallies.items()):
        print(f"{given:13}{half:9}{name:6}{tally}")
    times = [command_seconds(tree, case.text) for case in cases[:_THROUGH_THE_COMMAND]]
    print(f"khtui context compile, as a command: median {statistics.median(times) * 1000:.0f} ms")
    client.stop()


if __name__ == "__main__":
    main()
