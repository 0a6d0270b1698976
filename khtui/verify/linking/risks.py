"""Link faults that only some configuration shows, and the configurations to look for them in."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from khtui.kernel.conditions import ALWAYS, NEVER, Condition, any_of, built_in, equals
from khtui.kernel.kbuild import Kbuild
from khtui.kernel.kconfig import Kconfig


@dataclass(frozen=True)
class NewCall:
    made_when: Condition
    """The #if lines around it."""
    provided_when: Condition


@dataclass
class Risks:
    """One file's."""

    calls: set[NewCall] = field(default_factory=set)
    rivals: set[str] = field(default_factory=set)
    """Files that seem to define the same global name."""

    def goals(self, path: str, kbuild: Kbuild, kconfig: Kconfig) -> Iterator[tuple[Condition, str]]:
        """What to add to allnoconfig, each with a label unless its options will do."""
        for built in kbuild.builds(path)[:1]:
            for call in sorted(self.calls, key=str):
                caller = built.condition & call.made_when
                # It needs a `select` or `depends on`, or a stub.
                if is_optional(call.provided_when, built.options, kconfig):
                    yield caller, ""
                for name in may_be_modules(call.provided_when.options(), built.options, kconfig):
                    mixed = equals(name, "m") & built_in(caller) & call.provided_when
                    yield mixed, f"{name}=m {' '.join(f'{each}=y' for each in built.options[-1:])}"
            for rival in sorted(self.rivals):
                other = any_of(each.condition for each in kbuild.builds(rival))
                yield built_in(built.condition) & built_in(other), ""


def is_optional(provided_when: Condition, callers_options: list[str], kconfig: Kconfig) -> bool:
    if provided_when in (ALWAYS, NEVER) or not provided_when.options():
        return False
    return provided_when.value(dict.fromkeys(kconfig.implied(callers_options), "y")) is not True


def may_be_modules(names: list[str], callers_options: list[str], kconfig: Kconfig) -> list[str]:
    """Those of the options that nothing plainly keeps from being m while the caller is built in."""
    tristates = [name for name in names if kconfig.kind(name) == "tristate"]
    forced = kconfig.implied(callers_options, built_in=True) if tristates else set()
    return [name for name in tristates if name not in forced]
