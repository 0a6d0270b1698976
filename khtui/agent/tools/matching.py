"""Finding the text that an edit replaces, when the model turned tabs into spaces."""

import re
from difflib import SequenceMatcher, get_close_matches

from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase

_GAP = re.compile(r"([ \t]+)")
_TAB = 8


def replace_once(content: str, old: str, new: str) -> str:
    """Replace the one place that matches `old` exactly, or else but for tabs and spaces."""
    if not old.strip():
        raise KhtuiError("`old` must hold some text. To create a file, use write_file.")
    crlf = 0 < content.count("\r\n") == content.count("\n")
    exact = [match.start() for match in re.finditer(f"(?={re.escape(old)})", content)]
    if exact:
        _require_one(content, exact)
        start, end = exact[0], exact[0] + len(old)
        if crlf and old.startswith("\n"):
            start -= 1
    else:
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
        found = list(re.finditer(f"(?=({_loose_pattern(old)}))", content))
        if not found:
            raise KhtuiError(_not_found(content, old))
        _require_one(content, [match.start() for match in found])
        start, end = found[0].span(1)
        crlf = crlf or "\r\n" in found[0][1]
        new = _respaced(old, new, found[0][1].replace("\r\n", "\n"), "\n\t" in content)
    return content[:start] + (re.sub(r"\r?\n", "\r\n", new) if crlf else new) + content[end:]


def _require_one(content: str, starts: list[int]) -> None:
    if len(starts) > 1:
        lines = ", ".join(str(content.count("\n", 0, start) + 1) for start in starts[:10])
        raise KhtuiError(
            "`old` matches {0} places (lines {1}). Add the lines around the one you mean.",
            len(starts),
            lines,
        )


def _loose_pattern(old: str) -> str:
    lines = [r"[ \t]+".join(map(re.escape, _words(line))) for line in old.split("\n")]
    pattern = r"[ \t]*+\r?\n[ \t]*+".join(lines)
    if old.endswith("\n"):
        pattern = pattern.removesuffix(r"[ \t]*+")
    elif old[-1] in " \t" and lines[-1]:
        pattern += r"[ \t]*+"
    if old[0] in " \t" and lines[0]:
        return rf"(?:(?<![^\n])[ \t]*+|(?<![ \t\n])[ \t]++){pattern}"
    return pattern if lines[0] else rf"(?<![ \t\r]){pattern}"


def _respaced(old: str, new: str, actual: str, uses_tabs: bool) -> str:
    """`new`, with the file's white space wherever the model had only changed its spelling."""
    olds, news, actuals = old.split("\n"), new.split("\n"), actual.split("\n")
    indents = {_indent(o): _indent(a) for o, a in zip(olds, actuals, strict=True) if o.strip()}
    result = []
    for tag, i1, i2, j1, j2 in SequenceMatcher(None, olds, news, autojunk=False).get_opcodes():
        if tag == "equal":
            result += actuals[i1:i2]
            continue
        for offset, line in enumerate(news[j1:j2]):
            near = max(0, min(i1 + offset, i2 - 1))
            body = _with_gaps(line.lstrip(" \t"), olds[near], actuals[near])
            result.append(_reindent(_indent(line), indents, uses_tabs) + body if body else "")
    return "\n".join(result)


def _reindent(indent: str, known: dict[str, str], uses_tabs: bool) -> str:
    if indent in known:
        return known[indent]
    if "\t" in indent or not uses_tabs or not indent:
        return indent
    # Learn how many spaces stand for a tab, and count from the nearest indent already seen.
    pairs = [(len(model), len(file.expandtabs(_TAB))) for model, file in known.items()]
    tabbed = [(m, f) for m, f in known.items() if m and "\t" not in m and f and " " not in f]
    unit = max(1, len(tabbed[0][0]) // len(tabbed[0][1])) if tabbed else _TAB
    model_width, file_width = min(pairs, key=lambda pair: abs(pair[0] - len(indent)))
    levels, spaces = divmod(len(indent) - model_width, unit)
    tabs, spaces = divmod(max(0, file_width + levels * _TAB + spaces), _TAB)
    return "\t" * tabs + " " * spaces


def _with_gaps(body: str, old_line: str, actual_line: str) -> str:
    """Keep the tabs that align a line's columns, as in `#define NAME<tab>value`."""
    olds, actuals = _GAP.findall(old_line.strip(" \t")), _GAP.findall(actual_line.strip(" \t"))
    parts = _GAP.split(body)
    if _words(body)[:1] == _words(old_line)[:1] or len(parts) // 2 == len(olds):
        for at, old_gap, actual_gap in zip(range(1, len(parts), 2), olds, actuals, strict=False):
            if parts[at] == old_gap or (len(parts[at]) > 1 and "\t" in actual_gap):
                parts[at] = actual_gap
    return "".join(parts)


def _not_found(content: str, old: str) -> str:
    lines = content.split("\n")
    longest = max(old.split("\n"), key=lambda line: len(line.strip())).strip()
    stripped = [line.strip() for line in lines[:50_000]]
    message = phrase(
        "`old` is not in the file. Read it again and copy the text, without line numbers."
    )
    if close := get_close_matches(longest, stripped, n=1, cutoff=0.75):
        at = stripped.index(close[0])
        shown = range(max(0, at - 2), min(len(lines), at + 3))
        nearby = "\n".join(f"{n + 1}|{lines[n]}".replace("\t", "→") for n in shown)
        message += phrase(" The nearest lines, with → for a tab:\n{0}", nearby)
    return message


def _words(line: str) -> list[str]:
    return re.findall(r"[^ \t]+", line)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
