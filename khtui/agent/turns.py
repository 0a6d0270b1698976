"""One request to the model: screened, given its context, and fitted to the window."""

from khtui.agent.records import ModelSaid, Noted, Rebased
from khtui.agent.requests.compaction import THRESHOLD, compact
from khtui.agent.requests.gateway import Gateway
from khtui.agent.requests.git_note import tell_git_state
from khtui.agent.requests.history import build_request
from khtui.agent.requests.injection import inject, is_outdated, latest_message
from khtui.agent.requests.rules import add_due_rules
from khtui.agent.requests.screening import screened, withhold_newly_excluded
from khtui.agent.session import Session
from khtui.agent.tools.early_checks import EarlyChecks
from khtui.agent.tools.toolbox import Toolbox
from khtui.context.firewall import Manifest
from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.engines.base import TooLong
from khtui.engines.messages import Reply, Request
from khtui.kernel.git_state import GitState, read_git_state

_MAX_SHRINKS = 4


class Turns:
    """Asks the model for each of one run's replies."""

    def __init__(self, call: Call, session: Session) -> None:
        self._call = call
        self._session = session
        self._gateway = Gateway(call, session.allowance(call).model)
        self.toolbox = Toolbox(call, session, self._gateway.window)
        self._early = EarlyChecks(call, session, self.toolbox)
        self._git_told_for: tuple[GitState, Rebased] | None = None
        self._fit_window()

    def ask(self) -> Reply:
        session, gateway, shrinks = self._session, self._gateway, 0
        self._early.step()
        while True:
            request, manifest, saw = self._prepare()
            used = gateway.cautious(manifest.tokens)
            if max(used, session.status.window_used) > gateway.window * THRESHOLD:
                compact(session, gateway, request.tools)
                request, manifest, saw = self._prepare()
            session.update(activity="thinking", window_used=manifest.tokens)
            try:
                reply = gateway.send(
                    request, session.stream, self._retrying, manifest, session.spend
                )
            except TooLong as error:
                if (shrinks := shrinks + 1) > _MAX_SHRINKS:
                    raise
                self._retrying(phrase("{0} Shortening the history.", error))
                # Even a window named rightly needs a margin, since our estimate fell short.
                self._fit_window(min(error.window or used, gateway.cautious(manifest.tokens)))
            else:
                session.add(ModelSaid(reply, saw, gateway.endpoint.cost(reply.usage)))
                return reply

    def close(self) -> None:
        self._early.close()
        self._gateway.close()

    def _prepare(self) -> tuple[Request, Manifest, int]:
        session = self._session
        while True:
            self._call.cancel.check()
            self._gateway.call = call = screened(self._call, session)
            withhold_newly_excluded(call, session)
            if (now := (read_git_state(call.project), session.base)) != self._git_told_for:
                self._git_told_for = now
                tell_git_state(call, session)
            if not (session.unseen_messages() or is_outdated(call, session)):
                add_due_rules(call, session, self._gateway.window)
            with session.lock:
                unseen = session.unseen_messages()
                if not unseen and is_outdated(call, session):
                    unseen = dict([latest_message(session)])
                    session.add_note(
                        "Pins, exclusions or rules changed, so the context was chosen again.",
                        for_model=True,
                    )
                if not unseen:
                    built = build_request(session, session.base, self.toolbox.specs())
                    return *built, len(session.records)
            for index, said in unseen.items():
                session.update(activity=phrase("choosing context"))
                inject(call, session, index, said, self._gateway.window)
                session.take_up(said)

    def _fit_window(self, learnt: int | None = None) -> None:
        gateway = self._gateway
        window = self._session.fit_window(gateway.endpoint.model, gateway.window, learnt)
        gateway.window = self.toolbox.window = window

    def _retrying(self, why: str) -> None:
        self._session.drop_stream()
        self._session.add(Noted(why))
