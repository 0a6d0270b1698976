"""Callers, callees and other answers, as a tree that is asked for a branch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from khtui import api
from khtui.code.results import Hit, Page
from khtui.tui.i18n import _
from khtui.tui.link import Link
from khtui.tui.widgets.lines import Line, Span
from khtui.tui.words import state_word

Asked = Literal["definition", "references", "callers", "callees"]
_OPERATIONS = {
    "references": api.code_references,
    "callers": api.dependency_find_callers,
    "callees": api.dependency_find_callees,
}


@dataclass(eq=False)
class CallBranch:
    asked: Asked
    name: str
    path: str = ""
    """Where `name` is defined, if that is known."""
    hit: Hit | None = None
    parent: "CallBranch | None" = None
    children: list["CallBranch"] = field(default_factory=list)
    page: Page | None = None
    is_open: bool = False

    @property
    def opens(self) -> bool:
        return bool(self.name) and self.asked in ("callers", "callees")

    async def grow(self, link: Link, page: Page | None = None) -> None:
        """Add the next page of children, asking for it unless it is given."""
        offset = len(self.children)
        self.page = page or await self._ask(link, offset)
        self.children[offset:] = [self._child(hit) for hit in self.page.results]
        self.is_open = True

    async def _ask(self, link: Link, offset: int) -> Page:
        if self.asked == "definition":
            return await link.invoke(api.code_definition, self.name, offset=offset, body=False)
        return await link.invoke(_OPERATIONS[self.asked], self.name, self.path, offset=offset)

    def lines(self, depth: int = 0) -> Iterator[Line]:
        """Yield the open branches' lines. Each one's data is its branch, or a `More`."""
        indent = "  " * depth
        for child in self.children:
            mark = ("▾ " if child.is_open else "▸ ") if child.opens else "  "
            yield Line(indent + mark, *describe(child.hit), data=child)
            if child.is_open:
                yield from child.lines(depth + 1)
        if self.page and self.page.next_offset is not None:
            yield Line((f"{indent}  " + _("more…"), "accent"), data=More(self))
        elif self.page and not self.children:
            nothing = _("none found, which does not mean unused")
            text = nothing if self.asked == "callers" else _("none found")
            yield Line((f"{indent}  {text}", "muted"))

    def _child(self, hit: Hit) -> "CallBranch":
        name, path = qualified(hit), hit.path
        if self.asked == "callees" or hit.kind == "implementation":
            path = hit.targets[0].path if hit.certain else ""
        invoked_at_top_level = hit.kind == "registration" and hit.text.startswith(f"{hit.name}(")
        if (hit.kind == "indirect" and not hit.parent) or invoked_at_top_level:
            name = ""
        return CallBranch(self.asked, name, path, hit, self)


@dataclass
class More:
    branch: CallBranch


def qualified(hit: Hit) -> str:
    return f"{hit.parent}.{hit.name}" if hit.parent else hit.name


def describe(hit: Hit | None) -> list[Span]:
    if not hit:
        return []
    doubt = _("ambiguous") if hit.targets else _("target not found")
    notes = [state_word(hit.kind)] * (hit.kind != "call") + [doubt] * (hit.certain is False)
    notes += [f"#if {hit.condition}"] * bool(hit.condition)
    spans = [(qualified(hit), "heading"), (f" {hit.path}:{hit.line}", "muted")]
    return [*spans, (f" {', '.join(notes)}", "warn" if hit.certain is False else "accent")]
