"""Boards against their bindings, overlays against their bases, and new compatibles in C (L3)."""

import posixpath
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from khtui.core.phrases import phrase
from khtui.core.text import decode
from khtui.kernel.kbuild_syntax import assignments
from khtui.kernel.paths import is_kernel_code, is_makefile
from khtui.verify.change.survey import Survey
from khtui.verify.checkers import devicetree
from khtui.verify.checkers.bindings import changed_bindings, compatibles_in, compatibles_of
from khtui.verify.checkers.checker import Checker, Sampled, beside, file_by_file, sample
from khtui.verify.checkers.dt_schemas import FOLDER, identify_dtschema, processed, validated
from khtui.verify.host.bench import Bench
from khtui.verify.host.programs import Missing, Trouble, last_words
from khtui.verify.host.tools import Tool
from khtui.verify.report import Finding
from khtui.verify.steps import Cell, Examine, Reading

_MOST_BOARDS = 24
_MOST_FOR_A_BINDING = 6
_IN_C = re.compile(
    r'(?:\.compatible\s*=|\b\w*(?:OF|IRQCHIP)_(?:DECLARE|MATCH)\w*\([^"]*?)\s*"([^"\s]+)"'
)
_VALUE = re.compile(
    r"\[\[[\d, \[\]]*\]\]|\[\d[\d, ]*\]|\{'.*\}(?= (?:is|should) )"
    r"""|\bb(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
)
_FAULTY = '/dts-v1/;\n/ {\n\tmodel = <1>;\n\tcompatible = "khtui,fault";\n};\n'
_FAULTY_OVERLAY = '/dts-v1/;\n/plugin/;\n&khtui_nowhere {\n\tstatus = "okay";\n};\n'


def compositions(makefile: str, folder: str) -> Iterator[list[str]]:
    """Each base with the overlays that the Makefile applies to it, as their source files."""
    parts: dict[str, list[str]] = {}
    for _, found in assignments(makefile):
        if found["variable"].endswith("-dtbs"):
            parts.setdefault(found["variable"][:-5], []).extend(found["value"].split())

    def sources(names: list[str], depth: int) -> Iterator[str]:
        for stem, _, ending in (name.rpartition(".") for name in names):
            if ending == "dtb" and stem in parts and depth < len(parts):
                yield from sources(parts[stem], depth + 1)
            else:
                yield posixpath.normpath(f"{folder}/{stem}.{'dts' if ending == 'dtb' else 'dtso'}")

    return (list(sources(names, 0)) for names in parts.values())


def _stacks(source: Path, path: str) -> list[list[str]]:
    """The compositions that hold this board or overlay, if all their parts are there."""
    makefile = source / (folder := posixpath.dirname(path)) / "Makefile"
    every = compositions(makefile.read_text(errors="replace"), folder) if makefile.is_file() else ()
    return [each for each in every if path in each and all((source / p).is_file() for p in each)]


def _built(bench: Bench, source: Path, stack: list[str], blob: Path) -> str:
    """Make one blob of a board and its overlays. Returns why they do not fit, if they do not."""
    parts = [blob.with_suffix(f".{number}") for number in range(len(stack))]
    for path, part in zip(stack, parts, strict=True):
        flags = ["-q", *["-@"] * (len(stack) > 1)]
        if devicetree.compile_blob(bench, source, source / path, part, flags).status:
            return ""  # the dtc check says why
    if len(stack) == 1:
        parts[0].rename(blob)
        return ""
    if not (tool := devicetree.programs(bench) / "fdtoverlay").exists():
        raise Missing("The base has no {0}.", "scripts/dtc/fdtoverlay.c")
    done = bench.run([tool, "-o", blob, "-i", *parts], blob.parent, [tool], writes=True)
    said = re.sub(
        r"'?\S*\.(\d+)'?", lambda m: stack[min(int(m[1]), len(stack) - 1)], last_words(done.output)
    )
    return said * bool(done.status)


def _overlay_subjects(survey: Survey) -> list[str]:
    changed = set(devicetree.affected_boards(survey))
    found = {path for path in changed if path.endswith(".dtso") and "/boot/dts/" in path}
    makefiles = {path for path in survey.files if is_makefile(path) and "/boot/dts/" in path}
    for folder in {posixpath.dirname(path) for path in (*changed, *makefiles)}:
        makefile = f"{folder}/Makefile"
        old = list(compositions(survey.text(makefile, survey.base), folder))
        for stack in compositions(survey.text(makefile), folder):
            if changed.intersection(stack) or stack not in old:
                found.update(path for path in stack[-1:] if survey.text(path))
    return sorted(found)


def _apply(bench: Bench, step: Examine, path: str) -> Reading:
    with (
        bench.checkout.showing(step.tree) as source,
        tempfile.TemporaryDirectory(dir=source.parent) as scratch,
    ):
        if not (stacks := _stacks(source, path)):
            message = phrase("warning: no Makefile line applies this overlay to a base")
            return Reading(True, [Finding("L3", "fdtoverlay", path, 0, message, fails=False)])
        errors = {
            s[0]: _built(bench, source, s, Path(scratch, f"{n}.dtb")) for n, s in enumerate(stacks)
        }
    found = (
        Finding("L3", "fdtoverlay", path, 0, f"error: on {b}: {why}")
        for b, why in errors.items()
        if why
    )
    return Reading(True, list(found))


def _board_subjects(survey: Survey) -> Sampled:
    boards = [path for path in devicetree.affected_boards(survey) if "/boot/dts/" in path]
    own = [path for path in boards if path in survey.files]
    users, orphans = set[str](), set[str]()
    for path in changed_bindings(survey) if not survey.listing else ():
        # A new binding has only old boards' faults to find, and those are not this patch's.
        if survey.files[path].before and (pattern := compatibles_of(survey, path)):
            users.update(survey.search(["-l", "-g*.dts", "-g*.dtsi"], pattern, ["arch"]))
        if lost := compatibles_in(survey.files[path].old_text) - compatibles_in(
            survey.files[path].new_text
        ):
            pattern = "|".join(f'"{re.escape(each)}"' for each in lost)
            orphans.update(survey.search(["-l", "-g*.dts", "-g*.dtsi"], pattern, ["arch"]))
    kind = phrase("other boards that include a changed file")
    paths, notes = beside(own, {*boards}, _MOST_BOARDS, "dtbs_check", kind)
    naming = [*sample(orphans, _MOST_FOR_A_BINDING), *sample(users, _MOST_FOR_A_BINDING)]
    theirs = {path: devicetree.boards_with(survey, path) for path in naming}
    paths = list(dict.fromkeys([*paths, *(each[0] for each in theirs.values() if each)]))
    if users - theirs.keys() or not all({*each} <= {*paths} for each in theirs.values()):
        notes.append(
            phrase(
                "dtbs_check read a sample: one board each for {0} of the {1} device tree files "
                "that use a changed binding.",
                len(theirs),
                len(users | orphans),
            )
        )
    return Sampled(paths, notes)


def _validate(bench: Bench, step: Examine) -> dict[str, Reading]:
    changed = bench.git.changed_paths(step.against, step.tree)
    # Where only bindings changed, no other can have anything new to say.
    is_of_bindings = not any("/dts/" in path or "dt-bindings/" in path for path in changed)
    only = [p for p in changed if p.startswith(FOLDER) and p.endswith(".yaml")] * is_of_bindings
    for path in only:  # only all of them can say that none matches a node any longer
        old, new = (decode(bench.git.read_at(t, path) or b"") for t in (bench.base, bench.tree))
        only = [] if compatibles_in(old) - compatibles_in(new) else only
    readings = {path: Reading(True) for path in step.paths}
    with (
        bench.checkout.showing(step.tree) as source,
        tempfile.TemporaryDirectory(dir=source.parent) as name,
    ):
        stacks = [
            (path, stack)
            for path in step.paths
            for stack in ([[path]] if path.endswith(".dts") else _stacks(source, path))
        ]
        new_ones = [each for each in stacks if not bench.git.blob_at(bench.base, each[0])]
        stacks += [
            (f"/{path}", _inherited(bench, source, stack, Path(name))) for path, stack in new_ones
        ]
        blobs = {f"{number}.dtb": pair for number, pair in enumerate(stacks)}
        bench.each(lambda blob: _built(bench, source, blobs[blob][1], Path(name, blob)), blobs)
        made = [blob for blob in blobs if Path(name, blob).exists()]
        said: dict[str, list[str]] = {path: [] for path, _ in stacks}
        for blob, messages in validated(bench, step.tree, Path(name), made, only).items():
            said[blobs[blob][0]] += map(_steady, messages)
    for path, reading in readings.items():
        own = (each for each in said.get(path, []) if each not in said.get(f"/{path}", []))
        reading.findings = [Finding("L3", "dt-validate", path, 0, each) for each in own]
        reading.finished = all(blob in made for blob in blobs if blobs[blob][0] == path)
    return readings


def _inherited(bench: Bench, source: Path, stack: list[str], scratch: Path) -> list[str]:
    """What a new board or overlay stands on, whose old faults are not its own."""
    if old := [path for path in stack if bench.git.blob_at(bench.base, path)]:
        return old
    folder, text = posixpath.dirname(stack[0]), (source / stack[0]).read_text(errors="replace")
    named = (posixpath.normpath(f"{folder}/{n}") for n in re.findall(r'(?m)^#include "(.*)"', text))
    lines = [
        f'#include "{source}/{path}"\n' for path in named if bench.git.blob_at(bench.base, path)
    ]
    bare = scratch / f"{bench.key(stack[0])}.dts"
    bare.write_text("/dts-v1/;\n" + "".join(lines))
    return [str(bare)]


def _steady(message: str) -> str:
    """Without the values that it quotes, where phandles are numbered anew by any edit."""
    shorter = re.sub(_VALUE, "[…]", message)
    return re.sub(
        r"\(('.*') (was|were) unexpected\)",
        lambda m: f"({', '.join(sorted(m[1].split(', ')))} {m[2]} unexpected)",
        shorter,
    )


def _with_new_compatibles(survey: Survey) -> list[str]:
    files = (file for file in survey.present(".c") if is_kernel_code(file.path))
    return [
        f.path for f in files if set(_IN_C.findall(f.new_text)) - set(_IN_C.findall(f.old_text))
    ]


def _undocumented(bench: Bench, step: Examine, path: str) -> Reading:
    text = (bench.git.read_at(step.tree, path) or b"").decode(errors="replace")
    lines = {found[1]: text.count("\n", 0, found.start(1)) + 1 for found in _IN_C.finditer(text)}
    tool, (schemas, _) = Tool(bench, "dt-check-compatible"), processed(bench, step.tree)
    asked = [tool.path, "-v", "-s", schemas, "--", *lines, last := "khtui,end-of-input"]
    done = tool.run(asked, schemas.parent)
    if last not in (unknown := done.output.split("\n")):
        raise Trouble("dt-check-compatible failed: {0}", last_words(done.output))
    found = []
    with bench.checkout.showing(step.tree) as source:
        for name in (each for each in unknown if each in lines):
            in_prose = ["grep", "-rqwF", "--include=*.txt", "-e", name, FOLDER]
            if bench.run(in_prose, source).status:
                message = phrase('error: no binding documents the compatible "{0}"', name)
                found.append(Finding("L3", "dt-check-compatible", path, lines[name], message))
    return Reading(True, found)


def _identify_both(bench: Bench) -> None:
    identify_dtschema(bench)
    devicetree.identify_dtc(bench)


OVERLAYS = Checker(
    Cell("L3", "fdtoverlay"),
    _overlay_subjects,
    file_by_file(_apply),
    devicetree.identify_dtc,
    {"drivers/of/khtui/fault.dtso": _FAULTY_OVERLAY},
    beside_fault={
        "drivers/of/khtui/base.dts": "/dts-v1/;\n/ {\n};\n",
        "drivers/of/khtui/Makefile": "both-dtbs := base.dtb fault.dtbo\n",
    },
    is_optional=True,
)
BOARDS = Checker(
    Cell("L3", "dtbs_check"),
    _board_subjects,
    _validate,
    _identify_both,
    {"arch/arm64/boot/dts/khtui_fault.dts": _FAULTY},
    is_optional=True,
)
COMPATIBLES = Checker(
    Cell("L3", "dt-check-compatible"),
    _with_new_compatibles,
    file_by_file(_undocumented),
    identify_dtschema,
    {"lib/khtui_fault.c": 'struct of_device_id id = { .compatible = "khtui,fault" };\n'},
    is_optional=True,
)
