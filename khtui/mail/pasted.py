"""The lines of a reply that its sender shows rather than says: a diff, a patch or a commit."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby

from khtui.core.phrases import phrase

_HUNK = re.compile(r"@@(?: -\d+(?:,(\d+))? )?")
_SCISSORS = re.compile(r"(?i)(?=.*--)(?=.*(?:8<|>8|cut here))(?:\W|8|cut here)+")
_PATCH = re.compile(r"From [0-9a-f]{40,64} Mon |Subject: \[PATCH")  # git indents a commit's text


def pasted_lines(lines: Sequence[str], is_text: Callable[[int], bool]) -> dict[int, str]:
    """What each pasted line is part of, by its index. `is_text` is false for a tag or thanks."""
    places: dict[int, str] = {}
    for is_indented, run in groupby(range(len(lines)), lambda at: not lines[at][:1].strip()):
        block = list(run)
        if is_indented and any(map(is_text, block)):
            places |= dict.fromkeys(block, phrase("in an indented block of other text"))
    below, old_lines = "", None
    for at, line in enumerate(lines):
        if line.startswith(">") and not _SCISSORS.fullmatch(line[:200]):
            below = ""  # scissors also mark a cut in a quotation
        elif _SCISSORS.fullmatch(line[:200]):
            below = phrase("below scissors")
        elif _PATCH.match(line):
            below = phrase("in a pasted patch")
        if hunk := _HUNK.match(line):
            old_lines = int((hunk[1] or "1")[:9])
        elif old_lines is not None and (line[0] in " \t+-" if line else old_lines > 0):
            old_lines -= not line.startswith("+")
            places[at] = phrase("in a diff")
        else:
            old_lines = None
        if below:
            places[at] = below
    return places
