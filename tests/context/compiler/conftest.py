import pytest

from khtui.context.compiler.compile import compile_context
from khtui.context.manifest import Selection
from khtui.context.tokens import estimate_tokens


def filler(prefix: str, count: int) -> str:
    body = "".join(f"\tsum += step * {line};\n" for line in range(12))
    return "".join(
        f"static int {prefix}_{number}(int step)\n{{\n\tint sum = 0;\n\n{body}\treturn sum;\n}}\n\n"
        for number in range(count)
    )


TREE = {
    "include/linux/pump.h": """\
#define PUMP_MAX_RATE 90

struct pump_valve {
	int opening;
};

enum pump_mode {
	PUMP_IDLE,
	PUMP_SURGE,
};

int pump_prime(struct pump_valve *valve);
""",
    "drivers/pump/core.c": f"""\
#include <linux/pump.h>

{filler("spin", 30)}/* Fill the casing before the impeller turns. */
int pump_prime(struct pump_valve *valve)
{{
	valve->opening = gauge_pressure(1);
	return 0;
}}
EXPORT_SYMBOL(pump_prime);

static int drain(void)
{{
	pr_err("sump level is negative");
	return -1;
}}
""",
    "drivers/pump/gauge.c": """\
/* In pascals. */
int gauge_pressure(int channel)
{
	return channel * 101325;
}
""",
    "drivers/pump/Kconfig": 'config PUMP\n\ttristate "Pump"\n\tselect HYDRAULICS\n',
    "drivers/boiler/core.c": f"""\
#include <linux/pump.h>

{filler("heat", 30)}int boiler_ignite(void)
{{
	return pump_prime(0);
}}

static int drain(void)
{{
	return 7; /* the kettle is empty */
}}
""",
    "lib/pump_kunit.c": "static void primes_twice(void)\n{\n\tpump_prime(0);\n}\n",
    "Documentation/pump.rst": "Pumps\n=====\n\nCavitation wears the impeller.\n",
    "arch/arm/boot/dts/millpond.dts": "/ {\n\tweir {\n\t\tinterrupts = <3>;\n\t};\n};\n",
    "fs/journal/commit.c": "int run(void)\n{\n\treturn 0; /* thanks, that looks good */\n}\n",
}


@pytest.fixture
def repo(make_repo):
    return make_repo(TREE)


@pytest.fixture
def compiled(call):
    """Compiles, and checks what must hold of every snapshot."""

    def compile_(text, call=call, wait=True, **choices):
        selection = Selection(**choices)
        snapshot = compile_context(call, text, selection, wait=wait)
        assert snapshot.tokens == estimate_tokens(snapshot.text) <= selection.budget
        assert snapshot.tokens <= sum(each.tokens for each in snapshot.included) <= selection.budget
        assert len(snapshot.excluded) <= 24
        seen = set()
        for each in (each for each in snapshot.included if each.path):
            data = (call.project.root / each.path).read_bytes()
            lines = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").split("\n")
            heading = f"==> {each.path}:{each.start_line}-{each.end_line} "
            shown = snapshot.text.partition(heading)[2].partition("<==\n")[2]
            numbers = range(each.start_line, each.end_line + 1)
            assert shown.startswith("".join(f"{n}|{lines[n - 1]}\n" for n in numbers) + "\n")
            own = {(each.path, line) for line in numbers}
            assert own and not own & seen
            seen |= own
        return snapshot

    return compile_
