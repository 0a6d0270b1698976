"""From settings to an endpoint. Only loopback servers are ever asked anything."""

import os
from pathlib import Path

import pytest

from khtui.core.errors import KhtuiError
from khtui.core.load_settings import load_settings, settings_files
from khtui.engines.endpoint import Endpoint, discover, resolve_endpoint
from khtui.engines.keys import save_key
from khtui.engines.messages import Usage
from khtui.engines.registry import dialects
from tests.engines.chat_providers import Ollama
from tests.engines.talking import reading

KEYS = {name: name for each in dialects().values() for name in each.key_variables}
HOSTED = ("deepseek", "zhipu", "qwen", "kimi", "openai", "anthropic", "gemini")


def resolved(toml: str = "", thinker: bool = False, **variables: str) -> Endpoint:
    environ = {"HOME": os.environ["HOME"], **variables}
    (file,) = settings_files(None, environ)
    file.parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(f"[model]\n{toml}")
    return resolve_endpoint(load_settings(None, environ).model, environ, thinker=thinker)


@pytest.mark.parametrize("name", HOSTED)
def test_the_name_or_the_url_picks_an_engine_and_its_own_key(name):
    engine = dialects()[name]
    for choice in [{"KH_ENGINE": name.upper()}, *({"KH_BASE_URL": f"{u}/"} for u in engine.urls)]:
        endpoint = resolved(**choice, **KEYS)
        assert (endpoint.engine.name, endpoint.api_key) == (name, engine.key_variables[0])
        assert endpoint.max_output < endpoint.window
    with pytest.raises(KhtuiError, match=engine.key_variables[0]):
        resolved(KH_ENGINE=name)


@pytest.mark.parametrize(
    ("engine", "model", "window"),
    [
        ("qwen", "qwen3.6-max-preview", 262_144),
        ("qwen", "qwen3.7-max", 1_000_000),
        ("qwen", "qwen-max", 32_768),
        ("zai-coding", "glm-4.5-air", 131_072),
        ("openai", "gpt-4.1-mini", 1_047_576),
        ("openai", "gpt-5.3-chat-latest", 128_000),
        ("anthropic", "claude-opus-4-7", 1_000_000),
        ("anthropic", "claude-haiku-4-5", 200_000),
    ],
)
def test_a_models_window(engine, model, window):
    assert resolved(KH_ENGINE=engine, KH_LOOP_MODEL=model, **KEYS).window == window


@pytest.mark.parametrize(("status", "query"), [("loaded", ""), ("unloaded", "&autoload=false")])
def test_a_llama_router_is_asked_about_the_model(status, query):
    with Ollama(reading) as server:
        server.pages = {
            "/v1/models": {"data": [{"id": "org/m:Q4", "status": {"value": status}}]},
            "/props": {"role": "router", "default_generation_settings": {"n_ctx": 0}},
            f"/props?model=org%2Fm%3AQ4{query}": {"default_generation_settings": {"n_ctx": 9000}},
        }
        assert discover(resolved(KH_ENGINE="llamacpp", KH_BASE_URL=server.url)).window == 9000


def test_every_model_rule_is_well_formed():
    for engine in dialects().values():
        for pattern, changes in engine.models.items():
            assert set(changes) <= set(engine.__struct_fields__), pattern


@pytest.mark.parametrize(
    ("choice", "key"),
    [
        ({"KH_BASE_URL": "https://example.org/v1"}, ""),
        ({"KH_BASE_URL": "http://127.0.0.1:9/v1"}, ""),
        ({"KH_BASE_URL": "https://api.deepseek.com.example.org"}, ""),
        ({"KH_ENGINE": "openai", "KH_BASE_URL": "https://example.org/v1"}, ""),
        ({"KH_ENGINE": "kimi", "KH_BASE_URL": "http://127.0.0.1:9/v1"}, "MOONSHOT_API_KEY"),
        ({"KH_ENGINE": "anthropic", "KH_BASE_URL": "https://api.z.ai/api/x"}, "ZHIPU_API_KEY"),
        ({"DEEPSEEK_BASE_URL": "https://example.org/v1/"}, "DEEPSEEK_API_KEY"),
        ({"KH_BASE_URL": "https://ws-1.eu-central-1.maas.aliyuncs.com/v1"}, "DASHSCOPE_API_KEY"),
        ({"KH_BASE_URL": "https://coding-intl.dashscope.aliyuncs.com/v1"}, "DASHSCOPE_API_KEY"),
        ({"KH_BASE_URL": "https://notmaas.aliyuncs.com/v1"}, ""),
        ({"KH_BASE_URL": "https://a.maas.aliyuncs.com.example.org/v1"}, ""),
        ({"KH_ENGINE": "zai-coding"}, "ZHIPU_API_KEY"),
        ({"KH_API_KEY": " mine\n"}, "mine"),
    ],
)
def test_where_a_providers_key_goes(choice, key):
    assert resolved(**choice, **KEYS).api_key == key


def test_deepseeks_url_is_not_another_engines():
    endpoint = resolved(KH_ENGINE="kimi", DEEPSEEK_BASE_URL="https://example.org", **KEYS)
    assert endpoint.host == "api.moonshot.ai"


def test_a_saved_key_goes_only_to_its_host():
    save_key(os.environ, "example.org", "saved")
    assert resolved(KH_BASE_URL="https://EXAMPLE.org/v1").api_key == "saved"
    assert resolved(KH_BASE_URL="https://example.net/v1").api_key == ""


def test_the_environment_replaces_a_files_whole_choice():
    toml = 'engine = "anthropic"\napi_key = "old"\nloop_model = "old"\nretries = 9'
    for choice in ({"KH_ENGINE": "kimi"}, {"KH_BASE_URL": "https://example.org"}):
        endpoint = resolved(toml, **choice, **KEYS)
        assert "old" not in (endpoint.api_key, endpoint.model)
        assert (endpoint.interface, endpoint.settings.retries) == ("chat", 9)
    assert resolved(toml, KH_ENGINE="anthropic").api_key == "old"


def test_the_thinker():
    assert resolved(thinker=True, **KEYS).model == "deepseek-v4-pro"
    assert resolved(thinker=True, KH_LOOP_MODEL="mine", **KEYS).model == "mine"
    assert resolved(thinker=True, KH_THINKER_MODEL="deep", **KEYS).model == "deep"


@pytest.mark.parametrize(
    ("choice", "named"),
    [
        ({"KH_ENGINE": "nobody"}, "one of: deepseek"),
        ({"KH_ENGINE": "local"}, "KH_BASE_URL"),
        ({"KH_BASE_URL": "localhost:8080"}, "must start with http"),
        ({"KH_BASE_URL": "http://[oops"}, "must start with http"),
        ({"KH_BASE_URL": "http://localhost:port"}, "must start with http"),
        ({"KH_API_KEY": "sk-…"}, "Copy it again"),
    ],
)
def test_a_bad_setting_is_named(choice, named):
    with pytest.raises(KhtuiError, match=named):
        resolved(**choice)


def test_the_clients_proxy():
    proxy = {"HTTPS_PROXY": "proxy.example.org:3128", "http_proxy": "http://example.org", **KEYS}
    assert resolved(**proxy).proxy == "http://proxy.example.org:3128"
    assert resolved(**proxy, no_proxy=".deepseek.com").proxy is None
    assert resolved(**proxy, KH_BASE_URL="http://localhost:9/v1").proxy is None


def test_cost():
    prices = "prices.deepseek-flash = { input = 2, output = 10, cached = 0 }"
    usage = Usage(1_000_000, 100_000, cached=500_000, cache_written=100_000)
    assert resolved(prices, **KEYS).cost(usage) == pytest.approx(2)
    assert resolved(prices, thinker=True, **KEYS).cost(usage) is None


LISTED = {"data": [{"id": "held"}]}


@pytest.mark.parametrize(
    ("pages", "model", "window"),
    [
        ({"/v1/models": {"data": [{"id": "held", "max_model_len": 9000}]}}, "held", 9000),
        (
            {"/v1/models": LISTED, "/props": {"default_generation_settings": {"n_ctx": 8192}}},
            "held",
            8192,
        ),
        (
            {
                "/v1/models": LISTED,
                "/api/ps": {"models": [{"name": "held", "context_length": 4096}]},
            },
            "held",
            4096,
        ),
        ({"/v1/models": ["nonsense"]}, "local", 32768),
    ],
)
def test_discovery(pages, model, window, stack):
    server = stack.enter_context(Ollama(reading))
    server.pages = pages
    endpoint = discover(resolved(KH_ENGINE="local", KH_BASE_URL=server.url))
    assert (endpoint.model, endpoint.window) == (model, window)


def test_discovery_outlives_a_server_that_is_down():
    with Ollama(reading) as server:
        endpoint = resolved("window = 5000", **server.environ)
    assert discover(endpoint).window == 5000
