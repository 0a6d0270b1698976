"""What the planner asks for, and what the runner answers. All of it is plain data.

A plan is a generator: `units = yield from Compile(...)`. If a step cannot be done, the KhtuiError
or OSError is raised at that line.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from khtui.core.errors import KhtuiError
from khtui.kernel.arch import Target
from khtui.verify.report import Finding, Level

Result = TypeVar("Result")


class Cell(NamedTuple):
    """One tool under one configuration, in the table of checks."""

    level: Level
    tool: str
    configuration: str = ""


class VerifyStep(Generic[Result]):
    def __iter__(self) -> "Plan[Result]":
        result: Result = yield self
        return result


Plan = Generator[VerifyStep[Any], Any, Result]


def drive(plan: Plan[Result], perform: Callable[[VerifyStep[Any]], object]) -> Result:
    """Feed a plan the result of each step, until it ends."""
    result: object = None
    error: Exception | None = None
    while True:
        try:
            step = plan.throw(error) if error else plan.send(result)
        except StopIteration as end:
            returned: Result = end.value
            return returned
        try:
            result, error = perform(step), None
        except (KhtuiError, OSError) as failure:
            error = failure


@dataclass(frozen=True)
class Configuration:
    """A recipe for a .config, with the toolchain and the folder to build it in."""

    name: str
    """The name that reports show."""
    target: Target
    folder: str
    """The object tree that it is built in. Made-to-measure configurations take turns in one."""
    start: str = "defconfig"
    """A make target such as defconfig or allnoconfig; unused when there is `text`."""
    options: Mapping[str, str] = field(default_factory=dict)
    """Values to ask for, without the CONFIG_ prefix. Kconfig may refuse some."""
    text: str = ""
    """A whole .config to start from."""
    defines: tuple[str, ...] = ()
    """Macros for the compiler's command line, such as DEBUG."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Files of khtui's own to put in the object tree, by path."""
    variables: tuple[str, ...] = ()
    """Settings for every run of make."""
    keeps_spare: bool = False
    """Whether a whole build is worth a second object tree, to come back to."""

    @property
    def has_rust(self) -> bool:
        return self.options.get("RUST") == "y"

    @property
    def compiler_cell(self) -> Cell:
        return Cell("L3", "clang" if self.target.llvm else "gcc", self.name)


class KconfigResult(msgspec.Struct):
    values: dict[str, str] | None
    """The options that Kconfig set, without the CONFIG_ prefix; None if it failed."""
    output: str = ""


@dataclass(frozen=True)
class Probes:
    """Copies of the changed files by path, with a numbered mark on what has yet to be compiled."""

    code: Mapping[str, str]
    macros: Mapping[str, str]
    """Copies marked in macros' bodies. That can upset an #if, so they are kept apart."""
    assembly: Mapping[str, str]
    """Copies marked for the assembler, which has macros and conditions of its own."""

    @property
    def paths(self) -> set[str]:
        return {*self.code, *self.macros, *self.assembly}


class Seen(msgspec.Struct):
    """The marks that came out of the preprocessor or the assembler."""

    as_code: set[int] = set()
    quoted: set[int] = set()


class Symbols(msgspec.Struct):
    """An object's global symbols. A lifetime is `init`, `exit`, or "" for what stays in memory."""

    defines: dict[str, str] = {}
    """The symbols that it defines, with the lifetime of each."""
    weak: set[str] = set()
    exports: dict[str, str] = {}
    """The symbols that it exports, with the namespace of each."""
    needs: dict[str, set[str]] = {}
    """Its undefined symbols, with the lifetimes of the code and data that refer to each."""
    tags: set[str] = set()
    """The licence and the imported namespaces."""


class Reading(msgspec.Struct):
    """What one tool said of one file."""

    finished: bool
    """Whether there is positive evidence that the tool went through all of it."""
    findings: list[Finding] = []
    seen: Seen = msgspec.field(default_factory=Seen)
    symbols: Symbols | None = None
    """A user-space file's symbols, without its needs from the C library."""


class Unit(msgspec.Struct):
    """One source file, compiled."""

    compiler: Reading
    sparse: Reading | None = None
    module: str = ""
    """The module that it is part of; empty when it is built in."""
    object: str = ""
    """The path of a copy of its object; empty if rules of its own link it, as in a vDSO."""
    symbols: Symbols = msgspec.field(default_factory=Symbols)
    linker: list[str] = []
    modpost: list[str] = []


class Kernel(msgspec.Struct):
    """A whole kernel with its modules, and what it holds of the files that were asked about."""

    link: Reading
    holders: dict[str, list[str]] = {}
    """For each such file, the linked objects that were compiled from it or include it."""
    read: set[str] = set()
    """Such files as any other rule read, as it does a linker script or a table."""
    needs: set[str] = set()
    """The undefined symbols of their own objects."""


class Made(msgspec.Struct):
    reading: Reading
    opened: set[str]
    """Those of the watched files that the build read."""


class ObjectCode(msgspec.Struct):
    whole: str
    """A hash of all that is loaded."""
    functions: dict[str, tuple[int, str]]
    """Each one's size, and a hash of its instructions."""


@dataclass(frozen=True)
class Together(VerifyStep[None]):
    """Run plans that do not depend on each other, in parallel."""

    plans: Sequence[Plan[object]]


@dataclass(frozen=True)
class Once(VerifyStep[list[str]]):
    """Run a plan that lists broken tools, unless it has listed none for this key and toolchain."""

    key: object
    plan: Plan[list[str]]


@dataclass(frozen=True)
class Configure(VerifyStep[KconfigResult]):
    configuration: Configuration
    tree: str


@dataclass(frozen=True)
class Examine(VerifyStep[dict[str, Reading]]):
    """Run one of `checkers.table` on files of `tree`. One that reads a diff starts at `against`."""

    cell: Cell
    tree: str
    against: str
    paths: Sequence[str]
    probes: Probes | None = None


@dataclass(frozen=True)
class Compile(VerifyStep[dict[str, Unit]]):
    """Compile source files to these objects. One that no Makefile lists gives no unit."""

    configuration: Configuration
    tree: str
    objects: Mapping[str, str]
    sparse: bool = False
    probes: Probes | None = None


@dataclass(frozen=True)
class LinkObjects(VerifyStep[Reading]):
    """Link a few objects into their modules, and run modpost. The findings have no place yet."""

    configuration: Configuration
    units: Sequence[Unit]


@dataclass(frozen=True)
class BuildKernel(VerifyStep[Kernel]):
    cell: Cell
    configuration: Configuration
    tree: str
    image: str = "vmlinux"
    asked_about: Sequence[str] = ()
    traced: Sequence[str] = ()
    """The objects to compile with gcov's counters."""


@dataclass(frozen=True)
class Preprocess(VerifyStep[Seen]):
    """Look for marks in an object of the kernel that was built last in this configuration."""

    configuration: Configuration
    object: str
    probes: Probes


@dataclass(frozen=True)
class MakeGoals(VerifyStep[Made]):
    """Run Kbuild on these goals and variables. What depends on a watched file is made again."""

    cell: Cell
    configuration: Configuration
    tree: str
    goals: Sequence[str]
    watched: Sequence[str] = ()
    afresh: str | None = None
    """A folder whose earlier outputs must not stand in for a rule that is gone."""


@dataclass(frozen=True)
class MakeProject(VerifyStep[Made]):
    """Run the Makefile of a folder under tools/."""

    cell: Cell
    tree: str
    folder: str
    watched: Sequence[str]
    probes: Probes | None
    is_dry: bool = False
    """Whether only to look for the marks that its Makefiles print."""


@dataclass(frozen=True)
class ListCommands(VerifyStep[list[str]]):
    """Get a hash of what `make -n` says of a build that has been done, on each of these trees."""

    build: MakeGoals | MakeProject
    trees: Sequence[str]


@dataclass(frozen=True)
class Disassemble(VerifyStep[ObjectCode]):
    target: Target
    object: str
