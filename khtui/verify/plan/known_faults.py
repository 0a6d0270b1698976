"""Giving each tool a fault that it must report, by the steps that a real change takes."""

from khtui.core.errors import Cancelled, KhtuiError
from khtui.verify.change.survey import Survey
from khtui.verify.checkers.checker import Checker
from khtui.verify.checkers.table import OF_A_KERNEL
from khtui.verify.plan.configurations import usual, values_of
from khtui.verify.steps import Compile, Configuration, Examine, LinkObjects, Once, Plan

SPARE_FILE = "lib/bcd.c"
"""Every configuration builds it, so code that is only being tried takes its place."""
# A W=1 warning, a cast for sparse, a section mismatch for modpost, and a stack for objtool.
_FAULTS = """\
#include <linux/init.h>
#include <linux/types.h>
int khtui_early(void), khtui_late(__le32 raw);
void khtui_stack(void);
noinline int __init khtui_early(void) { static volatile int once; return once; }
int khtui_late(__le32 raw) { int set_only; set_only = 1; return raw + khtui_early(); }
#ifdef CONFIG_X86_64
void khtui_stack(void) { asm volatile("push $0"); }
#endif
"""


def of_checker(survey: Survey, checker: Checker) -> Once:
    def silent() -> Plan[list[str]]:
        faulty = survey.with_files(survey.base, checker.known_fault)
        readings = yield from Examine(checker.cell, faulty, survey.base, list(checker.known_fault))
        spoke = all(any(f.fails for f in each.findings) for each in readings.values())
        return [] if spoke else [checker.cell.tool]

    return Once((checker.cell, survey.machinery), silent())


def tools_of_build(configuration: Configuration, values: dict[str, str], sparse: bool) -> list[str]:
    has_objtool = "X86_64" in values and not {"OBJTOOL", "STACK_VALIDATION"}.isdisjoint(values)
    tools = [configuration.compiler_cell.tool, "modpost"]
    return tools + ["sparse"] * sparse + ["objtool"] * has_objtool


def of_build(survey: Survey, configuration: Configuration, tools: list[str]) -> Once:
    def silent() -> Plan[list[str]]:
        path = SPARE_FILE
        faulty, objects = survey.with_files(survey.tree, {path: _FAULTS}), {path: f"{path[:-1]}o"}
        unit = (yield from Compile(configuration, faulty, objects, "sparse" in tools)).get(path)
        if not (unit and unit.object):
            return tools
        linked = yield from LinkObjects(configuration, [unit])
        readings = filter(None, (unit.compiler, unit.sparse, linked))
        spoke = {each.tool for r in readings for each in r.findings if each.path in (path, "")}
        return [tool for tool in tools if tool not in spoke]

    return Once((configuration.target, tools, survey.machinery), silent())


def of_everything(survey: Survey) -> Plan[dict[str, str]]:
    """What is wrong with each tool; "" where it reports its fault."""
    found: dict[str, str] = {}

    def note(tools: list[str], trial: Once) -> Plan[None]:
        try:
            silent = yield from trial
            found.update(
                {tool: "it says nothing of a known fault" * (tool in silent) for tool in tools}
            )
        except Cancelled:
            raise
        except KhtuiError as error:
            found.update(dict.fromkeys(tools, str(error)))

    configuration = usual(survey, survey.target())
    tools = tools_of_build(
        configuration, (yield from values_of(survey, configuration)), survey.has("sparse")
    )
    yield from note(tools, of_build(survey, configuration, tools))
    for checker in OF_A_KERNEL:
        yield from note([checker.cell.tool], of_checker(survey, checker))
    return found
