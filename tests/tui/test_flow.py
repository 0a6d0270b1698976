"""A streamed text is laid out as the whole would be, and its settled part only once."""

import pytest
from rich.segment import Segment
from textual.strip import Strip

from khtui.tui.panes.agent.flow import Flow

SHAPES = {
    "paragraphs": "some words\n\n",
    "one line": "some words ",
    "no spaces": "0123456789",
    "a list": "- an item\n",
    "a fence": "int x;\n\n",
}


def laid_out(chunks):
    drawn = []

    def draw(text):
        drawn.append(len(text))
        return [Strip([Segment(line)]) for line in text.split("\n")]

    flow = Flow([], lambda text: draw(text), draw)
    for chunk in chunks:
        flow.feed(chunk)
    return [line.text for line in flow.lines], drawn


@pytest.mark.parametrize("shape", SHAPES)
def test_no_chunk_draws_more_than_a_bounded_tail(shape):
    chunks = ["```\n" * (shape == "a fence"), *[SHAPES[shape] * 50] * 400]
    lines, drawn = laid_out(chunks)
    assert "".join("".join(lines).split()) == "".join("".join(chunks).split())
    assert max(drawn) < 21_000
    assert sum(drawn) < 10 * len("".join(chunks))


def test_the_size_of_the_chunks_makes_no_difference():
    text = "\n# Title\n\nOne\ntwo\n\n```c\nint x;\n\nint y;\n```\n\n- item\n\n  more\n\nEnd"
    assert laid_out(text)[0] == laid_out([text])[0] == text.strip().split("\n")
