"""Compiling single objects under Kbuild, and what each compilation showed."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

import msgspec

from khtui.verify.findings import is_error, parse_diagnostics
from khtui.verify.host.object_tree import ObjectTree
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.report import Finding

# Kbuild runs this after it has compiled an object, with that object's own flags. make compiles
# whatever it is asked for, so the hook says whether the Makefile listed the object too.
_HOOK = (
    "cmd_gen_objtooldep=$(if $(filter $@,$(MAKECMDGOALS)),"
    "$(if $(filter $@,$(KHTUI_PROVE)),$(CC) -E -dD -w "
    "$(if $(filter %.S,$<),$(a_flags),$(c_flags)) -o $@.i $<; rm -f $(depfile);) "
    "$(NM) $@ > $@.nm; "
    "echo khtui: $@ $(words $(filter $@,$(targets))) $(if $(part-of-module),m,y) $(modname) >&2)"
)
# With IBT, objtool waits for a link that never comes here. Run it as kernels without IBT do.
_OBJTOOL_AT_ONCE = (
    "delay-objtool=",
    "objtool-args=$(filter-out --ibt,$(objtool-args-y)) $(if $(part-of-module),--module)",
)
_SPARSE = ("C=1", "CF=-fdiagnostic-prefix -fmax-errors=unlimited -fmax-warnings=unlimited")
_END_OF_UNIT = re.compile(
    r"^khtui: (?P<done>\S+) (?P<listed>\d+) (?P<kind>[my]) (?P<module>.*)$"
    r"|^make.*: \*\*\* \[\S+ (?P<failed>\S+)\] Error.*"
    r"|^make.*: \*\*\* (?P<no_rule>No rule to make target '(?P<missing>[^']+)'"
    r"(?:, needed by '(?P<needer>[^']+)')?)",
    re.M,
)
_BAD_MAKEFILE = re.compile(r"^(\S+):(\d+): \*\*\* (.*?)\.  Stop\.", re.M)


class Unit(msgspec.Struct):
    state: Literal["built", "failed", "unlisted"]
    findings: list[Finding] = []
    module: str = ""
    """Empty when it is built in."""
    needs: list[str] = []
    defines: list[str] = []
    exports: list[str] = []


class Compiler:
    """An object tree that has been configured for `tree`."""

    def __init__(
        self, objects: ObjectTree, source: Path, tree: str, values: Mapping[str, str], name: str
    ) -> None:
        self.tree = tree
        self.values = values
        self._objects = objects
        self._source = source
        self._name = name
        # Warnings are compared, so none may end the build. kernel-doc is run by itself, once.
        self._flags = ["W=1", "cmd_checkdoc=", *(f"CONFIG_{n}=" for n in values if "WERROR" in n)]
        if "X86_KERNEL_IBT" in values and "LTO_CLANG" not in values:
            self._flags += _OBJTOOL_AT_ONCE

    def compile(
        self,
        targets: Mapping[str, str],
        *,
        sparse: bool,
        on_preprocessed: Callable[[str], object] | None = None,
    ) -> dict[str, Unit]:
        """Compile afresh. `targets` maps each source file to its object."""
        if not targets:
            return {}
        if broken := self._prepare():
            return {path: Unit("failed", broken) for path in targets}
        for target in targets.values():
            self._file(target).unlink(missing_ok=True)
        prove = " ".join(targets.values()) if on_preprocessed else ""
        arguments = ["-k", *self._flags, _HOOK, f"KHTUI_PROVE={prove}", *(_SPARSE * sparse)]
        done = self._objects.make(self.tree, [*arguments, *targets.values()], len(targets))
        units = self._split(done.output, {target: path for path, target in targets.items()})
        for path in targets.keys() - units.keys():
            if not (errors := [each for each in self._parse(done.output, path) if is_error(each)]):
                raise Trouble(f"make did not build {targets[path]}: {last_words(done.output)}")
            units[path] = Unit("failed", errors)
        for path, target in targets.items():
            proof = self._file(f"{target}.i")
            if on_preprocessed and units[path].state == "built":
                on_preprocessed(proof.read_text(errors="replace"))
            proof.unlink(missing_ok=True)
        return units

    def _prepare(self) -> list[Finding]:
        """The errors that stop every file from being compiled."""
        done = self._objects.prepare(self.tree, self._flags)
        if not done or not done.status:
            return []
        errors = [each for each in self._parse(done.output, "Kbuild") if is_error(each)]
        if not errors or "apt-get" in last_words(done.output):
            raise Trouble(f"`make prepare` failed: {last_words(done.output)}")
        return errors

    def _split(self, output: str, paths: Mapping[str, str]) -> dict[str, Unit]:
        units, start = {}, 0
        for end in _END_OF_UNIT.finditer(output):
            path = paths.get(end["done"] or end["failed"] or end["needer"] or end["missing"])
            text, start = output[start : end.start()], end.end()
            if not path:
                continue
            findings = self._parse(text, path)
            if end["done"]:
                units[path] = self._finished(end, findings)
            elif end["no_rule"]:
                message = f"error: {end['no_rule']}"
                units[path] = Unit("failed", [Finding("L3", "make", path, 0, message)])
            elif any(map(is_error, findings)):
                units[path] = Unit("failed", findings)
            else:
                raise Trouble(f"{end['failed']} failed with no error: {last_words(text or end[0])}")
        return units

    def _finished(self, end: re.Match[str], findings: list[Finding]) -> Unit:
        if int(end["listed"]) < 2:  # once is only because it was asked for
            return Unit("unlisted")
        unit = Unit("built", findings, end["module"] if end["kind"] == "m" else "")
        for row in self._file(f"{end['done']}.nm").read_text(errors="replace").splitlines():
            kind, name = row.split()[-2:]
            if exported := re.match(r"__(?:export_symbol|ksymtab)_(\w+)", name):
                unit.exports.append(exported[1])
            elif kind == "U":
                unit.needs.append(name)
            elif kind.isupper():
                unit.defines.append(name)
        return unit

    def _parse(self, output: str, path: str) -> list[Finding]:
        tool = "clang" if self._objects.target.llvm else "gcc"
        found = parse_diagnostics(output, [self._source, self._objects.path], tool)
        for file, line, message in _BAD_MAKEFILE.findall(output.replace(f"{self._source}/", "")):
            found.append(Finding("L3", "make", file, int(line), f"error: {message}"))
        return [
            msgspec.structs.replace(each, path=each.path or path, configuration=self._name)
            for each in found
        ]

    def _file(self, target: str) -> Path:
        return self._objects.path / target
