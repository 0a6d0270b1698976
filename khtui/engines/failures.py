"""What a provider's error means: wait, stop, or shorten the request."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from khtui.core.phrases import joined, phrase, still_phrased
from khtui.core.text import first_line
from khtui.engines.base import EngineError, TooLong, TryAgain
from khtui.engines.endpoint import Endpoint
from khtui.engines.registry import Failure

# Proxies pass a provider's words on, so these hold for every engine.
_SIGNS: dict[Failure, re.Pattern[str]] = {
    "too_long": re.compile(
        r"context_length_exceeded|maximum context length|exceeds? the (available )?context"
        r"|prompt (is )?too long|prompt exceeds max length|range of input length"
        r"|exceeded model token limit|input token count.*exceeds the maximum|request_too_large"
        r"|exceed_context_size|exceed context limit|longer than the maximum model length"
    ),
    "unpaid": re.compile(
        r"insufficient[_ ](quota|balance)|exceeded_current_quota|credit[_ ]balance|billing_error"
    ),
    "refused": re.compile(
        r"data_inspection_failed|content_(filter|policy)|invalid_prompt|prohibited_content"
        r"|\b(cyber|bio|safety|usage)_policy|\bpolicy_violation|was flagged (for|as)"
    ),
    "not_free": re.compile(r"free_tier\w*, limit: 0\b"),
    "spent_today": re.compile(r"'quotaid': '\w*perday"),
    "not_listed": re.compile(r"only available for coding agents"),
    "wait": re.compile(r"rate.?limit|resource_exhausted|too many requests|'code': '?429"),
}
_POLICY_CODE = re.compile(r"'(?:code|type)': '(\w+_policy\w*)")
"""Of a policy that need not be about content: it may be about addresses, regions or data."""
_STATED_WAIT = re.compile(
    r"(?:'retrydelay': '|(?:retry|try again) (?:in|after) )((?:\d{1,9}(?:\.\d+)? ?[hms][a-z]*)+)"
)
_UNIT_SECONDS = {"ms": 0.001, "mil": 0.001, "h": 3600, "m": 60, "s": 1}
_WINDOW = re.compile(
    r"(?:context length is|token limit:|length should be \[1,|tokens >|\+ \d+ >|tokens allowed"
    r"|configured limit of|model length of|available context size|'n_ctx':)[ (]*(\d[\d,]{3,})"
)
IN_STREAM = 200
"""The status of an error that arrives inside a reply."""


def classify(endpoint: Endpoint, status: int, error: Any, retry_after: str = "") -> EngineError:
    """The exception for a provider's `error`: its decoded body, or its text if not JSON."""
    details = _details(error)
    said = without_key(endpoint, str(details.get("message") or details.get("detail") or error))
    verb = phrase("broke off the reply") if status == IN_STREAM else phrase("answered {0}", status)
    message = phrase("{0} {1}: {2}", endpoint.host, verb, said)
    text = str(error).lower()
    codes = {str(details.get(name)).lower() for name in ("code", "type")}
    meanings = [kind for kind, known in endpoint.dialect.errors.items() if codes & set(known)]
    meanings += [kind for kind, sign in _SIGNS.items() if sign.search(text)]
    meaning = next(iter(meanings), None)
    if meaning == "too_long" or status == 413:
        named = _WINDOW.search(text)
        return TooLong(message, window=int(named[1].replace(",", "")) if named else None)
    if status == 402:
        meaning = "unpaid"
    if meaning == "refused":
        code = details.get("code") or details.get("type")
        return declined(endpoint, f"{code}: {said}" if isinstance(code, str) else said)
    if meaning in (None, "wait") and (policy := _POLICY_CODE.search(text)):
        reason = without_key(endpoint, f"{policy[1]}: {said}")
        return EngineError("{0} refused the request: {1}", endpoint.host, reason)
    if meaning and meaning != "wait":
        parts = _explained(endpoint, meaning, message), endpoint.dialect.hints.get(meaning)
        return EngineError(joined(" ", filter(None, parts)))
    throttled = meaning == "wait" or status == 429
    if throttled or status in (IN_STREAM, 408, 409) or status >= 500:
        wait = _seconds(retry_after)
        wait = _stated_seconds(text) if wait is None else wait
        return TryAgain(message, after=wait, throttled=throttled)
    if status in (401, 403) or "api key" in text:
        variables = " or ".join(["KH_API_KEY", *endpoint.engine.key_variables[:1]])
        return EngineError("{0} Check the API key ({1}).", message, variables)
    return EngineError("{0} Check KH_ENGINE, KH_BASE_URL and KH_LOOP_MODEL.", message)


def declined(endpoint: Endpoint, reason: str) -> EngineError:
    return EngineError(
        "{0} refused under its content policy: {1} Reword the request in a new session, or use "
        "another model.",
        endpoint.host,
        without_key(endpoint, reason),
    )


def _explained(endpoint: Endpoint, meaning: Failure, message: str) -> str:
    """The message, with the next step, for a failure that no wait cures."""
    if meaning == "not_free":
        variable = "KH_THINKER_MODEL" if endpoint.thinker else "KH_LOOP_MODEL"
        return phrase(
            "{0} has no free quota at {1}. Turn on billing for the key, or name another model "
            "in {2}.",
            endpoint.model,
            endpoint.host,
            variable,
        )
    if meaning == "spent_today":
        return phrase("{0} Today's quota is used up. Try tomorrow, or use another model.", message)
    if meaning == "not_listed":
        return phrase(
            "{0} This address serves only the agents that its provider lists, and khtui does "
            "not pose as one. Use the provider's general address, with a key for it.",
            message,
        )
    return phrase("{0} The account is out of credit or quota.", message)


def without_key(endpoint: Endpoint, text: str) -> str:
    """The text as one short sentence, without the API key: servers echo a wrong one."""
    keyless = text.replace(endpoint.api_key, "[key]") if endpoint.api_key else text
    return still_phrased(text, first_line(" ".join(keyless.split()), 300).rstrip(".")) + "."


def _details(error: Any) -> dict[str, Any]:
    if isinstance(error, list) and error:  # Gemini
        return _details(error[0])
    if isinstance(error, dict):
        return _details(error["error"]) if error.get("error") else error
    return {"message": error}


def _stated_seconds(text: str) -> float | None:
    """The wait that an error's body names, as in "36s", "1m12.5s" or "20 seconds"."""
    if not (stated := _STATED_WAIT.search(text)):
        return None
    amounts = re.findall(rf"([\d.]+) ?({'|'.join(_UNIT_SECONDS)})", stated[1])
    return sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in amounts)


def _seconds(retry_after: str) -> float | None:
    if re.fullmatch(r"\d{1,9}(\.\d+)?", retry_after):
        return float(retry_after)
    with suppress(ValueError):
        return max(round(parsedate_to_datetime(retry_after).timestamp() - time.time()), 0)
    return None
