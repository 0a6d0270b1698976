"""Where the kernel's global symbols are defined and exported, found by the look of the line."""

import re
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from khtui.verify.change.csource import CSource

_EXPORT = r"^\s*(?:[A-Z]+_)?EXPORT_\w+\(\s*(NAME)\b"
_FUNCTION_OR_VARIABLE = r"^(?:[A-Za-z_][^=(;]*?[\s*])?(NAME)\s*(?:[(\[=;]|__\w+\s*[=;])"
PATTERNS = (
    _EXPORT,
    _FUNCTION_OR_VARIABLE,
    r"^(?:\w+ )?(?:DEFINE_|DECLARE_|SYM_|ENTRY|\w+_HEAD)\w*\((?:[^)]*,\s*)?(NAME)\s*[,)]",
    r"^[A-Za-z_].*\(\*(NAME)\)\(",
)
"""NAME stands for the names that are looked for."""
NOT_GLOBAL = re.compile(r"(static|extern|typedef|return)\b")
SECTION_MARK = re.compile(
    r"\b__(?:mem|net_)?(init|exit)(?:data|const)?(?:_memblock|_or_module)?\b(?!\()"
)
"""__init, __exitdata and their kin."""
_PROTOTYPE = re.compile(r"[^=(]*\w\((?!\*).*\)[\w\s]*;\s*$")
_PLAIN_EXPORT = re.compile(
    r"""\s*EXPORT_(?:PER_CPU_)?SYMBOL(?:_NS)?(?P<gpl>_GPL)?\(\s*\w+\s*(?:,\s*"?(?P<space>\w+))?"""
)
_DEFAULT_NAMESPACE = re.compile(r"""(?:define\s+|-D)DEFAULT_SYMBOL_NAMESPACE[\s='"\\]+(\w+)""")
_INIT_IN_ASSEMBLY = re.compile(r"\b__INIT|\.init\.")


class Definition(msgspec.Struct, frozen=True):
    """A line that defines a symbol, or exports it."""

    path: str
    conditions: tuple[str, ...] = ()
    """The #if lines around it."""
    section: str = ""
    """`init` or `exit` for what the kernel may throw away."""
    weak: bool = False
    exported: bool = False
    gpl_only: bool = False
    namespace: str = ""
    wrapped: bool = False
    """Some other macro exports it, so only the compiler knows whether and how."""


def definitions_in(
    path: str, text: str, names: str = r"[a-z_]\w*"
) -> Iterator[tuple[str, Definition]]:
    """`names` is a pattern."""
    source = CSource(text)
    patterns = {each: re.compile(each.replace("NAME", names)) for each in PATTERNS}
    is_assembly = path.endswith(".S") and not path.endswith(".lds.S")
    whole_file = "init" if is_assembly and _INIT_IN_ASSEMBLY.search(text) else ""
    namespace = default_namespace(text)
    for number, line in enumerate(source.lines):
        if number in source.directives or NOT_GLOBAL.match(line):
            continue
        for kind, pattern in patterns.items():
            if not (found := pattern.match(line)):
                continue
            place = Definition(path, tuple(source.branches[number].conditions()))
            if kind == _EXPORT:
                yield (
                    found[1],
                    _as_export(place, " ".join(source.lines[number : number + 2]), namespace),
                )
            elif kind != _FUNCTION_OR_VARIABLE or not _declares_only(source.lines, number):
                head = _head(source.lines, number)
                section = mark[1] if (mark := SECTION_MARK.search(head)) else whole_file
                yield found[1], replace(place, section=section, weak="__weak" in head)
            break


def is_static_in(text: str, name: str) -> bool:
    """Whether the file has a function or variable of its own by this name."""
    plain = rf"[^=;{{(]*\b{name}\s*(?:[(\[=;]|__\w+\s*[=;])"
    by_macro = rf"\s+(?:DEFINE_\w+|\w+_HEAD)\({name}\b"
    return bool(re.search(rf"^static\b(?:{plain}|{by_macro})", text, re.M))


def default_namespace(text: str) -> str:
    """As a source file or the compiler's flags set it."""
    found = _DEFAULT_NAMESPACE.search(text)
    return found[1] if found else ""


def _as_export(place: Definition, line: str, namespace: str) -> Definition:
    if not (plain := _PLAIN_EXPORT.match(line)):
        return replace(place, wrapped=True)
    namespace = plain["space"] or namespace
    return replace(place, exported=True, gpl_only=bool(plain["gpl"]), namespace=namespace)


def _head(lines: list[str], number: int) -> str:
    """With the line above, when that holds the type."""
    above = lines[number - 1]
    return lines[number] if re.search(r"[;{}()#]", above) else f"{above} {lines[number]}".strip()


def _declares_only(lines: list[str], number: int) -> bool:
    static = _head(lines, number).startswith("static")
    ahead = re.match(r"[^;{]*;?", " ".join(lines[number : number + 8]))
    bare_type = re.fullmatch(r"(struct|union|enum) \w+;\s*", lines[number])
    return static or bool(bare_type) or bool(ahead and _PROTOTYPE.match(ahead[0]))
