"""Finding, among the objects that were built, those that a Kbuild file's changed lines bear on."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial

from khtui.kernel.arch import Target, arch_of
from khtui.kernel.conditions import Condition, all_of, equals
from khtui.kernel.kbuild import Built, Kbuild
from khtui.kernel.kbuild_syntax import listing_options
from khtui.verify.change.files import ChangedFile
from khtui.verify.change.survey import Survey
from khtui.verify.host.object_tree import SKIP_PREPARE
from khtui.verify.plan import assignments
from khtui.verify.plan.assignments import Assignment
from khtui.verify.plan.builder import Builder
from khtui.verify.steps import MakeGoals, Plan

# As single objects are compiled.
_AS_COMPILED = ("W=1", "delay-objtool=", SKIP_PREPARE)
_MOST_CONFIGURATIONS = 4
_MOST_FITTED = 2
_OBJECT_OR_FOLDER = re.compile(r"(?:[\w./+-]|\b,\b)+(?:\.o\b|/(?!\S))")
_TRACER = re.compile(r"khtui_line_(\d+)$")
_LIST_OF_BOARDS = re.compile(r"(dtb|subdir)-(y|\$\(CONFIG_\w+\))?|\S+-dtbs")


def source_of(survey: Survey, built: Built) -> str:
    assembly = f"{built.stem}.S"
    return assembly if survey.text(assembly) else f"{built.stem}.c"


def lists_boards(survey: Survey, path: str, each: Assignment) -> bool:
    """The device tree checkers build what such a line names."""
    options = listing_options(each.variable)
    known = survey.kconfig(arch_of(path) or "").entries if options else {}
    return bool(_LIST_OF_BOARDS.fullmatch(each.variable)) and all(o in known for o in options)


class Effects:
    def __init__(self, builder: Builder, file: ChangedFile, target: Target) -> None:
        self._builder, self._survey = builder, builder.survey
        self._file, self._target = file, target
        self._changed = assignments.changed(file)
        self._lists: dict[Assignment, tuple[list[str], Condition]] = {}
        """For each line that lists objects: their sources, and when it takes effect."""
        self._own: list[Built] = []

    def propose(
        self, folder: str, depth: int, built: Sequence[Built], moved: Sequence[Built]
    ) -> list[str]:
        """Work out from the text which lines list objects. Returns a source to build for each."""
        self._own = [b for b in built if b.target.startswith(posixpath.dirname(self._file.path))]
        conditions = self._where_listed(folder, depth) if self._changed else {}
        # A list that starts empty names nothing to build. What it drops is checked as a removal.
        self._changed = [a for a in self._changed if a.value or a.statement.line not in conditions]
        listings = Counter(b.stem for b in built)
        for each in (each for each in self._changed if each.statement.line in conditions):
            words = _OBJECT_OR_FOLDER.findall(each.value)
            named = [b for b in built if any(_is_named(b, word) for word in words)]
            named = named or [*moved] * ("$" in each.value)
            if (when := conditions[each.statement.line]).has_unknown:
                named = [b for b in named if listings[b.stem] == 1]  # or another line may be why
            named.sort(key=lambda b: b not in moved)
            if sources := [source_of(self._survey, b) for b in named]:
                self._lists[each] = sources, when
        return [sources[0] for sources, _ in self._lists.values()]

    def idle(self) -> Plan[list[Assignment]]:
        """Return the changed assignments that no object that was built is seen to depend on."""
        left, unlisted = [], [each for each in self._changed if each not in self._lists]
        for each, (sources, when) in self._lists.items():
            # make gives no unit for an object that it does not find listed.
            if not (yield from self._reach(sources, when)):
                left.append(each)
        left += yield from self._not_in_commands(unlisted)
        return sorted(left, key=lambda each: each.statement.line)

    def _where_listed(self, folder: str, depth: int) -> dict[int, Condition]:
        """Add an object to each line, and see which of those the Makefiles would build."""
        path = self._file.path
        traced = ((a, f"{a.value} khtui_line_{a.statement.line}.o") for a in self._changed)
        text = assignments.rewritten(self._file.new_text, traced).encode(errors="replace")

        def read(name: str) -> bytes | None:
            return text if name == path else self._survey.read(self._survey.tree, name)

        depth *= folder != posixpath.dirname(path)
        built = Kbuild(read, self._target.srcarch).built_from(folder, depth)
        return {int(found[1]): b.condition for b in built if (found := _TRACER.search(b.stem))}

    def _not_in_commands(self, left: list[Assignment]) -> Plan[list[Assignment]]:
        builder, survey = self._builder, self._survey
        needs = {each: self._needs(each) for each in left}
        for sources, when in needs.values():
            yield from self._reach(sources, when)
        tries = dict.fromkeys(left, 0)
        for build in list(builder.builds):
            due = [
                each
                for each in left
                if tries[each] < _MOST_CONFIGURATIONS
                and needs[each][1].value(build.values) is not False
                and not build.after.keys().isdisjoint(needs[each][0])
            ]
            if due and builder.may_go_on():
                configuration, wanted = build.configuration, {s for a in due for s in needs[a][0]}
                done = [p for p in build.after if p in wanted and build.after[p].compiler.finished]
                goals = builder.compiles.objects_of(configuration, survey.tree, build.values, done)
                step = MakeGoals(
                    configuration.compiler_cell,
                    configuration,
                    survey.tree,
                    [*_AS_COMPILED, *goals.values()],
                )
                idle = due
                if goals:
                    idle = yield from assignments.without_effect(survey, self._file, due, step)
                left = [each for each in left if each in idle or each not in due]
                tries |= {each: tries[each] + 1 for each in due}
        return left

    def _needs(self, each: Assignment) -> tuple[list[str], Condition]:
        """The sources whose commands it may bear on, and when. Kbuild reads no `ccflags-m`."""
        named = [b for b in self._own if f"_{posixpath.basename(b.target)}" in each.variable]
        when = all_of(equals(name, "y") for name in listing_options(each.variable))
        sources = [source_of(self._survey, built) for built in named or self._own]
        return sources, each.statement.guard & when

    def _reach(self, sources: Sequence[str], when: Condition) -> Plan[bool]:
        """Have one of the sources built where `when` holds, if that can be done."""
        is_done = partial(_is_any_built, self._builder, sources, when)
        for source in sources[:_MOST_FITTED]:
            yield from self._builder.reach(source, when, is_done)
        return is_done()


def _is_any_built(builder: Builder, sources: Sequence[str], when: Condition) -> bool:
    return any(builder.built(source, when) for source in sources)


def _is_named(built: Built, word: str) -> bool:
    if word.endswith("/"):
        return f"/{word}" in f"/{built.target}"
    return any(f"/{name}".endswith(f"/{word.lstrip('/')}") for name in (built.target, built.module))
