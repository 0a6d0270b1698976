"""From a user's report, or from what is in play, to the code."""

import pytest

from khtui.context.compiler.operations import context_request
from tests.context.compiler.conftest import filler

PRINTS = 'int arm(void)\n{\n\tdev_err(dev, "latch %d did not settle in time\\n", n);\n}\n'
SHOWS = "static ssize_t sluice_gap_show(void)\n{\n\treturn 0;\n}\n"


def sources(snapshot):
    return [each.source for each in snapshot.included]


@pytest.fixture
def drivers(repo):
    repo.write("drivers/misc/one.c", filler("a", 20) + PRINTS)
    repo.write("drivers/misc/two.c", filler("b", 20) + SHOWS)
    repo.write("drivers/misc/talk.c", "/* a latch did not settle in time; sluice gap */\nint t;\n")
    repo.write("drivers/misc/Makefile", "obj-m += zx-mod.o\nzx-mod-y := two.o\n")
    repo.write("Kbuild", "obj-y += drivers/misc/\n")
    repo.commit("drivers")


@pytest.mark.parametrize(
    ("report", "wanted"),
    [
        ('I get "latch 3 did not settle in time".', "one.c:arm"),
        ("[   12.5] acme 0-0048: latch 3 did not settle in time", "one.c:arm"),
        ("cat /sys/class/misc/x/sluice_gap gives 0", "two.c:sluice_gap_show"),
    ],
)
def test_a_report_leads_to_its_function(compiled, drivers, report, wanted):
    assert sources(compiled(report))[0] == f"drivers/misc/{wanted}"


@pytest.mark.parametrize("report", ["modprobe zx_mod hangs", "zx-mod hangs"])
def test_a_modules_name_leads_to_its_files(compiled, drivers, report):
    assert compiled(report).included[0].path == "drivers/misc/two.c"


def test_the_functions_that_are_left_out_are_named_with_their_lines(compiled, repo):
    text = compiled("", target="drivers/pump/core.c:drain", depth=1, only_target=True).text
    line = repo.read("drivers/pump/core.c").split("\n").index("static int spin_7(int step)") + 1
    listed = text.partition("not shown: ")[2].partition("]")[0].split(", ")
    assert f"spin_7:{line}" in listed and len(listed) == 31


@pytest.mark.parametrize("message", ["The cherry-pick conflicts", "resolve it", "解决冲突"])
def test_a_conflict_brings_the_conflicted_lines_and_no_namesake(compiled, repo, message):
    repo.write("drivers/hid/hid-cherry.c", "int cherry_pick;\n")
    repo.commit("cherry")
    for branch in ("theirs", "ours"):
        repo.git("checkout", "-qb", branch, "main")
        repo.replace("drivers/pump/gauge.c", "101325", f"{branch}_pressure")
        repo.commit(branch)
    repo.sh("! git cherry-pick theirs")
    snapshot = compiled(message)
    assert snapshot.included[0].path == "drivers/pump/gauge.c" and "hid" not in snapshot.text
    assert "theirs_pressure" in snapshot.text and "|<<<<<<<" in snapshot.text


def test_findings_and_changes_come_only_when_spoken_of(compiled, repo):
    repo.replace("drivers/boiler/core.c", "return 7;", "return 8;")
    findings = (("drivers/pump/gauge.c", 4),)
    assert sources(compiled("fix the warning", findings=findings))[0].endswith(":gauge_pressure")
    assert sources(compiled("review my change"))[0] == "drivers/boiler/core.c:drain"
    for message in ("thanks", "rebase on master", "git commit it", "The cherry-pick conflicts"):
        assert compiled(message, findings=findings).included == []


def test_a_dirty_file_wins_among_namesakes(compiled, repo):
    for path in ("drivers/pump/core.c", "drivers/boiler/core.c"):
        repo.append(path, "/* mine */\n")
        assert sources(compiled("what does drain() return?"))[0] == f"{path}:drain"
        repo.git("checkout", "-q", "--", path)
        repo.git("status")


def test_a_request_for_a_name_brings_nothing_that_only_matches_its_reason(call):
    found = context_request(call, "gauge_pressure", "why is the kettle of the boiler empty")
    assert sources(found) == [
        "drivers/pump/gauge.c:gauge_pressure",
        "drivers/pump/core.c:pump_prime",
    ]


def test_a_dropped_function_is_not_named_either(compiled):
    text = compiled("@drivers/pump/core.c:drain", dropped=("spin_7",)).text
    assert "spin_8" in text and "spin_7" not in text
