"""From "done" to the verdict, with and without checks ahead: `python -m benchmarks.verdict TREE`.

The model takes `--think` seconds over each reply. It makes one new edit to a random driver, and
then says that it is done. The edits are undone.
"""

import argparse
import os
import re
import time
from pathlib import Path
from statistics import median

from benchmarks.agent import sample_sources
from khtui.agent.records import SessionView
from khtui.core.location import locate
from khtui.demo.server import Body, ScriptedServer, Step, calling
from khtui.service.client import Client
from khtui.service.following import follow


def seconds_to_verdict(tree: Path, path: str, think: float, ahead: bool) -> tuple[float, str]:
    licence = re.search(r"^MODULE_LICENSE.*", (tree / path).read_text(), re.M)[0]
    mark = f'{licence}\nMODULE_INFO(measured, "{time.time_ns()}");'
    steps, said = [calling("edit_file", path=path, old=licence, new=mark), Step("Done.")], []

    def script(_request: Body) -> Step:
        time.sleep(think * (len(said) == 1))
        said.append(time.perf_counter())
        return steps[min(len(said), len(steps)) - 1]

    with ScriptedServer(script) as server:
        environ, flags = os.environ | server.environ, {"verify.ahead": ahead}
        client = Client(locate(tree), person=True, environ=environ, flags=flags)
        view = client.call("session_new", SessionView)
        client.call("session_send", object, session=view.id, text="Measure.")
        *_, stopped = follow(client, view)
        taken = time.perf_counter() - said[1]
        client.call("session_undo", object, session=view.id)
    return taken, stopped.outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--think", type=float, default=10)
    parser.add_argument("--files", type=int, default=7)
    options = parser.parse_args()
    tree = options.tree
    Client(locate(tree), person=True).call("context_graph_scan", object, text=True)
    drivers = [
        path
        for path in sample_sources(tree)
        if path.startswith("drivers/") and "\nMODULE_LICENSE" in (tree / path).read_text()
    ]
    seconds_to_verdict(tree, drivers.pop(), 0, ahead=False)  # makes the checkout and object trees
    times: dict[bool, list[float]] = {True: [], False: []}
    for number, path in enumerate(drivers[: 2 * options.files]):
        ahead = number % 2 == 0  # each on a file of its own, so that neither warms the other's
        taken, outcome = seconds_to_verdict(tree, path, options.think * ahead, ahead)
        times[ahead].append(taken)
        print(f"{path}: {taken:.2f} s, {outcome}{', checked ahead' * ahead}", flush=True)
    print(f"median: {median(times[True]):.2f} s checked ahead, {median(times[False]):.2f} s not")


if __name__ == "__main__":
    main()
