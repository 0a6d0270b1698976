"""A capability, and its parts: entry points, split by what first tells them apart."""

import hashlib
import posixpath
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from khtui.context.graph.call_map import Function
from khtui.context.graph.duties import BY_NAME, prominence
from khtui.context.graph.model import INFERRED_PREFIX, slug
from khtui.context.graph.units import Unit

FEW = 8
"""The most capabilities, and the most constraints, that are proposed side by side."""
REST = "does the rest"
_LISTED = 20
_IN_A_TITLE, _NAMES_WIDTH = 2, 36


class Capability(NamedTuple):
    """Some entry points, under a name that is the same however they were arrived at."""

    scope: str
    """The stem of the unit that holds them or, after a slash, the folder."""
    name: str
    entries: list[Function]
    home: str
    """A path from which to find it again."""
    is_whole: bool = False
    label: str = ""
    """A title that says more than its name, and that may change as the code does."""

    @property
    def id(self) -> str:
        return id_of(INFERRED_PREFIX, self.scope, self.name)

    @property
    def title(self) -> str:
        duty = self.entries[0].duty if self.entries else ""
        if self.label or duty not in BY_NAME or not self.name.endswith(duty):
            return self.label or self.name
        names = (each.name for each in self.functions() if each.duty)
        return f"{self.name.removesuffix(duty)}{BY_NAME[duty]} {_listed(names)}"

    @property
    def unit(self) -> Unit | None:
        units = {each.unit for each in self.entries}
        return units.pop() if len(units) == 1 and self.entries[0].unit.stem == self.scope else None

    def functions(self) -> list[Function]:
        """Its entry points, then the helpers that serve no other duty; the largest first."""
        duties = {each.duty for each in self.entries}
        reached = dict.fromkeys(each for entry in self.entries for each in entry.reach())
        own = (each for each in reached if each.serves <= duties)
        return sorted(own, key=lambda each: (not each.duty, -each.size))

    def parts(self) -> list["Capability"]:
        """Split by duty, else by table, unit, file or name."""
        entries = self.entries
        if len(duties := _grouped(entries, lambda each: each.duty)) > 1 or self.is_whole:
            return self._by_duty(duties)
        if not self.unit:
            by_unit = _grouped(entries, lambda each: each.unit.stem)
            units = sorted(
                map(_of_unit, by_unit.values()), key=lambda each: (each.name, each.scope)
            )
            return self._by_table(units) or self._in_ranges(units, "modules")
        if len(groups := _grouped(entries, lambda each: posixpath.basename(each.path))) > 1:
            groups, noun = {f"{f} {entries[0].duty}": each for f, each in groups.items()}, "files"
        else:
            groups, noun = _grouped(entries, lambda each: f"{each.name}()"), "functions"
        found = [self._part(name, groups[name]) for name in sorted(groups)]
        return self._in_ranges(found, noun) if len(groups) > 1 else []

    def _part(self, name: str, entries: list[Function], label: str = "") -> "Capability":
        return Capability(self.scope, name, entries, self.home, label=label)

    def _by_duty(self, duties: dict[str, list[Function]]) -> list["Capability"]:
        subject = posixpath.basename(self.scope)
        weights = {duty: prominence(duty) * _weight(group) for duty, group in duties.items()}
        ranked = sorted(duties, key=lambda duty: -weights[duty])
        kept = ranked if len(ranked) <= FEW else ranked[: FEW - 1]
        parts = [self._part(f"{subject} {duty}", duties[duty]) for duty in kept]
        if others := ranked[len(kept) :]:
            rest = REST if self.is_whole else f"{REST} ({len(others)} duties)"
            entries = [each for each in self.entries if each.duty not in kept]
            parts.append(
                self._part(f"{subject} {rest}", entries, f"{subject} also {_listed(others)}")
            )
        return parts

    def _by_table(self, units: list["Capability"]) -> list["Capability"]:
        """Many units, by the table through which each is mostly entered, as `i2c_driver`."""
        groups: dict[str, list[Function]] = {}
        for unit in units if len(units) > _LISTED else ():
            ways = (each.interface.rpartition(".")[0] for each in unit.entries)
            [(table, _count)] = Counter(filter(None, ways)).most_common(1) or [("", 0)]
            groups.setdefault(table, []).extend(unit.entries)
        if not 1 < len(groups) <= _LISTED:
            return []
        duty, parts = self.entries[0].duty, []
        for table in sorted(groups, key=lambda table: (not table, -len(groups[table]))):
            label = f"{table or 'others'}: {duty}"  # what tells them apart survives a cut
            parts.append(self._part(f"{self.name} through {table}", groups[table], label))
        return parts

    def _in_ranges(self, parts: list["Capability"], noun: str) -> list["Capability"]:
        """The parts or, if they are too many to take in, runs of them in their order."""
        if len(parts) <= _LISTED:
            return parts
        size = max(_LISTED // 2, -(-len(parts) // _LISTED))

        def joined(run: list[Capability]) -> Capability:
            first, last = (each.name.split()[0] for each in (run[0], run[-1]))
            entries = [each for part in run for each in part.entries]
            label = f"{len(run)} {noun}, {first} to {last}"
            return self._part(f"{first} … {run[-1].name}", entries, label)

        runs = (parts[start : start + size] for start in range(0, len(parts), size))
        return [joined(run) if len(run) > 1 else run[0] for run in runs]


def id_of(prefix: str, scope: str, name: str) -> str:
    digest = hashlib.sha256(f"{scope}\0{name}".encode(errors="replace")).hexdigest()
    return f"{prefix}{slug(name)[:32].strip('-')}.{digest[:6]}"


def _listed(names: Iterable[str]) -> str:
    """The first one or two, as fit in a title, and how many others there are."""
    every = list(dict.fromkeys(names))
    shown = every[: _IN_A_TITLE if len(", ".join(every[:_IN_A_TITLE])) <= _NAMES_WIDTH else 1]
    return ", ".join(shown) + f" and {len(every) - len(shown)} more" * (len(every) > len(shown))


def _of_unit(entries: list[Function]) -> Capability:
    unit, duty = entries[0].unit, entries[0].duty
    return Capability(unit.stem, f"{unit.name} {duty}", entries, entries[0].path)


def _grouped(entries: list[Function], key: Callable[[Function], str]) -> dict[str, list[Function]]:
    groups: dict[str, list[Function]] = {}
    for each in entries:
        groups.setdefault(key(each), []).append(each)
    return groups


def _weight(entries: list[Function]) -> int:
    return sum(each.size for each in {each for entry in entries for each in entry.reach()})
