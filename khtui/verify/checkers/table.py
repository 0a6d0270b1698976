"""Every checker, and running one."""

from khtui.verify.checkers import coccinelle, devicetree, plain, style, uapi, userspace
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
)
OF_A_PLAIN_PROJECT = (plain.STYLE, plain.BUILD)
_BY_CELL = {checker.cell: checker for checker in (*OF_A_KERNEL, *OF_A_PLAIN_PROJECT)}


def examine(bench: Bench, step: Examine) -> dict[str, Reading]:
    checker = _BY_CELL[step.cell]
    checker.identify(bench)
    if step.tree != bench.base or step.probes or WHOLE in step.paths:
        return checker.read(bench, step)
    inputs = (step.cell, step.tree, step.paths)
    return bench.remembered(dict[str, Reading], lambda: checker.read(bench, step), *inputs)
