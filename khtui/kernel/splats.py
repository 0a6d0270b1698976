"""Finding the kernel's complaints among its messages, each with its stacks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import repeat, takewhile

from khtui.kernel.frames import PLACE, Site, place_in, sites_in, sites_in_heading
from khtui.kernel.machinery import is_machinery, is_service, mark_machinery

HEADING = re.compile(
    r"""(?:\[\ |(?:NMI\ )?watchdog:\ |rcu:\ |kernel\ )?
    (?:WARNING:\ |BUG:\ |BUG\ at\ |BUG\ \S+\ \(|UBSAN:\ |PANIC:\ |Oops:\ |Kernel\ panic\ -
    |Internal\ error:\ |(?:CPU\ \d+\ )?Unable\ to\ handle\ kernel\ |general\ protection\ fault
    |Unhandled\ fault:
    |(?:divide\ error|invalid\ opcode|double\ fault|stack\ segment|int3):\ \d{4}
    |INFO:\ (?:task\ .{1,200}\ (?:blocked|can't\ die)|rcu_\w+\ .{0,200}stall
        |trying\ to\ register\ non-static|possible\ |inconsistent\ |suspicious\ RCU)
    |(?:CPU\d+:\ )?Watchdog\ detected\ hard\ LOCKUP|CPU\ \d+\ (?:self-detected\ h|H)ard\ LOCKUP
    |irq\ \d+:\ nobody\ cared|unregister_netdevice:\ waiting\ for|kmemleak:\ \d+\ new
    |(?:kmemleak:\ )?unreferenced\ object\ (?:\(percpu\)\ )?0x|rust_kernel:\ panicked\ at\ )""",
    re.VERBOSE,
)
# Every architecture's die() counts its calls, whatever it calls the trap.
_DIE = re.compile(r"[A-Za-z][^\[\]]{2,150}\[#\d+\]")
# The second heading of one crash.
_SEQUEL = re.compile(r"Oops: |Internal error: |invalid opcode: |general protection fault")
_CRASH = re.compile(
    r"(?i)BUG: (?:kernel NULL|unable to handle|(?:\w+ )?stack guard)|kernel BUG at"
    r"|(?:CPU \d+ )?Unable to handle kernel|Unhandled fault|rust_kernel: "
)
_DEATH_BY_OOPS = re.compile(r"Kernel panic - not syncing: (?:Attempted to kill|Fatal exception)")
_TRACE = re.compile(r"Call [Tt]race:")
_OTHER_TRACE = re.compile(r"Backtrace: ?|backtrace(?: \(crc \w+\))?:")
# These announce a stack that comes after some lines of registers.
_ANNOUNCED = re.compile(
    r"(?:rcu: )?(stack backtrace|NMI backtrace for cpu \d+(?!.*skipped)|Stack dump where [^:]*"
    r"|RCU grace-period kthread stack dump|Task dump for CPU \d+|task:.{1,40}?(?= +state:))"
)
_SHORT_LABEL = re.compile(r"(-> #\d+|(?:Allocated|Freed) by|\w+ (?:potentially )?related work)")
# These may be printed before the stack that went wrong.
_ASIDE = re.compile(r" held by |kthread")
_STALL = re.compile(r"detected .*stall|soft lockup")
_SUSPICIOUS = re.compile(rf"{PLACE} \S.*!")
_CUT, _END, _RULE = "------------[ cut here ]", "---[ end ", "=" * 20
_BETWEEN = ("CPU: ", "Hardware name: ", "Tainted: ", "Workqueue: ")
_HEADLESS = "stack dump after: "
_MOST_LINES, _LONGEST_LINE = 200, 1000


@dataclass
class Stack:
    label: str = ""
    sites: list[Site] = field(default_factory=list)
    """Its frames, innermost first."""
    blamed: int | None = None
    """How many of them came before the trace, from a heading or registers; None until it starts."""
    has_frames: bool = False
    """Whether a frame of the trace itself was read, even one that the registers had named."""


@dataclass
class Splat:
    heading: str
    step: int | None
    """The step begun last; None while booting."""
    at: int = 0
    """The number of the message that it starts with."""
    remark: str = ""
    """What WARN() printed before the heading, or a Rust panic after it."""
    stacks: list[Stack] = field(default_factory=lambda: [Stack()])
    """Its stacks, starting with the one that the heading is about."""
    unsure: int = 0
    """How many frames were left out because the kernel did not vouch for them."""

    @property
    def has_heading(self) -> bool:
        return not self.heading.startswith(_HEADLESS)

    @property
    def sites(self) -> list[Site]:
        return [site for stack in self.stacks for site in stack.sites]

    @property
    def is_empty(self) -> bool:
        return len(self.stacks) == 1 and not self.stacks[0].sites

    @property
    def is_traced(self) -> bool:
        """Whether a trace has begun, even if none of its frames was read."""
        return any(stack.blamed is not None for stack in self.stacks)

    @property
    def frames(self) -> list[str]:
        """Its functions, innermost first, without those that only report."""
        names = (site.function for site in self.sites if site.function and not site.machinery)
        return list(dict.fromkeys(names))

    @property
    def place(self) -> tuple[str, int] | None:
        return place_in(self.heading)

    @property
    def title(self) -> str:
        """The heading without what differs from boot to boot, and with the function."""
        title = re.sub(r"CPU: \d+ PID: \d+ |\+0x\w+/0x\w+|, CPU#.*| \[#\d+\].*", "", self.heading)
        title = f"{title.removesuffix(':')}: {self.remark}" if self.remark else title
        blamed = "".join(self.frames[:1])
        return title if blamed in title else f"{title.removesuffix(':')} in {blamed}"

    @property
    def identity(self) -> str:
        """A key for one complaint in any kernel: it has no address, line or process number."""
        # One function's wait for a mutex and its wait for a completion are two complaints.
        inner = takewhile(lambda site: site.machinery or not site.function, self.sites)
        asked = [site.function for site in inner if is_service(site.function)][-1:]
        return re.sub(r"\b(?:0x)?[0-9a-f]{8,}\b|\b\d+", "#", " ".join([self.title, *asked]))


def find_splats(
    messages: Iterable[tuple[int | None, str]], callers: Iterable[str] = (), excerpt: bool = False
) -> list[Splat]:
    """Return the splats in these messages, each given with the step that it was printed in.

    `callers` says who printed each, so that reports printed at once stay apart. In an `excerpt`,
    frames count even without a heading or a `Call Trace:`.
    """
    splats: list[Splat] = []
    readers: dict[str, _Reader] = defaultdict(lambda: _Reader(splats, excerpt))
    for at, ((step, line), caller) in enumerate(zip(messages, callers or repeat(""), strict=False)):
        # In its verbose mode, kmemleak puts its name before each indented line of a report too.
        readers[caller].read(at, step, line[:_LONGEST_LINE].removeprefix("kmemleak:  ").strip())
    for splat in splats:
        _finish(splat)
    return splats


class _Reader:
    """A reader of the messages of one task or CPU."""

    def __init__(self, splats: list[Splat], excerpt: bool) -> None:
        self._splats, self._excerpt = splats, excerpt
        self._splat: Splat | None = None
        self._stack = Stack()
        self._lines_left = 0
        self._remarks: list[str] | None = None
        self._previous = self._announced = self._last_heading = ""

    def read(self, at: int, step: int | None, line: str) -> None:
        if self._splat and self._splat.step != step:
            self._lines_left = 0
        if line.startswith(_CUT):
            self._remarks, self._lines_left = [], 0
        elif HEADING.match(line) or _DIE.match(line):
            self._heading(at, step, line)
        elif _TRACE.match(line):
            self._trace(at, step)
        elif line.startswith(_END) or (line.startswith(_RULE) and self._stack.blamed is not None):
            self._lines_left = 0
        elif self._remarks is not None and not (self._excerpt and sites_in(line)):
            self._remarks.append(line)
        elif self._lines_left or self._excerpt:
            self._lines_left = max(self._lines_left - 1, 0)
            self._body(at, step, line)
        if line and not line.startswith(_BETWEEN):
            self._previous = line

    def _open(self, splat: Splat) -> Splat:
        self._splats.append(splat)
        self._splat, self._stack, self._announced = splat, splat.stacks[0], ""
        self._remarks, self._lines_left = None, _MOST_LINES
        return splat

    def _heading(self, at: int, step: int | None, line: str) -> None:
        heading = line.strip("[] ") if line.startswith("[") else line
        splat, sites = self._splat, sites_in_heading(heading)
        if splat and self._previous == self._last_heading and "[inline]" in self._previous:
            splat.heading = heading  # a decoder repeats it for each inlined function
        elif splat and self._continues(splat, line):
            sites = sites if splat.is_empty else []
        else:
            splat = self._open(Splat(heading, step, at, " ".join((self._remarks or [])[:2])))
        self._stack.sites += sites
        self._remarks, self._lines_left, self._last_heading = None, _MOST_LINES, line

    def _continues(self, splat: Splat, heading: str) -> bool:
        crashed = bool(_CRASH.match(splat.heading))
        if _DEATH_BY_OOPS.match(heading):
            return crashed or bool(_SEQUEL.match(splat.heading) or _DIE.match(splat.heading))
        if self._excerpt and heading.startswith("Kernel panic") and self._lines_left:
            # With panic_on_warn, the panic prints the warning's trace.
            return not splat.is_traced
        if self._last_heading.startswith("rust_kernel: "):
            return heading.startswith("kernel BUG at rust/")
        if self._previous == "BUG: memory leak":
            return heading.startswith("unreferenced object")
        is_open = self._lines_left > 0 and not _DIE.match(self._last_heading)
        return is_open and crashed and bool(_SEQUEL.match(heading) or _DIE.match(heading))

    def _trace(self, at: int, step: int | None) -> None:
        """Begin a call trace, as a splat of its own if the open one has no place for it."""
        splat = self._splat if self._lines_left else None
        if splat and at - splat.at > _MOST_LINES and self._announced != "stack backtrace":
            splat = splat if self._excerpt and self._announced else None
        if splat and self._announced:
            self._start_stack(splat, self._announced)
        elif splat and not (self._stack.label and self._stack.blamed is None):
            self._stack = splat.stacks[0]
        if not splat or self._stack.blamed is not None:
            self._open(Splat(f"{_HEADLESS}{self._previous}", step, at))
        self._stack.blamed = len(self._stack.sites)

    def _body(self, at: int, step: int | None, line: str) -> None:
        splat = self._splat if self._lines_left else None
        if announced := _ANNOUNCED.match(line):
            self._announce(splat, announced[1])
        elif sites := sites_in(line):
            self._add(splat or self._open(Splat(f"{_HEADLESS}{self._previous}", step, at)), sites)
            self._lines_left = _MOST_LINES
        elif splat and _SUSPICIOUS.fullmatch(line):
            splat.stacks[0].sites += sites_in_heading(line)
        elif splat and self._previous.startswith("rust_kernel: panicked"):
            splat.remark = line

    def _announce(self, splat: Splat | None, label: str) -> None:
        if not splat and label.startswith("NMI") and self._splats:
            # Each CPU prints its own stack, when another's report asks for it.
            splat = self._splat = self._splats[-1]
            self._lines_left = _MOST_LINES
        is_named_already = splat and splat.heading.startswith("INFO: task") and splat.is_empty
        if not (label.startswith("task:") and (self._announced or is_named_already)):
            self._announced = label

    def _add(self, splat: Splat, sites: list[Site]) -> None:
        role = sites[-1].role
        if self._announced:
            self._start_stack(splat, self._announced)
        elif _OTHER_TRACE.fullmatch(self._previous) or _TRACE.match(self._previous):
            self._stack.blamed = len(self._stack.sites)
        elif self._previous.endswith(":") and role not in ("running", "link"):
            self._start_labelled(splat, sites[0])
        if role == "unsure":
            splat.unsure += 1
        else:
            self._stack.sites += sites

    def _start_labelled(self, splat: Splat, first: Site) -> None:
        if "/0x" in self._previous or self._previous == self._last_heading:
            return
        if splat.is_empty and not splat.has_heading:
            return
        short = _SHORT_LABEL.match(self._previous)
        label = short[1] if short else self._previous.strip(".: ")[:100]
        own = self._stack
        if own is splat.stacks[0] and own.blamed is None and own.sites[:1] == [first]:
            own.label = label  # the heading only quoted the top of this stack
        else:
            self._start_stack(splat, label)
        self._stack.blamed = len(self._stack.sites)

    def _start_stack(self, splat: Splat, label: str) -> None:
        self._stack, self._announced = Stack(label), ""
        splat.stacks.append(self._stack)


def _finish(splat: Splat) -> None:
    labels: Counter[str] = Counter()
    for stack in splat.stacks:
        _order_registers(stack.sites)
        stack.has_frames = len(stack.sites) > (stack.blamed or 0)
        blamed = len(_distinct(stack.sites[: stack.blamed or 0]))
        stack.sites = _distinct(stack.sites)
        mark_machinery(stack.sites, blamed, bool(_STALL.search(splat.heading)))
        labels[stack.label] += 1
        if labels[stack.label] > 1:
            stack.label += f" ({labels[stack.label]})"
    splat.stacks.sort(key=lambda stack: bool(_ASIDE.search(stack.label)))


def _order_registers(sites: list[Site]) -> None:
    """Put the faulting instruction before its return address, whichever was printed first."""
    roles = ["", *(site.role for site in sites)]
    for at in range(len(sites) - 1):
        if roles[at] != "running" and roles[at + 1 : at + 3] == ["link", "running"]:
            sites[at], sites[at + 1] = sites[at + 1], sites[at]


def _distinct(sites: list[Site]) -> list[Site]:
    """Drop repeats, since a heading, the registers and the trace often name one instruction."""
    kept: dict[object, Site] = {}
    named: set[str] = set()
    for site in sites:
        if site.role in ("link", "callee") and site.function in named:
            continue
        if site.role != "callee" or not is_machinery(site.function):
            where = (site.path, site.line) if site.offset is None else site.offset
            kept.setdefault((site.function, where), site)
            named.add(site.function)
    return list(kept.values())
