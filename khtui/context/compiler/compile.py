"""From a message to a snapshot: what a person chose, then what is worth most, within the budget."""

from collections.abc import Iterable, Iterator
from itertools import islice

from khtui.context.compiler.focus import Focus
from khtui.context.compiler.message import Message
from khtui.context.compiler.named import Named, look_up, look_up_path
from khtui.context.compiler.packing import Packer, code_tokens
from khtui.context.compiler.passages import SourceText, Span
from khtui.context.compiler.related import INTERESTS, related
from khtui.context.compiler.tree import Passage, TreeView
from khtui.context.graph.binding import rules_in
from khtui.context.graph.model import TARGET_PREFIX, place_of
from khtui.context.graph.selection import GraphSelection, guarded, relevant
from khtui.context.manifest import Item, Remark, Selection, Snapshot
from khtui.context.recall import SOURCE_PREFIX, recalled
from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.core.text import first_line

_MAPPED = 0.25
"""What code is worth when the semantic graph maps the turn's subject to it."""
_AROUND_A_CHOICE = 0.3
_FOR_CODE = 0.5
"""The share of the budget that statements leave free, unless a person chose them."""
_MOST_ANCHORS = 3
_LIKELY = 0.15
_ITEM_TOKENS = 60
"""What each item costs in ranking beside its code: its heading, and scattered reading."""
_LEAST_WORTH = 6
"""Divided by the budget, the value below which code is padding: 0.001 for 6,000 tokens."""
_WORTH_ITS_TOKENS = 0.06
"""Code is left out if a whole budget of its like would add less than this to the chances."""
_SMALL_BUDGET = 3000
_MOST_REFUSED = 8
_MENTIONED, _PINNED = phrase("mentioned"), phrase("pinned")
_INDEXING = phrase(
    "The tree is not fully indexed yet, so code may be missing. `khtui index` finishes it."
)


def compile_context(call: Call, text: str, selection: Selection, *, wait: bool = False) -> Snapshot:
    """The snapshot for `text`. Without `wait`, an unfinished index is used, and a note says so."""
    return _Compilation(guarded(call), text, selection, wait).run()


class _Compilation:
    def __init__(self, call: Call, text: str, selection: Selection, wait: bool) -> None:
        self._call, self._selection = call, selection
        self._tree, self._message = TreeView(call, wait), Message(text)
        self._focus = Focus(self._tree, self._message, selection)
        self._graph = self._ask_graph(selection.target, [])
        self._task_type = selection.task_type or self._graph.task_type or "develop"
        barred = dict.fromkeys(self._graph.excluded_code, phrase("excluded in the graph"))
        barred |= dict.fromkeys(selection.dropped, phrase("dropped"))
        self._packer = Packer(selection, barred)
        self._least = _LEAST_WORTH / max(selection.budget, _SMALL_BUDGET)
        self._notes: list[str] = []
        self._too_large: list[SourceText] = []
        """Files that were chosen and cannot go in whole."""

    def run(self) -> Snapshot:
        selection, packer = self._selection, self._packer
        aims = self._aims()
        near = self._find_files(aims)
        for source in selection.pinned:
            self._pin(source, near)
        aimed = {source: self._aim(source, reason, near) for source, reason in aims.items()}
        chosen = [each for named in aimed.values() for each in named.code]
        # A mention further down may be an aside, so it does not narrow the search.
        subject = self._message.subject
        narrowed = any(
            named
            for source, named in aimed.items()
            if source == selection.target or f"@{source}" in subject
        )
        near = list(dict.fromkeys([*(each.path for each in chosen), *near]))

        graph = self._ask_graph(selection.target, near) if near else self._graph
        about = [*near, *(path for path, _ in self._message.files)]
        said = [*graph.statements, *recalled(self._call, self._message.excerpt, about, selection)]
        self._add_remarks(each for each in said if each.forced)
        mapped = list(self._mapped(graph))
        target = aimed.get(selection.target or "", Named())
        is_whole = selection.only_target and (target.code or target.files) and not self._too_large
        most = selection.max_files
        found = [] if is_whole else self._focus.candidates(near, most, self._least, narrowed)
        found = _merged([*chosen, *mapped, *found])
        for text in self._too_large:
            self._add_best_of(text, found)
        likely = (each for each in found if each.value >= _LIKELY)
        rules = rules_in(self._call, ((e.path, e.document.lines(*e.span[:2])) for e in likely))
        self._add_remarks([*rules, *(each for each in said if not each.forced)])
        self._fill(self._with_related(found))

        for path, why in islice(self._tree.refused.items(), _MOST_REFUSED):
            packer.exclude(Item(path, why, 0, path), first=True)
        self._notes += graph.notes + [_INDEXING] * self._tree.partly_indexed
        best = filter(None, map(packer.holder, found))
        return packer.snapshot(selection.target or next(best, ""), self._notes)

    def _add_note(self, template: str, *values: object) -> None:
        self._notes.append(phrase(template, *values))

    def _ask_graph(self, target: str | None, paths: list[str]) -> GraphSelection:
        text, depth = self._message.excerpt, self._selection.depth
        return relevant(self._call, text, target=target, depth=depth, paths=paths)

    def _aims(self) -> dict[str, str]:
        """The code that a person says the turn is about, each with the reason."""
        target = self._selection.target
        aims = {target: phrase("the chosen target")} if target else {}
        aims |= {each: _MENTIONED for each in self._message.mentions if each not in aims}
        return {source: why for source, why in aims.items() if not source.startswith(TARGET_PREFIX)}

    def _find_files(self, aims: dict[str, str]) -> list[str]:
        pins = dict.fromkeys(self._selection.pinned, _PINNED)
        for source, reason in (pins | aims).items():
            named = look_up_path(self._tree, source)
            self._focus.favour(named, 1, phrase("in {0}, {1}", source, reason))
        for each in self._graph.code:
            if not each.symbol:
                named = look_up_path(self._tree, each.path)
                self._focus.favour(named, 1 if each.forced else _MAPPED, each.reason)
        return self._focus.find_files(self._task_type)

    def _pin(self, source: str, near: list[str]) -> None:
        if source.startswith(TARGET_PREFIX):
            graph = self._ask_graph(source, [])
            own = (each for each in graph.statements if each.source == source)
            self._add_remarks(each._replace(reason=_PINNED) for each in own)
            self._notes += graph.notes
        elif not source.startswith(SOURCE_PREFIX):
            self._take(source, self._look_up(source, _PINNED, near), _PINNED)

    def _aim(self, source: str, reason: str, near: list[str]) -> Named:
        named = self._look_up(source, reason, near)
        self._take(source, named, reason)
        files = Named(files=[each.document for each in named.code])
        self._focus.favour(files, _AROUND_A_CHOICE, phrase("near {0}", source))
        return named

    def _look_up(self, source: str, reason: str, near: list[str]) -> Named:
        refused = len(self._tree.refused)
        named = look_up(self._tree, source, reason, near)
        # Kernel prose writes @size for a parameter, and many files define such a name.
        if reason == _MENTIONED and any(each.value < 1 / 3 for each in named.code):
            self._add_note("Many files define {0}. Write @path:{0} for one of them.", source)
            return Named()
        if not named and refused == len(self._tree.refused) and source not in self._tree.refused:
            self._add_note("Nothing called {0} was found.", first_line(source))
        return named

    def _take(self, source: str, named: Named, reason: str) -> None:
        for each in named.code:
            if not (self._packer.add(each, chosen=True) or self._packer.why_barred(*each[:2])):
                self._packer.add(_signature(each), chosen=True)
                place = f"{each.path}:{each.span.first}-{each.span.last}"
                self._add_note("{0} ({1}) does not fit in the budget.", first_line(source), place)
        for text in named.files:
            whole = Passage(text, Span(1, text.line_count, "file"), 1, reason)
            if not self._packer.add(whole, chosen=True):
                self._too_large.append(text)
                self._add_note("{0} is not included whole.", text.path)

    def _add_best_of(self, text: SourceText, found: list[Passage]) -> None:
        for each in found:
            if each.path == text.path and self._packer.add(each, chosen=True):
                return

    def _add_remarks(self, said: Iterable[Remark]) -> None:
        start = self._packer.room
        for each in said:
            self._packer.add_remark(each, keep_free=0 if each.forced else int(start * _FOR_CODE))

    def _mapped(self, graph: GraphSelection) -> Iterator[Passage]:
        """The code that the graph maps, to be ranked. What a person forced goes in at once."""
        for each in graph.code:
            source = place_of(each.path, each.symbol)
            if each.forced:
                named = self._look_up(source, each.reason, [])
                self._take(source, named, each.reason)
                self._focus.favour(Named(files=named.files), _MAPPED, each.reason)
            elif each.symbol:
                found = look_up(self._tree, source, each.reason).code
                yield from (candidate._replace(value=_MAPPED) for candidate in found)

    def _with_related(self, found: list[Passage]) -> list[Passage]:
        """`found`, and for each step of depth after the first the neighbours of the best so far."""
        interest = INTERESTS[self._task_type]
        if self._message.frames:  # they say which callers matter
            interest = interest._replace(callers=0)
        fresh, least = found, _LIKELY
        for _ in range(self._selection.depth - 1):
            likely = (each for each in fresh if each.value >= least and each.span.kind != "lines")
            anchors = (each for each in likely if not self._packer.why_barred(*each[:2]))
            fresh = _merged(
                neighbour
                for anchor in islice(anchors, _MOST_ANCHORS)
                for neighbour in related(self._tree, anchor, interest)
            )
            found, least = _merged([*found, *fresh]), least / 10
        return found

    def _fill(self, found: list[Passage]) -> None:
        """Pack the likely ones by their value, then the rest that are worth their tokens."""

        def order(each: Passage) -> tuple[float, float]:
            return -each.value * (each.value >= 2 * _LIKELY), -_worth(each)

        least = _WORTH_ITS_TOKENS / max(self._selection.budget, _SMALL_BUDGET)
        wanted = (each for each in found if each.value >= _LIKELY or _worth(each) >= least)
        with self._packer.saving_room_for_outline(found[0].document if found else None):
            for each in sorted(wanted, key=order):
                if not self._packer.add(each) and each.value >= _LIKELY:
                    self._packer.add(_signature(each))


def _worth(candidate: Passage) -> float:
    return candidate.value / (code_tokens(candidate) + _ITEM_TOKENS)


def _signature(candidate: Passage) -> Passage:
    return candidate._replace(span=candidate.document.interface(candidate.span))


def _merged(candidates: Iterable[Passage]) -> list[Passage]:
    """Each passage once, the best first. Its values add up, and its weightiest reason is shown."""
    found: dict[tuple[str, int, int], Passage] = {}
    for each in sorted(candidates, key=lambda each: -each.value):
        place = (each.path, each.span.first, each.span.last)
        known = found.get(place)
        found[place] = known._replace(value=known.value + each.value) if known else each
    return sorted(found.values(), key=lambda each: -each.value)
