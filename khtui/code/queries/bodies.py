"""Adding the definitions' own lines to a page, so that nobody has to ask for them next."""

from itertools import accumulate, takewhile

from khtui.code.graph import CodeGraph
from khtui.code.index.reading import read_source
from khtui.code.results import Page
from khtui.core.text import decode
from khtui.privacy.marks import MORE_LINES
from khtui.privacy.secrets import without_key_blocks

_ROOM = 14_000
"""Characters for a whole page, which is a little less than a model is given of one result."""
_LEAST_ROOM = 400


def with_bodies(graph: CodeGraph, page: Page) -> Page:
    """The first results get their lines while there is room. One that is cut says so."""
    room = _ROOM - len(page.render())
    for hit in page.results:
        if room < _LEAST_ROOM:
            break
        if not hit.end_line:
            continue
        first = hit.start_line or hit.line
        data = read_source(f"{graph.index.root}/{hit.path}") or b""
        lines = data.split(b"\n", hit.end_line)[first - 1 : hit.end_line]
        text = without_key_blocks(decode(b"\n".join(lines)).removeprefix("\ufeff"))
        rows = [f"{n}|{line}".removesuffix("\r") for n, line in enumerate(text.split("\n"), first)]
        sizes = accumulate(len(row) + 1 for row in rows)
        shown = rows[: len(list(takewhile(room.__ge__, sizes)))]
        if len(shown) < len(rows):
            shown.append(f"[{len(rows)} {MORE_LINES}{first + len(shown)} in read_file.]")
        hit.body = "\n".join(shown)
        room -= len(hit.body)
    return page
