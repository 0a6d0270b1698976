"""Saving the person's choice of engine."""

import stat
from collections.abc import Mapping
from pathlib import Path

import msgspec
import tomlkit

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.files import write_atomically
from khtui.core.load_settings import ENVIRONMENT, settings_files
from khtui.engines.endpoint import key_variables, resolve_endpoint, usable_endpoint
from khtui.engines.keys import save_key
from khtui.settings.model import ENGINE_CHOICE, ModelSettings

Choice = Mapping[str, str]
"""Values for `engine`, `base_url`, `loop_model` and `api_key`."""


def chosen_settings(call: Call, choice: Choice) -> ModelSettings:
    """The model's settings once `choice` is saved. Refuses a choice that would not hold."""
    fields, stale = msgspec.structs.asdict(call.settings.model), _stale(call, choice)
    fields = {name: value for name, value in fields.items() if name not in stale}
    fields |= {name: value for name, value in choice.items() if value}
    model = ModelSettings(**fields)
    overriding = {variable: name.removeprefix("model.") for variable, name in ENVIRONMENT.items()}
    if choice["api_key"]:
        chosen = resolve_endpoint(model, call.environ)
        overriding |= dict.fromkeys(key_variables(chosen, call.environ), "api_key")
    for variable, field in overriding.items():
        value = call.environ.get(variable, "").strip().rstrip("/")
        if value and field in choice and value != getattr(model, field).rstrip("/"):
            raise KhtuiError(
                "{0} is set, and would override this choice. Unset it first.", variable
            )
    return model


def save_choice(call: Call, choice: Choice) -> Path:
    """Write the choice into the settings file, keeping its comments and other settings."""
    path = _deciding_file(call)
    document = _document(path)
    table = document.setdefault("model", tomlkit.table())
    before = usable_endpoint(call.settings.model, call.environ)
    if "api_key" in table and before:  # it belongs to the server that it was written for
        save_key(call.environ, before.host, str(table["api_key"]))
    for name in ("api_key", *_stale(call, choice)):
        table.pop(name, None)
    table.update({name: value for name, value in choice.items() if value and name != "api_key"})
    if choice["api_key"]:
        chosen = resolve_endpoint(chosen_settings(call, choice), call.environ)
        save_key(call.environ, chosen.host, chosen.api_key)
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600
    write_atomically(path.resolve(), tomlkit.dumps(document).encode(), mode)  # it may be a link
    return path


def _deciding_file(call: Call) -> Path:
    """The user's settings file, unless the repository's names an engine of its own."""
    user, repository = settings_files(call.project.location, call.environ)
    own = _document(repository).get("model", {})
    return repository if any(name in own for name in ENGINE_CHOICE) else user


def _document(path: Path) -> tomlkit.TOMLDocument:
    return tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")


def _stale(call: Call, choice: Choice) -> tuple[str, ...]:
    """The settings that the choice puts an end to."""
    current = usable_endpoint(call.settings.model, call.environ)
    same_server = current and current.base_url == choice["base_url"].rstrip("/")
    return ("loop_model",) if same_server else ENGINE_CHOICE
