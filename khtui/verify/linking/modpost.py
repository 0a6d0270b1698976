"""Linking a few objects as Kbuild would, and running the tree's own modpost on the result."""

import re
import shlex
import shutil
from collections.abc import Iterable, Mapping

from khtui.verify.builds.compiler import LINKER_FILE, Unit
from khtui.verify.context import Verification
from khtui.verify.host.object_tree import ObjectTree
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.linking.definitions import Definition

KERNEL = "vmlinux"
# fatal() prints what error() does, and after either modpost writes no file. So it is given a last
# object that does not exist, which under -n it names and skips, if it gets that far.
_LAST = "khtui-end-of-input.o"
_MESSAGE = re.compile(r"^(?:ERROR|WARNING|FATAL): modpost: (.*)", re.M)
_DUPLICATE = re.compile(r"multiple definition of [`']([^']+)'|duplicate symbol: (\S+)")
# Most of the kernel is not here, so these say nothing. `symbols` accounts for undefined names.
_OF_ANY_PART = re.compile(r"undefined!|unresolved symbol warnings")
# Offsets, and the suffixes of a function's optimised copies, change with any edit.
_INCIDENTAL = re.compile(r"\+0x[0-9a-f]+|\.(?:isra|constprop|part|cold|llvm)\b[.\d]*|(?<=\w)\.\d+")
_RELOCATIONS = re.compile(r"^Relocation section '\.rela?(\S+)'(.*?)(?:\n\n|\Z)", re.M | re.S)
# modpost checks references from these.
_CHECKED_SECTION = re.compile(r"\.(init|exit)\.|\.(?:\w+\.)?l?text|\.data|\.pci_fixup|_*ex_table")


def module_of(unit: Unit) -> str:
    """An object that several modules share counts for the first."""
    return unit.module.partition(":")[0] or KERNEL


def complaints(
    verification: Verification,
    objects: ObjectTree,
    units: Iterable[Unit],
    outside: Mapping[str, Definition],
    options: Iterable[str],
) -> tuple[list[str], bool]:
    """What ld and modpost say of these objects, and whether modpost got through them all.

    `outside` holds the exports of the rest of the kernel.
    """
    folder = objects.path / ".khtui-link"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    modules: dict[str, list[str]] = {}
    for unit in units:
        modules.setdefault(module_of(unit), []).append(str(objects.path / unit.object))
    (folder / "outside.symvers").write_text("".join(map(_symvers_row, outside.items())))
    linker = (objects.path / LINKER_FILE).read_text().split()
    steps = []
    for module, files in modules.items():
        (folder / f"{module}.mod").touch()  # the sources to make a MODULE_VERSION's checksum of
        link = shlex.join([*linker, "-r", "-o", f"./{module}.o", *files])
        steps.append(f"{{ {link} || {link} -z muldefs; }}")
    modpost = [str(objects.path / "scripts/mod/modpost"), "-w", "-i", "outside.symvers", *options]
    steps.append(shlex.join([*modpost, "-n", "--", *(f"{module}.o" for module in modules), _LAST]))
    done = verification.run(["sh", "-c", " && ".join(steps)], folder, [objects.path], writes=True)
    verification.call.log(done.output)
    said = _MESSAGE.findall(done.output)
    if done.status and not (said and re.search(r"^(ERROR|FATAL): modpost", done.output, re.M)):
        raise Trouble(f"{', '.join(modules)} could not be linked: {last_words(done.output)}")
    found = [f"multiple definition of '{a or b}'" for a, b in _DUPLICATE.findall(done.output)]
    found += [_INCIDENTAL.sub("", each) for each in said if not _OF_ANY_PART.search(each)]
    finished = _LAST in done.output and "FATAL: modpost" not in done.output
    return list(dict.fromkeys(found)), finished


def sections_using(
    verification: Verification, objects: ObjectTree, unit: Unit
) -> dict[str, set[str]]:
    """Where each undefined symbol is referred to from: `init`, `exit`, or "" for the rest."""
    done = verification.run(["readelf", "-rW", "--", unit.object], objects.path)
    if done.status:  # LLVM's bitcode, which has no sections yet
        return {name: {""} for name in unit.needs}
    found: dict[str, set[str]] = {name: set() for name in unit.needs}
    for section, rows in _RELOCATIONS.findall(done.output):
        if (checked := _CHECKED_SECTION.match(section)) and not section.startswith(".ref."):
            for name in found.keys() & rows.split():
                found[name].add(checked[1] or "")
    return found


def _symvers_row(export: tuple[str, Definition]) -> str:
    name, definition = export
    macro = "EXPORT_SYMBOL_GPL" if definition.gpl_only else "EXPORT_SYMBOL"
    return f"0x00000000\t{name}\telsewhere\t{macro}\t{definition.namespace}\n"
