"""Choosing the builds that compile every changed line, and every file that the change affects."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from khtui.kernel.arch import Target, arch_of, installed_targets, target_for
from khtui.kernel.conditions import ALWAYS, NEVER, Condition, any_of, nested_c_conditions
from khtui.kernel.paths import is_kernel_code
from khtui.verify.builds import affected, guarded_names, unused_macros
from khtui.verify.builds.account import Account
from khtui.verify.builds.affected import Users
from khtui.verify.builds.builder import Builder
from khtui.verify.builds.comparison import Outcome
from khtui.verify.builds.matrix import Matrix
from khtui.verify.change.coverage import Coverage, is_c_or_assembly
from khtui.verify.change.csource import CSource, code_differs, other_sides
from khtui.verify.checkers import userspace
from khtui.verify.checkers.devicetree import BINDINGS
from khtui.verify.context import Verification
from khtui.verify.host.object_tree import Configuration
from khtui.verify.host.programs import require

_WITNESSES = 3
"""How many of a header's users are tried in each configuration, to reach its changed lines."""
_BATCH_PER_CPU = 4


def run(verification: Verification, coverage: Coverage) -> None:
    if "L2" in verification.report.levels and verification.present(".c", ".h"):
        with verification.preparing("L2", "sparse"):
            require(verification.call, "sparse")
    with verification.preparing("L3", "build"):
        _Plan(Builder(verification, coverage)).run()


class _Plan:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._verification = verification = builder.verification
        self._configurations = builder.configurations
        self._coverage = builder.coverage
        self._environ = verification.call.environ
        self._current = verification.target()
        self._users: list[Users] = []
        self._witnesses: dict[str, list[str]] = {}
        """For each changed file, the files to compile in order to compile it."""
        self._batch = _BATCH_PER_CPU * verification.call.project.jobs.cpus
        self._cut_short = False

    def run(self) -> None:
        matrix = Matrix(self._builder)
        self._find_files(matrix)
        for target in self._targets():
            self._build_usual(target)
        for users in self._users:
            self._build_users(users)
        for path, witnesses in self._witnesses.items():
            self._reach_lines(path, witnesses)
            self._reach_unused_macros(path, witnesses)
            self._reach_other_sides(path, witnesses)
            self._reach_without_options(path, witnesses)
        if "L3" in self._verification.report.levels:
            matrix.run(self._may_go_on)
            self._build_userspace()
        Account(self._builder, self._witnesses, self._cut_short).give(self._users)

    def _find_files(self, matrix: Matrix) -> None:
        builder, verification = self._builder, self._verification
        for path, file in verification.files.items():
            if not is_kernel_code(path) or not is_c_or_assembly(path):
                continue
            if file.old_path != path and affected.is_unit(builder, file.old_path):
                self._witnesses[file.old_path] = [file.old_path]  # its Makefile still wants it
            if affected.is_unit(builder, path):
                self._witnesses[path] = [path, *affected.source_includers(builder, path)]
                if module := affected.rest_of_module(builder, file):
                    self._users.append(module)
            elif file.old_path != path or not file.after or code_differs(file):
                verification.call.progress(f"finding the users of {path}")
                users = affected.users_of(builder, file)
                self._users.append(users)
                changed_first = sorted(users.naming, key=lambda p: p not in verification.files)
                others = affected.sample(builder, users, 2 * _WITNESSES)
                self._witnesses[path] = [*changed_first, *others] if file.after else []
        if lost := builder.symbols.lost | matrix.lost_symbols():
            self._users.append(affected.callers_of(builder, "what is no longer defined", lost))

    def _targets(self) -> list[Target]:
        return list(dict.fromkeys(filter(None, map(self._verification.target_of, self._witnesses))))

    def _build_usual(self, target: Target) -> None:
        """The usual configuration and 32 bits, and allmodconfig for what they leave."""
        builder, configurations = self._builder, self._configurations
        subjects = [
            path for path in self._witnesses if self._verification.target_of(path) == target
        ]
        files = list(
            dict.fromkeys(p for path in subjects for p in self._witnesses[path][:_WITNESSES])
        )
        everything = configurations.everything(target)

        def wide() -> Outcome:
            usual = builder.cover(configurations.usual(target), files)
            left = [path for path in files if path not in usual.units or self._has_pending(path)]
            return builder.cover(everything, left) if left and not builder.broken else Outcome()

        def narrow() -> Outcome:
            shared = [path for path in files if arch_of(path) in (None, "x86", "arm")]
            with self._verification.preparing("L3", "32-bit build"):
                if shared and target == self._current and configurations.narrow() != everything:
                    return builder.build(configurations.narrow(), shared)
            return Outcome()

        # Lines that only 32 bits compiled still go through allmodconfig, so strike them last.
        _, on_32_bits = self._verification.each(lambda work: work(), [wide, narrow])
        self._coverage.strike(on_32_bits.lines)
        seen = {*on_32_bits.units, *builder.as_module}
        modular = [path for path in files if path not in seen and self._has_options(path, target)]
        if modular and not builder.broken:
            builder.cover(everything, modular)

    def _has_pending(self, unit: str) -> bool:
        pending = self._coverage.pending
        return any(pending.get(path) and unit in units for path, units in self._witnesses.items())

    def _has_options(self, path: str, target: Target) -> bool:
        return any(
            built.options for built in self._builder.layout.kbuild(target.srcarch).builds(path)
        )

    def _build_users(self, users: Users) -> None:
        builder, verification = self._builder, self._verification
        if not (home := self._verification.target_of(users.subject)):
            return
        self._build_all(users, users.naming, home)
        # Another header that names what changed is compiled by any one file that includes it.
        for header in users.naming_headers:
            if self._may_go_on() and (extra := affected.one_includer(builder, header)):
                users.naming += extra
                self._build_all(users, extra, home)
        count = verification.call.settings.verify.header_sample
        chosen = affected.sample(builder, users, count) or users.naming[: min(count, 2)]
        if users.subject in verification.files:
            for start in ("allmodconfig", "allyesconfig"):
                if chosen and self._may_go_on():
                    builder.cover(self._configurations.everything(home, start), chosen)
            if home == self._current:
                self._build_on_32_bits(users)

    def _build_on_32_bits(self, users: Users) -> None:
        """A wider type can break its users' formats and divisions there."""
        verification = self._verification
        paths = [path for path in users.naming if path in self._builder.tried]
        with verification.preparing("L3", "32-bit build"):
            for start in range(0, len(paths), self._batch):
                if not self._may_go_on():
                    return
                self._builder.cover(
                    self._configurations.narrow(), paths[start : start + self._batch]
                )

    def _build_all(self, users: Users, paths: list[str], home: Target) -> None:
        call = self._verification.call
        for start in range(0, len(paths), self._batch):
            # All who name what is gone are built even after an error, so that each is listed.
            if not self._may_go_on(despite_errors=paths[start] in users.urgent):
                return
            call.progress(f"{users.subject}: user {start + 1} of {len(paths)}")
            batches: dict[Target, list[str]] = {}
            for path in paths[start : start + self._batch]:
                if target := self._verification.target_for(arch_of(path) or home.srcarch):
                    batches.setdefault(target, []).append(path)
            for target, batch in batches.items():
                self._builder.cover(self._configurations.everything(target), batch)
        for path in paths:
            self._reach(users.subject, [path], ALWAYS, partial(self._builder.was_tried, path))

    def _build_userspace(self) -> None:
        files = [
            file
            for file in self._verification.present(".c")
            if not is_kernel_code(file.path)
            or (file.path.startswith("samples/") and not self._witnesses[file.path])
        ]
        for path in userspace.run(self._verification, self._coverage, files) if files else ():
            self._witnesses[path] = [path]
            self._builder.tried[path] = [{}]

    def _reach_lines(self, path: str, witnesses: list[str]) -> None:
        if self._verification.listing:
            for unit in witnesses[:1]:
                self._reach(path, [unit], ALWAYS, partial(self._builder.was_tried, unit))
            return
        pending = self._coverage.pending.get(path, set())
        attempted: set[object] = set()
        for line in sorted(pending):
            for users, inner in self._ways(path, line, witnesses):
                if line in pending and (key := (tuple(users), inner)) not in attempted:
                    attempted.add(key)
                    self._reach(path, users, inner, partial(pending.isdisjoint, [line]))

    def _reach_unused_macros(self, path: str, witnesses: list[str]) -> None:
        if self._verification.listing:
            return
        for user in witnesses[:_WITNESSES]:
            if user.endswith(".c") and self._may_go_on():
                unused_macros.through(self._builder, path, user)
        if path.startswith(BINDINGS):
            unused_macros.alone(self._builder, path)

    def _reach_other_sides(self, path: str, witnesses: list[str]) -> None:
        """Code beside a changed #if arm may be unused, or lack something, when it is not taken."""
        if self._verification.listing or path not in self._coverage.sources:
            return
        for conditions in other_sides(self._verification.files[path], self._coverage.sources[path]):
            if (goal := nested_c_conditions(conditions)).options():
                for unit in witnesses[:1]:
                    self._reach(path, [unit], goal, partial(self._builder.was_tried, unit, goal))

    def _reach_without_options(self, path: str, witnesses: list[str]) -> None:
        """A field or helper that stands under an #ifdef is missing where that is not taken."""
        file = self._verification.files.get(path)
        wanted = "L3" in self._verification.report.levels and not self._verification.listing
        if file and wanted and path in self._coverage.sources and not self._builder.broken:
            for goal in guarded_names.conditions_without(self._builder, file):
                for unit in witnesses[:1]:
                    self._reach(path, [unit], goal, partial(self._builder.was_tried, unit, goal))

    def _ways(
        self, path: str, line: int, witnesses: list[str]
    ) -> Iterator[tuple[list[str], Condition]]:
        """Files to compile, and what must hold in them. A macro needs one of its uses, too."""
        source = self._coverage.sources[path]
        inner = nested_c_conditions(source.branches[line].conditions())
        yield witnesses[:_WITNESSES], inner
        if macro := source.macros.get(line):
            for user in dict.fromkeys([path, *witnesses[:_WITNESSES]]):
                text = self._builder.layout.text(user)
                for conditions in CSource(text).conditions_of_uses(macro)[:_WITNESSES]:
                    yield (
                        (witnesses[:1] if user == path else [user]),
                        inner & nested_c_conditions(conditions),
                    )

    def _reach(
        self, path: str, units: Sequence[str], inner: Condition, done: Callable[[], bool]
    ) -> None:
        """Build `units` in configurations fitted to `inner`, until the aim is met."""
        builder = self._builder
        for unit in units:
            for start in self._starts(arch_of(path) or arch_of(unit)):
                if done() or not self._may_go_on():
                    return
                ways = builder.layout.kbuild(start.target.srcarch).builds(unit)
                goal = any_of(built.condition & inner for built in ways)
                if goal != NEVER and (fitted := self._configurations.fitted(start, goal)):
                    builder.cover(fitted, [unit])
                    if not inner.has_unknown or unit != units[0]:
                        break  # only a macro, such as __BIG_ENDIAN, is worth another architecture

    def _starts(self, srcarch: str | None) -> list[Configuration]:
        if srcarch:
            targets = [target] if (target := self._verification.target_for(srcarch)) else []
        else:
            targets = installed_targets(self._environ)
        usual = [self._configurations.usual(target) for target in targets]
        if srcarch in (None, "x86") and (narrow := target_for("i386", self._environ)):
            usual.insert(1, Configuration("i386 defconfig", narrow))
        return usual

    def _may_go_on(self, despite_errors: bool = False) -> bool:
        if self._builder.broken and not despite_errors:
            return False
        if self._verification.out_of_time:
            self._cut_short = True
        return not self._cut_short
