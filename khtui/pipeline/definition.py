"""A pipeline as data, and what makes one valid. Clients import this, so it is light."""

import json
import tomllib
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.settings.section import Count, Seconds, Section
from khtui.verify.report import Evidence, Level

Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,47}\Z")]
Preset = Literal["author", "reviewer", "tester", "supervisor"]
Money = Annotated[float, Meta(gt=0)]
MAX_ROLES, MAX_GATES, MAX_FILE_BYTES = 32, 64, 4 * 2**20


class Role(Section, frozen=True, omit_defaults=True):
    preset: Preset | None = None
    prompt: Annotated[str, Meta(max_length=32_000)] = ""
    """Added to the preset's, if there is one."""
    model: str = ""
    tools: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    read_only: bool | None = None
    external: bool = False
    """Held by an outside agent, so khtui starts no session for it."""
    max_turns: Count | None = None
    max_seconds: Seconds | None = None
    max_tokens: Count | None = None


class Gate(Section, frozen=True, omit_defaults=True):
    """A role's check: exactly one of `verify`, `guards`, `review`, `command` and `approval`."""

    after: str
    verify: Level | None = None
    require: Evidence | None = None
    """With `verify`: the evidence without which a pass does not open the gate."""
    guards: bool = False
    review: bool = False
    command: str = ""
    approval: bool = False
    back_to: str = ""

    @property
    def name(self) -> str:
        if self.verify and self.require:
            return phrase("verify {0}, {1}", self.verify, self.require)
        if self.verify:
            return phrase("verify {0}", self.verify)
        if self.command:
            return phrase("command `{0}`", self.command)
        if self.review:
            return "review"
        return "guards" if self.guards else phrase("approval after {0}", self.after)


class PipelineDefinition(Section, frozen=True, omit_defaults=True):
    id: Name
    folder: str
    roles: dict[Name, Role]
    chain: tuple[str, ...]
    gates: tuple[Gate, ...] = ()
    entry: str = ""
    supervisor: str = ""
    max_attempts: Annotated[int, Meta(ge=1, le=100)] = 3
    max_sessions: Count | None = None
    max_tokens: Count | None = None
    max_cost: Money | None = None

    @property
    def first(self) -> str:
        return self.entry or self.chain[0]

    @property
    def overseer(self) -> str | None:
        return self.supervisor or ("supervisor" if "supervisor" in self.roles else None)

    def following(self, role: str) -> str | None:
        return next(iter(self.chain[self.chain.index(role) + 1 :]), None)

    def require_role(self, role: str, where: str) -> None:
        if role not in self.roles:
            raise KhtuiError(
                "{0} names the unknown role {1!r}. There are: {2}.",
                where,
                role,
                ", ".join(self.roles),
            )

    def check_topology(self) -> None:
        if not self.chain or len(self.roles) > MAX_ROLES or len(self.gates) > MAX_GATES:
            raise KhtuiError(
                "A pipeline needs a chain, and at most {0} roles and {1} gates.",
                MAX_ROLES,
                MAX_GATES,
            )
        for role in self.chain:
            self.require_role(role, phrase("The chain"))
        for role, count in Counter(self.chain).items():
            if count > 1:
                raise KhtuiError(
                    "The chain returns to {0}, so its route would be endless. List each role "
                    "once; a gate or a `route:` sends work back a limited number of times.",
                    role,
                )
        for name, each in self.roles.items():
            if not (each.preset or each.prompt.strip() or each.external):
                raise KhtuiError("The role {0} needs a `prompt`, a `preset` or `external`.", name)
        for where, name in (("`entry`", self.entry), ("`supervisor`", self.supervisor)):
            if name:
                self.require_role(name, where)
        if self.first not in self.chain:
            raise KhtuiError("The entry role {0} is not in the chain.", self.first)
        for gate in self.gates:
            self._check_gate(gate)

    def _check_gate(self, gate: Gate) -> None:
        kinds = (gate.verify, gate.guards, gate.review, gate.command, gate.approval)
        if sum(map(bool, kinds)) != 1:
            raise KhtuiError(
                "The gate after {0} needs exactly one of verify, guards, review, command and "
                "approval.",
                gate.after,
            )
        if gate.require and (gate.verify or "") < "L3":
            raise KhtuiError(
                "The gate after {0} has `require`, so it needs verify L3 or L4.", gate.after
            )
        for role in filter(None, (gate.after, gate.back_to)):
            self.require_role(role, phrase("The gate {0}", gate.name))
            if role not in self.chain:
                raise KhtuiError(
                    "The gate {0} names {1}, which is not in the chain.", gate.name, role
                )
        if gate.back_to and self.chain.index(gate.back_to) > self.chain.index(gate.after):
            raise KhtuiError(
                "The gate {0} would send failed work forward to {1}.", gate.name, gate.back_to
            )


def parse_definition(fields: Any) -> PipelineDefinition:
    try:
        return msgspec.convert(fields, PipelineDefinition, strict=False)
    except msgspec.ValidationError as error:
        raise KhtuiError("Bad pipeline: {0}", _explained(error, fields)) from None


def _explained(error: msgspec.ValidationError, fields: Any) -> str:
    """msgspec's complaint, with the role's name and the values that it would take."""
    said = str(error)
    for name, role in fields["roles"].items() if "$.roles[...]" in said else ():
        try:
            msgspec.convert(role, Role, strict=False)
        except msgspec.ValidationError:
            said = said.replace("roles[...]", f"roles.{name}")
            break
    said = said.replace("$.", "")
    for field, choices in (("preset", Preset), ("verify", Level), ("require", Evidence)):
        if said.endswith(f".{field}`"):
            said += phrase(". It is one of: {0}.", ", ".join(get_args(choices)))
    return said


def read_definition(path: Path) -> PipelineDefinition:
    """Read TOML, or JSON if the file is named so or starts with a brace."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise KhtuiError("{0} is over the limit of 4 MiB.", path)
    try:
        text = path.read_text("utf-8-sig")
        is_json = path.suffix.lower() == ".json" or text.lstrip().startswith("{")
        fields = json.loads(text) if is_json else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise KhtuiError("{0} is not valid UTF-8 TOML or JSON: {1}", path, error) from None
    return parse_definition(fields)


@cache
def _presets() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("presets.toml").read_text())


def with_preset(role: Role) -> Role:
    preset = msgspec.convert(_presets().get(role.preset or "", {}), Role)
    return msgspec.structs.replace(
        role,
        prompt=f"{preset.prompt}\n{role.prompt}".strip(),
        tools=role.tools or preset.tools,
        read_only=preset.read_only if role.read_only is None else role.read_only,
    )
