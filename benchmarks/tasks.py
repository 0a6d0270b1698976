"""Your own model on real bugs, told only their symptoms: `python -m benchmarks.tasks TREE QUILT`.

For each report in benchmarks/symptoms.tsv, the upstream fix is undone in TREE, a clean Linux 6.12,
and the agent gets the report as a debug task. QUILT is a clone of the repository that the listing
names. The model and its key come from your khtui settings, and every request costs what your
provider charges. A model may have seen these fixes in training.
"""

import argparse
import statistics
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks.context_cases import HALVES, Case, git, reported, undone
from khtui.agent.records import ModelSaid, SessionView, Spent
from khtui.core.errors import KhtuiError
from khtui.core.location import locate
from khtui.kernel.diffs import split_diff
from khtui.service.client import Client
from khtui.service.following import follow

_NEAR = 3


class Row(NamedTuple):
    fix: str
    outcome: str
    evidence: str
    place: str
    """Whether the patch changes the upstream fix's `line`, only its `file`, or neither."""
    requests: int
    tokens_in: int
    tokens_cached: int
    tokens_out: int
    seconds: int


def attempt(tree: Path, client: Client, case: Case, keep: Path | None) -> Row:
    began, view = time.monotonic(), client.call("session_new", SessionView)
    client.call("session_send", object, session=view.id, text=case.symptom, task_type="debug")
    try:
        *records, stopped = follow(client, view)
    finally:
        client.call("session_interrupt", object, session=view.id)
    if stopped.outcome == "error":
        raise KhtuiError(stopped.summary)
    used = [each.reply.usage for each in records if isinstance(each, ModelSaid)]
    used += [each.usage for each in records if isinstance(each, Spent)]
    git(tree, "add", "--all")  # so that putting the tree back removes new files too
    if keep:
        (keep / f"{case.name}.diff").write_text(git(tree, "diff", "--cached") + "\n")
    tokens = (sum(getattr(each, kind) for each in used) for kind in ("input", "cached", "output"))
    ending = stopped.outcome, stopped.evidence or "-", _place(tree, case)
    return Row(case.name, *ending, len(used), *tokens, round(time.monotonic() - began))


def _place(tree: Path, case: Case) -> str:
    files = split_diff(git(tree, "diff", "-U0", "--cached") + "\n")
    for file in files:
        for hunk in file.hunks:
            old = [old for old, _, _ in hunk.numbered() if old] or [hunk.old_start]
            if case.changed(file.path, old[0] - _NEAR, old[-1] + _NEAR):
                return "line"
    return "file" if any(file.path in case.paths for file in files) else "-"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("quilt", type=Path)
    parser.add_argument(
        "names", nargs="*", help="the start of a fix's blob; by default the first 10"
    )
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--max-turns", type=int, default=40)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write each patch there")
    options = parser.parse_args()
    tree, cases = options.tree, reported(options.quilt)[options.half]
    if git(tree, "status", "--porcelain"):
        sys.exit(f"{tree} has uncommitted changes or new files.")
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    named = [case for case in cases if case.name.startswith(tuple(options.names))]
    flags = {"agent.max_turns": options.max_turns, "agent.mode": "edit"}
    client, rows = Client(locate(tree), person=False, flags=flags), list[Row]()
    print(*Row._fields, sep="\t")
    for case in named if options.names else cases[: options.count]:
        with undone(tree, [case]):
            try:
                rows.append(attempt(tree, client, case, options.keep))
            except KhtuiError as error:
                sys.exit(str(error))
        print(*rows[-1], sep="\t", flush=True)
    if rows:
        print("evidence:", dict(Counter(row.evidence for row in rows)))
        print("place:", dict(Counter(row.place for row in rows)))
        print("median requests:", statistics.median(row.requests for row in rows))


if __name__ == "__main__":
    main()
