"""The engines that khtui knows, read from registry.toml."""

import tomllib
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from khtui.core.errors import KhtuiError
from khtui.engines.base import Json
from khtui.settings.model import Interface

DEFAULT_ENGINE, CUSTOM_ENGINE = "deepseek", "custom"
Failure = Literal["too_long", "unpaid", "refused", "wait", "not_free", "spent_today", "not_listed"]


class Dialect(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One engine's addresses, models and quirks."""

    name: str
    title: str
    like: str = ""
    """The engine whose rules this one starts from."""
    urls: list[str] = []
    """The provider's own addresses. The first is the default."""
    domains: list[str] = []
    """Every host under these is the provider's too."""
    url_variable: str = ""
    key_variables: list[str] = []
    loop_model: str = ""
    thinker_model: str = ""
    local: bool = False
    """Needs no key, and can be asked for its model and its window."""
    interface: Interface = "chat"
    window: int = 128_000
    max_output: int = 16_384
    cap_field: str = "max_tokens"
    always_cap: bool = True
    """False leaves the cap to the server, until a setting or a full window calls for one."""
    replay: Literal["always", "own", "never"] = "own"
    """Which assistant messages carry reasoning text: all, this model's, or none."""
    no_reasoning: str = ""
    """Stands in where reasoning is required and there is none."""
    unsigned_call: Json = {}
    """Added to the first tool call of a reply that this model did not sign."""
    empty_content: bool = True
    """Whether an empty `content` may stand beside tool calls."""
    alternates: bool = True
    """Whether a chat template that needs the user and the model to take turns may be behind it."""
    cache_key: bool = False
    drops_history: bool = False
    """Known to cut a prompt that is too long, instead of refusing it."""
    think: Json = {}
    think_hard: Json = {}
    """Added to `think` for the thinker model."""
    no_think: Json = {}
    with_tools: Json = {}
    rivals: dict[str, str] = {}
    """A field of the person's `extra_body`, and the one of ours that may not stand beside it."""
    errors: dict[Failure, list[str]] = {}
    """Error codes and types that have a meaning of their own here."""
    hints: dict[Failure, str] = {}
    """Added to the message for a failure."""
    models: dict[str, Json] = {}

    def for_model(self, model: str) -> "Dialect":
        fields = msgspec.structs.asdict(self)
        for pattern, changes in self.models.items():
            if fnmatchcase(model.lower(), pattern):
                fields |= changes
        return msgspec.convert(fields, Dialect)


@cache
def dialects() -> dict[str, Dialect]:
    tables = tomllib.loads(Path(__file__).with_name("registry.toml").read_text())
    return {
        name: msgspec.convert(tables.get(own.get("like"), {}) | own | {"name": name}, Dialect)
        for name, own in tables.items()
    }


def dialect_named(name: str) -> Dialect:
    if found := dialects().get(name.lower().replace(".", "")):  # llama.cpp
        return found
    raise KhtuiError(
        "There is no engine {0!r}. KH_ENGINE is one of: {1}.", name, ", ".join(dialects())
    )
