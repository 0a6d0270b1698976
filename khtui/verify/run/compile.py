"""Compiling single objects under Kbuild, and what each compilation showed."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from khtui.kernel.tool_messages import NO_RULE
from khtui.verify.findings import is_error, parse_diagnostics
from khtui.verify.host.bench import Bench
from khtui.verify.host.object_tree import (
    KEEP_MAKE,
    SKIP_PREPARE,
    SPARSE,
    ObjectTree,
    without_werror,
)
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.marks import marks_seen
from khtui.verify.report import Finding
from khtui.verify.run import link
from khtui.verify.steps import Compile, Reading, Unit

# make compiles whatever it is asked for, so it is also asked whether the Makefile lists the object.
_NOTE = (
    "$@|$(words $(filter $@,$(targets)))|$(filter $@,$(real-obj-y) $(real-obj-m) $(lib-y))"
    "|$(if $(part-of-module),$(modname))|$(LD) $(KBUILD_LDFLAGS)"
)
# With IBT, objtool waits for a link that never comes here. Run it as kernels without IBT do.
_OBJTOOL_AT_ONCE = (
    "delay-objtool=",
    "objtool-args=$(filter-out --ibt --klp% --checksum,$(objtool-args-y))"
    " $(if $(part-of-module),--module)",
)
# ccache is sure to miss, so it is kept from running the preprocessor to find that out.
_ONE_MORE_EDIT = (SKIP_PREPARE, "CCACHE_DEPEND=1")
_RECIPE = re.compile(r"^  (?!CHECK )[A-Z][A-Z0-9_]+ +(?:\[M\] +)?([\w/.,+-]+)$", re.M)
_NO_RULE = re.compile(rf"\*\*\* ({NO_RULE} target .*?)\.(?:  Stop\.)?$", re.M)
_BAD_MAKEFILE = re.compile(r"^(\S+):(\d+): \*\*\* (.*?)\.  Stop\.", re.M)
_SHARED = re.compile(r"(\S+) is added to multiple modules: .*")


def compile_units(bench: Bench, step: Compile) -> dict[str, Unit]:
    bench.used(step.configuration.target.compiler, "make", *["sparse"] * step.sparse)
    inputs = ("unit", step.tree, step.configuration, step.sparse)
    keys = {path: bench.key(*inputs, name) for path, name in step.objects.items()}
    known = {path: bench.results.get(key, list[Unit]) for path, key in keys.items()}
    stale = {
        path: step.objects[path]
        for path, units in known.items()
        if step.probes or units is None or not all(map(link.is_kept, units))
    }
    if stale:
        with bench.objects(step.configuration) as objects:
            fresh = _Compilation(bench, step, objects, stale).units()
        known |= {path: [fresh[path]] if path in fresh else [] for path in stale}
        bench.results.put_all({keys[path]: known[path] for path in stale})
    return {path: units[0] for path, units in known.items() if units}


class _Compilation:
    """One run of make for some objects, and the reading of its output."""

    def __init__(
        self, bench: Bench, step: Compile, objects: ObjectTree, wanted: Mapping[str, str]
    ) -> None:
        self._bench, self._step, self._objects, self._wanted = bench, step, objects, wanted
        self._source = bench.checkout.path
        self._sparsed = objects.path / ".khtui-sparsed"
        self._output = ""
        self._sections: dict[str, str] = {}
        self._notes: dict[str, list[str]] = {}

    def units(self) -> dict[str, Unit]:
        values = self._objects.values(self._step.tree, self._step.configuration)
        with self._bench.checkout.showing(self._step.tree):
            self._make(values)
            units = self._bench.each(self._unit, self._wanted)
        return {path: unit for path, unit in zip(self._wanted, units, strict=True) if unit}

    def _make(self, values: Mapping[str, str]) -> None:
        step, folder, goals = self._step, self._objects.path, list(self._wanted.values())
        for goal in goals:
            (folder / goal).unlink(missing_ok=True)
        self._sparsed.write_text("")
        unlogged = ["-k", "cmd_checkdoc=", *without_werror(values)]  # kernel-doc runs by itself
        unlogged += _OBJTOOL_AT_ONCE if "X86_KERNEL_IBT" in values else ()
        flags = ["W=1", *["C=1"] * step.sparse]
        if step.sparse:
            unlogged.append(f"CHECK=sh {shutil.copyfile(SPARSE, folder / '.khtui-sparse')}")
        if defines := " ".join(f"-D{name}" for name in step.configuration.defines):
            flags += [f"CFLAGS_KERNEL={defines}", f"CFLAGS_MODULE={defines}"]
        # The first build in a configuration has the kernel's own tools and headers to make.
        synced, config = folder / "include/config/auto.conf", folder / ".config"
        prepared = synced.exists() and synced.stat().st_mtime >= config.stat().st_mtime
        # Those do not depend on a file that is linked in, so one more edit of it skips them.
        bench, stamp = self._bench, self._objects.last_objects
        others = [c for c in bench.git.changes(bench.base, step.tree) if c.path not in self._wanted]
        how = step.sparse, bench.call.settings.verify
        key = bench.key(bench.base, others, goals, step.configuration, how)
        is_repeated, notes = stamp.exists() and stamp.read_text() == key, list[str]()
        if is_repeated and len(goals) == 1:
            done, notes = self._objects.make_again(step.tree, flags + goals)
        if not notes:
            unlogged += _ONE_MORE_EDIT * is_repeated
            options = {"width": len(goals) if prepared else None, "unlogged": unlogged}
            note = _NOTE + KEEP_MAKE * (len(goals) == 1)
            done, notes = self._objects.make_noting(
                step.tree, flags + goals, goals, note, **options
            )
        self._output = done.output.replace(f"{self._source}/", "")
        parts = _RECIPE.split(self._output)
        self._sections = dict(zip(parts[1::2], parts[2::2], strict=True))
        for goal, times_listed, *rest in (note.split("|") for note in notes):
            if rest[0] or int(times_listed) > 1:  # once is only because it was asked for
                self._notes[goal] = rest
        if all(goal in self._notes and self._notes[goal][0] for goal in goals):
            stamp.write_text(key)

    def _unit(self, path: str) -> Unit | None:
        step, goal = self._step, self._wanted[path]
        found = self._parse(self._sections.get(goal, ""), path)
        if not (goal in self._sections and (self._objects.path / goal).exists()):
            listed = goal in self._notes or goal not in self._sections
            return Unit(Reading(False, self._errors(path, found))) if listed else None
        if goal not in self._notes:
            return None
        shared = (each[0] for each in _SHARED.finditer(self._output) if goal.endswith(each[1]))
        found += [Finding("L3", "make", path, 0, f"warning: {message}") for message in shared]
        unit = Unit(Reading(True, [each for each in found if each.level == "L3"]))
        if step.sparse and path.endswith(".c"):
            finished = f"{self._source}/{path}" in self._sparsed.read_text().split("\n")
            unit.sparse = Reading(finished, [each for each in found if each.level == "L2"])
        record = self._objects.record(goal)
        if step.probes and any(os.fsencode(Path(p).name) in record for p in step.probes.paths):
            command = (*self._objects.compile_command(goal), self._objects.path)
            unit.compiler.seen = marks_seen(self._bench, step.probes, self._source, *command)
        is_linked, unit.module, linker = self._notes[goal]
        link.keep(self._bench, self._objects, unit, goal, linker.split())
        unit.object = unit.object if is_linked else ""
        return unit

    def _errors(self, path: str, found: list[Finding]) -> list[Finding]:
        """Return an unbuilt object's errors; or, if make never came to it, what stopped make."""
        goal = self._wanted[path]
        if goal not in self._sections:
            found = [each for each in self._parse(self._output, path) if is_error(each)]
            found = [each for each in found if each.level == "L3"]
            for file, line, message in _BAD_MAKEFILE.findall(self._output):
                found.append(Finding("L3", "make", file, int(line), f"error: {message}"))
            missing = _NO_RULE.findall(self._output)
            for message in [each for each in missing if goal in each] or missing:
                found.append(Finding("L3", "make", path, 0, f"error: {message}"))
        cause = last_words(self._sections.get(goal) or self._output)
        if "apt-get" in cause or not any(map(is_error, found)):
            raise Trouble("make did not build {0}: {1}", goal, cause)
        return found

    def _parse(self, output: str, path: str) -> list[Finding]:
        tool = self._step.configuration.compiler_cell.tool
        found = parse_diagnostics(output, [self._objects.path], tool)
        return [replace(each, path=each.path or path) for each in found]
