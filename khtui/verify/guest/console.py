"""Reading a guest's console: the kernel's messages, and what its init says between them."""

import re
from dataclasses import dataclass, field
from itertools import groupby

from khtui.core.phrases import phrase
from khtui.core.text import without_colour
from khtui.kernel.splats import Splat, find_splats
from khtui.verify.guest.ktap import SUBTEST, Case, read_cases

# The time, and the caller's number with CONFIG_PRINTK_CALLER.
_STAMP = re.compile(r"\[ *\d+\.\d+\](?:\[ *[TC]\d+\])? ?")
_MARK = re.compile(
    r"khtui: (?:(?P<userspace>userspace)|(?P<unlocked>lockdep off)|(?P<waiting>waiting)"
    r"|begin (?P<begin>\d+)|done (?P<taint>\d+)"
    r"|end (?P<end>\d+) (?P<how>exit|signal|timeout|looping) (?P<number>\d+))"
)
_COUNTERS = re.compile(r"khtui: (?:gcda (?P<file>\S+)|words(?P<words>(?: z?[0-9a-f]{1,8})+))")
_MOST_WORDS = 2**22
_OUTPUT = "khtui| "
_INITCALL = re.compile(r"calling  (\w+)\S* (?:\[\w+\] )?@ \d+|initcall \S+ (?:\[\w+\] )?returned")
_HEADWAY = re.compile(r"khtui: |initcall \S+ .*returned| *(?:not )?ok \d+ ")


@dataclass
class Ending:
    how: str
    """How the step ended: exit, signal or timeout; or looping, if it was well at its timeout."""
    number: int
    output: list[str]


@dataclass
class Console:
    """What a guest's console has shown so far. `feed` takes its text in pieces of any size."""

    kernel_spoke: bool = False
    reached_userspace: bool = False
    waiting: bool = False
    """Whether the lab's init has begun to wait for its files."""
    panicked: bool = False
    lockdep_off: bool = False
    """Whether an earlier report made lockdep stop checking."""
    taint: int | None = None
    """The kernel's taint flags once every step has run; None if that never happened."""
    step: int | None = None
    """The step that has begun and not ended."""
    endings: dict[int, Ending] = field(default_factory=dict)
    outputs: dict[int, list[str]] = field(default_factory=dict)
    """What each step that began has printed."""
    transcripts: dict[int, list[str]] = field(default_factory=dict)
    """The same, with the kernel's messages in their places."""
    counters: dict[int, dict[str, bytearray]] = field(default_factory=dict)
    """The .gcda files that each step printed, by their paths."""
    busy_with: str = ""
    """The initcall or KUnit suite that has begun and not ended."""
    headway: int = 0
    """A count that grows while the guest gets further, and not while it repeats itself."""
    messages: list[tuple[int | None, str]] = field(default_factory=list)
    """The kernel's lines, each with the step begun last: deferred work may complain late."""
    _latest_step: int | None = None
    _output: list[str] = field(default_factory=list)
    _transcript: list[str] = field(default_factory=list)
    _gcda: bytearray = field(default_factory=bytearray)
    _partial: str = ""

    def feed(self, text: str) -> str:
        """Take more text. Returns the lines that it completes, if they are for people to read."""
        *lines, self._partial = (self._partial + text).split("\n")
        readable = []
        for line in lines:
            plain = without_colour(line).rstrip("\r")
            # Firmware may leave text before the kernel's first line.
            stamp = _STAMP.search(plain)
            self.headway += bool(stamp and not self.kernel_spoke)
            self.kernel_spoke |= bool(stamp)
            said = plain[stamp.end() :] if stamp else plain
            if counters := _COUNTERS.fullmatch(said):
                self._read_counters(counters)
            else:
                self._read(said)
                readable.append(line.replace("\r", "") + "\n")
        return "".join(readable)

    def splats(self) -> list[Splat]:
        return find_splats(self.messages)

    def cases(self) -> list[Case]:
        return [case for cases in self.cases_by_step().values() for case in cases]

    def cases_by_step(self) -> dict[int | None, list[Case]]:
        steps = groupby(self.messages, key=lambda message: message[0])
        return {step: read_cases(line for _, line in messages) for step, messages in steps}

    def last_words(self) -> str:
        return next((line.strip() for _, line in reversed(self.messages) if line.strip()), "")

    def _read(self, line: str) -> None:
        self.headway += bool(_HEADWAY.match(line))
        if line.startswith(_OUTPUT):
            self._output.append(line.removeprefix(_OUTPUT))
            self._transcript.append(self._output[-1])
        elif mark := _MARK.fullmatch(line):
            self._read_mark(mark)
        else:
            self.messages.append((self._latest_step, line))
            self._transcript.append(line)
            self.panicked |= line.startswith("Kernel panic -")
            if initcall := _INITCALL.match(line):
                self.busy_with = initcall[1] or ""
            elif subtest := SUBTEST.fullmatch(line):
                self.busy_with = phrase("KUnit suite {0}", subtest[2])
            elif line.startswith(("ok ", "not ok ")):
                self.busy_with = ""

    def _read_counters(self, found: re.Match[str]) -> None:
        self.headway += 1
        if found["file"] and self.step is not None:
            self._gcda = self.counters.setdefault(self.step, {})[found["file"]] = bytearray()
        for word in (found["words"] or "").split():
            if word.startswith("z"):
                room = max(_MOST_WORDS - len(self._gcda) // 4, 0)
                self._gcda += bytes(4 * min(int(word[1:], 16), room))
            else:
                self._gcda += int(word, 16).to_bytes(4, "little")

    def _read_mark(self, mark: re.Match[str]) -> None:
        if mark["userspace"]:
            self.reached_userspace = True
        elif mark["waiting"]:
            self.waiting = True
        elif mark["unlocked"]:
            self.lockdep_off = True
        elif mark["begin"]:
            self.step = self._latest_step = int(mark["begin"])
            self._output = self.outputs[self.step] = []
            self._transcript = self.transcripts[self.step] = []
        elif mark["end"]:
            self.endings[int(mark["end"])] = Ending(mark["how"], int(mark["number"]), self._output)
            self.step, self._output, self._transcript = None, [], []
        else:
            self.taint = int(mark["taint"])
