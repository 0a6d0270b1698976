"""Checking the line that a model cites, and whether the patch is to blame for it."""

import re

import msgspec

from khtui.code.parsing.parse import definitions
from khtui.core.call import Call
from khtui.core.text import decode, first_line
from khtui.kernel.diffs import split_diff
from khtui.kernel.git import Git
from khtui.mail.bodies import squeezed
from khtui.mail.reading import one_line
from khtui.review.checks import locate
from khtui.review.model import ReviewedPatch, ReviewFinding

_MISCOUNT = 5


class Cited(msgspec.Struct):
    path: str
    line: int
    message: str
    code: str = ""
    new: bool = True
    cause: str = ""


def checked(call: Call, patch: ReviewedPatch, cited: Cited, topic: str) -> ReviewFinding | None:
    """The finding, if the file holds its quotation. Models miscount, so its line may move."""
    git, path = call.part(Git), one_line(cited.path)
    hidden = call.hides(path) or not re.fullmatch(r"[^./][^:]*", path) or "/." in path
    content = None if hidden else git.read_at(patch.tree, path)
    lines, quoted = decode(content or b"").split("\n"), squeezed(first_line(cited.code, 1000))
    places = [n for n, line in enumerate(lines, 1) if quoted and quoted in squeezed(line)]
    line = min(places, key=lambda place: abs(place - cited.line), default=0)
    if not content or not line or (len(places) > 1 and abs(line - cited.line) > _MISCOUNT):
        return None
    finding = ReviewFinding(
        patch=patch.number,
        path=path,
        line=line,
        origin="new" if _is_new(git, patch, cited, content, line) else "pre-existing",
        topic=topic,
        message=one_line(cited.message)[:2000],
    )
    locate(git, patch, finding)
    return finding


def _is_new(git: Git, patch: ReviewedPatch, cited: Cited, content: bytes, line: int) -> bool:
    """Whether it is new: on an added line, or by the model's word and tied to the change."""
    added, touched, changed = set(), set(), set()
    for file in split_diff(decode(git.diff(patch.base, patch.tree, "-U0"))):
        for hunk in file.hunks:
            changed |= {squeezed(text[1:]) for text in hunk.lines}
            if file.path == one_line(cited.path):
                added |= {new for _, new, _ in hunk.numbered() if new}
                touched.add(hunk.new_start)
    if line in added or not cited.new:
        return line in added
    cause = squeezed(cited.cause.lstrip("+-"))
    return bool(cause and any(cause in each for each in changed)) or any(
        each.start_line <= place <= each.end_line
        for each in definitions(content, cited.path)
        if each.start_line <= line <= each.end_line
        for place in added | touched
    )
