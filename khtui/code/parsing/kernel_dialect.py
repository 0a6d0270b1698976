"""The kernel's dialect of C, rewritten in place into what tree-sitter's grammar accepts."""

import re
from typing import NamedTuple

from khtui.code.parsing.c_layout import closing_bracket, without_annotations
from khtui.code.parsing.source import WORD, Kind

KEYWORDS = frozenset(
    """alignof asm auto break case catch const continue decltype default defined delete do else
    enum extern for goto if inline new register restrict return sizeof static struct switch throw
    typedef typeof typeof_unqual union volatile while _Alignof _Atomic _Generic _Noreturn _Pragma
    _Static_assert __alignof__ __alignof __asm __asm__ __attribute __attribute__ __extension__
    __typeof __typeof__ __volatile__ __volatile const_cast dynamic_cast reinterpret_cast
    static_cast void char short int long float double signed unsigned _Bool""".split()  # noqa: SIM905
)
_BASIC_TYPES = frozenset(b"void char short int long float double signed unsigned".split())
_TAGS = (b"struct", b"union", b"enum")
_QUALIFIERS = frozenset(b"static extern inline const volatile register typedef".split())

_ARGUMENT_STOP = re.compile(rb"[(),]")
_RUN = re.compile(rb"\b[A-Za-z_]\w*+(?:[\s*]++[A-Za-z_]\w*+){2,}+(?=\s*+(\(\s*\*|.?))")
_TYPEOF = re.compile(rb"\b(?:__)?typeof(?:__)?\s*\(")
_INVOCATION = re.compile(rb"((?:(?:static|extern|const|inline)\s+)*)([A-Za-z_]\w*)\s*\(")
_MEMBER_START = re.compile(rb"[{;]\s*(?=\w+\s*\((?!\s*\*))")
_SYSCALL = re.compile(r"(COMPAT_|PPC32_)?SYSCALL(?:32)?_DEFINE\d")
_VARIABLE_MACRO = re.compile(
    r"_*(?:DEFINE|DECLARE)_(?!EVENT|SHOW_|SEQ_|PROC_SHOW|FREE$|GUARD|LOCK_GUARD|CLASS$)\w+"
    r"|\w*(?:LIST|NOTIFIER)_HEAD|RADIX_TREE|\w+_DEV_PM_OPS"
)
_TYPE_COMES_FIRST = re.compile(r"PER_CPU|FLEX_ARRAY")
_GROUP_ARGUMENTS = {
    "struct_group": 1,
    "struct_group_attr": 2,
    "struct_group_tagged": 2,
    "__struct_group": 3,
}
# A name that a macro makes by pasting, and the word that is written in the macro's arguments.
_PASTED = re.compile(r"(?:__(?:x64|ia32|arm64|riscv|s390x|se|do)_)?((?:compat_)?sys_(\w+))")


class Invocation(NamedTuple):
    """`static MACRO(a, b)` where a declaration would be."""

    macro: str
    static: bool
    arguments: list[tuple[int, int]]
    end: int


class Made(NamedTuple):
    name: str
    kind: Kind
    at: int


def as_standard_c(declaration: bytes) -> bytes:
    """A declaration with no annotations, known or not, and no macros in place of members."""
    text = without_annotations(declaration)
    if b"typeof" in text:
        for found in _TYPEOF.finditer(text):
            if end := closing_bracket(text, found.end() - 1, len(text)):
                text = text[: found.start()] + b"int".ljust(end - found.start()) + text[end:]
    if b"{" in text:
        text = _with_plain_members(text)
    return _RUN.sub(_without_spare_words, text)


def _without_spare_words(run: re.Match[bytes]) -> bytes:
    """Blank all words of `static int __odd name` but its qualifiers, one type and one name."""
    words = [word for word in WORD.finditer(run[0]) if word[0] not in _QUALIFIERS]
    typed, spare = False, []
    for index, word in enumerate(words):
        if word[0] in _BASIC_TYPES or word[0] in _TAGS:
            typed = True
        elif not index or words[index - 1][0] not in _TAGS:
            spare.append(word)
    if not typed and spare:
        star = run[0].find(b"*")
        leading = [w for w in spare if w.start() < star] if star >= 0 else spare[:-1] or spare
        plain = [w for w in leading if not w[0].startswith(b"__") and not w[0].isupper()]
        for type_name in (plain or leading)[:1]:
            spare.remove(type_name)
    if spare and not run[1].endswith(b"*"):
        plain = [w for w in spare if not w[0].startswith(b"__") and run[1] != b"("]
        lower = [w for w in plain if not w[0].isupper()]
        spare.remove((lower or plain or spare)[-1])
    result = bytearray(run[0])
    for word in spare:
        result[word.start() : word.end()] = b" " * len(word[0])
    return bytes(result)


def _with_plain_members(text: bytes) -> bytes:
    result = bytearray(text)
    for member in _MEMBER_START.finditer(text):
        start = member.end()
        if not (found := invocation(text, start, len(text))):
            continue
        if count := _GROUP_ARGUMENTS.get(found.macro):
            members = found.arguments[:count][-1][1] + 1
            result[start:members] = b" " * (members - start)
            result[found.end - 1] = ord(" ")
        elif text[found.end :].lstrip().startswith(b";"):
            result[start : found.end] = b" " * (found.end - start)
            if made := made_by(found, text, has_body=False):
                result[start] = ord("T")
                result[made.at : made.at + len(made.name)] = made.name.encode()
            else:
                result[text.index(b";", found.end)] = ord(" ")
    return bytes(result[: len(text)])


def invocation(text: bytes, start: int, limit: int) -> Invocation | None:
    head = _INVOCATION.match(text, start, limit)
    if not head or head[2].decode() in KEYWORDS:
        return None
    depth, first, arguments = 1, head.end(), []
    for stop in _ARGUMENT_STOP.finditer(text, first, limit):
        depth += {b"(": 1, b")": -1, b",": 0}[stop[0]]
        if not depth or (depth == 1 and stop[0] == b","):
            arguments.append((first, stop.start()))
            first = stop.end()
        if not depth:
            return Invocation(head[2].decode(), b"static" in head[1], arguments, first)
    return None


def made_by(found: Invocation, text: bytes, has_body: bool) -> Made | None:
    """What a macro defines, by the conventions of the kernel's own macros."""
    macro, prefix, position = found.macro, "", 0
    kind: Kind = "function"
    if syscall := _SYSCALL.fullmatch(macro):
        prefix = "compat_sys_" if syscall[1] == "COMPAT_" else "sys_"
    elif has_body:
        position = int(macro.startswith("TEST_F"))
    elif macro.startswith(("TRACE_EVENT", "DEFINE_EVENT")) and "FLAGS" not in macro:
        prefix, kind, position = "trace_", "tracepoint", int(macro.startswith("DEFINE"))
    elif _VARIABLE_MACRO.fullmatch(macro):
        declares = macro.startswith(("DECLARE_PER_CPU", "DECLARE_STATIC_", "DECLARE_IDTENTRY"))
        kind = "declaration" if declares else "variable"
        position = int(bool(_TYPE_COMES_FIRST.search(macro)))
    else:
        return None
    for start, end in found.arguments[position : position + 1]:
        if word := WORD.search(text, start, end):
            return Made(prefix + word[0].decode(), kind, word.start())
    return None


def spellings(name: str) -> list[tuple[str, str]]:
    """Each (defined name, written word) under which `name` may be found."""
    found = [(name, name)]
    if syscall := _PASTED.fullmatch(name):
        found.append((syscall[1], syscall[2]))
    elif name.startswith("trace_"):
        found.append((name, name.removeprefix("trace_")))
    return found
