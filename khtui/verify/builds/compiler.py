"""Compiling single objects under Kbuild, and what each compilation showed."""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from khtui.kernel.paths import is_kconfig
from khtui.verify.change.layout import Layout
from khtui.verify.change.preprocessed import Preprocessed
from khtui.verify.context import Verification
from khtui.verify.findings import is_error, parse_diagnostics
from khtui.verify.host.object_tree import Configuration, Configured, ObjectTree
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.report import Finding

LINKER_FILE = ".khtui-linker"
"""In the object tree: the linker's command line."""
# Kbuild runs this after it has compiled an object, with that object's own flags. make compiles
# whatever it is asked for, so the hook says whether the Makefile listed the object too.
_HOOK = (
    "cmd_gen_objtooldep=$(if $(filter $@,$(MAKECMDGOALS)),"
    "$(if $(filter $@,$(KHTUI_PROVE)),$(CC) -E -dD -w "
    "$(if $(filter %.S,$<),$(a_flags),$(c_flags)) -o $@.i $<; rm -f $(depfile);) "
    f"$(NM) $@ > $@.nm; echo $(LD) $(KBUILD_LDFLAGS) > {LINKER_FILE}; "
    "echo khtui: $@ $(words $(filter $@,$(targets))) "
    "$(words $(filter $@,$(real-obj-y) $(real-obj-m) $(lib-y))) "
    "$(if $(part-of-module),m,y) $(modname) >&2)"
)
# With IBT, objtool waits for a link that never comes here. Run it as kernels without IBT do.
_OBJTOOL_AT_ONCE = (
    "delay-objtool=",
    "objtool-args=$(filter-out --ibt,$(objtool-args-y)) $(if $(part-of-module),--module)",
)
_SPARSE = ("C=1", "CF=-fdiagnostic-prefix -fmax-errors=unlimited -fmax-warnings=unlimited")
_END_OF_UNIT = re.compile(
    r"^khtui: (?P<done>\S+) (?P<listed>\d+) (?P<linked>\d+) (?P<kind>[my]) (?P<module>.*)$"
    r"|^make.*: \*\*\* \[\S+ (?P<failed>\S+)\] Error.*"
    r"|^make.*: \*\*\* (?P<no_rule>No rule to make target '(?P<missing>[^']+)'"
    r"(?:, needed by '(?P<needer>[^']+)')?)",
    re.M,
)
_BAD_MAKEFILE = re.compile(r"^(\S+):(\d+): \*\*\* (.*?)\.  Stop\.", re.M)
_SHARED = re.compile(r"\S+ is added to multiple modules: .*")


class Unit(msgspec.Struct):
    """One source file, compiled."""

    state: Literal["built", "failed", "unlisted"]
    findings: list[Finding] = []
    module: str = ""
    """Empty when it is built in."""
    object: str = ""
    """Empty when it is linked by rules of its own, as in a vDSO or a boot stub."""
    needs: list[str] = []
    defines: list[str] = []
    exports: list[str] = []


class Compiler:
    """One configuration in one object tree, for the change or for its base."""

    def __init__(
        self,
        verification: Verification,
        layout: Layout,
        objects: ObjectTree,
        configuration: Configuration,
    ) -> None:
        self.verification = verification
        self.layout = layout
        self.objects = objects
        self.configuration = configuration
        self._values: dict[str, Mapping[str, str]] = {}

    def configure(self, tree: str) -> Configured:
        configured = self.objects.configure(tree, self.configuration)
        self._values[tree] = configured.values
        return configured

    def values(self, tree: str) -> Mapping[str, str]:
        """What Kconfig settles on. The change must have been configured first."""
        verification = self.verification
        if not any(map(is_kconfig, verification.changed_paths)):
            return self._values[verification.tree]
        return self._values.get(tree) or verification.remembered(
            dict[str, str],
            lambda: self.configure(tree).values,
            *("values of", tree, self.configuration),
        )

    def targets(self, tree: str, paths: Collection[str]) -> dict[str, str]:
        """The object of each of the files that this configuration may build."""
        kbuild = self.layout.kbuild(self.configuration.target.srcarch, tree)
        return {
            path: built.target
            for path in paths
            for built in reversed(kbuild.builds(path))
            if built.condition.value(self.values(tree)) is not False
        }

    def compile(
        self,
        tree: str,
        paths: Collection[str],
        *,
        sparse: bool = False,
        on_preprocessed: Callable[[Preprocessed], object] | None = None,
    ) -> dict[str, Unit]:
        """Compile afresh those of the files that the Makefiles list."""
        if not (targets := self.targets(tree, paths)):
            return {}
        values = self.configure(tree).values
        flags = _flags(values)
        if broken := self._prepare(tree, flags):
            return {path: Unit("failed", broken) for path in targets}
        for target in targets.values():
            self._file(target).unlink(missing_ok=True)
        prove = " ".join(targets.values()) if on_preprocessed else ""
        arguments = ["-k", *flags, _HOOK, f"KHTUI_PROVE={prove}", *(_SPARSE if sparse else ())]
        with self.verification.checkout.showing(tree) as source:
            done = self.objects.make(tree, [*arguments, *targets.values()], len(targets))
            units = self._units(done.output, targets)
            for path, target in targets.items():
                proof = self._file(f"{target}.i")
                if on_preprocessed and units[path].state == "built":
                    on_preprocessed(Preprocessed(proof.read_text(errors="replace"), source, values))
                proof.unlink(missing_ok=True)
        return {path: unit for path, unit in units.items() if unit.state != "unlisted"}

    def _prepare(self, tree: str, flags: list[str]) -> list[Finding]:
        """The errors that stop every file from being compiled."""
        done = self.objects.prepare(tree, flags)
        if not done or not done.status:
            return []
        errors = list(filter(is_error, self._parse(done.output, "Kbuild")))
        if not errors or "apt-get" in last_words(done.output):
            raise Trouble(f"`make prepare` failed: {last_words(done.output)}")
        return errors

    def _units(self, output: str, targets: Mapping[str, str]) -> dict[str, Unit]:
        units = self._split(output, {target: path for path, target in targets.items()})
        for path in targets.keys() - units.keys():
            if not (errors := list(filter(is_error, self._parse(output, path)))):
                raise Trouble(f"make did not build {targets[path]}: {last_words(output)}")
            units[path] = Unit("failed", errors)
        return units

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
        unit.object = end["done"] if int(end["linked"]) else ""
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
        tool = "clang" if self.objects.target.llvm else "gcc"
        source = self.verification.checkout.path
        found = parse_diagnostics(output, [source, self.objects.path], tool)
        for file, line, message in _BAD_MAKEFILE.findall(output.replace(f"{source}/", "")):
            found.append(Finding("L3", "make", file, int(line), f"error: {message}"))
        found += [Finding("L3", "make", path, 0, f"warning: {m}") for m in _SHARED.findall(output)]
        name = self.configuration.name
        return [replace(each, path=each.path or path, configuration=name) for each in found]

    def _file(self, target: str) -> Path:
        return self.objects.path / target


def _flags(values: Mapping[str, str]) -> list[str]:
    # Warnings are compared, so none may end the build. kernel-doc is run by itself, once.
    flags = ["W=1", "cmd_checkdoc=", *(f"CONFIG_{name}=" for name in values if "WERROR" in name)]
    if "X86_KERNEL_IBT" in values and "LTO_CLANG" not in values:
        flags += _OBJTOOL_AT_ONCE
    return flags
