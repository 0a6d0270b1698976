"""A person's choices, and the semantic graph's, beat the ranking."""

from dataclasses import replace

import pytest

from khtui.context.graph.model import Mapping, Relation
from tests.support.graphs import node, store

CORE = "drivers/pump/core.c"
PRIME = f"{CORE}:pump_prime"


def sources(items):
    return [each.source for each in items]


def test_pins_come_first_and_every_listed_source_can_be_pinned_or_dropped(compiled):
    for item in compiled("pump: fix priming, and select HYDRAULICS", budget=600).included:
        pinned = compiled("boiler: fix drain()", pinned=(item.source,), budget=600)
        assert (pinned.included[0].source, pinned.included[0].reason) == (item.source, "pinned")
        dropped = compiled("pump: fix priming, and select HYDRAULICS", dropped=(item.source,))
        assert item.source not in sources(dropped.included)


@pytest.mark.parametrize("dropped", [PRIME, "pump_prime", CORE, "drivers/pump/", "*/core.c"])
def test_what_is_dropped_stays_out_even_of_a_pinned_file(compiled, dropped):
    snapshot = compiled("@pump_prime", pinned=(CORE,), dropped=(dropped,))
    assert "valve->opening" not in snapshot.text
    assert any(each.reason.startswith("dropped") for each in snapshot.excluded)


def test_a_pinned_file_is_whole_if_it_fits_and_else_gives_its_best_parts(compiled):
    assert sources(compiled("thanks", pinned=(CORE,)).included) == [CORE]
    tight = compiled("the sump level", pinned=(CORE,), budget=100)
    assert tight.included[0].source == f"{CORE}:drain"
    assert tight.excluded[0].reason == "larger than the whole budget; pinned"


def test_a_function_that_does_not_fit_gives_its_signature_and_says_so(compiled):
    snapshot = compiled("", target="spin_4", budget=40)
    assert "(signature only) <==\n79|static int spin_4(int step)\n\n" in snapshot.text
    assert "does not fit" in snapshot.notes[0]


def test_a_folder_as_the_target_settles_which_namesake_is_meant(compiled):
    for folder in ("drivers/pump", "drivers/boiler"):
        snapshot = compiled("fix drain()", target=folder, budget=50)
        assert snapshot.included[0].source == f"{folder}/core.c:drain"


def test_a_choice_that_names_nothing_is_reported(compiled):
    snapshot = compiled("mail me at a@pump_prime.org", pinned=("no_such_thing",))
    assert snapshot.notes == ["Nothing called no_such_thing was found."]


@pytest.mark.parametrize(
    "text", ["pump_prime", "@pump_prime", f"@{CORE}", "@alias.c", "pump: sump"]
)
def test_a_hidden_file_is_listed_and_never_read(call, repo, compiled, text):
    (repo.root / "alias.c").symlink_to(CORE)
    snapshot = compiled(text, call=replace(call, excluded=(CORE,)))
    assert "valve->opening" not in snapshot.text
    assert "sump" not in snapshot.text
    assert (CORE, "excluded from the model") in [(e.source, e.reason) for e in snapshot.excluded]


def test_a_link_that_leaves_the_tree_is_not_followed(repo, compiled, tmp_path):
    (tmp_path / "notes.c").write_text("int private_notes;\n")
    (repo.root / "drivers/pump/notes.c").symlink_to(tmp_path / "notes.c")
    snapshot = compiled(f"pump: read @drivers/pump/notes.c, @{tmp_path}/notes.c and @.git/HEAD")
    assert "private_notes" not in snapshot.text
    assert "refs/heads" not in snapshot.text
    assert snapshot.excluded[0].reason == "a link that leaves the tree"


def test_the_graph_brings_constraints_and_mapped_code(call, compiled):
    store(
        call,
        node("steam", title="Steam raising"),
        node("cold", "constraint", "Never fire an empty kettle"),
        Relation("cold", "applies_to", "steam"),
        Mapping("steam", "drivers/boiler/core.c", "boiler_ignite"),
    )
    snapshot = compiled("steam raising is slow")
    assert "Never fire an empty kettle" in snapshot.text
    assert "drivers/boiler/core.c:boiler_ignite" in sources(snapshot.included)
    assert "node:cold" in sources(compiled("explain boiler_ignite").included)
    assert sources(compiled("thanks", pinned=("node:cold",)).included) == ["node:cold"]
    assert "Never fire" not in compiled("steam raising", dropped=("node:cold",)).text


def test_forced_mappings_beat_the_ranking(call, compiled):
    store(
        call,
        node("priming", title="Priming", mode="FORCE_INCLUDE"),
        Mapping("priming", "drivers/boiler/core.c", "heat_7", mode="FORCE_INCLUDE"),
        Mapping("priming", CORE, "pump_prime", mode="FORCE_EXCLUDE"),
    )
    snapshot = compiled("explain @pump_prime", budget=200)
    assert "drivers/boiler/core.c:heat_7" in sources(snapshot.included)
    assert "valve->opening" not in snapshot.text
    assert snapshot.excluded[0].reason.startswith("excluded in the graph")


def test_a_small_budget_is_not_left_empty_when_no_passage_stands_out(compiled):
    assert compiled("pump: sum the steps", budget=100).included
