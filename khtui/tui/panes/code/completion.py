"""`@name` in the prompt."""

from khtui import api
from khtui.tui.link import Link

_OFFERED = 8
_LONGEST = 200


async def complete_name(link: Link, typed: str) -> list[tuple[str, str]]:
    if not 0 < len(typed) <= _LONGEST:
        return []
    page = await link.invoke(api.code_find, text=typed, limit=_OFFERED)
    offers = [
        (hit.path, hit.kind) if hit.kind in ("source", "header") else (hit.name, hit.path)
        for hit in page.results
    ]
    # Until all is indexed, the nearest names may be nothing like the one that is meant.
    return [offer for offer in offers if typed in offer[0]] if page.partial else offers
