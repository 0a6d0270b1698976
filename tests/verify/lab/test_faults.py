"""Reading a sweep's attempts, and comparing the two sides."""

import pytest

from khtui.verify.guest.problems import Problem
from khtui.verify.lab.attempts import Attempt, Route, result_of
from khtui.verify.lab.calls import Call
from khtui.verify.lab.faults import Fault, Found, trigger_of
from khtui.verify.lab.stage import Site

ROUTE = Route("bind", "0", ())


def site(name):
    return Site("a.c", Call(name, 0, 0, 7, "probe"), False)


def side(calls):
    """Return a sweep that failed each named call. One marked with ! left a clock on."""
    found = Found()
    for word in calls.split():
        output = ["failing", *["left clocks 1"] * word.endswith("!"), "first 5", "second 0"]
        result, at = result_of(Attempt(ROUTE, 1, 1, 0), output, [], {}, ""), site(word.strip("!"))
        found.tried[trigger_of(result, at)] += 1
        found.faults += [Fault(symptom, result, at) for symptom in result.symptoms]
    return found


@pytest.mark.parametrize(
    ("base", "change", "new", "surely_cured"),
    [
        ("a! b", "a b", [], ["a"]),
        ("a! b! c", "a b c!", ["c"], ["a", "b"]),
        ("a!", "a! b!", ["b"], []),
        ("a! b", "renamed! b", [], []),
        ("a! b", "b", [], []),
        ("a a!", "a", [], []),
    ],
)
def test_the_same_attempt_decides_what_is_new_and_what_is_cured(base, change, new, surely_cured):
    before, after = side(base), side(change)
    assert [fault.site.call.name for fault in after.beyond(before)] == new
    cured = (fault for fault in before.beyond(after) if after.retried(fault, before))
    assert [fault.site.call.name for fault in cured] == surely_cured


@pytest.mark.parametrize(
    ("output", "said"),
    [
        (["left memory 1"] * 3, ["what get() allocated on line 7 is never released"]),
        (["left memory 1"] * 2, []),
        (["left nodes -1"], ["a device tree node is put once too often"]),
        (["left channels 1"], ["a DMA channel is not released"]),
        (["left resets -1"], []),
        (["first 12", "second 16"], ["a second attempt fails: Device or resource busy (-EBUSY)"]),
    ],
)
def test_what_an_attempt_printed_gives_its_symptoms(output, said):
    result = result_of(Attempt(ROUTE, 1, 1, 0), output, [], {1: site("get")}, "")
    assert [symptom.text for symptom in result.symptoms] == said


def test_a_device_is_sound_unless_it_splats_with_nothing_failed():
    splat = Problem("sweep", ("splat", "odd"), "odd")
    scouted = result_of(Attempt(ROUTE), ["first 0"], [splat], {}, "")
    noisy = Found([Fault(symptom, scouted, None) for symptom in scouted.symptoms])
    failing = side("a!").faults[0].result
    assert side("a!").is_sound(failing) and not noisy.is_sound(failing)
