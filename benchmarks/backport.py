"""Real backports, beside git and patch: `python -m benchmarks.backport OLD NEW LOG ARCHIVE…`.

OLD is a clean git checkout of a point release, which this resets freely, and NEW the source of a
later one. LOG is the Debian changelog of NEW, whose subjects say which fixes came between them.
Each fix is taken as it was posted or merged upstream, from a list's ARCHIVE, and put on OLD alone.
A result is `equal` if NEW has the same changes.
"""

import argparse
import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from benchmarks.upstream_mail import patches_in

_KHTUI = (sys.executable, "-m", "khtui", "backport", "--no-model", "--no-verify", "--json", "-")
TOOLS = {
    "khtui": _KHTUI,
    "git am -3": ("git", "am", "-3", "-q"),
    "patch": ("patch", "-p1", "-s", "-f", "--no-backup-if-mismatch", "-r", "-"),
}


def git(tree: Path, *arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], cwd=tree, capture_output=True, check=False).stdout


def subjects_between(old: Path, changelog: Path) -> set[str]:
    numbers = re.findall(
        r"(?m)^(?:VERSION|PATCHLEVEL|SUBLEVEL) = (\d+)", (old / "Makefile").read_text()
    )
    since = changelog.read_text().partition(f"linux ({'.'.join(numbers)}-")[0]
    items = re.findall(r"(?m)^    - (.*(?:\n {6}\S.*)*)", since)
    return {
        re.sub(r"^\[[^\]]*\] | \(CVE-.*| \(Closes.*", "", " ".join(each.split())) for each in items
    }


def is_in(new: Path, old: Path, start: str, path: str) -> bool:
    """Whether merging the change to this file into NEW leaves that as it is."""
    mine, theirs = old / path, new / path
    if not (mine.exists() and theirs.exists()):
        return mine.exists() == theirs.exists()
    with tempfile.NamedTemporaryFile() as base:
        Path(base.name).write_bytes(git(old, "show", f"{start}:{path}"))
        if git(old, "merge-file", "-p", str(theirs), base.name, str(mine)) == theirs.read_bytes():
            return True
        # A later fix may have changed the next line, which git takes for a conflict.
        own, real = (
            git(old, "diff", "--no-index", "-U0", base.name, str(f)) for f in (mine, theirs)
        )
    return changed_lines(own) <= changed_lines(real)


def changed_lines(diff: bytes) -> Counter[tuple[bytes, bytes]]:
    """Each with the function that git names for it."""
    found, inside = Counter[tuple[bytes, bytes]](), None
    for line in diff.split(b"\n"):
        if line.startswith(b"@@"):
            inside = line.rpartition(b"@@")[2].partition(b"(")[0]
        elif inside is not None and line[1:].strip():
            found[inside, line] += 1
    return found


def outcome(tool: str, mail: bytes, old: Path, new: Path, keep: Path | None) -> tuple[str, float]:
    start, began = git(old, "rev-parse", "HEAD").decode().strip(), time.monotonic()
    done = subprocess.run(TOOLS[tool], cwd=old, input=mail, capture_output=True, check=False)
    seconds = time.monotonic() - began
    state = json.loads(done.stdout).get("state", "") if tool == "khtui" else ""
    if tool == "patch":
        git(old, "add", "-A")
    paths = git(old, "diff", "--cached", "--name-only", start).decode().splitlines()
    if done.returncode or not paths:
        result = "present" if state == "present" else "refused"
    else:
        result = "equal" if all(is_in(new, old, start, path) for path in paths) else "differs"
    if keep and result == "differs":
        keep.write_bytes(git(old, "diff", "--cached", start))
    if paths:
        git(old, "reset", "-q", "--hard", start)
    return result, seconds


@contextmanager
def only_its_files(old: Path, mail: bytes) -> Iterator[Path]:
    """All that git and patch can use. On the whole tree a failing `git am -3` takes long."""
    with tempfile.TemporaryDirectory() as name:
        for path in map(Path, re.findall(r"(?m)^--- a/(\S+)", mail.decode())):
            if (old / path).is_file():
                (name / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(old / path, name / path)
        script = "git init -q; git config user.name t; git config user.email t@example.org; "
        script += "git add -A; git commit -q --allow-empty -m old"
        subprocess.run(["sh", "-ec", script], cwd=name, check=True)
        yield Path(name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("old", "new", "changelog"):
        parser.add_argument(name, type=Path)
    parser.add_argument("archives", type=Path, nargs="+")
    parser.add_argument("--skip", type=int, default=0, help="how many of the shuffled fixes")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for each mail, and what differs")
    options = parser.parse_args()
    old, new, keep = options.old.resolve(), options.new.resolve(), options.keep
    if git(old, "status", "--porcelain"):
        sys.exit(f"{old} has uncommitted changes or new files.")
    wanted = subjects_between(old, options.changelog).__contains__
    last = {p.subject: p for each in options.archives for p in patches_in(each, wanted)}
    fixes = [last[subject] for subject in sorted(last)]
    random.Random(1).shuffle(fixes)
    rows = []
    for number, fix in list(enumerate(fixes))[options.skip :][: options.count]:
        mail = fix.as_mail().encode()
        if keep:
            (keep / f"{number}.mail").write_bytes(mail)
        rows.append([])
        for tool in TOOLS:
            with nullcontext(old) if tool == "khtui" else only_its_files(old, mail) as tree:
                rows[-1].append(outcome(tool, mail, tree, new, keep and keep / f"{number}.{tool}"))
        print(number, *(result for result, _ in rows[-1]), fix.subject, sep="\t", flush=True)
    print(f"{len(rows)} of {len(fixes)} fixes")
    for tool, results in zip(TOOLS, zip(*rows, strict=True), strict=True):
        print(f"{tool}: {dict(Counter(result for result, _ in results))}")
    print(f"khtui's median: {statistics.median(row[0][1] for row in rows):.2f} s")


if __name__ == "__main__":
    main()
