"""A paste arrives whole, whatever it holds and however it is cut up."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st
from textual import events

from khtui.tui.terminal.paste import PasteParser
from tests.support.terminal import Terminal

COLOURED = "a.c:3: \x1b[01;31m\x1b[Kerror:\x1b[m bad\r\tsecond\r"


@given(st.sets(st.integers(4, 60)))
def test_no_part_of_a_paste_becomes_a_key(cuts):
    stream, parser = f"a\x1b[200~{COLOURED}\x1b[201~b", PasteParser()
    edges = [0, *sorted(cuts), len(stream)]
    pieces = filter(None, (stream[start:end] for start, end in pairwise(edges)))
    seen = [event for piece in pieces for event in parser.feed(piece)]
    texts = [each.text if isinstance(each, events.Paste) else each.key for each in seen]
    assert texts == ["a", "a.c:3: error: bad\r\tsecond\r", "b"]


def test_a_coloured_log_is_not_sent_until_enter(project, server):
    with Terminal(project.root, server.environ) as terminal:
        terminal.expect("Describe a change")
        terminal.paste(COLOURED * 200 + "last")
        terminal.expect("last")
        terminal.press("Enter")
        terminal.expect("There is no change")
    (request,) = server.requests
    assert request["messages"][-1]["content"].endswith(
        "a.c:3: error: bad\n\tsecond\n" * 200 + "last"
    )
