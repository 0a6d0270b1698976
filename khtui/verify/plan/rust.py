"""Changed Rust, built with clippy in configurations that take each changed line's `cfg`."""

import re
from dataclasses import replace

from khtui.code.parsing.rust import ParsedRust
from khtui.core.phrases import phrase
from khtui.kernel.conditions import ALWAYS, Condition, all_of, rust_condition
from khtui.kernel.paths import folders_above, is_kernel_code
from khtui.verify.change.files import ChangedFile
from khtui.verify.change.survey import Survey
from khtui.verify.facts import Accounted, Silent
from khtui.verify.plan import configurations
from khtui.verify.plan.builder import Builder
from khtui.verify.plan.making import compared
from khtui.verify.steps import Cell, Configuration, MakeGoals, Once, Plan

# Each of these rules CONFIG_RUST out, or takes long and hides no Rust.
_IN_THE_WAY = ("RANDSTRUCT_FULL", "RANDSTRUCT_PERFORMANCE", "KASAN", "DEBUG_INFO_BTF")
_OPTIONS = dict.fromkeys((*_IN_THE_WAY, "MITIGATION_CALL_DEPTH_TRACKING"), "n") | {"RUST": "y"}
_SPARE_CRATE = "samples/rust/rust_minimal"
_FAULT = """//! A fault that only clippy reports.
const __LOG_PREFIX: &[u8] = b"khtui\\0";
/// It has a needless `return`.
pub fn fault() -> u32 { return 1; }
"""
_MOST_CONFIGURATIONS = 4


def build_it(builder: Builder) -> Plan[None]:
    survey, record = builder.survey, builder.record
    files = [f for f in survey.files.values() if f.path.endswith(".rs") and is_kernel_code(f.path)]
    if not files:
        return
    with record.attempt(Cell("L3", "rustc")):
        record.add(Accounted([file.path for file in files]))
        left = {(file.path, line): when for file in files for line, when in _lines(file).items()}
        start = configurations.everything(survey.target())
        start = replace(start, name=f"{start.name} RUST=y", folder="rust")
        start = replace(start, options={**start.options, **_OPTIONS, "RANDSTRUCT_NONE": "y"})
        values = yield from _build(builder, start, left)
        yield from _test_clippy(builder, start)
        for goal in [each for each in dict.fromkeys(left.values()) if each.value(values) is False][
            :_MOST_CONFIGURATIONS
        ]:
            if goal in left.values() and (fitted := (yield from builder.fit(start, goal))):
                yield from _build(builder, replace(fitted, folder="rust-fitted"), left)
        for path in sorted({path for path, _ in left}) if not builder.stopped else ():
            line = min(line for each, line in left if each == path)
            when = left[path, line]
            why = phrase("no crate that was built holds it")
            why = phrase("it needs {0}", when) if when.value(values) is not True else why
            record.gap("{0}:{1} was not compiled: {2}", path, line, why)


def _build(
    builder: Builder, configuration: Configuration, left: dict[tuple[str, int], Condition]
) -> Plan[dict[str, str]]:
    """Build the crates of the lines that are `left`, and take out those that rustc read."""
    survey, cell = builder.survey, Cell("L3", "rustc", configuration.name)
    values = yield from configurations.values_of(survey, configuration)
    paths = sorted({path for path, _ in left})
    roots = {root for path in paths for root in _crates_of(survey, path)}
    objects = builder.compiles.objects_of(configuration, survey.tree, values, roots)
    step = MakeGoals(
        cell, configuration, survey.tree, ["CLIPPY=1", "prepare", *objects.values()], paths
    )
    made, examined = yield from compared(survey, step, paths[0])
    builder.compiles.broken |= bool(builder.record.add(examined)) and not made.reading.finished
    for (path, line), when in list(left.items()) if made.reading.finished else ():
        is_gone = not survey.files[path].after
        if (path in made.opened or is_gone) and when.value(values) is True:
            del left[path, line]
    return values


def _lines(file: ChangedFile) -> dict[int, Condition]:
    """The changed lines, and the one after each deletion, each with its `cfg`."""
    if not file.after:
        return {0: ALWAYS}
    source = ParsedRust(file.new_text.encode())
    rows = list(re.finditer(rb"(?m)^[ \t]*(.*)", source.code))
    touched = {n for hunk in file.hunks for n in hunk.added or [hunk.added.start]}
    with_code = [n for n in sorted(touched) if 0 < n <= len(rows) and rows[n - 1][1].strip()]
    found = {
        n: all_of(map(rust_condition, source.conditions(rows[n - 1].start(1)))) for n in with_code
    }
    return found or {1: ALWAYS}


def _crates_of(survey: Survey, path: str) -> list[str]:
    """The crate roots that may hold the file. `prepare` makes those in rust/, which drivers use."""
    if path.startswith("rust/"):
        return _users_of_the_kernel_crate(survey)
    if survey.ways(path):
        return [path]
    kbuild = survey.kbuild(survey.target().srcarch)
    for folder in folders_above(path)[:-1]:
        stems = (built.stem for built in kbuild.built_from(folder))
        if roots := [f"{stem}.rs" for stem in stems if survey.text(f"{stem}.rs")]:
            return roots
    return []


def _users_of_the_kernel_crate(survey: Survey) -> list[str]:
    """Every other crate, since a changed abstraction may break any of them."""
    others = survey.search(["-l", "-g*.rs", "-g!/rust", "-g!/scripts", "-g!/tools"], r"\bkernel::")
    return [each for each in others if survey.ways(each)]


def _test_clippy(builder: Builder, configuration: Configuration) -> Plan[None]:
    survey, cell = builder.survey, Cell("L3", "rustc", configuration.name)

    def silent() -> Plan[list[str]]:
        tree = survey.with_files(survey.tree, {f"{_SPARE_CRATE}.rs": _FAULT})
        made = yield from MakeGoals(cell, configuration, tree, ["CLIPPY=1", f"{_SPARE_CRATE}.o"])
        return [] if any("return" in each.message for each in made.reading.findings) else ["rustc"]

    if not builder.stopped:
        for tool in (yield from Once((cell, survey.machinery), silent())):
            builder.record.add(Silent(tool))
