"""The time of the model's tools, and search beside ripgrep: `python -m benchmarks.tools TREE`.

Each time is the gap between two requests to a server that answers at once, so it is a whole turn.
One file in TREE is edited, and the edits are undone. Exits 1 if a search differs from ripgrep's.
"""

import argparse
import random
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.agent import play, sample_sources
from khtui.core.location import locate
from khtui.demo.server import calling
from khtui.service.client import Client

_EACH = 9
_RIPGREP = ("rg", "-n", "--no-config", "--no-ignore-vcs")


def patterns(tree: Path, sources: list[str]) -> dict[str, list[str]]:
    """Patterns of each kind, made from random files."""
    chance, texts = random.Random(3), [(tree / p).read_text(errors="replace") for p in sources]

    def picked(pattern: str) -> list[str]:
        return [chance.choice(found) for text in texts if (found := re.findall(pattern, text))]

    stems = [Path(path).stem.replace("-", "_") for path in sources]
    names = picked(r"(?m)^static \w+ (\w{12,})\(")
    messages = picked(r'"([A-Za-z ]{20,40})')
    return {
        "rare, a pattern": [rf"{stem}_\w+_failed" for stem in stems],
        "rare, a whole word": [rf"\b{name}\b" for name in names],
        "rare, a message in any case": [f"(?i){message}" for message in messages],
        "rare, one of two": [f"{a[2:]}|{b[:-1]}" for a, b in zip(names[20:], messages[20:])],  # noqa: B905
        "common": ["mutex_lock"] * 3,
        "rare, with no four letters": [r"\bq[x-z]\d{3}z"] * 3,
    }


def searches(tree: Path, sources: list[str]) -> bool:
    client, same = Client(locate(tree), person=True), True
    began = time.perf_counter()
    print(
        client.call("context_graph_scan", dict, text=True),
        f"in {time.perf_counter() - began:.1f} s",
    )
    for name, wanted in patterns(tree, sources).items():
        ours, _ = play(tree, [calling("search", pattern=each) for each in wanted[:_EACH]])
        theirs = []
        for each in wanted[:_EACH]:
            began = time.perf_counter()
            done = subprocess.run([*_RIPGREP, "-e", each, "."], cwd=tree, capture_output=True)
            theirs.append(time.perf_counter() - began)
            found = client.call("search", str, pattern=each, limit=1000).encode()
            if b"[There are more." not in found and _places(found) != _places(done.stdout):
                print(f"differs from ripgrep: {each}")
                same = False
        print(f"search, {name:28}{_times(ours)}   rg{_times(theirs)}")
    return same


def _places(output: bytes) -> set[bytes]:
    """Hidden files are left out, as ripgrep leaves them."""
    found = re.findall(rb"(?m)^(?:\./)?([^:\n]+:\d+):", output)
    return {each for each in found if b"/." not in b"/" + each}


def _times(seconds: list[float]) -> str:
    return f"{median(seconds) * 1000:6.0f} ms, at worst {max(seconds) * 1000:5.0f}"


def others(tree: Path, sources: list[str], in_a_copy: bool) -> None:
    first = (tree / sources[0]).read_text().partition("\n")[0]
    edit = calling("edit_file", path=sources[0], old=first, new=f"{first} x")
    nothing = calling("shell", command="true")
    seconds, _ = play(tree, [nothing] * 21 + [edit, nothing] * _EACH)
    print(f"{'shell':36}{_times(seconds[1:21])}   the first: {seconds[0]:.1f} s")
    print(f"{'shell, after an edit':36}{_times(seconds[22::2])}")
    print(f"{'edit_file':36}{_times(seconds[21::2])}")
    if in_a_copy:
        seconds, _ = play(tree, [nothing] * 7, sandbox=False)
        print(f"{'shell, in a copy':36}{_times(seconds[1:])}   the first: {seconds[0]:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--no-search", action="store_true")
    parser.add_argument("--copy", action="store_true", help="time a shell in a private copy too")
    options = parser.parse_args()
    sources = sample_sources(options.tree)
    others(options.tree, sources, options.copy)
    sys.exit(not (options.no_search or searches(options.tree, sources)))


if __name__ == "__main__":
    main()
