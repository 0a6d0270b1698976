"""Carrying out each kind of step, and saying which is under way."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from khtui.core.phrases import joined, phrase
from khtui.core.text import some
from khtui.verify.checkers.table import examine
from khtui.verify.guest.plain_request import TRIAL_CELL, RunProgram
from khtui.verify.guest.request import BootKernel, PrepareGuest, RecallBoot
from khtui.verify.host.bench import Bench
from khtui.verify.host.object_tree import CONFIG_INPUT
from khtui.verify.host.results import digest
from khtui.verify.run import boot, kernel, link
from khtui.verify.run.compile import compile_units
from khtui.verify.run.goals import commands_of_goals, make_goals
from khtui.verify.run.object_code import disassemble
from khtui.verify.run.own_makefile import commands_of_project, make_project
from khtui.verify.run.plain_trial import run_program
from khtui.verify.steps import (
    BuildKernel,
    Cell,
    Compile,
    Configure,
    Disassemble,
    Examine,
    KconfigResult,
    LinkObjects,
    ListCommands,
    MakeGoals,
    MakeProject,
    Once,
    Preprocess,
    Together,
    VerifyStep,
    drive,
)


def describe(step: VerifyStep[Any], base: str) -> tuple[Cell, str] | None:
    """Return the cell that a step works for, and what it does; None for a minor step."""

    def of(tree: str, names: Iterable[str]) -> str:
        return some(names, 3) + phrase(" on the base") * (tree == base)

    match step:
        case Examine():
            return step.cell, of(step.tree, step.paths)
        case Compile():
            tools = phrase(", with sparse") * step.sparse
            return step.configuration.compiler_cell, of(step.tree, step.objects) + tools
        case LinkObjects():
            cell = Cell("L3", "link", step.configuration.name)
            return cell, phrase("ld and modpost on the objects")
        case BuildKernel():
            return step.cell, of(step.tree, [phrase("{0} and the modules", step.image)])
        case MakeGoals():
            return step.cell, of(step.tree, [goal for goal in step.goals if "=" not in goal])
        case MakeProject():
            return step.cell, of(step.tree, [phrase("its own Makefile")])
        case ListCommands():
            return step.build.cell, phrase("what the Makefile's changed lines affect")
        case BootKernel():
            what = joined(", ", filter(None, [step.machine.qemu, step.label]))
            where = phrase(" on the base") * (step.side == "base")
            return Cell("L4", "boot", step.configuration.name), what + where
        case RunProgram():
            return TRIAL_CELL, phrase("the trial") + phrase(" on the base") * (step.side == "base")
    return None


def configure(bench: Bench, step: Configure) -> KconfigResult:
    """Run Kconfig, or return its stored answer if none of its files has changed."""
    changes = bench.git.changes(bench.base, step.tree) if step.tree != bench.base else []
    inputs = [change for change in changes if CONFIG_INPUT.search(change.path)]
    key = bench.key("configured", bench.base, inputs, step.configuration)
    if not (configured := bench.results.get(key, KconfigResult)):
        with bench.objects(step.configuration) as objects:
            configured = objects.configure(step.tree, step.configuration)
        if configured.values is not None:
            bench.results.put(key, configured)
    return configured


def _list_commands(bench: Bench, step: ListCommands) -> list[str]:
    if isinstance(step.build, MakeGoals):
        return [*map(digest, commands_of_goals(bench, step.build, step.trees))]
    return [*map(digest, commands_of_project(bench, step.build, step.trees))]


_PERFORMERS: dict[type, Callable[[Bench, Any], object]] = {
    Configure: configure,
    Examine: examine,
    Compile: compile_units,
    LinkObjects: link.link_objects,
    BuildKernel: kernel.build_kernel,
    Preprocess: kernel.preprocess,
    MakeGoals: make_goals,
    MakeProject: make_project,
    ListCommands: _list_commands,
    Disassemble: disassemble,
    PrepareGuest: boot.prepare_guest,
    BootKernel: boot.boot_kernel,
    RecallBoot: boot.recall_boot,
    RunProgram: run_program,
}


def _carry_out(bench: Bench, step: VerifyStep[Any]) -> object:
    if (spare := bench.call.spare) and not spare.waiters and bench.checkout.is_wanted:
        spare.dismiss()
    with spare.step() if spare else nullcontext():
        return _PERFORMERS[type(step)](bench, step)


class Runner:
    def __init__(self, bench: Bench, announce: Callable[[list[Cell]], object]) -> None:
        """Run steps on the bench, and tell `announce` which cells are being worked on."""
        self._bench = bench
        self._announce = announce
        self._running: Counter[Cell] = Counter()

    def perform(self, step: VerifyStep[Any]) -> object:
        bench = self._bench
        bench.call.cancel.check()
        if isinstance(step, Together):
            return bench.each(lambda plan: drive(plan, self.perform), step.plans)
        if isinstance(step, Once):
            key = bench.key("once", step.key)
            if bench.known_of_tools.get(key, bool):
                return []
            unlogged = copy(bench)  # its faults are nobody's business
            unlogged.call = replace(bench.call, job=None)
            broken = drive(step.plan, partial(_carry_out, unlogged))
            bench.known_of_tools.put(key, not broken)
            return broken
        if not (described := describe(step, bench.base)):
            return _carry_out(bench, step)
        cell, what = described
        bench.call.progress("{0}: {1}", joined(" ", filter(None, cell)), what)
        self._running[cell] += 1
        self._announce(list(+self._running.copy()))
        try:
            return _carry_out(bench, step)
        finally:
            self._running[cell] -= 1
