"""What it takes to compile a macro's body, or an argument that a macro may throw away."""

import posixpath
import re
from collections.abc import Iterator

from khtui.code.parsing.c_lexis import DEFINE
from khtui.core.phrases import phrase
from khtui.kernel.conditions import ALWAYS, Condition
from khtui.kernel.paths import is_c_or_assembly
from khtui.verify.change.coverage import Mark
from khtui.verify.change.survey import Survey
from khtui.verify.plan.builder import Builder
from khtui.verify.plan.configurations import values_of
from khtui.verify.plan.known_faults import SPARE_FILE
from khtui.verify.steps import Compile, Configuration, Plan, Probes

_USE = "static __attribute__((__unused__)) void khtui_use_{0}(void) {{ (void)({0}); }}\n"
_DEPTH = 3


def uses_of(survey: Survey, mark: Mark) -> list[tuple[str, Condition]]:
    """Return each file that uses the mark's macro, even through others, with its #if condition."""
    readers = {mark.path, *(survey.files_including(mark.path) if mark.path[-1] == "h" else ())}
    found: dict[tuple[str, Condition], None] = {}
    known = fresh = {survey.source(mark.path).macros[mark.line]}
    while fresh:
        names, fresh = fresh, set()
        files = readers.intersection(survey.files_naming(names)) if len(readers) > 1 else readers
        for path in sorted(filter(is_c_or_assembly, files), key=lambda p: (p != mark.path, p)):
            source = survey.source(path)
            for line in (line for name in names for line in source.lines_naming(name)):
                if line in source.macros:
                    fresh |= {source.macros[line]} - known
                else:
                    found[path, source.branches[line].when] = None
        known = known | fresh
    return list(found)


def forms_of(survey: Survey, mark: Mark) -> Iterator[Condition]:
    """Yield the conditions that choose among the definitions of the macros around the mark."""
    known = fresh = set(mark.calls)
    for _ in range(_DEPTH):
        if not fresh:
            return
        pattern = rf"#\s*define\s+({'|'.join(sorted(fresh))})\b"
        headers = survey.search_headers("-l", pattern, mark.path)
        names, fresh = fresh, set()
        for source in map(survey.source, dict.fromkeys([mark.path, *headers])):
            for line in (line for line, macro in source.macros.items() if macro in names):
                fresh |= set(re.findall(r"(\w+)\(", source.lines[line])) - known
                if source.branches[line].when != ALWAYS:
                    yield source.branches[line].when
        known = known | fresh


def including(survey: Survey, header: str, user: str = "") -> str:
    """Return the text of a file that only includes `header`, after what `user` includes."""
    found = survey.source(user).includes.values()
    folder = f"../{posixpath.dirname(user)}"
    names = [f"{name}>" if name[0] == "<" else f'"{folder}/{name[1:]}"' for name in found]
    names = [*dict.fromkeys(["<linux/kernel.h>", *names, f'"../{header}"'])]  # it may have no guard
    return "".join(f"#include {name}\n" for name in names)


def use_the_unused(
    builder: Builder, path: str, configuration: Configuration, unit: str
) -> Plan[None]:
    """Compile each changed macro that nothing uses as an expression at the end of `unit`.

    A register's number is such a macro. One that draws a warning stays uncompiled.
    """
    survey, coverage, source = builder.survey, builder.coverage, builder.survey.source(path)
    text = including(survey, path) if unit == SPARE_FILE != path else survey.text(unit)
    in_macros = (mark for mark in coverage.marks_in(path).values() if mark.copy == "macros")
    if not (marks := {source.macros[mark.line]: mark for mark in in_macros}):
        return
    with_arguments = {m[1] for m in re.finditer(DEFINE, source.code) if m[2] is not None}
    names = sorted(n for n in marks.keys() - with_arguments if not uses_of(survey, marks[n]))
    while names and builder.may_go_on():
        uses, probes = "".join(map(_USE.format, names)), coverage.probes()
        assert probes
        copies = {**probes.macros, unit: f"{probes.macros.get(unit, text)}\n{uses}"}
        tree = survey.with_files(survey.tree, {unit: f"{text}\n{uses}"})
        values = yield from values_of(survey, configuration)
        objects = builder.compiles.objects_of(configuration, survey.tree, values, [unit])
        units = yield from Compile(configuration, tree, objects, probes=Probes({}, copies, {}))
        if unit not in units:
            return
        reading, first = units[unit].compiler, text.count("\n") + 2
        lines = {each.line for each in reading.findings if each.path == unit}
        blamed = {name for line, name in enumerate(names, first) if line in lines}
        inside = {source.macros.get(each.line) for each in reading.findings if each.path == path}
        blamed |= {name for name in names if name in inside}
        if reading.finished and not blamed:
            coverage.strike(reading.seen)
            builder.record.note(
                phrase("{0}: macros that nothing built uses were compiled alone.", path)
            )
            return
        names = [name for name in names if name not in blamed] if blamed else []
