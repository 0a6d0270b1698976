"""G4: a patch that is empty, or changes only white space and mends no style fault."""

import re
from collections.abc import Iterator
from itertools import pairwise

from khtui.code.parsing.c_lexis import STRING
from khtui.core.phrases import phrase
from khtui.guards.change import Change, DiffLine, File
from khtui.guards.verdicts import GuardFinding

_INVISIBLE = re.compile("[\\s\u200b-\u200d\u2060\ufeff]+")
_EVERYWHERE = r"(?m)[ \t\r]$|^\t* +\t"
# The white space that checkpatch reports, in code without its comments and strings.
_IN_C = (
    r"(?m)^\t* {8}|^ +\w|\b(if|for|while|switch|return)\(|,[^\s\\]|\S +[;,]|\( +\S|\S +\)|\)\{"
    r"|\}else|else\{|\w([-+|&=!<>]?=|&&|\|\|)|(=|&&|\|\|)[\w(]|\w\*+ \w|\w \* \w+[;,)=]"
    r"|\b(?!if|for|while|switch|return|volatile|else|int|void)\w+ +\((?!\*)|^[ \t]+(?!default)\w+:$"
    r"|\n\n(?=\n)|\{\n\n|\n\n\t*\}|^\t+\{$|\}\n\t*else|^\}\n\w|^\w.*\) \{$|(&&|\|\|)(?<=\t..)"
    r"|^(?P<depth>\t+)(if|for|while) \(.*\)( \{)?\n(?!(?P=depth)\t[^\t ]|(?P=depth) |\n|#|\Z)"
    r"|^\t+(?!return|goto|else)\w+ [\w *]+( = .*)?;\n\t+(if|for|while|return|\w+(\(| =|->))"
    r"|\w\*+\)|^\t*[;,]|^\t+if \([^()\n]*\) \w.*;$"
)


def check(change: Change) -> Iterator[GuardFinding]:
    if change.task_type == "cleanup":
        return
    if not change.files:
        empty = phrase("the change is empty")
        yield GuardFinding(rule="G4", path="", line=0, message=empty, severity="reject", id="empty")
    elif all(map(_only_white_space, change.files)) and not _clears_a_finding(change):
        file = change.files[0]
        message = phrase("only white space changes, and that clears no style finding; ")
        message += phrase("if tidying is the task, its type is cleanup")
        lines = file.added + file.removed
        about = "".join(f"{line.mark}{len(line.raw)}" for line in lines)
        yield file.flag("G4", "reject", next(iter(lines), None), message, about=about)


def _only_white_space(file: File) -> bool:
    diff = file.diff
    if diff.binary or diff.header_value("new mode ", "rename to ", "copy to ", "deleted file"):
        return False
    if diff.old_path is None and not file.added:  # such a file says something by being there
        return False
    if file.language == "script" and not file.path.endswith(".py"):
        # In a shell or Perl line, only the space at its ends surely means nothing.
        old, new = ([x.raw.split() for x in side] for side in (file.removed, file.added))
        return list(filter(None, old)) == list(filter(None, new))
    return all(_content(file, piece.old) == _content(file, piece.new) for piece in file.pieces)


def _content(file: File, lines: list[DiffLine]) -> tuple[list[str], str]:
    """Return the tokens and the comments, with only the white space that matters in this file."""
    indented = file.path.endswith((".py", ".yaml", ".yml", ".rst"))
    by_line = file.language not in ("c", "other_c", "rust")
    tokens = []
    for line in lines:
        words = [word for word in line.tokens if not _INVISIBLE.fullmatch(word)]
        if words and (indented or (file.language == "make" and line.raw[0] == "\t")):
            tokens.append(line.raw[: len(line.raw) - len(line.raw.lstrip())] if indented else "\t")
        tokens += words
        is_directive = line.tokens[:1] == ["#"]
        if is_directive and re.match(r"\s*#\s*define\s+\w+\(", line.code):
            tokens.append("takes arguments")
        if (by_line or is_directive) and not line.raw.endswith("\\"):
            tokens += ["\n"] if words or file.path.endswith(".rst") else []
    return tokens, _INVISIBLE.sub("", "".join(line.comment for line in lines))


def _clears_a_finding(change: Change) -> bool:
    counts = [(_faults(f, p.old), _faults(f, p.new)) for f in change.files for p in f.pieces]
    ends = [line for f in change.files for h in f.diff.hunks for line in pairwise(h.lines)]
    newline = sum((a[0] == "-") - (a[0] == "+") for a, b in ends if b[0] == "\\")
    return sum(old - new for old, new in counts) + newline > 0


def _faults(file: File, lines: list[DiffLine]) -> int:
    """Count the faults of white space that checkpatch would report in these lines."""
    count = len(re.findall(_EVERYWHERE, "\n".join(line.raw for line in lines)))
    if file.language == "kconfig":
        count += sum(bool(re.match(r" +\S", line.raw)) for line in lines)
    if file.language not in ("c", "other_c"):
        return count
    code = [re.sub(STRING, '""', x.code[:500]).rstrip() or "@" * bool(x.comment) for x in lines]
    count += sum(len(line.raw.expandtabs()) > 100 for line in lines)
    count += sum(bool(re.match(r"\t*\*(\s|/|$)", line.comment)) for line in lines)
    return count + len(re.findall(_IN_C, "\n".join(code))) + _misaligned(code)


def _misaligned(code: list[str]) -> int:
    """Count the continuation lines that do not start under their open parenthesis."""
    count, opened = 0, list[int]()
    for line in map(str.expandtabs, code):
        count += bool(opened and line and len(line) - len(line.lstrip()) != opened[-1] + 1)
        for column, character in enumerate(line):
            if character == "(":
                opened.append(column)
            elif character == ")" and opened:
                opened.pop()
    return count
