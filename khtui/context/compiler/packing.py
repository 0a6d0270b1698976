"""Filling the budget, and keeping the account of what went in and what did not."""

import codecs
from collections.abc import Mapping
from typing import NamedTuple

from khtui.context.compiler.named import line_range
from khtui.context.compiler.passages import SourceText, Span
from khtui.context.compiler.tree import Passage
from khtui.context.manifest import Item, Remark, Selection, Snapshot
from khtui.context.tokens import estimate_tokens
from khtui.core.exclusions import is_excluded
from khtui.core.phrases import phrase
from khtui.core.text import decode

MOST_EXCLUDED = 24
_MOST_NEAR_MISSES = 8


class _Block(NamedTuple):
    item: Item
    text: str
    span: Span = Span(0, 0)


def code_tokens(candidate: Passage) -> int:
    """The fewest tokens that it can cost, found without decoding it."""
    starts, span = candidate.document.line_starts, candidate.span
    return int(starts[span.last] - starts[span.first - 1] - (span.last - span.first)) // 4


class Packer:
    def __init__(self, selection: Selection, barred: Mapping[str, str]) -> None:
        """`barred` holds the sources that stay out, each with the reason."""
        self.room = selection.budget
        self._selection = selection
        self._barred = barred
        self._remarks: dict[str, _Block] = {}
        self._code: dict[str, list[_Block]] = {}
        self._excluded: dict[str, Item] = {}
        self._near_misses = 0

    def exclude(self, item: Item, *, first: bool = False) -> None:
        if first:
            self._excluded = {item.source: item} | self._excluded
        self._excluded.setdefault(item.source, item)

    def holder(self, candidate: Passage) -> str:
        """The source under which it has gone in, if it has."""
        blocks = self._code.get(candidate.path, [])
        return next((e.item.source for e in blocks if _contains(e.span, candidate.span)), "")

    def add_remark(self, remark: Remark, keep_free: int = 0) -> None:
        if remark.source in self._remarks:
            return
        text = f"==> {remark.kind} ({remark.source}) <==\n{remark.text.strip()}\n\n"
        item = Item(remark.source, remark.reason, _tokens(text))
        if why := self._barred.get(item.source) or self._why_not_fit(item.tokens, -keep_free):
            self.exclude(Item(item.source, phrase("{0}; {1}", why, item.reason), item.tokens))
        else:
            self.room -= item.tokens
            self._remarks[item.source] = _Block(item, text)

    def add(self, candidate: Passage, *, chosen: bool = False) -> bool:
        """Try to add it, and say whether it is in. What is `chosen` may exceed `max_files`."""
        text, span, path = candidate.document, candidate.span, candidate.path
        if self.holder(candidate):
            return True
        blocks = self._code.get(path, [])
        held = [each for each in blocks if _overlap(each.span, span)]
        if not all(
            _contains(span, e.span) and (chosen or e.span.kind == "interface") for e in held
        ):
            return False
        freed = sum(each.item.tokens for each in held)
        crowded = not (chosen or blocks) and len(self._code) >= self._selection.max_files
        hopeless = crowded or code_tokens(candidate) > self.room + freed
        if hopeless and not chosen and self._near_misses >= _MOST_NEAR_MISSES:
            return False
        block = _block(candidate)
        why = self.why_barred(text, span) or self._why_not_fit(block.item.tokens, freed)
        if why or crowded:
            why = why or phrase("over the limit of {0} files", self._selection.max_files)
            block.item.reason = phrase("{0}; {1}", why, candidate.reason)
            self._near_misses += not chosen
            self.exclude(block.item)
            return False
        self.room -= block.item.tokens - freed
        self._code[path] = [*(each for each in blocks if each not in held), block]
        return True

    def why_barred(self, text: SourceText, span: Span) -> str:
        for source, why in self._barred.items():
            path, _, inside = source.rpartition(":")
            if is_excluded(text.path, [source.removeprefix("./").rstrip("/")]):
                return why
            if path in ("", text.path) and _holds(text, span, inside):
                return why
        return ""

    def snapshot(self, name: str, notes: list[str]) -> Snapshot:
        """What was packed. The text is in the tree's order, so a change of rank leaves it alone."""
        code = [each for blocks in self._code.values() for each in blocks]
        ordered = [
            *(block for _, block in sorted(self._remarks.items())),
            *sorted(code, key=lambda each: (each.item.path, each.span.first)),
        ]
        text = "".join(each.text for each in ordered)
        included = [each.item for each in (*self._remarks.values(), *code)]
        snapshot = Snapshot(
            text=text,
            tokens=estimate_tokens(text),
            budget=self._selection.budget,
            included=included,
            excluded=list(self._excluded.values())[:MOST_EXCLUDED],
            notes=list(dict.fromkeys(notes)),
        )
        if included:
            snapshot.name = name or included[0].source
        return snapshot

    def _why_not_fit(self, tokens: int, extra_room: int) -> str:
        if tokens > self._selection.budget:
            return phrase("larger than the whole budget")
        return phrase("no room left in the budget") if tokens > self.room + extra_room else ""


def _source(text: SourceText, span: Span) -> str:
    if span.kind == "file":
        return text.path
    return f"{text.path}:{text.name_of(span) or f'{span.first}-{span.last}'}"


def _block(candidate: Passage) -> _Block:
    document, span, _, reason = candidate
    lines = decode(document.lines(span.first, span.last).removeprefix(codecs.BOM_UTF8))
    body = lines.replace("\r\n", "\n").removesuffix("\n")
    label = phrase(" (signature only)") if span.kind == "interface" else ""
    path = _shown(document.path)
    text = f"==> {path}:{span.first}-{span.last}{label} <==\n{body}\n\n"
    source = _shown(_source(document, span))
    item = Item(source, reason + label, _tokens(text), path, span.first, span.last)
    return _Block(item, text, span)


def _shown(path: str) -> str:
    """`path` as UTF-8, which JSON must be and a file's name need not."""
    return path.encode(errors="replace").decode()


def _tokens(block: str) -> int:
    """A block's tokens, rounded up so that the parts never add up to less than the whole."""
    return estimate_tokens(block) + (not block.isascii())


def _overlap(one: Span, other: Span) -> bool:
    return one.first <= other.last and other.first <= one.last


def _contains(outer: Span, inner: Span) -> bool:
    return outer.first <= inner.first and inner.last <= outer.last


def _holds(text: SourceText, span: Span, inside: str) -> bool:
    if lines := line_range(inside):
        return _overlap(span, Span(*lines))
    if span.name == inside:
        return True
    written = inside.rpartition("_")[2].encode(errors="replace")  # a macro may add a prefix
    return written in text.lines(*span[:2]) and any(e.name == inside for e in text.defined_in(span))
