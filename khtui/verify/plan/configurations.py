"""The configurations that a change is built in, and fitting one to a condition."""

import re
from collections.abc import Mapping
from dataclasses import replace

from khtui.core.phrases import phrase
from khtui.kernel.arch import Target, installed_targets, srcarch, target_for
from khtui.kernel.conditions import NEVER, Condition
from khtui.kernel.kconfig import entry_pattern, read_config
from khtui.kernel.kconfig_solver import solve
from khtui.kernel.tool_messages import UNMET
from khtui.verify.change.survey import Survey
from khtui.verify.host.object_tree import required_values
from khtui.verify.host.programs import Missing
from khtui.verify.report import Finding
from khtui.verify.steps import Configuration, Configure, Plan

# These cost time, or need more tools. The little code that needs one gets a fitted configuration.
_LEFT_OUT = dict.fromkeys(
    ("GCC_PLUGINS", "MODVERSIONS", "GCOV_KERNEL", "RUST", "HEADERS_INSTALL"), "n"
)
# EXPERT lets the large defaults stay off, so that a whole kernel links in under a minute.
_SMALLEST = dict.fromkeys(("EXPERT", "64BIT", "PRINTK", "BUG", "MODULES"), "y")
# Where only single files are compiled, the kernel's own tools take longer to optimise than to run.
_QUICK_TOOLS = ("HOSTCFLAGS=-O0",)
_ROUNDS = 3
_DEBUG_SWITCH = re.compile(r"defined\W+(\w*(?:DEBUG|VERBOSE)\w*)|(\w*DEBUG\w*)$")
_KCONFIG_MESSAGE = re.compile(r"^(\S*Kconfig\S*?):(\d+): ?(.*)", re.M)
_UNMET = re.compile(rf"^{UNMET} dependencies detected for (\w+)\n((?:  .*\n?)*)", re.M)
_RECURSIVE = re.compile(r"^error: recursive dependency detected!\n\s*symbol (\w+)(.*)", re.M)


def usual(survey: Survey, target: Target) -> Configuration:
    """Return the person's own .config if it is for this architecture, or else defconfig."""
    text = survey.users_config
    if not text or arch_of_own_config(survey) != target.srcarch:
        return Configuration(
            f"{target.arch} defconfig", target, "defconfig", variables=_QUICK_TOOLS
        )
    # Under LTO an object is not machine code, and has no symbol table to read.
    lto = {name: "n" for name in read_config(text) if name.startswith("LTO_CLANG")}
    options = lto | {"LTO_NONE": "y"} if lto else {}
    name = f"{target.arch} .config"
    return Configuration(name, target, "own", options=options, text=text, variables=_QUICK_TOOLS)


def arch_of_own_config(survey: Survey) -> str:
    made_for = re.search(r"^# Linux/(\w+) ", survey.users_config, re.M)
    return srcarch(made_for[1]) if made_for else survey.target().srcarch


def everything(target: Target, start: str = "allmodconfig") -> Configuration:
    name = f"{target.arch} {start}"
    return Configuration(name, target, start, start, _LEFT_OUT, variables=_QUICK_TOOLS)


def for_build_tools(target: Target) -> Configuration:
    """Return allmodconfig with the kernel's own tools optimised, as some warnings need."""
    return replace(everything(target), folder="build-tools", variables=())


def minimal(target: Target) -> Configuration:
    return Configuration(f"{target.arch} allnoconfig", target, "minimal", "allnoconfig", _SMALLEST)


def narrow(survey: Survey) -> Configuration:
    """Return allmodconfig for a 32-bit architecture."""
    for arch in ("i386", "arm"):
        if target := target_for(arch, survey.environ):
            return everything(target)
    raise Missing("No 32-bit compiler. Run: sudo apt-get install gcc-arm-linux-gnueabihf")


def starts(survey: Survey, arch: str | None) -> list[Configuration]:
    """Return the configurations to start fitting from, best first, for `arch` or for any."""
    targets = [survey.target_of(f"arch/{arch}/file")] if arch else installed_targets(survey.environ)
    found = [usual(survey, target) for target in targets if target]
    if arch in (None, "x86") and (i386 := target_for("i386", survey.environ)):
        found.insert(1, Configuration("i386 defconfig", i386, "defconfig", variables=_QUICK_TOOLS))
    return found


def values_of(survey: Survey, configuration: Configuration, tree: str = "") -> Plan[dict[str, str]]:
    return required_values(
        (yield from Configure(configuration, tree or survey.tree)), configuration
    )


def is_plausible(survey: Survey, target: Target, goal: Condition) -> bool:
    """Guess whether `goal` can hold, without running Kconfig."""
    kconfig = survey.kconfig(target.srcarch)
    if (wishes := solve(kconfig, {}, goal)) is None:
        return False
    # The solver does not follow `select` forwards.
    selected = kconfig.implied(name for name, value in wishes.items() if value != "n")
    return all(wishes.get(name) != "n" for name in selected)


def fitted(
    survey: Survey, start: Configuration, goal: Condition, label: str = ""
) -> Plan[Configuration | None]:
    """Return `start` with the few changes that make `goal` hold; None if Kconfig refuses them."""
    kconfig = survey.kconfig(start.target.srcarch)
    is_foreign = start.target.srcarch != survey.target().srcarch
    if goal == NEVER or (is_foreign and solve(kconfig, {}, goal) is None):
        return None  # not worth configuring another architecture for
    wishes: dict[str, str] = {}
    first = values = yield from values_of(survey, start)
    found = start
    for _ in range(_ROUNDS):
        if goal.value(values) is not False:
            break
        more = solve(kconfig, values, goal)
        if more is None or wishes | more == wishes:
            break
        wishes |= more
        moved = {name: value for name, value in wishes.items() if value != first.get(name, "n")}
        named = [f"{name}={moved[name]}" for name in goal.options() if name in moved]
        found = _with(start, wishes, label or " ".join(named[-3:]) or "fitted")
        values = yield from values_of(survey, found)
    if defines := tuple(sorted(debug_switches(goal))):
        found = replace(_with(found, {}, f"-D{' -D'.join(defines)}"), defines=defines)
    return None if goal.value(values) is False else found


def debug_switches(goal: Condition) -> set[str]:
    """Return the macros such as DEBUG that `goal` wants defined, which no option sets."""
    if goal.kind == "unknown" and (switch := _DEBUG_SWITCH.match(goal.name)):
        return {switch[1] or switch[2]}
    parts = goal.parts if goal.kind in ("and", "or") else ()
    return {name for part in parts for name in debug_switches(part)}


def missing_compiler(survey: Survey, condition: Condition) -> str:
    """Return how to get a compiler, if the condition needs another architecture's options."""
    entries = survey.kconfig(survey.target().srcarch).entries
    names = condition.options()
    names += [n for name in names for e in entries.get(name, []) for n in e.depends.options()]
    if foreign := [name for name in names if name not in entries]:
        for path in survey.search(["-l", "-gKconfig*"], entry_pattern(foreign), ["arch"]):
            if not survey.target_of(path) and path.count("/") > 1:
                return "; " + survey.no_compiler(path.split("/")[1])
    return ""


def _with(start: Configuration, wishes: Mapping[str, str], label: str) -> Configuration:
    folder = "minimal" if start.start == "allnoconfig" else f"{start.start}-fitted"
    name = f"{start.name} {label}".strip()
    variables = () if start.variables == _QUICK_TOOLS else start.variables
    options = {**start.options, **wishes}
    return replace(start, name=name, folder=folder, options=options, variables=variables)


def kconfig_findings(output: str, survey: Survey, target: Target) -> list[Finding]:
    def at_option(name: str, message: str) -> tuple[str, int, str]:
        entries = survey.kconfig(target.srcarch).entries.get(name)
        return (entries[0].path, entries[0].line, message) if entries else ("Kconfig", 0, message)

    found = [(path, int(line), text) for path, line, text in _KCONFIG_MESSAGE.findall(output)]
    for name, rest in _RECURSIVE.findall(output):
        found.append(at_option(name, phrase("error: recursive dependency: {0}{1}", name, rest)))
    for name, detail in _UNMET.findall(output):
        for selector in re.findall(r"^  - (\w+)", detail, re.M):
            message = phrase(
                "warning: unmet direct dependencies for {0}, selected by {1}", name, selector
            )
            found.append(at_option(selector, message))
    return [Finding("L3", "kconfig", *each) for each in dict.fromkeys(found)]
