"""The one way out of the code graph: every answer is bounded, pages, and honours exclusions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from msgspec.structs import replace

from khtui.code.graph import CodeGraph
from khtui.code.index.builder import Indexer
from khtui.code.results import Hit, Page, Place
from khtui.core.call import Call, Caller
from khtui.core.phrases import phrase

DEFAULT_LIMIT = 50
MAX_LIMIT = 1_000_000
_MODEL_LIMIT = 200
_FILES_WORTH_COUNTING = 25
_MOST_FRUITLESS_FILES = 1500
"""Files, not seconds: an answer must not depend on how busy the machine is."""

Step = tuple[int, Iterable[Hit]]
"""How many files remain to be read, including this step's, and this step's results."""


def file_by_file(paths: Sequence[str], read: Callable[[str], Iterator[Hit]]) -> Iterator[Step]:
    for index, path in enumerate(paths):
        yield len(paths) - index, read(path)


def page(
    asked: CodeGraph | Call,
    subject: str,
    steps: Iterable[Step],
    offset: int,
    limit: int,
    if_none: str = "",
    targets: bool = False,
) -> Page:
    """Read `steps` until the page is full, and go on counting only if few files are left."""
    call = asked if isinstance(asked, Call) else asked.call
    limit = min(limit, _MODEL_LIMIT) if call.caller is Caller.MODEL else limit
    hides = cache(call.hides)
    results: list[Hit] = []
    total = unread = fruitless = 0
    for remaining, hits in steps:
        call.cancel.check()
        # Whoever asks for more than a model can wants them all, however long it takes.
        hopeless = fruitless >= _MOST_FRUITLESS_FILES and limit <= _MODEL_LIMIT
        if (len(results) == limit or hopeless) and remaining > _FILES_WORTH_COUNTING:
            unread = remaining
            break
        fruitless += 1
        for hit in hits:
            if not hides(hit.path):
                if offset <= total < offset + limit:
                    results.append(_without_hidden(hit, hides))
                total, fruitless = total + 1, 0
    full = len(results) == limit
    partial = isinstance(asked, CodeGraph) and not asked.whole
    if partial:
        note = call.part(Indexer).why_partial()
    elif unread and not full:
        note = phrase(
            "The word is very common, and {0:,} files were not read. Narrow the question with a "
            "path; outside the agent, a limit of {1} or more reads them all.",
            unread,
            _MODEL_LIMIT + 1,
        )
    else:
        note = "" if total else if_none
    return Page(
        subject=subject,
        total=total,
        total_is_lower_bound=bool(unread) or partial,
        results=results,
        next_offset=offset + limit if full and (unread or offset + limit < total) else None,
        partial=partial,
        note=note,
        show_targets=targets,
    )


def _without_hidden(hit: Hit, hides: Callable[[str], bool]) -> Hit:
    def shown(places: list[Place]) -> list[Place]:
        return [place for place in places if not hides(place.path)]

    if found := hit.interface:
        found = replace(found, types=shown(found.types), declarations=shown(found.declarations))
    return replace(hit, targets=shown(hit.targets), interface=found)
