"""One request to the model: screened, given its context, and fitted to the window."""

from khtui.agent.records import ModelSaid, Noted, UserSaid
from khtui.agent.requests.compaction import THRESHOLD, Compactor
from khtui.agent.requests.gateway import Gateway
from khtui.agent.requests.history import build_request
from khtui.agent.requests.injection import inject
from khtui.agent.requests.screening import screened, withhold_newly_excluded
from khtui.agent.session import Session
from khtui.agent.tools.toolbox import Toolbox
from khtui.context.firewall import Manifest
from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.engines.base import TooLong
from khtui.engines.messages import Reply, Request

_MAX_SHRINKS = 4


class Turns:
    def __init__(self, call: Call, session: Session) -> None:
        self._call = call
        self._session = session
        self._gateway = Gateway(call)
        self.toolbox = Toolbox(call, session, self._gateway.window)
        self._set_window(session.learnt_windows.get(self._gateway.endpoint.model))

    def ask(self) -> Reply:
        session, gateway, shrinks = self._session, self._gateway, 0
        while True:
            request, manifest, saw = self._prepare()
            used = gateway.cautious(manifest.tokens)
            if max(used, session.status.window_used) > gateway.window * THRESHOLD:
                Compactor(session, gateway, request.tools).compact()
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
                self._set_window(min(error.window or used, gateway.cautious(manifest.tokens)))
            else:
                session.add(ModelSaid(reply, saw, gateway.endpoint.cost(reply.usage)))
                return reply

    def close(self) -> None:
        self._gateway.close()

    def _prepare(self) -> tuple[Request, Manifest, int]:
        session = self._session
        while True:
            self._call.cancel.check()
            self._gateway.call = call = screened(self._call, session)
            withhold_newly_excluded(call, session)
            with session.lock:
                unseen = session.unseen_messages()
                if not unseen:
                    base, tools = session.base, self.toolbox.specs()
                    built = build_request(session.system, session.records, base, tools)
                    return *built, len(session.records)
            for index in unseen:
                session.update(activity=phrase("choosing context"))
                inject(call, session, index, self._gateway.window)
                said = session.records[index]
                assert isinstance(said, UserSaid)
                session.turn = said.turn

    def _set_window(self, window: int | None) -> None:
        gateway = self._gateway
        if window:
            gateway.window = min(gateway.window, window)
            self._session.learnt_windows[gateway.endpoint.model] = gateway.window
        self.toolbox.window = gateway.window
        self._session.update(window=gateway.window)

    def _retrying(self, why: str) -> None:
        self._session.drop_stream()
        self._session.add(Noted(why))
