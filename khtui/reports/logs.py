"""Getting the kernel's own messages back from a log that was prefixed, wrapped or reordered."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from khtui.kernel.frames import OFFSET, PLACE, sites_in
from khtui.kernel.splats import HEADING

LONGEST_LINE = 1000
QUOTING = re.compile(r"(?:[ \t]*+>)*+(?:(?<=>) )?")
# printk's own prefix: the time, and the caller with CONFIG_PRINTK_CALLER.
_TIME = r"\[ *+\d+\.\d{6}\]"
_STAMP = re.compile(rf"(?:{_TIME}|(?=\[ *+[TC]\d+\]))(?:\[ *+(?P<caller>[TC]\d+)\])? ?")
# Words that only ever start a message, so that whatever is before them is a prefix.
_LANDMARK = re.compile(
    r"Call [Tt]race:|CPU: (?<!WARNING: CPU: )\d+ [UP]ID: |Hardware name: |Modules linked in:"
    r"|</?TASK>|RIP: 0010:"
    r"|------------\[ cut here|---\[ end trace|backtrace(?<!\w backtrace)(?: \(crc \w+\))?:"
)
_FRAME = re.compile(
    rf"(?:\(?\[<?[0-9a-f]{{8,16}}>?\] ){{0,2}}(?:\? )?(?<![\w.])[A-Za-z_][\w.]*+{OFFSET}"
)
# `\w` would leave out the combining marks in the names of months.
_LETTER = r"[\w\u0300-\u1fff]"
_TOKEN = re.compile(rf"{_LETTER}+|\S")
_PSTORE_PART = re.compile(r"[A-Z][a-z]+#(\d{1,9}) Part(\d{1,9})\s*")
_ESCAPED_BREAK = re.compile(r"(?:\\r)?\\n|#012|<br ?/?>")
_SPLITS = re.compile(
    rf"(?:[RE]IP: (?:\w{{4}}:)?|(?:pc|lr|epc|ra) : |(?:PC|LR) is at )?{_FRAME.pattern}"
    rf"|{_LANDMARK.pattern}|(?:Allocated|Freed) by task|-> #\d|(?x:{HEADING.pattern})"
)
# A heading keeps the function that it names.
_NAMES_NEXT = re.compile(r"(?: in| at:?| from|\.[chS]:\d+) $")
# No message starts or ends so.
_ONLY_CONTINUES = re.compile(rf"\[\w+\](?! \[\w+\] )|\(?{PLACE}(?: at | \w+\+0x|\)| \[|$)|0010:")
_UNFINISHED = re.compile(rf"(?: at| in| from|IP:|\?|>\]|^WARNING: .*{PLACE})$")
_NARROWEST_MAIL, _WIDEST_MAIL = 64, 100
_LONGEST_PREFIX, _MOST_PREFIXES = 200, 8


@dataclass
class Line:
    raw: str
    text: str
    """Without its prefix."""
    prefixed: bool = False
    caller: str = ""


@dataclass
class Log:
    lines: list[Line]
    notes: list[str] = field(default_factory=list)


def read_log(body: str) -> Log:
    raw = _in_order(body.replace("\xa0", " ").replace("\0", "").split("\n"))
    notes = []
    if _is_reflowed(raw):
        raw = [" ".join(QUOTING.sub("", line, count=1) for line in raw)]
    if any(map(_has_lost_breaks, raw)):
        raw = [part for line in raw for part in _broken_up(line)]
        notes.append(
            "The paste has lost its line breaks, so khtui guessed where they were. "
            "Give the log as a file to be sure of its frames."
        )
    lines = [_without_stamp(line[:LONGEST_LINE]) for line in raw]
    _remove_prefixes(lines)
    return Log(_unwrapped(lines), notes)


def _in_order(lines: list[str]) -> list[str]:
    """pstore saves a log from its end, so Part1 comes last."""
    parts: list[tuple[tuple[int, int], list[str]]] = [((-1, 0), [])]
    for line in lines:
        if " Part" in line and (part := _PSTORE_PART.fullmatch(line.lstrip("> "))):
            parts.append(((int(part[1]), -int(part[2])), []))
        else:
            parts[-1][1].append(line)
    return [line for _, part in sorted(parts, key=lambda each: each[0]) for line in part]


def _is_reflowed(lines: Sequence[str]) -> bool:
    """Filled like a paragraph, so that messages start in the middle of lines."""
    after_frames = [line.partition("/0x")[2] for line in lines if "/0x" in line]
    stamped = sum(1 for rest in after_frames if re.search(_TIME, rest))
    return stamped > max(2, len(after_frames) / 4)


def _has_lost_breaks(line: str) -> bool:
    frames = line.count("/0x")
    return frames > 2 or bool(frames and "/0x" in line.lower().partition("call trace:")[2])


def _broken_up(line: str) -> list[str]:
    """Wrapping may have cut such a paste again, so every line of it is tried."""
    if len(parts := _ESCAPED_BREAK.split(line)) > 1:
        return parts
    starts = [each.start() for each in re.finditer(_TIME, line)]
    if len(starts) < 2:
        starts = _likely_starts(line)
    return [line[start:end] for start, end in pairwise([0, *starts, len(line)]) if start < end]


def _likely_starts(line: str) -> list[int]:
    """Where the first message's prefix comes again, or else where the kernel's own words do."""
    starts = [
        each.start()
        for each in _SPLITS.finditer(line)
        if not _NAMES_NEXT.search(line, max(each.start() - 16, 0), each.start())
    ]
    lead = line[: min(starts[0], _LONGEST_PREFIX)].strip() if starts else ""
    prefix = re.sub(r"\d+", r"\\d{1,9}", re.escape(lead))
    again = [each.start() for each in re.finditer(prefix, line)] if lead else []
    return again if len(again) >= len(starts) / 2 else starts


def _without_stamp(raw: str) -> Line:
    """A message starts after printk's stamp, whatever a logger or a console put before that."""
    if stamp := _STAMP.search(raw):
        stamp = _STAMP.match(raw, stamp.end()) or stamp
        return Line(raw, raw[stamp.end() :], True, stamp["caller"] or "")
    return Line(raw, QUOTING.sub("", raw, count=1))


def _remove_prefixes(lines: Sequence[Line]) -> None:
    prefixes = _learned_prefixes([line.text for line in lines])
    for line in lines if prefixes else ():
        found = next(filter(None, (prefix.match(line.text) for prefix in prefixes)), None)
        if found and not _starts_a_message(line.text):
            line.text, line.prefixed = line.text[found.end() :], True


def _starts_a_message(text: str) -> bool:
    return any(pattern.match(text.lstrip()) for pattern in (_LANDMARK, HEADING, _FRAME))


def _learned_prefixes(texts: Sequence[str]) -> list[re.Pattern[str]]:
    """What stands before the kernel's own words, generalised. The surest words are tried first."""
    for words in (_LANDMARK, HEADING, _FRAME):
        leads = [text[: found.start()] for text in texts if (found := words.search(text))]
        if words is _FRAME and any(map(sites_in, texts)):
            return []
        if leads:
            break
    shapes = Counter(_shape(lead) for lead in leads if 0 < len(lead.strip()) <= _LONGEST_PREFIX)
    unspaced = {_shape(lead) for lead in leads if lead[-1:].strip()}
    common = [shape for shape, _ in shapes.most_common(_MOST_PREFIXES)]
    # A longer one is a prefix and some message that was not ended.
    shortest = [s for s in common if not any(s != t and s.startswith(t) for t in common)]
    prefixes = [re.compile(shape + ("" if shape in unspaced else " ?")) for shape in shortest]
    # A sentence that mentions a splat or a function is no prefix: few lines start like it.
    written = sum(map(bool, texts))
    needed = max(2, written // 2) if words is _FRAME else min(2, written)
    return [each for each in prefixes if sum(1 for text in texts if each.match(text)) >= needed]


def _shape(lead: str) -> str:
    """Numbers, words and padding may change from line to line, and punctuation does not."""
    tokens = _TOKEN.findall(lead)
    words = [token for token in tokens if re.match(r"\w", token)]
    # One word alone, as in `kernel:`, would fit the start of too many messages.
    varies = len(words) > 1 or any(re.search(r"\d", word) for word in words)

    def patterns() -> Iterator[str]:
        for token in tokens:
            if token.isdecimal():
                yield r"\d++"
            else:
                yield f"{_LETTER}++" if varies and token in words else re.escape(token)

    return "".join(rf"\s*+{pattern}" for pattern in patterns())


def _unwrapped(lines: list[Line]) -> list[Line]:
    """A terminal cuts at one column, even inside a word. A mailer cuts at a space."""
    joined, column = lines[:1], _terminal_width(lines)
    for before, line in pairwise(lines):
        last = joined[-1]
        if line.prefixed or len(last.text) > LONGEST_LINE:
            joined.append(line)
        elif column and len(before.raw) == column:
            last.text += line.raw
        elif _continues(last, len(before.raw), line):
            last.text = f"{last.text.rstrip()} {line.text}"
        else:
            joined.append(line)
    for line in joined:
        line.text = line.text.rstrip()
    return joined


def _terminal_width(lines: Sequence[Line]) -> int:
    """0 unless nearly all lines that lack the prefix follow one of the same length."""
    cuts = [len(a.raw) for a, b in pairwise(lines) if a.prefixed and b.raw and not b.prefixed]
    width, count = Counter(cuts).most_common(1)[0] if cuts else (0, 0)
    return width if width >= _NARROWEST_MAIL and count > max(2, len(cuts) * 0.8) else 0


def _continues(message: Line, width: int, line: Line) -> bool:
    """Whether it is the rest of a message that was too long for the line before, `width` long."""
    if not line.text or not width or line.text[0].isspace():
        return False
    if width + len(line.text.partition(" ")[0]) < _NARROWEST_MAIL:
        return False
    if HEADING.match(line.text) or _LANDMARK.match(line.text):
        return False
    if _ONLY_CONTINUES.match(line.text.rstrip()) or _UNFINISHED.search(message.text.rstrip()):
        return True
    both_frames = sites_in(message.text) and sites_in(line.text)
    return message.prefixed and width <= _WIDEST_MAIL and not both_frames
