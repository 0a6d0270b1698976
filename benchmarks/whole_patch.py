"""Bindings and documents: `python -m benchmarks.whole_patch TREE [ARCHIVE…]`.

TREE is a clean git checkout of Linux, which this resets freely. With archives of mailing lists, it
verifies real patches: those that the tree holds, so that they were accepted, each undone and then
made again. Without, it times one more edit beside the tree's own make target.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.upstream_mail import Upstream, patches_in

KINDS = {
    "device trees": r"Documentation/devicetree/bindings/.*\.yaml|arch/.*\.dts[io]?",
    "documents": r"Documentation/(?!devicetree)(.*\.rst|ABI/.*)",
}
_BINDING, _PAGE = (
    "Documentation/devicetree/bindings/hwmon/lm75.yaml",
    "Documentation/hwmon/lm75.rst",
)
# The file, the words that get longer with each edit, and the narrowest target that checks it.
EDITS = {
    "binding": (_BINDING, "\ntitle: ", ["dt_binding_check", "DT_SCHEMA_FILES=hwmon/lm75.yaml"]),
    "page": (_PAGE, "\nDescription\n-----------\n\n", ["htmldocs", "SPHINXDIRS=hwmon"]),
}


def git(tree: Path, *arguments: str, stdin: str = "") -> bool:
    done = subprocess.run(["git", *arguments], cwd=tree, input=stdin.encode(), capture_output=True)
    return not done.returncode


def verify(tree: Path) -> dict:
    command = [sys.executable, "-m", "khtui", "verify", "--json"]
    return json.loads(subprocess.run(command, cwd=tree, capture_output=True).stdout)


def accepted(tree: Path, patches: list[Upstream], kind: str, count: int) -> list[Upstream]:
    """A seeded sample. Each touches a file of this kind, and otherwise only MAINTAINERS."""
    chosen: dict[str, Upstream] = {}
    for patch in patches:
        paths = set(re.findall(r"(?m)^diff --git a/(\S+)", patch.diff)) - {"MAINTAINERS"}
        is_of_kind = paths and all(re.fullmatch(KINDS[kind], path) for path in paths)
        if (
            is_of_kind
            and len(chosen) < count
            and git(tree, "apply", "-R", "--check", stdin=patch.diff)
        ):
            chosen.setdefault(patch.subject, patch)
    return list(chosen.values())


def try_real_patches(tree: Path, archives: list[Path], count: int, seed: int) -> None:
    is_likely = re.compile(r"(?i)dt-bind|dts|doc|abi").search
    patches = [patch for archive in archives for patch in patches_in(archive, is_likely)]
    random.Random(seed).shuffle(patches)
    for kind in KINDS:
        verdicts = Counter[str]()
        for patch in accepted(tree, patches, kind, count):
            git(tree, "apply", "-R", "--index", stdin=patch.diff)
            git(tree, "-c", "user.name=b", "-c", "user.email=b@example.org", "commit", "-m", "Undo")
            git(tree, "apply", "--index", stdin=patch.diff)
            report = verify(tree)
            git(tree, "reset", "--hard", "HEAD~")
            verdicts[report["verdict"]] += 1
            failing = [f"{f['tool']}: {f['message']}" for f in report["findings"] if f["fails"]]
            row = (
                report["verdict"],
                report["seconds"],
                patch.subject,
                *failing[:2],
                *report["gaps"],
            )
            print(*row, sep="\t", flush=True)
        print(f"{kind}: {dict(verdicts)}", flush=True)


def time_edits(tree: Path, rounds: int) -> None:
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for name, (path, anchor, target) in EDITS.items():
        seconds: dict[str, list[float]] = {"khtui": [], "make": []}
        with tempfile.TemporaryDirectory() as objects:
            for _ in range(rounds + 1):  # the first warms both
                text = (tree / path).read_text()
                (tree / path).write_text(
                    text.replace(anchor, f"{anchor}Q{random.randrange(99)} ", 1)
                )
                started = time.monotonic()
                assert (report := verify(tree))["verdict"] == "pass", report
                middle = time.monotonic()
                make = ["make", f"-j{os.cpu_count()}", f"O={objects}", *target]
                subprocess.run(make, cwd=tree, env=env, check=True, capture_output=True)
                seconds["khtui"].append(middle - started)
                seconds["make"].append(time.monotonic() - middle)
        git(tree, "checkout", "--", path)
        ours, theirs = (statistics.median(each[1:]) for each in seconds.values())
        first = " and ".join(f"{each[0]:.0f} s" for each in seconds.values())
        print(f"{name}: {ours:.1f} s, make {theirs:.1f} s: {ours / theirs:.2f} (at first {first})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("archives", type=Path, nargs="*")
    parser.add_argument("--count", type=int, default=20, help="patches of each kind")
    parser.add_argument("--seed", type=int, default=1)
    asked = parser.parse_args()
    if asked.archives:
        try_real_patches(asked.tree, asked.archives, asked.count, asked.seed)
    else:
        time_edits(asked.tree, 3)


if __name__ == "__main__":
    main()
