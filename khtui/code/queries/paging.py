"""The one way out of the code graph: every answer is bounded, pages, and honours exclusions."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from msgspec.structs import replace

from khtui.code.graph import Graph
from khtui.code.results import Hit, Page, Place
from khtui.core.call import Call, Caller

DEFAULT_LIMIT = 50
MAX_LIMIT = 1_000_000
_MODEL_LIMIT = 200
_FILES_WORTH_COUNTING = 25
_FILES_WORTH_FINISHING = 500
_PATIENCE_SECONDS = 0.3
_LONGEST_SECONDS = 2
_GAVE_UP = (
    "The word is very common, and {unread:,} files were not read. "
    "Narrow the question with a path; outside the agent, a limit of {limit} or more reads them all."
)
_PARTIAL = "Partial: the tree is still being indexed. Ask again in a few seconds, or search."

Step = tuple[int, Iterable[Hit]]
"""How many files remain to be read, including this step's, and this step's results."""


def file_by_file(paths: Sequence[str], read: Callable[[str], Iterator[Hit]]) -> Iterator[Step]:
    for index, path in enumerate(paths):
        yield len(paths) - index, read(path)


def page(
    asked: Graph | Call,
    subject: str,
    steps: Iterable[Step],
    offset: int,
    limit: int,
    if_none: str = "",
) -> Page:
    """Reads files until the page is full, and goes on counting only if few are left."""
    call = asked if isinstance(asked, Call) else asked.call
    limit = min(limit, _MODEL_LIMIT) if call.caller is Caller.MODEL else limit
    hides = cache(call.hides)
    results: list[Hit] = []
    total, unread, started = 0, 0, time.monotonic()
    for remaining, hits in steps:
        call.cancel.check()
        started = time.monotonic() if total < offset else started
        if _is_enough(len(results), limit, remaining, time.monotonic() - started):
            unread = remaining
            break
        for hit in hits:
            if not hides(hit.path):
                if offset <= total < offset + limit:
                    results.append(_without_hidden(hit, hides))
                total += 1
    if unread and not results:
        if_none = _GAVE_UP.format(unread=unread, limit=_MODEL_LIMIT + 1)
    partial = isinstance(asked, Graph) and not asked.whole
    end = offset + len(results)
    return Page(
        subject=subject,
        total=total,
        total_is_lower_bound=bool(unread) or partial,
        results=results,
        next_offset=end if results and (unread or end < total) else None,
        partial=partial,
        note=_PARTIAL if partial else if_none * (not results and bool(unread or not total)),
    )


def _is_enough(found: int, limit: int, remaining: int, seconds: float) -> bool:
    if remaining <= _FILES_WORTH_COUNTING or found == limit:
        return remaining > _FILES_WORTH_COUNTING
    if limit > _MODEL_LIMIT:  # whoever asks for so many wants them, however long it takes
        return False
    if found:
        return seconds > (_PATIENCE_SECONDS if limit <= DEFAULT_LIMIT else _LONGEST_SECONDS)
    return seconds > _LONGEST_SECONDS and remaining > _FILES_WORTH_FINISHING


def _without_hidden(hit: Hit, hides: Callable[[str], bool]) -> Hit:
    def shown(places: list[Place]) -> list[Place]:
        return [place for place in places if not hides(place.path)]

    if found := hit.interface:
        found = replace(found, types=shown(found.types), declarations=shown(found.declarations))
    return replace(hit, targets=shown(hit.targets), interface=found)
