"""Every checker, and running one."""

from khtui.verify.checkers import (
    bindings,
    boards,
    coccinelle,
    devicetree,
    documents,
    maintainers,
    module,
    plain,
    scripts,
    style,
    uapi,
    userspace,
)
from khtui.verify.checkers.checker import WHOLE
from khtui.verify.host.bench import Bench
from khtui.verify.steps import Examine, Reading

OF_A_KERNEL = (
    coccinelle.COCCINELLE,
    style.CHECKPATCH,
    style.KERNEL_DOC,
    uapi.HEADERS,
    devicetree.DTC,
    userspace.USER_SPACE,
    *(bindings.BINDINGS, boards.BOARDS, boards.OVERLAYS, boards.COMPATIBLES),
    *(documents.SPHINX, documents.REFERENCES, documents.ABI, maintainers.MAINTAINERS),
    *(scripts.SHELLCHECK, scripts.RUFF, scripts.PERL, scripts.RUSTFMT),
)
OF_A_PLAIN_PROJECT = (plain.STYLE, plain.BUILD)
OF_A_MODULE = (style.CHECKPATCH, scripts.SHELLCHECK, scripts.RUFF, scripts.PERL)
FOR_EACH_KERNEL = (module.KBUILD, module.SPARSE_ON_IT)
_BY_CELL = {
    checker.cell: checker for checker in (*OF_A_KERNEL, *OF_A_PLAIN_PROJECT, *FOR_EACH_KERNEL)
}


def examine(bench: Bench, step: Examine) -> dict[str, Reading]:
    checker = _BY_CELL.get(step.cell) or _BY_CELL[step.cell._replace(configuration="")]
    checker.identify(bench)
    if step.tree != bench.base or step.probes or WHOLE in step.paths:
        return checker.read(bench, step)
    inputs = (step.cell, step.tree, step.paths, bench.git.changed_paths(step.tree, step.against))
    return bench.remembered(dict[str, Reading], lambda: checker.read(bench, step), *inputs)
