"""The single place from which a request reaches a model."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil

import msgspec

from khtui.agent.engines.base import EngineError, OnText, TryAgain
from khtui.agent.engines.endpoint import Endpoint, discover, open_engine, resolve_endpoint
from khtui.agent.messages import Reply, Request
from khtui.agent.requests.history import manifest_of
from khtui.context.firewall import Firewall, Manifest
from khtui.core.call import Call

_LONGEST_WAIT_SECONDS = 60
_SMALLEST_REPLY_TOKENS = 256


def window_for(call: Call) -> int:
    """The tokens that khtui uses of the loop model's window."""
    return _window(call, discover(resolve_endpoint(call.settings.model, call.environ)))


def _window(call: Call, endpoint: Endpoint) -> int:
    return min(endpoint.window, call.settings.context.request_budget)


class Gateway:
    def __init__(self, call: Call, *, thinker: bool = False) -> None:
        self.call = call
        """Replace it when the exclusions change."""
        model = call.settings.model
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
        on_retry: Callable[[str], object] = str,
        manifest: Manifest | None = None,
    ) -> Reply:
        manifest = manifest or manifest_of(request, "other")
        manifest = replace(manifest, tokens=self.cautious(manifest.tokens))
        room = max(self.window - manifest.tokens, _SMALLEST_REPLY_TOKENS)
        caps = (request.max_output or room, room, self.call.settings.context.output_reserve)
        body = self._engine.body(msgspec.structs.replace(request, max_output=min(caps)))
        retries, attempt = self.call.settings.model.retries, 0
        while True:
            self._firewall.audit(self.call, body, manifest, self.window - _SMALLEST_REPLY_TOKENS)
            try:
                return self._engine.complete(body, on_text, self.call.cancel)
            except TryAgain as error:
                attempt += 1
                if attempt > retries:
                    raise EngineError(f"{error} Gave up after {retries} retries.") from None
                wait = 2 ** (attempt - 2) if error.after is None else error.after
                wait = min(wait, _LONGEST_WAIT_SECONDS)
                on_retry(f"{error} Retry {attempt} of {retries} in {wait:g} s.")
                self.call.cancel.sleep(wait)

    def close(self) -> None:
        self._engine.close()
