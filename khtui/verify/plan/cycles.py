"""Modules that need each other, which depmod refuses and the kernel cannot load."""

import re

from khtui.core.phrases import phrase
from khtui.verify.facts import Concluded
from khtui.verify.plan.builder import Builder
from khtui.verify.plan.links import Need
from khtui.verify.steps import Cell, Plan

_EXPORT = re.compile(r"EXPORT\w*\(\s*(\w+)", re.I)
_WITNESSES = 3


def find(builder: Builder, need: Need) -> Plan[None]:
    """Record a failure if the module that provides a new need itself needs the first module."""
    links, build, survey = builder.links, need.build, builder.survey
    if not (builder.may_go_on() and (yield from _may_close_a_ring(builder, need))):
        return
    own = build.after[need.path].module
    provider = (yield from links.units(build, [need.home]))[need.home].module
    kbuild = survey.kbuild(build.configuration.target.srcarch)
    pending, reached = [(need.home, [own, provider])], {provider}
    while pending and provider not in ("", own) and builder.may_go_on():
        path, chain = pending.pop(0)
        inside = yield from links.units(build, links.module_of(build, path))
        wanted = {name for unit in inside.values() for name in unit.symbols.needs}
        homes = {paths[0] for paths in links.homes_of(build, wanted).values() if paths}
        modular = [home for home in homes if kbuild.when(home).bounds(build.values)[1] == 1]
        for home, unit in (yield from links.units(build, sorted(modular))).items():
            if unit.module not in ("", *reached) and wanted & unit.symbols.exports.keys():
                reached.add(unit.module)
                pending.append((home, [*chain, unit.module]))
        if own in reached:
            finding = links.finding(
                need, phrase("dependency cycle: {0}", " -> ".join([*chain, own]))
            )
            builder.record.add(Concluded(Cell("L3", "link", finding.configuration), [finding]))
            return


def _may_close_a_ring(builder: Builder, need: Need) -> Plan[bool]:
    """Whether the need may close a cycle: its module exports, and did not need the other yet."""
    survey, build, unit = builder.survey, need.build, need.build.after.get(need.path)
    mine, theirs = (builder.links.module_of(build, path) for path in (need.path, need.home))
    exports = unit and (unit.symbols.exports or any(_EXPORT.search(survey.text(p)) for p in mine))
    if not (unit and unit.module and exports):
        return False
    names = {name for path in theirs for name in _EXPORT.findall(survey.text(path))}
    witnesses = [p for p in mine if not names.isdisjoint(re.findall(r"\w+", survey.text(p)))]
    witnesses = [need.path, *witnesses[:_WITNESSES]]
    old = yield from builder.compiles.units(build.configuration, survey.base, witnesses)
    return not any(names & each.symbols.needs.keys() for each in old.values())
