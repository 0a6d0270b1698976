"""Reading Kconfig, and finding the options that make a condition hold."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from khtui.kernel.conditions import c_condition, equals, kconfig_condition
from khtui.kernel.kconfig import Kconfig, config_text, read_config
from khtui.kernel.kconfig_solver import solve

FILES = {
    "Kconfig": """
config MODULES
	bool "Modules"
config EXPERT
	bool "Expert"
config LOG
	bool "Log, if # you like" if EXPERT
	default y
	help
\t  config NOT_AN_OPTION
\t  depends on NOTHING

config HELPER
	tristate
menu "Buses"
	depends on HAS_BUS
config BUS
	tristate "Bus"
if BUS
source "arch/$(SRCARCH)/Kconfig"
endif
endmenu
config HAS_BUS
	def_bool $(cc-option,-mbus) && \\
		!TINY
config TINY
	bool "Tiny"
choice
	prompt "Speed"
config SLOW
	bool "Slow"
config FAST
	bool "Fast"
endchoice
config CPUS
	int "CPUs"
""",
    "arch/x86/Kconfig": 'config SENSOR\n\ttristate "Sensor"\n\tselect HELPER\n',
}
KCONFIG = Kconfig(lambda path: FILES[path].encode() if path in FILES else None, "x86")
USUAL = {"LOG": "y", "HAS_BUS": "y", "SLOW": "y", "CPUS": "4"}


def test_dependencies_come_from_menus_and_blocks_and_not_from_help():
    (sensor,) = KCONFIG.entries["SENSOR"]
    assert (sensor.path, sensor.line) == ("arch/x86/Kconfig", 1)
    assert str(sensor.depends) == "CONFIG_HAS_BUS && CONFIG_BUS"
    assert "NOT_AN_OPTION" not in KCONFIG.entries
    assert KCONFIG.implied(["SENSOR"]) == {"SENSOR", "HELPER", "BUS", "HAS_BUS"}


def test_a_bool_does_not_make_what_it_depends_on_built_in():
    text = b"""
config CORE
\ttristate "Core"
config DRIVER
\ttristate "Driver"
\tdepends on CORE
config FEATURE
\tbool "Feature"
\tdepends on CORE
"""
    kconfig = Kconfig({"Kconfig": text}.get, "x86")
    assert "CORE" in kconfig.implied(["DRIVER"], built_in=True)
    assert "CORE" not in kconfig.implied(["FEATURE"], built_in=True)


@pytest.mark.parametrize(
    ("start", "goal", "changes"),
    [
        ({}, "IS_ENABLED(CONFIG_SENSOR)", {"SENSOR": "y", "BUS": "y"}),
        ({}, "IS_MODULE(CONFIG_SENSOR)", {"SENSOR": "m", "BUS": "y", "MODULES": "y"}),
        ({}, "defined CONFIG_HELPER", {"HELPER": "y", "SENSOR": "y", "BUS": "y"}),
        ({}, "!defined(CONFIG_LOG)", {"LOG": "n", "EXPERT": "y"}),
        ({}, "!defined(CONFIG_HAS_BUS)", {"HAS_BUS": "n", "TINY": "y"}),
        ({}, "!defined(CONFIG_SLOW)", {"SLOW": "n", "FAST": "y"}),
        ({}, "CONFIG_CPUS > 64", {"CPUS": "65"}),
        ({}, "defined(CONFIG_ELSEWHERE) || defined(CONFIG_TINY)", {"TINY": "y"}),
        (
            {"SENSOR": "y", "HELPER": "y"},
            "!IS_ENABLED(CONFIG_HELPER)",
            {"SENSOR": "n", "HELPER": "n"},
        ),
    ],
)
def test_the_few_options_that_reach_a_branch_are_found(start, goal, changes):
    config = USUAL | start
    wishes = solve(KCONFIG, config, c_condition(goal))
    assert {name: v for name, v in wishes.items() if v != config.get(name, "n")} == changes


@pytest.mark.parametrize(
    "goal", ["0", "defined(CONFIG_ELSEWHERE)", "defined(CONFIG_FAST) && defined(CONFIG_SLOW)"]
)
def test_a_branch_that_nothing_reaches_has_no_solution(goal):
    assert solve(KCONFIG, USUAL, c_condition(goal)) is None


def test_ifdef_is_false_for_a_module_and_other_macros_are_unknown():
    config = {"A": "m"}
    texts = ("defined(CONFIG_A)", "defined(CONFIG_A_MODULE)", "DEBUG", "DEBUG && CONFIG_B", "1 + (")
    assert [c_condition(text).value(config) for text in texts] == [False, True, None, False, None]


EXPRESSIONS = st.recursive(
    st.sampled_from(["LOG", "BUS", "SENSOR", "HELPER", "FAST", "SLOW", "BUS=m", "TINY!=y"]),
    lambda inner: (
        st.builds("!({})".format, inner)
        | st.builds("({} {} {})".format, inner, st.sampled_from(["&&", "||"]), inner)
    ),
    max_leaves=6,
)


@given(EXPRESSIONS)
def test_a_solution_makes_its_goal_hold(text):
    goal = kconfig_condition(text) & ~equals("EXPERT", "m")
    wishes = solve(KCONFIG, USUAL, goal)
    assert wishes is None or goal.value(USUAL | wishes)


@given(
    st.dictionaries(
        st.from_regex(r"[A-Z0-9_]+", fullmatch=True),
        st.sampled_from(["y", "m", "n", '"a b"', "0x10"]),
    )
)
def test_a_config_file_reads_back_however_its_lines_end(values):
    assert read_config(config_text(values).replace("\n", "\r\n"), keep_off=True) == values
