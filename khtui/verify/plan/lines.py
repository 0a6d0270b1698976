"""Choosing the builds that compile every changed line."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from khtui.core.phrases import phrase
from khtui.kernel.arch import Target, arch_of
from khtui.kernel.conditions import ALWAYS, Condition
from khtui.kernel.paths import is_c_or_assembly, is_kernel_code
from khtui.verify.change.coverage import Mark
from khtui.verify.change.csource import code_differs, other_sides
from khtui.verify.facts import Examined
from khtui.verify.plan import configurations, guarded_names, macros
from khtui.verify.plan.builder import Builder, left_by
from khtui.verify.plan.compiles import Build
from khtui.verify.plan.known_faults import SPARE_FILE, in_spare_file
from khtui.verify.plan.users import Users, sample, second_builds, source_includers, units, users_of
from khtui.verify.steps import Cell, Configure, Plan, Seen, Together

_WITNESSES = 3
"""How many of a header's users are tried in each configuration, to reach its changed lines."""
_WEIGHED = 200
"""How many are considered for that."""
_MOST_WAYS = 6


class Lines:
    """The plan that gets each changed line through a compiler.

    A changed file's *witnesses* are the files to compile in order to compile it: itself, or those
    that include it. A *goal* is a condition that the configuration must meet.
    """

    def __init__(self, builder: Builder) -> None:
        self._builder, self._coverage = builder, builder.coverage
        self._survey = survey = builder.survey
        self._attempted: set[object] = set()
        self.users: list[Users] = []
        self._witnesses: dict[str, list[str]] = {}
        """Each changed file's witnesses, best first."""
        for path, file in survey.files.items():
            if not is_c_or_assembly(path):
                continue
            includers = units(survey, source_includers(survey, path))
            if not is_kernel_code(path):
                self._witnesses |= {path: includers} if includers else {}
                continue
            if file.old_path != path and survey.ways(file.old_path):
                self._witnesses[file.old_path] = [file.old_path]  # its Makefile still wants it
            if survey.ways(path) or (not file.after and survey.ways(path, survey.base)):
                self._witnesses[path] = [path, *includers]
            elif not file.is_edited or code_differs(file):
                self.users.append(users := users_of(survey, file))
                others = sample(survey, users, 2 * _WITNESSES)
                self._witnesses[path] = [*users.naming, *others] if file.after else []

    def compile_them(self) -> Plan[None]:
        """Compile every changed line. Those beyond the usual builds go first: typos hide there."""
        builder, survey = self._builder, self._survey
        for path in self._witnesses:
            if (home := survey.target_of(path)) and not survey.listing:
                yield from self._reach_lines(path, (yield from self._beyond_the_usual(path, home)))
        for target in dict.fromkeys(filter(None, map(survey.target_of, self._witnesses))):
            # Whatever else has failed, the compiler has its say once.
            if not (builder.stopped if builder.builds else builder.compiles.broken):
                yield from self._build_usual(target)
        for path, witnesses in self._witnesses.items():
            if survey.listing:
                yield from self._reach_goals(witnesses[:1], [ALWAYS])
            else:
                yield from self._reach_lines(path, self._coverage.marks_in(path))
                yield from self._use_unused_macros(path)

    def compile_their_includers(self) -> Plan[None]:
        """Build the files that include or recompile a changed .c file, under their own flags."""
        builder, survey = self._builder, self._survey
        for file in filter(code_differs, survey.present(".c")):
            home = survey.target_of(file.path) or survey.target()
            arches = (None, home.srcarch)
            for path, twin in second_builds(survey, file.path).items():
                if arch_of(path) in arches and not (yield from self._links_as_before(twin, home)):
                    builder.record.gap(
                        phrase("{0} also compiles {1}. Build that yourself.", path, file.path)
                    )
            own = [path for path in source_includers(survey, file.path) if arch_of(path) in arches]
            left = yield from builder.build_somewhere(left_by(builder.builds, own), home)
            builder.admit_unbuilt(phrase("Other files include {0}", file.path), left)

    def try_their_neighbours(self) -> Plan[None]:
        """Build with the changed #if arms off, and without the options that new code leans on.

        Code beside an arm may then be unused or lack something, and a field may be missing.
        """
        survey = self._survey
        for path in self._witnesses.keys() & self._coverage.sources.keys():
            if self._builder.may_go_on():
                file = survey.files[path]
                goals = [goal for goal in other_sides(file) if goal.options()]
                goals += guarded_names.conditions_without(survey, file) * ("L3" in survey.levels)
                yield from self._reach_goals(self._witnesses[path], goals)

    def why_not_compiled(self, mark: Mark) -> str:
        builder, witnesses = self._builder, self._witnesses.get(mark.path, [])
        if builder.stopped and builder.compiles.broken:
            return phrase("the build has errors")
        if builder.stopped:
            return phrase("it was left for later")
        if builder.cut_short:
            return phrase("the time budget ran out")
        obstacle = self._coverage.obstacle(mark)
        if not is_kernel_code(mark.path):
            return obstacle or phrase("it is not kernel code, and needs its own Makefile")
        if not any(map(builder.built, witnesses)):
            return builder.why_not_built([*witnesses * (not arch_of(mark.path)), mark.path][0])
        hint = configurations.missing_compiler(self._survey, self._when(mark))
        return (obstacle or phrase("no file that was built holds it")) + hint

    def unbuilt(self) -> list[str]:
        """Return the changed source files that no build has compiled."""
        paths = (f.path for f in self._survey.present(".c", ".S") if f.path in self._witnesses)
        return [path for path in paths if not any(map(self._builder.built, self._witnesses[path]))]

    def _links_as_before(self, twin: str, home: Target) -> Plan[bool]:
        """Whether the second object built from a changed file has the symbols that it had.

        No search finds what that object links with, so any difference is left to the person.
        """
        build = Build(configurations.everything(home))
        with self._builder.record.attempt(build.configuration.compiler_cell):
            yield from self._builder.compiles.compare(build, [twin])
        old, new = build.before.get(twin), build.after.get(twin)
        is_alike = old and new and new.compiler.finished and old.symbols == new.symbols
        return bool(is_alike) or self._builder.stopped

    def _is_compiled(self, mark: int) -> bool:
        return mark not in self._coverage.pending

    def _when(self, mark: Mark) -> Condition:
        return self._coverage.sources[mark.path].branches[mark.line].when

    def _beyond_the_usual(self, path: str, home: Target) -> Plan[dict[int, Mark]]:
        """Return the marks whose #if is off in both the usual configuration and allmodconfig."""
        marks = {n: m for n, m in self._coverage.marks_in(path).items() if self._when(m).options()}
        for start in (configurations.usual(self._survey, home), configurations.everything(home)):
            values = (yield from Configure(start, self._survey.tree)).values if marks else None
            taken = {n: self._when(mark).value(values or {}) for n, mark in marks.items()}
            marks = {n: mark for n, mark in marks.items() if values and taken[n] is False}
        return marks

    def _build_usual(self, target: Target) -> Plan[None]:
        """Build the witnesses in the usual configuration and on 32 bits, then in allmodconfig."""
        builder, survey, everything = self._builder, self._survey, configurations.everything(target)
        subjects = [path for path in self._witnesses if survey.target_of(path) == target]
        seen_on_32_bits: list[Seen] = []

        def witnesses(paths: Iterable[str]) -> list[str]:
            first = (unit for path in paths for unit in self._witnesses[path][:_WITNESSES])
            return list(dict.fromkeys(first))

        def wide() -> Plan[None]:
            usual = yield from builder.build(configurations.usual(survey, target), files)
            pending = witnesses(filter(self._coverage.marks_in, subjects))
            left = [path for path in files if path not in usual.after or path in pending]
            if left and not (builder.stopped and usual.after):
                yield from builder.build(everything, left)

        def narrow() -> Plan[None]:
            shared = [path for path in files if arch_of(path) in (None, "x86", "arm")]
            with builder.record.attempt(Cell("L3", "32-bit build")):
                if shared and (configuration := configurations.narrow(survey)) != everything:
                    build = yield from builder.build(configuration, shared, strike=False)
                    seen_on_32_bits.append(build.seen)

        if files := witnesses(subjects):
            yield from Together([wide(), narrow()] if target == survey.target() else [wide()])
        for seen in seen_on_32_bits:  # only now, so that such lines go through allmodconfig too
            self._coverage.strike(seen)
        modules = (build for build in builder.builds if build.configuration.start == "allmodconfig")
        modular = [p for p in left_by(modules, files) if any(w.options for w in survey.ways(p))]
        yield from builder.build_in_batches(everything, modular)

    def _reach_lines(self, path: str, marks: dict[int, Mark]) -> Plan[None]:
        """Try further witnesses and configurations until each of these marks is compiled."""
        builder = self._builder
        for number, mark in marks.items():
            done = partial(self._is_compiled, number)
            for witnesses, goal in self._ways(mark) if builder.may_go_on() and not done() else ():
                if not done() and self._is_untried(*witnesses[:1], goal):
                    for unit in self._able(witnesses, goal):
                        yield from builder.reach(unit, goal, done, arch_of(path))
            if not done() and mark.copy == "code" and path.endswith(".h"):
                yield from self._include_alone(path, self._when(mark))
            # What a macro makes into text is compiled as that, if no other form of it is untried.
            if number in self._coverage.quoted and builder.may_go_on():
                self._coverage.strike(Seen({number}))

    def _is_untried(self, *attempt: object) -> bool:
        """Whether this attempt is new. It counts as tried from now on."""
        is_new = attempt not in self._attempted
        self._attempted.add(attempt)
        return is_new

    def _ways(self, mark: Mark) -> Iterator[tuple[list[str], Condition]]:
        """Yield each way to reach the mark: files to compile, and what must hold in them."""
        survey, witnesses, when = self._survey, self._witnesses[mark.path], self._when(mark)
        uses = macros.uses_of(survey, mark) if mark.copy == "macros" else []
        for user, used_when in uses[:_MOST_WAYS]:
            users = survey.files_including(user) if user.endswith(".h") else [user]
            through = witnesses if user == mark.path else units(survey, users, _WEIGHED)
            yield through, when & used_when
        if mark.copy != "macros" or not self._any_built(witnesses, when):
            yield witnesses, when
        for form in islice(dict.fromkeys(macros.forms_of(survey, mark)), _MOST_WAYS):
            is_untried = form.options() and not self._any_built(witnesses, form & when)
            if is_untried or configurations.debug_switches(form):
                yield witnesses, when & form

    def _any_built(self, witnesses: list[str], holds: Condition) -> bool:
        return any(self._builder.built(unit, holds) for unit in witnesses)

    def _able(self, witnesses: list[str], goal: Condition) -> list[str]:
        """Return the first few witnesses that seem able to be built while `goal` holds."""
        survey = self._survey

        def is_able(unit: str) -> bool:
            targets = (start.target for start in configurations.starts(survey, arch_of(unit)))
            goals = ((each, goal & survey.kbuild(each.srcarch).when(unit)) for each in targets)
            return any(configurations.is_plausible(survey, *each) for each in goals)

        able = filter(is_able, witnesses[:_WEIGHED]) if len(witnesses) > 1 else witnesses
        return list(islice(able, 1 if goal.has_unknown else _WITNESSES))

    def _reach_goals(self, witnesses: list[str], goals: list[Condition]) -> Plan[None]:
        """Build one witness under each goal that no build has met yet."""
        for goal in goals:
            done = partial(self._any_built, witnesses, goal)
            for unit in [] if done() else self._able(witnesses, goal)[:1]:
                yield from self._builder.reach(unit, goal, done)

    def _include_alone(self, header: str, goal: Condition) -> Plan[None]:
        """Compile a header in a spare file, for lines that none of its users can reach."""
        builder, survey, home = self._builder, self._survey, self._survey.target_of(header)
        if not (home and self._is_untried(header, goal)):
            return
        if not (fitted := (yield from builder.fit(configurations.usual(survey, home), goal))):
            return
        # It may lean on what its users include first, so it is not blamed without that.
        users = [path for path in self._witnesses[header] if path.endswith(".c")][:1]
        for user in [*users, ""]:
            text, probes = macros.including(survey, header, user), self._coverage.probes()
            step = replace(in_spare_file(survey, fitted, survey.tree, text), probes=probes)
            after = (yield from step)[SPARE_FILE].compiler
            step = in_spare_file(survey, fitted, survey.base, text)
            before = (yield from step)[SPARE_FILE].compiler
            if after.finished or (before.finished and (user or not users)):
                failing = builder.record.add(Examined(fitted.compiler_cell, header, after, before))
                builder.compiles.broken |= bool(failing) and not after.finished
                self._coverage.strike(after.seen)
                return

    def _use_unused_macros(self, path: str) -> Plan[None]:
        builder, survey = self._builder, self._survey
        in_c = [unit for unit in self._witnesses[path][:_WITNESSES] if unit.endswith(".c")]
        for unit, build in [(u, build) for u in in_c for build in builder.built(u)][:_WITNESSES]:
            yield from macros.use_the_unused(builder, path, build.configuration, unit)
        if path.endswith(".h") and (home := survey.target_of(path)):
            usual = configurations.usual(survey, home)
            yield from macros.use_the_unused(builder, path, usual, SPARE_FILE)
