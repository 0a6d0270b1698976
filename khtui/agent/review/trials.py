"""A reviewer's trials. They stay out of the ledger, where a faulty one would fail the patch."""

from khtui.agent.tools import guests
from khtui.core.call import Call
from khtui.core.operations import MODEL, AnyOperation, Effect, Operation
from khtui.core.phrases import phrase
from khtui.memory.folder import Memory
from khtui.memory.skills import discover
from khtui.review.model import CLAIM, ReviewedPatch, ReviewFinding
from khtui.verify.pyramid import verify_trees
from khtui.verify.report import Report


class Trials:
    def __init__(self, home: Call, patch: ReviewedPatch) -> None:
        self._home, self._patch = home, patch
        self._last: tuple[str, Report] | None = None

    def tools(self) -> list[AnyOperation]:
        def trial_guide(call: Call) -> str:
            """Read how to write a trial, and which helpers it can use."""
            return discover(Memory(self._home))[0]["write-a-trial"].body

        def run_trial(call: Call, trial: str) -> Report:
            """Run a KUnit file, whose first line is `// in: PATH`, with and without the patch."""
            guest = guests.asked_for(self._home, trial, "", "", False, ())
            self._last = None
            report = verify_trees(self._home, self._patch.base, self._patch.tree, ["L4"], (), guest)
            self._last = trial, report
            return report

        return [
            Operation(trial_guide, Effect.READS, MODEL),
            Operation(run_trial, Effect.RUNS, MODEL),
        ]

    def bear_out(self, finding: ReviewFinding) -> None:
        """Note on the finding what the last trial showed, if that was the finding's own pattern."""
        if not (self._last and (ran := self._last[1].reproduction) and ran.after.state == "fail"):
            return
        symptom = ran.after.symptom.partition(" Stack: ")[0][:300]
        if ran.before.state == "pass":
            finding.origin = "new"
            finding.shown = phrase(
                "A trial passes without the patch, and fails with it: {0}", symptom
            )
        elif finding.origin != "new" or finding.topic == CLAIM:
            if ran.before.state == "fail":
                finding.shown = phrase(
                    "A trial fails both without the patch and with it: {0}", symptom
                )
        elif ran.before.state == "not_run" and self._last[1].executed:
            finding.shown = phrase("A trial of the new code fails: {0}", symptom)
        finding.trial = self._last[0] if finding.shown else ""
