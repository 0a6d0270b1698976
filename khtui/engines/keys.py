"""Saved keys, each bound to a host. They are kept apart from settings, which people share."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from khtui.core.errors import KhtuiError, explain
from khtui.core.files import write_atomically
from khtui.core.load_settings import settings_files
from khtui.core.phrases import to_json


def keys_file(environ: Mapping[str, str]) -> Path:
    return settings_files(None, environ)[0].with_name("keys.json")


def saved_keys(environ: Mapping[str, str]) -> dict[str, str]:
    path = keys_file(environ)
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, str])
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise KhtuiError("Cannot read the saved keys: {0}", explain(error)) from None
    except ValueError:
        raise KhtuiError("{0} is damaged. Remove it, and give the key again.", path) from None


def save_key(environ: Mapping[str, str], host: str, key: str) -> None:
    keys = to_json(saved_keys(environ) | {host: key})
    write_atomically(keys_file(environ), msgspec.json.format(keys), 0o600)
