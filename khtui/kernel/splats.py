"""Finding the kernel's complaints among its messages."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

_HEADING = re.compile(
    r"""(?:\[\ |watchdog:\ |rcu:\ |kernel\ )?
    (?:WARNING:\ |BUG:\ |BUG\ at\ |BUG\ \S+\ \(|UBSAN:\ |PANIC:\ |Oops:\ |Kernel\ panic\ -
    |Internal\ error:\ |Unable\ to\ handle\ kernel\ |general\ protection\ fault
    |(?:divide\ error|invalid\ opcode|double\ fault|stack\ segment|int3):\ \d{4}
    |INFO:\ (?:task\ .*\ blocked|rcu_\w+\ .*stall|trying\ to\ register\ non-static)
    |irq\ \d+:\ nobody\ cared|unregister_netdevice:\ waiting\ for|kmemleak:\ \d+\ new)""",
    re.VERBOSE,
)
# The second heading of one crash.
_SEQUEL = re.compile(r"Oops: |Internal error: |invalid opcode: |general protection fault")
_CRASH = re.compile(
    r"BUG: (?:kernel NULL|unable to handle|\w+ stack guard)|kernel BUG at|Unable to handle kernel"
)
_DEATH_BY_OOPS = re.compile(r"Kernel panic - not syncing: (?:Attempted to kill|Fatal exception)")
_PLACE = re.compile(r"(?:^| )(?:\.{0,2}/)*([\w+./-]+\.(?:[chS]|rs)):(\d+)")
_FRAME = re.compile(r"(?:RIP: \w{4}:|pc : | +)([A-Za-z_]\w*)(?:\.[\w.]+)?\+0x\w+/0x\w+")
_REPORTING = re.compile(
    r"_*(?:dump_stack|dump_backtrace|show_stack|v?panic|warn|report_bug|print_|check_|kasan_|asan_"
    r"|ubsan_|might_|schedule|switch_to|lock_acquire|validate_chain|mark_lock|lockdep_)"
)
_TRACE = ("Call Trace:", "Call trace:")
_CUT, _END = "------------[ cut here ]", "---[ end "
_BETWEEN = ("CPU: ", "Hardware name: ", "Tainted: ", "Workqueue: ")
_MOST_LINES = 200


@dataclass
class Splat:
    heading: str
    step: int | None
    """The step begun last; None while booting."""
    remark: str = ""
    """What WARN() printed before the heading."""
    frames: list[str] = field(default_factory=list)
    """Functions, innermost first, without those that only report."""

    @property
    def place(self) -> tuple[str, int] | None:
        found = _PLACE.search(self.heading)
        return (found[1], int(found[2])) if found else None

    @property
    def title(self) -> str:
        """The heading without what differs from boot to boot, and with the function."""
        title = re.sub(r"CPU: \d+ PID: \d+ |\+0x\w+/0x\w+|, CPU#.*| \[#\d+\].*", "", self.heading)
        title = f"{title}: {self.remark}" if self.remark else title
        return (
            f"{title} in {self.frames[0]}" if self.frames and self.frames[0] not in title else title
        )

    @property
    def identity(self) -> str:
        """The same for one complaint in two kernels: no address, line or process number."""
        return re.sub(r"\b(?:0x)?[0-9a-f]{8,}\b|\b\d+", "#", self.title)


def find_splats(messages: Iterable[tuple[int | None, str]]) -> list[Splat]:
    """Each message comes with the step that it was printed in."""
    splats: list[Splat] = []
    lines_left = 0
    remarks: list[str] | None = None
    previous = ""
    for step, line in messages:
        if splats and splats[-1].step != step:
            lines_left = 0
        if line.startswith(_CUT):
            remarks, lines_left = [], 0
        elif _HEADING.match(line):
            if not (splats and _continues(splats[-1], line, is_open=lines_left > 0)):
                splats.append(Splat(line.strip("[] "), step, " ".join((remarks or [])[:2])))
            remarks, lines_left = None, _MOST_LINES
        elif line.startswith(_TRACE) and not lines_left:
            splats.append(Splat(f"stack dump after: {previous}", step))
            remarks, lines_left = None, _MOST_LINES
        elif line.startswith(_END):
            lines_left = 0
        elif remarks is not None:
            remarks.append(line.strip())
        elif lines_left:
            lines_left -= 1
            _add_frame(splats[-1], line)
        if line.strip() and not line.startswith(_BETWEEN):
            previous = line.strip()
    return splats


def _continues(splat: Splat, heading: str, is_open: bool) -> bool:
    if _DEATH_BY_OOPS.match(heading):
        return bool(_CRASH.match(splat.heading) or _SEQUEL.match(splat.heading))
    return is_open and bool(_SEQUEL.match(heading) and _CRASH.match(splat.heading))


def _add_frame(splat: Splat, line: str) -> None:
    found = _FRAME.match(line)
    if found and not _REPORTING.match(found[1]) and found[1] not in splat.frames:
        splat.frames.append(found[1])
