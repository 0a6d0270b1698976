"""The sweep: reach the changed code with no test, fail each call in turn, and compare the sides."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from khtui.core.phrases import joined, phrase
from khtui.verify.change.avoidance import avoided
from khtui.verify.change.execution import Counts, Execution, merged
from khtui.verify.facts import Concluded
from khtui.verify.guest.problems import error_name
from khtui.verify.guest.request import Booted
from khtui.verify.guest.steps import COVER, Agenda, GuestStep
from khtui.verify.lab import attempts
from khtui.verify.lab.attempts import Attempt, Reach, Result, Route, ask
from khtui.verify.lab.faults import WAYS, Fault, Found, trigger_of
from khtui.verify.plan.sides import Sides
from khtui.verify.record import Record
from khtui.verify.report import Finding, Outcome, Reproduction, Side
from khtui.verify.steps import Cell, Plan

_TIMES_EACH = 2
"""A loop's unwinding only shows when its second turn fails."""
_MOST_ATTEMPTS, _MOST_BOOTS, _MOST_NOTES = 200, 40, 3
_SECONDS = 20


class Sweep:
    """The sweep of one side."""

    def __init__(self, sides: Sides, tree: str, side: Side) -> None:
        assert sides.stage
        self._sides, self._tree, self._side = sides, tree, side
        self._stage, self._staged = sides.stage, sides.stage.on(tree)
        self._boots = 0
        self.counts: list[Counts] = []
        self.found = Found()
        self.scouted: list[Result] = []
        """For each route, how far it gets when nothing is made to fail."""
        self.failed_calls = 0
        self.left_out = 0

    def run(self) -> Plan[None]:
        listing = (ask("sites"),)
        subjects = self._sides.agenda.subjects
        if not (booted := (yield from self._boot(Agenda(True, listing, subjects, listing)))):
            return
        steps, loads = booted.boot.steps, list[GuestStep]()
        for number in booted.boot.numbers_of("load"):
            if attempts.reached_in(booted.boot.console.outputs.get(number + 1, [])):
                yield from self._scout([Route("load", steps[number].name, tuple(loads))])
            loads.append(steps[number])
        for number in range(self._staged.drivers):
            yield from self._scout_driver(Route("bind", str(number), tuple(loads)))
        if self._stage.trial:
            yield from self._scout([Route("trial", "-", (ask("keep"), *loads))])
        for scouted in self.scouted:
            yield from self._sweep(scouted)

    def _scout(self, routes: Sequence[Route]) -> Plan[None]:
        self.scouted += yield from self._make([Attempt(route) for route in routes])

    def _scout_driver(self, route: Route) -> Plan[None]:
        """Keep the world in which the driver binds, or else gets furthest."""
        source = "".join(self._sides.survey.text(path) for path in self._stage.swept)
        tried: list[Result] = []
        for worlds in (attempts.PLAIN_WORLDS, attempts.other_worlds(source)):
            # A kind world may bind only by overruling a whole part of the probe.
            if not (tried and tried[0].error == 0):
                tried += yield from self._make([Attempt(replace(route, world=w)) for w in worlds])
        if reaching := [each for each in tried if each.reached or each.error == 0]:
            self.scouted.append(max(reaching, key=_merit))
        for result in tried[: len(attempts.PLAIN_WORLDS)]:
            if result not in self.scouted:
                self._note(result, counts_alone=False)

    def _sweep(self, scouted: Result) -> Plan[None]:
        route, expected = scouted.attempt.route, scouted.error
        if expected is None or not _is_quiet(scouted):  # a second attempt would go wrong anyway
            expected = attempts.NO_SECOND_ATTEMPT
        planned = [
            Attempt(route, how, nth, expected)
            for nth in range(1, _TIMES_EACH + 1)
            for number, reach in scouted.reached.items()
            if nth <= reach.calls and (how := self._way_to_fail(number, reach))
        ]
        self.left_out += len(planned[_MOST_ATTEMPTS:])
        anyway = {symptom.key for symptom in scouted.symptoms}
        results = yield from self._make(planned[:_MOST_ATTEMPTS])
        unmoved = (each for each in results if each.attempt.site > 0 and _is_like(each, scouted))
        again = [
            replace(each.attempt, site=-each.attempt.site)
            for each in unmoved  # the callee did without the memory, so it is left out instead
            if self._staged.sites[each.attempt.site].call.failure is not None
        ]
        for result in [scouted, *results, *(yield from self._make(again))]:
            self.failed_calls += result.did_fail
            if result.did_fail or result is scouted:
                self._note(result, anyway if result.did_fail else ())

    def _note(
        self, result: Result, anyway: Container[object] = (), counts_alone: bool = True
    ) -> None:
        site = self._staged.sites.get(abs(result.attempt.site))
        self.found.tried[trigger_of(result, site)] += 1
        own = [each for each in result.symptoms if each.key not in anyway]
        own = [each for each in own if result.did_fail or each.key[0] not in attempts.BY_CUSTOM]
        self.found.faults += [Fault(each, result, site, counts_alone) for each in own]

    def _way_to_fail(self, number: int, reach: Reach) -> int:
        site = self._staged.sites.get(number)
        if not site or site.is_local:
            return 0
        return number if reach.allocates else -number * (site.call.failure is not None)

    def _make(self, wanted: list[Attempt]) -> Plan[list[Result]]:
        """Make attempts that share their loads. After one spoils the kernel, take a fresh one."""
        results: list[Result] = []
        seconds = min(self._sides.settings.timeout_seconds, _SECONDS)
        while left := wanted[len(results) :]:
            steps, world = list[GuestStep](), None
            for attempt in left:
                steps += [attempt.route.world.step] * (attempt.route.world != world)
                steps.append(attempt.step(seconds))
                steps += [COVER] * (attempt.expected == attempts.NO_SECOND_ATTEMPT)  # it may crash
                world = attempt.route.world
            booted = yield from self._boot(Agenda(True, left[0].route.loads, then=tuple(steps)))
            if not (made := list(self._results(booted, left)) if booted else []):
                self.left_out += len(left)
                break
            results += made
        return results

    def _results(self, booted: Booted, wanted: Sequence[Attempt]) -> Iterator[Result]:
        boot, sites = booted.boot, self._staged.sites
        for attempt, number in zip(wanted, boot.numbers_of("attempt"), strict=False):
            if (output := boot.console.outputs.get(number)) is None:
                return
            problems = (each for each in booted.problems if each.step is boot.steps[number])
            yield attempts.result_of(attempt, output, problems, sites, str(boot.log))

    def _boot(self, agenda: Agenda) -> Plan[Booted | None]:
        self._boots += 1
        if self._boots > _MOST_BOOTS or self._sides.survey.out_of_time:
            return None
        label = f"sweep {self._boots}"
        booted = yield from self._sides.boot(
            self._tree, self._side, label, replace(agenda, usual=False)
        )
        self.counts += booted.counts if booted else []
        return booted


def _is_quiet(result: Result) -> bool:
    return not any(each.problem or each.key == ("second",) for each in result.symptoms)


def _is_like(result: Result, scouted: Result) -> bool:
    keys = {symptom.key for symptom in scouted.symptoms}
    return result.error == scouted.error and all(each.key in keys for each in result.symptoms)


def _merit(result: Result) -> tuple[int, ...]:
    is_quiet = _is_quiet(result)
    return result.error == 0 and is_quiet, result.error is not None, len(result.reached), is_quiet


def compare(
    sides: Sides, record: Record, execution: Execution, after: Sweep
) -> Plan[Reproduction | None]:
    """Sweep the base too, and record what is new. Returns a proof if something is cured."""
    survey, cell = sides.survey, Cell("L4", "sweep", sides.configuration.name)
    before = Sweep(sides, survey.base, "base")
    if not survey.listing and after.scouted:
        yield from before.run()
    new, cured = after.found.beyond(before.found), before.found.beyond(after.found)
    ways = joined(", ", dict.fromkeys(WAYS[each.attempt.route.way] for each in after.scouted))
    detail = phrase("failed {0} calls in turn while {1}", after.failed_calls, ways)
    was_there = not survey.listing and any(file.before for file in survey.present(".c", ".h"))
    if new and was_there and (before.left_out or not before.scouted):
        told = new[0].told()
        record.gap("The base could not be swept, so this may be old: {0}", told, cell=cell)
        return None
    counts = merged(after.counts)
    is_reached = not (was_there and execution.witnesses) or execution.executed(counts)
    if new and not (is_reached and any(before.found.is_sound(each.result) for each in new)):
        record.gap("It cannot be laid to the change, but {0}", new[0].told(), cell=cell)
        return None
    findings = [_finding(sides, cell, fault) for fault in new]
    record.add(Concluded(cell, list(dict.fromkeys(findings)), detail if ways else ""))
    for fault in new[:1]:
        record.note(phrase("L4 console log of the sweep: {0}", fault.result.log))
    old = [each for each in after.found.faults if each.counts_alone and each not in new]
    for fault in old[:_MOST_NOTES]:
        record.note(phrase("L4 sweep, on the base too: {0}", fault.told()))
    if not new and (obstacle := _obstacle(execution, counts, before, after)):
        record.gap(obstacle, cell=cell)
    elif cured and not new:
        sure = [each for each in cured if after.found.retried(each, before.found)]
        fault = (sure or cured)[0]
        problem = fault.symptom.problem
        stack = list(problem.functions) if problem else []
        look = avoided(execution, counts, stack, problem.place if problem else None)
        look = look if sure else phrase("the call that failed on the base is no longer tried")
        failed = Outcome("fail", fault.told(), stack, fault.result.log)
        return Reproduction(phrase("the sweep"), failed, Outcome("pass"), "sweep", look=look)
    return None


def _obstacle(execution: Execution, counts: Counts, before: Sweep, after: Sweep) -> str:
    """Return why a sweep that found nothing new says nothing of the change."""
    stuck = [
        each for each in after.scouted if each.error != 0 and each.attempt.route.way != "trial"
    ]
    how_far = ""
    if stuck:
        error = error_name(stuck[0].error) if stuck[0].error else phrase("a crash")
        how_far = phrase(
            " With nothing failed, {0} ends in {1}.", WAYS[stuck[0].attempt.route.way], error
        )
    advice = phrase("Write a trial that gets there, and sweep that.")
    if not after.scouted or (execution.witnesses and not execution.executed(counts)):
        return phrase("It reached none of the changed lines.{0} {1}", how_far, advice)
    if sum(each.error == 0 for each in before.scouted) > sum(e.error == 0 for e in after.scouted):
        return phrase("It gets less far than on the base.{0} {1}", how_far, advice)
    if after.left_out or before.left_out:
        return phrase("{0} attempts were not made.", after.left_out + before.left_out)
    return ""


def _finding(sides: Sides, cell: Cell, fault: Fault) -> Finding:
    assert sides.stage
    changed = ((file.path, min(file.added)) for file in sides.survey.present("") if file.added)
    places = [(fault.site.path, fault.site.call.line)] if fault.site else []
    place = [*places, *changed, (sides.stage.subjects[0], 0)][0]
    return Finding("L4", "sweep", *place, fault.told(), True, cell.configuration)
