"""Building and linking a whole kernel, and finding what it really holds."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from khtui.core.phrases import to_json
from khtui.core.process import Finished
from khtui.kernel.git import GitError
from khtui.kernel.kbuild import SOURCE_SUFFIXES
from khtui.verify.findings import is_error, link_complaints, parse_diagnostics
from khtui.verify.host.bench import Bench
from khtui.verify.host.object_tree import SKIP_PREPARE, ObjectTree
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.host.symbol_tables import symbols_in
from khtui.verify.marks import marks_seen
from khtui.verify.report import Finding
from khtui.verify.run import gcov
from khtui.verify.steps import BuildKernel, Kernel, Preprocess, Reading, Seen, Symbols

_MEMBER = re.compile(rb"([\w./+,-]+\.o)/\n")
_INPUTS = "$(KBUILD_VMLINUX_OBJS) $(KBUILD_VMLINUX_LIBS)"
# Linked into the image by rules of their own.
_BESIDE_VMLINUX = ("boot", "entry/vdso", "realmode/rm", "kernel/vdso")


def build_kernel(bench: Bench, step: BuildKernel) -> Kernel:
    bench.used(step.configuration.target.compiler, "make")
    with bench.objects(step.configuration) as objects:
        if step.configuration.keeps_spare:
            objects.make_way_for(step.tree, step.configuration)
        has_modules = "MODULES" in objects.values(step.tree, step.configuration)
        last = _last_if_only_modules_differ(bench, objects, step)
        tracing = gcov.make_variables(step.configuration.target, step.traced)
        if last:
            done, inputs = _make_modules(objects, step.tree, tracing), last.inputs
        else:
            for list_of_exports in objects.path.glob("*.symvers"):
                list_of_exports.unlink()  # or modpost, with nothing new to read, would not speak
            goals = [step.image, *["modules"] * has_modules]
            done, inputs = objects.make_noting(
                step.tree, goals, ["vmlinux"], _INPUTS, unlogged=tracing
            )
        found = link_complaints(done.output)
        if not done.status:
            if has_modules and step.traced:
                known = last.only_in_modules if last else set()
                objects.last_kernel.write_bytes(
                    to_json(_Made(_recipe(bench, step), step.tree, inputs, known))
                )
            linked = _Linked(bench, objects, " ".join(inputs).split(), has_modules)
            return linked.kernel(Reading(True, found), step.asked_about)
        found = [replace(each, message=f"error: {each.message}") for each in found]
        tool = step.configuration.compiler_cell.tool
        errors = filter(is_error, parse_diagnostics(done.output, [bench.checkout.path], tool))
        found += [each for each in errors if each.path]
    cause = last_words(done.output).replace(f"{bench.checkout.path}/", "")
    if "apt-get" in cause:
        raise Trouble(cause)
    return Kernel(Reading(False, found or [Finding("L3", "link", "", 0, f"error: {cause}")]))


class _Made(msgspec.Struct):
    """A guest's whole kernel, as the last make in its object tree left it."""

    recipe: str
    tree: str
    inputs: list[str]
    only_in_modules: set[str]
    """Source files that nothing else was found to read."""


def _recipe(bench: Bench, step: BuildKernel) -> str:
    return bench.key(step.configuration, step.image, step.traced)


def _last_if_only_modules_differ(
    bench: Bench, objects: ObjectTree, step: BuildKernel
) -> _Made | None:
    """Walking all of a kernel's Makefiles takes longer than compiling one more edit."""
    try:
        last = msgspec.json.decode(objects.last_kernel.read_bytes(), type=_Made)
        changes = bench.git.changes(last.tree, step.tree)
    except (FileNotFoundError, msgspec.DecodeError, GitError):
        return None
    if last.recipe != _recipe(bench, step) or not changes:
        return None
    parts = _module_parts(objects)
    if not all(each.before and each.after and object_of(each.path) in parts for each in changes):
        return None
    unknown = {each.path for each in changes} - last.only_in_modules
    if not all(path.endswith(".c") for path in unknown):
        return None
    last.only_in_modules |= unknown
    return last if all(name in parts for _, name in _readers(objects, unknown)) else None


def _make_modules(objects: ObjectTree, tree: str, variables: Sequence[str]) -> Finished:
    order = objects.path / "modules.order"
    listed = order.read_bytes()
    done = objects.make(tree, module_files(objects), unlogged=[*variables, SKIP_PREPARE])
    order.write_bytes(listed)  # Kbuild removes it after making modules by name
    return done


def _module_parts(objects: ObjectTree) -> set[str]:
    lists = ((objects.path / module).with_suffix(".mod") for module in module_files(objects))
    return {
        posixpath.normpath(n) for each in lists for n in each.read_text(errors="replace").split()
    }


def _readers(objects: ObjectTree, paths: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield each path with each file that Kbuild has made from it, in this build or an earlier."""
    endings = {path: os.fsencode(f"/{posixpath.basename(path)}") for path in paths}
    for file in sorted(objects.path.rglob(".*.cmd")) if paths else ():
        record = file.read_bytes()
        name = str(file.with_name(file.stem[1:]).relative_to(objects.path))
        for path in (path for path, ending in endings.items() if ending in record):
            named = (os.fsdecode(word) for word in record.split() if endings[path] in word)
            if any(f"/{path}" in posixpath.normpath(each) for each in named):  # as with ../x.c
                yield path, name


def preprocess(bench: Bench, step: Preprocess) -> Seen:
    with bench.objects(step.configuration) as objects, bench.checkout.showing(bench.tree) as source:
        command, file = objects.compile_command(step.object)
        return marks_seen(bench, step.probes, source, command, file, objects.path)


def module_files(objects: ObjectTree) -> list[str]:
    listed = (objects.path / "modules.order").read_text(errors="replace").split()
    return [f"{posixpath.splitext(name)[0]}.ko" for name in listed]


def object_of(source: str) -> str:
    return f"{posixpath.splitext(source)[0]}.o"


class _Linked:
    """The objects that the last build linked, and not those that earlier builds left behind."""

    def __init__(
        self, bench: Bench, objects: ObjectTree, inputs: Iterable[str], has_modules: bool
    ) -> None:
        self._bench, self._objects, self._folder = bench, objects, objects.path
        self._linked: set[str] = set()
        self._libraries: set[str] = set()
        for name in set(inputs):
            kind = self._libraries if name.endswith("lib.a") else self._linked
            kind.update(self._members(name))
        self._linked |= _module_parts(objects) if has_modules else set()
        arch = f"arch/{objects.target.srcarch}"
        self._own_rules = tuple(f"{arch}/{folder}/" for folder in _BESIDE_VMLINUX)

    def kernel(self, reading: Reading, paths: Sequence[str]) -> Kernel:
        own = {p: object_of(p) for p in paths if p.endswith(SOURCE_SUFFIXES) and self._holds(p)}
        kernel = Kernel(reading, {path: [name] for path, name in own.items()})
        if own:
            kernel.needs = set(self._symbols(*own.values()).needs)
        for path, name in _readers(self._objects, [each for each in paths if each not in own]):
            if name in self._linked:
                kernel.holders.setdefault(path, []).append(name)
            elif not name.endswith(".o"):
                kernel.read.add(path)
        return kernel

    def _holds(self, source: str) -> bool:
        name = object_of(source)
        if name.startswith(self._own_rules):
            return (self._folder / name).exists()
        return name in self._linked or (name in self._libraries and self._was_needed(name))

    def _members(self, name: str) -> set[str]:
        """Return the objects in a thin archive, which names them in plain text from its folder."""
        if not name.endswith(".a"):
            return {posixpath.normpath(name)}
        members = _MEMBER.findall((self._folder / name).read_bytes())
        return {posixpath.normpath(Path(name).parent / each.decode()) for each in members}

    def _was_needed(self, name: str) -> bool:
        """Whether the linker took this member of a library, as it does only when it is used."""
        in_kernel = (self._folder / "System.map").read_text(errors="replace").split()
        return not self._symbols(name).defines.keys().isdisjoint(in_kernel)

    def _symbols(self, *names: str) -> Symbols:
        done = self._bench.run(["readelf", "-sW", "--", *names], self._folder)
        return symbols_in(done.output)
