"""Building a module's own repository against a kernel, with `M=`."""

import os
import posixpath
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from khtui.core.sandbox import Sandbox
from khtui.kernel.kconfig import read_config
from khtui.kernel.outside import BuiltKernel, module_folder, named_kernels
from khtui.verify.checkers.checker import WHOLE, Checker
from khtui.verify.checkers.plain import copy_of
from khtui.verify.findings import reading_of
from khtui.verify.host.bench import Bench
from khtui.verify.host.object_tree import SPARSE, command_in, without_werror
from khtui.verify.host.programs import require_sound
from khtui.verify.marks import marks_seen
from khtui.verify.steps import Cell, Examine, Reading

_SECONDS = 3600
_FAULT = '#include <linux/module.h>\nMODULE_LICENSE("GPL");\nint *khtui_fault(void) { return 0; }\n'


def for_kernel(checker: Checker, name: str, folder: str) -> Checker:
    """The checker as it runs against one kernel. Its known fault stands in for the module."""
    fault, kbuild = (posixpath.join(folder, each) for each in ("khtui_fault.c", "Kbuild"))
    return replace(
        checker,
        cell=checker.cell._replace(configuration=name),
        known_fault={fault: _FAULT},
        beside_fault={kbuild: "obj-m := khtui_fault.o\n"},
    )


def _build(bench: Bench, step: Examine) -> dict[str, Reading]:
    call, kernel = bench.call, named_kernels(bench.call)[step.cell.configuration]
    values = read_config((kernel.folder / "include/config/auto.conf").read_text(errors="replace"))
    readable, wants_sparse = [kernel.folder, kernel.source], step.cell.level == "L2"
    with copy_of(bench, step.tree) as copy:
        folder = copy / (module_folder(bench.git, step.tree) or "")
        command = [
            "make",
            "-k",
            f"-j{call.project.jobs.cpus}",
            "-Otarget",
            "-C",
            str(kernel.folder),
        ]
        command += [f"M={folder}", "W=1", *without_werror(values)]
        command += ["LLVM=1"] * ("CC_IS_CLANG" in values and not call.environ.get("LLVM"))
        command += ["CONFIG_DEBUG_INFO_BTF_MODULES=", "modules"]
        analysed = copy.with_name("sparsed")
        if wants_sparse:
            command += ["C=2", f"CHECK=sh {shutil.copyfile(SPARSE, copy.with_name('sparse.sh'))}"]
        call.log(f"$ make -C {kernel.folder} M=. W=1 modules\n")
        done = call.run(
            command,
            cwd=copy,
            sandbox=Sandbox(readable, [copy.parent]),
            env={"KHTUI_SPARSED": str(analysed)},
            cpus=call.project.jobs.cpus,
            timeout=_SECONDS,
            on_output=lambda text: call.log(text.replace(f"{copy}/", "")),
        )
        require_sound("make", done)
        reading = reading_of(done.status, done.output.replace(f"{copy}/", ""), step.cell.tool)
        reading.findings = [
            msgspec.structs.replace(each, path=_placed(copy, folder, each.path))
            for each in reading.findings
            if each.level == step.cell.level
        ]
        compiled = dict(_commands(kernel, folder))
        reading.finished &= any(folder.rglob("*.ko"))
        if wants_sparse:
            read = analysed.read_text().split("\n") if analysed.exists() else []
            reading.finished = bool(compiled) and compiled.keys() <= {*read}
        for file, words in compiled.items() if step.probes and not done.status else ():
            assert step.probes
            seen = marks_seen(bench, step.probes, copy, words, file, copy, readable)
            reading.seen.as_code |= seen.as_code | seen.quoted
    return dict.fromkeys(step.paths, reading)


def _commands(kernel: BuiltKernel, folder: Path) -> Iterator[tuple[str, list[str]]]:
    """Since Linux 6.13, Kbuild works in the module's folder, and names its files from there."""
    for record in sorted(folder.rglob(".*.o.cmd")):
        if found := command_in(record.read_bytes()):
            words, name = found
            cwd, file = kernel.folder if name.startswith("/") else folder, folder / name
            if file.is_relative_to(folder) and name.endswith(".c") and not name.endswith(".mod.c"):
                yield str(file), ["env", "-C", str(cwd), *words]


def _placed(copy: Path, folder: Path, path: str) -> str:
    if not path:
        path = "Kbuild" if (folder / "Kbuild").exists() else "Makefile"
    is_own = not path.startswith("/") and (folder / path).is_file()
    return os.path.relpath(folder / path, copy) if is_own else path


KBUILD = Checker(
    Cell("L3", "kbuild"),
    lambda _: [WHOLE],
    _build,
    lambda b: b.used("cc", "make"),
    proves_lines=True,
)
SPARSE_ON_IT = Checker(Cell("L2", "sparse"), lambda _: [WHOLE], _build, lambda b: b.used("sparse"))
