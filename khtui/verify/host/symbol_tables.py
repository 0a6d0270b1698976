"""Reading what an object defines, exports and needs."""

import re

from khtui.verify.steps import Symbols

_SECTION = re.compile(r"^ +\[ *(\d+)\] (\S+)", re.M)
_GLOBAL = re.compile(r"^ *\d+: .* (GLOBAL|WEAK) .* (\w+) ([A-Za-z_]\w*)$", re.M)
_RELOCATIONS = re.compile(r"^Relocation section '\.rela?(\S+)'(.*?)(?:\n\n|\Z)", re.M | re.S)
_EXPORT = re.compile(r"^0x\w+\t(\w+)\t\S+\tEXPORT_\w+\t(.*)$", re.M)
_EXPORTING = re.compile(r" __(?:export_symbol|ksymtab)_(?!strings$)(\w+)$", re.M)
_TAG = re.compile(r"^ +\[ *\w+\]  ((?:license|import_ns)=.*)", re.M)
# Every module has its own of these, or they come with another symbol.
_PRIVATE = re.compile(r"(init|cleanup)_module$|__(mod|pfx|cfi|kcfi|crc|UNIQUE_ID)_")


def symbols_in(description: str) -> Symbols:
    """Read an object's symbols from readelf's tables, and from modpost's list of exports."""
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


def _lifetime(section: str) -> str:
    found = re.match(r"\.(?:mem)?(init|exit)\.", section)
    return found[1] if found else ""
