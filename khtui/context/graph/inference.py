"""Capabilities, from a part's entry points and their calls; constraints, from what those assert."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from khtui.code.graph import CodeGraph
from khtui.code.index.listing import Listing
from khtui.context.graph.call_map import Function, duties_called, functions_of
from khtui.context.graph.calling_rules import Rule, is_marked, rules_of
from khtui.context.graph.capability import FEW, REST, Capability, id_of
from khtui.context.graph.model import (
    GraphItem,
    Mapping,
    Node,
    NodeKind,
    Origin,
    Relation,
)
from khtui.context.graph.places import anchored, head_commit
from khtui.context.graph.units import Unit, Units
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.text import decode, first_line, some
from khtui.kernel.paths import is_under

MAX_FILES = 2000
_FEW_UNITS = 4
_NAMED = 4
_TITLE_WIDTH = 100
_DESCRIPTION = re.compile(rb'^MODULE_DESCRIPTION\("([^"\n]+)"\)', re.MULTILINE)


class Inference:
    def __init__(self, call: Call, near: str) -> None:
        self._call, self._commit = call, head_commit(call)
        self._code, self.units = CodeGraph(call, wait=False, scan=False), Units(call, near)
        self.functions: Callable[[Unit], list[Function]] = cache(
            lambda unit: functions_of(self._code, unit)
        )

    def overview(self, scope: str) -> Iterator[GraphItem]:
        """A few capabilities for a folder or a module, and its most widely asked rules."""
        for whole in self._wholes(scope):
            yield from self.described(whole)
            yield from self.opened(whole)

    def detail(self, node: Node) -> list[GraphItem]:
        """The parts of an inferred capability, and their rules."""
        pending = self._wholes(node.origin.path) if node.origin else []
        for each in pending:
            if each.id == node.id:
                return [*self.described(each), *self.opened(each)]
            pending.extend(each.parts())
        raise KhtuiError("The code no longer has this capability. Propose its folder again.")

    def whole(self, unit: Unit) -> Capability:
        entries = [each for each in self.functions(unit) if each.duty]
        home = max(unit.files, key=lambda path: bool(self._description(path)))
        return Capability(unit.stem, unit.name, entries, home, is_whole=True)

    def opened(self, whole: Capability) -> Iterator[GraphItem]:
        parts = whole.parts()
        for part in parts:
            self._call.cancel.check()
            yield from self.described(part)
            yield Relation(whole.id, "contains", part.id)
        if unit := whole.unit:
            yield from _dependencies(parts)
            own = self.functions(unit) if whole.is_whole else whole.functions()
            for rule in rules_of(self._code, own)[: FEW if whole.is_whole else None]:
                yield from self.stated(rule, whole, parts)
        elif whole.is_whole:
            for rule in self._chief_rules({each.unit for each in whole.entries}):
                node, *mappings = self._constraint(rule)
                # It binds one unit's functions, not the folder, so it only hangs there.
                yield from (node, *mappings, Relation(whole.id, "contains", node.key))

    def described(self, capability: Capability) -> Iterator[GraphItem]:
        """Its node and its mappings. The text names no function that is not mapped."""
        shown: list[Function] = []
        if capability.is_whole:
            text = self._summary(capability)
        else:
            functions = capability.functions()
            shown = functions[: FEW if capability.unit else _NAMED]
            text = _account(capability, functions, shown)
        yield _node(capability.id, "function", capability.title, text, capability.home)
        unit = capability.unit if capability.is_whole else None
        for path in unit.files if unit else ():
            yield anchored(self._call, capability.id, path, None, self._commit)
        yield from (self.mapped(capability.id, each) for each in shown)

    def stated(
        self, rule: Rule, whole: Capability, parts: Sequence[Capability]
    ) -> Iterator[GraphItem]:
        """A rule's constraint, on the part that holds all its functions or else on the whole."""
        node, *mappings = self._constraint(rule)
        holder = next((p for p in parts if {*rule.functions} <= {*p.functions()}), whole)
        yield from (node, *mappings, Relation(node.key, "applies_to", holder.id))

    def rules(self, unit: Unit) -> list[Rule]:
        return rules_of(self._code, self.functions(unit))

    def mapped(self, node: str, function: Function) -> Mapping:
        return anchored(self._call, node, function.path, function.name, self._commit)

    def _wholes(self, scope: str) -> list[Capability]:
        files = self._files(scope)
        units = list(dict.fromkeys(map(self.units.of, files)))
        wholes = []
        for number, unit in enumerate(units):
            self._call.cancel.check()
            if number % 20 == 0:
                self._call.progress("Reading module {0} of {1}", number + 1, len(units))
            if (whole := self.whole(unit)).entries:
                wholes.append(whole)
        if len(wholes) <= _FEW_UNITS:
            return wholes
        folder = self._call.project.root.name if scope == "." else scope
        entries = [each for whole in wholes for each in whole.entries]
        return [Capability(f"/{folder}", folder, entries, scope, is_whole=True)]

    def _files(self, scope: str) -> list[str]:
        call = self._call
        listed = (p for p in call.part(Listing).refresh() if scope == "." or is_under(p, scope))
        files = [p for p in listed if not (call.hides(p) or (call.project.root / p).is_symlink())]
        if not files:
            raise KhtuiError("There is no source code in {0}.", scope)
        if len(files) > MAX_FILES:
            raise KhtuiError(
                "{0} has {1:,} source files; the limit is {2:,}. Name a folder inside it.",
                scope,
                len(files),
                MAX_FILES,
            )
        return sorted([path for path in files if not path.endswith(".h")] or files)

    def _chief_rules(self, units: Iterable[Unit]) -> list[Rule]:
        """The most widely asked rules of the units that ask the most."""
        marked = Counter({u: sum(map(is_marked, self.functions(u))) for u in sorted(units)})
        rules = [rule for unit, _ in marked.most_common(FEW) for rule in self.rules(unit)]
        return sorted(rules, key=lambda rule: -len(rule.functions))[:FEW]

    def _constraint(self, rule: Rule) -> list[GraphItem]:
        first = rule.functions[0]
        names = some((f"{each.name}()" for each in rule.functions), 2 * _NAMED)
        text = f"{rule.words}\nFor callers of {names}, by {' and '.join(rule.marks)}."
        name = id_of("rule.", first.unit.stem, rule.words)
        node = _node(name, "constraint", rule.words, text, first.path)
        return [node, *(self.mapped(name, each) for each in rule.functions)]

    def _summary(self, whole: Capability) -> str:
        duties = (part.entries[0].duty for part in whole.parts() if REST not in part.name)
        text = f"It {', '.join(duties)}."
        if not whole.unit:
            return f"{len({each.unit for each in whole.entries})} modules and files. {text}"
        return self._description(whole.home) + text

    def _description(self, path: str) -> str:
        found = _DESCRIPTION.search(self._code.source(path).data)
        return f"{decode(found[1]).rstrip('.')}. " if found else ""


def _account(capability: Capability, functions: list[Function], shown: list[Function]) -> str:
    entries = capability.entries
    ways = [each.interface.strip(".") for each in entries if each.interface]
    if len(set(ways)) > _NAMED:  # then the tables say more than a few of their members would
        ways = [each.partition(".")[0] for each in ways]
    interfaces = Counter(ways)
    units = len({each.unit for each in entries})
    sentences = [
        f"In {units} modules and files" * (units > 1),
        f"Entered through {some(dict(interfaces.most_common()), _NAMED)}" * bool(interfaces),
        "Starts at " + ", ".join(dict.fromkeys(f"{e.name}()" for e in shown[:_NAMED] if e.duty)),
        f"Entry points: {len(entries)}; helpers of its own: {len(functions) - len(entries)}",
    ]
    return " ".join(f"{each}." for each in sentences if each)


def _dependencies(parts: Sequence[Capability]) -> Iterator[Relation]:
    """Each part depends on the one whose entry points it calls the most."""
    named = [part for part in parts if REST not in part.name]
    holders = {each.duty: part.id for part in named for each in part.entries}
    for part in named:
        own = {each.duty for each in part.entries}
        called = (duty for duty, _ in duties_called(part.entries).most_common() if duty not in own)
        if needed := next(filter(None, map(holders.get, called)), None):
            yield Relation(part.id, "depends_on", needed)


def _node(name: str, kind: NodeKind, title: str, text: str, path: str) -> Node:
    return Node(name, kind, first_line(title, _TITLE_WIDTH), text, origin=Origin(path=path))
