"""Reading and layering settings. No file inside the tree is read."""

import operator
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from khtui.core.errors import KhtuiError, explain
from khtui.core.location import Location
from khtui.core.phrases import phrase
from khtui.settings.model import overlay
from khtui.settings.schema import Settings

# Applied in this order, each as a layer of its own.
ENVIRONMENT = {
    "KH_BASE_URL": "model.base_url",
    "KH_ENGINE": "model.engine",
    "KH_API_KEY": "model.api_key",
    "KH_LOOP_MODEL": "model.loop_model",
    "KH_THINKER_MODEL": "model.thinker_model",
    "KH_SANDBOX": "sandbox",
    "KH_VERIFY_AHEAD": "verify.ahead",
    "DISTCC_HOSTS": "verify.distcc_hosts",
    "KH_SERVICE_IDLE_SECONDS": "service_idle_seconds",
}


def settings_files(location: Location | None, environ: Mapping[str, str]) -> list[Path]:
    home = Path(environ.get("HOME") or Path.home())
    user = Path(environ.get("XDG_CONFIG_HOME") or home / ".config", "khtui", "settings.toml")
    return [user, location.state_dir / "settings.toml"] if location else [user]


def load_settings(
    location: Location | None, environ: Mapping[str, str], flags: Mapping[str, Any] | None = None
) -> Settings:
    """`flags` maps dotted names, such as `agent.max_turns`, to values."""
    layers = [(str(path), _read(path)) for path in settings_files(location, environ)]
    for variable, name in ENVIRONMENT.items():
        if value := environ.get(variable, "").strip():
            layers.append((variable, _nested(name, value)))
    layers += [(name, _nested(name, value)) for name, value in (flags or {}).items()]
    merged: dict[str, Any] = {}
    for source, layer in layers:
        try:
            msgspec.convert(layer, Settings, strict=False)
        except msgspec.ValidationError as error:
            problem = str(error).replace("$.", "") + _alternatives(str(error))
            raise KhtuiError("Bad setting in {0}: {1}", source, problem) from None
        for key, value in layer.items():
            combine = overlay if key == "model" else operator.or_
            merged[key] = combine(merged.get(key, {}), value) if isinstance(value, dict) else value
    # Exclusions add up: a later layer must not lift an earlier one's.
    excluded = [path for _, layer in layers for path in layer.get("context", {}).get("exclude", ())]
    merged.setdefault("context", {})["exclude"] = excluded
    return msgspec.convert(merged, Settings, strict=False)


def _alternatives(problem: str) -> str:
    """The values that a setting may have, or the names that a table may hold."""
    kind: object = msgspec.inspect.type_info(Settings)
    for name in re.findall(r"\.(\w+)", problem.partition(" - at `$")[2]):
        kind = next((f.type for f in getattr(kind, "fields", ()) if f.name == name), None)
    for each in getattr(kind, "types", [kind]):
        if isinstance(each, msgspec.inspect.LiteralType):
            return phrase(". It must be one of: {0}.", ", ".join(map(str, each.values)))
        if isinstance(each, msgspec.inspect.StructType):
            return phrase(". It may hold: {0}.", ", ".join(field.name for field in each.fields))
    return ""


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise KhtuiError("Cannot read settings: {0}", explain(error)) from None
    except ValueError as error:
        raise KhtuiError("{0} is not valid UTF-8 TOML: {1}", path, error) from None


def _nested(name: str, value: object) -> dict[str, Any]:
    table, _, key = name.rpartition(".")
    return {table: {key: value}} if table else {key: value}
