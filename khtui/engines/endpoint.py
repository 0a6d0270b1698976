"""Which server and model the settings name, and with which key."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from urllib.parse import urlsplit

from khtui.core.errors import KhtuiError
from khtui.engines.base import Engine
from khtui.engines.keys import saved_keys
from khtui.engines.messages import Usage
from khtui.engines.registry import CUSTOM_ENGINE, DEFAULT_ENGINE, Dialect, dialect_named, dialects
from khtui.settings.model import Interface, ModelSettings

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ENGINES = {
    "chat": "khtui.engines.chat:ChatEngine",
    "responses": "khtui.engines.responses:ResponsesEngine",
    "messages": "khtui.engines.anthropic:MessagesEngine",
}


@dataclass(frozen=True)
class Endpoint:
    """A model at a server, with all that a request to it needs."""

    base_url: str
    model: str
    api_key: str = field(repr=False)
    engine: Dialect = field(repr=False)
    settings: ModelSettings = field(repr=False)
    thinker: bool = False
    proxy: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The person's own, which go with every request."""
    served_window: int | None = None
    """What the server itself says."""

    @property
    def dialect(self) -> Dialect:
        return self.engine.for_model(self.model)

    @property
    def interface(self) -> Interface:
        return self.settings.interface or self.dialect.interface

    @property
    def window(self) -> int:
        """The most tokens that a request and its reply may hold together."""
        known = filter(None, (self.settings.window, self.served_window))
        return min(known, default=self.dialect.window)

    @property
    def max_output(self) -> int:
        """The largest reply that khtui asks for."""
        return self.settings.max_output_tokens or min(self.dialect.max_output, self.window // 4)

    @property
    def host(self) -> str:
        return host_of(self.base_url)

    @property
    def on_loopback(self) -> bool:
        return urlsplit(self.base_url).hostname in _LOOPBACK

    def cost(self, usage: Usage) -> float | None:
        """What `usage` costs in the currency of the prices, or None when this model has none."""
        if not (price := self.settings.prices.get(self.model)):
            return None
        parts = (
            (max(usage.input - usage.cached - usage.cache_written, 0), price.input),
            (usage.cached, price.cached),
            (usage.cache_written, price.cache_write),
            (usage.output, price.output),
        )
        return sum(count * (price.input if rate is None else rate) for count, rate in parts) / 1e6


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2].lower()


def model_name(settings: ModelSettings) -> str:
    """The loop model's name. It never fails, so that a wrong setting can still be shown."""
    try:
        return _model(settings, _engine(settings, {}), thinker=False)
    except KhtuiError:
        return settings.loop_model


def resolve_endpoint(
    settings: ModelSettings, environ: Mapping[str, str], *, thinker: bool = False
) -> Endpoint:
    engine = _engine(settings, environ)
    url = settings.base_url or _url_variable(engine, environ) or next(iter(engine.urls), "")
    if not url:
        raise KhtuiError(
            "The {0} engine needs the server's address, as in "
            "KH_BASE_URL=http://127.0.0.1:8080/v1.",
            engine.name,
        )
    endpoint = Endpoint(
        _checked(url), _model(settings, engine, thinker), "", engine, settings, thinker
    )
    endpoint = replace(endpoint, api_key=_key(endpoint, environ), proxy=_proxy(endpoint, environ))
    return replace(endpoint, headers=_openai_headers(endpoint, environ) | settings.headers)


def usable_endpoint(settings: ModelSettings, environ: Mapping[str, str]) -> Endpoint | None:
    """The endpoint that the settings name, or None if they lack its address or its key."""
    with suppress(KhtuiError):
        return resolve_endpoint(settings, environ)
    return None


def key_variables(endpoint: Endpoint, environ: Mapping[str, str]) -> list[str]:
    """The variables whose key may go here: to a provider's hosts, or its loopback proxy."""
    provider = _provider_at(endpoint.base_url, environ)
    owner = provider or (endpoint.engine if endpoint.on_loopback else None)
    return owner.key_variables if owner else []


def discover(endpoint: Endpoint) -> Endpoint:
    """Add a local server's real window, and its model if the settings name none. Never fails."""
    settings = endpoint.settings
    named = bool(settings.loop_model or (endpoint.thinker and settings.thinker_model))
    if not endpoint.engine.local and (named or endpoint.engine.name != CUSTOM_ENGINE):
        return endpoint
    from khtui.engines.discovery import ask_server  # imports an HTTP client

    headers = {"Authorization": f"Bearer {endpoint.api_key or 'none'}", **endpoint.headers}
    wanted = endpoint.model if named else ""
    model, window = ask_server(endpoint.base_url, wanted, headers, endpoint.proxy)
    return replace(endpoint, model=model or endpoint.model, served_window=window)


def open_engine(endpoint: Endpoint) -> Engine:
    # By name, because importing openai takes 0.3 s.
    engine: Engine = resolve_name(_ENGINES[endpoint.interface])(endpoint)
    return engine


def _engine(settings: ModelSettings, environ: Mapping[str, str]) -> Dialect:
    if settings.engine:
        return dialect_named(settings.engine)
    if not settings.base_url:
        return dialect_named(DEFAULT_ENGINE)
    return _provider_at(_checked(settings.base_url), environ) or dialect_named(CUSTOM_ENGINE)


def _provider_at(url: str, environ: Mapping[str, str]) -> Dialect | None:
    """The hosted provider at this address. Any server may sit on a local port."""
    hosted = [each for each in dialects().values() if not each.local]
    owners = [each for each in hosted if _owns(each, host_of(url))]
    owners += [each for each in hosted if url == _url_variable(each, environ).rstrip("/")]
    return next(iter(owners), None)


def _owns(engine: Dialect, host: str) -> bool:
    under = tuple(f".{domain}" for domain in engine.domains)
    return host in map(host_of, engine.urls) or host.endswith(under)


def _url_variable(engine: Dialect, environ: Mapping[str, str]) -> str:
    return environ.get(engine.url_variable, "").strip()


def _model(settings: ModelSettings, engine: Dialect, thinker: bool) -> str:
    if thinker and settings.thinker_model:
        return settings.thinker_model
    if settings.loop_model not in ("", engine.loop_model):  # its server or plan may have no other
        return settings.loop_model
    unnamed = "local" if engine.local else dialect_named(DEFAULT_ENGINE).loop_model
    return (thinker and engine.thinker_model) or engine.loop_model or unnamed


def _checked(url: str) -> str:
    url = url.strip().rstrip("/").removesuffix("/chat/completions")
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise KhtuiError("The base URL {0!r} must start with http:// or https:// and name a host.", url)


def _proxy(endpoint: Endpoint, environ: Mapping[str, str]) -> str | None:
    """The proxy that the client's environment names, not the service's."""

    def variable(kind: str) -> str:
        return environ.get(f"{kind}_proxy") or environ.get(f"{kind.upper()}_PROXY") or ""

    proxy = variable(urlsplit(endpoint.base_url).scheme) or variable("all")
    if not proxy or endpoint.on_loopback:
        return None
    from urllib import request  # slow to import

    if request.proxy_bypass_environment(endpoint.host, {"no": variable("no")}):  # type: ignore[attr-defined]
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.startswith("http"):
        raise KhtuiError("khtui can use only an HTTP proxy. Set https_proxy, or no_proxy.")
    return proxy


def _openai_headers(endpoint: Endpoint, environ: Mapping[str, str]) -> dict[str, str]:
    """OPENAI_CUSTOM_HEADERS, only where OPENAI_API_KEY would go, and never in a key's place."""
    if "OPENAI_API_KEY" not in key_variables(endpoint, environ):
        return {}
    lines = (each.partition(":") for each in environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n"))
    taken = {
        *map(str.lower, endpoint.settings.headers),
        *["authorization"] * bool(endpoint.api_key),
    }
    headers = {name.strip(): value.strip() for name, colon, value in lines if colon}
    return {name: value for name, value in headers.items() if name.lower() not in taken}


def _key(endpoint: Endpoint, environ: Mapping[str, str]) -> str:
    provider, variables = _provider_at(endpoint.base_url, environ), key_variables(endpoint, environ)
    given = [endpoint.settings.api_key, *(environ.get(name, "") for name in variables)]
    key = next(filter(None, map(str.strip, given)), "")
    key = key or saved_keys(environ).get(endpoint.host, "")
    if not key and provider and _owns(provider, endpoint.host):
        raise KhtuiError(
            "No API key is set. Export {0}, or KH_BASE_URL, KH_API_KEY and KH_LOOP_MODEL for any "
            "OpenAI-compatible server, then start khtui again. In the IDE, /engine sets one up.",
            variables[0],
        )
    if not key.isascii() or not key.isprintable():
        raise KhtuiError("The API key holds a character that no key has. Copy it again.")
    return key
