"""Running a make that may have built some of its goals before, and comparing it with the base's."""

from dataclasses import replace

from khtui.verify.change.survey import Survey
from khtui.verify.facts import Examined
from khtui.verify.steps import Made, MakeGoals, MakeProject, Plan


def compared(
    survey: Survey, step: MakeGoals | MakeProject, subject: str
) -> Plan[tuple[Made, Examined]]:
    """Only what is made again speaks, so where anything spoke, both sides are made in turn."""
    after, before = (yield from step), None
    if after.reading.findings:
        old = [survey.old_path(path) for path in step.watched]
        on_base = replace(step, tree=survey.base, watched=old)
        if isinstance(on_base, MakeProject):
            on_base = replace(on_base, probes=None)
        before = (yield from on_base).reading
        if after.reading.finished:  # else what the base made could stand in for what failed
            after = yield from step
    return after, Examined(step.cell, subject, after.reading, before)
