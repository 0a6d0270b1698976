"""The configurations that a change is built in, and fitting one to a condition."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from khtui.core.text import decode
from khtui.kernel.arch import Target, srcarch, target_for
from khtui.kernel.conditions import Condition
from khtui.kernel.kconfig_solver import solve
from khtui.verify.change.layout import Layout
from khtui.verify.context import Verification
from khtui.verify.host.environment import users_config
from khtui.verify.host.object_tree import Configuration
from khtui.verify.host.programs import Missing
from khtui.verify.report import Finding

FITTED = "fitted"
"""The one object tree that all made-to-measure configurations take turns in."""
# These cost time, or need more tools, and hide no code from the compiler.
_LEFT_OUT = dict.fromkeys(("GCC_PLUGINS", "MODVERSIONS", "GCOV_KERNEL", "RUST"), "n")
_ROUNDS = 3
_KCONFIG_MESSAGE = re.compile(r"^(\S*Kconfig\S*?):(\d+): ?(.*)", re.M)
_UNMET = re.compile(r"^WARNING: unmet direct dependencies detected for (\w+)\n((?:  .*\n?)*)", re.M)
_RECURSIVE = re.compile(r"^error: recursive dependency detected!\n\s*symbol (\w+)(.*)", re.M)


def object_tree_for(configuration: Configuration) -> str:
    if configuration.options not in ({}, _LEFT_OUT):
        return FITTED
    return "own" if configuration.text else configuration.start


class Configurations:
    def __init__(self, verification: Verification, layout: Layout) -> None:
        self._verification = verification
        self._layout = layout

    def usual(self, target: Target) -> Configuration:
        """The person's own, if it is for this architecture."""
        text = users_config(self._verification.call)
        made_for = re.search(r"^# Linux/(\w+) ", text, re.M)
        current = self._verification.target()
        arch = srcarch(made_for[1]) if made_for else current.srcarch
        if text and arch == target.srcarch:
            return Configuration(f"{target.arch} .config", target, text=text)
        if text and target == current:
            self._verification.note(f"The .config is for {arch}. Set ARCH={arch} to build with it.")
        return Configuration(f"{target.arch} defconfig", target)

    def everything(self, target: Target, start: str = "allmodconfig") -> Configuration:
        return Configuration(f"{target.arch} {start}", target, start, _LEFT_OUT)

    def minimal(self, target: Target) -> Configuration:
        return Configuration(f"{target.arch} allnoconfig", target, "allnoconfig")

    def narrow(self) -> Configuration:
        """32 bits, with all that can be a module built as one."""
        for arch in ("i386", "arm"):
            if target := target_for(arch, self._verification.call.environ):
                return self.everything(target)
        raise Missing("No 32-bit compiler. Run: sudo apt-get install gcc-arm-linux-gnueabihf")

    def fitted(
        self, start: Configuration, goal: Condition, label: str = ""
    ) -> Configuration | None:
        """`start` with the few changes that make `goal` hold, if Kconfig agrees to any."""
        kconfig = self._layout.kconfig(start.target.srcarch)

        def fit() -> list[dict[str, str]]:
            foreign = start.target.srcarch != self._verification.target().srcarch
            if foreign and solve(kconfig, {}, goal) is None:
                return []  # not worth configuring another architecture for
            wishes: dict[str, str] = {}
            values = self._values(start, kconfig.identity)
            for _ in range(_ROUNDS):
                more = solve(kconfig, values, goal)
                if more is None or wishes | more == wishes:
                    break
                wishes |= more
                values = self._values(_with(start, wishes), kconfig.identity)
                if goal.value(values) is not False:
                    break
            return [wishes] if goal.value(values) is not False else []

        found = self._verification.remembered(
            list[dict[str, str]], fit, "fit", kconfig.identity, start, goal
        )
        if not found:
            return None
        named = [f"{name}={found[0][name]}" for name in goal.options() if name in found[0]]
        name = f"{start.name} {label or ' '.join(named[-3:])}".strip()
        return replace(_with(start, found[0]), name=name)

    def arch_that_allows(self, condition: Condition) -> str | None:
        """An architecture with no compiler here, whose own options the condition leads to."""
        environ = self._verification.call.environ
        kconfig = self._layout.kconfig(self._verification.target().srcarch)
        names = condition.options()
        names += [
            n for name in names for e in kconfig.entries.get(name, []) for n in e.depends.options()
        ]
        for name in (name for name in names if name not in kconfig.entries):
            for arch in self._verification.remembered(
                list[str], partial(self._arches_with, name), "arches", self._verification.base, name
            ):
                if not target_for(arch, environ):
                    return arch
        return None

    def _arches_with(self, name: str) -> list[str]:
        pattern = f"^(menu)?config {name}$"
        found = self._verification.git.attempt(
            "grep",
            "-lE",
            pattern,
            self._verification.base,
            "--",
            "arch/*Kconfig*",
            env={"GIT_LITERAL_PATHSPECS": "0"},
        )
        return sorted(set(re.findall(r":arch/(\w+)/", decode(found.stdout))))

    def _values(self, configuration: Configuration, identity: str) -> dict[str, str]:
        def configure() -> dict[str, str]:
            tree = (
                FITTED if configuration.start == "allnoconfig" else object_tree_for(configuration)
            )
            with self._verification.objects(tree, configuration.target) as objects:
                return objects.configure(self._verification.tree, configuration).values

        inputs = ("values", identity, configuration)
        return self._verification.remembered(dict[str, str], configure, *inputs)


def _with(start: Configuration, wishes: Mapping[str, str]) -> Configuration:
    return replace(start, options={**start.options, **wishes})


def kconfig_findings(output: str, layout: Layout, configuration: Configuration) -> list[Finding]:
    def at_option(name: str, message: str) -> tuple[str, int, str]:
        entries = layout.kconfig(configuration.target.srcarch).entries.get(name)
        return (entries[0].path, entries[0].line, message) if entries else ("Kconfig", 0, message)

    found = [(path, int(line), text) for path, line, text in _KCONFIG_MESSAGE.findall(output)]
    for name, rest in _RECURSIVE.findall(output):
        found.append(at_option(name, f"error: recursive dependency: {name}{rest}"))
    for name, detail in _UNMET.findall(output):
        for selector in re.findall(r"^  - (\w+)", detail, re.M):
            message = f"warning: unmet direct dependencies for {name}, selected by {selector}"
            found.append(at_option(selector, message))
    return [
        Finding("L3", "kconfig", path, line, message, configuration=configuration.name)
        for path, line, message in dict.fromkeys(found)
    ]
