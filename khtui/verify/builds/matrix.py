"""Changed options and Makefiles, built as =y, =m and =n, alone and among everything else."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from khtui.code.impact import files_naming
from khtui.kernel.arch import Target, arch_of, how_to_get_compiler, installed_targets
from khtui.kernel.conditions import Condition, enabled, equals
from khtui.kernel.kbuild import Built
from khtui.kernel.kconfig import Entry
from khtui.kernel.kconfig_solver import solve
from khtui.kernel.paths import is_kconfig, is_kernel_code, is_makefile
from khtui.verify.builds import module_names
from khtui.verify.builds.affected import is_unit
from khtui.verify.builds.builder import Builder
from khtui.verify.host.object_tree import Configuration
from khtui.verify.linking.definitions import definitions_in
from khtui.verify.linking.risks import may_be_modules

_MOST_FILES = 24
"""For one option. One that governs more is a subsystem's switch, and a spread of them stands in."""
_DEPTH = 3


@dataclass(frozen=True)
class _Build:
    start: Configuration
    goal: Condition
    label: str
    files: tuple[str, ...]


class Matrix:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._verification = verification = builder.verification
        self._layout = builder.layout
        self._options: dict[tuple[Target, str], list[str]] = {}
        """Each changed option, with the files that a changed Makefile puts under it."""
        self._touched: dict[Target, list[str]] = {}
        """Files whose flags or place in a Makefile changed."""
        self._new_modules: dict[tuple[Target, str], list[Built]] = {}
        """By Makefile."""
        self._dropped: list[str] = []
        """Files that are no longer built, or no longer export as they did."""
        for path in verification.files:
            if is_kernel_code(path) and (is_kconfig(path) or is_makefile(path)):
                self._read_change(path)

    def lost_symbols(self) -> set[str]:
        return self._defined_by(self._dropped)

    def run(self, may_go_on: Callable[[], bool]) -> None:
        configurations = self._builder.configurations
        for (target, makefile), new in self._new_modules.items():
            module_names.check(self._builder, target, makefile, new)
        for target, files in self._touched.items():
            if may_go_on():
                self._builder.cover(
                    configurations.everything(target), self._spread(files, "A Makefile")
                )
        for (target, name), listed in self._options.items():
            if name in self._layout.kconfig(target.srcarch).entries:
                self._try_option(target, name, listed, may_go_on)
        self._build(self._for_link_risks(), may_go_on)

    def _try_option(
        self, target: Target, name: str, listed: list[str], may_go_on: Callable[[], bool]
    ) -> None:
        """On the first architecture with a compiler here that can turn it on."""
        entries = self._layout.kconfig(target.srcarch).entries[name]
        governed = listed or self._governed(target, name, entries)
        users = governed or self._naming([f"CONFIG_{name}"])
        others = installed_targets(self._verification.call.environ) if users else []
        for each in dict.fromkeys([target, *others]):
            if name in self._layout.kconfig(each.srcarch).entries and self._build(
                self._turned_on(each, name, governed), may_go_on
            ):
                break
        else:
            if users and may_go_on():
                arch = self._builder.configurations.arch_that_allows(enabled(name))
                fix = how_to_get_compiler(arch, self._verification.call.environ) if arch else ""
                self._verification.gap(
                    f"No configuration was found with CONFIG_{name}, so {users[0]} was not "
                    f"built with it{f'; for {arch}: {fix}' if arch else '.'}"
                )
        self._build(self._turned_off(target, name, governed), may_go_on)

    def _build(self, builds: Iterable[_Build], may_go_on: Callable[[], bool]) -> bool:
        """Whether Kconfig agreed to any of them."""
        agreed = False
        for build in takewhile(lambda _: may_go_on(), builds):
            if fitted := self._builder.configurations.fitted(build.start, build.goal, build.label):
                agreed = True
                self._builder.cover(fitted, build.files)
        return agreed

    def _read_change(self, path: str) -> None:
        verification = self._verification
        if not (target := verification.target_of(path)):
            arch = arch_of(path) or ""
            fix = how_to_get_compiler(arch, verification.call.environ)
            verification.gap(f"{path} is not built. No compiler for {arch}: {fix}")
            return
        self._touched.setdefault(target, [])
        if verification.listing:
            return
        if is_kconfig(path):
            self._read_kconfig(path, target)
        else:
            self._read_makefile(path, target)

    def _read_kconfig(self, path: str, target: Target) -> None:
        after = self._layout.kconfig(target.srcarch)
        before = self._layout.kconfig(target.srcarch, self._verification.base)
        if path not in after.files | before.files:
            self._verification.gap(f"No Kconfig file of {target.arch} sources {path}.")
        for name in sorted(after.entries.keys() | before.entries.keys()):
            if after.entries.get(name) != before.entries.get(name):
                self._options.setdefault((target, name), [])

    def _read_makefile(self, path: str, target: Target) -> None:
        base = self._layout.kbuild(target.srcarch, self._verification.base)
        kbuild, folder = self._layout.kbuild(target.srcarch), posixpath.dirname(path) or "."
        # One that another includes, as amdgpu's are, builds nothing by itself.
        while not (after := kbuild.built_from(folder, _DEPTH)) and folder.count("/") > 1:
            if base.built_from(folder, _DEPTH):
                break
            folder = posixpath.dirname(folder)
        before = set(base.built_from(folder, _DEPTH))
        moved = [built for built in after if built not in before]
        gone = {built.stem for built in before} - {built.stem for built in after}
        self._dropped += [f"{stem}.c" for stem in sorted(gone)]
        old_modules = {built.module for built in before}
        self._new_modules[target, path] = [b for b in moved if b.module not in old_modules]
        lines = self._verification.files[path].changed_text()
        if any("DEFAULT_SYMBOL_NAMESPACE" in line for line in lines):
            self._dropped += map(self._source, after)
        # What is left of a module may have needed the licence or the imports of a file that went.
        shrunk = {built.module for built in before.difference(after) if built.stem in gone}
        self._touched[target] += [self._source(b) for b in after if b.module in shrunk]
        for built in moved:
            if built.options:
                self._options.setdefault((target, built.options[-1]), []).append(
                    self._source(built)
                )
        flags = any("flags" in line.lower() or " -" in f" {line.strip()}" for line in lines)
        chosen = after if flags else moved or after[:1]
        self._touched[target] += map(self._source, chosen)

    def _turned_on(self, target: Target, name: str, governed: list[str]) -> Iterator[_Build]:
        configurations, kconfig = self._builder.configurations, self._layout.kconfig(target.srcarch)
        minimal, everything = configurations.minimal(target), configurations.everything(target)
        testing = self._naming([f"CONFIG_{name}"])
        files = tuple(self._spread([*governed, *testing], f"CONFIG_{name}"))
        if kconfig.kind(name) not in ("bool", "tristate"):
            yield _Build(everything, kconfig.entries[name][0].depends, f"{name}=default", files)
            return
        # Any one of its files may have needed what the option no longer brings.
        for goal, label in self._loosened(target, name):
            for start in range(0, len(governed), _MOST_FILES):
                yield _Build(minimal, goal, label, tuple(governed[start : start + _MOST_FILES]))
        yield _Build(minimal, equals(name, "y"), f"{name}=y", files)
        if kconfig.kind(name) == "tristate":
            yield _Build(minimal, equals(name, "m"), f"{name}=m", files)
        yield _Build(everything, equals(name, "y"), f"{name}=y", files)

    def _turned_off(self, target: Target, name: str, governed: list[str]) -> Iterator[_Build]:
        if self._layout.kconfig(target.srcarch).kind(name) not in ("bool", "tristate"):
            return
        everything = self._builder.configurations.everything(target)
        testing = self._naming([f"CONFIG_{name}"])
        callers = self._naming(sorted(self._defined_by(governed[:_MOST_FILES])))
        others = [path for path in (*testing, *callers) if path not in governed]
        files = tuple(self._spread(others, f"CONFIG_{name}=n"))
        yield _Build(everything, equals(name, "n"), f"{name}=n", files)

    def _loosened(self, target: Target, name: str) -> Iterator[tuple[Condition, str]]:
        """What the option allows now and did not before: another being off, or a module."""
        after = self._layout.kconfig(target.srcarch)
        before = self._layout.kconfig(target.srcarch, self._verification.base)
        if before.implied([name]) - after.implied([name]):
            yield equals(name, "y"), f"{name}=y"
        named = [
            other
            for entry in before.entries.get(name, [])
            for other in (*entry.depends.options(), *(selected for selected, _ in entry.selects))
        ]
        for other in may_be_modules(list(dict.fromkeys(named)), [name], after):
            goal = equals(other, "m") & equals(name, "y")
            if other in before.implied([name], built_in=True) or solve(before, {}, goal) is None:
                yield goal, f"{name}=y {other}=m"

    def _for_link_risks(self) -> Iterator[_Build]:
        verification = self._verification
        for path, risks in sorted(self._builder.risks.items()):
            if (risks.calls or risks.rivals) and (target := verification.target_of(path)):
                minimal = self._builder.configurations.minimal(target)
                kbuild = self._layout.kbuild(target.srcarch)
                goals = dict(risks.goals(path, kbuild, self._layout.kconfig(target.srcarch)))
                yield from (_Build(minimal, goal, label, (path,)) for goal, label in goals.items())

    def _governed(self, target: Target, name: str, entries: list[Entry]) -> list[str]:
        kbuild = self._layout.kbuild(target.srcarch)
        for folder in dict.fromkeys(posixpath.dirname(entry.path) or "." for entry in entries):
            found = [built for built in kbuild.built_from(folder, _DEPTH) if name in built.options]
            if found:
                found.sort(key=lambda built: built.options[-1] != name)
                direct = [built for built in found if built.options[-1] == name]
                return [self._source(built) for built in direct or found]
        return []

    def _naming(self, names: list[str]) -> list[str]:
        found = files_naming(self._verification.call, names)
        return [path for path in found if is_unit(self._builder, path)]

    def _defined_by(self, paths: list[str]) -> set[str]:
        texts = {path: self._layout.text(path) for path in paths}
        return {name for path, text in texts.items() for name, _ in definitions_in(path, text)}

    def _source(self, built: Built) -> str:
        assembly = f"{built.stem}.S"
        return assembly if self._layout.text(assembly) else f"{built.stem}.c"

    def _spread(self, paths: list[str], subject: str) -> list[str]:
        paths = list(dict.fromkeys(paths))
        if len(paths) <= _MOST_FILES:
            return paths
        self._verification.note(f"{subject} affects {len(paths)} files; built {_MOST_FILES}.")
        return [paths[index * len(paths) // _MOST_FILES] for index in range(_MOST_FILES)]
