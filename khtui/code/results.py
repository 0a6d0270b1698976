"""What the code graph answers. Clients import this, so it imports nothing heavy."""

import msgspec

from khtui.core.phrases import joined, phrase
from khtui.kernel.maintainers import Subsystem

_TARGETS_SHOWN = 4
_TEXT_WIDTH = 120


class Place(msgspec.Struct, frozen=True):
    name: str
    kind: str
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class Interface(msgspec.Struct):
    signature: str
    doc: str
    export: str
    """The macro that exports it to modules, as written; empty if none does."""
    locking: list[str]
    types: list[Place]
    declarations: list[Place]

    def render(self) -> str:
        facts = {
            "export": self.export,
            "locking": "; ".join(self.locking),
            "types": ", ".join(f"{each.name} ({each})" for each in self.types),
            "declared": ", ".join(map(str, self.declarations)),
        }
        lines = [f"{label}: {text}" for label, text in facts.items() if text]
        return "\n".join(filter(None, [self.doc, self.signature, *lines]))


class Hit(msgspec.Struct, omit_defaults=True):
    name: str
    """For a caller or a reference, the function, macro or variable in which it is written."""
    kind: str
    path: str
    line: int
    text: str = ""
    end_line: int | None = None
    parent: str = ""
    condition: str = ""
    """The `#if` conditions that it is under."""
    certain: bool | None = None
    """For a call or a registration: whether `targets` is the one thing that it can mean."""
    targets: list[Place] = []
    interface: Interface | None = None
    change: str = ""
    """For what a diff touches: added, changed or removed."""
    start_line: int | None = None
    body: str = ""
    """A definition's lines, each after its number and `|`."""

    def render(self, with_target: bool) -> str:
        name = f"{self.parent}.{self.name}" if self.parent else self.name
        words = [f"{self.path}:{self.line}: {self.kind} {name}".rstrip()]
        if self.change:
            words.append(f"({self.change})")
        if self.condition:
            words.append(f"[#if {self.condition}]")
        if self.certain is False:
            shown = ", ".join(map(str, self.targets[:_TARGETS_SHOWN]))
            more = ", …" * (len(self.targets) > _TARGETS_SHOWN)
            ambiguous = phrase("[ambiguous: {0}{1}]", shown, more)
            words.append(ambiguous if shown else phrase("[target not found]"))
        elif with_target and self.targets:
            words.append(f"-> {self.targets[0].kind} at {self.targets[0]}")
        if self.interface:
            return joined(" ", words) + f"\n{self.interface.render()}\n"
        if self.body:
            return joined(" ", words) + f"\n{self.body}"
        return joined(" ", words + [f"| {self.text[:_TEXT_WIDTH]}"] * bool(self.text))


class Page(msgspec.Struct, kw_only=True):
    subject: str
    """What is listed, such as "callers of kfree"."""
    total: int
    total_is_lower_bound: bool
    results: list[Hit]
    next_offset: int | None
    partial: bool
    """The index was still being built, so some files were not looked at."""
    note: str = ""
    show_targets: bool = False

    @property
    def heading(self) -> str:
        count = phrase("at least {0}", self.total) if self.total_is_lower_bound else str(self.total)
        nothing = phrase("none found yet") if self.total_is_lower_bound else phrase("none found")
        return phrase("{0}: {1}", self.subject, count if self.total else nothing)

    def render(self) -> str:
        lines = [self.heading, *(hit.render(self.show_targets) for hit in self.results)]
        if self.next_offset is not None:
            lines.append(phrase("More: ask again with offset {0}.", self.next_offset))
        return joined("\n", [*lines, *filter(None, [self.note])])


class IndexSummary(msgspec.Struct):
    files: int
    languages: dict[str, int]
    disk_bytes: int
    watching: bool
    """False when each question asks git what has changed."""
    complete: bool

    def render(self) -> str:
        kinds = ", ".join(f"{count:,} {name}" for name, count in self.languages.items())
        state = "indexed" if self.complete else "being indexed"
        size = f"{self.disk_bytes / 1e6:.0f} MB"
        return f"{self.files:,} files {state} ({kinds or 'no code'}), {size}"


class Ownership(msgspec.Struct):
    path: str
    line: int | None
    within: str
    """The definition that holds the line."""
    options: list[str]
    """What the Makefiles need to build the file."""
    conditions: list[str]
    """The `#if` conditions around the line."""
    subsystems: list[Subsystem]

    def render(self) -> str:
        lines = [self.path + (f":{self.line}" if self.line else "")]
        lines += [phrase("within: {0}", self.within)] * bool(self.within)
        options = ", ".join(self.options) or phrase("no option of its own")
        lines.append(phrase("built by: {0}", options))
        lines += [phrase("under: #if {0}", each) for each in self.conditions]
        for each in self.subsystems:
            lines.append(f"{each.name} ({each.status}; MAINTAINERS:{each.line})")
            roles = {"M": each.maintainers, "R": each.reviewers, "L": each.lists}
            lines += [f"  {role}: {who}" for role, people in roles.items() for who in people]
        return joined("\n", lines)


class Module(msgspec.Struct):
    ownership: Ownership
    contents: Page

    def render(self) -> str:
        return f"{self.ownership.render()}\n{self.contents.render()}"


class Excerpt(msgspec.Struct):
    path: str
    first_line: int
    total_lines: int
    text: str
