"""Verification on planted faults, and on a seeded sample of upstream fixes.

    python -m benchmarks.verify_cases TREE faults FOLDER
    python -m benchmarks.verify_cases TREE upstream FOLDER --count 60

FOLDER holds diffs and an index.tsv: `file` and `level` for faults; `file`, `applies` and `fixes`
for upstream patches. TREE must be clean; each case is applied to it and then taken out again.
"""

import argparse
import csv
import json
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def git(tree: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=tree, text=True).strip()


@contextmanager
def applied(tree: Path, patch: Path, *flags: str, reverse: bool = False) -> Iterator[None]:
    forth, back = (["-R"], []) if reverse else ([], ["-R"])
    git(tree, "apply", "--whitespace=nowarn", *flags, *forth, str(patch))
    try:
        yield
    finally:
        git(tree, "apply", "--whitespace=nowarn", *flags, *back, str(patch))


def verify(options: argparse.Namespace, *arguments: str) -> dict:
    command = [sys.executable, "-m", "khtui", "verify", "--json"]
    command += ["--budget", str(options.budget), *arguments]
    done = subprocess.run(command, cwd=options.tree, capture_output=True, text=True, check=False)
    result = json.loads(done.stdout)
    return sys.exit(result["error"]) if "error" in result else result


def describe(report: dict) -> str:
    failing = [finding for finding in report["findings"] if finding["fails"]]
    rows = [
        "{level} {tool} {path}:{line}: {message} [{configuration}]".format(**f) for f in failing
    ]
    rows += {f"{each['path']}: {each['reason']}" for each in report["not_compiled"]}
    return "".join(f"\n    {row[:260]}" for row in [*rows[:6], *report["gaps"][:3]])


def fault(options: argparse.Namespace, case: dict) -> dict:
    with applied(options.tree, options.folder / case["file"]):
        return verify(options, *(["--levels", "L4"] if case["level"] == "L4" else []))


def upstream(options: argparse.Namespace, case: dict) -> dict:
    """The tree already has the fix, so the base is the tree without it."""
    patch = options.folder / case["file"]
    with applied(options.tree, patch, "--cached", reverse=True):
        base = git(options.tree, "write-tree")
    return verify(options, "--base", base)


def sum_up(options: argparse.Namespace, results: list[tuple[dict, dict]]) -> None:
    def fails(report: dict, *levels: str) -> bool:
        return any(each["fails"] and each["level"] in levels for each in report["findings"])

    reports = [report for _, report in results]
    print(dict(Counter(report["verdict"] for report in reports)))
    if options.kind == "faults":
        caught = sum(fails(report, case["level"]) for case, report in results)
        print(f"{caught} of {len(results)} fail at their level")
        return
    lines = sum(report["changed_lines"] for report in reports)
    missed = sum(each["path"][-2:] != ".S" for report in reports for each in report["not_compiled"])
    if lines:
        print(f"{lines - missed} of {lines} changed C lines compiled ({1 - missed / lines:.1%})")
    print(f"{sum(fails(each, 'L2', 'L3') for each in reports)} of {len(reports)} fail L2 or L3")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("kind", choices=("faults", "upstream"))
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--count", type=int, default=60, help="the size of the upstream sample")
    parser.add_argument("--skip", type=int, default=0, help="leave out this many, as used before")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, nargs="+", help="these cases alone, counted from 1")
    parser.add_argument("--budget", type=float, default=900)
    parser.add_argument(
        "--results", type=Path, help="a folder of reports to add to and resume from"
    )
    options = parser.parse_args()
    with (options.folder / "index.tsv").open() as table:
        cases = list(csv.DictReader(table, delimiter="\t"))
    if options.kind == "upstream":
        cases = [case for case in cases if (case["applies"], case["fixes"]) == ("reverse", "yes")]
        random.Random(options.seed).shuffle(cases)
        cases = cases[options.skip :][: options.count]
    results = []
    for case in [cases[number - 1] for number in options.only] if options.only else cases:
        saved = options.results and options.results / f"{case['file']}.json"
        if saved and saved.exists():
            report = json.loads(saved.read_text())
        else:
            report = (fault if options.kind == "faults" else upstream)(options, case)
            if saved:
                saved.parent.mkdir(parents=True, exist_ok=True)
                saved.write_text(json.dumps(report))
        results.append((case, report))
        print(f"{case['file']} {report['verdict']} in {report['seconds']} s{describe(report)}")
    if len(results) > 1:
        sum_up(options, results)


if __name__ == "__main__":
    main()
