"""Running a report's reproducer: on the tree as it is, or on the base and on a fix."""

from typing import Literal

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import joined, phrase
from khtui.ledger.attempts import judge
from khtui.ledger.entries import Facts, Proof
from khtui.ledger.store import Ledger
from khtui.reports.model import BugReport
from khtui.reports.store import guest_reproducing, symptom_differs
from khtui.verify.pyramid import verify_trees

_NOT_RUN = phrase("The reproducer was not run.")


def prove(call: Call, bug: BugReport, base: str, tree: str) -> Proof:
    if not (bug.reproducer or bug.kunit):
        raise KhtuiError(
            "Report {0} has no reproducer. Attach one: --reproducer or --kunit.", bug.id
        )
    if base == tree:
        return _reproduce(call, bug, tree)
    entry = judge(call, base, tree, title=bug.title, task_type="debug", bug=bug)
    tried = entry.report.reproduction if entry.report else None
    said = phrase("Reproducer {0}.", tried.render()) if tried else _NOT_RUN
    said = joined(" ", filter(None, [said, entry.known.symptom]))
    if entry.verdict in ("fail", "reject"):
        return Proof("fail", said, tried, entry.id, entry.render())
    proved = entry.report and entry.report.evidence == "proved"
    return Proof("pass" if proved else "incomplete", said, tried, entry.id, entry.render())


def _reproduce(call: Call, bug: BugReport, tree: str) -> Proof:
    """Run the reproducer on an unchanged tree, built to hold the file that the report blames."""
    sources = [frame.path for frame in bug.suspects if frame.path.endswith(".c")]
    if not sources:
        raise KhtuiError("No frame is in this tree, so khtui cannot choose a kernel to build.")
    guest = guest_reproducing(call.settings.guest, bug)
    report = verify_trees(call, tree, tree, ["L4"], sources[:1], guest)
    trial = report.reproduction.before if report.reproduction else None
    outcome, said = "not run", _NOT_RUN
    if trial and trial.state == "fail":
        seen = joined(" ", filter(None, [trial.symptom, symptom_differs(bug, trial)]))
        outcome, said = "reproduced", phrase("Reproduced: {0}", seen)
    elif trial and trial.state == "pass":
        outcome, said = "no failure", phrase("Not reproduced: the reproducer passes on this tree.")
    facts = Facts(report=str(bug.id), outcome=said).stored()
    entry = call.part(Ledger).append(
        "reproducer", bug.title, outcome, session=bug.session, report=report, facts=facts
    )
    verdict: Literal["fail", "incomplete"] = "fail" if outcome == "reproduced" else "incomplete"
    return Proof(verdict, said, report.reproduction, entry.id, report.render())
