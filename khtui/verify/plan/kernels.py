"""Link faults that lie beyond the files built so far: in a lost symbol's users, in another
configuration, or between modules. Where symbol tables cannot settle one, a whole kernel does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from khtui.kernel.arch import Target, arch_of
from khtui.kernel.conditions import ALWAYS, Condition, any_of, built_in, enabled, equals
from khtui.kernel.kconfig import Kconfig
from khtui.verify.change.survey import Survey
from khtui.verify.facts import Concluded, Examined
from khtui.verify.plan import configurations, symbols
from khtui.verify.plan.builder import Builder
from khtui.verify.plan.compiles import Build
from khtui.verify.plan.links import Need
from khtui.verify.plan.placing import placed
from khtui.verify.plan.users import nearest, units
from khtui.verify.report import Finding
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
        failing = builder.record.add(Examined(cell, "a whole kernel", after.link, before))
        builder.compiles.broken |= bool(failing)
        return after
    return None


def check_the_rest(builder: Builder) -> Plan[None]:
    links = builder.links
    done: set[str] = set()
    while fresh := sorted(links.lost.keys() - done):
        done.update(fresh)
        yield from _build_users_of_lost(builder, fresh)
    for start, goal, label, path in list(dict.fromkeys(_risky_configurations(builder))):
        minimal = configurations.minimal(start)
        if builder.may_go_on() and (
            fitted := (yield from configurations.fitted(builder.survey, minimal, goal, label))
        ):
            yield from builder.build_in_batches(fitted, [path])
    for need in list(dict.fromkeys(links.met)):
        if builder.may_go_on():
            yield from _find_cycle(builder, need)
    yield from _link_what_is_open(builder)


def _build_users_of_lost(builder: Builder, names: list[str]) -> Plan[None]:
    survey, since = builder.survey, len(builder.builds)
    by_home: dict[str, list[str]] = {}
    for name in names:
        by_home.setdefault(builder.links.lost[name][0], []).append(name)
    for home, lost in by_home.items():
        if not builder.may_go_on():
            return
        naming = symbols.users(survey, lost) - {home}
        if owner := arch_of(home):
            naming = {path for path in naming if arch_of(path) in (None, owner)}
        users = units(survey, nearest(home, naming))
        builds = [builder.links.lost[name][1] for name in lost]
        if all(
            _is_only_unexported(home, name, each) for name, each in zip(lost, builds, strict=True)
        ):
            users = [path for path in users if _can_be_in_a_module(survey, path)]
        for configuration in {
            each.configuration.name: each.configuration for each in builds
        }.values():
            yield from builder.build_in_batches(configuration, users, since)
        users = [path for path in users if not any(path in b.after for b in builder.builds[since:])]
        target = survey.target_of(home) or builds[0].configuration.target
        left = yield from builder.build_somewhere(users, target, since)
        builder.admit_unbuilt(f"{home} no longer provides {lost[0]} as it did", left)


def _is_only_unexported(home: str, name: str, build: Build) -> bool:
    old, new = build.before[home], build.after.get(home)
    return bool(
        new
        and new.module == old.module
        and new.symbols.defines.get(name) == old.symbols.defines.get(name)
    )


def _can_be_in_a_module(survey: Survey, path: str) -> bool:
    if not (target := survey.target_of(path)):
        return any(built.options for built in survey.ways(path))
    kconfig = survey.kconfig(target.srcarch)
    kinds = (kconfig.kind(name) for built in survey.ways(path) for name in built.options)
    return any(kind != "bool" for kind in kinds)


def _risky_configurations(builder: Builder) -> Iterator[tuple[Target, Condition, str, str]]:
    """What to add to allnoconfig, with a label if it needs one, and the file to build."""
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
        if home := survey.target_of(path):
            target = home
            both = (
                any_of(b.condition for b in survey.kbuild(target.srcarch).builds(p))
                for p in (path, rival)
            )
            yield target, built_in(next(both)) & built_in(next(both)), "", path


def may_be_modules(names: list[str], callers_options: list[str], kconfig: Kconfig) -> list[str]:
    """Those of the options that nothing plainly keeps from being m while the caller is built in."""
    tristates = [name for name in names if kconfig.kind(name) == "tristate"]
    forced = kconfig.implied(callers_options, built_in=True) if tristates else set()
    return [name for name in tristates if name not in forced]


def _where_it_calls(builder: Builder, need: Need) -> Condition:
    """The #if lines around the changed lines that name the symbol, or else around any."""
    if not (file := builder.survey.files.get(need.path)):
        return ALWAYS
    source = builder.survey.source(need.path)
    lines = file.added.intersection(source.lines_naming(symbols.as_written(need.name)))
    arms = [source.branches[n].when for n in sorted(lines or filter(source.is_code, file.added))]
    return any_of(arms) if arms else ALWAYS


def _find_cycle(builder: Builder, need: Need) -> Plan[None]:
    """Modules that need each other, which depmod refuses and the kernel cannot load."""
    links, build, survey = builder.links, need.build, builder.survey
    if not ((unit := build.after.get(need.path)) and unit.module):
        return
    members = links.module_of(build, need.path)
    if not (unit.symbols.exports or any("export" in survey.text(p).lower() for p in members)):
        return
    provider = (yield from links.units(build, [need.home]))[need.home]
    if provider.module in ("", unit.module):
        return
    # If the base's module needed that one already, there is no new way round.
    exports = provider.symbols.exports.keys()
    witnesses = [need.path, *[p for p in survey.files_naming(exports) if p in members][:_CALLERS]]
    old = yield from builder.compiles.units(build.configuration, survey.base, witnesses)
    if any(exports & each.symbols.needs.keys() for each in old.values()):
        return
    chains, pending = {provider.module: [unit.module, provider.module]}, [need.home]
    while pending and builder.may_go_on():
        inside = yield from links.units(build, links.module_of(build, pending.pop(0)))
        wanted = {name for each in inside.values() for name in each.symbols.needs}
        homes = links.homes_of(build, [name for name in wanted if not symbols.SUPPLIED.match(name)])
        modular = {
            paths[0]
            for paths in homes.values()
            if paths
            and any(b.condition.bounds(build.values)[1] == 1 for b in survey.ways(paths[0]))
        }
        chain = next((chains[each.module] for each in inside.values() if each.module in chains), [])
        for path, other in (yield from links.units(build, sorted(modular - inside.keys()))).items():
            if not other.module or wanted.isdisjoint(other.symbols.exports):
                continue
            if other.module == unit.module:
                message = (
                    f"dependency cycle through {need.name}: {' -> '.join([*chain, unit.module])}"
                )
                finding = Finding("L3", "link", "", 0, message, True, build.configuration.name)
                cell = Cell("L3", "link", build.configuration.name)
                builder.record.add(
                    Concluded(cell, [placed(survey, finding, [need.path], need.name)])
                )
                return
            if other.module not in chains:
                chains[other.module] = [*chain, other.module]
                pending.append(path)


def _link_what_is_open(builder: Builder) -> Plan[None]:
    """A lost symbol's file is linked too, for the users that no search finds."""
    survey, links = builder.survey, builder.links
    linked: dict[object, Kernel | None] = {}
    losses = [Need(path, "", build) for path, build in links.lost.values() if survey.ways(path)]
    # The current architecture's small kernel is the likeliest to be built already.
    needs = sorted(links.open, key=lambda need: need.build.configuration.target != survey.target())
    for need in [*needs, *losses]:
        if not builder.may_go_on():
            return
        target, unit = need.build.configuration.target, need.build.after.get(need.path)
        target = target if need.name else survey.target_of(need.path) or target
        goal = any_of(each.condition for each in survey.kbuild(target.srcarch).builds(need.path))
        options = [
            name
            for name in goal.options()
            if survey.kconfig(target.srcarch).kind(name) == "tristate"
        ]
        goal = (
            equals(options[-1], "m") & goal if unit and unit.module and options else built_in(goal)
        )
        goal &= _where_it_calls(builder, need)
        goal &= enabled("TRACEPOINTS") if symbols.TRACEPOINT.match(need.name) else ALWAYS
        if (key := (target, goal, need.path)) not in linked:
            fitted = yield from configurations.fitted(survey, configurations.minimal(target), goal)
            linked[key] = (yield from link_kernel(builder, fitted, [need.path])) if fitted else None
        kernel = linked[key]
        if need.name and not (builder.stopped or (kernel and need.name in kernel.needs)):
            builder.record.gap(
                f"{need.path} now needs {need.name} in {need.build.configuration.name}. No object "
                "was found to provide it, "
                "and no small kernel needs it. Only a full build can tell."
            )
