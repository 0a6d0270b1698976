"""L1 to L3 on a kernel tree: the checks that run no kernel."""

import re
from collections.abc import Callable
from functools import partial

from khtui.kernel.paths import is_kconfig, is_kernel_code, is_makefile
from khtui.verify.builds import plan
from khtui.verify.change.coverage import Coverage, is_c_or_assembly
from khtui.verify.checkers import coccinelle, devicetree, makefiles, style, uapi
from khtui.verify.context import Verification
from khtui.verify.host.base_scripts import is_checker

# These decide how everything is compiled and checked, so no sample of builds can vouch for them.
_MACHINERY = re.compile(
    r"(Makefile|Kbuild)$|scripts/(Makefile|Kbuild\.include|Kconfig\.include|basic/|kconfig/|mod/)"
    r"|arch/[^/]+/Makefile"
)
# Generators turn these into code, or the link reads them.
_BUILD_INPUT = re.compile(
    r"(?!Documentation/|tools/|scripts/).*(\.(tbl|asn1|lds|map|uni|awk|bc|pl|inc|uc)|_shipped)$"
    r"|arch/[^/]+/tools/|scripts/(link-vmlinux|syscall\w*)\.(sh|tbl)$"
)


def run(verification: Verification) -> None:
    levels = set(verification.report.levels)
    compiled = [path for path in verification.files if _is_compiled(path)]
    work: list[Callable[[Verification], None]] = []
    coverage = Coverage(file for file in verification.present("") if is_c_or_assembly(file.path))
    if not verification.listing:
        verification.report.changed_lines = coverage.total
    if "L3" in levels:
        devicetree.run(verification, coverage)
    if levels & {"L2", "L3"} and any(not devicetree.is_device_tree(path) for path in compiled):
        verification.report.not_compiled = coverage.left(lambda *_: "the builds did not run")
        work.append(partial(plan.run, coverage=coverage))
    if "L2" in levels:
        work.append(coccinelle.run)
    if "L1" in levels:
        work.append(style.checkpatch)
    if "L3" in levels:
        work += [style.kernel_doc, uapi.run, *([] if verification.listing else [makefiles.run])]
        _name_the_unchecked(verification, compiled)
    verification.each(lambda check: check(verification), work)


def _is_compiled(path: str) -> bool:
    if is_kconfig(path) or is_makefile(path):
        return is_kernel_code(path)
    return path.endswith((".c", ".h", ".S", *devicetree.SUFFIXES))


def _name_the_unchecked(verification: Verification, compiled: list[str]) -> None:
    verification.report.unchecked = [path for path in verification.files if path not in compiled]
    for path, file in verification.files.items():
        if verification.listing:
            continue
        if is_checker(path):
            verification.note(f"{path} was changed; the base's copy did the checking.")
        elif _MACHINERY.match(path):
            verification.gap(f"{path} governs the whole build, which only a full build can check.")
        elif _BUILD_INPUT.match(path) and path not in compiled:
            verification.gap(f"{path} is an input of the build, which only a full build can check.")
        elif file.after and path.endswith(".rs"):
            verification.gap(f"{path} was not compiled: khtui does not build Rust.")
