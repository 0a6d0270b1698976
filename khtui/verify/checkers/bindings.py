"""Changed device tree bindings (L3), with the tools of `make dt_binding_check`."""

import posixpath
import re
import tempfile
from pathlib import Path

from khtui.core.phrases import phrase
from khtui.verify.change.survey import Survey
from khtui.verify.checkers import devicetree
from khtui.verify.checkers.checker import Checker, Sampled, beside
from khtui.verify.checkers.dt_schemas import FOLDER, messages_in, processed, validated
from khtui.verify.findings import parse_diagnostics
from khtui.verify.host.bench import Bench
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.host.tools import Tool, identify, with_judges_of_base
from khtui.verify.report import Finding
from khtui.verify.steps import Cell, Examine, Reading

_STYLE = "scripts/dtc/dt-check-style"
_DTC_FLAGS = re.compile(r"^override DTC_FLAGS :=((?:.*\\\n)*.*)", re.M)
_PLACED = re.compile(r"(?:\./)?(\S+\.yaml):(?:(\d+):(?:\d+:)?)? *(.*)")
_COMPATIBLE = re.compile(r"(?m)^\s*(?:- )?(?:const: )?([a-z][\w-]*,[\w,.+-]+)\s*(?:#.*)?$")
_MOST_USERS = 12


def changed_bindings(survey: Survey) -> list[str]:
    return [path for path in survey.files if _is_a_binding(path)]


def compatibles_in(binding: str) -> set[str]:
    return set(_COMPATIBLE.findall(binding))


def compatibles_of(survey: Survey, path: str) -> str:
    """A pattern for the strings that a binding may document, before the change or after it."""
    file = survey.files[path]
    names = sorted(compatibles_in(file.old_text + file.new_text))
    return f'"({"|".join(map(re.escape, names))})"' if names else ""


def _is_a_binding(path: str) -> bool:
    return path.startswith(f"{FOLDER}/") and path.endswith(".yaml")


def _subjects(survey: Survey) -> Sampled:
    """The changed ones, and some that refer to them or use them in an example."""
    own, users = changed_bindings(survey), set[str]()
    for path in own if not survey.listing else ():
        name = re.escape(posixpath.basename(survey.old_path(path)))
        pattern = "|".join(filter(None, [rf"ref:.*\b{name}", compatibles_of(survey, path)]))
        users.update(survey.search(["-l", "-g*.yaml"], pattern, [FOLDER]))
    present = [path for path in own if survey.files[path].after]
    kind = phrase("other bindings that use a changed one")
    return beside(present, users, _MOST_USERS, "dt_binding_check", kind)


def _read(bench: Bench, step: Examine) -> dict[str, Reading]:
    tree = with_judges_of_base(bench, step.tree, _STYLE, f"{FOLDER}/.yamllint")
    readings = {path: Reading(True) for path in step.paths}

    def note(tool: str, output: str) -> None:
        bench.call.log(output)
        for message in messages_in(output):
            placed = _PLACED.fullmatch(message)
            for path, reading in readings.items():
                if placed and placed[1] == path:
                    reading.findings.append(
                        Finding("L3", tool, path, int(placed[2] or 0), placed[3])
                    )
                elif not placed and f"/schemas{path.removeprefix(FOLDER)}" in message:  # by its $id
                    reading.findings.append(Finding("L3", tool, path, 0, message))

    with bench.checkout.showing(tree) as source:
        schema, lint = Tool(bench, "dt-doc-validate"), Tool(bench, "yamllint")
        runs: dict[str, tuple[Tool, list[str | Path]]] = {
            "dt-doc-validate": (schema, [schema.path, "-n", "-u", source / FOLDER]),
            "yamllint": (lint, [lint.path, "-f", "parsable", "-c", f"{FOLDER}/.yamllint"]),
        }
        if (source / _STYLE).exists():
            runs["dt-check-style"] = schema, [schema.python, _STYLE]

        def run(name: str) -> None:
            if name not in runs:
                _check_examples(bench, tree, source, readings)
                note("dt-mk-schema", processed(bench, tree)[1])
                return
            done = runs[name][0].run([*runs[name][1], *(f"./{p}" for p in step.paths)], source)
            if "Traceback (most recent call last)" in done.output:
                bench.call.log(done.output)
                crashes.append(
                    Trouble("{0} broke off: {1}", name, done.output.strip().split("\n")[-1])
                )
            note(name, done.output.replace(f"{source}/./", "").replace(f"{source}/", ""))

        crashes: list[Trouble] = []
        bench.each(run, ["the examples", *runs])
    if crashes and not any(each.findings for each in readings.values()):
        raise crashes[0]
    for reading in readings.values():
        reading.finished = not crashes
    return readings


def _check_examples(bench: Bench, tree: str, source: Path, readings: dict[str, Reading]) -> None:
    extract = Tool(bench, "dt-extract-example")
    flags = _DTC_FLAGS.search((bench.git.read_at(bench.base, f"{FOLDER}/Makefile") or b"").decode())
    paths = [p for p in readings if re.search(rb"(?m)^examples:", (source / p).read_bytes())]
    with tempfile.TemporaryDirectory(dir=source.parent) as name:
        scratch = Path(name)

        def add(path: str, tool: str, message: str) -> None:
            line = (source / path).read_text(errors="replace").partition("\nexamples:")[0].count(
                "\n"
            ) + 2
            readings[path].findings.append(
                Finding("L3", tool, path, line, f"its example: {message}")
            )

        def build(number: int) -> None:
            path, example = paths[number], scratch / f"{number}.example.dts"
            done = extract.run([extract.path, source / path], source)
            if not done.status:
                example.write_text(done.output)
                options = flags[1].replace("\\", "").split() if flags else []
                done = devicetree.compile_blob(
                    bench, source, example, example.with_suffix(".dtb"), options
                )
            found = [f.message for f in parse_diagnostics(done.output, [], "dtc") if f.path]
            for message in found or [f"error: {last_words(done.output)}"] * bool(done.status):
                add(path, "dtc", message)

        bench.each(build, range(len(paths)))
        blobs = {f"{n}.example.dtb": path for n, path in enumerate(paths)}
        made = [blob for blob in blobs if (scratch / blob).exists()]
        for blob, messages in validated(bench, tree, scratch, made).items():
            for message in messages:
                add(blobs[blob], "dt-validate", message)


def _identify(bench: Bench) -> None:
    identify(bench, "dt-validate", "yamllint")
    devicetree.identify_dtc(bench)


BINDINGS = Checker(
    Cell("L3", "dt_binding_check"),
    _subjects,
    _read,
    _identify,
    {
        f"{FOLDER}/khtui,fault.yaml": (
            "# SPDX-License-Identifier: GPL-2.0\n%YAML 1.2\n---\n"
            "$id: http://devicetree.org/schemas/khtui,fault.yaml#\n"
            "$schema: http://devicetree.org/meta-schemas/core.yaml#\ntitle: No maintainers\n"
        )
    },
    answers_for=changed_bindings,
    is_optional=True,
)
