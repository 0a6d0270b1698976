"""Guessing which files define or use a symbol. Only their objects' symbol tables decide."""

import re
from collections.abc import Collection, Iterator

from khtui.code.parsing.parse import definitions
from khtui.kernel.arch import arch_of
from khtui.kernel.conditions import ALWAYS, Condition, any_of
from khtui.verify.change.survey import Survey
from khtui.verify.plan.users import macros_leading_to, nearest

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
    DIVISION: "64-bit division needs div_u64() or div64_u64() here",
    _FLOATING: "the kernel has no floating point",
    _REFUSAL: "a macro refuses its argument, such as too long a delay",
}
_NOT_GLOBAL = re.compile(r"(static|extern|typedef)\b")
_SOURCES = (".c", ".S")
_SHORTEST_STEM = 2


def never_defined(name: str) -> str:
    """Why the kernel leaves this symbol undefined on purpose; "" if it does not."""
    return next((why for form, why in _NEVER_DEFINED.items() if form.match(name)), "")


def as_written(name: str) -> str:
    """The word that a source file is likely to use it by."""
    return _STATIC_CALL.sub("", TRACEPOINT.sub("trace_", name))


def homes(survey: Survey, names: Collection[str], srcarch: str) -> dict[str, list[str]]:
    """For each name, the files that have it on an unindented line. Exporters come first."""
    words = {name: _STATIC_CALL.sub("", TRACEPOINT.sub("", name)) for name in names}
    either = "|".join(sorted(set(words.values())))
    pattern = rf"^(?:\s*(?:EXPORT|SYM|ENTRY)|[A-Za-z_}}]).*\b(?:{either})\b.*|^(?:{either})\b.*"
    rows = survey.matches(pattern, *_SOURCES) if words else []
    rows = [row for row in rows if arch_of(row[0]) in (None, srcarch)]
    rows.sort(key=lambda row: ("EXPORT" not in row[1], row[1].endswith(");")))
    found = {}
    for name, word in words.items():
        lines = (row for row in rows if word in row[1] and not _NOT_GLOBAL.match(row[1]))
        paths = [path for path, line in lines if re.search(rf"\b{word}\b", line)]
        paths += _creating_tracepoint(survey, word) if TRACEPOINT.match(name) else []
        found[name] = list(dict.fromkeys(paths))
    return found


def users(survey: Survey, name: str) -> set[str]:
    return {*survey.files_naming([name, as_written(name)]), *pasters(survey, name)}


def pasters(survey: Survey, name: str) -> list[str]:
    """The files in which `##` may make the name, from a macro's text and its arguments."""
    if as_written(name) != name:
        return []
    cuts = {at + side for at, letter in enumerate(name) if letter == "_" for side in (0, 1)}
    cuts = {cut for cut in cuts if name[:cut].strip("_") and name[cut:].strip("_")}
    if not cuts:
        return []
    starts, ends = (
        "|".join(sorted(parts)) for parts in ({name[:c] for c in cuts}, {name[c:] for c in cuts})
    )
    halves = "|".join(
        sorted({rf"{name[:c].rstrip('_')}_?\s*,\s*_?{name[c:].lstrip('_')}" for c in cuts})
    )
    pattern = rf"\b(?:{starts})\s*##|##\s*(?:{ends})\b|\(\s*(?:{halves})\s*[,)]"
    affixes: dict[str, set[str]] = {}
    for path, text in survey.matches(pattern, *_SOURCES, ".h"):
        affixes.setdefault(path, set()).add("".join(text.split()))
    return [each for path, found in affixes.items() for each in _using(survey, name, path, found)]


def provided_when(survey: Survey, name: str, home: str, srcarch: str) -> Condition:
    """What must hold for a file that was seen to define the symbol to do so."""
    source = survey.source(home)
    word = _STATIC_CALL.sub("", name)
    lines = [n for n in source.lines_naming(word) if not source.lines[n][0].isspace()]
    arms = any_of(source.branches[n].when for n in lines) if lines else ALWAYS
    return any_of(built.condition for built in survey.kbuild(srcarch).builds(home)) & arms


def _using(survey: Survey, name: str, path: str, affixes: set[str]) -> Iterator[str]:
    """`path` pastes these onto an argument. Who may give it the rest of the name?"""
    if any(each.startswith("(") for each in affixes):
        yield path
    starts = ["", *(each[:-2] for each in affixes if each.endswith("##"))]
    ends = ["", *(each[2:] for each in affixes if each.startswith("##"))]
    stems = {name.removeprefix(start).removesuffix(end) for start in starts for end in ends}
    if not (stems := {stem for stem in stems - {name} if len(stem) >= _SHORTEST_STEM}):
        return
    callers = {path}
    if path.endswith(".h"):
        source = survey.source(path)
        rows = ((macro, "".join(source.lines[n].split())) for n, macro in source.macros.items())
        macros = {macro for macro, text in rows if any(each in text for each in affixes)}
        callers = set(survey.files_naming(macros | macros_leading_to(survey, macros)))
    argument = re.compile(rf"[(,]\s*(?:{'|'.join(stems)})\s*[,)]")
    holding = callers.intersection(survey.files_naming(stems))
    yield from (each for each in sorted(holding) if argument.search(survey.text(each)))


def _creating_tracepoint(survey: Survey, event: str) -> list[str]:
    headers = [path for path in survey.files_naming([event]) if path.endswith(".h")]
    creators = set(survey.files_naming(["CREATE_TRACE_POINTS"]))
    return [
        path
        for header in headers
        if "define_trace.h" in survey.text(header)
        for path in sorted(
            nearest(header, creators.intersection(survey.files_including(header))),
            key=lambda path: (
                header.rpartition("/")[2]
                not in survey.text(path).partition("CREATE_TRACE_POINTS")[2]
            ),
        )
    ]


def users_through(survey: Survey, name: str, header: str) -> set[str]:
    """The files that name an inline function or a macro of this header that uses the symbol."""
    text, word = survey.text(header).encode(), as_written(name)
    lines = survey.source(header).lines_naming(word)
    wrappers = {
        each.name
        for each in definitions(text, header)
        if each.kind in ("function", "macro")
        and each.name != word
        and any(each.start_line <= line <= each.end_line for line in lines)
    }
    if not wrappers:
        return set()
    return set(survey.files_naming(wrappers)).intersection(survey.files_including(header))
