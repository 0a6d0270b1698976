"""Kconfig options, and names that macros paste together."""

import random
import subprocess

import pytest

from khtui.code.parsing.expansion import Expander, macro_of, tokens_in
from khtui.code.parsing.parse import parse

FILES = {
    "include/knob.h": """\
#define __KNOB(_name, _get, _set) { .name = #_name, .get = _get, .set = _set }
#define __KNOB_RW(_name) __KNOB(_name, _name##_get, \\
				_name##_set)
#ifndef CONFIG_KNOBS
#define KNOB_RW(_name)
#else
#define KNOB_RW(_name) struct knob knob_##_name = __KNOB_RW(_name)
#endif
#define SHOWN(n) static int n##_open(void) { return start(n##_show); } int (*n##_op)() = n##_open
#define UNUSED(n) int other_##n
#define LOOP(n) LOOP(n##x) AGAIN(n)
#define AGAIN(n) LOOP(n) LOOP(n)
""",
    "drivers/fan.c": """\
#include <knob.h>
static int speed_get(void) { return 0; }
static int speed_set(void) { return 0; }
static KNOB_RW(speed);
static int mode_get(void) { return 0; }
static struct knob table[] = {
	__KNOB_RW(mode),
};
static int stats_show(void) { return 0; }
SHOWN(stats);
static int idle_get(void) { return 0; }
UNUSED(idle);
LOOP(idle);
#define ADD(n) add(fan##n##_get)
static int fan2_get(void) { return 0; }
void probe(void)
{
	ADD(2);
	use(&knob_speed, stats_op);
#ifdef CONFIG_FAN
#endif
}
""",
    "drivers/pump.c": "static int speed_get(void) { return 0; }\nenum { BUS };\n",
    "drivers/Makefile": "# CONFIG_FAN\nobj-$(CONFIG_FAN) += fan.o\nobj-$(CONFIG_FAN_X) += x.o\n",
    "drivers/Kconfig": """\
config BUS
	bool
if BUS
config FAN
	tristate "FAN or PUMP"
	depends on 64BIT && \\
		$(success,test X)
	help
		config PUMP is another thing.

config PUMP
	bool "Pump"
	select FAN if BUS
endif
config 64BIT
	def_bool y
""",
}


@pytest.fixture(params=["LF", "CRLF"])
def repo(make_repo, request):
    ending = "\r\n" if request.param == "CRLF" else "\n"
    return make_repo({path: text.replace("\n", ending) for path, text in FILES.items()})


def rows(page):
    return [(hit.name, hit.kind, hit.line) for hit in page.results]


def test_a_callback_that_a_macro_names_is_registered(ask):
    def callers(name):
        return rows(ask("dependency_find_callers", name=name, path="drivers/fan.c"))

    assert callers("speed_get") == [("knob_speed", "registration", 4)]
    assert callers("mode_get") == [("table", "registration", 7)]
    assert callers("stats_show") == [("stats_open", "registration", 10)]
    assert callers("fan2_get") == [("probe", "registration", 18)]
    assert callers("idle_get") == []
    assert not ask("dependency_find_callers", name="speed_get", path="drivers/pump.c").results
    assert ("knob_speed", "reference", 4) in rows(ask("code_references", name="speed_set"))


def test_what_a_macro_makes_has_a_definition_and_callees(ask):
    (made,) = ask("code_definition", name="knob_speed").results
    assert (made.kind, made.body) == ("variable", "4|static KNOB_RW(speed);")
    callees = ask("dependency_find_callees", name="knob_speed").results
    assert [(e.name, e.targets[0].line) for e in callees] == [("speed_get", 2), ("speed_set", 3)]
    assert ("mode_get", "registration", 7) in rows(ask("dependency_find_callees", name="table"))


def test_an_option_is_defined_with_its_help(ask, repo):
    for name in ("CONFIG_FAN", "FAN", "CONFIG_FAN_MODULE"):
        (found,) = ask("code_definition", name=name).results
        assert (found.name, found.line, found.end_line, found.condition) == (
            "CONFIG_FAN",
            4,
            9,
            "BUS",
        )
    assert found.body.endswith("9|\t\tconfig PUMP is another thing.")
    assert rows(ask("code_definition", name="BUS")) == [("BUS", "enumerator", 2)]
    at = ask("code_definition_at", path="drivers/Kconfig", line=3, word="BUS")
    assert rows(at) == [("CONFIG_BUS", "config", 1)]
    at = ask("code_definition_at", path="drivers/fan.c", line=20, word="CONFIG_FAN")
    assert rows(at) == [("CONFIG_FAN", "config", 4)]
    assert ("CONFIG_PUMP", "config", 11) in rows(ask("code_find", text="CONFIG_PU"))
    repo.write("new/Kconfig.debug", "\ufeffmenuconfig FRESH\n")
    assert rows(ask("code_definition", name="CONFIG_FRESH")) == [("CONFIG_FRESH", "config", 1)]


def test_an_option_has_users_and_needs(ask):
    select = ("CONFIG_PUMP", "select", 13)
    assert rows(ask("dependency_find_callers", name="CONFIG_FAN")) == [select]
    assert rows(ask("dependency_find_callers", name="CONFIG_PUMP")) == []
    (needed,) = ask("dependency_find_callees", name="CONFIG_FAN").results
    assert (needed.name, needed.kind, needed.targets[0].line) == ("CONFIG_64BIT", "depends", 15)
    used = rows(ask("code_references", name="CONFIG_FAN"))
    assert used[:2] == [select, ("", "makefile", 2)] and [row[2] for row in used[2:]] == [20]


def test_expansion_agrees_with_the_preprocessor():
    chance = random.Random(1)
    pieces = ["a", "b", "a##b", "x_##a##_y", "b##_z", "(a, b)", "+", "__VA_ARGS__ +"]
    lines, invocations = [], []
    for number in range(150):
        body = chance.choices(pieces, k=3)
        if number % 5:
            body.append(f"M{number - 1}({chance.choice(['a', 'p##b'])}, b##_q, (a, b), b)")
        lines.append(f"#define M{number}(a, b, ...) {' '.join(body)}\n")
        invocations.append(f"M{number}(one, {chance.choice(['two', '2'])}, three)\n")
    source = parse("".join(lines).encode(), "a.h")
    macros = {each.name: macro_of(source, each) for each in source.definitions()}
    text = "".join(lines + invocations).encode()
    expected = subprocess.run(["cpp", "-P"], input=text, capture_output=True, check=True).stdout
    found = [Expander(macros.get).expand(each.encode()) for each in invocations]
    assert found == [tokens_in(line) for line in expected.splitlines()]
