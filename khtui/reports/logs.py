"""Getting the kernel's own messages back from a log that was prefixed, wrapped or reordered."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise

from khtui.core.phrases import phrase
from khtui.kernel.frames import NAME, OFFSET, PLACE, sites_in
from khtui.kernel.splats import HEADING

LONGEST_LINE = 1000
QUOTING = re.compile(r"(?:[ \t]*+>)*+(?:(?<=>) )?")
# printk's own prefix: the time, and the caller with CONFIG_PRINTK_CALLER.
_TIME = r"\[ *+\d+\.\d{6}\]"
STAMP = re.compile(rf"(?:{_TIME}|(?=\[ *+[TC]\d+\]))(?:\[ *+(?P<caller>[TC]\d+)\])? ?")
# Words that only ever start a message, so that whatever is before them is a prefix.
_LANDMARK = re.compile(
    r"Call [Tt]race:|CPU: (?<!WARNING: CPU: )\d+ [UP]ID: |Hardware name: |Modules linked in:"
    r"|</?TASK>|RIP: 0010:"
    r"|------------\[ cut here|---\[ end trace|backtrace(?<!\w backtrace)(?: \(crc \w+\))?:"
)
_FRAME = re.compile(rf"(?:\(?\[<?[0-9a-f]{{8,16}}>?\] ){{0,2}}{NAME}{OFFSET}")
# Words that only ever end a message, so that whatever is after them is a suffix.
_LAST_WORDS = re.compile(r"Call [Tt]race:|</TASK>|backtrace(?: \(crc \w+\))?:")
_CLOCK = re.compile(rf"{_TIME}|\d\d:\d\d:\d\d(?:\.\d+)?")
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
_OPENS = re.compile(rf"{_LANDMARK.pattern}|(?x:{HEADING.pattern})")
_RARE_LEAD = re.compile(rf"(?=.*\d).{{1,{_LONGEST_PREFIX}}}[^\w\s]")


@dataclass
class LogLine:
    raw: str
    text: str
    """The line without its prefix."""
    prefixed: bool = False
    caller: str = ""

    @property
    def prefix(self) -> str:
        """What was removed from the line's start. It holds only until lines are joined."""
        return self.raw.removesuffix(self.text)


@dataclass
class Log:
    lines: list[LogLine]
    notes: list[str] = field(default_factory=list)


def read_log(body: str) -> Log:
    raw = _in_order(body.replace("\xa0", " ").replace("\0", "").split("\n"))
    raw, notes = _without_suffix(raw), []
    if _is_reflowed(raw):
        raw = [" ".join(QUOTING.sub("", line, count=1) for line in raw)]
    if any(map(_has_lost_breaks, raw)):
        raw = [part for line in raw for part in _broken_up(line)]
        notes.append(
            phrase(
                "The paste has lost its line breaks, so khtui guessed where they were. Give the "
                "log as a file to be sure of its frames."
            )
        )
    lines = [_without_stamp(line[:LONGEST_LINE]) for line in raw]
    _remove_prefixes(lines, _learned_prefixes([line.text for line in lines]))
    _remove_rare_prefixes(lines)
    if _is_newest_first(lines):
        lines.reverse()
        notes.append(phrase("The log has its newest line first, so khtui read it from the end."))
    return Log(_unwrapped(lines), notes)


def _in_order(lines: list[str]) -> list[str]:
    """Sort the parts of a pstore dump, which is saved from its end so that Part1 comes last."""
    parts: list[tuple[tuple[int, int], list[str]]] = [((-1, 0), [])]
    for line in lines:
        if " Part" in line and (part := _PSTORE_PART.fullmatch(line.lstrip("> "))):
            parts.append(((int(part[1]), -int(part[2])), []))
        else:
            parts[-1][1].append(line)
    return [line for _, part in sorted(parts, key=lambda each: each[0]) for line in part]


def _without_suffix(lines: list[str]) -> list[str]:
    """Remove the text that a logger put after every message, if there is such text."""
    ends = ((at, found) for at, line in enumerate(lines) if (found := _LAST_WORDS.search(line)))
    for at, found in islice(ends, _MOST_PREFIXES):
        tail = lines[at][found.end() :].strip()
        if not 0 < len(tail) <= LONGEST_LINE or _FRAME.search(tail):
            continue
        # Read backwards, a suffix is a prefix.
        suffix = re.compile(_shape(tail[::-1]))
        around = [line[::-1] for line in lines[max(at - 2, 0) : at + 3] if line.strip()]
        if len(around) > 2 and all(map(suffix.match, around)):
            cuts = (suffix.match(line[::-1]) for line in lines)
            return [s[: -cut.end()] if cut else s for s, cut in zip(lines, cuts, strict=True)]
    return lines


def _is_newest_first(lines: Sequence[LogLine]) -> bool:
    """Whether the log is reversed: its clock falls, or a trace starts before it is announced."""
    clocks = [found[0] for line in lines if (found := _CLOCK.search(line.prefix))]
    steps = [(len(a), a) > (len(b), b) for a, b in pairwise(clocks) if a != b]
    falls, rises = steps.count(True), steps.count(False)
    if rises or falls > 2:
        return falls > 4 * rises
    return any(
        b.text.startswith("Call Trace:") and a.text.strip() in ("<TASK>", "<IRQ>")
        for a, b in pairwise(lines)
    )


def _is_reflowed(lines: Sequence[str]) -> bool:
    """Whether the log was filled like a paragraph, so that messages start in mid-line."""
    after_frames = [line.partition("/0x")[2] for line in lines if "/0x" in line]
    stamped = sum(1 for rest in after_frames if re.search(_TIME, rest))
    return stamped > max(2, len(after_frames) / 4)


def _has_lost_breaks(line: str) -> bool:
    frames = line.count("/0x")
    return frames > 2 or bool(frames and "/0x" in line.lower().partition("call trace:")[2])


def _broken_up(line: str) -> list[str]:
    """Split a line that may hold several messages, at escaped breaks, stamps or known words."""
    if len(parts := _ESCAPED_BREAK.split(line)) > 1:
        return parts
    starts = [each.start() for each in re.finditer(_TIME, line)]
    if len(starts) < 2:
        starts = _likely_starts(line)
    return [line[start:end] for start, end in pairwise([0, *starts, len(line)]) if start < end]


def _likely_starts(line: str) -> list[int]:
    """Return where the first message's prefix comes again, or else the kernel's own words."""
    starts = [
        each.start()
        for each in _SPLITS.finditer(line)
        if not _NAMES_NEXT.search(line, max(each.start() - 16, 0), each.start())
    ]
    lead = line[: min(starts[0], _LONGEST_PREFIX)].strip() if starts else ""
    prefix = re.sub(r"\d+", r"\\d{1,9}", re.escape(lead))
    again = [each.start() for each in re.finditer(prefix, line)] if lead else []
    return again if len(again) >= len(starts) / 2 else starts


def _without_stamp(raw: str) -> LogLine:
    """Return the line with its text starting after printk's stamp, or else after any quoting."""
    if stamp := STAMP.search(raw):
        stamp = STAMP.match(raw, stamp.end()) or stamp
        return LogLine(raw, raw[stamp.end() :], True, stamp["caller"] or "")
    return LogLine(raw, QUOTING.sub("", raw, count=1))


def _remove_prefixes(lines: Sequence[LogLine], prefixes: Sequence[re.Pattern[str]]) -> None:
    for line in lines if prefixes else ():
        found = next(filter(None, (prefix.match(line.text) for prefix in prefixes)), None)
        if found and not _starts_a_message(line.text):
            line.text, line.prefixed = line.text[found.end() :], True


def _remove_rare_prefixes(lines: Sequence[LogLine]) -> None:
    """Remove prefixes that few lines have, as from `dmesg -H` or on the line that grep hit."""
    shapes: Counter[str] = Counter()
    for at, line in enumerate(lines):
        if not line.prefixed and (lead := _rare_lead(line.text, lines[max(at - 1, 0) : at + 2])):
            shapes[_shape(lead)] += 1
    prefixes = [re.compile(f"{shape} ?") for shape, _ in shapes.most_common(_MOST_PREFIXES)]
    _remove_prefixes([line for line in lines if not line.prefixed], prefixes)


def _rare_lead(text: str, around: Sequence[LogLine]) -> str:
    """Return the line's odd prefix. Unlike a sentence, it has a number and ends with a mark."""
    beside = [line.prefix for line in around if line.prefixed]
    if heading := _OPENS.search(text):
        lead = text[: heading.start()].rstrip()
        if not _RARE_LEAD.fullmatch(lead) or _starts_a_message(text):
            return ""
        is_shared = sum(1 for line in around if re.match(_shape(lead), line.text)) > 1
        return lead if beside or is_shared else ""
    # Many messages hold a frame, so its prefix must also start as its neighbour's does.
    if "/0x" not in text or _opening(text) not in map(_opening, beside) or sites_in(text):
        return ""
    leads = (text[: mark.end()] for mark in re.finditer(r"[^\w\s]", text[:_LONGEST_PREFIX]))
    return next((s for s in leads if _RARE_LEAD.fullmatch(s) and sites_in(text[len(s) :])), "")


def _opening(text: str) -> list[str]:
    return _TOKEN.findall(re.sub(r"\d+", "0", QUOTING.sub("", text, count=1)))[:1]


def _starts_a_message(text: str) -> bool:
    return any(pattern.match(text.lstrip()) for pattern in (_LANDMARK, HEADING, _FRAME))


def _learned_prefixes(texts: Sequence[str]) -> list[re.Pattern[str]]:
    """Return patterns for what stands before the kernel's own words, trying the surest first."""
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
    """Return a pattern for prefixes like this: the same punctuation, any numbers and words."""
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


def _unwrapped(lines: list[LogLine]) -> list[LogLine]:
    """Join the lines that a terminal cut at one column, or that a mailer cut at a space."""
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


def _terminal_width(lines: Sequence[LogLine]) -> int:
    """Return the one length at which nearly all broken lines were cut; 0 if there is none."""
    cuts = [len(a.raw) for a, b in pairwise(lines) if a.prefixed and b.raw and not b.prefixed]
    width, count = Counter(cuts).most_common(1)[0] if cuts else (0, 0)
    return width if width >= _NARROWEST_MAIL and count > max(2, len(cuts) * 0.8) else 0


def _continues(message: LogLine, width: int, line: LogLine) -> bool:
    """Whether `line` is the rest of `message`, whose last line was `width` long."""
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
