"""New modules whose name another folder's module has, which scripts/modules-check.sh refuses."""

import posixpath
import re
from collections.abc import Iterable

from khtui.kernel.arch import Target
from khtui.kernel.conditions import Condition, equals
from khtui.kernel.kbuild import Built
from khtui.verify.builds.builder import Builder
from khtui.verify.report import Finding


def check(builder: Builder, target: Target, makefile: str, new: Iterable[Built]) -> None:
    verification, kbuild = builder.verification, builder.layout.kbuild(target.srcarch)
    for module, built in {each.module: each for each in new}.items():
        name = posixpath.basename(module)
        listing = rf"(?:^|[\s=/]){re.escape(name)}\b"
        others = {
            other.module: other
            for path in verification.search(
                verification.tree, ["-l", "-g{Makefile,Kbuild}"], listing
            )
            for other in kbuild.built_from(posixpath.dirname(path) or ".")
            if other.module != module and posixpath.basename(other.module) == name
        }
        for other in others.values():
            goal = _as_modules(builder, target, built, other)
            if goal and builder.configurations.fitted(builder.configurations.minimal(target), goal):
                line = builder.layout.text(makefile).partition(name)[0].count("\n") + 1
                message = (
                    f"error: module name conflict: {module[:-2]}.ko and {other.module[:-2]}.ko"
                )
                with verification.check("L3", "make") as cell:
                    verification.found(cell, [Finding("L3", "make", makefile, line, message)])


def _as_modules(builder: Builder, target: Target, one: Built, other: Built) -> Condition | None:
    kconfig = builder.layout.kconfig(target.srcarch)
    goal = one.condition & other.condition
    for built in (one, other):
        if not (tristates := [name for name in built.options if kconfig.kind(name) == "tristate"]):
            return None
        goal = equals(tristates[-1], "m") & goal
    return goal
