"""Guessing which files define or use a symbol. Only their objects' symbol tables decide."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, product

from khtui.code.parsing.c_lexis import DEFINE
from khtui.code.parsing.c_lines import WORD
from khtui.code.parsing.parse import definitions
from khtui.core.phrases import phrase
from khtui.kernel.arch import arch_of
from khtui.kernel.conditions import ALWAYS, Condition, any_of
from khtui.kernel.kbuild import SOURCE_SUFFIXES
from khtui.verify.change.survey import Survey
from khtui.verify.plan.users import nearest

# Instrumentation, which the option that turns it on also provides.
SUPPLIED = re.compile(
    r"__(asan|hwasan|ubsan|tsan|msan|sanitizer|gcov|x86|stack_chk|ref_stack_chk|this|fentry)_"
    r"|_?mcount$|__gnu_mcount_nc$|_GLOBAL_OFFSET_TABLE_$|__aeabi_unwind_"
)
TRACEPOINT = re.compile(r"__(?:tracepoint|traceiter|probestub|SC[KT]__tp_func)_")
_STATIC_CALL = re.compile(r"__SC[KT]__")
DIVISION = re.compile(r"__(u?(div|mod|divmod)[dt]i[34]|aeabi_u?ldivmod)$")
_FLOATING = re.compile(r"__(\w+[sdx]f[23]?|\w+[sdx]f[sd]i|aeabi_([fd]\w+|\w+2[fd]))$")
_REFUSAL = re.compile(r"__bad_\w+$|\w+_(wrong_size|called_with_bad_\w+)$")
_NEVER_DEFINED = {
    DIVISION: phrase("64-bit division needs div_u64() or div64_u64() here"),
    _FLOATING: phrase("the kernel has no floating point"),
    _REFUSAL: phrase("a macro refuses its argument, such as too long a delay"),
}
_NOT_GLOBAL = re.compile(r"(static|extern|typedef)\b")
_IN_KERNEL = ("-g*.[chS]", "-g!/tools", "-g!/scripts", "--max-filesize=2M")
_MACRO = re.compile(rf"{DEFINE}(?<=\))((?:.*\\\n)*.*)")
_WRAPPERS = 2
"""How deep macros that use macros are followed."""


def never_defined(name: str) -> str:
    """Return why the kernel leaves this symbol undefined on purpose; "" if it does not."""
    return next((why for form, why in _NEVER_DEFINED.items() if form.match(name)), "")


def as_written(name: str) -> str:
    """Return the word by which a source file is likely to use this symbol."""
    return _STATIC_CALL.sub("", TRACEPOINT.sub("trace_", name))


def homes(survey: Survey, names: Collection[str], srcarch: str) -> dict[str, list[str]]:
    """Map each name to the files that have it on an unindented line. Exporters come first."""
    words = {name: _STATIC_CALL.sub("", TRACEPOINT.sub("", name)) for name in names}
    either = _either(words.values())
    pattern = rf"^(?:\s*(?:EXPORT|SYM|ENTRY)|[A-Za-z_}}]).*\b(?:{either})\b.*|^(?:{either})\b.*"
    rows = survey.matches(pattern, *SOURCE_SUFFIXES) if words else []
    rows = [row for row in rows if arch_of(row[0]) in (None, srcarch)]
    rows.sort(key=lambda row: ("EXPORT" not in row[1], row[1].endswith(");")))
    found = {}
    for name, word in words.items():
        lines = (row for row in rows if word in row[1] and not _NOT_GLOBAL.match(row[1]))
        paths = [path for path, line in lines if re.search(rf"\b{word}\b", line)]
        paths += _creating_tracepoint(survey, word) if TRACEPOINT.match(name) else []
        found[name] = list(dict.fromkeys(paths))
    return found


def users(survey: Survey, names: Collection[str]) -> set[str]:
    """Return the files that use one of the symbols, directly or through a header's wrapper."""
    words = {*names, *map(as_written, names)}
    found = {*survey.files_naming(words), *pasters(survey, names)}
    for header in [path for path in found if path.endswith(".h")]:
        lines = {line for word in words for line in survey.source(header).lines_naming(word)}
        wrappers = {
            each.name
            for each in definitions(survey.text(header).encode(), header)
            if each.kind in ("function", "macro")
            and each.name not in words
            and any(each.start_line <= line <= each.end_line for line in lines)
        }
        if wrappers:
            found |= set(survey.files_naming(wrappers)).intersection(survey.files_including(header))
    return found


def pasters(survey: Survey, names: Collection[str]) -> list[str]:
    """Return the files in which a macro's `##` may paste one of the names together."""
    names = [name for name in names if as_written(name) == name]
    cuts = [(name[:cut], name[cut:]) for name in names for cut in range(1, len(name))]
    if not (cuts := [cut for cut in cuts if all(part.strip("_") for part in cut)]):
        return []
    starts, ends = (_either(cut[side] for cut in cuts) for side in (0, 1))
    pasting = rf"\b({starts})\s*##", rf"##\s*({ends})\b"
    makers = defaultdict[str, set[str]](set)  # for an argument, the macros that make a name of it
    for macro, parameters, body in _macros(survey, "|".join(pasting)):
        found = ({"", *re.findall(side, body)}.difference(parameters) for side in pasting)
        for start, end, name in product(*found, names):
            if (start or end) and name.startswith(start) and name.endswith(end):
                makers[name[len(start) : len(name) - len(end)]].add(macro)
    makers.pop("", None)
    for _ in range(_WRAPPERS if makers else 0):
        calling = rf"\b({_either(chain(*makers.values()))})\("
        calls = [(m, re.findall(calling, body)) for m, _, body in _macros(survey, calling)]
        for macros in makers.values():
            macros |= {wrapper for wrapper, called in calls if macros.intersection(called)}
    # A macro may also paste two of its arguments together.
    halves = _either(rf"{a.rstrip('_')}_?\s*,\s*_?{b.lstrip('_')}" for a, b in cuts)
    uses = [rf"\w\(\s*(?:{halves})\s*[,)]"]
    for stem, macros in makers.items():
        uses.append(rf"\b(?:{_either(macros)})\s*\((?:[^;()]*,)?\s*{stem}\s*[,)]")
    return survey.search(["-Ul", *_IN_KERNEL], "|".join(uses))


def _macros(survey: Survey, pattern: str) -> Iterator[tuple[str, list[str], str]]:
    """Yield the name, parameters and body of each function-like macro in the files that match."""
    for path in survey.search(["-l", *_IN_KERNEL], pattern):
        for name, parameters, body in _MACRO.findall(survey.text(path)):
            yield name, WORD.findall(parameters), body


def _either(patterns: Iterable[str]) -> str:
    return "|".join(sorted(set(patterns)))


def provided_when(survey: Survey, name: str, home: str, srcarch: str) -> Condition:
    """Return what must hold for `home`, which was seen to define the symbol, to do so."""
    source = survey.source(home)
    word = _STATIC_CALL.sub("", name)
    lines = [n for n in source.lines_naming(word) if not source.lines[n][0].isspace()]
    arms = any_of(source.branches[n].when for n in lines) if lines else ALWAYS
    return survey.kbuild(srcarch).when(home) & arms


def _creating_tracepoint(survey: Survey, event: str) -> list[str]:
    """Return the files that may compile a trace event's definition, the likeliest first."""
    creators, found = set(survey.files_naming(["CREATE_TRACE_POINTS"])), []
    for header in survey.files_naming([event]):
        if header.endswith(".h") and "define_trace.h" in survey.text(header):
            creating = re.compile(rf"CREATE_TRACE_POINTS.*{header.rpartition('/')[2]}", re.S)
            users = nearest(header, creators.intersection(survey.files_including(header)))
            found += sorted(users, key=lambda path: not creating.search(survey.text(path)))
    return found
