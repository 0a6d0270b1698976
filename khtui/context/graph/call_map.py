"""A unit's functions: which are entry points, what each calls, and which duty each serves."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from khtui.code.graph import CodeGraph, Found
from khtui.code.parsing.source import WORD, Source, Use
from khtui.context.graph.duties import (
    ATTRIBUTES,
    CALLBACKS,
    OFFERS,
    SYSTEM_CALLS,
    UNCALLED,
    duty_of,
)
from khtui.context.graph.units import Unit
from khtui.core.text import decode

_STORED_IN = re.compile(rb"(?:\.|->)\s*(\w+)\s*=\s*(?:\w+_ptr\s*\(\s*)?&?$")
_NAME_BEFORE = re.compile(rb"(\w+)\s*$")
_LONGEST_ARGUMENTS = 400


@dataclass(eq=False)
class Function:
    found: Found
    unit: Unit
    calls: list["Function"] = field(default_factory=list)
    is_called: bool = False
    interface: str = ""
    """How it is entered: `type.member`, or the function or macro that registers it."""
    duty: str = ""
    """Only an entry point has one."""
    serves: set[str] = field(default_factory=set)
    """The duties of the entry points that reach it."""

    @property
    def name(self) -> str:
        return self.found.definition.name

    @property
    def path(self) -> str:
        return self.found.path

    @property
    def key(self) -> tuple[str, str]:
        return self.path, self.name

    @property
    def size(self) -> int:
        return self.found.definition.end_line - self.found.definition.line + 1

    def reach(self) -> list["Function"]:
        """Itself and what it calls, however deep, short of other entry points."""
        found = {self: None}
        for each in (queue := [self]):
            new = dict.fromkeys(f for f in each.calls if not f.duty and f not in found)
            found |= new
            queue.extend(new)
        return list(found)


def functions_of(code: CodeGraph, unit: Unit) -> list[Function]:
    sources = {path: code.source(path) for path in unit.files}
    defined = {
        (path, each.name): Function(Found(path, source, each), unit)
        for path, source in sources.items()
        for each in source.definitions()
        if each.kind == "function"
    }
    shared = {f.name: f for f in defined.values() if not f.found.definition.static}
    for path, source in sources.items():
        visible = shared | {name: f for (where, name), f in defined.items() if where == path}
        for use in _uses(source, {name.encode() for name in visible}):
            caller = defined.get((path, use.holder.name)) if use.holder else None
            _note(use, source, visible[use.name], caller)
    for function in defined.values():
        function.duty = function.duty or _unregistered_duty(function)
    for entry in (each for each in defined.values() if each.duty):
        for each in entry.reach():
            each.serves.add(entry.duty)
    return list(defined.values())


def duties_called(entries: list[Function]) -> Counter[str]:
    """How often the code behind these entry points calls the entry points of each duty."""
    reached = dict.fromkeys(each for entry in entries for each in entry.reach())
    return Counter(callee.duty for each in reached for callee in each.calls if callee.duty)


def _uses(source: Source, names: set[bytes]) -> Iterator[Use]:
    words = (word for word in WORD.finditer(source.code) if word[0] in names)
    return (source.use_at(decode(word[0]), word.start()) for word in words)


def _note(use: Use, source: Source, used: Function, caller: Function | None) -> None:
    if use.role not in ("call", "value", "export") or (
        use.role == "value" and source.is_local(use)
    ):
        return
    interface = "" if use.role == "call" else _interface(source, use)
    if duty := duty_of(interface) or CALLBACKS * bool(interface and not caller):
        if used.duty in ("", OFFERS):
            used.duty, used.interface = duty, interface
    elif used is not caller:  # a call, or a function handed to a helper that calls it
        used.is_called = True
        if caller:
            caller.calls.append(used)


def _interface(source: Source, use: Use) -> str:
    table = use.holder.type if use.holder and use.holder.kind == "variable" else ""
    if stored := _STORED_IN.search(source.before(use.at)):
        return f"{table}.{decode(stored[1])}"
    depth = 0
    for at in range(use.at, max(0, use.at - _LONGEST_ARGUMENTS), -1):
        if (character := source.code[at]) in b";{}":
            break
        depth += (character == ord(")")) - (character == ord("("))
        if depth < 0:
            name = _NAME_BEFORE.search(source.before(at))
            return decode(name[1]) if name else ""
    return f"{table}." if table else ""


def _unregistered_duty(function: Function) -> str:
    """The duty of a function that the unit hands to nobody by name; "" for a helper."""
    definition = function.found.definition
    if function.name.startswith(("sys_", "compat_sys_")) and not definition.static:
        return SYSTEM_CALLS
    if not definition.static or function.path.endswith(".h"):
        is_internal = function.is_called and len(function.unit.files) > 1
        return "" if is_internal else OFFERS
    if function.is_called:
        return ""
    # A macro pastes its name together, as DEVICE_ATTR_RW(fan) does fan_show.
    return ATTRIBUTES if function.name.endswith(("_show", "_store")) else UNCALLED
