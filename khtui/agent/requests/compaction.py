"""Making room in the window: checkpoint, replace old output with references, then summarise."""

import msgspec

from khtui.agent.memory.recorder import Recorder
from khtui.agent.records import ModelSaid, Noted, Rebased
from khtui.agent.requests.gateway import Gateway
from khtui.agent.requests.handoff import standing
from khtui.agent.requests.history import as_prose, build_request, manifest_of
from khtui.agent.session import Session
from khtui.agent.skills.loading import reminder
from khtui.context.reader import clean
from khtui.core.errors import KhtuiError, explain
from khtui.core.files import write_atomically
from khtui.core.phrases import phrase
from khtui.engines.messages import Request, ToolSpec, UserMessage
from khtui.ledger.store import Ledger

THRESHOLD = 0.8
_GOAL = 0.5
_KEPT_REPLIES = (4, 2, 1)
_SUMMARISE = (
    "Summarise this agent's work so that it can go on without the log: what it learnt about the "
    "code (with paths and function names), what it tried, what failed and why, and what is left. "
    "Be brief. The task, plan, diff and verdicts are supplied separately."
)


class Compactor:
    def __init__(self, session: Session, gateway: Gateway, tools: list[ToolSpec]) -> None:
        self._session = session
        self._gateway = gateway
        self._tools = tools

    def compact(self) -> None:
        session, call, window = self._session, self._gateway.call, self._gateway.window
        session.update(activity="compacting")
        state = clean(call, standing(call, session, characters=window // 2))
        state += call.part(Recorder).before_compaction(call, session) + reminder(session)
        self._checkpoint(state)
        base, end = session.base, len(session.records)
        cuts = self._cuts()
        trimmed = base
        for _, first_reply in cuts:
            trimmed = msgspec.structs.replace(
                base, trimmed_before=max(first_reply, base.trimmed_before)
            )
            if self._fits(trimmed):
                self._rebase(trimmed, phrase("old tool output became references"))
                return
        preface = f"[khtui] The history was shortened to fit.\n{state}\n{self._summary(trimmed)}"
        for start, first_reply in cuts:
            shorter = msgspec.structs.replace(
                base, start=start, dropped_before=first_reply, preface=preface
            )
            if self._fits(shorter):
                break
        else:
            start = cuts[-1][0] if cuts else base.start
            shorter = msgspec.structs.replace(
                base, start=start, dropped_before=end, preface=preface
            )
        self._rebase(shorter, phrase("the earlier steps became a summary"))

    def _cuts(self) -> list[tuple[int, int]]:
        """Where a kept tail may start: the messages that a reply had not seen, and that reply."""
        base, records = self._session.base, self._session.records
        replies = [
            (max(record.saw, base.start), index)
            for index in range(max(base.start, base.dropped_before), len(records))
            if isinstance(record := records[index], ModelSaid)
        ]
        return [replies[-count] for count in _KEPT_REPLIES if count <= len(replies)]

    def _checkpoint(self, state: str) -> None:
        session = self._session
        write_atomically(session.folder / "checkpoint.md", state.encode())
        self._gateway.call.part(Ledger).append(
            "checkpoint", session.title, session=session.id, facts={"state": state}
        )

    def _fits(self, base: Rebased) -> bool:
        _, manifest = build_request(self._session.system, self._session.records, base, self._tools)
        return self._gateway.cautious(manifest.tokens) <= self._gateway.window * _GOAL

    def _summary(self, base: Rebased) -> str:
        session, gateway = self._session, self._gateway
        history, _ = build_request("", session.records, base, [])
        log = clean(gateway.call, as_prose(history.messages, characters=gateway.window * 2))
        request = Request(_SUMMARISE, [UserMessage(log)], max_output=min(gateway.window // 8, 8000))
        try:
            manifest = manifest_of(request, "summary")
            reply = gateway.send(request, manifest=manifest, on_discarded=session.spend)
        except KhtuiError as error:
            gateway.call.cancel.check()
            session.add(Noted(phrase("Going on without a summary: {0}", explain(error))))
            return ""
        session.spend(reply.usage, gateway.endpoint.cost(reply.usage))
        summary = clean(gateway.call, reply.text[: gateway.window // 4])
        return f"## Summary of the earlier steps (a model's, unchecked)\n{summary}"

    def _rebase(self, base: Rebased, what: str) -> None:
        self._session.add(base)
        self._session.add(Noted(phrase("The window was filling up, so {0}.", what)))
