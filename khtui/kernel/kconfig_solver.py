"""Finding the few options to set so that a condition holds. Kconfig itself has the last word."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from khtui.kernel.conditions import TRISTATE, Condition, equals, option
from khtui.kernel.kconfig import ConfigEntry, Kconfig

_MAX_STEPS = 20_000
_MAX_DEPTH = 40


def solve(
    kconfig: Kconfig, config: Mapping[str, str], goal: Condition, modular: bool = False
) -> dict[str, str] | None:
    """Return the values to set on top of `config` for `goal`; None when no way was found.

    What has to be turned on is built in where it can be, or if `modular` is a module.
    """
    solver = _Solver(kconfig, config, "myn" if modular else "ymn")
    return solver.chosen if solver.at_least(goal, 1) else None


class _Solver:
    """A backtracking search for values. Levels are 0 for n, 1 for m and 2 for y."""

    def __init__(self, kconfig: Kconfig, config: Mapping[str, str], liked: str) -> None:
        self._liked = liked
        self.chosen: dict[str, str] = {}
        self._kconfig = kconfig
        self._values = ChainMap(self.chosen, dict(config))
        self._steps = self._depth = 0

    def at_least(self, condition: Condition, level: int) -> bool:
        return self._within(condition, level, 2)

    def _at_most(self, condition: Condition, level: int) -> bool:
        return self._within(condition, 0, level)

    def _within(self, condition: Condition, low: int, high: int) -> bool:
        kind, parts = condition.kind, condition.parts
        if kind == "not":
            return self._within(parts[0], 2 - high, 2 - low)
        if kind in ("and", "or"):
            if (kind == "and") == (low > 0):
                return all(self._within(part, low, high) for part in parts)
            nearest = sorted(parts, key=lambda part: self._distance(part, low, high))
            return self._first(partial(self._within, part, low, high) for part in nearest)
        if kind == "option":
            fitting = [v for v in self._liked if low <= TRISTATE[v] <= high]
            return self._among(condition.name, fitting)
        if kind in ("=", "!=") and parts[0].kind == "option" and parts[1].text({}) in TRISTATE:
            wanted, same = parts[1].text(self._values), (kind == "=") == (low > 0)
            return self._among(parts[0].name, [v for v in self._liked if (v == wanted) == same])
        least, most = condition.bounds(self._values)
        return (most >= low and least <= high) or self._number(condition, low > 0)

    def _distance(self, condition: Condition, low: int, high: int) -> int:
        least, most = condition.bounds(self._values)
        if low <= least and most <= high:
            return 0
        return 1 if condition.options() else 2

    def _number(self, relation: Condition, truth: bool) -> bool:
        """Try the compared number and its neighbours for an int option."""
        if len(relation.parts) != 2 or not relation.parts[1].name.isdigit():
            return False
        name, number = relation.parts[0].name, int(relation.parts[1].name)
        tried = (str(each) for each in (number, number + 1, number - 1))
        fitting = [value for value in tried if relation.value({name: value}) is truth]
        return bool(fitting) and self._among(name, fitting)

    def _among(self, name: str, values: list[str]) -> bool:
        present = self._values.get(name, "n")
        if present in values or (present not in TRISTATE and "y" in values):
            self.chosen[name] = present
            return True
        if name in self.chosen or self._depth > _MAX_DEPTH:
            return False
        self._depth += 1
        done = self._first(partial(self._set, name, value) for value in values)
        self._depth -= 1
        return done

    def _set(self, name: str, value: str) -> bool:
        kind, entries = self._kconfig.kind(name), self._kconfig.entries.get(name, [])
        if value == "m" and (kind != "tristate" or not self.at_least(option("MODULES"), 2)):
            return False
        level, present = TRISTATE.get(value, 2), TRISTATE.get(self._values.get(name, "n"), 2)
        self.chosen[name] = value
        if level < present:
            return self._lower(name, entries, level)
        # A bool is y as soon as what it depends on is m.
        needed = level if kind == "tristate" else 1
        ways = [partial(self._answer, entry, needed) for entry in entries]
        ways += [
            partial(self.at_least, entry.depends & when & default, needed)
            for entry in entries
            for default, when in entry.defaults
        ]
        selectors = self._kconfig.selectors.get(name, [])
        for selector, when in sorted(selectors, key=lambda each: self._cost(each[0])):
            ways.append(partial(self.at_least, option(selector) & when, needed))
        return self._first(ways)

    def _answer(self, entry: ConfigEntry, level: int) -> bool:
        if entry.prompt is None or not self.at_least(entry.depends, level):
            return False
        rivals = [rival for rival in entry.rivals if rival != entry.name]
        if any(self.chosen.get(rival, "n") != "n" for rival in rivals):
            return False
        self.chosen.update(dict.fromkeys(rivals, "n"))
        return self.at_least(entry.prompt, 1)

    def _lower(self, name: str, entries: list[ConfigEntry], level: int) -> bool:
        for selector, when in self._kconfig.selectors.get(name, []):
            selecting = option(selector) & when
            if selecting.bounds(self._values)[1] > level and not self._at_most(selecting, level):
                return False
        return all(
            self._first(
                [
                    partial(self._decline, entry),
                    partial(self._without_defaults, entry, level),
                    partial(self._at_most, entry.depends, level),
                ]
            )
            for entry in entries
        )

    def _decline(self, entry: ConfigEntry) -> bool:
        if entry.prompt is None or not self.at_least(entry.prompt, 1):
            return False
        others = [partial(self.at_least, equals(rival, "y"), 1) for rival in entry.rivals]
        return not others or self._first(others)

    def _without_defaults(self, entry: ConfigEntry, level: int) -> bool:
        defaults = (when & default for default, when in entry.defaults)
        return not entry.rivals and all(self._at_most(each, level) for each in defaults)

    def _cost(self, name: str) -> tuple[bool, bool]:
        entry = self._kconfig.entries[name][0]
        return name not in self._values, entry.depends.value(self._values) is False

    def _first(self, attempts: Iterable[Callable[[], bool]]) -> bool:
        """Try each, undoing the choices of those that fail."""
        for attempt in attempts:
            self._steps += 1
            if self._steps > _MAX_STEPS:
                return False
            count = len(self.chosen)
            if attempt():
                return True
            while len(self.chosen) > count:
                self.chosen.popitem()
        return False
