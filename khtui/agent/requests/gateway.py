"""The single place from which a request reaches a model."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil

import msgspec

from khtui.agent.requests.alternation import alternating
from khtui.agent.requests.history import extended, manifest_of
from khtui.agent.requests.patience import Patience
from khtui.agent.session import Session
from khtui.context.firewall import Firewall, Manifest
from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.engines.base import EngineError, OnText, TryAgain
from khtui.engines.endpoint import Endpoint, discover, open_engine, resolve_endpoint
from khtui.engines.messages import Reply, Request, Usage, UserMessage
from khtui.engines.written_calls import Written, written_call
from khtui.settings.model import ModelSettings

OnRetry = Callable[[str], object]
_SMALLEST_REPLY_TOKENS = 256
_MOST_CORRECTIONS = 2
_QUOTED_CHARACTERS = 1000
_ASKING_AGAIN = phrase("The model wrote a tool call as text, which was not run. Asking again.")
_CORRECTION = (
    "[khtui] That reply held a tool call as text, and that call was not run. Make the call through "
    "the tool interface, if you have one. If you only meant to quote it, give your whole answer "
    "again, with the call in a code span."
)


def window_for(call: Call, model: ModelSettings | None = None) -> int:
    """The tokens that khtui uses of the loop model's window."""
    return _window(call, discover(resolve_endpoint(model or call.settings.model, call.environ)))


def _window(call: Call, endpoint: Endpoint) -> int:
    return min(endpoint.window, call.settings.context.request_budget)


class Gateway:
    """Sends requests to one model: fitted to its window, audited, and retried."""

    def __init__(self, call: Call, model: ModelSettings, *, thinker: bool = False) -> None:
        self.call = call
        """Replace it when the exclusions change."""
        self.endpoint = discover(resolve_endpoint(model, call.environ, thinker=thinker))
        self.window = _window(call, self.endpoint)
        self._engine = open_engine(self.endpoint)
        destination = f"{self.endpoint.model} at {self.endpoint.host}"
        self._firewall = Firewall(call, destination, self.endpoint.api_key)

    def cautious(self, tokens: int) -> int:
        """An estimate with the margin for a tokenizer that counts more."""
        return ceil(tokens * self.call.settings.context.safety_ratio)

    def send(
        self,
        request: Request,
        on_text: OnText = lambda _channel, _text: None,
        on_retry: OnRetry | None = None,
        manifest: Manifest | None = None,
        on_discarded: Callable[[Usage, float | None], object] = lambda _usage, _cost: None,
    ) -> Reply:
        """Return the model's answer or calls. `on_discarded` gets the cost of any other reply."""
        manifest = manifest or manifest_of(request, "other")
        on_retry, corrections = on_retry or self.call.progress, 0
        doubted = False
        while True:
            reply = self._deliver(request, manifest, on_text, on_retry)
            if reply.calls or reply.cut_short:
                return reply
            found = written_call(reply.text, manifest.tools)
            if not found or (found is Written.PERHAPS and doubted):
                return reply
            on_discarded(reply.usage, self.endpoint.cost(reply.usage))
            if found is Written.PERHAPS:
                doubted = True
            elif (corrections := corrections + 1) > _MOST_CORRECTIONS:
                raise EngineError(
                    "{0} keeps writing a tool call as text. That call was not run, so the work "
                    "may be unfinished. vLLM needs --enable-auto-tool-choice and the model's "
                    "--tool-call-parser; llama.cpp needs --jinja. Or use another model.",
                    self.endpoint.model,
                )
            on_retry(_ASKING_AGAIN)
            written = Reply(reply.text[:_QUOTED_CHARACTERS])
            request, manifest = extended(request, manifest, [written, UserMessage(_CORRECTION)])

    def send_aside(self, request: Request, purpose: str, session: Session) -> Reply:
        """Send a request that is no part of the conversation, and charge it to `session`."""
        manifest = manifest_of(request, purpose)
        reply = self.send(request, manifest=manifest, on_discarded=session.spend)
        session.spend(reply.usage, self.endpoint.cost(reply.usage))
        return reply

    def _deliver(
        self, request: Request, manifest: Manifest, on_text: OnText, on_retry: OnRetry
    ) -> Reply:
        if self.endpoint.dialect.alternates:
            request, manifest = alternating(request, manifest)
        manifest = replace(manifest, tokens=self.cautious(manifest.tokens))
        room = max(self.window - manifest.tokens, _SMALLEST_REPLY_TOKENS)
        caps = (request.max_output or room, room, self.call.settings.context.output_reserve)
        request = msgspec.structs.replace(request, max_output=min(caps))
        patience = Patience(self.endpoint.settings)
        while True:
            body = self._engine.body(request)  # an engine may have learnt from the last attempt
            self._firewall.audit(self.call, body, manifest, self.window - _SMALLEST_REPLY_TOKENS)
            try:
                return self._engine.complete(body, on_text, self.call.cancel)
            except TryAgain as error:
                wait, why = patience.after(error)
                on_retry(why)
                self.call.cancel.sleep(wait)

    def close(self) -> None:
        self._engine.close()
