"""A sweep's attempts: what each asks of the guest, and what its output shows."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from khtui.core.phrases import phrase
from khtui.verify.guest.problems import Problem, error_name
from khtui.verify.guest.steps import GuestStep
from khtui.verify.lab.stage import Site

NO_SECOND_ATTEMPT, SAME_AS_FIRST = -1, -2
_ROUNDS = 3
"""How often the guest repeats an attempt that leaves memory behind."""
_IDENTITY = re.compile(
    r"#\s*define\s+(\w*(?:ID|WHO_?AM_?I|MAGIC)(?:_\w*)?)\s+\(?(0x[0-9a-fA-F]{1,8})\b"
)
_NOT_A_VALUE = re.compile(r"REG|MASK|MSK|SHIFT|OFFSET|ADDR|VALID")
_MOST_IDENTITIES = 3
_LEFT = {
    ("clocks", True): phrase("a clock is left prepared"),
    ("clocks", False): phrase("a clock is unprepared once too often"),
    ("runtime_pm", True): phrase("runtime PM is left enabled"),
    ("runtime_pm", False): phrase("runtime PM is disabled once too often"),
    ("pm_users", True): phrase("a runtime PM reference is not put"),
    ("pm_users", False): phrase("a runtime PM reference is put once too often"),
    ("nodes", True): phrase("a device tree node is not put"),
    ("nodes", False): phrase("a device tree node is put once too often"),
    ("pci", True): phrase("the PCI device is left enabled"),
    ("pci", False): phrase("the PCI device is disabled once too often"),
    ("channels", True): phrase("a DMA channel is not released"),
    ("resets", True): phrase("a reset is left deasserted"),
    ("phys", True): phrase("a PHY is left initialised"),
    ("phy_power", True): phrase("a PHY is left powered on"),
}
BY_CUSTOM = ("resets", "phys", "phy_power")
"""Many drivers never give these back, so it is a fault only in one that does when it unbinds."""


class World(NamedTuple):
    """How a fake device answers: `struct world` of the runtime."""

    fill: int = 0
    value_bytes: int = 1
    low_byte_first: bool = False
    kindness: int = 0
    lenient: bool = False

    @property
    def step(self) -> GuestStep:
        return ask("world " + " ".join(str(int(each)) for each in self))


_GENEROUS, _BLANK = 1, 2
PLAIN_WORLDS = (World(), World(kindness=_GENEROUS))


def other_worlds(source: str) -> list[World]:
    """Return worlds with every bit set, with what may be a chip's id, and with checks that pass."""
    named = (int(v, 16) for name, v in _IDENTITY.findall(source) if not _NOT_A_VALUE.search(name))
    worlds = [World(0xFFFFFFFF, kindness=_GENEROUS)]
    for value in list(dict.fromkeys(filter(None, named)))[:_MOST_IDENTITIES]:
        size = (value.bit_length() + 7) // 8
        worlds += [
            World(value, size, order, _GENEROUS) for order in (False, True)[: 1 + (size > 1)]
        ]
    return [*worlds, *(World(kindness=each, lenient=True) for each in (_GENEROUS, _BLANK))]


def ask(words: str) -> GuestStep:
    return GuestStep("ask", words, words, 60)


@dataclass(frozen=True)
class Route:
    """A way to reach the changed code."""

    way: Literal["load", "bind", "trial"]
    subject: str
    """The module's name, or the driver's number."""
    loads: tuple[GuestStep, ...]
    world: World = PLAIN_WORLDS[0]


@dataclass(frozen=True)
class Attempt:
    route: Route
    site: int = 0
    """The call that fails, if any: from inside, or if this is negative by being left out."""
    nth: int = 0
    expected: int = SAME_AS_FIRST
    """The error number that a second attempt, in which nothing fails, should give."""

    def step(self, seconds: int) -> GuestStep:
        route = self.route
        words = f"{route.way} {route.subject} {self.site} {self.nth} {self.expected}"
        return GuestStep("attempt", route.world.step.name, words, seconds)


class Symptom(NamedTuple):
    key: tuple[object, ...]
    """Equal for the same thing in another attempt, or on the other side."""
    text: str
    problem: Problem | None = None


class Reach(NamedTuple):
    calls: int
    allocates: bool


@dataclass
class Result:
    attempt: Attempt
    log: str
    error: int | None = None
    """What the first try gave; None if it did not come to an end."""
    did_fail: bool = False
    reached: dict[int, Reach] = field(default_factory=dict)
    symptoms: list[Symptom] = field(default_factory=list)


def reached_in(output: Iterable[str]) -> dict[int, Reach]:
    rows = (re.fullmatch(r"reached (\d+) (\d+) ([01])", line) for line in output)
    found = [(int(row[1]), Reach(int(row[2]), row[3] == "1")) for row in rows if row]
    return dict(found) | dict(reversed(found))  # a crash in the second attempt lists them again


def result_of(
    attempt: Attempt,
    output: Sequence[str],
    problems: Iterable[Problem],
    sites: Mapping[int, Site],
    log: str,
) -> Result:
    result = Result(attempt, log, did_fail="failing" in output, reached=reached_in(output))
    # A trial expects its calls to work, and an allocator may dump its stack when it fails.
    expected = ("kunit", "dump") if attempt.site else ("kunit",)
    symptoms = [
        Symptom(p.identity, p.message, p) for p in problems if p.identity[0] not in expected
    ]
    memory: Counter[int] = Counter()
    for found in filter(None, (re.fullmatch(r"(?:left )?(\w+) (-?\d+)", line) for line in output)):
        what, number = found[1], int(found[2])
        if what == "first" and result.error is None:
            result.error = number
        elif (
            what == "second" and number and not (attempt.expected if attempt.site else result.error)
        ):
            text = phrase("a second attempt fails: {0}", error_name(number))
            symptoms.append(Symptom(("second",), text))
        elif what == "memory":
            memory[number] += 1
        elif (what, number > 0) in _LEFT:
            symptoms.append(Symptom((what, number), _LEFT[what, number > 0]))
    for number in (each for each, rounds in memory.items() if rounds == _ROUNDS and each in sites):
        call = sites[number].call
        text = phrase("what {0}() allocated on line {1} is never released", call.name, call.line)
        symptoms.append(Symptom(("memory", call.name), text))
    result.symptoms = list({each.key: each for each in reversed(symptoms)}.values())[::-1]
    return result
