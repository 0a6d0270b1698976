"""Objects' symbol tables, and linking a few objects for the tree's own modpost to read."""

import hashlib
import re
import shlex
import tempfile
from pathlib import Path

from khtui.core.errors import KhtuiError
from khtui.core.files import write_atomically
from khtui.verify.findings import link_complaints
from khtui.verify.host.bench import Bench
from khtui.verify.host.object_tree import ObjectTree
from khtui.verify.host.places import verify_dir
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.host.symbol_tables import symbols_in
from khtui.verify.steps import LinkObjects, Reading, Unit

_KERNEL = "vmlinux"
# modpost lists an object's exports if it takes it for the kernel, which needs no licence.
_DESCRIBE = """ln -s "$1" vmlinux.o && readelf -SsrW vmlinux.o >table || exit
sed '/^Relocation section .*debug/,/^$/d' table
readelf -p .modinfo vmlinux.o 2>/dev/null
shift; "$@" -o exports vmlinux.o >/dev/null 2>&1; cat exports 2>/dev/null; true"""
# fatal() prints what error() does, and after either modpost writes no file. So it is given a last
# object that does not exist, which under -n it names and skips, if it gets that far.
_LAST = "khtui-end-of-input.o"
_OF_ANY_PART = re.compile(r"undefined|unresolved symbol", re.I)


def keep(bench: Bench, objects: ObjectTree, unit: Unit, name: str, linker: list[str]) -> None:
    """Copy the unit's object before the next build overwrites it, and fill in its symbols."""
    unit.object, unit.linker = _copy(bench, objects, name), linker
    rules = (bench.checkout.path / "scripts/Makefile.modpost").read_text(errors="replace")
    options = re.findall(r",(-[MW])\)", rules)  # older trees have neither
    unit.modpost = [_copy(bench, objects, "scripts/mod/modpost"), "-w", *options]
    with tempfile.TemporaryDirectory(dir=objects.path) as scratch:
        command = ["sh", "-c", _DESCRIBE, "sh", unit.object, *unit.modpost]
        done = bench.run(command, Path(scratch), [Path(unit.object).parent], writes=True)
    if done.status:
        raise Trouble("{0} cannot be read: {1}", name, last_words(done.output))
    unit.symbols = symbols_in(done.output)


def is_kept(unit: Unit) -> bool:
    files = [Path(name) for name in (unit.object, *unit.modpost[:1]) if name]
    if kept := all(file.exists() for file in files):
        for file in files:
            file.touch()  # the least recently used go first
    return kept


def link_objects(bench: Bench, step: LinkObjects) -> Reading:
    modules: dict[str, list[str]] = {}
    for unit in step.units:  # an object that several modules share counts for the first
        modules.setdefault(unit.module.partition(":")[0] or _KERNEL, []).append(unit.object)
    first, commands = step.units[0], []
    bench.used(first.linker[0])
    bench.used_from_tree("modpost", "scripts/mod")
    for module, files in modules.items():
        ld = shlex.join([*first.linker, "-r", "-o", f"./{module}.o", *files])
        # The .mod file lists the sources to make a MODULE_VERSION's checksum of.
        commands.append(f"echo >{shlex.quote(f'./{module}.mod')} && {{ {ld} || {ld} -z muldefs; }}")
    commands.append(shlex.join([*first.modpost, "-n", "--", *(f"{m}.o" for m in modules), _LAST]))
    units = Path(first.object).parent
    with tempfile.TemporaryDirectory(dir=units.parent) as scratch:
        done = bench.run(["sh", "-c", " && ".join(commands)], Path(scratch), [units], writes=True)
    if done.status and not re.search(r"^(ERROR|FATAL): modpost", done.output, re.M):
        raise Trouble("{0} could not be linked: {1}", ", ".join(modules), last_words(done.output))
    # Most of the kernel is not here, so only the symbol tables can tell what is undefined.
    found = [each for each in link_complaints(done.output) if not _OF_ANY_PART.search(each.message)]
    return Reading(_LAST in done.output and "FATAL: modpost" not in done.output, found)


def _copy(bench: Bench, objects: ObjectTree, name: str) -> str:
    file = (objects.path / name).resolve()
    if not file.is_relative_to(objects.path.resolve()):
        raise KhtuiError("The build made {0} a link to outside its folder.", name)
    content = file.read_bytes()
    copy = verify_dir(bench.call.project) / "units" / hashlib.sha256(content).hexdigest()[:24]
    if not copy.exists():
        write_atomically(copy, content, 0o700)
    copy.touch()
    return str(copy)
