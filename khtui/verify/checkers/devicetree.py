"""Compiling changed device trees (L3), which needs no cross compiler."""

import posixpath
import re
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from khtui.kernel.arch import Target, host_arch
from khtui.kernel.paths import is_device_tree
from khtui.verify.change.survey import Survey
from khtui.verify.checkers.checker import Checker, file_by_file
from khtui.verify.findings import is_error, parse_diagnostics
from khtui.verify.host.bench import Bench
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.marks import marks_seen
from khtui.verify.report import Finding
from khtui.verify.steps import Cell, Configuration, Examine, Reading

BINDINGS = "include/dt-bindings/"
_PREFIXES = "scripts/dtc/include-prefixes"
# As scripts/Makefile.dtbs does it under W=1.
_PREPROCESS = f"cc -E -nostdinc -I {_PREFIXES} -undef -D__DTS__ -x assembler-with-cpp"
_COMPILE = (
    f'{_PREPROCESS} -o /tmp/$$.dts "$2" && '
    f'"$1" -O dtb -o /dev/null -b 0 -i "$(dirname "$2")" -i {_PREFIXES} -Wno-unique_unit_address '
    "-Wunique_unit_address_if_enabled /tmp/$$.dts; status=$?; rm -f /tmp/$$.dts; exit $status"
)


def boards_with(survey: Survey, path: str) -> list[str]:
    """Return the .dts and .dtso files that are, or include, this file."""
    found, fresh = {path}, {path, survey.old_path(path)}
    while fresh:
        names = "|".join(re.escape(posixpath.basename(each)) for each in fresh)
        options, pattern = ["-l", "-g*.dts", "-g*.dts[io]"], rf'include.*["</]({names})[">]'
        fresh = set(survey.search(options, pattern, ["arch", "drivers"])) - found
        found |= fresh
    return sorted(each for each in found if each.endswith((".dts", ".dtso")) and survey.text(each))


def _subjects(survey: Survey) -> list[str]:
    changed = (path for path in survey.files if is_device_tree(path) or path.startswith(BINDINGS))
    return sorted({board for path in changed for board in boards_with(survey, path)})


def _read(bench: Bench, step: Examine) -> dict[str, Reading]:
    configuration = Configuration("allnoconfig", Target(host_arch()), "dtc", "allnoconfig")
    with bench.objects(configuration) as objects:
        objects.values(bench.base, configuration)
        done = objects.make(bench.base, ["scripts_dtc"], unlogged=["CONFIG_DTC=y"])
        if done.status:
            raise Trouble("dtc could not be built: {0}", last_words(done.output))
        return file_by_file(partial(_compile, objects.path / "scripts/dtc/dtc"))(bench, step)


def _compile(dtc: Path, bench: Bench, step: Examine, path: str) -> Reading:
    with bench.checkout.showing(step.tree) as source:
        done = bench.run(["sh", "-c", _COMPILE, "sh", dtc, f"./{path}"], source, [dtc])
        reading = Reading(not done.status)
        for each in parse_diagnostics(done.output, [], "dtc"):
            if each.path:  # the rest only says that it gives up
                file = str((source / each.path).resolve()).removeprefix(f"{source.resolve()}/")
                message = re.sub("^Error", "error", each.message)
                reading.findings.append(replace(each, path=file, message=message))
        # A binding's macro may have device trees as its only users.
        if step.probes and any(each.startswith(BINDINGS) for each in step.probes.paths):
            command = _PREPROCESS.replace("-I", "-I include -I").split()
            reading.seen = marks_seen(bench, step.probes, source, command, path, source)
    bench.call.log(done.output)
    if done.status and not any(map(is_error, reading.findings)):
        reading.findings.append(Finding("L3", "dtc", path, 0, f"error: {last_words(done.output)}"))
    return reading


DTC = Checker(
    Cell("L3", "dtc"),
    _subjects,
    _read,
    lambda bench: bench.used_from_tree("dtc", "scripts/dtc"),
    {"drivers/of/khtui_fault.dts": "/dts-v1/;\n/ {\n\tnode@1 {\n\t};\n};\n"},
    proves_lines=True,
)
