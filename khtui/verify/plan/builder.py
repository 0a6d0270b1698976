"""Building files in one configuration after another, and keeping account of what was built."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from khtui.core.phrases import joined, phrase
from khtui.core.text import some
from khtui.kernel.arch import Target, arch_of
from khtui.kernel.conditions import ALWAYS, Condition
from khtui.verify.change.coverage import Coverage
from khtui.verify.change.survey import Survey
from khtui.verify.plan import configurations
from khtui.verify.plan.assignments import Assignment
from khtui.verify.plan.compiles import Build, Compiles
from khtui.verify.plan.links import Links
from khtui.verify.record import Record
from khtui.verify.steps import Configuration, Plan

FINISH = phrase("To finish, run again with a larger --budget (verify.budget_seconds).")
_BATCH_PER_CPU = 4
_MOST_FILES = 24
"""The most files built for one option or flag. With more, an even sample stands in."""


class Builder:
    def __init__(self, survey: Survey, record: Record, coverage: Coverage, eager: bool) -> None:
        """Start with nothing built. When `eager`, any failure ends the plan, not only an error."""
        self.survey, self.record, self.coverage = survey, record, coverage
        self.compiles = Compiles(survey, record, coverage)
        self.links = Links(survey, record, self.compiles)
        self.builds: list[Build] = []
        self.idle: dict[str, list[Assignment]] = {}
        """The changed lines that no build so far depends on, for each Makefile that was tried."""
        self.cut_short = False
        self._eager = eager

    @property
    def stopped(self) -> bool:
        return self.compiles.broken or (self._eager and bool(self.record.failures))

    def may_go_on(self) -> bool:
        self.cut_short |= not self.stopped and self.survey.out_of_time
        return not (self.stopped or self.cut_short)

    def built(self, path: str, holds: Condition = ALWAYS) -> list[Build]:
        """Return the builds that compiled the file, even with errors, where `holds` may be true."""
        return [b for b in self.builds if path in b.after and holds.value(b.values) is not False]

    def build(
        self,
        configuration: Configuration,
        paths: Collection[str],
        *,
        strike: bool = True,
        whole: bool = False,
    ) -> Plan[Build]:
        """Compile those of `paths` that the configuration builds, and record what is new."""
        build = Build(configuration)
        with self.record.attempt(configuration.compiler_cell):
            yield from self.compiles.compare(build, paths)
            self.builds.append(build)
            if strike:
                self.coverage.strike(build.seen)
            if "L3" in self.survey.levels:
                yield from self.links.check(build, whole=whole)
        return build

    def build_in_batches(
        self, configuration: Configuration, paths: Sequence[str], since: int = 0
    ) -> Plan[None]:
        """Build the paths that builds from number `since` on lack, until the plan is to stop."""
        same = (each for each in self.builds[since:] if each.configuration == configuration)
        paths, size = left_by(same, paths), _BATCH_PER_CPU * self.survey.cpus
        for start in range(0, len(paths), size):
            if self.may_go_on():
                yield from self.build(configuration, paths[start : start + size])

    def build_somewhere(
        self, paths: Sequence[str], home: Target, since: int = 0
    ) -> Plan[list[str]]:
        """Build each in allmodconfig, or else a fitted configuration. Returns those left."""

        def is_built(path: str) -> bool:
            return not left_by(self.builds[since:], [path])

        targets = {path: self.survey.target_of(path, home) for path in paths}
        for target in dict.fromkeys(filter(None, targets.values())):
            own = [path for path in paths if targets[path] == target]
            yield from self.build_in_batches(configurations.everything(target), own, since)
        arch = home.srcarch if home != self.survey.target() else None
        for path in paths:
            yield from self.reach(path, ALWAYS, partial(is_built, path), arch_of(path) or arch)
        return left_by(self.builds[since:], paths)

    def reach(
        self, unit: str, goal: Condition, done: Callable[[], object], arch: str | None = None
    ) -> Plan[None]:
        """Build `unit` in one configuration after another that meets `goal`, until `done()`."""
        survey = self.survey
        for start in [] if done() else configurations.starts(survey, arch or arch_of(unit)):
            if done():
                return
            both = survey.kbuild(start.target.srcarch).when(unit) & goal
            if fitted := (yield from self.fit(start, both)):
                yield from self.build(fitted, [unit])
                if fitted.defines or not goal.has_unknown:
                    return  # only a macro, such as __BIG_ENDIAN, is worth another architecture

    def fit(
        self, start: Configuration, goal: Condition, label: str = ""
    ) -> Plan[Configuration | None]:
        """Return `start` changed to meet `goal`; None if that fails or the plan is to stop."""
        if self.may_go_on():
            return (yield from configurations.fitted(self.survey, start, goal, label))
        return None

    def spread(self, paths: Sequence[str], subject: str, at_hand: Sequence[str] = ()) -> list[str]:
        """Return the paths, or a sample of too many: from those `at_hand`, if they are enough."""
        paths = list(dict.fromkeys(paths))
        if len(paths) <= _MOST_FILES:
            return paths
        self.record.note(
            phrase("{0} affects {1} files; built {2}.", subject, len(paths), _MOST_FILES)
        )
        if len(handy := list(dict.fromkeys(at_hand))) >= _MOST_FILES:
            paths = handy
        return [paths[index * len(paths) // _MOST_FILES] for index in range(_MOST_FILES)]

    def why_not_built(self, path: str) -> str:
        if not self.survey.target_of(path):
            return self.survey.no_compiler(arch_of(path) or "")
        if not (ways := self.survey.ways(path)):
            return phrase("no Makefile builds it, and no file that is built includes it")
        hint = configurations.missing_compiler(self.survey, ways[0].condition)
        return phrase("no configuration was found with {0}{1}", ways[0].condition, hint)

    def admit_unbuilt(self, summary: str, left: Sequence[str]) -> None:
        """Record a gap for files that had to be built and were not, unless the change failed."""
        if left and not self.stopped:
            reasons = dict.fromkeys(map(self.why_not_built, left[:3]))
            why = FINISH if self.cut_short else joined("; ", reasons)
            self.record.gap("{0}. Not built: {1}. {2}", summary, some(left, 3), why)


def left_by(builds: Iterable[Build], paths: Sequence[str]) -> list[str]:
    done = {path for build in builds for path in build.after}
    return [path for path in paths if path not in done]
