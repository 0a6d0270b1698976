"""Link faults that lie beyond the files built so far: in a lost symbol's users, in another
configuration, or between modules. Where symbol tables cannot settle one, a whole kernel does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from khtui.core.phrases import phrase
from khtui.kernel.arch import Target, arch_of
from khtui.kernel.conditions import ALWAYS, Condition, any_of, built_in, enabled, equals
from khtui.kernel.kconfig import Kconfig
from khtui.verify.change.survey import Survey
from khtui.verify.facts import Examined
from khtui.verify.plan import configurations, cycles, symbols
from khtui.verify.plan.builder import Builder, left_by
from khtui.verify.plan.compiles import Build
from khtui.verify.plan.links import Need
from khtui.verify.plan.placing import placed
from khtui.verify.plan.users import nearest, units
from khtui.verify.steps import BuildKernel, Cell, Configuration, Kernel, Plan, Reading

_CALLERS = 3
"""How many of a header's users are tried without what its inline functions have come to call."""


def link_kernel(
    builder: Builder, configuration: Configuration, paths: Sequence[str]
) -> Plan[Kernel | None]:
    survey, cell = builder.survey, Cell("L3", "link", configuration.name)
    configuration = replace(configuration, folder="linked")
    places = list(dict.fromkeys([*paths, *survey.files]))

    def build(tree: str) -> Plan[Kernel]:
        kernel = yield from BuildKernel(cell, configuration, tree, asked_about=paths)
        found = [placed(survey, finding, places) for finding in kernel.link.findings]
        kernel.link = Reading(kernel.link.finished, found)
        return kernel

    with builder.record.attempt(cell):
        after = yield from build(survey.tree)
        before = (yield from build(survey.base)).link if after.link.findings else None
        failing = builder.record.add(Examined(cell, phrase("a whole kernel"), after.link, before))
        builder.compiles.broken |= bool(failing)
        return after
    return None


def check_the_rest(builder: Builder) -> Plan[None]:
    links, done = builder.links, set[str]()
    while builder.may_go_on() and (fresh := sorted(links.lost.keys() - done)):
        names = [name for name in fresh if links.lost[name][0] == links.lost[fresh[0]][0]]
        done.update(names)
        yield from _build_users_of_lost(builder, names)
    for target, goal, label, path in list(dict.fromkeys(_risky_configurations(builder))):
        if fitted := (yield from builder.fit(configurations.minimal(target), goal, label)):
            yield from builder.build_in_batches(fitted, [path])
    in_modules = (need for need in links.met if need.build.configuration.start == "allmodconfig")
    for need in {(need.path, need.home): need for need in in_modules}.values():
        yield from cycles.find(builder, need)
    yield from _link_what_is_open(builder)


def _build_users_of_lost(builder: Builder, names: list[str]) -> Plan[None]:
    """Build the files that name these symbols, which one file has stopped providing."""
    survey, since = builder.survey, len(builder.builds)
    home, builds = builder.links.lost[names[0]][0], [builder.links.lost[name][1] for name in names]
    naming = symbols.users(survey, names) - {home}
    naming = {path for path in naming if arch_of(home) in (None, arch_of(path) or arch_of(home))}
    users = units(survey, nearest(home, naming))
    if all(_is_only_unexported(name, *builder.links.lost[name]) for name in names):
        users = [path for path in users if _can_be_in_a_module(survey, path)]
    for build in builds:
        yield from builder.build_in_batches(build.configuration, users, since)
    target = survey.target_of(home) or builds[0].configuration.target
    left = yield from builder.build_somewhere(left_by(builder.builds[since:], users), target, since)
    builder.admit_unbuilt(phrase("{0} no longer provides {1} as it did", home, names[0]), left)


def _is_only_unexported(name: str, home: str, build: Build) -> bool:
    sides = (side[home] for side in (build.before, build.after) if home in side)
    places = [(unit.module, unit.symbols.defines.get(name)) for unit in sides]
    return places[1:] == places[:1]


def _can_be_in_a_module(survey: Survey, path: str) -> bool:
    kconfig = survey.kconfig((survey.target_of(path) or survey.target()).srcarch)
    return any(kconfig.kind(name) != "bool" for way in survey.ways(path) for name in way.options)


def _risky_configurations(builder: Builder) -> Iterator[tuple[Target, Condition, str, str]]:
    """Yield the configurations likeliest not to link: a target, goal, label and file to build."""
    survey, tried = builder.survey, dict[object, set[str]]()
    for need in builder.links.met:
        target = survey.target_of(need.path) or survey.target()
        kconfig, ways = survey.kconfig(target.srcarch), survey.ways(need.path)
        when = symbols.provided_when(survey, need.name, need.home, target.srcarch)
        callers = tried.setdefault(when, set())
        if not ways or (need.path not in survey.files and len(callers) >= _CALLERS):
            continue
        caller, own = ways[0].condition & _where_it_calls(builder, need), ways[0].options
        # It needs a `select` or `depends on`, or a stub.
        if when.options() and when.value(dict.fromkeys(kconfig.implied(own), "y")) is not True:
            callers.add(need.path)
            yield target, caller, "", need.path
        for name in may_be_modules(when.options(), own, kconfig):
            callers.add(need.path)
            label = " ".join([f"{name}=m", *(f"{each}=y" for each in own[-1:])])
            yield target, equals(name, "m") & built_in(caller) & when, label, need.path
    for path, rival in sorted(builder.links.rivals):
        target = survey.target_of(path) or survey.target()
        kbuild = survey.kbuild(target.srcarch)
        yield target, built_in(kbuild.when(path) & kbuild.when(rival)), "", path


def may_be_modules(names: list[str], callers_options: list[str], kconfig: Kconfig) -> list[str]:
    """Return those of the options that may be m while their caller is built in."""
    tristates = kconfig.tristates(names)
    forced = kconfig.implied(callers_options, built_in=True) if tristates else set()
    return [name for name in tristates if name not in forced]


def _where_it_calls(builder: Builder, need: Need) -> Condition:
    """Return the #if conditions of the changed lines that name the symbol, or else of any."""
    if not (file := builder.survey.files.get(need.path)):
        return ALWAYS
    source = builder.survey.source(need.path)
    lines = file.added.intersection(source.lines_naming(symbols.as_written(need.name)))
    arms = [source.branches[n].when for n in sorted(lines or filter(source.is_code, file.added))]
    return any_of(arms) if arms else ALWAYS


def _link_what_is_open(builder: Builder) -> Plan[None]:
    """Link whole kernels, as few as will do, for the needs that symbol tables left open.

    A file that lost a symbol is linked too, for the users that no search finds.
    """
    survey, links = builder.survey, builder.links
    gone = (at for name, at in links.lost.items() if not _is_only_unexported(name, *at))
    losses = [Need(path, "", build) for path, build in gone if survey.ways(path)]
    pending = [(need, *_goal_for(builder, need)) for need in [*links.open, *losses]]
    # The current architecture's small kernel is the likeliest to be built already.
    pending.sort(key=lambda each: each[1] != survey.target())
    while pending and builder.may_go_on():
        (first, target, goal), *rest = pending
        held, pending = [first], []
        for need, other, wish in rest:
            if other == target and configurations.is_plausible(survey, target, goal & wish):
                held, goal = [*held, need], goal & wish
            else:
                pending.append((need, other, wish))
        fitted = yield from builder.fit(configurations.minimal(target), goal)
        paths = [need.path for need in held]
        kernel = (yield from link_kernel(builder, fitted, paths)) if fitted else None
        for need in held if not builder.stopped else ():
            is_held = kernel and need.path in kernel.holders
            if need.name and not (kernel and need.name in kernel.needs):
                builder.record.gap(
                    "{0} now needs {1}. No object was found to provide it, and no small "
                    "kernel needs it, so only a full build can check it.",
                    need.path,
                    need.name,
                )
            elif not (need.name or need.build.before[need.path].object or is_held):
                builder.record.gap(
                    "{0} has lost a symbol, and no small kernel links it.", need.path
                )


def _goal_for(builder: Builder, need: Need) -> tuple[Target, Condition]:
    target, unit = need.build.configuration.target, need.build.after.get(need.path)
    target = target if need.name else builder.survey.target_of(need.path) or target
    when = builder.survey.kbuild(target.srcarch).when(need.path)
    modular = builder.survey.kconfig(target.srcarch).tristates(when.options())
    goal = equals(modular[-1], "m") & when if unit and unit.module and modular else built_in(when)
    goal &= enabled("TRACEPOINTS") if symbols.TRACEPOINT.match(need.name) else ALWAYS
    return target, goal & _where_it_calls(builder, need)
