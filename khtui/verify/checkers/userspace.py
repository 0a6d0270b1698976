"""Compiling changed C files that are not kernel code: tools, selftests and host programs (L3).

Their own builds are whole projects, so each file is compiled alone, with the include folders that
such programs share. One that needs more than that is left as not compiled.
"""

import posixpath
import re
from pathlib import Path

from msgspec.structs import replace

from khtui.core.phrases import phrase
from khtui.kernel.arch import host_arch
from khtui.kernel.paths import is_kernel_code
from khtui.verify.change.survey import Survey
from khtui.verify.checkers.checker import Checker, file_by_file
from khtui.verify.findings import is_error, parse_diagnostics
from khtui.verify.host.bench import Bench
from khtui.verify.host.symbol_tables import symbols_in
from khtui.verify.marks import marks_seen
from khtui.verify.steps import Cell, Examine, Reading

FOLDERS = ("tools/", "scripts/", "samples/")
# The object is linked alone, to learn which of its needs the C library meets.
_COMPILE = """out=$(mktemp -d) && trap 'rm -rf "$out"' EXIT && cc "$@" -c -o "$out/o" || exit
echo khtui: tables; cd "$out" && readelf -SsW o || exit
cc -no-pie -Wl,--unresolved-symbols=ignore-all o 2>/dev/null && nm a.out; true"""
_MET = re.compile(r"^(?:\w+ \w | +U (?=\w+@))(\w+)", re.M)
# Before a name, such an error may be for want of a macro that the Makefile defines.
_SYNTAX = re.compile(r"error: expected .*(at end of input|before '(\W+' token|(return|if|for)'))")


def is_user_space(survey: Survey, path: str) -> bool:
    return not is_kernel_code(path) or (path.startswith("samples/") and not survey.ways(path))


def _read(bench: Bench, step: Examine, path: str) -> Reading:
    """Compile one file, with the first set of flags that its older version compiles with."""
    older = bench.base if bench.git.blob_at(bench.base, path) else step.tree
    fitting = (each for each in _flag_sets(path) if _compile(bench, older, path, each).finished)
    if not (flags := next(fitting, None)):
        unread = _compile(bench, step.tree, path, _flag_sets(path)[0]).findings
        cause = [*filter(is_error, unread)][:1]
        is_typo = older != bench.base and all(_SYNTAX.match(each.message) for each in cause)
        return Reading(False, [replace(each, fails=is_typo) for each in cause])
    reading = _compile(bench, step.tree, path, flags)
    if step.probes and reading.finished:
        with bench.checkout.showing(step.tree) as source:
            reading.seen = marks_seen(bench, step.probes, source, ["cc", *flags], path, source)
    return reading


def _flag_sets(path: str) -> list[list[str]]:
    """Return the flags to try in turn: the system's headers, then tools/include's before them."""
    folders = [str(folder) for folder in Path(path).parents][:-2] or [posixpath.dirname(path)]
    near = [f"{folder}/{name}" for folder in folders for name in ("include", "util/include")]
    quoted = [f"-iquote{folder}" for above in folders for folder in (above, f"{above}/util")]
    arch = f"tools/arch/{host_arch()}/include"
    shared = ("tools/include", "tools/include/uapi", arch, "tools/lib")
    plain = [*quoted, *(f"-I{folder}" for folder in (*near, "scripts/include"))]
    with_tools = [*plain, *(f"-I{folder}" for folder in (*shared, "tools/lib/perf/include"))]
    return [plain, with_tools, [*with_tools, f"-I{arch}/uapi", "-D_GNU_SOURCE="]]


def _compile(bench: Bench, tree: str, path: str, flags: list[str]) -> Reading:
    command = ["sh", "-c", _COMPILE, "sh", "-O2", "-Wall", "-Werror=implicit-function-declaration"]
    with bench.checkout.showing(tree) as source:
        done = bench.run([*command, *flags, f"./{path}"], source)
    said, _, tables = done.output.partition("khtui: tables\n")
    bench.call.log(said)
    symbols, met = symbols_in(tables), set(_MET.findall(tables))
    symbols.needs = {name: set() for name in symbols.needs.keys() - met}
    found = parse_diagnostics(said, [], "cc")
    return Reading(False, found) if done.status else Reading(True, found, symbols=symbols)


USER_SPACE = Checker(
    Cell("L3", "cc", phrase("user space, each file alone")),
    lambda survey: [each.path for each in survey.present(".c") if is_user_space(survey, each.path)],
    file_by_file(_read),
    lambda bench: bench.used("cc"),
    {"tools/lib/khtui_fault.c": "static int unused;\n"},
    proves_lines=True,
)
