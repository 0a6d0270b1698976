"""Finding a splat or a robot's complaint, and its frames, in a log or a mail."""

import re
from collections.abc import Iterator, Sequence
from operator import itemgetter
from urllib.parse import quote

from khtui.core.errors import KhtuiError
from khtui.core.mail import Mail, one_line, person, read_mails
from khtui.kernel.splats import Splat, find_splats
from khtui.reports.model import BugReport, Frame

MOST_FRAMES = 200
_LONGEST_LINE, _TEXT_LINES = 1000, 150
_PREFIX = re.compile(
    r"""(?:[ \t]*>\ ?                                     # mail quoting
    |[ \t]*<\d{1,3}>|\d+,\d+,\d+,[^;\s]*;|kern\ *:\w+\ *:\  # syslog level, /dev/kmsg, dmesg -x
    |[^+]{0,80}?(?:\+\d\d:?\d\d\ \S+\ )?\bkernel:\ ?        # syslog and the journal
    |\d{4}-\d\d-\d\d[T\ ]\d\d:\d\d:\d\d\S*\ ?               # dmesg --time-format iso, CI logs
    |[ \t]*\[(?:[\d\s.:+<>-]+|\ *[TC]\d+|\w{3}\ ?[\w\ ]*\d\d:\d\d[\d:.\ ]*)\]\ ?)*""",
    re.VERBOSE,
)
_PLACE = r"(?P<path>[\w+./-]+\.(?:[chS]|rs)):(?P<line>\d{1,8})"
_SYMBOL = r"(?P<function>[A-Za-z_]\w*)(?:\.[\w.]+)?"
_OFFSET = r"\+0x(?P<offset>[0-9a-f]{1,8})/0x(?P<size>[0-9a-f]{1,8})(?: \[(?P<module>\w+)[ \w]*\])?"
_RUNNING = r"(?:RIP: (?:\w{4}:)?|pc : |PC is at |NIP:? +|e?pc +: (?:\w+ )?|EIP: |IP: )"
_LEAD = rf"\s*(?:(?P<running>{_RUNNING})|lr : |LR (?:is at )?|ra : )?(?:\[<?\w+>?\] +)*"
_FORMS = tuple(
    map(
        re.compile,
        (
            rf"(?P<running>)WARNING: .*?{_PLACE} (?:at )?{_SYMBOL}(?:{_OFFSET})?",
            rf"BUG: K[A-Z]+SAN: .*? in {_SYMBOL}{_OFFSET}(?: {_PLACE})?",
            rf"BUG: K(?:ASAN|FENCE): .*? in {_SYMBOL}(?:{_OFFSET})?(?: \(?{_PLACE})?",
            rf"{_LEAD}(?P<unsure>\? )?{_SYMBOL}{_OFFSET}(?: \(?{_PLACE})?",
            rf"{_LEAD}(?P<unsure>\? )?{_SYMBOL} \(?{_PLACE}(?![\d:])(?:\)| \(| \[| \S+:\d|\s*$)",
            rf".*(?:, at: |\) from \[<\w+>\] \(|^ *\w+ from ){_SYMBOL}{_OFFSET}(?: \(?{_PLACE})?",
            rf"\s*{_PLACE} {_SYMBOL}\(\) (?:warn|error):",
        ),
    )
)
_PLACE_ALONE = re.compile(
    rf"(?:kernel BUG at|UBSAN: \S+ in|BUG: sleeping function .* at|# \w+: \w+ FAILED at) {_PLACE}"
    rf"|{_PLACE.replace('P<path>', 'P<file>').replace('P<line>', 'P<row>')}"
    r"(?::[\d-]+)?: (?:sparse: |fatal )*(?:warning|error|sparse|WARNING|ERROR|suspicious)\b"
)
_STACK = re.compile(
    r"(Allocated by|Freed by|\w+ (?:potentially )?related work|-> #\d+|stack backtrace)"
)
_MACHINERY = re.compile(
    r"_*(?:dump_(?:stack|backtrace)|show_(?:stack|regs|trace)|v?panic$|warn(?:_slowpath\w*)?$"
    r"|die(?:_|$)|(?:report|handle)_bug|print_(?:report|address|\w+_bug)|(?:k[acm]|a|ub)san_"
    r"|check_(?:memory_region|noncircular|prev)|might_(?:sleep|resched)|lock_acquire"
    r"|validate_chain|(?:asm_)?exc_|page_fault_oops|entry_SYS|do_syscall|x64_sys_call|ret_from_"
    r"|el[01]\w?_|invoke_syscall|poison_slab|save_stack|stack_trace_save)"
)
_REGISTERS = re.compile(
    r"\s*(?:[A-Z][A-Z\d]{1,2}|x\d+ ?|Code|sp ): +[0-9a-f]{2}(?!\w*:\w+\+)|\s*\? "
)
_LINK = re.compile(r"(?im)^([|> \t]*)(?:Closes|dashboard link): *(https?://[!-~]{1,500})\s*$")
_REPORTER = re.compile(r"(?im)^([|> \t]*)Reported-by: *(.*)")
_LOCKDEP = re.compile(r"WARNING: (?:possible|inconsistent|suspicious|bad unl)")


def read_report(data: bytes) -> BugReport:
    """The first mail that holds one. Its frames are not resolved yet."""
    mails = read_mails(data)
    for mail in mails:
        if report := _report_in(mail):
            return report
    problem = next((f" A mail {mail.problem}." for mail in mails if mail.problem), "")
    raise KhtuiError(
        "The input holds no oops, warning, stack trace or compiler message. If the log was cut "
        f"short, include the lines from its BUG or WARNING heading on.{problem}"
    )


def _report_in(mail: Mail) -> BugReport | None:
    raw = [
        line[:_LONGEST_LINE].replace("\xa0", " ").replace("\0", "")
        for line in mail.body.split("\n")
    ]
    lines = [_PREFIX.sub("", line, count=1).rstrip() for line in raw]
    found = list(_frames(lines))
    # A build robot marks with `>>` what is new, among old warnings.
    found = [(at, f) for at, f in found if raw[at].startswith(">> ") and not f.function] or found
    splats = _splats(lines)
    if not (found or splats):
        return None
    start = found[0][0] if found else 0
    if splats:
        start = next(at for at, line in enumerate(lines) if splats[0].heading in line)
    frames = _distinct([frame for _, frame in found])
    title = splats[0].title if splats else _title_without_splat(lines[start].strip(), frames)
    kept = [line for line in lines[max(start - 2, 0) :] if line and not _REGISTERS.match(line)]
    report = BugReport(
        title=one_line(title)[:200],
        frames=frames[:MOST_FRAMES],
        text="\n".join(kept[:_TEXT_LINES]),
        notes=list(_notes(lines, start, len(splats))),
        kasan="KASAN: " in mail.body,
        lockdep=bool(_LOCKDEP.search(title)),
    )
    _credit(report, mail, raw[start])
    if mail.problem:
        report.notes.append(f"The mail {mail.problem}.")
    return report


def _title_without_splat(first_line: str, frames: Sequence[Frame]) -> str:
    """A checker's message that names its function says enough, and a bare frame does not."""
    named = next((f.function for f in frames if f.function and not f.machinery), "")
    if named and named not in first_line.partition("()")[0].split()[1:]:
        return f"stack trace through {named}"
    return first_line


def _notes(lines: Sequence[str], start: int, splats: int) -> Iterator[str]:
    if splats > 1:
        yield f"The log holds {splats} splats; the first is the task."
    if splats and not any(re.search(r"(?i)call trace|backtrace", line) for line in lines[start:]):
        yield "The log has no call trace, so it may have been cut short."
    elif any("<TASK>" in line for line in lines) and not any("</TASK>" in line for line in lines):
        yield "The log is cut short in its call trace."


def _splats(lines: Sequence[str]) -> list[Splat]:
    """A decoded heading is repeated for each inlined function, and a boot log has bare warnings."""
    said = (line if "+0x" in line else line.strip() for line in lines)
    splats = find_splats((None, line) for line in said if not line.endswith(" [inline]"))
    splats = [each for each in splats if not each.heading.startswith("stack dump")]
    return [each for each in splats if each.frames or each.place] or splats


def _frames(lines: Sequence[str]) -> Iterator[tuple[int, Frame]]:
    stack = ""
    for at, line in enumerate(lines):
        if heading := _STACK.match(line):
            stack = heading[1]
        elif line.startswith(("BUG: ", "WARNING: ", "Oops: ")):
            stack = ""
        if not ("+0x" in line or re.search(r"\.\w\w?:\d", line)):
            continue
        if alone := _PLACE_ALONE.match(line.strip()):
            place = (alone["path"] or alone["file"], int(alone["line"] or alone["row"]))
            yield at, Frame("", *place, stack=stack)
        elif found := next(filter(None, (form.match(line) for form in _FORMS)), None):
            parts = found.groupdict()
            if not parts.get("unsure"):
                yield at, _frame(parts, stack)


def _frame(parts: dict[str, str], stack: str) -> Frame:
    return Frame(
        parts["function"],
        parts["path"] or "",
        int(parts["line"] or 0),
        stack=stack,
        machinery=bool(_MACHINERY.match(parts["function"])),
        module=parts.get("module") or "",
        offset=int(parts["offset"], 16) if parts.get("offset") else None,
        size=int(parts.get("size") or "0", 16),
        running=parts.get("running") is not None,
    )


def _distinct(frames: list[Frame]) -> list[Frame]:
    """A heading, the registers and the trace often name the same instruction."""
    kept: dict[object, Frame] = {}
    for frame in frames:
        where = (frame.path, frame.line) if frame.offset is None else frame.offset
        kept.setdefault((frame.stack, frame.function, where), frame)
    return list(kept.values())


def _credit(report: BugReport, mail: Mail, heading: str) -> None:
    """Robots say how they want to be credited. Otherwise it is the sender, and the mail itself."""
    asked = person(_own_tag(_REPORTER, mail.body, heading))
    lists = any(re.search(r"@(vger\.kernel\.org|lists\.)", who.address) for who in mail.others)
    public = mail.on_a_list or lists
    report.reporter = str(asked or mail.sender or "")
    report.link = _own_tag(_LINK, mail.body, heading)
    if mail.id and public and not report.link:
        report.link = archive_link(mail.id)
    if mail.sender and not (asked or public):
        report.notes.append("The mail went to no list, so ask its sender before using Reported-by.")


def _own_tag(pattern: re.Pattern[str], body: str, heading: str) -> str:
    """One that is quoted or indented apart from the report is some other commit's."""
    found = [(lead.partition("|")[0], value) for lead, value in pattern.findall(body)]
    own = [(len(lead), value) for lead, value in found if heading.startswith(lead)]
    return str(min(own, key=itemgetter(0))[1]) if own else ""


def archive_link(message_id: str) -> str:
    return f"https://lore.kernel.org/r/{quote(message_id, safe='@+=')}"
