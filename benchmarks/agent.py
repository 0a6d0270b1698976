"""khtui's own time per turn: `python -m benchmarks.agent TREE`.

The server answers at once, so the gap between two requests is khtui's time.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import time
from itertools import pairwise
from pathlib import Path

from khtui.agent.records import SessionView
from khtui.core.location import locate
from khtui.demo.server import Body, ScriptedServer, Step, calling
from khtui.service.client import Client
from khtui.service.following import follow


def play(
    tree: Path, steps: list[Step], undo: bool = True, **flags: object
) -> tuple[list[float], list[Body]]:
    """Each step's seconds, and the requests of the conversation."""
    arrived, requests = [], []

    def script(request: Body) -> Step:
        if "tools" not in request:
            return Step("A summary.")
        arrived.append(time.perf_counter())
        requests.append(request)
        return steps[min(len(requests), len(steps)) - 1]

    with ScriptedServer(script) as server:
        flags |= {"agent.max_turns": len(steps) + 1, "context.auto_scan": False}
        client = Client(locate(tree), person=True, environ=os.environ | server.environ, flags=flags)
        view = client.call("session_new", SessionView)
        client.call("session_send", object, session=view.id, text="Measure.")
        kinds = {type(record).__name__ for record in follow(client, view)}
        if undo and "Edited" in kinds:
            client.call("session_undo", object, session=view.id)
    return [b - a for a, b in pairwise(arrived)], requests


def long_session(tree: Path, sources: list[str], turns: int) -> None:
    steps = [
        calling("read_file", path=sources[n % len(sources)], end_line=60) for n in range(turns)
    ]
    seconds, requests = play(tree, steps, **{"model.window": 128_000})
    halves = seconds[: turns // 2], seconds[turns // 2 :]
    early, late = (statistics.median(part) * 1000 for part in halves)
    bodies = [json.dumps([each["tools"], each["messages"]])[:-2] for each in requests]
    grown = [(a, b) for a, b in pairwise(bodies) if len(b) >= len(a)]
    repeated = sum(len(a) for a, b in grown if b.startswith(a)) / sum(len(b) for _, b in grown)
    print(
        f"{turns} turns: {early:.1f} ms a turn in the first half, {late:.1f} ms in the second; "
        f"{len(bodies) - 1 - len(grown)} compactions; between them {repeated:.1%} of bytes repeat"
    )


def sample_sources(tree: Path) -> list[str]:
    listed = subprocess.check_output(["git", "ls-files", "*.c"], cwd=tree, text=True)
    return random.Random(2).sample(listed.split(), 200)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--turns", type=int, nargs="+", default=[500])
    options = parser.parse_args()
    for turns in options.turns:
        long_session(options.tree, sample_sources(options.tree), turns)


if __name__ == "__main__":
    main()
