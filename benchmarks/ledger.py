"""A large ledger's speed, and its survival of kill -9: `python -m benchmarks.ledger`.

The peer is `git log` on a history with as many commits, where such a record would otherwise live.
"""

import argparse
import asyncio
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.code import KHTUI, run, timed
from khtui.core.location import locate
from khtui.demo.server import ScriptedServer, in_order
from khtui.ledger.store import Filter, Ledger
from khtui.service.local import LocalClient
from khtui.tui.app import KhtuiApp
from khtui.tui.selfcheck import until, until_shown
from khtui.workspace import Workspace

WRITER = """
from khtui.core.location import locate
from khtui.core.project import Project
from khtui.ledger.store import Ledger
ledger = Project(locate()).part(Ledger)
while True:
    print(ledger.append("kill", "try", diff="x" * 50_000).id, flush=True)
"""


def fill(folder: Path, ledger: Ledger, count: int) -> None:
    history = []
    with ledger.step() as (_, append):
        for number in range(count):
            path, title = f"d{number % 50}/f{number % 997 if number else 'irst'}.c", f"fix {number}"
            verdict = "pass" if number % 3 else "fail"
            append("attempt", title, verdict, files=[path], marks={"L1": "pass"}, diff="+x\n" * 300)
            history.append(
                f"commit refs/heads/main\ncommitter a <a@example.org> {number} +0000\n"
                f"data {len(title)}\n{title}\nM 100644 inline {path}\ndata 2\nx\n\n"
            )
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=folder, input="".join(history).encode(), check=True
    )


async def open_pane(workspace: Workspace, newest: str) -> float:
    with ScriptedServer(in_order()) as server:
        app = KhtuiApp(LocalClient(workspace, {**os.environ, **server.environ}))
        async with app.run_test(size=(80, 24)) as pilot:
            await until(pilot, lambda: bool(app.session), "the session")
            start = time.perf_counter()
            await pilot.press("f5")
            await until_shown(pilot, newest)
            return time.perf_counter() - start


def kill_writers(folder: Path, ledger: Ledger, kills: int) -> None:
    acknowledged, dice = set(), random.Random(1)
    for _ in range(kills):
        with subprocess.Popen(
            [sys.executable, "-c", WRITER], cwd=folder, stdout=subprocess.PIPE
        ) as writer:
            acknowledged.add(int(writer.stdout.readline()))
            time.sleep(dice.uniform(0, 0.03))
            writer.kill()
            acknowledged.update(map(int, writer.stdout.read().split()))
    kept = {entry.id for entry in ledger.entries(Filter(kind="kill")) if len(entry.diff) == 50_000}
    lost = len(acknowledged - kept)
    print(f"{kills} kills: {lost} of {len(acknowledged)} acknowledged entries lost")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=100_000)
    parser.add_argument("--kills", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run(["git", "init", "-qb", "main"], folder)
        with Workspace(locate(folder)) as workspace:
            ledger = workspace.project.part(Ledger)
            fill(folder, ledger, options.entries)
            first = timed(run, [*KHTUI, "ledger"], folder)
            print(f"first command, starting the service: {first * 1000:.0f} ms")
            queries = {
                "newest 50": ([], ["-50"]),
                "one file": (["--path", "d0/first.c"], ["--", "d0/first.c"]),
                "a word": (["--text", "fix 77777"], ["--grep=fix 77777"]),
            }
            for name, (ours, theirs) in queries.items():
                commands = ([*KHTUI, "ledger", *ours], ["git", "log", "--oneline", *theirs])
                a, b = (
                    statistics.median(timed(run, c, folder) for _ in range(3)) for c in commands
                )
                print(f"{name:10} khtui ledger {a * 1000:5.0f} ms, git log {b * 1000:5.0f} ms")
            seconds = asyncio.run(open_pane(workspace, f"fix {options.entries - 1}"))
            print(f"pane: {seconds * 1000:.0f} ms")
            print(f"export: {timed(run, [*KHTUI, 'ledger', 'export'], folder):.1f} s")
            run([*KHTUI, "stop"], folder)
            kill_writers(folder, ledger, options.kills)


if __name__ == "__main__":
    main()
