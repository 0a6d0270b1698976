"""What the `openai` package would take from the environment goes only where it was meant to."""

import pytest

from tests.engines.providers import Turn
from tests.engines.talking import PROVIDERS, ask


@pytest.mark.parametrize("provider", PROVIDERS)
def test_openais_variables_reach_no_other_provider(provider, engine_for, monkeypatch):
    heard = {}

    class Listening(provider):
        def authorised(self, headers):
            heard.update((name.lower(), value) for name, value in headers.items())
            return super().authorised(headers)

    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Bearer ambient\nX-Team: heron")
    for name in ("ORG_ID", "PROJECT_ID", "ADMIN_KEY", "WEBHOOK_SECRET"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    engine = engine_for(Listening(lambda _: Turn("Hello.")), headers={"X-Mine": "yes"})
    assert ask(engine).text == "Hello."
    assert "ambient" not in str(heard)
    assert (heard["x-mine"], "x-team" in heard) == ("yes", provider.engine == "openai")
