"""Your own model's reviews of real patches: `python -m benchmarks.review TREE ARCHIVE`.

ARCHIVE is a clone of linux-mailinglist-archives/linux-tip-commits.vger.kernel.org.0. A `buggy`
patch is one that a later commit there names in `Fixes:`; a `clean` one is a year older than the
archive's end, and none names it. Each is taken back out of TREE, in git's objects only, and
reviewed as a mail. A bug is found if a new finding is in a function that its fix changes. The model
and its key come from your khtui settings, and it may have seen these patches in training.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.upstream_mail import Upstream, patches_in
from khtui import api
from khtui.code.parsing.parse import definitions
from khtui.core.location import locate
from khtui.kernel.diffs import split_diff
from khtui.service.client import Client

_LONGEST_DIFF = 150
_LAST_CLEAN_YEAR = 2024


class Case(NamedTuple):
    patch: Upstream
    fix: Upstream | None
    base: str
    tree: str


def git(tree: Path, *arguments: str, stdin: str = "", index: str = "") -> str:
    command = ["env", *[f"GIT_INDEX_FILE={index}"] * bool(index), "git", *arguments]
    done = subprocess.run(
        command, cwd=tree, input=stdin, capture_output=True, text=True, check=True
    )
    return done.stdout


def taken_out(tree: Path, patch: Upstream, fix: Upstream | None) -> Case | None:
    trees = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            git(tree, "apply", "-R", "--check", stdin=(fix or patch).diff)  # most end here, quickly
            git(tree, "read-tree", "HEAD", index=(index := f"{folder}/index"))
            for each in (fix, patch):
                if each:
                    git(tree, "apply", "-R", "--cached", stdin=each.diff, index=index)
                trees.append(git(tree, "write-tree", index=index).strip())
        except subprocess.CalledProcessError:
            return None
    base = git(tree, "commit-tree", trees[1], "-p", "HEAD", "-m", "The base").strip()
    return Case(patch, fix, base, trees[0])


def cases(tree: Path, archive: Path, seed: int) -> dict[str, Iterator[Case]]:
    every = {patch.commit[:12]: patch for patch in patches_in(archive) if patch.commit}
    fixes = {
        name: p for p in every.values() for name in re.findall(r"(?m)^Fixes: (\w{12})", p.body)
    }
    small = [
        patch
        for _, patch in sorted(every.items())
        if patch.diff.count("\n") <= _LONGEST_DIFF
        and re.search(r"(?m)^\+\+\+ b/(arch/x86|kernel|lib|mm|drivers)/.*\.c$", patch.diff)
    ]
    random.Random(seed).shuffle(small)
    fixed = {every[n].subject for n in fixes.keys() & every.keys()}
    buggy = ((p, fixes[p.commit[:12]]) for p in small if p.commit[:12] in fixes)
    clean = (
        (p, None)
        for p in small
        if p.subject not in fixed and int(re.findall(r"\d{4}", p.date)[0]) <= _LAST_CLEAN_YEAR
    )
    return {
        kind: filter(None, (taken_out(tree, *pair) for pair in pairs))
        for kind, pairs in (("buggy", buggy), ("clean", clean))
    }


def mended_functions(tree: Path, case: Case) -> set[tuple[str, str]]:
    found = set()
    for file in split_diff(git(tree, "diff", "-U0", case.tree, "HEAD")):
        content = git(tree, "show", f"{case.tree}:{file.old_path}") if file.old_path else ""
        spans = definitions(content.encode(), file.path)
        for hunk in file.hunks:
            names = [d.name for d in spans if d.start_line <= hunk.old_start <= d.end_line]
            found.add((file.path, next(iter(names), "")))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--count", type=int, default=10, help="of each kind")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-model", dest="model", action="store_false")
    options = parser.parse_args()
    tree, totals = options.tree, Counter[tuple[str, str]]()
    if git(tree, "status", "--porcelain"):
        sys.exit(f"{tree} has uncommitted changes or new files.")
    drawn = cases(tree, options.archive, options.seed)
    chosen = [
        case for each in drawn.values() for _, case in zip(range(options.count), each, strict=False)
    ]
    random.Random(options.seed).shuffle(chosen)  # so that a person who plays the model cannot tell
    client = Client(locate(tree), person=False)
    for case in chosen:
        began, mail = time.monotonic(), case.patch.as_mail(git(tree, "diff", case.base, case.tree))
        review = client.invoke(api.review_patches, text=mail, base=case.base, model=options.model)
        places = {(each.path, each.function) for each in review.findings if each.counts}
        if case.fix:
            score = "found" if places & mended_functions(tree, case) else "missed"
        else:
            score = "false alarm" if places else "quiet"
        kind, seconds = "buggy" if case.fix else "clean", round(time.monotonic() - began)
        totals[kind, score] += 1
        print(
            case.patch.commit[:12],
            kind,
            score,
            review.verdict,
            seconds,
            case.patch.subject,
            sep="\t",
            flush=True,
        )
    print(
        *(f"{kind}, {score}: {count}" for (kind, score), count in sorted(totals.items())), sep="\n"
    )


if __name__ == "__main__":
    main()
