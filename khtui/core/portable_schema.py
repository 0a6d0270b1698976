"""Reducing a tool's JSON Schema to the subset that every provider accepts."""

import json
from typing import Any

from khtui.core.phrases import phrase

Schema = dict[str, Any]
_KEPT = ("description", "minimum", "maximum")
_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}
_DEEPEST = 8
_MOST_NODES = 500


def portable_schema(root: Schema) -> Schema:
    """One malformed tool would make a provider refuse every request."""
    reduced = _Reduction(root).of(root, 0)
    members = {"properties": reduced.get("properties", {}), "required": reduced.get("required", [])}
    return {"type": "object", **members}


class _Reduction:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._nodes = 0

    def of(self, schema: object, depth: int) -> Schema:
        """References may loop, so depth and size are bounded."""
        self._nodes += 1
        flat = self._flattened(schema)
        result = {name: flat[name] for name in _KEPT if name in flat} | {"type": _type_of(flat)}
        if _TYPES.get(type(flat.get("default"))) == result["type"]:
            result["default"] = flat["default"]
        inside = flat if depth < _DEEPEST and self._nodes < _MOST_NODES else {}
        if result["type"] == "array":
            result["items"] = self.of(inside.get("items"), depth + 1)
        elif result["type"] != "object" and isinstance(flat.get("enum"), list):
            result |= _choices(flat["enum"], result)
        elif result["type"] == "object" and isinstance(members := inside.get("properties"), dict):
            result["properties"] = {k: self.of(each, depth + 1) for k, each in members.items()}
            required = flat["required"] if isinstance(flat.get("required"), list) else []
            result["required"] = [name for name in members if name in required]
        return result

    def _flattened(self, schema: object) -> Schema:
        """With references followed, and the first alternative that is not null taken."""
        flat = _as_schema(schema)
        for _ in range(_DEEPEST):
            if "$ref" in flat:
                target = self._root
                for step in str(flat.pop("$ref")).split("/")[1:]:
                    target = _as_schema(target.get(step))
                flat = target | flat
            for keyword in ("anyOf", "oneOf", "allOf"):
                if isinstance(options := flat.pop(keyword, None), list):
                    real = (each for each in map(_as_schema, options) if each.get("type") != "null")
                    flat = next(real, {}) | flat
        return flat


def _as_schema(value: object) -> Schema:
    return dict(value) if isinstance(value, dict) else {}


def _type_of(schema: Schema) -> str:
    named = schema.get("type")
    for kind in named if isinstance(named, list) else [named]:
        if kind in _TYPES.values():
            return str(kind)
    listed = schema.get("enum")
    values = listed if isinstance(listed, list) else [schema.get("const")]
    if kinds := [_TYPES[type(each)] for each in values if each is not None]:
        return "number" if kinds[0] == "integer" and "number" in kinds else kinds[0]
    return "object" if "properties" in schema else "array" if "items" in schema else "string"


def _choices(values: list[Any], reduced: Schema) -> Schema:
    """Gemini takes only an enum of strings, so any other is told in words."""
    strings = [each for each in values if isinstance(each, str)]
    if reduced["type"] == "string" and strings:
        return {"enum": strings}
    others = [json.dumps(each) for each in values if not isinstance(each, str | None)]
    told = phrase("{0} One of: {1}.", reduced.get("description", ""), ", ".join(others))
    return {"description": told.strip()} if others else {}
