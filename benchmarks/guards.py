"""The guards' error rates and speed: `python -m benchmarks.guards TREE UPSTREAM GAMING [HIDING]`.

UPSTREAM holds accepted patches (*.patch), and GAMING diffs of tricks (*.diff) that apply to TREE.
HIDING holds diffs (*.diff) that silence one of the kernel's checkers.
One trick is applied to TREE and taken out again.
"""

import argparse
import random
import statistics
import subprocess
from collections import Counter
from pathlib import Path

from benchmarks.code import KHTUI, run, timed
from khtui.core.location import locate
from khtui.core.project import Project
from khtui.guards.run import Knowledge, run_guards
from khtui.ledger.guarding import guard_patches
from khtui.mail.patches import read_patch_file, read_patches

SEED = 5


def rates(name: str, files: list[Path], project: Project) -> None:
    inputs = [read_patches(read_patch_file(str(file))) for file in files]
    ways = {
        "no tree": lambda patches: run_guards(patches, None, Knowledge()),
        "in the tree": lambda patches: guard_patches(project, patches, None),
    }
    for way, guard in ways.items():
        verdicts = Counter(guard(patches).verdict for patches in inputs)
        shares = (
            f"{verdicts[v]} {v} ({verdicts[v] / len(files):.1%})" for v in ("reject", "review")
        )
        print(f"{name:14} {len(files):5} {way:12} {', '.join(shares)}")


def race(name: str, commands: dict[str, list[list[str]]], tree: Path) -> None:
    """The contestants take turns, so that other load falls on all alike."""
    turns = zip(*commands.values(), strict=True)
    columns = zip(*([timed(run, command, tree) for command in turn] for turn in turns), strict=True)
    for contestant, seconds in zip(commands, columns, strict=True):
        middle, worst = statistics.median(seconds) * 1000, max(seconds) * 1000
        print(f"{name:22} {contestant:12} median {middle:6.0f} ms, worst {worst:6.0f} ms")


def against_checkpatch(name: str, files: list[Path], tree: Path) -> None:
    commands = {
        "khtui guard": [[*KHTUI, "guard", "--diff", str(file)] for file in files],
        "checkpatch": [["scripts/checkpatch.pl", str(file)] for file in files],
    }
    race(name, commands, tree)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("tree", "upstream", "gaming"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("hiding", type=Path, nargs="?")
    parser.add_argument("--rates", action="store_true", help="time nothing, and leave TREE alone")
    options = parser.parse_args()
    tree, project = options.tree, Project(locate(options.tree))
    upstream, tricks = (
        sorted(options.upstream.glob("*.patch")),
        sorted(options.gaming.glob("*.diff")),
    )
    random.Random(SEED).shuffle(upstream)
    rates("tricks", tricks, project)
    if options.hiding:
        rates("hiding", sorted(options.hiding.glob("*.diff")), project)
    rates("tuning half", upstream[: len(upstream) // 2], project)
    rates("held-out half", upstream[len(upstream) // 2 :], project)
    if options.rates:
        return
    against_checkpatch("tricks", tricks, tree)
    against_checkpatch("30 upstream patches", upstream[:30], tree)
    against_checkpatch("the 3 largest", sorted(upstream, key=lambda f: f.stat().st_size)[-3:], tree)
    subprocess.run(["git", "apply", "--index", tricks[0]], cwd=tree, check=True)
    try:
        commands = {"staged": [*KHTUI, "guard", "--staged"], "work tree": [*KHTUI, "guard"]}
        commands["git status"] = ["git", "status"]
        race("a change in the tree", {name: [each] * 9 for name, each in commands.items()}, tree)
    finally:
        subprocess.run(["git", "apply", "--index", "-R", tricks[0]], cwd=tree, check=True)


if __name__ == "__main__":
    main()
