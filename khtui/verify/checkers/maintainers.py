"""MAINTAINERS (L1): the entries that a change touches, and the files that it adds or removes."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from khtui.core.phrases import phrase
from khtui.kernel.maintainers import Section, covering, sections_in
from khtui.kernel.paths import is_kernel_code
from khtui.verify.change.survey import Survey
from khtui.verify.checkers.checker import WHOLE, Checker
from khtui.verify.checkers.without_git import run_as_in_git
from khtui.verify.host.bench import Bench
from khtui.verify.report import Finding
from khtui.verify.steps import Cell, Examine, Reading

_FILE, _SCRIPT = "MAINTAINERS", "scripts/get_maintainer.pl"
_EVERYTHING_ELSE = "THE REST"
_NEIGHBOURS = 3
_SAID = re.compile(rf"^\S*{_FILE}:(\d+): (warning: .*)", re.M)


def _subjects(survey: Survey) -> list[str]:
    has_moved = any(not file.is_edited for file in survey.files.values())
    is_due = not survey.listing and (has_moved or _FILE in survey.files)
    return [WHOLE] if is_due and survey.text(_FILE, survey.base) else []


def _read(bench: Bench, step: Examine) -> dict[str, Reading]:
    git = bench.git
    content, other = (git.read_at(tree, _FILE) or b"" for tree in (step.tree, step.against))
    sections, changes = sections_in(content), git.changes(step.against, step.tree)
    same = set(_in_their_places(sections_in(other)))
    places = zip(sections, _in_their_places(sections), strict=True)
    touched = [each for each, place in places if place not in same]
    moved = [change.path for change in changes if not (change.before and change.after)]
    concerned = touched + [each for path in moved for each in covering(sections, path)]
    found = [
        *_self_test(bench, step.tree, content, sections, concerned),
        *misplaced(sections, touched),
    ]
    for path in (change.path for change in changes if not change.before):
        if all(each.name == _EVERYTHING_ELSE for each in covering(sections, path)):
            is_a_driver = path.endswith((".c", ".rs")) and is_kernel_code(path)
            message = phrase("no entry of MAINTAINERS covers this new file")
            found.append(Finding("L1", "maintainers", path, 0, message, is_a_driver))
    return dict.fromkeys(step.paths, Reading(True, found))


def _in_their_places(sections: Sequence[Section]) -> Iterator[tuple[str, ...]]:
    above = ["", *(each.name for each in sections)]
    return ((name, s.name, str(s.fields)) for name, s in zip(above, sections, strict=False))


def _self_test(
    bench: Bench, tree: str, content: bytes, every: Sequence[Section], wanted: Sequence[Section]
) -> Iterator[Finding]:
    """The tree's own test takes a minute on the whole file, so the other entries are blanked."""
    lines = content.decode(errors="replace").split("\n")
    names = {each.name for each in wanted} - {_EVERYTHING_ELSE}
    kept = [""] * len(lines)
    for each, end in zip(every, [*(s.line - 1 for s in every[1:]), len(lines)], strict=False):
        if each.name in names:
            kept[each.line - 1 : end] = lines[each.line - 1 : end]
    if names:
        files = bench.git.fields("ls-tree", "-rz", "--name-only", tree)
        command: list[str | Path] = [
            "perl",
            bench.scripts / _SCRIPT,
            "--self-test=sections,patterns",
        ]
        output = run_as_in_git(bench, tree, command, files, {_FILE: "\n".join(kept)})
        for line, message in _SAID.findall(output):
            is_sure = "no file matches" in message or "duplicate" in message
            yield Finding("L1", "maintainers", _FILE, int(line), " ".join(message.split()), is_sure)


def misplaced(every: Sequence[Section], touched: Sequence[Section]) -> Iterator[Finding]:
    """One neighbour may itself be astray, so most of those on one side must disagree."""
    names = [each.name.upper() for each in every]
    for at, each in enumerate(every):
        if each in touched and each.name != _EVERYTHING_ELSE:
            above = sum(name > names[at] for name in names[max(0, at - _NEIGHBOURS) : at])
            below = sum(
                name < names[at]
                for name in names[at + 1 : at + 1 + _NEIGHBOURS]
                if name != _EVERYTHING_ELSE
            )
            if above or below:
                message = phrase("the entry {0} is not in alphabetical order", each.name)
                if not (is_sure := max(above, below) > 1):
                    message = phrase("the entry {0} or its neighbour is out of order", each.name)
                yield Finding("L1", "maintainers", _FILE, each.line, message, is_sure)


MAINTAINERS = Checker(
    Cell("L1", "maintainers"),
    _subjects,
    _read,
    lambda bench: bench.used_from_tree("get_maintainer", _SCRIPT),
    {_FILE: "KHTUI FAULT\nS:\tOrphan\nF:\tkhtui/nowhere.c\n"},
)
