"""A splat is the same whatever was done to its lines."""

import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from khtui.core.errors import KhtuiError
from khtui.reports.reading import read_report

LINES = """------------[ cut here ]------------
WARNING: CPU: 0 PID: 13 at drivers/ring/ring_buffer.c:408 ring_buffer_check_its_length+0x1d4/0x1f0 [ring]
CPU: 0 UID: 0 PID: 13 Comm: kworker/u8:1 Not tainted 6.12.0 #1 PREEMPT(voluntary)
RIP: 0010:ring_buffer_check_its_length+0x1d4/0x1f0 [ring]
Call Trace:
 <TASK>
 ? ring_buffer_left_on_the_stack_long_ago+0x1/0x30 [ring]
 ring_buffer_push_one_item+0x3c/0x60 [ring]
 ring_buffer_fill_from_the_other_side_of_it+0x1a0/0x3e0 [ring]
 process_one_work+0x174/0x330
 </TASK>""".split("\n")  # noqa: E501, SIM905
SYSLOG = "Mar 04 10:15:02 workstation kernel: "
STAMP = "[   41.000000] "


def read(lines):
    return read_report("\n".join(lines).encode())


FRAMES = read(LINES).frames


def test_the_plain_splat():
    assert [(f.function[-4:], f.module) for f in FRAMES] == [
        ("ngth", "ring"),
        ("item", "ring"),
        ("f_it", "ring"),
        ("work", ""),
    ]


@pytest.mark.parametrize(
    "prefix",
    [
        "10:15:{n:02}.123 [  41.{n:06}] ",
        "[Di Mär {n:2} 10:15:02 2025] ",
        "[Di Ma\u0308r {n:2} 10:15:02 2025] ",
        "[二 3月 {n:2} 10:15:02 2025] ",
        "03-04 10:15:02.123 {n:5} {n:5} W         : ",
        "192.0.2.7: kern: {level:>7}: [2025-03-04T10:15:{n:02}.123456789Z]: ",
        "[   41.{n:06}] host kernel: ",
        "vm-1  | ",
        "kernel: ",
    ],
)
def test_a_prefix_is_learned_from_the_log(prefix):
    levels = ("warning", "err")
    lines = [prefix.format(n=n, level=levels[n % 2]) + line for n, line in enumerate(LINES)]
    assert read(lines) == read(LINES)


FIELDS = st.sampled_from(["{n}", "{n:4}", "host", "Mär", "T{n}", "kern"])
MARKS = st.sampled_from([" ", ": ", "|", "] ", "-", "\t", ","])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(FIELDS, MARKS).map("".join), min_size=1, max_size=6))
def test_any_row_of_fields_is_a_prefix(fields):
    lines = ["".join(fields).format(n=n * 7) + line for n, line in enumerate(LINES)]
    assert read(lines).frames == FRAMES


def test_frames_alone_show_their_prefix_and_sentences_about_functions_are_none():
    assert len(read(SYSLOG + line for line in LINES[7:10]).frames) == 3
    with pytest.raises(KhtuiError):
        read(["calling  ring_init+0x0/0x10 @ 1"])


@pytest.mark.parametrize("width", range(68, 81, 4))
@pytest.mark.parametrize(("quoting", "prefix"), [("", SYSLOG), ("> ", SYSLOG), ("", STAMP)])
def test_a_mailers_wrapping_is_undone(width, quoting, prefix):
    wrap = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False).wrap
    assert read(quoting + part for line in LINES for part in wrap(prefix + line)).frames == FRAMES


def test_a_terminals_wrapping_is_undone():
    whole = [SYSLOG + line for line in LINES]
    assert read(s[at : at + 80] for s in whole for at in range(0, len(s), 80)).frames == FRAMES


def test_pstore_parts_are_put_in_order():
    assert read(["Oops#1 Part1", *LINES[8:], "Oops#1 Part2", *LINES[:8]]).frames == FRAMES


@pytest.mark.parametrize(
    "pasted",
    [
        " ".join(LINES),
        " ".join(STAMP + line for line in LINES),
        " ".join(SYSLOG + line for line in LINES),
        "\\n".join(LINES),
        textwrap.fill(" ".join(STAMP + line for line in LINES), 200),
    ],
    ids=["bare", "stamped", "syslog", "escaped", "filled"],
)
def test_lost_line_breaks_are_said_and_guessed(pasted):
    report = read([pasted])
    assert "lost its line breaks" in report.notes[0]
    assert report.frames == FRAMES


@pytest.mark.parametrize("odd", range(len(LINES)))
@pytest.mark.parametrize(
    ("usual", "once"),
    [("[  +0.{n:06}] ", "[Mar 4 10:15] "), ("old/messages-{n}-", "old/messages:{n}:")],
)
def test_any_one_line_may_have_another_prefix(usual, once, odd):
    report = read((once if n == odd else usual).format(n=n) + s for n, s in enumerate(LINES))
    assert (report.title, report.frames) == (read(LINES).title, FRAMES)


def test_a_heading_shows_a_prefix_that_no_landmark_has():
    other = ["7| BUG: odd", "8|  pop+0x1/0x9", "9|  drain+0x1/0x9"]
    report = read([*(SYSLOG + line for line in LINES), "", "and then", *other])
    assert report.splats[1] == "BUG: odd in pop"


@pytest.mark.parametrize(
    "row", ['{{"text": "{}", "seq": {n}}}', '"{n}","{}"', "| {} |", "{} [ 41.{n:06}]"]
)
def test_a_suffix_is_learned_from_the_log(row):
    assert read(row.format(line, n=n) for n, line in enumerate(LINES)) == read(LINES)


def test_a_sentence_about_the_trace_gives_no_suffix():
    assert read(["Hello,", "its Call Trace: [attached]", "is this", *LINES]).frames == FRAMES


@pytest.mark.parametrize("prefix", ["Mar 04 10:15:{n:02} a kernel: ", "[ 9.{n:06}] ", SYSLOG])
def test_a_log_with_its_newest_line_first_is_turned(prefix):
    report = read([prefix.format(n=n) + line for n, line in enumerate(LINES)][::-1])
    assert (report.frames, "newest line first" in report.notes[0]) == (FRAMES, True)


def test_neither_midnight_nor_shrinking_delays_turn_a_log():
    clocks = ["23:59:59 "] * 5 + ["00:00:00 "] * 6
    assert read(a + b for a, b in zip(clocks, LINES, strict=True)) == read(LINES)
    assert read(f"[ +0.{99 - n:06}] {line}" for n, line in enumerate(LINES)) == read(LINES)
