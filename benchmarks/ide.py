"""The IDE's figures beside their targets: `python -m benchmarks.ide TREE`.

The real IDE runs on a 160x48 pseudo-terminal. A clone of TREE gives the first frame, is
indexed from cold and is built; the rest happens in a throw-away project. CPU and memory are
the IDE's and the service's together.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import first_frame
from benchmarks.ide_scene import LAST, SIZE, Scene, long_session, prose, write_change, write_log
from benchmarks.terminal import FIRST_FRAME, Terminal
from khtui import api
from khtui.core.location import Location, locate
from khtui.demo.server import ScriptedServer, Step, in_order
from khtui.demo.story import create_project

_F3, _F4, _CLEAR = "\x1bOR", "\x1bOS", "\x15"
_KEYS = [chr(0x400 + number) for number in range(100)]
"""Letters that nothing else draws, so each one's arrival is its key's paint."""
_QUIET_SECONDS = 0.5
_IDLE_SECONDS, _STREAM_SECONDS = 5, 3
_WORDS_A_SECOND = 50
_BUILD = """
for cpu in $(seq $(nproc)); do
	while cc -O2 -c ring.c -o /dev/null; do
		seq -f "  CC      ring$cpu-$((n += 1))-%g.o" {lines}
	done &
done
wait
"""


def report(name: str, value: float, unit: str, target: float | None = None) -> None:
    verdict = "" if target is None else f"target {target:g}, {('MISSED', 'met')[value <= target]}"
    print(f"{name:56}{value:8.1f} {unit:6}{verdict}", flush=True)


def type_keys(name: str, terminal: Terminal, still_busy: Callable[[], object]) -> None:
    """Only the keys that were typed while the work went on count."""
    times: list[float] = []
    for start in range(0, len(_KEYS), 20):
        batch = []
        for key in _KEYS[start : start + 20]:
            batch.append(terminal.press(key).until(key))
            terminal.bytes_during(0.05)
        terminal.press(_CLEAR).bytes_during(0.1)
        if not still_busy():
            break
        times += batch
    if times:
        report(f"key to paint, p95, {name}", statistics.quantiles(times, n=20)[-1], "ms", 30)
    else:
        print(f"key to paint, {name}: not measured, as the work ended too soon")


def open_and_resize(name: str, scene: Scene, show: Callable[[], float]) -> None:
    report(f"{name}: open", show(), "ms", 300)
    scene.terminal.until_quiet(_QUIET_SECONDS)
    sizes = ((200, 60), (130, 40), SIZE)
    worst = max(scene.terminal.resize(*size).until_quiet(_QUIET_SECONDS) for size in sizes)
    report(f"{name}: resize, worst of {len(sizes)}", worst, "ms", 300)
    report(f"{name}: peak memory", scene.peak_megabytes(), "MB")


def settled(scene: Scene) -> Terminal:
    """Wait until the IDE has connected, and the service has warmed up."""
    scene.terminal.until(" tokens")
    scene.client.invoke(api.agent_warm_up)
    scene.terminal.until_quiet(_QUIET_SECONDS)
    return scene.terminal


def idle(project: Location) -> None:
    with Scene(project) as scene:
        terminal = settled(scene)
        terminal.bytes_during(1)
        before = scene.cpu_seconds()
        report(f"idle: sent in {_IDLE_SECONDS} s", terminal.bytes_during(_IDLE_SECONDS), "bytes", 0)
        report(
            "idle: share of a core", (scene.cpu_seconds() - before) / _IDLE_SECONDS * 100, "%", 1
        )
        report("idle: peak memory", scene.peak_megabytes(), "MB")


def indexing(tree: Location) -> None:
    with Scene(tree) as scene:
        scene.terminal.until(" tokens")
        scene.wait_for_job("index", 5)
        type_keys("indexing the tree", scene.terminal, lambda: scene.running("index"))


def kernel_build(tree: Location) -> None:
    """A change to a header that much of the kernel includes, with the verify pane in view."""
    with Scene(tree) as scene:
        scene.client.invoke(api.context_graph_scan, text=True)
        terminal = settled(scene)
        terminal.press(_F4).until_quiet(_QUIET_SECONDS)
        terminal.press("\x1b").until_quiet(_QUIET_SECONDS)
        with (tree.root / "include/linux/list.h").open("a") as header:
            header.write("#define LIST_BENCHMARKED 1\n")
        with scene.verifying(["L3"]):
            scene.wait_for_process("cc1", "__KERNEL__")
            type_keys("building the kernel", terminal, lambda: scene.running("verify"))


def streaming(project: Location, scale: int) -> None:
    rate = _WORDS_A_SECOND * scale
    reply = Step("".join(map(prose, range(rate * 2))), chunk_seconds=1 / rate)
    with ScriptedServer(in_order(reply)) as server:
        os.environ.update(server.environ)
        with Scene(project, long_session(project, 40)) as scene:  # a full screen, which scrolls
            terminal = settled(scene)
            terminal.press("Go\r")
            while not server.requests and scene.wait_for_job("agent"):
                terminal.bytes_during(0.1)
            name = f"streaming {rate} words a second"
            type_keys(name, terminal, lambda: scene.running("agent"))
            sent = terminal.bytes_during(_STREAM_SECONDS) / _STREAM_SECONDS / 1000
            report(f"{name}: sent", sent, "KB/s", 30)


def building(project: Location, scale: int) -> None:
    with Scene(project) as scene:
        terminal = settled(scene)
        terminal.press(_F4).until_quiet(_QUIET_SECONDS)
        terminal.press("\x1b").until_quiet(_QUIET_SECONDS)
        with scene.building(_BUILD.format(lines=scale)):
            terminal.until("  CC  ")
            name = f"building on every CPU, log x{scale}"
            type_keys(name, terminal, lambda: scene.running("verify"))


def transcript(project: Location, scale: int) -> None:
    def since_the_first_frame() -> float:
        start = scene.terminal.until(FIRST_FRAME)
        return scene.terminal.until(LAST) - start

    with Scene(project, long_session(project, 5000 * scale)) as scene:
        open_and_resize(f"{5000 * scale:,}-message transcript", scene, since_the_first_frame)


def diff(project: Location, scale: int) -> None:
    with Scene(project) as scene:
        terminal = settled(scene)
        terminal.press(_F3).until_quiet(_QUIET_SECONDS)
        write_change(project.root, 20_000 * scale)
        name = f"{20_000 * scale:,}-line diff"
        open_and_resize(name, scene, lambda: terminal.press("w").until(LAST))


def build_log(project: Location, scale: int) -> None:
    with Scene(project) as scene:
        terminal = settled(scene)
        with scene.building("sleep 600") as job:
            terminal.until_quiet(1)
            write_log(log := project.state_dir / "logs" / f"{job.id}.log", 100 * scale)
            name = f"{100 * scale:,} MB build log"
            open_and_resize(name, scene, lambda: terminal.press(_F4).until(LAST))
            log.unlink()


_SCALED = {each.__name__: each for each in (streaming, building, transcript, diff, build_log)}
_PARTS = ("first_frame", "idle", "indexing", "kernel_build", *_SCALED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--usual", action="store_true", help="leave out the tenfold sizes")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    options = parser.parse_args()
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, ScriptedServer(in_order(Step())) as server:
        os.environ.update(server.environ, XDG_CONFIG_HOME=f"{folder}/config")
        os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
        subprocess.run(["git", "clone", "-qs", options.tree, f"{folder}/linux"], check=True)
        tree = locate(Path(folder, "linux"))
        if "first_frame" in options.only:
            empty, first, _ = first_frame.measure(tree.root, 5)
            report(
                f"first frame, {first:.0f} ms to an empty app's {empty:.0f}", first / empty, "x", 2
            )
        if "idle" in options.only:
            idle(create_project(Path(folder, "idle")))
        if "indexing" in options.only:
            os.environ["XDG_CACHE_HOME"] = f"{folder}/cold-cache"
            indexing(tree)
        if "kernel_build" in options.only:
            kernel_build(tree)
        for scale in (1,) if options.usual else (1, 10):
            for name in filter(_SCALED.__contains__, options.only):
                os.environ["XDG_CONFIG_HOME"] = f"{folder}/config-{name}{scale}"  # no saved layout
                _SCALED[name](create_project(Path(folder, f"{name}{scale}")), scale)
    print(f"took {time.monotonic() - started:.0f} s, at a load of {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
