"""Turning what a guest's kernel should hold into Kconfig values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from khtui.kernel.conditions import Condition, equals
from khtui.kernel.kconfig import Kconfig
from khtui.kernel.kconfig_solver import solve


@dataclass(frozen=True)
class Wish:
    ways: tuple[Condition, ...]
    """Conditions of which any one grants the wish."""
    as_module: bool = False


def grant(
    kconfig: Kconfig,
    start: Mapping[str, str],
    needed: Condition,
    wishes: Sequence[Wish],
    modular: bool = False,
) -> dict[str, str]:
    """Return values that meet `needed`, and each wish that the earlier ones leave room for."""
    values_for = partial(solve, kconfig, start, modular=modular)
    goal, chosen = needed, values_for(needed) or {}
    granted = []
    for wish in wishes:
        solved = [(way, values_for(goal & way)) for way in wish.ways]
        if possible := [(way, values) for way, values in solved if values is not None]:
            way, chosen = min(possible, key=lambda each: _changes(each[1], start))
            goal &= way
            granted += [way] * wish.as_module
    # What was off is made a module where it can be, so that loading and unloading are tried too.
    for way in granted:
        tristates = kconfig.tristates(way.options())
        if tristates and tristates[-1] not in start:
            as_module = equals(tristates[-1], "m") & goal
            if (values := values_for(as_module)) is not None:
                goal, chosen = as_module, values
    return chosen


def _changes(values: Mapping[str, str], start: Mapping[str, str]) -> int:
    return sum(start.get(name, "n") != value for name, value in values.items())
