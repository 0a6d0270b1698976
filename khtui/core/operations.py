"""One definition per capability. Model tools and `khtui call` are derived from it."""

import enum
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

import msgspec

from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError, Refused

Function = TypeVar("Function", bound=Callable[..., Any])

EVERYONE = frozenset(Caller)
CLIENTS = frozenset({Caller.PERSON, Caller.PROGRAM})
PEOPLE = frozenset({Caller.PERSON})
MODEL = frozenset({Caller.MODEL})


class Effect(enum.StrEnum):
    READS = "reads"
    WRITES = "writes"
    RUNS = "runs"


@dataclass(frozen=True)
class Operation:
    function: Callable[..., Any]
    effect: Effect
    callers: frozenset[Caller]

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def usage(self) -> str:
        fields = msgspec.structs.fields(self._arguments)
        return f"{self.name}({', '.join(f.name if f.required else f'[{f.name}]' for f in fields)})"

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The arguments as JSON Schema, in the subset that every provider accepts."""
        _, definitions = msgspec.json.schema_components([self._arguments], ref_template="{name}")
        return dict(_portable(definitions[self.name], definitions))

    def validate(self, arguments: object) -> dict[str, Any]:
        try:
            # Not strict: models often send a number as a string.
            parsed = msgspec.convert(arguments, self._arguments, strict=False)
        except msgspec.ValidationError as error:
            raise KhtuiError(self._complaint(str(error))) from None
        return msgspec.structs.asdict(parsed)

    def _complaint(self, problem: str) -> str:
        name = problem.rpartition(" - at `$.")[2].rstrip("`")
        schema = self.schema["properties"].get(name, {})
        if choices := schema.get("enum"):
            return f"`{name}` must be one of: {', '.join(choices)}."
        if schema.get("pattern") == r"\S" and "regex" in problem:
            return f"`{name}` must not be empty."
        return f"Bad arguments: {problem.replace('$.', '')}. Call it as {self.usage}."

    def invoke(self, call: Call, arguments: object) -> Any:
        if call.caller not in self.callers:
            who = "a person at a terminal" if self.callers == PEOPLE else "other callers"
            raise Refused(f"{self.name} is for {who}, not for a {call.caller}.")
        with call.cancel.in_force():
            return self.function(call, **self.validate(arguments))

    @cached_property
    def _arguments(self) -> type[msgspec.Struct]:
        hints = get_type_hints(self.function, include_extras=True)
        _call, *parameters = inspect.signature(self.function).parameters.values()
        fields: list[Any] = [
            (p.name, hints[p.name], msgspec.NODEFAULT if p.default is p.empty else p.default)
            for p in parameters
        ]
        return msgspec.defstruct(self.name, fields, kw_only=True, forbid_unknown_fields=True)


REGISTRY: dict[str, Operation] = {}


def operation(
    effect: Effect, callers: frozenset[Caller] = EVERYONE
) -> Callable[[Function], Function]:
    """Publish `function(call, ...)`, which returns text, a Struct or other JSON data."""

    def register(function: Function) -> Function:
        REGISTRY[function.__name__] = Operation(function, effect, callers)
        return function

    return register


def doc(description: str, **limits: Any) -> msgspec.Meta:
    """Describe an argument: `Annotated[int, doc("How many.", ge=1)]`."""
    return msgspec.Meta(description=description, **limits)


def as_text(result: object) -> str:
    """A result as a model or a person reads it: its `render()` if it has one, else JSON."""
    if isinstance(result, str):
        return result
    if hasattr(result, "render"):
        return str(result.render())
    return msgspec.json.encode(result).decode()


def _portable(schema: Mapping[str, Any], definitions: Mapping[str, Any]) -> dict[str, Any]:
    """Inline references, drop null alternatives, and give every property a type."""
    result = {key: value for key, value in schema.items() if key != "title" and value is not None}
    if "$ref" in result:
        return _portable(definitions[result.pop("$ref")] | result, definitions)
    if "anyOf" in result:
        first = next(option for option in result.pop("anyOf") if option.get("type") != "null")
        return _portable(first | result, definitions)
    if "enum" in result:
        result["type"] = "string"
    if "items" in result:
        result["items"] = _portable(result["items"], definitions)
    if "properties" in result:
        properties = result["properties"].items()
        result["properties"] = {name: _portable(each, definitions) for name, each in properties}
    return result
