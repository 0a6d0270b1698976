"""Claiming and finishing with many tasks stored: `python -m benchmarks.pipeline`."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from khtui.demo.story import create_project
from khtui.pipeline.board import Board
from khtui.pipeline.model import Visit
from khtui.service.client import Client
from khtui.workspace import Workspace

SAMPLES = 200


def measure(folder: Path, stored: int) -> None:
    client = Client(location := create_project(folder / str(stored)), person=True)
    roles = {"a": {"external": True}, "b": {"external": True}}
    client.call("pipeline_define", object, id="p", folder=".", roles=roles, chain=list(roles))
    with Workspace(location) as workspace, workspace.project.store.transaction():
        board = workspace.project.part(Board)
        for number in range(stored):
            state = "finished" if number % 10 else "open"
            board.add(
                Visit(
                    pipeline_id="p",
                    role="a",
                    stage="a",
                    state=state,
                    title=f"Task {number}",
                    base="HEAD",
                )
            )
    client.call("pipeline_deploy", object, pipeline_id="p")
    times: dict[str, list[float]] = {}
    for task_id in range(1, SAMPLES * 10, 10):
        calls = {"claim": {"task_id": task_id}, "done": {"task_id": task_id, "result": "ok"}}
        for name, arguments in (calls | ({"status": {}} if task_id % 200 == 1 else {})).items():
            start = time.perf_counter()
            client.send(f"pipeline_{name}", **arguments)
            times.setdefault(name, []).append((time.perf_counter() - start) * 1000)
    client.stop()
    for name, each in times.items():
        middle, high = statistics.median(each), statistics.quantiles(each, n=20)[-1]
        print(
            f"{stored:>9,} stored  {name:7} median {middle:5.1f} ms, 95th percentile {high:5.1f} ms"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.environ["XDG_CACHE_HOME"] = name
        for count in (10_000, 100_000):
            measure(Path(name), count)
