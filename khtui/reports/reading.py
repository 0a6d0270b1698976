"""Finding a splat or a build's complaints in a log or a mail."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.kernel.splats import Splat, Stack, find_splats
from khtui.mail.reading import Mail, one_line, read_mails
from khtui.reports.architecture import architecture_of_build, architecture_of_splat
from khtui.reports.build_messages import BuildMessage, place_quoted_by_robot, read_build_messages
from khtui.reports.credit import credit
from khtui.reports.logs import LONGEST_LINE, QUOTING, STAMP, Log, read_log
from khtui.reports.model import BugReport, ReportFrame

MOST_FRAMES = 200
_TEXT_LINES, _MOST_SPLATS = 150, 20
_REGISTERS = re.compile(
    r"\s*(?:[A-Z][A-Z\d]{1,2}|x\d+ ?|Code|sp ): +[0-9a-f]{2}(?!\w*:\w+\+)|\s*\? "
)
_LOCKDEP = re.compile(r"WARNING: (?:possible|inconsistent|suspicious|bad unl)")
_RELEASE = re.compile(r"(?:Not tainted|Tainted: [A-Z ]{1,30}?) (\d+\.\d+)\b")
_OUTSIDE_MODULE = re.compile(r"\b(\w+)\([A-Z]*O[A-Z]*[+-]?\)")
_ADDRESS_ONLY = re.compile(r"\s*(?:\[<?\w+>?\] )*0x[0-9a-f]{8,16}\b")


def read_report(data: bytes, number: int = 1) -> BugReport:
    """Read splat `number`, or the build messages, of the first mail that has any. See `resolve`."""
    mails = read_mails(data)
    for mail in mails:
        if report := _report_in(mail, number):
            return report
    problem = next((phrase(" A mail {0}.", mail.problem) for mail in mails if mail.problem), "")
    raise KhtuiError(
        "The input holds no oops, warning, stack trace or compiler message. If the log was cut "
        "short, include the lines from its BUG or WARNING heading on.{0}",
        problem,
    )


def _report_in(mail: Mail, number: int) -> BugReport | None:
    log = read_log(mail.body)
    splats, repeats = _without_repeats(_splats(log))
    lines = mail.body.split("\n")
    messages, set_aside = [], 0
    if any(map(_outranks_build, splats)):
        set_aside = len(read_build_messages([line for line in lines if not STAMP.search(line)]))
    else:
        messages = read_build_messages(lines)
    is_robot = mail.sender and mail.sender.name.endswith("test robot")
    if only_quotes := is_robot and not (messages or splats):
        messages = place_quoted_by_robot(mail.body, mail.subject)
    if not (messages or splats):
        return None
    if number > (count := 1 if messages else len(splats)):
        raise KhtuiError("There is no splat {0}: the input holds {1}.", number, count)
    if messages:
        report, first_line = _of_build(messages, lines), lines[messages[0].at]
        report.architecture = architecture_of_build(mail.body)
        if only_quotes:
            report.annotate(
                "The robot's mail has no tool's message, so this is the code that it quotes."
            )
    else:
        report, first_line = _of_splat(splats, number, log), log.lines[splats[number - 1].at].raw
        if repeats:
            report.annotate("Repeats with the same place and frames were folded: {0}.", repeats)
        if set_aside:
            report.annotate(
                "Messages of a build were set aside for the splat: {0}. To read them, give "
                "them without it.",
                set_aside,
            )
    if len(report.frames) > MOST_FRAMES:
        report.annotate(
            "Only the first {0} of {1} frames are kept.", MOST_FRAMES, len(report.frames)
        )
        del report.frames[MOST_FRAMES:]
    credit(report, mail, first_line)
    if mail.problem:
        report.annotate("The mail {0}.", mail.problem)
    return report


def _outranks_build(splat: Splat) -> bool:
    """Whether it is surely a splat: build tools say WARNING: too, and prose names functions."""
    if splat.has_heading or splat.is_traced:
        return any(site.function for site in splat.sites)
    return sum(site.offset is not None for site in splat.sites) > 1


def _splats(log: Log) -> list[Splat]:
    """Return the log's splats. Warnings without a stack count only if there is nothing better."""
    messages = [(None, line.text) for line in log.lines]
    found = find_splats(messages, [line.caller for line in log.lines], excerpt=True)
    found = [each for each in found if each.sites or each.unsure] or [
        each for each in found if each.has_heading or _has_addresses(log, each)
    ]
    # x86 prints an oops's registers again after its end.
    found = [each for each in found if each.has_heading or each.is_traced] or found
    return sorted(found, key=lambda each: not each.has_heading)


def _without_repeats(splats: Sequence[Splat]) -> tuple[list[Splat], int]:
    """Return each complaint once, and how many repeats that leaves out."""
    whole = {(each.identity, each.place): each for each in splats[::-1] if not _is_bare(each)}
    distinct: dict[object, Splat] = {}
    printed: Counter[object] = Counter()
    for splat in splats:
        # A mail often quotes the heading apart from the whole splat.
        meant = whole.get((splat.identity, splat.place), splat) if _is_bare(splat) else splat
        key = _complaint(meant)
        distinct.setdefault(key, meant)
        printed[key] += meant is splat
    return list(distinct.values()), printed.total() - len(distinct)


def _is_bare(splat: Splat) -> bool:
    return splat.has_heading and not splat.is_traced and len(splat.sites) < 2


def _complaint(splat: Splat) -> object:
    """Return what repeats of a splat share. Within one log, that includes lines and offsets."""
    places = [(s.path, s.line, s.offset) for s in splat.sites if not s.machinery][:1]
    return splat.has_heading and splat.identity, splat.place, *places, *splat.frames


def _has_addresses(log: Log, splat: Splat) -> bool:
    return any(_ADDRESS_ONLY.match(line.text) for line in log.lines[splat.at : splat.at + 60])


def _of_splat(splats: Sequence[Splat], number: int, log: Log) -> BugReport:
    splat = splats[number - 1]
    end = min((each.at for each in splats if each.at > splat.at), default=len(log.lines))
    lines = [line.text for line in log.lines[max(splat.at - 2, 0) :]]
    own = [line.text for line in log.lines[splat.at : end]][: 10 * _TEXT_LINES]
    text = "\n".join(own)
    frames = [frame for stack in splat.stacks for frame in _frames(stack)]
    release = _RELEASE.search(text)
    report = BugReport(
        title=_title(splat),
        frames=frames,
        text=_excerpt(lines),
        architecture=architecture_of_splat(own),
        release=release[1] if release else "",
        outside_modules=sorted({*_OUTSIDE_MODULE.findall(text)} & {f.module for f in frames}),
        notes=[*log.notes, *_doubts(splat, text, _has_addresses(log, splat))],
        kasan=any("KASAN: " in line.text for line in log.lines),
        lockdep=bool(_LOCKDEP.search(splat.heading)),
    )
    if len(splats) > 1:
        report.splats = [_title(each) for each in splats[:_MOST_SPLATS]]
        report.annotate(
            "The log holds {0} splats, and this is number {1}. To read another, add --splat N.",
            len(splats),
            number,
        )
    return report


def _frames(stack: Stack) -> list[ReportFrame]:
    frames, module = [], ""
    for site in reversed(stack.sites):
        # Inlined code is in the module of the function that holds it.
        module = site.module or (module if site.function and site.offset is None else "")
        frames.append(
            ReportFrame(
                site.function,
                site.path,
                site.line,
                stack=one_line(stack.label),
                machinery=site.machinery,
                module=module,
                offset=site.offset,
                size=site.size,
                running=site.role == "running",
            )
        )
    return frames[::-1]


def _title(splat: Splat) -> str:
    if splat.has_heading:
        return one_line(splat.title)[:200]
    names = splat.frames or [site.function for site in splat.sites if site.function]
    return phrase("stack trace through {0}", names[0]) if names else phrase("stack trace")


def _doubts(splat: Splat, text: str, has_addresses: bool) -> Iterator[str]:
    traced = any(stack.has_frames for stack in splat.stacks)
    if splat.unsure and not traced:
        yield phrase(
            "The kernel marked every frame of the trace as unreliable, so they are left out."
        )
    elif has_addresses and not any(site.function for site in splat.sites):
        yield phrase(
            "The trace has only addresses. Decode it, or use a kernel with CONFIG_KALLSYMS."
        )
    elif splat.has_heading and len(splat.sites) < 3 and not splat.is_traced:
        yield phrase("The log has no call trace, so it may have been cut short.")
    elif "<TASK>" in text and "</TASK>" not in text:
        yield phrase("The log is cut short in its call trace.")
    elif not traced:
        yield phrase("No frame of the call trace was recognised.")


def _of_build(messages: Sequence[BuildMessage], lines: Sequence[str]) -> BugReport:
    after = lines[max(messages[0].at - 2, 0) :][: 10 * _TEXT_LINES]
    return BugReport(
        title=messages[0].frame.message[:200],
        frames=[each.frame for each in messages],
        text=_excerpt([QUOTING.sub("", line[:LONGEST_LINE], count=1).rstrip() for line in after]),
    )


def _excerpt(lines: Sequence[str]) -> str:
    kept = [line for line in lines[: 10 * _TEXT_LINES] if line and not _REGISTERS.match(line)]
    return "\n".join(kept[:_TEXT_LINES])
