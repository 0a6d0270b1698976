"""Text that carries its template and values, so that it can be translated where it is shown."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any, SupportsIndex

import msgspec

_BESIDE = "phrases"
_BESIDE_IN_JSON = f'"{_BESIDE}":'.encode()
_decoder = cache(msgspec.json.Decoder)


class Phrase(str):
    """An English string that remembers how it was made. `phrase` and `joined` make one.

    `+` and `*` keep their parts. An f-string, a slice or any other method of `str` gives plain
    text, which is never translated.
    """

    template: str
    values: tuple[str | float, ...]

    def __str__(self) -> str:
        return self

    def __add__(self, other: str) -> str:
        return phrase("{}{}", self, other)

    def __radd__(self, other: str) -> str:
        return phrase("{}{}", other, self)

    def __mul__(self, times: SupportsIndex) -> str:
        return joined("", [self] * times)


def phrase(template: str, *values: object) -> str:
    """Make a sentence: `phrase("There is no job {0}.", job)`. A value may be another phrase."""
    if isinstance(template, Phrase) and not values:
        return template
    kept = tuple(each if isinstance(each, str | int | float) else str(each) for each in values)
    made = Phrase(template.format(*kept) if kept else template)
    made.template, made.values = template, kept
    return made


def joined(separator: str, parts: Iterable[str]) -> str:
    """Join as `separator.join` does, and keep the parts that are phrases."""
    values = list(parts)
    if any(isinstance(each, Phrase) for each in values):
        return phrase(separator.join(["{}"] * len(values)), *values)
    return separator.join(values)


def still_phrased(text: str, cut: str) -> str:
    """Return `cut`, which was made from `text`, as a phrase if it is `text` or its opening part."""
    while text != cut and isinstance(text, Phrase) and text.values:
        text = str(text.values[0])
    return text if text == cut else cut


def masked(mask: Callable[[str], str], text: str) -> str:
    """Mask `text`, and a phrase's values too: they are stored, whatever its English shows.

    It stays a phrase unless masking the whole hides something that masking its values does not.
    """
    whole = mask(text)
    if not isinstance(text, Phrase):
        return whole
    values = (masked(mask, each) if isinstance(each, str) else each for each in text.values)
    by_parts = phrase(text.template, *values)
    return by_parts if whole in (text, by_parts) else whole


def to_json(value: object) -> bytes:
    """Encode `value`, with each phrase as its English."""
    return msgspec.json.encode(value, enc_hook=str.__str__)


def to_builtins(value: object) -> Any:
    """Return `value` as dicts and lists, with its phrases kept."""
    return msgspec.to_builtins(value, builtin_types=[Phrase])


def to_phrased_json(value: object) -> bytes:
    """Encode a Struct or dict as `to_json` does, with one more member that holds its phrases."""
    phrases: dict[str, Phrase] = {}

    def english(found: Phrase) -> str:
        return str.__str__(phrases.setdefault(found, found))

    encoded = msgspec.json.encode(value, enc_hook=english)
    if not (phrases and encoded.startswith(b"{")):
        return encoded
    try:
        return encoded[:-1] + b"," + to_json({_BESIDE: list(map(_unfolded, phrases))})[1:]
    except (UnicodeEncodeError, RecursionError):  # as for half a character inside `{0!r}`
        return encoded


def from_phrased_json(encoded: bytes | str, kind: Any = Any) -> Any:
    """Decode what `to_phrased_json` wrote, with its phrases back in their places."""
    data = encoded.encode() if isinstance(encoded, str) else encoded
    if _BESIDE_IN_JSON not in data:
        return _decoder(kind).decode(data)
    fields, phrases = msgspec.json.decode(data, type=dict), {}
    with suppress(LookupError, TypeError, ValueError, AttributeError):  # the English still stands
        phrases = {each: each for each in map(_folded, fields.pop(_BESIDE, ()))}
    return msgspec.convert(_with_phrases(fields, phrases), kind)


def _unfolded(value: object) -> object:
    return [value.template, *map(_unfolded, value.values)] if isinstance(value, Phrase) else value


def _folded(value: Any) -> Any:
    return phrase(*map(_folded, value)) if isinstance(value, list) else value


def _with_phrases(value: object, phrases: dict[str, Phrase]) -> object:
    if isinstance(value, dict):
        return {name: _with_phrases(each, phrases) for name, each in value.items()}
    if isinstance(value, list):
        return [_with_phrases(each, phrases) for each in value]
    return phrases.get(value, value) if isinstance(value, str) else value
