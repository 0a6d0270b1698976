"""Changed options and Makefiles, built as =y, =m and =n, alone and among everything else."""

import posixpath
from collections.abc import Iterator
from functools import partial

from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.kernel.arch import Target, arch_of, installed_targets
from khtui.kernel.conditions import Condition, enabled, equals
from khtui.kernel.kbuild import Built
from khtui.kernel.kconfig_solver import solve
from khtui.kernel.paths import is_kconfig, is_kernel_code, is_makefile
from khtui.verify.facts import Accounted, Concluded
from khtui.verify.plan import assignments, configurations, makefiles, symbols
from khtui.verify.plan.builder import Builder
from khtui.verify.plan.kbuild_effects import Effects, lists_boards, source_of
from khtui.verify.plan.kernels import link_kernel, may_be_modules
from khtui.verify.plan.users import nearest, units
from khtui.verify.report import Finding
from khtui.verify.steps import Cell, Configuration, Plan

_DEPTH = 3
_MOST_DEPENDANTS = 24


class Options:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._record = builder, builder.record
        self._survey = survey = builder.survey
        self._options: dict[tuple[Target, str], list[str]] = {}
        """Each changed option, with the files that a changed Makefile puts under it."""
        self._touched: dict[Target, list[str]] = {}
        """Files whose flags or place in a Makefile changed."""
        self._new_modules: dict[tuple[Target, str], list[Built]] = {}
        """The objects of new modules, by the Makefile that adds them."""
        self._flagged: dict[tuple[Target, str], list[Built]] = {}
        """The objects that each changed Makefile's flags may reach."""
        self._effects: dict[str, Effects] = {}
        self._linked: list[dict[str, str]] = []
        for path in survey.files:
            if not (is_kernel_code(path) and (is_kconfig(path) or is_makefile(path))):
                continue
            if "/boot/dts/" in path and makefiles.is_understood(file := survey.files[path]):
                changed = assignments.changed(file)
                builder.idle[path] = [a for a in changed if not lists_boards(survey, path, a)]
                self._record.add(Accounted([path] * (not builder.idle[path])))
            elif not (target := survey.target_of(path)):
                self._record.add(Accounted([path]))
                self._record.gap(
                    "{0} is not built: {1}", path, survey.no_compiler(arch_of(path) or "")
                )
            elif not survey.listing:
                (self._read_kconfig if is_kconfig(path) else self._read_makefile)(path, target)

    def build_them(self) -> Plan[None]:
        builder, survey = self._builder, self._survey
        found = list(makefiles.listed_without_source(survey))
        for (target, makefile), new in self._new_modules.items():
            found += yield from makefiles.name_conflicts(survey, target, makefile, new)
        if found:
            self._record.add(Concluded(Cell("L3", "make"), found))
        for (target, makefile), own in self._flagged.items():
            values = yield from configurations.values_of(survey, configurations.everything(target))
            at_hand = [source_of(survey, b) for b in own if b.condition.value(values)]
            sources = [source_of(survey, built) for built in own]
            self._touched[target] += builder.spread(sources, makefile, at_hand)
        for target, files in self._touched.items():
            yield from builder.build(configurations.everything(target), files)
            wanted = [path for path in files if survey.ways(path) and not builder.built(path)]
            left = yield from builder.build_somewhere(wanted, target)
            builder.admit_unbuilt(phrase("A Makefile or Kconfig file has changed"), left)
        for (target, name), listed in self._options.items():
            if name in survey.kconfig(target.srcarch).entries:
                yield from self._try_option(target, name, listed)
        for path, effects in self._effects.items():
            builder.idle[path] = yield from effects.idle()

    def _read_kconfig(self, path: str, target: Target) -> None:
        survey = self._survey
        after, before = survey.kconfig(target.srcarch), survey.kconfig(target.srcarch, survey.base)
        self._touched.setdefault(target, [])
        if path in after.files or (path in before.files and not survey.files[path].after):
            self._record.add(Accounted([path]))
        for name in sorted(after.entries.keys() | before.entries.keys()):
            if after.entries.get(name) != before.entries.get(name):
                self._options.setdefault((target, name), [])
            if name not in after.entries:
                # Code that takes a number or a string from it no longer compiles.
                naming = sorted(symbols.users(survey, [f"CONFIG_{name}"]))
                for header in [each for each in naming if each.endswith(".h")]:
                    naming += units(survey, nearest(header, survey.files_including(header)), 1)
                self._touched[target] += self._builder.spread(units(survey, naming), name)
                self._touched[target] += self._governed(target, name, survey.base)

    def _read_makefile(self, path: str, target: Target) -> None:
        survey, file = self._survey, self._survey.files[path]
        base, kbuild = survey.kbuild(target.srcarch, survey.base), survey.kbuild(target.srcarch)
        folder, source = posixpath.dirname(path) or ".", partial(source_of, survey)
        # One that another includes, as amdgpu's are, builds nothing by itself.
        while not (after := kbuild.built_from(folder, _DEPTH)) and folder.count("/") > 1:
            if base.built_from(folder, _DEPTH):
                break
            folder = posixpath.dirname(folder)
        before = set(base.built_from(folder, _DEPTH))
        moved = [built for built in after if built not in before]
        gone = sorted(before.difference(after), key=lambda built: built.stem)
        old_modules, shrunk = {each.module for each in before}, {each.module for each in gone}
        self._new_modules[target, path] = [each for each in moved if each.module not in old_modules]
        # What is left of a module may have needed the licence or the imports of a file that went.
        regrouped = [*moved, *(built for built in after if built.module in shrunk)]
        for built in (built for built in regrouped if built.options):
            self._options.setdefault((target, built.options[-1]), []).append(source(built))
        flags = " ".join(filter(makefiles.sets_flags, makefiles.changed_statements(file)))
        own = [built for built in after if built.target.startswith(posixpath.dirname(path))]
        named = [built for built in own if posixpath.basename(built.target) in flags]
        self._flagged[target, path] = own if flags else own[:1]
        chosen = [*map(source, [*gone, *moved, *named])]
        self._effects[path] = effects = Effects(self._builder, file, target)
        listed = effects.propose(folder, _DEPTH, after, moved)
        self._touched.setdefault(target, []).extend([*chosen, *listed])
        if makefiles.is_understood(file) and (own or chosen):
            self._record.add(Accounted([path]))

    def _try_option(self, target: Target, name: str, listed: list[str]) -> Plan[None]:
        """Build the option's files with it on, on the first architecture that can, and off."""
        builder, survey = self._builder, self._survey
        governed = listed or self._governed(target, name, survey.tree)
        testing = units(survey, survey.files_naming([f"CONFIG_{name}"]))
        files = builder.spread([*governed, *testing], f"CONFIG_{name}")
        for each in dict.fromkeys([target, *(installed_targets(survey.environ) if files else ())]):
            agreed = False
            for start, goal, label in self._turned_on(each, name):
                agreed |= yield from self._build(start, goal, label, files)
            if agreed:
                break
        else:
            if files and builder.may_go_on():
                self._record.gap(
                    "No configuration was found with CONFIG_{0}, so {1} was not built with it{2}",
                    name,
                    files[0],
                    configurations.missing_compiler(survey, enabled(name)) or ".",
                )
        if survey.kconfig(target.srcarch).kind(name) in ("bool", "tristate"):
            everything = configurations.everything(target)
            yield from self._build(everything, equals(name, "n"), f"{name}=n", files)

    def _build(
        self, start: Configuration, goal: Condition, label: str, files: list[str]
    ) -> Plan[bool]:
        """Build where `goal` holds, and link if the kernel is small. False if Kconfig refused."""
        builder, survey = self._builder, self._survey
        if not (fitted := (yield from builder.fit(start, goal, label))):
            return False
        is_small = fitted.start == "allnoconfig"
        build = yield from builder.build(fitted, files, whole=is_small)
        old = yield from configurations.values_of(survey, fitted, survey.base)
        differs = old != build.values or not all(map(is_kconfig, survey.changed_paths))
        if is_small and differs and build.values not in self._linked and builder.may_go_on():
            self._linked.append(build.values)
            yield from link_kernel(builder, fitted, files)
        if builder.compiles.broken and (lost := [name for name in old if name not in build.values]):
            names = some((f"CONFIG_{name}" for name in lost), 8)
            message = phrase(
                "this fails with these now off; is a select or depends missing? {0}", names
            )
            for file in [file for path, file in survey.files.items() if is_kconfig(path)][:1]:
                place = file.path, file.hunks[0].added.start if file.hunks else 0
                finding = Finding("L3", "kconfig", *place, message, True, fitted.name)
                self._record.add(Concluded(Cell("L3", "kconfig", fitted.name), [finding]))
        return True

    def _turned_on(
        self, target: Target, name: str
    ) -> Iterator[tuple[Configuration, Condition, str]]:
        survey, minimal = self._survey, configurations.minimal(target)
        everything = configurations.everything(target)
        after, before = survey.kconfig(target.srcarch), survey.kconfig(target.srcarch, survey.base)
        if name not in after.entries:
            return
        if after.kind(name) not in ("bool", "tristate"):
            yield everything, after.entries[name][0].depends, f"{name}=default"
            return
        for value in ("y", "m")[: 1 + (after.kind(name) == "tristate")]:
            yield minimal, equals(name, value), f"{name}={value}"
        # What it allows now and did not before: another option being a module.
        named = (
            other
            for entry in before.entries.get(name, [])
            for other in (*entry.depends.options(), *(selected for selected, _ in entry.selects))
        )
        for other in may_be_modules(list(dict.fromkeys(named)), [name], after):
            goal = equals(other, "m") & equals(name, "y")
            if other in before.implied([name], built_in=True) or solve(before, {}, goal) is None:
                yield minimal, goal, f"{name}=y {other}=m"
        # The options that build on it may have leant on what it no longer brings.
        if lost := before.implied([name]) - after.implied([name]):
            goal = equals(name, "y")
            for other in self._dependants(target, name, lost):
                goal &= enabled(other) if solve(after, {}, goal & enabled(other)) else goal
            yield minimal, goal, f"{name}=y with its dependants"
        yield everything, equals(name, "y"), f"{name}=y"

    def _dependants(self, target: Target, name: str, lost: set[str]) -> list[str]:
        kconfig = self._survey.kconfig(target.srcarch)
        found = [other for other, _ in kconfig.selectors.get(name, [])]
        found += [o for o, all_ in kconfig.entries.items() if name in all_[0].depends.options()]
        return [other for other in found if not lost <= kconfig.implied([other])][:_MOST_DEPENDANTS]

    def _governed(self, target: Target, name: str, tree: str) -> list[str]:
        kbuild = self._survey.kbuild(target.srcarch, tree)
        for entry in self._survey.kconfig(target.srcarch, tree).entries[name]:
            listed = kbuild.built_from(posixpath.dirname(entry.path) or ".", _DEPTH)
            if found := [built for built in listed if name in built.options]:
                direct = [built for built in found if built.options[-1] == name]
                return [source_of(self._survey, built) for built in direct or found]
        return []
