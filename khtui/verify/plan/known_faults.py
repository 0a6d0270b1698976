"""Giving each tool a fault that it must report, by the steps that a real change takes."""

from dataclasses import replace

from khtui.core.phrases import phrase
from khtui.verify.change.survey import Survey
from khtui.verify.checkers.checker import Checker
from khtui.verify.checkers.table import OF_A_KERNEL
from khtui.verify.host.programs import Missing, Trouble
from khtui.verify.plan.configurations import usual, values_of
from khtui.verify.requirements import Requirement
from khtui.verify.steps import Compile, Configuration, Examine, LinkObjects, Once, Plan

SPARE_FILE = "lib/bcd.c"
"""A file that every configuration builds, and that trial code is put in place of."""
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


def in_spare_file(survey: Survey, configuration: Configuration, tree: str, text: str) -> Compile:
    edited = survey.with_files(tree, {SPARE_FILE: text})
    return Compile(configuration, edited, {SPARE_FILE: f"{SPARE_FILE[:-1]}o"})


def of_checker(survey: Survey, checker: Checker) -> Once:
    def silent() -> Plan[list[str]]:
        faulty = survey.with_files(survey.base, {**checker.beside_fault, **checker.known_fault})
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
        step = in_spare_file(survey, configuration, survey.tree, _FAULTS)
        unit = (yield from replace(step, sparse="sparse" in tools)).get(SPARE_FILE)
        if not (unit and unit.object):
            return tools
        linked = yield from LinkObjects(configuration, [unit])
        readings = filter(None, (unit.compiler, unit.sparse, linked))
        spoke = {
            each.tool for r in readings for each in r.findings if each.path in (SPARE_FILE, "")
        }
        return [tool for tool in tools if tool not in spoke]

    return Once((configuration.target, tools, survey.machinery), silent())


def of_everything(survey: Survey) -> Plan[list[Requirement]]:
    """Give every checker its known fault, and return a line of `khtui doctor` for each."""
    configuration, found = usual(survey, survey.target()), []
    values = yield from values_of(survey, configuration)
    of_compiling = tools_of_build(configuration, values, survey.has("sparse"))
    trials = [(of_compiling, of_build(survey, configuration, of_compiling))]
    optional = {checker.cell.tool for checker in OF_A_KERNEL if checker.is_optional}
    for tools, trial in trials + [([c.cell.tool], of_checker(survey, c)) for c in OF_A_KERNEL]:
        try:
            faults = dict.fromkeys((yield from trial), phrase("it says nothing of a known fault"))
        except (Missing, Trouble) as error:
            faults = dict.fromkeys(tools, str(error))
        for tool in tools:
            detail = faults.get(tool, phrase("finds its known fault"))
            found.append(
                Requirement("checkers", tool, tool not in faults, detail, "", tool in optional)
            )
    return found
