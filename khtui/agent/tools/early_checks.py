"""Checking the agent's edits while the model thinks, so that the verdict is there when it is."""

from khtui.agent.records import Edited, Judged, Noted
from khtui.agent.requests.screening import chosen_exclusions, screened
from khtui.agent.session import Session
from khtui.agent.tools.toolbox import Toolbox
from khtui.agent.tools.verification import patch_under_test
from khtui.context.exclusions import without_excluded_lines
from khtui.core.call import Call
from khtui.core.phrases import joined, masked, phrase
from khtui.ledger.guarding import guard_trees
from khtui.verify.host.ahead import Ahead
from khtui.verify.pyramid import verify_trees
from khtui.verify.report import Finding

_MOST_FINDINGS = 12


class EarlyChecks:
    """One run's. Nothing that they find is recorded: the verdict reuses their work."""

    def __init__(self, call: Call, session: Session, toolbox: Toolbox) -> None:
        self._call, self._session, self._toolbox = call, session, toolbox
        self._asked_at = len(session.records)
        self._found: list[tuple[int, list[Finding]]] = []
        """For each check that has ended: how many records it saw, and what fails."""
        self._told: set[tuple[str, str]] = set()

    def step(self) -> None:
        """Before a request: tell the model what was found, and have any new edits checked."""
        records = self._session.records
        while self._found:
            self._tell(*self._found.pop(0))
        edited = any(isinstance(each, Edited) for each in records[self._asked_at :])
        self._asked_at = len(records)
        if edited and self._call.settings.verify.ahead:
            self._call.part(Ahead).do(self._session.id, self._call, self._check)

    def close(self) -> None:
        self._call.part(Ahead).drop(self._session.id)

    def _check(self, call: Call) -> None:
        session, seen = self._session, len(self._session.records)
        if not (patch := patch_under_test(call, session)):
            return
        if guard_trees(call.project, *patch, session.task_type).verdict != "reject":
            report = verify_trees(call, *patch)
            self._found.append((seen, [each for each in report.findings if each.fails]))

    def _tell(self, seen: int, failing: list[Finding]) -> None:
        call, since = screened(self._call, self._session), self._session.records[seen:]
        new = {(each.path, each.message): each for each in failing if not call.hides(each.path)}
        rows = [each.render() for gist, each in new.items() if gist not in self._told]
        self._told = set(new)
        if not rows or any(isinstance(each, Judged) for each in since):
            return
        heading = phrase("Your edits were checked meanwhile, and these findings fail them:")
        if any(isinstance(each, Edited) for each in since):
            heading = phrase("Your edits before the latest were checked, with these findings:")
        text = joined("\n", [heading, *rows[:_MOST_FINDINGS]])
        text = masked(lambda part: without_excluded_lines(part, chosen_exclusions(call)), text)
        self._session.add(Noted(self._toolbox.fitted(text), for_model=True))
