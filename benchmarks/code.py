"""The code graph's speed beside gtags, cscope and ripgrep: `python -m benchmarks.code TREE WORK`.

WORK is a folder outside the tree, for khtui's cache and the peers' databases. A file of the tree
is edited and put back.
"""

import argparse
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from khtui.code.results import Page
from khtui.core.location import locate
from khtui.service.client import Client

KHTUI = [sys.executable, "-P", "-m", "khtui"]
HOT_NAMES = ["kfree", "mutex_lock", "printk", "memcpy", "ARRAY_SIZE", "spin_lock"]
VARIABLE_NAMES = ["dev", "ret", "i", "data", "size", "flags", "name", "type", "len", "val"]


def timed(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def run(command: list[str], tree: Path, **environ: str) -> None:
    quiet = subprocess.DEVNULL
    subprocess.run(
        command, cwd=tree, env=os.environ | environ, stdout=quiet, stderr=quiet, stdin=quiet
    )


def memory_of(argument: Path) -> int:
    """The resident memory, together, of the other processes that have this argument."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            words = (process / "cmdline").read_bytes().split(b"\0")
            if bytes(argument) in words and b"benchmarks.code" not in words:
                total += int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    return total


def build(name: str, command: list[str], tree: Path, folder: Path, marker: Path) -> float:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    peaks, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.25):
            peaks.append(memory_of(marker))

    threading.Thread(target=watch).start()
    seconds = timed(run, command, tree)
    done.set()
    size = sum(each.stat().st_size for each in folder.rglob("*") if each.is_file())
    memory = max(peaks)
    print(f"{name}: {seconds:.1f} s, {memory / 1e6:.0f} MB of memory, {size / 1e6:.0f} MB on disk")
    return seconds


def random_names(tree: Path, sources: list[str], count: int, seed: int) -> list[str]:
    """Names as a reader meets them: a random call in a random file, so often common ones."""
    chance, names = random.Random(seed), dict.fromkeys(HOT_NAMES)
    while len(names) < count:
        text = (tree / chance.choice(sources)).read_text(errors="replace")
        if called := re.findall(r"\b([a-z_]+_\w+)\(", text):
            names[chance.choice(called)] = None
    return list(names)


def spread(label: str, seconds: dict[str, float]) -> None:
    worst = max(seconds, key=seconds.__getitem__)
    median = statistics.median(seconds.values())
    print(f"{label}: median {median * 1e3:.0f} ms, worst {seconds[worst] * 1e3:.0f} ms ({worst})")


def edit_delay(client: Client, file: Path, number: int) -> float:
    original = file.read_bytes()
    name = f"just_written_{number}"
    try:
        file.write_bytes(original + f"void {name}(void) {{}}\n".encode())
        start = time.perf_counter()
        while not client.call("code_definition", Page, name=name).results:
            pass
        return time.perf_counter() - start
    finally:
        file.write_bytes(original)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--peers", default="gtags", help="of gtags and cscope, with commas")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    tree, work = options.tree.resolve(), options.work.resolve()
    os.environ["XDG_CACHE_HOME"] = str(work / "cache")
    sources = subprocess.check_output(["git", "ls-files", "*.[ch]"], cwd=tree, text=True).split()
    work.mkdir(parents=True, exist_ok=True)
    (work / "files").write_text("\n".join(sources) + "\n")
    search = ["rg", "--no-ignore", "-nw"]
    run([*KHTUI, "stop"], tree)
    run([*search, "warm_the_page_cache"], tree)

    ours = build("khtui index", [*KHTUI, "index"], tree, work / "cache", tree)
    print(f"  then the index for search: {timed(run, [*KHTUI, 'index', '--text'], tree):.1f} s")
    peers = {
        "gtags": ["gtags", "-f", f"{work}/files", f"{work}/gtags"],
        "cscope": ["cscope", "-bqk", "-i", f"{work}/files", "-f", f"{work}/cscope/cscope.out"],
    }
    for peer in filter(None, options.peers.split(",")):
        theirs = build(peer, peers[peer], tree, work / peer, work / "files")
        print(f"  {theirs / ours:.1f} times as long as khtui")

    client = Client(locate(tree), person=False)
    code = [path for path in sources if path.endswith(".c")]
    names = random_names(tree, code, 330, options.seed)
    for operation, some in (
        ("code_definition", names[:150]),
        ("dependency_find_callers", names[150:300]),
    ):
        some = list(dict.fromkeys(HOT_NAMES + some))
        spread(operation, {name: timed(client.call, operation, Page, name=name) for name in some})
    for operation in ("dependency_find_callers", "code_references"):
        ask = partial(timed, client.call, operation, Page)
        for label, some in (("function", HOT_NAMES), ("variable", VARIABLE_NAMES)):
            spread(f"{operation} of a common {label}", {name: ask(name=name) for name in some})
    commands = {
        "khtui code def": [*KHTUI, "code", "def"],
        "khtui code callers": [*KHTUI, "code", "callers"],
        "rg -w": search,
        "global -rx": ["global", "-rx"],
        "cscope -L3": ["cscope", "-dqk", "-f", f"{work}/cscope/cscope.out", "-L3"],
    }
    gtags = {"GTAGSROOT": str(tree), "GTAGSDBPATH": f"{work}/gtags"}
    for label, command in commands.items():
        peer = {"global": "gtags", "cscope": "cscope"}.get(command[0], "")
        if peer in ("", *options.peers.split(",")):
            some = names[300:315] if "def" in command else names[315:]
            spread(label, {name: timed(run, [*command, name], tree, **gtags) for name in some})
    edited = random.Random(options.seed).sample(code, 10)
    spread("an edit shows", {p: edit_delay(client, tree / p, n) for n, p in enumerate(edited)})
    print(f"service: {memory_of(tree) / 1e6:.0f} MB")
    client.stop()


if __name__ == "__main__":
    main()
