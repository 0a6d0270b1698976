"""Making data from outside into what its type says. A Struct checks nothing when it is built."""

import json
import math
from functools import cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect as types

Value = TypeVar("Value")
_DEEPEST = 64
_LARGEST = 2**63
_type_info = cache(types.type_info)


def conformed(value: Value, kind: Any = None) -> Value:
    """A copy that JSON carries unchanged: a number in a text's place becomes text, and so on.

    Nothing that is missing is made up: that raises `msgspec.ValidationError`.
    """
    kind = kind or type(value)
    return cast(Value, msgspec.convert(_fitted(value, _type_info(kind)), kind))


def whole_characters(text: str) -> str:
    """Joins the halves of a character that came in two chunks, and marks a half on its own."""
    if text.isascii():
        return text
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text if whole == text else whole


def as_string(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(_plain(value, _DEEPEST), ensure_ascii=False)


def _fitted(value: Any, kind: types.Type) -> Any:
    if isinstance(value, msgspec.Struct):
        config = value.__struct_config__
        tag = {config.tag_field: config.tag} if config.tag_field else {}
        value = msgspec.structs.asdict(value) | tag
    match kind:
        case types.StrType():
            return whole_characters(as_string(value))
        case types.IntType():
            return int(value) if _is_number(value) else 0
        case types.FloatType():
            return float(value) if _is_number(value) else 0.0
        case types.BoolType():
            return bool(value)
        case types.ListType() if isinstance(value, list | tuple):
            return [_fitted(each, kind.item_type) for each in value]
        case types.StructType() if isinstance(value, dict):
            fields = {field.encode_name: field.type for field in kind.fields}
            return {k: _fitted(v, fields[k]) if k in fields else v for k, v in value.items()}
        case types.UnionType() if value is not None:
            name = value.get("type") if isinstance(value, dict) else None
            tagged = (each for each in kind.types if name and getattr(each, "tag", None) == name)
            return _fitted(value, next(tagged, kind.types[0]))
    return _plain(value, _DEEPEST)


def _plain(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return whole_characters(value)
    if isinstance(value, msgspec.Struct):
        return _fitted(value, _type_info(type(value)))
    if depth and isinstance(value, dict):
        return {whole_characters(str(k)): _plain(v, depth - 1) for k, v in value.items()}
    if depth and isinstance(value, list | tuple):
        return [_plain(each, depth - 1) for each in value]
    return value if _is_number(value) else None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < _LARGEST and not math.isnan(value)
