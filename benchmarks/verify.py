"""Verifying a driver in a new clone and after each edit, against the same tools by hand.

    python -m benchmarks.verify TREE [--file drivers/char/misc.c]

It works in two clones of TREE, with an empty cache. The file must be one that defconfig builds.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KHTUI = [sys.executable, "-P", "-m", "khtui"]
# One fault for each of checkpatch, sparse, Coccinelle and the compiler.
EDIT = """
static int __maybe_unused benchmark_probe(__le32 raw, int *count)
{
	int spare;

	kfree(count);
	if(*count)
		return %d;
	return raw;
}
"""


def timed(command: list[str] | str, cwd: Path) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(
        command,
        cwd=cwd,
        shell=isinstance(command, str),
        capture_output=True,
        text=True,
        check=False,
    )
    return time.perf_counter() - start, done.stdout + done.stderr * isinstance(command, str)


def by_hand(tree: Path, objects: str, path: str) -> tuple[float, set[int]]:
    """The time, and the lines of the file that any tool complains of."""
    make = f"make -s O={objects}"
    includes = "-Iarch/x86/include -Iinclude -Iarch/x86/include/uapi -Iinclude/uapi"
    seconds, output = timed(
        "git diff | scripts/checkpatch.pl --strict --no-signoff --terse --showfile -; "
        f"{make} W=1 C=1 CONFIG_WERROR= {path[:-1]}o; "
        f"C=2 MODE=report srctree=. LINUXINCLUDE='{includes}' scripts/coccicheck {path}",
        tree,
    )
    return seconds, {int(line) for line in re.findall(rf"{re.escape(path)}:(\d+):", output)}


def edit(file: Path, original: str) -> None:
    file.write_text(original + EDIT % (time.time_ns() % 10**9))


def megabytes(folder: Path) -> int:
    return int(subprocess.check_output(["du", "-sm", folder]).split()[0])


def compare(work: Path, options: argparse.Namespace) -> None:
    first, second = work / "first", work / "second"
    original = (first / options.file).read_text()
    verify, make = [*KHTUI, "verify", "--json"], f"make -s -j$(nproc) O={work}/objects W=1"

    edit(first / options.file, original)
    prepared = timed(f"{make} CONFIG_WERROR= defconfig prepare", first)[0]
    cold_hand = prepared + by_hand(first, f"{work}/objects", options.file)[0]
    print(f"by hand, from nothing  {cold_hand:6.2f} s")
    size = 0
    for name, tree in (("first clone", first), ("second clone", second)):
        edit(tree / options.file, original)
        seconds = timed(verify, tree)[0]
        size, before = megabytes(work / "cache"), size
        print(f"{name:22} {seconds:6.2f} s  ratio {seconds / cold_hand:.2f}, {size - before} MB")

    times = []
    for _ in range(options.runs + 1):
        edit(first / options.file, original)
        seconds, output = timed(verify, first)
        times.append(seconds)
    unchanged = statistics.median(timed(verify, first)[0] for _ in range(options.runs))
    hand, hand_lines = by_hand(first, f"{work}/objects", options.file)
    ours = {finding["line"] for finding in json.loads(output)["findings"]}
    theirs = {line for line in hand_lines if line > original.count("\n")}
    again = statistics.median(times[1:])
    print(f"by hand, one more edit {hand:6.2f} s  findings on lines {sorted(theirs)}")
    print(f"the second edit        {times[0]:6.2f} s  ratio {times[0] / hand:.2f}")
    print(f"each edit after it     {again:6.2f} s  ratio {again / hand:.2f}, lines {sorted(ours)}")
    print(f"unchanged              {unchanged:6.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--file", default="drivers/char/misc.c")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        os.environ["XDG_CACHE_HOME"] = f"{work}/cache"
        clones = [Path(work, name) for name in ("first", "second")]
        for clone in clones:
            subprocess.run(["git", "clone", "-qs", options.tree, clone], check=True)
        os.sync()
        try:
            compare(Path(work), options)
        finally:
            for clone in clones:
                timed([*KHTUI, "stop"], clone)


if __name__ == "__main__":
    main()
