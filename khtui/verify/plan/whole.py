"""The plan for a change, from its first checker to its last boot."""

import posixpath
import re
from collections.abc import Set

from msgspec.structs import replace

from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.kernel.paths import (
    C_SUFFIXES,
    is_build_program,
    is_c_or_assembly,
    is_device_tree,
    is_kernel_code,
    is_under,
)
from khtui.settings.guest import GuestSettings
from khtui.verify.change.coverage import Coverage
from khtui.verify.change.csource import code_differs
from khtui.verify.change.survey import Survey
from khtui.verify.checkers import devicetree, module, scripts, table
from khtui.verify.checkers.checker import WHOLE, Checker, Sampled
from khtui.verify.checkers.userspace import USER_SPACE, is_user_space
from khtui.verify.facts import Accounted, Examined, LineCount, Note, Silent
from khtui.verify.guest.plain_request import TRIAL_CELL
from khtui.verify.plan import (
    configurations,
    headers,
    inputs,
    kernels,
    known_faults,
    lines,
    object_code,
    programs,
    rust,
    smatch,
    tools,
)
from khtui.verify.plan.boots import plan_boots
from khtui.verify.plan.builder import FINISH, Builder
from khtui.verify.plan.known_faults import SPARE_FILE
from khtui.verify.plan.options import Options
from khtui.verify.plan.plain_trial import plan_trial
from khtui.verify.record import Record
from khtui.verify.report import UncompiledLine
from khtui.verify.steps import Cell, Examine, Plan, Together

_BUILD_TOOL = re.compile(r"(scripts|tools/(objtool|lib|include|arch))/.*\.[ch]$")
_RUN_BY_ANY_BUILD = ("scripts/basic/", "scripts/kconfig/", "scripts/mod/")


def plan_kernel(
    survey: Survey, record: Record, guest: GuestSettings, eager: bool = False
) -> Plan[None]:
    """Plan every level for a kernel tree. When `eager`, nothing starts after a failure."""
    compiles = bool({"L2", "L3"} & set(survey.levels)) and not survey.listing
    code = [file for file in survey.present("") if is_c_or_assembly(file.path)]
    if "L3" not in survey.levels:
        code = [file for file in code if not is_user_space(survey, file.path)]
    coverage = Coverage(code if compiles else [], survey.is_annotation)
    record.add(coverage.left(lambda _: phrase("the builds did not run")))
    checkers = [each for each in table.OF_A_KERNEL if each.cell.level in survey.levels]

    builder, is_whole = Builder(survey, record, coverage, eager), compiles and "L3" in survey.levels

    def compiling() -> Plan[None]:
        settled = (yield from tools.build_them(survey, record, coverage)) if is_whole else set()
        for checker in (each for each in checkers if each.proves_lines):
            yield from _check(survey, record, checker, coverage, settled)
        if {"L2", "L3"} & set(survey.levels):
            with record.attempt(Cell("L3", "build")):
                yield from _build(builder)

    readers = (_check(survey, record, each) for each in checkers if not each.proves_lines)
    yield from Together([compiling(), *readers])
    # These see what a build opens, so no checker may be reading beside them.
    if is_whole:
        yield from rust.build_it(builder)
        yield from inputs.build_them(builder)
        _admit_missed_scripts(survey, record)
    if builder.compiles.broken:
        record.note(phrase("Further builds were left until the errors are fixed."))
    elif builder.cut_short:
        record.gap(
            "The time budget ran out before all builds were done. {0}", FINISH, lasting=False
        )
    if "L4" in survey.levels and not (eager and record.failures):
        yield from plan_boots(survey, record, guest)
    if eager and record.failures:
        record.add(
            Note(phrase("Any further checks were left until these findings are fixed."), False)
        )


def plan_plain_project(survey: Survey, record: Record, guest: GuestSettings) -> Plan[None]:
    record.note(
        phrase(
            "This is not a kernel tree: L1 is its `make style`, L3 its `make` with cc -Wall "
            "-Wextra, L4 only a trial, and L2 does not apply."
        )
    )
    tries = "L4" in survey.levels and bool(guest.trial)
    needs_kernel = not tries or guest.sweep or replace(guest, trial="").runs_something
    if ("L4" in survey.levels and needs_kernel) or survey.levels == ["L2"]:
        record.gap("L2 and L4 need a kernel tree. Ask for L1, L3 or a trial here.")
    proves = "L3" in survey.levels and not survey.listing
    coverage = Coverage(survey.present(*C_SUFFIXES) if proves else [], lambda _: False)
    for checker in table.OF_A_PLAIN_PROJECT:
        if checker.cell.level in survey.levels:
            yield from _check(survey, record, checker, coverage)
    record.add(Accounted([p for p in survey.files if p.endswith(C_SUFFIXES) or p == "Makefile"]))
    record.add(
        coverage.left(lambda m: coverage.obstacle(m) or phrase("`make` does not compile this file"))
    )
    if tries:
        with record.attempt(TRIAL_CELL):
            yield from plan_trial(survey, record, guest)


def plan_module(survey: Survey, record: Record, folder: str) -> Plan[None]:
    """Plan L1 to L3 for a module in its own repository, against each kernel that was named."""

    def is_kbuilds(path: str) -> bool:
        """Kbuild reads a folder's Makefile only if it has no Kbuild file."""
        above, name = posixpath.split(path)
        is_read = name == "Kbuild" or not survey.text(posixpath.join(above, "Kbuild"))
        return name in ("Kbuild", "Makefile") and is_read and is_under(path, folder)

    proves = "L3" in survey.levels and not survey.listing
    coverage = Coverage(survey.present(*C_SUFFIXES) if proves else [], lambda _: False)
    record.add(coverage.left(lambda _: phrase("the builds did not run")))
    kernels = survey.kernels  # first, so that a wrong KDIR is the one thing said
    for checker in table.OF_A_MODULE:
        if checker.cell.level in survey.levels:
            yield from _check(survey, record, checker)
    for name in kernels:
        for checker in (each for each in table.FOR_EACH_KERNEL if each.cell.level in survey.levels):
            if checker is module.KBUILD or name in _built_on(record) or "L3" not in survey.levels:
                yield from _check(
                    survey, record, module.for_kernel(checker, name, folder), coverage
                )
    if "L3" in survey.levels:
        _admit_missed_scripts(survey, record)
        built = _built_on(record)
        failed = ", ".join(name for name in kernels if name not in built)
        record.note(phrase("The module builds on: {0}", ", ".join(built) or phrase("no kernel")))
        if failed:
            record.note(phrase("It does not build on: {0}", failed))
    record.add(Accounted([p for p in survey.files if p.endswith(C_SUFFIXES) or is_kbuilds(p)]))
    unlisted = phrase("the module's build does not compile this file")
    record.add(coverage.left(lambda mark: coverage.obstacle(mark) or unlisted))


def _admit_missed_scripts(survey: Survey, record: Record) -> None:
    """No script is run, so no tool would miss one that another needs."""
    with record.attempt():
        for path, users in scripts.still_named(survey).items():
            record.gap(
                "{0} is gone, and is still named in {1}. Run that yourself.", path, some(users)
            )


def _built_on(record: Record) -> list[str]:
    builds = (f for f in record.facts if isinstance(f, Examined) and f.cell.tool == "kbuild")
    return [each.cell.configuration for each in builds if each.after.finished]


def _check(
    survey: Survey,
    record: Record,
    checker: Checker,
    coverage: Coverage | None = None,
    settled: Set[str] = frozenset(),
) -> Plan[None]:
    """Run one checker on the change, and on the base for the files where it finds something."""
    cell, base, tree = checker.cell, survey.base, survey.tree
    with record.attempt(cell):
        record.add(Accounted(checker.answers_for(survey)))
        listed = checker.subjects(survey)
        paths, notes = listed if isinstance(listed, Sampled) else (listed, [])
        if not (subjects := [path for path in paths if path not in settled]):
            if checker is USER_SPACE and not survey.listing:
                yield from programs.check(survey, record, {}, settled)
            return
        probes = coverage.probes() if coverage and checker.proves_lines else None
        after = yield from Examine(cell, tree, tree if survey.listing else base, subjects, probes)
        for note in notes:
            record.note(note)
        failing = [path for path in after if any(each.fails for each in after[path].findings)]
        old = {path: survey.old_path(path) for path in failing if not survey.listing}
        old = {p: was for p, was in old.items() if p == WHOLE or survey.text(was, base)}
        before = (yield from Examine(cell, base, tree, list(old.values()))) if old else {}
        for path, reading in after.items():
            if survey.listing:
                reading.findings = [each for each in reading.findings if each.path in survey.files]
            record.add(Examined(cell, path, reading, before.get(old.get(path, ""))))
            if coverage and probes:
                coverage.strike(reading.seen)
        trial = known_faults.of_checker(survey, checker)
        for tool in (yield from trial) if checker.known_fault else ():
            record.add(Silent(tool))
        if checker is USER_SPACE and not survey.listing:
            yield from programs.check(survey, record, after, settled)


def _build(builder: Builder) -> Plan[None]:
    survey, record = builder.survey, builder.record
    _account_for_sources(survey, record)
    if "L2" in survey.levels and survey.present(*C_SUFFIXES):
        with record.attempt(Cell("L2", "sparse")):
            survey.require("sparse")
    if (arch := configurations.arch_of_own_config(survey)) != survey.target().srcarch:
        record.note(phrase("The .config is for {0}. Set ARCH={0} to build with it.", arch))
    changed = lines.Lines(builder)
    yield from changed.compile_them()
    if survey.listing:
        left = [UncompiledLine(path, 1, builder.why_not_built(path)) for path in changed.unbuilt()]
        record.add(LineCount(0, left))
        return
    if any(_BUILD_TOOL.match(path) for path in survey.changed_paths):  # any build makes them anew
        yield from builder.build(configurations.for_build_tools(survey.target()), [SPARE_FILE])
    yield from changed.compile_their_includers()
    yield from changed.try_their_neighbours()
    for users in changed.users:
        yield from headers.build_users(builder, users)
    if "L3" in survey.levels:
        for path, file in survey.files.items():
            if (
                is_build_program(path)
                and not path.startswith(_RUN_BY_ANY_BUILD)
                and code_differs(file)
            ):
                record.gap(
                    "The kernel's build runs {0}, and this one did not. Build a kernel yourself.",
                    path,
                )
        yield from Options(builder).build_them()
        yield from kernels.check_the_rest(builder)
    # Where all its code was deleted, a file has no line left to answer for it.
    emptied = [path for path in changed.unbuilt() if not builder.coverage.marks_in(path)]
    emptied = [path for path in emptied if code_differs(survey.files[path])]
    builder.admit_unbuilt(phrase("Code was deleted"), emptied)
    record.add(builder.coverage.left(changed.why_not_compiled))
    if "L2" in survey.levels and survey.has("smatch"):
        yield from smatch.analyse(builder)
    if "L3" in survey.levels and not builder.stopped:
        yield from object_code.compare(builder)


def _account_for_sources(survey: Survey, record: Record) -> None:
    """Record which changed sources some build reads: C, and the device trees of some board."""
    for path, file in survey.files.items():
        if is_device_tree(path):
            stem = re.escape(file.old_path.rpartition("/")[2].rpartition(".")[0])
            is_gone = file.before and not file.is_edited
            listed = is_gone and survey.search(["-l", "-gMakefile"], rf"(^|\s){stem}\.dtb")
            is_read = not listed and (not file.after or bool(devicetree.boards_with(survey, path)))
        elif file.before and not file.is_edited:
            # A generator's source, or a tool's, has a rule that no build here would miss.
            name = f'{file.old_path.rpartition("/")[2]}"'
            is_included = name[-2] == "h" or any(name in f.old_text for f in survey.files.values())
            is_read = is_c_or_assembly(file.old_path) and is_kernel_code(file.old_path)
            is_read &= is_included or bool(survey.ways(file.old_path, survey.base))
        else:
            is_read = is_c_or_assembly(path)
        if is_read:
            record.add(Accounted([path]))
