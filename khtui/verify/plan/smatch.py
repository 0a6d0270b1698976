"""smatch on the changed C files (L2), for a person who has it."""

from khtui.verify.facts import Silent
from khtui.verify.plan.builder import Builder
from khtui.verify.plan.known_faults import SPARE_FILE
from khtui.verify.plan.making import compared
from khtui.verify.steps import Cell, Configuration, MakeGoals, Once, Plan

_FAULT = "int khtui_fault(void);\nint khtui_fault(void) { int a[2] = {}; return a[2]; }\n"
_FLAGS = ("C=2", "CHECK=smatch -p=kernel")


def analyse(builder: Builder) -> Plan[None]:
    survey, record = builder.survey, builder.record
    for path in (file.path for file in survey.present(".c")):
        for build in builder.built(path)[:1] if builder.may_go_on() else ():
            configuration = build.configuration
            goals = builder.compiles.objects_of(configuration, survey.tree, build.values, [path])
            with record.attempt(cell := Cell("L2", "smatch", configuration.name)):
                step = MakeGoals(cell, configuration, survey.tree, [*_FLAGS, *goals.values()])
                record.add((yield from compared(survey, step, path))[1])
                for tool in (yield from _known_fault(builder, cell, configuration)):
                    record.add(Silent(tool))


def _known_fault(builder: Builder, cell: Cell, configuration: Configuration) -> Once:
    def silent() -> Plan[list[str]]:
        tree = builder.survey.with_files(builder.survey.tree, {SPARE_FILE: _FAULT})
        made = yield from MakeGoals(cell, configuration, tree, [*_FLAGS, f"{SPARE_FILE[:-1]}o"])
        return [] if any(each.fails for each in made.reading.findings) else [cell.tool]

    return Once((cell.tool, configuration.target, builder.survey.machinery), silent())
