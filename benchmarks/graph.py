"""Time from a key press to the end of its frame, in the real IDE on a pseudo-terminal."""

import argparse
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.terminal import KHTUI, Terminal
from khtui.context.graph.model import GraphItem, Mapping, Node, Relation
from khtui.context.graph.selection import relevant
from khtui.context.graph.store import GraphStore
from khtui.core.call import Call, Caller
from khtui.demo.server import ScriptedServer, Step, in_order
from khtui.demo.story import create_project
from khtui.service.client import Client
from khtui.settings.schema import Settings
from khtui.workspace import Workspace

_QUIET_SECONDS = 0.15
_RIGHT, _DOWN, _ENTER, _DELETE = "\x1b[C", "\x1b[B", "\r", "\x1b[3~"
_SCRIPT = {
    "neighbour": [_RIGHT, _DOWN, _DOWN, "k", "h"],
    "pan": ["\x1b[1;5B", "\x1b[1;5C", "\x1b[1;5A", "\x1b[1;5D"],
    "zoom, fit": [*"--z", *"+" * 16, "-"],
    "next relation": ["\t", "\x1b[Z"],
    "move, pin": ["J", "p", "p"],
    "delete, undo, redo": [_DELETE, *"uUu"],
    "lay out, undo": [*"=u"],
    "open a question": ["/"],
    "type in it": [*"123"],
    "close it": [_ENTER],
    "outline": [*"wjjw"],
}


def _items(count: int) -> list[GraphItem]:
    """A tree, with half as many cross links again, and a mapping for each node."""
    chance = random.Random(1)
    items: list[GraphItem] = []
    for number in range(count):
        name = f"n{number}"
        items += [Node(name, "function", f"Feature {number}", "Does something.")]
        items += [Mapping(name, "ring.c", "ring_push")]
        if number:
            items.append(Relation(f"n{(number - 1) // 6}", "contains", name))
        if number % 2:
            items.append(Relation(name, "depends_on", f"n{chance.randrange(number)}"))
    return items


def _drive(root: Path, columns: int, rows: int, rounds: int) -> dict[str, list[float]]:
    with Terminal(KHTUI, root, (columns, rows)) as ide:
        ide.until_quiet(4)
        ide.press("\x1b[19~").until_quiet(3)
        times: dict[str, list[float]] = {name: [] for name in _SCRIPT}
        for _ in range(rounds):
            for name, keys in _SCRIPT.items():
                times[name] += filter(
                    None, [ide.press(k).until_quiet(_QUIET_SECONDS) for k in keys]
                )
        return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=2000)
    parser.add_argument("--size", default="160x48")
    parser.add_argument("--rounds", type=int, default=4)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ScriptedServer(in_order(Step())) as server:
        os.environ.update(server.environ)  # without a model, the IDE starts with a dialog
        os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
        location = create_project(Path(folder, "tree"))
        with Workspace(location) as workspace:
            with workspace.project.part(GraphStore).editing() as graph:
                for item in _items(options.nodes):
                    graph.put(item.key, item)
            call, turns = Call(workspace.project, Caller.PERSON, Settings(), os.environ), []
            for number in range(10, 30):
                start = time.perf_counter()
                relevant(call, f"feature {number} hangs", target=None, depth=2, paths=["ring.h"])
                turns.append((time.perf_counter() - start) * 1000)
        try:
            columns, rows = map(int, options.size.split("x"))
            times = _drive(location.root, columns, rows, options.rounds)
        finally:
            Client(location, person=False).stop()
    every = [each for group in times.values() for each in group]
    for name, group in (times | {"all keys": every, "selection for a turn": turns}).items():
        print(f"{name:22} median {statistics.median(group):5.1f} ms, worst {max(group):5.1f} ms")
    print(f"{sum(each <= 50 for each in every)} of {len(every)} key presses within 50 ms")


if __name__ == "__main__":
    main()
