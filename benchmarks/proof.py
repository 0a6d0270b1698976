"""Trials and sweeps on real fixes: python -m benchmarks.proof trials|sweep TREE FOLDER [NAME...]

FOLDER holds NAME.patch files of fixes that TREE's HEAD already has. Each is undone to give the
base, and L4 judges the fix against that. For `trials`, NAME.c is the fix's trial, and
NAME.wrong.diff a wrong fix, as a diff on top of the right one. The work tree is not touched.

benchmarks/trials/ lists the sampled fixes by repository and blob: index.tsv for trials, which are
beside it and are model-written, and sweep.tsv for the sweep.
"""

import argparse
import os
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from khtui.core.call import Call, Caller
from khtui.core.location import locate
from khtui.kernel.git import Git, GitError
from khtui.settings.guest import GuestSettings
from khtui.settings.schema import Settings
from khtui.verify.pyramid import verify_trees
from khtui.verify.report import Report
from khtui.workspace import Workspace


def patched(git: Git, tree: str, patch: Path, *options: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git.run("read-tree", tree, env=index)
        git.run("apply", "--cached", *options, str(patch), env=index)
        return git.line("write-tree", env=index)


def outcome(report: Report) -> tuple[str, str]:
    tried = report.reproduction
    if report.verdict == "fail":
        return "fails", report.findings[0].message
    if report.verdict == "incomplete":
        return "incomplete", report.gaps[0]
    if not (tried and tried.proves):
        return "not shown", tried.render() if tried else ""
    return ("needs a look", tried.look) if tried.look else ("proved", tried.before.symptom)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("trials", "sweep"))
    parser.add_argument("tree", type=Path)
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("names", nargs="*")
    parser.add_argument("--repeats", type=int, default=GuestSettings().repeats)
    parser.add_argument("--verbose", action="store_true", help="print each report")
    options = parser.parse_args()
    call = Call(Workspace(locate(options.tree)).project, Caller.PERSON, Settings(), os.environ)
    git, tally, seconds = call.part(Git), Counter[str](), []
    fixed = git.resolve("HEAD")

    def judge(label: str, base: str, tree: str, guest: GuestSettings) -> str:
        report = verify_trees(call, base, tree, ["L4"], (), guest)
        word, detail = outcome(report)
        print(f"{label}\t{report.seconds:.0f} s\t{word}\t{detail[:300]}", flush=True)
        print(report.render() + "\n" if options.verbose else "", end="", flush=True)
        if tree == fixed and not report.remembered:
            seconds.append(report.seconds)
        return word

    for name in options.names or sorted(file.stem for file in options.folder.glob("*.patch")):
        trial, wrong = options.folder / f"{name}.c", options.folder / f"{name}.wrong.diff"
        if options.what == "trials" and not trial.exists():
            tally["no trial"] += 1
            continue
        text = trial.read_text() if options.what == "trials" else ""
        guest = GuestSettings(trial=text, sweep=not text, repeats=options.repeats)
        try:
            base = patched(git, fixed, options.folder / f"{name}.patch", "--reverse")
            tally[word := judge(name, base, fixed, guest)] += 1
            if text and wrong.exists() and word in ("proved", "needs a look"):
                tally[
                    f"wrong fix {judge(wrong.name, base, patched(git, fixed, wrong), guest)}"
                ] += 1
        except GitError as error:
            print(f"{name}\tdoes not apply\t{error}", flush=True)
            tally["does not apply"] += 1
    print(dict(tally), f"median {statistics.median(seconds or [0]):.0f} s")


if __name__ == "__main__":
    main()
