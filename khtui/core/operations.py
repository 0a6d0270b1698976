"""One definition per capability. Model tools, MCP tools and `khtui call` derive from it."""

import enum
import importlib
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, get_type_hints

import msgspec

from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.core.phrases import phrase, to_json
from khtui.core.portable_schema import portable_schema

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

EVERYONE = frozenset(Caller)
CLIENTS = EVERYONE - {Caller.MODEL}
OPERATORS = frozenset({Caller.PERSON, Caller.PROGRAM})
"""For what drives khtui's own agent, or takes back its work."""
PEOPLE = frozenset({Caller.PERSON})
MODEL = frozenset({Caller.MODEL})
NOT_BLANK = r"\S"


class Effect(enum.StrEnum):
    READS = "reads"
    WRITES = "writes"
    RUNS = "runs"


@dataclass(frozen=True)
class Operation(Generic[Arguments, Result]):
    """A capability, and who is offered it. Calling it runs its function, with no checks."""

    function: Callable[Concatenate[Call, Arguments], Result]
    effect: Effect
    callers: frozenset[Caller]
    listed: bool = False
    """Whether an outside agent gets it as a tool of its own, and not only by the general one."""
    not_from_models: tuple[str, ...] = ()
    """Arguments that no model sees or may give, such as one that loosens the guards."""

    def __call__(self, call: Call, /, *given: Arguments.args, **named: Arguments.kwargs) -> Result:
        return self.function(call, *given, **named)

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0]

    @cached_property
    def result_type(self) -> Any:
        return get_type_hints(self.function)["return"]

    @property
    def usage(self) -> str:
        fields = msgspec.structs.fields(self._arguments)
        return f"{self.name}({', '.join(f.name if f.required else f'[{f.name}]' for f in fields)})"

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The arguments that a model may give, as JSON Schema that every provider accepts."""
        schema = portable_schema(msgspec.json.schema(self._arguments))
        for name in self.not_from_models:
            del schema["properties"][name]
        return schema

    def by_name(self, positional: Sequence[object]) -> dict[str, object]:
        """Name the arguments that were given by position."""
        return dict(zip(self._arguments.__struct_fields__, positional, strict=False))

    def validate(self, arguments: object) -> dict[str, Any]:
        try:
            # Not strict: models often send a number as a string.
            parsed = msgspec.convert(arguments, self._arguments, strict=False)
        except msgspec.ValidationError as error:
            raise KhtuiError(self._complaint(str(error))) from None
        return msgspec.structs.asdict(parsed)

    def _complaint(self, problem: str) -> str:
        name = problem.rpartition(" - at `$.")[2].rstrip("`")
        whole = portable_schema(msgspec.json.schema(self._arguments))
        if choices := whole["properties"].get(name, {}).get("enum"):
            return phrase("`{0}` must be one of: {1}.", name, ", ".join(choices))
        if f"regex {NOT_BLANK!r}" in problem:
            return phrase("`{0}` must not be empty.", name)
        return phrase("Bad arguments: {0}. Call it as {1}.", problem.replace("$.", ""), self.usage)

    def invoke(self, call: Call, arguments: object) -> Result:
        """Check the caller and the arguments, then run."""
        if call.caller not in self.callers:
            who = (
                phrase("a person at a terminal")
                if self.callers == PEOPLE
                else phrase("other callers")
            )
            raise Refused("{0} is for {1}, not for a {2}.", self.name, who, call.caller)
        checked = self.validate(arguments)
        for name in self.not_from_models if call.caller.is_model else ():
            if checked[name]:
                raise Refused("`{0}` comes from the person. Leave it out.", name)
        with call.cancel.in_force():
            return self.function(call, **checked)  # type: ignore[call-arg]

    @cached_property
    def _arguments(self) -> type[msgspec.Struct]:
        hints = get_type_hints(self.function, include_extras=True)
        _call, *parameters = inspect.signature(self.function).parameters.values()
        fields: list[Any] = [
            (p.name, hints[p.name], msgspec.NODEFAULT if p.default is p.empty else p.default)
            for p in parameters
        ]
        return msgspec.defstruct(self.name, fields, kw_only=True, forbid_unknown_fields=True)


class OperationInfo(msgspec.Struct):
    name: str
    usage: str
    summary: str
    effect: Effect
    callers: list[Caller]
    required: list[str]


AnyOperation = Operation[..., Any]
REGISTRY: dict[str, AnyOperation] = {}


def operation(
    effect: Effect,
    callers: frozenset[Caller] = EVERYONE,
    *,
    listed: bool = False,
    not_from_models: tuple[str, ...] = (),
) -> Callable[[Callable[Concatenate[Call, Arguments], Result]], Operation[Arguments, Result]]:
    """Publish `function(call, ...)`, which returns text, a Struct or other JSON data."""

    def register(
        function: Callable[Concatenate[Call, Arguments], Result],
    ) -> Operation[Arguments, Result]:
        published = Operation(function, effect, callers, listed, not_from_models)
        REGISTRY[published.name] = published
        return published

    return register


def operations(*wanted: str) -> Mapping[str, AnyOperation]:
    """Return every operation, or import the modules of `api.pyi` only until `wanted` are there."""
    for module in _modules():
        if wanted and REGISTRY.keys() >= set(wanted):
            break
        importlib.import_module(module)
    return REGISTRY


def find_operation(name: str) -> AnyOperation:
    if not (found := operations(name).get(name)):
        raise KhtuiError("There is no operation {0!r}. `khtui call` lists them.", name)
    return found


@cache
def _modules() -> list[str]:
    stub = Path(__file__).parents[1] / "api.pyi"
    return re.findall(r"^from (\S+) import \*", stub.read_text(), re.MULTILINE)


def doc(description: str, **limits: Any) -> msgspec.Meta:
    """Describe an argument: `Annotated[int, doc("How many.", ge=1)]`."""
    return msgspec.Meta(description=description, **limits)


def as_text(result: object) -> str:
    """A result as a model or a person reads it: its `render()` if it has one, else JSON."""
    if isinstance(result, str):
        return result
    if hasattr(result, "render"):
        return str(result.render())
    return to_json(result).decode()
