"""Building a changed header's users: those that name the change, and a sample of the rest."""

from khtui.core.phrases import phrase
from khtui.kernel.arch import Target
from khtui.kernel.conditions import built_in, equals
from khtui.verify.change.csource import other_sides
from khtui.verify.plan import configurations
from khtui.verify.plan.builder import Builder
from khtui.verify.plan.users import Users, nearest, sample, units
from khtui.verify.steps import Cell, Plan


def build_users(builder: Builder, users: Users) -> Plan[None]:
    survey = builder.survey
    if not (home := survey.target_of(users.subject)):
        return
    left = yield from builder.build_somewhere(users.naming, home)
    # Another header that names what changed is compiled by any one file that includes it.
    for header in users.naming_headers if builder.may_go_on() else ():
        includers = survey.files_including(header)
        if not any(path in each.after for each in builder.builds for path in includers):
            users.naming += (extra := units(survey, nearest(header, includers), 1))
            left += yield from builder.build_somewhere(extra, home)
    yield from _under_each_arm(builder, users, home)
    count = survey.settings.verify.header_sample
    chosen = sample(survey, users, count) or users.naming[: min(count, 2)]
    for start in ("allmodconfig", "allyesconfig"):
        yield from builder.build_in_batches(configurations.everything(home, start), chosen)
    if home == survey.target():  # a wider type can break its users' formats and divisions
        with builder.record.attempt(Cell("L3", "32-bit build")):
            yield from builder.build_in_batches(configurations.narrow(survey), users.naming)
    count = len(users.naming)
    summary = phrase(
        "{0}: built {1} of {2} users that {3}", users.subject, count - len(left), count, users.why
    )
    if users.others:
        built = len([*filter(builder.built, chosen)])
        summary += phrase(", and {0} of {1} others", built, len(users.others))
    if users.naming or users.others:
        builder.record.note(summary + ".")
    builder.admit_unbuilt(summary, left)


def _under_each_arm(builder: Builder, users: Users, home: Target) -> Plan[None]:
    """Build the users under each changed #if arm that allmodconfig skips, such as a stub."""
    survey, file = builder.survey, builder.survey.files[users.subject]
    new, old = file.new_code, file.old_code
    arms = [new.branches[n] for n in sorted(file.added) if new.is_code(n)]
    arms += [old.branches[n] for n in sorted(file.removed) if old.is_code(n)]
    not_taken = other_sides(file)
    goals = dict.fromkeys([*(arm.when for arm in arms), *not_taken])
    tested = {name for goal in not_taken for name in goal.options()}
    if not (builder.may_go_on() and users.naming and any(goal.options() for goal in goals)):
        return
    everything, kconfig = configurations.everything(home), survey.kconfig(home.srcarch)
    values = yield from configurations.values_of(survey, everything)
    wanted = [(everything, goal) for goal in goals if goal.value(values) is False]
    # Built-in code cannot call a module, whatever IS_ENABLED says.
    all_built_in = configurations.everything(home, "allyesconfig")
    wanted += [(all_built_in, equals(name, "m")) for name in kconfig.tristates(sorted(tested))]
    for start, goal in wanted:
        ways = {path: survey.kbuild(home.srcarch).when(path) for path in users.naming}
        ways = {path: way if start == everything else built_in(way) for path, way in ways.items()}
        able = [p for p in ways if configurations.is_plausible(survey, home, goal & ways[p])]
        if able and (fitted := (yield from builder.fit(start, goal))):
            yield from builder.build_in_batches(fitted, able)
            continue
        for path in builder.spread(able, phrase("{0} under {1}", file.path, goal)):
            yield from builder.reach(path, goal & ways[path], lambda: False, home.srcarch)
