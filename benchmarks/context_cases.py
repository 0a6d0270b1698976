"""Upstream fixes as cases for the context compiler: the words to give it, and the lines to find."""

import csv
import email
import email.policy
import os
import random
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from khtui.kernel.diffs import split_diff

SEED = 0
HALVES = ("tuning", "held-out")
_SYMPTOMS = Path(__file__).with_name("symptoms.tsv")
_NOBODY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "khtui"), ("EMAIL", "khtui@example.org"))
}
_TRAILER = re.compile(
    r"^(?:[\w-]+-by|Fixes|Cc|Link|Closes|References|Change-Id|Message-Id|Bug\w*):.*\n?"
    r"|^.*(?:commit \w{12,}.? upstream|Upstream commit \w{12,}|cherry picked from).*\n?",
    re.M | re.I,
)


@dataclass(eq=False)
class Case:
    name: str
    patch: bytes
    subject: str
    description: str
    """Without trailers: a Fixes: tag would name the code for free."""
    paths: set[str]
    symptom: str = ""
    """What a user might report. It is model-written, and does not name the faulty function."""
    lines: dict[str, set[int]] = field(default_factory=dict)
    """With the fix undone: the lines it changed, and the two around each place it only added to."""

    @property
    def text(self) -> str:
        return f"{self.subject}\n\n{self.description}"

    @property
    def wordings(self) -> dict[str, str]:
        if self.symptom:
            return {"symptom": self.symptom}
        return {"whole text": self.text, "subject only": self.subject}

    def changed(self, path: str, first: int, last: int) -> bool:
        return any(first <= line <= last for line in self.lines.get(path, ()))


def read_case(name: str, patch: bytes, symptom: str = "") -> Case:
    text = patch.decode(errors="replace")
    mail = email.message_from_string(text, policy=email.policy.default)
    subject = re.sub(r"^\[[^\]]*\]\s*", "", " ".join(mail["Subject"].split()))
    body = re.split(r"^---$|^diff --git ", text.partition("\n\n")[2], maxsplit=1, flags=re.M)[0]
    paths = {each.old_path or each.path for each in split_diff(text)}
    return Case(name, patch, subject, _TRAILER.sub("", body).strip(), paths, symptom)


def halves(folder: Path) -> dict[str, list[Case]]:
    """The fixes that the tree already has. Backports of one fix stay on the same side."""
    rows = _rows(folder / "index.tsv")
    wanted = [row for row in rows if (row["applies"], row["fixes"]) == ("reverse", "yes")]
    cases = [read_case(row["file"], (folder / row["file"]).read_bytes()) for row in wanted]
    subjects = sorted({case.subject for case in cases})
    held_out = set(random.Random(SEED).sample(subjects, len(subjects) // 2))
    return {
        "tuning": [case for case in cases if case.subject not in held_out],
        "held-out": [case for case in cases if case.subject in held_out],
    }


def reported(quilt: Path, listing: Path = _SYMPTOMS) -> dict[str, list[Case]]:
    """The fixes that have a symptom, from a clone of the repository that the listing names.

    Each is in the half in which `halves` puts it, so no held-out fix is tuned on in any wording.
    """
    found: dict[str, list[Case]] = {half: [] for half in HALVES}
    for row in _rows(listing):
        patch = subprocess.check_output(["git", "cat-file", "blob", row["blob"]], cwd=quilt)
        found[row["half"]].append(read_case(row["blob"][:12], patch, row["report"]))
    return found


def chosen_cases(patches: Path | None, quilt: Path | None) -> dict[str, list[Case]]:
    sources = [read(path) for read, path in ((halves, patches), (reported, quilt)) if path]
    return {half: [case for each in sources for case in each[half]] for half in HALVES}


def _rows(table: Path) -> list[dict[str, str]]:
    with table.open(encoding="utf-8-sig") as opened:
        return list(csv.DictReader(opened, delimiter="\t", quoting=csv.QUOTE_NONE))


def batches(cases: list[Case]) -> list[list[Case]]:
    """Fixes that share no file can be undone together."""
    found: list[list[Case]] = []
    for case in cases:
        apart = (batch for batch in found if not any(case.paths & each.paths for each in batch))
        if (batch := next(apart, None)) is None:
            found.append(batch := [])
        batch.append(case)
    return found


def git(tree: Path, *arguments: str | Path, stdin: bytes = b"") -> str:
    command, environ = ["git", *arguments], os.environ | _NOBODY
    done = subprocess.check_output(command, cwd=tree, input=stdin, env=environ)
    return done.decode(errors="replace").removesuffix("\n")


def commit_undone(tree: Path, batch: list[Case]) -> str:
    """Undo the fixes in the work tree, fill in each case's `lines`, and return a commit of that.

    Uncommitted changes, or a commit with a parent, would give the faulty lines away.
    """
    for case in batch:
        git(tree, "apply", "-R", "--index", "--whitespace=nowarn", stdin=case.patch)
    changed = changed_lines(tree)
    for case in batch:
        case.lines = {path: changed[path] for path in case.paths if path in changed}
    return git(tree, "commit-tree", "-m", "Linux", git(tree, "write-tree"))


@contextmanager
def undone(tree: Path, batch: list[Case]) -> Iterator[None]:
    """Have a clean `tree` hold the bugs on a detached HEAD, and put it back at the end."""
    start = git(tree, "branch", "--show-current") or git(tree, "rev-parse", "HEAD")
    try:
        git(tree, "update-ref", "--no-deref", "HEAD", commit_undone(tree, batch))
        yield
    finally:
        git(tree, "checkout", "-qf", start)


def changed_lines(tree: Path) -> dict[str, set[int]]:
    found: dict[str, set[int]] = {}
    for file in split_diff(git(tree, "diff", "-U0", "--cached") + "\n"):
        for hunk in file.hunks:
            own = {new for _, new, _ in hunk.numbered() if new}
            found.setdefault(file.path, set()).update(own or {hunk.new_start, hunk.new_start + 1})
    return found
