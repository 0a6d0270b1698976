"""Objects' symbol tables, and linking a few objects for the tree's own modpost to read."""

import hashlib
import re
import shlex
import tempfile
from pathlib import Path

from khtui.core.errors import KhtuiError
from khtui.core.files import write_atomically
from khtui.verify.host.bench import Bench
from khtui.verify.host.checkout import verify_dir
from khtui.verify.host.object_tree import ObjectTree
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.report import Finding
from khtui.verify.steps import LinkObjects, Reading, Symbols, Unit

_KERNEL = "vmlinux"
# modpost lists an object's exports if it takes it for the kernel, which needs no licence.
_DESCRIBE = """ln -s "$1" vmlinux.o && readelf -SsrW vmlinux.o >table || exit
sed '/^Relocation section .*debug/,/^$/d' table
readelf -p .modinfo vmlinux.o 2>/dev/null
shift; "$@" -o exports vmlinux.o >/dev/null 2>&1; cat exports 2>/dev/null; true"""
_SECTION = re.compile(r"^ +\[ *(\d+)\] (\S+)", re.M)
_GLOBAL = re.compile(r"^ *\d+: .* (GLOBAL|WEAK) .* (\w+) ([A-Za-z_]\w*)$", re.M)
_RELOCATIONS = re.compile(r"^Relocation section '\.rela?(\S+)'(.*?)(?:\n\n|\Z)", re.M | re.S)
_EXPORT = re.compile(r"^0x\w+\t(\w+)\t\S+\tEXPORT_\w+\t(.*)$", re.M)
_EXPORTING = re.compile(r" __(?:export_symbol|ksymtab)_(?!strings$)(\w+)$", re.M)
_TAG = re.compile(r"^ +\[ *\w+\]  ((?:license|import_ns)=.*)", re.M)
# Every module has its own of these, or they come with another symbol.
_PRIVATE = re.compile(r"(init|cleanup)_module$|__(mod|pfx|cfi|kcfi|crc|UNIQUE_ID)_")
# fatal() prints what error() does, and after either modpost writes no file. So it is given a last
# object that does not exist, which under -n it names and skips, if it gets that far.
_LAST = "khtui-end-of-input.o"
_MODPOST = re.compile(r"^(?:ERROR|WARNING|FATAL): modpost: (.*)", re.M)
_LINKER = re.compile(
    r"(multiple definition of|undefined reference to) [`']([^']+)'"
    r"|(duplicate symbol|undefined symbol): (\S+)"
)
_OF_ANY_PART = re.compile(r"undefined|unresolved symbol", re.I)
# Offsets, and the suffixes of a function's optimised copies, change with any edit.
_INCIDENTAL = re.compile(r"\+0x[0-9a-f]+|\.(?:isra|constprop|part|cold|llvm)\b[.\d]*|(?<=\w)\.\d+")


def keep(bench: Bench, objects: ObjectTree, unit: Unit, name: str, linker: list[str]) -> None:
    """Fill in what linking the unit takes. It is copied, since the next build overwrites it."""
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


def symbols_in(description: str) -> Symbols:
    """From readelf's tables, and modpost's list of exports."""
    sections, symbols = dict(_SECTION.findall(description)), Symbols()
    for binding, section, name in _GLOBAL.findall(description):
        if section == "UND" and binding == "GLOBAL":
            symbols.needs[name] = set()
        elif section != "UND" and not _PRIVATE.match(name):
            symbols.defines[name] = _lifetime(sections.get(section, ""))
            symbols.weak.update([name] if binding == "WEAK" else [])
    for section, rows in _RELOCATIONS.findall(description):
        for name in symbols.needs.keys() & rows.split():
            symbols.needs[name].add(_lifetime(section))
    # modpost lists nothing after an error, which the link then reports.
    symbols.exports = dict.fromkeys(_EXPORTING.findall(description), "")
    symbols.exports |= dict(_EXPORT.findall(description))
    symbols.tags = set(_TAG.findall(description))
    return symbols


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
    found = [each for each in complaints(done.output) if not _OF_ANY_PART.search(each.message)]
    return Reading(_LAST in done.output and "FATAL: modpost" not in done.output, found)


def complaints(output: str) -> list[Finding]:
    """What ld and modpost said, without what differs from build to build."""
    said = [("link", " ".join(filter(None, found))) for found in _LINKER.findall(output)]
    said += [("modpost", _INCIDENTAL.sub("", text)) for text in _MODPOST.findall(output)]
    return [Finding("L3", tool, "", 0, message) for tool, message in dict.fromkeys(said)]


def _lifetime(section: str) -> str:
    found = re.match(r"\.(?:mem)?(init|exit)\.", section)
    return found[1] if found else ""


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
