"""How long to wait before a failed request is sent again, and when to give up."""

from math import ceil

from khtui.core.phrases import phrase
from khtui.engines.base import EngineError, TryAgain
from khtui.settings.model import ModelSettings

_LONGEST_GUESS_SECONDS = 60


class Patience:
    """The waits of one request. Faults are counted; a throttle passes with time, so is timed."""

    def __init__(self, settings: ModelSettings) -> None:
        self._retries, self._most_seconds = settings.retries, settings.throttle_seconds
        self._faults = self._throttles = 0
        self._waited = 0.0

    def after(self, error: TryAgain) -> tuple[float, str]:
        """The seconds to wait, and what to tell the person. Raises when patience has run out."""
        if error.throttled and self._retries:
            return self._after_throttle(error)
        self._faults += 1
        attempt, retries = self._faults, self._retries
        if attempt > retries:
            raise EngineError("{0} Gave up after {1} retries.", error, retries) from None
        wait = 2 ** (attempt - 2) if error.after is None else error.after
        wait = min(wait, _LONGEST_GUESS_SECONDS)
        return wait, phrase("{0} Retry {1} of {2} in {3:g} s.", error, attempt, retries, wait)

    def _after_throttle(self, error: TryAgain) -> tuple[float, str]:
        left = self._most_seconds - self._waited
        asked = ceil(error.after or 0)
        if left <= 0:
            raise EngineError(
                "{0} Still throttled after {1:g} s. Try later, or raise model.throttle_seconds.",
                error,
                self._waited,
            ) from None
        if asked > left:
            raise EngineError(
                "{0} It asks for a wait of {1} s. Try then, or raise model.throttle_seconds.",
                error,
                asked,
            ) from None
        # The guess grows even under a stated wait, since a server may keep stating too little.
        wait = max(asked, min(2**self._throttles, _LONGEST_GUESS_SECONDS, left))
        self._throttles += 1
        self._waited += wait
        return wait, phrase("{0} Throttled: trying again in {1:g} s.", error, wait)
