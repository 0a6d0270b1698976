"""Asking a local server which model it holds, and how large its window really is."""

import time
from typing import Any, TypeVar
from urllib.parse import urlencode

import httpx2
import msgspec

Answer = TypeVar("Answer", bound=msgspec.Struct)
_WAIT_SECONDS = 2
_FRESH_SECONDS = 60
_known: dict[tuple[str, str], tuple[float, str, int]] = {}


class _Model(msgspec.Struct):
    id: str = ""
    name: str = ""
    max_model_len: int | None = None
    context_length: int | None = None
    status: Any = None
    """A llama.cpp router says here whether the model is loaded."""


class _Listing(msgspec.Struct):
    data: list[_Model] = []
    """OpenAI's /models; vLLM adds the window."""
    models: list[_Model] = []
    """Ollama's /api/ps: the models that are loaded."""


class _Slot(msgspec.Struct):
    n_ctx: int = 0


class _Props(msgspec.Struct):
    """llama.cpp's /props. Its /models has only the window that the model was trained with."""

    default_generation_settings: _Slot = msgspec.field(default_factory=_Slot)


def ask_server(
    url: str, wanted: str, headers: dict[str, str], proxy: str | None
) -> tuple[str, int | None]:
    """The model (`wanted`, or else the first listed) and its window, as far as they are told."""
    asked = (url, wanted)
    if asked in _known and time.monotonic() < _known[asked][0]:
        return _known[asked][1:]
    try:
        transport = httpx2.HTTPTransport(proxy=proxy)
        with httpx2.Client(
            headers=headers, trust_env=False, timeout=_WAIT_SECONDS, transport=transport
        ) as client:
            model, window = _ask(client, url, wanted)
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError):
        return wanted, None  # the first real request will say what is wrong
    if window:  # Ollama knows it only once the model is loaded, so ask again until then
        _known[asked] = (time.monotonic() + _FRESH_SECONDS, model, window)
    return model, window


def _ask(client: httpx2.Client, url: str, wanted: str) -> tuple[str, int | None]:
    root = url.removesuffix("/v1")
    listed = _get(client, f"{url}/models", _Listing).data
    model = wanted or next((each.id for each in listed), "")
    window = next((each.max_model_len for each in listed if each.id == model), None)
    for page in ("props", f"props?{_router_query(model, listed)}"):
        window = window or _get(client, f"{root}/{page}", _Props).default_generation_settings.n_ctx
    if not window:
        loaded = _get(client, f"{root}/api/ps", _Listing).models
        names = (model, f"{model}:latest")
        window = next((each.context_length for each in loaded if each.name in names), None)
    return model, window


def _router_query(model: str, listed: list[_Model]) -> str:
    """The query about `model` that does not load it, which might push out one in use."""
    status = next((each.status for each in listed if each.id == model), None)
    idle = isinstance(status, dict) and status.get("value") != "loaded"
    return urlencode({"model": model} | ({"autoload": "false"} if idle else {}))


def _get(client: httpx2.Client, url: str, shape: type[Answer]) -> Answer:
    try:
        return msgspec.json.decode(client.get(url).content, type=shape)
    except msgspec.DecodeError:
        return shape()
