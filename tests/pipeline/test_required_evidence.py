"""A gate that requires evidence."""

import pytest

from khtui.core.errors import KhtuiError
from khtui.demo.server import Step, calling
from tests.patches.conftest import small  # noqa: F401
from tests.support.lab import Lab


@pytest.mark.parametrize(
    ("wanted", "name", "ending"),
    [("ran", "usual", "finished"), ("ran", "rare", "failed"), ("proved", "usual", "failed")],
)
def test_a_pass_short_of_it_does_not_open_the_gate(
    small,  # noqa: F811
    make_team,
    monkeypatch,
    wanted,
    name,
    ending,
):
    lab, team = Lab(monkeypatch), make_team(small)
    writing = calling("write_file", path="d.c", content=f"int {name};\n")
    team.scripts["author"] = lambda _: [writing, Step("Written.")]
    gate = {"after": "author", "verify": "L3", "require": wanted}
    team.start("author", gates=[gate], max_attempts=1)
    last = team.ended(team.push())[-1]
    assert last.state == ending
    assert bool(lab.runs) == (wanted == "ran")
    assert (f"`{wanted}` is required" in last.gates[0].evidence) == (ending == "failed")


def test_it_needs_a_whole_verification(small, make_team):  # noqa: F811
    with pytest.raises(KhtuiError, match="needs verify L3 or L4"):
        make_team(small).start(
            "author", gates=[{"after": "author", "verify": "L2", "require": "ran"}]
        )
