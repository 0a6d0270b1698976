"""Exporting changed user-space headers, and compiling each alone as usr/include/Makefile does."""

import re

from msgspec.structs import replace

from khtui.kernel.arch import arch_of, current_arch, target_for
from khtui.verify.change.survey import Survey
from khtui.verify.checkers.checker import Checker, file_by_file
from khtui.verify.findings import is_error, parse_diagnostics
from khtui.verify.host.bench import Bench
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.report import Finding
from khtui.verify.steps import Cell, Configuration, Examine, Reading

_EXPORTED = re.compile(r"(?:arch/[^/]+/)?include/uapi/([\w/.+-]+)\.h")
_FOLDER = "usr/include"
# What headers_install.sh and headers_check.pl refuse.
_REFUSAL = re.compile(r"^error: (\S+): (.*)|^(\S+):\d+: (included file .* is not exported)", re.M)


def _subjects(survey: Survey) -> list[str]:
    # Without a compiler for its architecture, a header's lines are listed as not compiled.
    paths = (file.path for file in survey.present(".h"))
    return [path for path in paths if _EXPORTED.fullmatch(path) and survey.target_of(path)]


def _read(bench: Bench, step: Examine, path: str) -> Reading:
    target = target_for(arch_of(path) or current_arch(bench.call.environ), bench.call.environ)
    assert target
    exported = _EXPORTED.sub(rf"{_FOLDER}/\1.h", path)
    with bench.objects(Configuration("headers", target, "headers")) as objects:
        done = objects.make(step.tree, ["headers"], unlogged=["-s", "-k"])
        # Some are exported only by the architectures that have their other half.
        if (objects.path / exported).exists() and not done.status:
            (test := objects.path / f"{exported[:-2]}.hdrtest").unlink(missing_ok=True)
            # No target tests one header, so the recipe of `headers` is pointed at that Makefile.
            recipe = f"hdr-inst=$(build)={_FOLDER} {test.relative_to(objects.path)} unused"
            done = objects.make(step.tree, ["headers"], unlogged=["-s", "-k", recipe])
    output = done.output.replace(f"{bench.checkout.path}/", "")
    found = [
        Finding("L3", "headers", a or c, 0, f"error: {b or d}")
        for a, b, c, d in _REFUSAL.findall(output)
    ]
    found += parse_diagnostics(_REFUSAL.sub("", output), [objects.path], "headers")
    if done.status and not any(map(is_error, found)):
        raise Trouble("`make headers` failed: {0}", last_words(output))
    found = [replace(each, path=path) if each.path == exported else each for each in found]
    return Reading(not done.status, found)


HEADERS = Checker(
    Cell("L3", "headers"),
    _subjects,
    file_by_file(_read),
    lambda bench: bench.used("cc"),
    {"include/uapi/linux/khtui_fault.h": "extern u32 fault;\n"},
)
