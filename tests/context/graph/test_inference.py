"""Capabilities from entry points and calls, and constraints from what functions assert."""

from dataclasses import replace

import pytest

from khtui.context.graph.operations import functional_infer, graph_detail
from khtui.context.graph.selection import visible
from khtui.context.graph.store import GraphStore
from khtui.core.errors import KhtuiError
from tests.support.graphs import HERON, node, titled


def symbols(call, kind):
    graph = call.part(GraphStore).saved()
    nodes = (each for each in graph.nodes.values() if each.kind == kind)
    return {each.title: {m.symbol or m.path for m in graph.mappings(each.id)} for each in nodes}


def links(call, kind):
    graph = call.part(GraphStore).saved()
    found = (each for each in graph.relations() if each.kind == kind)
    return {tuple(graph.nodes[end].title for end in each.ends) for each in found}


@pytest.fixture
def heron(call, repo):
    repo.write("net/heron.c", HERON)
    functional_infer(call, "net/heron.c")
    return call


def test_a_driver_is_grouped_by_its_entry_points_and_what_only_they_call(heron):
    assert symbols(heron, "function") == {
        "heron": {"net/heron.c"},
        "heron binds to devices": {"heron_probe", "heron_reset"},
        "heron handles interrupts": {"heron_irq"},
        "heron implements meter_ops": {"heron_read", "heron_scale"},
        "heron shows and sets attributes": {"gain_show"},
    }
    assert links(heron, "depends_on") == {
        ("heron handles interrupts", "heron implements meter_ops")
    }
    assert titled(heron)["heron"].text.startswith("Heron meter. It binds to devices, ")
    assert "through i2c_driver.probe" in titled(heron)["heron binds to devices"].text


def test_constraints_come_from_assertions_annotations_and_kernel_doc_and_not_comments(heron):
    assert symbols(heron, "constraint") == {
        "Hold heron->lock": {"heron_bus", "heron_scale"},
        "May sleep: never call in atomic context": {"heron_reset"},
        "Context: Process context only.": {"heron_reset"},
    }
    assert ("Hold heron->lock", "heron") in links(heron, "applies_to")
    assert ("Context: Process context only.", "heron binds to devices") in links(
        heron, "applies_to"
    )


def test_a_file_stands_for_its_module_whose_inner_calls_are_no_entry_points(call):
    functional_infer(call, "net/queue.c")
    assert symbols(call, "function")["wire"] == {"net/queue.c", "net/stats.c"}
    graph_detail(call, titled(call)["wire offers wire_push, stats_read"])
    assert symbols(call, "function")["stats.c offers stats_read"] == {
        "stats_read",
        "wire_pop",
    }


def test_a_large_folder_gives_a_few_capabilities_that_open_down_to_one_driver(call, repo):
    for number in range(45):
        repo.write(f"meters/m{number:02}.c", HERON)
    functional_infer(call, "meters")
    assert len(symbols(call, "function")) == 5
    assert {whole for whole, _ in links(call, "contains")} == {"meters"}
    assert not links(call, "applies_to")  # one driver's lock must not bind the others
    graph_detail(call, titled(call)["meters handles interrupts"])
    graph_detail(call, titled(call)["10 modules, m10 to m19"])
    opened = titled(call)["m12 handles interrupts"]
    functional_infer(call, "meters/m12.c")
    assert titled(call)["m12 handles interrupts"] == opened
    assert ("m12", "m12 handles interrupts") in links(call, "contains")


def test_only_what_the_code_still_has_opens(heron, repo):
    with pytest.raises(KhtuiError, match="Only an inferred"):
        graph_detail(heron, node("mine"))
    repo.replace("net/heron.c", "request_irq(", "call_now(")
    with pytest.raises(KhtuiError, match="no longer"):
        graph_detail(heron, titled(heron)["heron handles interrupts"])


def test_a_node_that_names_a_function_of_a_file_excluded_later_is_withheld(call, repo):
    for number in range(5):
        repo.write(f"meters/m{number}.c", HERON.replace("heron_irq", f"m{number}_irq"))
    functional_infer(call, "meters")

    def said(*excluded):
        return str(visible(replace(call, excluded=excluded), proposals=True).items)

    assert "m0_irq" in said()
    assert "m0_irq" not in said("meters/m0.c")


def test_a_title_names_the_functions_where_the_duty_says_little(call, repo):
    text = "static int probe_sum(void)\n{\n}\nint probe_all(void)\n{\n}\n"
    repo.write("net/probe.c", text)
    functional_infer(call, "net/probe.c")
    assert set(titled(call)) == {"probe", "probe defines probe_sum", "probe offers probe_all"}
    before = titled(call)["probe offers probe_all"].id
    repo.write("net/probe.c", text + "int probe_one(void)\n{\n}\nint probe_two(void)\n{\n}\n")
    functional_infer(call, "net/probe.c")
    assert titled(call)["probe offers probe_all, probe_one and 1 more"].id == before


def test_the_duties_beyond_the_first_few_are_named(call, repo):
    table = "static int f{0}(void)\n{{\n}}\nstatic struct t{0} v{0} = {{ .run = f{0} }};\n"
    repo.write("net/many.c", "".join(map(table.format, range(10))))
    functional_infer(call, "net/many.c")
    assert symbols(call, "function")["many also implements t7, implements t8 and 1 more"] == {
        "f7",
        "f8",
        "f9",
    }


def test_many_drivers_are_split_by_their_bus_before_their_names(call, repo):
    for number in range(22):
        repo.write(f"meters/m{number}.c", HERON.replace("i2c", "spi" if number % 2 else "i2c"))
    functional_infer(call, "meters")
    graph_detail(call, titled(call)["meters binds to devices"])
    graph_detail(call, titled(call)["spi_driver: binds to devices"])
    assert "m1 binds to devices" in titled(call) and "m2 binds to devices" not in titled(call)
