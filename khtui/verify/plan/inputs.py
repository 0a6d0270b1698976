"""Real builds for what Kbuild itself reads: tables, generators, their inputs, and its Makefiles.

A file counts as checked only if a build that got through had opened it.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from khtui.core.phrases import phrase
from khtui.kernel.arch import arch_of, installed_targets, target_for
from khtui.kernel.conditions import all_of
from khtui.kernel.paths import folders_above, is_makefile, is_source, language_of
from khtui.verify.change.files import ChangedFile
from khtui.verify.change.inert import is_inert
from khtui.verify.change.survey import Survey
from khtui.verify.facts import Accounted
from khtui.verify.plan import assignments, configurations, make_marks
from khtui.verify.plan.builder import Builder
from khtui.verify.plan.making import compared
from khtui.verify.plan.placing import placed
from khtui.verify.steps import Cell, Configuration, MakeGoals, Plan

_KERNEL = ("vmlinux", "modules")
# Without these, a table's rows for 32-bit programs are never linked.
_EVERY_ABI = dict.fromkeys(("COMPAT", "IA32_EMULATION", "X86_X32_ABI", "X86_X32"), "y")
_MOST_CONFIGURATIONS = 3


def build_them(builder: Builder) -> Plan[None]:
    survey, record = builder.survey, builder.record
    accounted = {p for fact in record.facts if isinstance(fact, Accounted) for p in fact.paths}
    for file in survey.present(""):
        path = file.path
        if path in accounted and not builder.stopped:
            assignments.admit(record, path, builder.idle.get(path, []))
        if path in accounted or is_inert(file) or path.startswith(("tools/", "Documentation/")):
            continue
        if language_of(path) == "make":
            check = _makefile
        elif not is_source(path) and survey.is_named_by_kbuild(path):
            check = _table if path.endswith(".tbl") else _input
        else:
            continue
        with record.attempt(Cell("L3", "kbuild")):
            if (builder.may_go_on() and (yield from check(builder, file))) or builder.stopped:
                record.add(Accounted([path]))


def _table(builder: Builder, file: ChangedFile) -> Plan[bool]:
    """Link a kernel for each toolchain that may use it."""
    survey, is_read = builder.survey, False
    targets = [*installed_targets(survey.environ), target_for("i386", survey.environ)]
    for target in (each for each in targets if each and arch_of(file.path) in (None, each.srcarch)):
        is_wide = target.arch != "i386"
        small = configurations.minimal(target)
        options = {**small.options, **_EVERY_ABI} if is_wide else {**small.options, "64BIT": "n"}
        small = replace(small, options=options)
        if builder.may_go_on():
            is_read |= yield from _opens(builder, small, _KERNEL, file.path)
    return is_read


def _input(builder: Builder, file: ChangedFile) -> Plan[bool]:
    for configuration, goals in _ways(builder.survey, file.path):
        if builder.may_go_on() and (yield from _opens(builder, configuration, goals, file.path)):
            return True
    return False


def _makefile(builder: Builder, file: ChangedFile) -> Plan[bool]:
    """Build until make has come to each changed statement, where its options hold.

    A small kernel may have no use for a rule that is lost, so that takes the whole folder.
    """
    survey, path = builder.survey, file.path
    text, left = make_marks.marked(file)
    lost = make_marks.lost_target(file)
    idle = builder.idle[path] if path in builder.idle else assignments.changed(file)
    idle = [each for each in idle if not each.statement.is_marked_at_its_use]
    with_marks, is_read = survey.with_files(survey.tree, {path: text}), False
    for start, goals in _ways(survey, path):
        whens = [*left.values(), *(each.statement.when for each in idle)]
        wishes = [all_of(whens), *dict.fromkeys(whens)][:_MOST_CONFIGURATIONS]
        for wish in dict.fromkeys(wishes):
            is_done = is_read and not (left or lost or idle)
            if is_done or not (fitted := (yield from builder.fit(start, wish))):
                continue
            values = yield from configurations.values_of(survey, fitted)
            cell = Cell("L3", "kbuild", fitted.name)
            seen = (yield from MakeGoals(cell, _apart(fitted), with_marks, goals)).reading.seen
            if (yield from _opens(builder, fitted, goals, path)):
                is_whole = start.start != "allnoconfig" and not _has_subfolders(survey, path)
                is_read, lost = True, "" if is_whole else lost
                left = {
                    n: w
                    for n, w in left.items()
                    if n not in seen.as_code or w.value(values) is False
                }
                built = MakeGoals(cell, _apart(fitted), survey.tree, goals)
                idle = yield from assignments.without_effect(survey, file, idle, built)
    if is_read and left and not builder.stopped:
        builder.record.gap("No build came to {0}:{1}. Run what uses it yourself.", path, min(left))
    elif is_read and not builder.stopped:
        assignments.admit(builder.record, path, idle)
    if is_read and lost and not builder.stopped:
        builder.record.gap(
            "{0} has lost some of its rule for {1}, which no build here may need. "
            "Run what uses it yourself.",
            path,
            lost,
        )
    return is_read


def _has_subfolders(survey: Survey, makefile: str) -> bool:
    """Whether Makefiles lie below its folder. A build of the folder leaves theirs out."""
    folder = posixpath.dirname(makefile)
    below = survey.git.blobs_at(survey.tree, [folder or "."], "-r")
    return any(is_makefile(path) and posixpath.dirname(path) != folder for path in below)


def _ways(survey: Survey, path: str) -> Iterator[tuple[Configuration, tuple[str, ...]]]:
    """The builds that may read the file, the quickest first."""
    if not (target := survey.target_of(path)):
        survey.target(arch_of(path))  # which says how to get its compiler
        return
    if is_makefile(path) and "/boot/dts/" in path:
        yield configurations.everything(target), _boards_for(survey.files[path])
        return
    kbuild, stem = survey.kbuild(target.srcarch), posixpath.basename(path).partition(".")[0]
    listed = kbuild.built_from(folder) if (folder := _folder_of(survey, path)) else []
    everything = configurations.everything(target)
    if alike := [b.target for b in listed if posixpath.basename(b.target).startswith(stem)]:
        yield everything, tuple(dict.fromkeys(alike[:1]))
    if not folder.startswith(("drivers/", "sound/")):
        yield configurations.minimal(target), _KERNEL
    if listed:
        yield (
            everything,
            tuple(dict.fromkeys(b.target for b in listed if not b.condition.has_unknown)),
        )


def _boards_for(file: ChangedFile) -> tuple[str, ...]:
    """The boards that a Makefile's changed lines name, or else its first, as make's goals."""
    folder = posixpath.dirname(file.path.partition("/boot/dts/")[2])
    boards = dict.fromkeys(re.findall(r"(?<!\S)([\w.,+-]+)(\.dtbo?)(?!\S)", file.new_text))
    words = set(re.split(r"[\s:=]+|DTC_FLAGS_|\.dtbo?", " ".join(file.changed_text())))
    chosen = [each for each in boards if each[0] in words] or [*boards][:1]
    return tuple(posixpath.join(folder, "".join(each)) for each in chosen) or ("dtbs",)


def _folder_of(survey: Survey, path: str) -> str:
    """That of the nearest Makefile; "" if it bears on the whole kernel."""
    folder = next((f for f in folders_above(path) if survey.text(f"{f}/Makefile")), "")
    return "" if folder == f"arch/{arch_of(path)}" or path.startswith("scripts/") else folder


def _opens(
    builder: Builder, configuration: Configuration, goals: tuple[str, ...], path: str
) -> Plan[bool]:
    survey, cell = builder.survey, Cell("L3", "kbuild", configuration.name)
    step = MakeGoals(cell, _apart(configuration), survey.tree, goals, [path])
    file = survey.files[path]
    if language_of(path) == "make" and (
        make_marks.alters_a_rule(file) or make_marks.lost_target(file)
    ):
        step = replace(step, afresh=_folder_of(survey, path))
    made, examined = yield from compared(survey, step, phrase("a build with {0}", path))
    for reading in filter(None, (examined.after, examined.before)):
        reading.findings = [f if f.path else placed(survey, f, [path]) for f in reading.findings]
    builder.compiles.broken |= bool(builder.record.add(examined)) and not made.reading.finished
    return made.reading.finished and path in made.opened


def _apart(configuration: Configuration) -> Configuration:
    """Small kernels are linked in an object tree of their own."""
    is_small = configuration.start == "allnoconfig"
    return replace(configuration, folder="linked") if is_small else configuration
