"""What one side's sweep found, and how that compares with the other's."""

from collections import Counter
from dataclasses import dataclass, field

from khtui.core.phrases import phrase
from khtui.verify.lab.attempts import Result, Symptom
from khtui.verify.lab.calls import CHECK
from khtui.verify.lab.stage import Site

WAYS = {
    "load": phrase("loading the module"),
    "bind": phrase("binding a fake device"),
    "trial": phrase("running the trial"),
}

Trigger = tuple[object, ...]
"""What an attempt did, in terms that hold on both sides."""


def trigger_of(result: Result, site: Site | None) -> Trigger:
    route = result.attempt.route
    if not site:
        return route.way, route.subject, route.world
    return route.way, site.call.name, site.call.function, result.attempt.nth


@dataclass(frozen=True)
class Fault:
    """A symptom, and the call whose failure brought it on."""

    symptom: Symptom
    result: Result
    site: Site | None
    counts_alone: bool = True
    """False for a device that the driver did not take to: only the other side can judge that."""

    @property
    def trigger(self) -> Trigger:
        return trigger_of(self.result, self.site)

    def told(self) -> str:
        way, attempt = WAYS[self.result.attempt.route.way], self.result.attempt
        if not self.site:
            return phrase("after {0} and undoing it, {1}", way, self.symptom.text)
        call = self.site.call
        if call.failure == CHECK:
            name = phrase("the check on line {0}", call.line)
        elif attempt.nth > 1:
            name = phrase("the second call of {0}", f"{call.name}()")
        else:
            name = f"{call.name}()"
        return phrase("when {0} fails while {1}, {2}", name, way, self.symptom.text)


@dataclass
class Found:
    faults: list[Fault] = field(default_factory=list)
    tried: Counter[Trigger] = field(default_factory=Counter)

    def beyond(self, other: "Found") -> list[Fault]:
        """Return the faults that the other side lacks.

        Where both made the same attempt, that decides. Calls that only one side makes may have
        been renamed or moved, so their faults are matched by symptom alone.
        """

        def key(fault: Fault) -> tuple[object, ...]:
            is_shared = self.tried[fault.trigger] and other.tried[fault.trigger]
            return fault.symptom.key, fault.trigger if is_shared else None

        theirs, found = Counter(map(key, other.faults)), []
        for fault in (each for each in self.faults if each.counts_alone or key(each)[1]):
            theirs[key(fault)] -= 1
            found += [fault] * (theirs[key(fault)] < 0)
        return found

    def is_sound(self, result: Result) -> bool:
        """Whether this side takes that attempt's device with no splat, when nothing is failed."""
        same = (each for each in self.faults if each.trigger == trigger_of(result, None))
        return not any(each.symptom.problem for each in same)

    def retried(self, fault: Fault, its_side: "Found") -> bool:
        """Whether this side made every attempt like the one that showed the other's fault."""
        return self.tried[fault.trigger] >= its_side.tried[fault.trigger]
