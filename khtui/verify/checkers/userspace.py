"""Compiling changed C files that are not kernel code: tools, selftests and host programs (L3).

Their own builds are whole projects, so each file is compiled alone, with the include folders that
such programs share. One that needs more than that is left as not compiled.
"""

import posixpath
from pathlib import Path

from khtui.kernel.arch import host_arch
from khtui.verify.change.coverage import Coverage
from khtui.verify.change.files import ChangedFile
from khtui.verify.change.preprocessed import Preprocessed
from khtui.verify.context import Verification
from khtui.verify.findings import is_error, new_findings, parse_diagnostics
from khtui.verify.host.programs import require
from khtui.verify.report import Finding

_NAME = "user space"


def run(verification: Verification, coverage: Coverage, files: list[ChangedFile]) -> set[str]:
    """Returns the files that were compiled."""
    compiled: set[str] = set()
    with verification.check("L3", "cc", _NAME) as check:
        require(verification.call, "cc")
        outcomes = verification.each(lambda file: _compare(verification, coverage, file), files)
        for file, findings in zip(files, outcomes, strict=True):
            if findings is not None:
                compiled.add(file.path)
                verification.found(check, findings)
        if compiled:
            verification.note("User-space files were compiled alone, not by their own Makefiles.")
        else:
            verification.drop(check)
    return compiled


def _compare(
    verification: Verification, coverage: Coverage, file: ChangedFile
) -> list[Finding] | None:
    """The new findings; None when the file does not compile this way, before or after."""
    for flags in _flag_sets(file.path):
        after = _compile(verification, verification.tree, file.path, flags)
        before = []
        if after and file.before:
            before = _compile(verification, verification.base, file.old_path, flags)
        if any(map(is_error, before if file.before else after)):
            continue
        with verification.checkout.showing(verification.tree) as source:
            done = verification.run(["cc", "-E", "-dD", "-w", *flags, f"./{file.path}"], source)
            coverage.strike(coverage.held_by(Preprocessed(done.output, source, {})))
        new = new_findings(before, after, verification.files)
        return [each for each in new if each.path in verification.files or is_error(each)]
    return None


def _flag_sets(path: str) -> list[list[str]]:
    """With the system's own headers, then with those of tools/include before them."""
    folders = [str(folder) for folder in Path(path).parents][:-2] or [posixpath.dirname(path)]
    near = [f"{folder}/{name}" for folder in folders for name in ("include", "util/include")]
    quoted = [f"-iquote{folder}" for above in folders for folder in (above, f"{above}/util")]
    arch = f"tools/arch/{host_arch()}/include"
    shared = ("tools/include", "tools/include/uapi", arch, "tools/lib")
    plain = [*quoted, *(f"-I{folder}" for folder in (*near, "scripts/include"))]
    with_tools = [*plain, *(f"-I{folder}" for folder in (*shared, "tools/lib/perf/include"))]
    return [plain, with_tools, [*with_tools, f"-I{arch}/uapi", "-D_GNU_SOURCE="]]


def _compile(verification: Verification, tree: str, path: str, flags: list[str]) -> list[Finding]:
    command = ["cc", "-O2", "-Wall", "-Werror=implicit-function-declaration", *flags]
    with verification.checkout.showing(tree) as source:
        done = verification.run([*command, "-S", "-o", "/dev/null", f"./{path}"], source)
    verification.call.log(done.output)
    found = parse_diagnostics(done.output, [], "cc", _NAME)
    if done.status and not any(map(is_error, found)):
        found.append(Finding("L3", "cc", path, 0, "error: cc failed", configuration=_NAME))
    return found
