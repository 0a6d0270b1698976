"""Filling the budget, and keeping the account of what went in and what did not."""

import codecs
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from khtui.context.compiler.named import line_range
from khtui.context.compiler.passages import SourceText, Span
from khtui.context.compiler.tree import Passage
from khtui.context.manifest import Item, Remark, Selection, Snapshot
from khtui.context.tokens import estimate_tokens
from khtui.core.exclusions import is_excluded
from khtui.core.phrases import phrase
from khtui.core.text import decode
from khtui.privacy.secrets import without_key_blocks

MOST_EXCLUDED = 24
_MOST_NEAR_MISSES = 8
_COUNT_TOKENS = 13
"""Kept for each file, to say how many of its functions are not shown."""
_OUTLINED, _FEW = 0.5, 4
"""They are named for a file that is worth this share of the best one, or if there are so few."""
_MOST_OUTLINED, _OUTLINE_SHARE, _LARGEST_OUTLINED = 60, 12, 4 * 2**20


class _Block(NamedTuple):
    item: Item
    text: str
    span: Span = Span(0, 0)
    value: float = 0


def code_tokens(candidate: Passage) -> int:
    """The fewest tokens that it can cost, found without decoding it."""
    starts, span = candidate.document.line_starts, candidate.span
    numbering = (span.last - span.first) * len(str(span.first))  # a CR may go, and a | comes
    return int(starts[span.last] - starts[span.first - 1] + numbering) // 4


class Packer:
    def __init__(self, selection: Selection, barred: Mapping[str, str]) -> None:
        """`barred` holds the sources that stay out, each with the reason."""
        self.room = selection.budget
        self._selection = selection
        self._barred = barred
        self._remarks: dict[str, _Block] = {}
        self._code: dict[str, list[_Block]] = {}
        self._documents: dict[str, SourceText] = {}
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
        if not blocks and span.kind != "file":
            freed -= _COUNT_TOKENS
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
        self._documents[path] = text
        self._code[path] = [*(each for each in blocks if each not in held), block]
        return True

    @contextmanager
    def saving_room_for_outline(self, text: SourceText | None) -> Iterator[None]:
        saved = _tokens(_outline(_functions_in(text))) if text else 0
        saved = min(saved, self._selection.budget // _OUTLINE_SHARE, self.room // 2)
        self.room -= saved
        yield
        self.room += saved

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
        self._say_what_is_left_out()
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

    def _say_what_is_left_out(self) -> None:
        """End each file with a count of its other functions, or for a likely one their names."""
        values = {path: sum(e.value for e in blocks) for path, blocks in self._code.items()}
        for path in sorted(values, key=lambda path: -values[path]):
            blocks = self._code[path]
            whole = [each.span for each in blocks if each.span.kind != "interface"]
            text = self._documents[path]
            functions = [each for each in _functions_in(text) if not self.why_barred(text, each)]
            if not (left := [f for f in functions if not any(_contains(e, f) for e in whole)]):
                continue
            said = f"[Functions of this file that are not shown: {len(left)}]\n\n"
            if len(left) <= _FEW or values[path] >= _OUTLINED * max(values.values()):
                room = min(self.room, self._selection.budget // _OUTLINE_SHARE) + _COUNT_TOKENS
                outlines = (_outline(left, most) for most in range(_MOST_OUTLINED, 0, -5))
                said = next((each for each in outlines if _tokens(each) <= room), said)
            self.room -= _tokens(said) - _COUNT_TOKENS
            at = max(range(len(blocks)), key=lambda at: blocks[at].span.first)
            blocks[at].item.tokens += _tokens(said)
            blocks[at] = blocks[at]._replace(text=blocks[at].text + said)

    def _why_not_fit(self, tokens: int, extra_room: int) -> str:
        if tokens > self._selection.budget:
            return phrase("larger than the whole budget")
        return phrase("no room left in the budget") if tokens > self.room + extra_room else ""


def _functions_in(text: SourceText) -> list[Span]:
    spans = text.spans if len(text.data) <= _LARGEST_OUTLINED else ()
    return [each for each in spans if each.kind == "function" and each.name]


def _outline(functions: list[Span], most: int = _MOST_OUTLINED) -> str:
    listed = ", ".join(f"{each.name}:{each.first}" for each in functions[:most])
    more = f", and {len(functions) - most} more" * (len(functions) > most)
    return f"[Functions of this file that are not shown: {listed}{more}]\n\n"


def _source(text: SourceText, span: Span) -> str:
    if span.kind == "file":
        return text.path
    return f"{text.path}:{text.name_of(span) or f'{span.first}-{span.last}'}"


def _block(candidate: Passage) -> _Block:
    document, span, value, reason = candidate
    lines = decode(document.lines(span.first, span.last).removeprefix(codecs.BOM_UTF8))
    # Before numbering, which would hide the shape of a key from the screen.
    rows = without_key_blocks(lines.replace("\r\n", "\n").removesuffix("\n")).split("\n")
    body = "\n".join(f"{number}|{row}" for number, row in enumerate(rows, span.first))
    label = phrase(" (signature only)") if span.kind == "interface" else ""
    path = _shown(document.path)
    text = f"==> {path}:{span.first}-{span.last}{label} <==\n{body}\n\n"
    source = _shown(_source(document, span))
    item = Item(source, reason + label, _tokens(text), path, span.first, span.last)
    return _Block(item, text, span, value)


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
