"""G2: code commented out."""

import re
from collections.abc import Iterator
from itertools import groupby

from khtui.core.phrases import phrase
from khtui.guards.change import Change, DiffLine, File, Piece, code_of, spaced, tokens_of
from khtui.guards.verdicts import GuardFinding

_MARKERS = re.compile(r"^\s*(/\*+|//+|#+(?!\s*(define|include|if)\b)|\*+(?=\s|$))+|\*+/\s*$")
_LABEL = r"^\s*(TODO|FIXME|XXX|HACK|NOTE)\b:?|^\s*[A-Za-z][A-Za-z ]{1,30}:\s"
_STATEMENT = (
    r" ((if|while|for|switch) \( .* \)( \{)?|(return\b.*|goto \w+|break|continue) ;"
    r"|(\* )*\w+ ((\.|->) \w+ |\[ [^]]* \] )*(\( .*\)|\S{0,2}(?<![=!])= .+|\+\+|--) ;) "
)
_MESSAGE = phrase("code was commented out; fix it, or delete it and say why")


def check(change: Change) -> Iterator[GuardFinding]:
    for file in change.code_files:
        if file.path.endswith("config"):
            continue
        lost = {line.text for line in file.removed if line in change.lost and line.substantial}
        old_comments = (
            {_content(line) for line in change.removed if line.comment} if lost else set()
        )
        for piece in file.pieces:
            swallowed = [
                new for old, new in piece.unchanged() if old.substantial and not new.tokens
            ]
            if swallowed and not all(line.raw.lstrip().startswith("* ") for line in swallowed):
                yield file.flag("G2", "reject", swallowed[0], _MESSAGE, about=code_of(piece.old))
            elif _left_open(file, piece):
                yield file.flag("G2", "reject", piece.added[-1], _MESSAGE)
            for is_new, comment in groupby(piece.new, lambda x: x.changed and bool(x.comment)):
                lines = [line for line in comment if is_new and _content(line) not in old_comments]
                yield from _judge(file, piece, lines, lost)


def _left_open(file: File, piece: Piece) -> bool:
    """Whether the hunk ends in a new, unclosed `/*`, which may swallow the code below."""
    last = piece.new[-1] if piece.new else None
    opens = last and last.changed and last.comment.startswith("/*") and "*/" not in last.comment
    return bool(opens) and not any(line.comment for line in piece.old) and not file.is_new


def _content(line: DiffLine) -> str:
    """Return the tokens of a line's comment, without the comment's own marks."""
    return spaced(tokens_of(_MARKERS.sub("", line.comment).partition("/*")[0]))


def _judge(
    file: File, piece: Piece, lines: list[DiffLine], lost: set[str]
) -> Iterator[GuardFinding]:
    """Yield a finding if a new comment holds code, above all code that the patch removes."""
    texts = {line: text for line in lines if (text := _content(line)).strip(" {}")}
    if not texts:
        return
    if lost:
        now = code_of(piece.added)
        for line, text in texts.items():
            unlabelled = spaced(tokens_of(re.sub(_LABEL, "", _MARKERS.sub("", line.comment))))
            if any(_was_code(t, file, lost) and t not in now for t in {text, unlabelled}):
                yield file.flag("G2", "reject", line, _MESSAGE)
                return
    is_code = all(len(text) < 300 and re.fullmatch(_STATEMENT, text) for text in texts.values())
    if file.language == "c" and is_code and any(text.endswith("; ") for text in texts.values()):
        first = next(iter(texts))
        words = {word for text in texts.values() for word in text.split() if len(word) > 3}
        gone = set(code_of(piece.removed).split()) - set(code_of(piece.added).split())
        if words & gone:
            yield file.flag("G2", "reject", first, _MESSAGE)
        elif not first.tokens and not file.is_new:
            yield file.flag("G2", "review", first, "a new comment holds only code")


def _was_code(text: str, file: File, lost: set[str]) -> bool:
    """Whether a comment's text is removed code. Words alone, as in `/* flags */`, are not."""
    if text in lost:
        return file.language != "c" or bool(re.search(r"[;(=#]", text))
    if file.language != "c":
        return file.language == "make" and ". o " in text and text in file.removed_code
    is_code = re.search(r";|&&|\|\||\w \( [^)]|[-+|&]= |^ [|+&] \w", text)
    if is_code and text in file.removed_code:
        return True
    return ";" in text and any(len(old) > 12 and old[-2] == ";" and old in text for old in lost)
