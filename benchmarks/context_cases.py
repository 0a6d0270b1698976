"""Upstream fixes as cases for the context compiler: the words to give it, and the lines to find."""

import csv
import email
import email.policy
import random
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from khtui.kernel.diffs import split_diff

SEED = 0
_TRAILER = re.compile(
    r"^(?:[\w-]+-by|Fixes|Cc|Link|Closes|References|Change-Id|Message-Id|Bug\w*):.*\n?"
    r"|^.*(?:commit \w{12,}.? upstream|Upstream commit \w{12,}|cherry picked from).*\n?",
    re.M | re.I,
)


@dataclass
class Case:
    patch: Path
    subject: str
    description: str
    """Without trailers: a Fixes: tag would name the code for free."""
    paths: set[str]
    lines: dict[str, set[int]] = field(default_factory=dict)
    """With the fix undone: the lines it changed, and the two around each place it only added to."""

    @property
    def text(self) -> str:
        return f"{self.subject}\n\n{self.description}"

    def changed(self, path: str, first: int, last: int) -> bool:
        return any(first <= line <= last for line in self.lines.get(path, ()))


def read_case(patch: Path) -> Case:
    text = patch.read_text(errors="replace")
    mail = email.message_from_string(text, policy=email.policy.default)
    subject = re.sub(r"^\[[^\]]*\]\s*", "", " ".join(mail["Subject"].split()))
    body = re.split(r"^---$|^diff --git ", text.partition("\n\n")[2], maxsplit=1, flags=re.M)[0]
    paths = {each.old_path or each.path for each in split_diff(text)}
    return Case(patch, subject, _TRAILER.sub("", body).strip(), paths)


def halves(folder: Path) -> dict[str, list[Case]]:
    """The fixes that the tree already has. Backports of one fix stay on the same side."""
    with (folder / "index.tsv").open() as index:
        rows = list(csv.DictReader(index, delimiter="\t"))
    wanted = [row for row in rows if (row["applies"], row["fixes"]) == ("reverse", "yes")]
    cases = [read_case(folder / row["file"]) for row in wanted]
    subjects = sorted({case.subject for case in cases})
    held_out = set(random.Random(SEED).sample(subjects, len(subjects) // 2))
    return {
        "tuning": [case for case in cases if case.subject not in held_out],
        "held-out": [case for case in cases if case.subject in held_out],
    }


def batches(cases: list[Case]) -> list[list[Case]]:
    """Fixes that share no file can be undone together."""
    found: list[list[Case]] = []
    for case in cases:
        apart = (batch for batch in found if not any(case.paths & each.paths for each in batch))
        if (batch := next(apart, None)) is None:
            found.append(batch := [])
        batch.append(case)
    return found


def git(tree: Path, *arguments: str | Path) -> str:
    return subprocess.check_output(["git", *arguments], cwd=tree, text=True, errors="replace")


@contextmanager
def undone(tree: Path, batch: list[Case]) -> Iterator[None]:
    """Fills in each case's `lines`, and puts the fixes back at the end."""
    applied = []
    try:
        for case in batch:
            git(tree, "apply", "-R", "--whitespace=nowarn", case.patch.resolve())
            applied.append(case)
        changed = changed_lines(tree)
        for case in batch:
            case.lines = {path: changed[path] for path in case.paths if path in changed}
        yield
    finally:
        for case in applied:
            git(tree, "apply", "--whitespace=nowarn", case.patch.resolve())


def changed_lines(tree: Path) -> dict[str, set[int]]:
    found: dict[str, set[int]] = {}
    for file in split_diff(git(tree, "diff", "-U0", "HEAD")):
        for hunk in file.hunks:
            own = {new for _, new, _ in hunk.numbered() if new}
            found.setdefault(file.path, set()).update(own or {hunk.new_start, hunk.new_start + 1})
    return found
