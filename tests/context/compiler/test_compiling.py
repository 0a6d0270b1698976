"""What a message selects."""

from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from khtui.code.index.words import WordIndex
from khtui.context.compiler.message import Message
from khtui.context.manifest import NO_CONTEXT
from khtui.core.files import locked

PRIME = "drivers/pump/core.c:pump_prime"
OOPS = """\
[   12.000001] BUG: kernel NULL pointer dereference, address: 0000000000000008
[   12.000002] Modules linked in: millpond journal
[   12.000003] RIP: 0010:gauge_pressure+0x1c/0x40 [pump]
[   12.000004] Call Trace:
[   12.000005]  ? run+0x4/0x10
[   12.000006]  dump_stack_lvl+0x44/0x60
[   12.000007]  boiler_ignite.isra.0+0x9/0x20
"""


def reasons(snapshot):
    return {each.source: each.reason for each in snapshot.included}


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("pump: don't complain when the sump level is negative", "drivers/pump/core.c:drain"),
        ("boiler: fix the result of drain()", "drivers/boiler/core.c:drain"),
        ("why does pump_prime fail?", PRIME),
        ("it fails. why? gauge_pressure is zero", "drivers/pump/gauge.c:gauge_pressure"),
        ("请修复pump_prime里的空指针", PRIME),
        ("what is in struct pump_valve?", "include/linux/pump.h:pump_valve"),
        ("when is PUMP_SURGE set?", "include/linux/pump.h:pump_mode"),
        ("gauge.c:4: warning: overflow", "drivers/pump/gauge.c:gauge_pressure"),
        ("see /build/linux/drivers/pump/gauge.c", "drivers/pump/gauge.c:gauge_pressure"),
        ("pump: select HYDRAULICS only with PCI", "drivers/pump/Kconfig:1-3"),
        ("ARM: dts: millpond: fix the weir's interrupt", "arch/arm/boot/dts/millpond.dts:1-5"),
    ],
)
def test_a_small_budget_goes_to_what_the_message_is_about(compiled, text, source):
    snapshot = compiled(text, budget=100)
    assert snapshot.name == source
    assert source in reasons(snapshot)


def test_a_function_comes_whole_with_its_comment_callers_types_and_interfaces(compiled):
    snapshot = compiled("explain pump_prime()", budget=400)
    assert "/* Fill the casing" in snapshot.text
    assert "\treturn 0;\n578|}\n579|EXPORT_SYMBOL(pump_prime);\n" in snapshot.text
    found = reasons(snapshot)
    assert found["drivers/boiler/core.c:boiler_ignite"] == "calls pump_prime"
    assert found["include/linux/pump.h:pump_valve"] == "a type in pump_prime"


def test_depth_says_how_far_relations_are_followed(compiled):
    def at(depth):
        return reasons(compiled("", target="gauge_pressure", depth=depth, task_type="refactor"))

    assert PRIME not in at(1)
    assert PRIME in at(2) and "drivers/boiler/core.c:boiler_ignite" not in at(2)
    assert "drivers/boiler/core.c:boiler_ignite" in at(3)


def test_a_callee_in_another_file_is_only_an_interface(compiled, repo):
    repo.append("include/linux/pump.h", "int gauge_pressure(int channel);\n")
    text = compiled("", target="pump_prime").text
    assert (
        "(signature only) <==\n1|/* In pascals. */\n2|int gauge_pressure(int channel)\n\n" in text
    )


def test_the_task_type_shapes_the_selection(compiled):
    def chosen(task_type):
        return reasons(compiled("", target="pump_prime", task_type=task_type, budget=160))

    assert "include/linux/pump.h:pump_valve" in chosen("develop")
    assert "include/linux/pump.h:pump_valve" not in chosen("del")
    assert "drivers/boiler/core.c:boiler_ignite" in chosen("del")
    about = "the impeller of a pump"
    assert compiled(about, task_type="docs").name.startswith("Documentation/")
    assert compiled("more about the pump", task_type="test").name.startswith("lib/pump_kunit.c")
    assert compiled(about).name.startswith("drivers/")


def test_an_oops_brings_its_reliable_frames(compiled):
    found = reasons(compiled(OOPS, budget=200))
    assert "drivers/pump/gauge.c:gauge_pressure" in found
    assert "drivers/boiler/core.c:boiler_ignite" in found
    assert not any(source.startswith(("fs/", "arch/")) for source in found)


def test_frames_and_mentions_are_found_in_the_middle_of_a_megabyte(compiled):
    noise = "[   11.5] nothing to see here\n" * 17_000
    found = reasons(compiled(f"{noise}{OOPS} and @pump_mode\n{noise}", budget=300))
    assert found["drivers/pump/gauge.c:gauge_pressure"] == "stack frame 1"
    assert found["include/linux/pump.h:pump_mode"] == "mentioned"


@pytest.mark.parametrize(
    "text",
    [
        *("", "thanks", "now fix that", "Looks good, commit it.", "run the tests again", "谢谢"),
        *("why did it fail?", "yes/no", "OK. Try a different approach, e.g. a simpler one"),
    ],
)
def test_conversation_gets_no_context(compiled, text):
    snapshot = compiled(text)
    assert (snapshot.name, snapshot.text, snapshot.included) == (NO_CONTEXT, "", [])


def test_a_plain_word_counts_only_if_it_names_a_subsystem_or_a_public_function(compiled, repo):
    for number in range(30):
        repo.write(f"lib/part{number}.c", f"int part{number}; /* a weir, not a dam */\n")
    repo.write("lib/dam.c", "int height;\n")
    repo.write("include/linux/flow.h", "static inline void siphon(void)\n{\n}\n")
    assert compiled("what about the dam?").name == NO_CONTEXT
    assert compiled("dam: fix it").name.startswith("lib/dam.c")
    assert compiled("explain the boiler").name.startswith("drivers/boiler/")
    assert compiled("explain siphon").name == "include/linux/flow.h:siphon"


def test_kernel_doc_is_not_a_mention(compiled):
    assert "mentioned" not in reasons(compiled("boiler: fix\n/**\n * @pump_mode: x\n */")).values()


def test_a_mail_as_saved_gives_the_same_snapshot(compiled):
    subject, body = "boiler: fix the result of drain()", "The kettle is empty.\n"
    mail = (
        "\ufeffFrom: A <pump@example.org>\nSubject: [PATCH v2 1/3] boiler: fix the result\n"
        f" of drain()\n\n{body}\nSigned-off-by: Gauge Pressure <gauge@example.org>\n"
    )
    plain = compiled(f"{subject}\n\n{body}", budget=300)
    assert compiled(mail.replace("\n", "\r\n"), budget=300).text == plain.text != ""


def test_the_text_follows_the_file_as_it_is_now(compiled, repo):
    assert "101325" in compiled("gauge_pressure").text
    edited = "\ufeff\n\n" + repo.read("drivers/pump/gauge.c").replace("101325", "99 /* 帕 */")
    repo.write("drivers/pump/gauge.c", edited.replace("\n", "\r\n").rstrip())
    repo.write("drivers/pump/seal.c", "int seal_leak(void)\n{\n\treturn 1;\n}\n")
    assert "99 /* 帕 */;\n7|}" in compiled("gauge_pressure").text
    assert compiled("pump: the seal leaks").name == "drivers/pump/seal.c:seal_leak"


def test_the_number_of_files_is_limited(compiled):
    snapshot = compiled("explain pump_prime()", max_files=1)
    assert {each.path for each in snapshot.included} == {"drivers/pump/core.c"}
    assert any("limit of 1" in each.reason for each in snapshot.excluded)


def test_an_unfinished_index_is_not_waited_for(make_repo, call_in, compiled):
    many = {f"lib/part{number}.c": f"int part{number};\n" for number in range(300)}
    call = call_in(make_repo(many | {"mm/tank.c": "int tank_fill(void)\n{\n\treturn 0;\n}\n"}))
    with locked(call.part(WordIndex).folder / "lock", call.cancel):
        early = compiled("look at mm/tank.c", call=call, wait=False)
    assert "tank_fill" in early.text
    assert "not fully indexed" in early.notes[0]
    assert compiled("look at mm/tank.c", call=call).notes == []


_WORDS = ("pump:", "pump_prime", "@drain", "@gauge.c", "core.c:9", "boiler", "\n", "spin_3()", "@.")
_SOURCES = st.sampled_from(
    [PRIME, "drivers/pump", "drivers/pump/core.c", "drivers/pump/core.c:5-30", "drain", "a:b", ""]
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    words=st.lists(st.sampled_from(_WORDS) | st.text(max_size=12), max_size=8),
    budget=st.integers(1, 3000),
    pinned=st.lists(_SOURCES, max_size=3),
    dropped=st.lists(_SOURCES, max_size=2),
)
def test_any_message_gives_a_sound_and_repeatable_snapshot(
    call, compiled, words, budget, pinned, dropped
):
    call = replace(call, excluded=("drivers/boiler",))
    choices = {"budget": budget, "pinned": tuple(pinned), "dropped": tuple(dropped)}
    snapshot = compiled(" ".join(words), call=call, **choices)
    assert snapshot == compiled(" ".join(words), call=call, **choices)
    assert "boiler" not in snapshot.text
    if {PRIME, "drivers/pump", "drivers/pump/core.c"} & set(dropped):
        assert "valve->opening" not in snapshot.text


def test_frames_are_read_as_a_report_reads_them_even_in_a_sentence():
    text = (
        "It dies in peek.cold+0x1/0x9, after\n> [c0] [c1] stale+0x1/0x9 (unreliable)\n"
        "> step lib/ring.c:3 [inline]\n> __riscv_sys_pop+0x1/0x9\n> kthread+0x1/0x9"
    )
    assert Message(text).frames == ["peek", "step", "sys_pop"]
