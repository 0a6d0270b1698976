"""L4 in a project that is not a kernel: a trial, run as a program on the base and on the change."""

from khtui.core.phrases import phrase
from khtui.settings.guest import GuestSettings
from khtui.verify.change.execution import Execution, merged
from khtui.verify.change.survey import Survey
from khtui.verify.facts import Concluded, Executed, Gap
from khtui.verify.guest.plain_request import TRIAL_CELL, RunProgram
from khtui.verify.guest.reproduction import Test, outputs_of
from khtui.verify.guest.request import Booted
from khtui.verify.guest.steps import Agenda
from khtui.verify.guest.verdict import BootVerdict
from khtui.verify.host.programs import Trouble
from khtui.verify.lab.trial import Trial, fair_trial
from khtui.verify.plan import proof
from khtui.verify.plan.sides import Sides
from khtui.verify.record import Record
from khtui.verify.report import Side
from khtui.verify.steps import Plan


class _Programs(Sides):
    """Either side's program, in a kernel's place. It has only what `proof` asks of its sides."""

    def __init__(self, survey: Survey, settings: GuestSettings, counted: list[str]) -> None:
        self.survey, self.settings, self.counted, self.agenda = survey, settings, counted, Agenda()
        self.trial = Trial(settings.trial)
        self.unbuilt: dict[str, str] = {}
        """Why each tree that does not build with the trial does not."""
        self._waiting: dict[tuple[str, Side], list[Booted]] = {}

    def boot(
        self, tree: str, side: Side, label: str = "", agenda: Agenda | None = None
    ) -> Plan[Booted | None]:
        """Return the next run. One build serves all the repeats, so they are done together."""
        survey, settings = self.survey, self.settings
        if not self._waiting.get((tree, side)):
            path = survey.old_path(self.trial.path) if side == "base" else self.trial.path
            if (source := survey.git.read_at(tree, path)) is None:
                self.unbuilt[tree] = phrase("{0} is not in the tree.", path)
                return None
            text = self.trial.appended_to(source).decode(errors="surrogateescape")
            counted = self.counted if (tree, side) == (survey.tree, "change") else ()
            runs = 1 if agenda else settings.repeats
            staged = survey.with_files(tree, {path: text})
            ran = yield from RunProgram(
                staged, side, label, runs, settings.timeout_seconds, counted
            )
            if isinstance(ran, str):
                self.unbuilt[tree] = ran
                return None
            self._waiting[tree, side] = ran
        return self._waiting[tree, side].pop(0)


def plan_trial(survey: Survey, record: Record, settings: GuestSettings) -> Plan[None]:
    trial = fair_trial(survey, settings.trial)
    files = [] if survey.listing else list(survey.files.values())
    execution = Execution(files, lambda path: survey.read(survey.tree, path) or b"", [trial.path])
    sides = _Programs(survey, settings, execution.paths if files else [])
    if not (first := (yield from sides.boot(survey.tree, "change"))):
        raise Trouble("The trial does not compile: {0}", sides.unbuilt[survey.tree])
    test = Test("trial", phrase("the trial"))
    runs = proof.Runs(sides, [test], first)
    yield from runs.repeat_change(settings.repeats)
    if files:
        yield from runs.run_base()
    if why := sides.unbuilt.get(survey.base):
        record.note(phrase("L4: the trial does not build on the base: {0}", why))
    after, before = runs.telling(runs.after), runs.telling(runs.before) if runs.before else None
    verdict = BootVerdict(survey.files, "", after.boot)
    for fact in verdict.facts(after.problems, before.problems if before else [], False):
        if isinstance(fact, Concluded | Gap) and fact.cell == TRIAL_CELL:
            record.add(fact)
    for output in (
        *(outputs_of(before.boot, "base") if before else ()),
        *outputs_of(after.boot, "change"),
    ):
        record.add(output)
    counts = merged(each for run in runs.after for each in run.counts)
    record.add(Executed(sorted(execution.witnesses), execution.executed(counts)))
    record.add((yield from proof.reproduction(sides, record, execution, test, runs)))
