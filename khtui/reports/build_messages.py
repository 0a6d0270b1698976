"""The messages of compilers, checkers and linkers, in a build log or a build robot's mail."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from khtui.kernel.tool_messages import KUNIT_FAILURE, LD_SAYS, MODPOST, NO_RULE, UNMET
from khtui.mail.reading import one_line
from khtui.reports.logs import LONGEST_LINE, QUOTING
from khtui.reports.model import ReportFrame

_PATH = (
    r"(?<![\w+.,/-])(?:[\w+.,/-]*\.(?:[chSo]|rs|ko|dt[sb][io]?|yaml|rst|txt)"
    r"|(?:[\w+.,-]*/)*(?:Kconfig|Makefile|Kbuild)[\w.-]*|MAINTAINERS|Documentation/[\w+.,/-]*\w)"
    r"(?![\w/]|\.\w)"
)
_PLACE = re.compile(rf"(?P<path>{_PATH})(?:: ?(?P<line>\d{{1,8}})\b)?")
_LINKER_SAYS = rf"{LD_SAYS}|relocation\struncated"
_MESSAGE = re.compile(
    rf"""{_PATH}(?::[\d.:-]+)?:?\ ?(?:sparse:|\[?(?i:(?:fatal\ |syntax\ )?error|warning)\b[:\]\ ]
        |syntax\ error$)                                        # compilers, dtc, yamllint, objtool
    |{_PATH}:\d+\ \w+\(\)(?:\ (?:warn|error):|$)                # smatch
    |{_PATH}:\d+:\d+(?:-\d+)?:\ |{_PATH}(?<=\.dtb):\ .+:\       # Coccinelle, dtbs_check
    |\#\ \w+:\ {KUNIT_FAILURE}                                  # KUnit
    |\b(?:Warning|Error):\ {_PATH}                              # kernel-doc
    |\b(?:{MODPOST}|{UNMET}|(?:ERROR|WARNING|FATAL):\ "\w+"\ \[)
    |\bld\.lld:\ error:|\ objtool:\ |\*\*\*\ {NO_RULE}
    |(?:[\w+./-]*ld:\ )?(?<!\S)(?:\S+:\ )?(?:{_LINKER_SAYS})""",
    re.VERBOSE,
)
_HINT = re.compile(r"(?i)error|warn|fatal|sparse|\(\)|:\d|\.dtb|undefined|relocat|multiple|\*\*\*")
_FUNCTION = re.compile(
    r":\d+ (\w+)\(\)|objtool(?: \[\S+\])?: (?!\w+:)([A-Za-z_]\w*)[\w.]*(?:\+0x|\(\))"
    r"|in reference(?:: | from the \w+ )([A-Za-z_]\w*)|\.o\)?:\(([A-Za-z_]\w*)[\w.]*\)"
)
_SYMBOL = re.compile(r"""(?:reference to [`']|symbol:? '?|(?:modpost|ERROR): ")([A-Za-z_]\w*)""")
_MODULE = re.compile(r"modpost: module ([\w-]+) uses|(?:modpost|FATAL): ([\w./-]+): ")
# gcc and ld name the function once, for all the messages that follow.
_CONTEXT = re.compile(rf"({_PATH})\)?: [Ii]n function [`'\u2018]([A-Za-z_]\w*)")
_NEW_ONES = "new ones prefixed by >>"
_QUOTED_PLACE = re.compile(
    rf"^vim (?:\+\S+ )*?\+(\d{{1,8}}) ({_PATH})$|^\+\+\+ b/(\S+)\n@@ -(\d{{1,8}})", re.M
)
_DETAIL = re.compile(r": note: |: sparse: {2,}")


@dataclass
class BuildMessage:
    at: int
    """The number of its line."""
    frame: ReportFrame
    is_new: bool


def read_build_messages(lines: Sequence[str]) -> list[BuildMessage]:
    """Return each distinct message in the lines; if a robot marks some as new, only those."""
    found: list[BuildMessage] = []
    context, leads_to_new = ("", ""), False
    depth: int | None = None
    for at, raw in enumerate(lines):
        line = raw[:LONGEST_LINE].rstrip()
        text = QUOTING.sub("", line, count=1).strip()
        quoting = line[: len(line) - len(line.lstrip("> \t"))]
        if _NEW_ONES in text:
            depth = quoting.count(">")
        # In a reply, the mark is two more `>` than the robot's other lines have.
        is_new = quoting.count(">") == (depth or 0) + 2 and quoting.rstrip().endswith(">>")
        if "n function " in text and (named := _CONTEXT.search(text)):
            context, leads_to_new = (named[1], named[2]), is_new
        elif (start := _start(text, is_new and depth is not None)) is not None:
            found.append(BuildMessage(at, _frame(text[start:], context), is_new or leads_to_new))
            leads_to_new = False
        elif found and ">>> " in quoting:
            _add_lld_detail(found[-1].frame, text)
    found = [each for each in found if each.is_new] or found
    found = [each for each in found if not _DETAIL.search(each.frame.message)] or found
    first: dict[object, BuildMessage] = {}
    for each in found:
        first.setdefault((each.frame.message, each.frame.function), each)
    return list(first.values())


def place_quoted_by_robot(body: str, subject: str) -> list[BuildMessage]:
    """Return the place of the code or patch that a robot sent in place of a tool's message."""
    found = _QUOTED_PLACE.search(body)
    if not found:
        return []
    frame = ReportFrame("", found[2] or found[3], int(found[1] or found[4]), message=subject)
    return [BuildMessage(body.count("\n", 0, found.start()), frame, True)]


def _start(text: str, vouched_for: bool) -> int | None:
    """Return where a message starts in the line. A line that a robot marks is always one."""
    if vouched_for and text:
        return 0
    found = _HINT.search(text) and _MESSAGE.search(text)
    return found.start() if found else None


def _frame(message: str, context: tuple[str, str]) -> ReportFrame:
    frame = ReportFrame("", message=one_line(message)[:300])
    if place := _PLACE.search(message):
        frame.path, frame.line = place["path"], int(place["line"] or 0)
    elif module := _MODULE.search(message):
        frame.path = f"{module[1] or module[2]}.ko"
    if symbol := _SYMBOL.search(message):
        frame.symbol = symbol[1]
    if function := _FUNCTION.search(message):
        frame.function = function[function.lastindex or 0]
    elif re.search(_LINKER_SAYS, message):
        # Without debug information ld gives only the file's last name.
        frame.path, frame.function = frame.path if frame.line else context[0], context[1]
        frame.path = frame.path or (place["path"] if place else "")
    elif frame.path == context[0] and re.search(r":\d+: (?:warning|error): ", message):
        frame.function = context[1]
    return frame


def _add_lld_detail(frame: ReportFrame, text: str) -> None:
    """Add to the frame who refers to its symbol, which lld says on further lines."""
    if frame.message.startswith("ld.lld") and not frame.function:
        detail = _frame(text.rpartition(" (")[2] if " by " in text else text, ("", ""))
        frame.function = detail.function
        if detail.path and not frame.line:
            frame.path, frame.line = detail.path, detail.line
