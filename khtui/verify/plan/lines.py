"""Choosing the builds that compile every changed line."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from khtui.kernel.arch import Target, arch_of, installed_targets
from khtui.kernel.conditions import ALWAYS, Condition, any_of
from khtui.kernel.paths import is_kernel_code
from khtui.verify.change.coverage import Mark, is_c_or_assembly
from khtui.verify.change.csource import code_differs, other_sides
from khtui.verify.facts import Examined
from khtui.verify.plan import configurations, guarded_names, macros
from khtui.verify.plan.builder import Builder
from khtui.verify.plan.compiles import Build
from khtui.verify.plan.known_faults import SPARE_FILE
from khtui.verify.plan.users import Users, sample, source_includers, units, users_of
from khtui.verify.steps import Cell, Compile, Configure, Plan, Seen, Together

_WITNESSES = 3
"""How many of a header's users are tried in each configuration, to reach its changed lines."""
_WEIGHED = 200
"""How many are considered for that."""
_MOST_WAYS = 6


class Lines:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._coverage = builder, builder.coverage
        self._survey = survey = builder.survey
        self._attempted: set[object] = set()
        self.users: list[Users] = []
        self._witnesses: dict[str, list[str]] = {}
        """For each changed file, the files to compile in order to compile it, best first."""
        for path, file in survey.files.items():
            if not (is_kernel_code(path) and is_c_or_assembly(path)):
                continue
            if file.old_path != path and survey.ways(file.old_path):
                self._witnesses[file.old_path] = [file.old_path]  # its Makefile still wants it
            if survey.ways(path) or (not file.after and survey.ways(path, survey.base)):
                self._witnesses[path] = [path, *source_includers(survey, path)]
            elif file.old_path != path or not file.after or code_differs(file):
                self.users.append(users := users_of(survey, file))
                others = sample(survey, users, 2 * _WITNESSES)
                self._witnesses[path] = [*users.naming, *others] if file.after else []

    def compile_them(self) -> Plan[None]:
        """A line that the usual builds cannot reach comes first: a typo there hides longest."""
        survey = self._survey
        for path in self._witnesses:
            if (home := survey.target_of(path)) and not survey.listing:
                yield from self._reach_lines(path, (yield from self._beyond_the_usual(path, home)))
        for target in dict.fromkeys(filter(None, map(survey.target_of, self._witnesses))):
            if not self._builder.stopped or not self._builder.builds:
                yield from self._build_usual(target)
        for path, witnesses in self._witnesses.items():
            if survey.listing:
                yield from self._reach_goals(witnesses[:1], [ALWAYS])
            else:
                yield from self._reach_lines(path, self._coverage.marks_in(path))
                yield from self._use_unused_macros(path)

    def try_their_neighbours(self) -> Plan[None]:
        """Code beside a changed #if arm may be unused, or lack something, when it is not taken.
        And a field or helper that stands under an #ifdef is missing where that is not taken."""
        survey = self._survey
        for path in self._witnesses.keys() & self._coverage.sources.keys():
            if self._builder.may_go_on():
                file = survey.files[path]
                goals = [goal for goal in other_sides(file, survey.source(path)) if goal.options()]
                goals += guarded_names.conditions_without(survey, file) * ("L3" in survey.levels)
                yield from self._reach_goals(self._witnesses[path], goals)

    def why_not_compiled(self, mark: Mark) -> str:
        builder, witnesses = self._builder, self._witnesses.get(mark.path, [])
        if builder.stopped:
            return "the build has errors" if builder.compiles.broken else "it was left for later"
        if builder.cut_short:
            return "the time budget ran out"
        if not is_kernel_code(mark.path):
            return (
                self._coverage.obstacle(mark) or "it is not kernel code, and needs its own Makefile"
            )
        if not any(map(builder.built, [*witnesses, SPARE_FILE])):
            return builder.why_not_built(
                mark.path if arch_of(mark.path) or not witnesses else witnesses[0]
            )
        hint = configurations.missing_compiler(self._survey, self._when(mark))
        return (self._coverage.obstacle(mark) or "no file that was built holds it") + hint

    def unbuilt(self) -> list[str]:
        """The changed source files that no build has compiled."""
        paths = (file.path for file in self._survey.present(".c", ".S"))
        return [
            p
            for p in paths
            if p in self._witnesses and not any(map(self._builder.built, self._witnesses[p]))
        ]

    def _is_compiled(self, mark: int) -> bool:
        return mark not in self._coverage.pending

    def _when(self, mark: Mark) -> Condition:
        return self._coverage.sources[mark.path].branches[mark.line].when

    def _beyond_the_usual(self, path: str, home: Target) -> Plan[dict[int, Mark]]:
        marks = self._coverage.marks_in(path)
        for start in (configurations.usual(self._survey, home), configurations.everything(home)):
            if marks := {n: mark for n, mark in marks.items() if self._when(mark).options()}:
                values = (yield from Configure(start, self._survey.tree)).values
                marks = {
                    n: m
                    for n, m in marks.items()
                    if values and self._when(m).value(values) is False
                }
        return marks

    def _build_usual(self, target: Target) -> Plan[None]:
        """The usual configuration and 32 bits, and allmodconfig for what they leave."""
        builder, survey = self._builder, self._survey
        subjects = {
            p: w[:_WITNESSES] for p, w in self._witnesses.items() if survey.target_of(p) == target
        }
        files = list(dict.fromkeys(unit for each in subjects.values() for unit in each))
        everything, narrow = configurations.everything(target), list[Build]()

        def wide() -> Plan[None]:
            usual = yield from builder.build(configurations.usual(survey, target), files)
            pending = {
                u for p, each in subjects.items() if self._coverage.marks_in(p) for u in each
            }
            left = [path for path in files if path not in usual.after or path in pending]
            if left and not (builder.stopped and usual.after):
                yield from builder.build(everything, left)

        def on_32_bits() -> Plan[None]:
            shared = [path for path in files if arch_of(path) in (None, "x86", "arm")]
            with builder.record.attempt(Cell("L3", "32-bit build")):
                if (
                    shared
                    and target == survey.target()
                    and configurations.narrow(survey) != everything
                ):
                    # Lines that only 32 bits compiled still go through allmodconfig.
                    narrow.append(
                        (
                            yield from builder.build(
                                configurations.narrow(survey), shared, strike=False
                            )
                        )
                    )

        if files:
            yield from Together([wide(), on_32_bits()])
        for build in narrow:
            self._coverage.strike(build.seen)
        modular = [
            path
            for path in files
            if any(built.options for built in survey.ways(path))
            and not any(each.configuration.start == "allmodconfig" for each in builder.built(path))
        ]
        yield from builder.build_in_batches(everything, modular)

    def _reach_lines(self, path: str, marks: dict[int, Mark]) -> Plan[None]:
        pending = self._coverage.pending
        for number, mark in marks.items():
            if not (number in pending and self._builder.may_go_on()):
                continue
            for witnesses, goal in self._ways(mark):
                if number in pending and (key := (*witnesses[:1], goal)) not in self._attempted:
                    self._attempted.add(key)
                    for unit in self._able(witnesses, goal):
                        yield from self._builder.reach(
                            unit, goal, partial(self._is_compiled, number), arch_of(path)
                        )
            if number in pending and mark.copy == "code" and path.endswith(".h"):
                yield from self._include_alone(path, self._when(mark))
            # What a macro makes into text is compiled as that, if no other form of it is untried.
            if number in pending and number in self._coverage.quoted and self._builder.may_go_on():
                self._coverage.strike(Seen({number}))

    def _ways(self, mark: Mark) -> Iterator[tuple[list[str], Condition]]:
        """Files to compile, and what must hold in them."""
        survey, witnesses, when = self._survey, self._witnesses[mark.path], self._when(mark)
        if mark.copy != "macros" or not any(map(self._builder.built, witnesses)):
            yield witnesses, when
        for user, used_when in (
            macros.uses_of(survey, mark)[:_MOST_WAYS] if mark.copy == "macros" else ()
        ):
            users = (
                survey.files_including(user)
                if user.endswith(".h") and user != mark.path
                else [user]
            )
            yield (
                (witnesses if user == mark.path else units(survey, users, _WEIGHED)),
                when & used_when,
            )
        if mark.copy == "macros" and not self._builder.built(next(iter(witnesses), ""), when):
            yield witnesses, when
        for form in islice(dict.fromkeys(macros.forms_of(survey, mark)), _MOST_WAYS):
            if configurations.debug_switches(form) or (
                form.options() and not any(self._builder.built(u, form & when) for u in witnesses)
            ):
                yield witnesses, when & form

    def _able(self, witnesses: list[str], goal: Condition) -> list[str]:
        """The first few that seem able to be built while `goal` holds."""
        survey = self._survey
        if len(witnesses) == 1:
            return witnesses

        def is_able(unit: str) -> bool:
            targets = (
                [survey.target_of(unit)] if arch_of(unit) else installed_targets(survey.environ)
            )
            return any(
                configurations.is_plausible(
                    survey,
                    each,
                    any_of(b.condition for b in survey.kbuild(each.srcarch).builds(unit)),
                    goal,
                )
                for each in filter(None, targets)
            )

        return list(
            islice(filter(is_able, witnesses[:_WEIGHED]), 1 if goal.has_unknown else _WITNESSES)
        )

    def _reach_goals(self, witnesses: list[str], goals: list[Condition]) -> Plan[None]:
        builder = self._builder
        for goal in goals:
            if not any(builder.built(unit, goal) for unit in witnesses):
                for unit in self._able(witnesses, goal)[:1]:
                    yield from builder.reach(unit, goal, partial(builder.built, unit, goal))

    def _include_alone(self, header: str, goal: Condition) -> Plan[None]:
        """Where no user can be built so, as with a stub that all its users make needless."""
        builder, survey, home = self._builder, self._survey, self._survey.target_of(header)
        if not (home and builder.may_go_on()) or (header, goal) in self._attempted:
            return
        self._attempted.add((header, goal))
        start = configurations.usual(survey, home)
        if not (fitted := (yield from configurations.fitted(survey, start, goal))):
            return
        readings = []
        for tree, probes in ((survey.tree, self._coverage.probes()), (survey.base, None)):
            alone = survey.with_files(tree, {SPARE_FILE: macros.including(header)})
            found = yield from Compile(
                fitted, alone, {SPARE_FILE: f"{SPARE_FILE[:-1]}o"}, probes=probes
            )
            readings.append(found[SPARE_FILE].compiler)
        after, before = readings
        if after.finished or before.finished:  # else it needs what its users include first
            failing = builder.record.add(Examined(fitted.compiler_cell, header, after, before))
            builder.compiles.broken |= bool(failing) and not after.finished
            self._coverage.strike(after.seen)

    def _use_unused_macros(self, path: str) -> Plan[None]:
        survey, witnesses = self._survey, self._witnesses[path][:_WITNESSES]
        tried = [
            (b.configuration, u, survey.text(u))
            for u in witnesses
            if u.endswith(".c")
            for b in self._builder.built(u)
        ]
        if path.endswith(".h") and (home := survey.target_of(path)):
            tried.append((configurations.usual(survey, home), SPARE_FILE, macros.including(path)))
        for configuration, unit, text in [*tried[:_WITNESSES], *tried[_WITNESSES:][-1:]]:
            yield from macros.use_the_unused(self._builder, path, configuration, unit, text)
