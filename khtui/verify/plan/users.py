"""The unchanged files that a changed header can break."""

import posixpath
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice

from khtui.code.impact import touched_symbols
from khtui.code.parsing.c_lines import WORD, LineMap
from khtui.core.phrases import phrase
from khtui.kernel.arch import arch_of
from khtui.kernel.paths import is_kernel_code
from khtui.verify.change.files import ChangedFile
from khtui.verify.change.survey import Survey
from khtui.verify.host.results import digest

_INCLUDES_SOURCE = r'include "[^"]+\.c"'
_BORROWS = r"^\$\(obj\)/\S+: \$\(srctree\)/\S+\.c FORCE"
_WRAPPER_DEPTH, _MOST_WRAPPERS = 2, 24
_FORWARD = re.compile(r"^(?:struct|union|enum) (\w+);", re.M)


@dataclass
class Users:
    """The files that include the changed file `subject`, most telling first."""

    subject: str
    naming: list[str]
    """The files that are compiled by themselves and name something that changed."""
    others: list[str]
    """The other source files, of which only a sample is built."""
    naming_headers: list[str] = field(default_factory=list)
    """Included files that name something that changed."""
    why: str = phrase("name what changed")
    """The words that say, in the report, why those in `naming` were chosen."""


def users_of(survey: Survey, file: ChangedFile) -> Users:
    """Return the users of a changed header, or of a source file that others include."""
    includers = {*survey.files_including(file.path), *survey.files_including(file.old_path)}
    if owner := arch_of(file.path):
        includers = {path for path in includers if arch_of(path) in (None, owner)}
    includers = set(filter(is_kernel_code, includers - {file.path}))
    sources = {path for path in includers if not path.endswith(".h")}
    if survey.listing:
        return Users(file.path, [], nearest(file.path, sources))
    names = touched_symbols(file.old_text.encode(), file.new_text.encode())
    names |= set(_FORWARD.findall(file.old_text)) - set(_FORWARD.findall(file.new_text))
    names |= _assembler_macros(file)
    gone = names - set(WORD.findall("\n".join(file.new_code.lines)))
    gone |= _macros_naming(survey, gone, survey.files_naming(gone))
    if "define_trace.h" in file.new_text:  # only that file compiles the events' bodies
        gone.add("CREATE_TRACE_POINTS")
    naming = includers.intersection(survey.files_naming(names | gone))
    if not file.is_edited:
        naming |= {p for p in includers if posixpath.basename(file.old_path) in survey.text(p)}
    # Another macro's body is compiled only where that is used. One such file shows a misfit.
    wrappers = set(names)
    for _ in range(_WRAPPER_DEPTH):
        holders = {file.path, *includers - sources}.intersection(survey.files_naming(wrappers))
        wrappers |= _macros_naming(survey, wrappers, nearest(file.path, holders)[:_MOST_WRAPPERS])
    for macro in sorted(wrappers - names)[:_MOST_WRAPPERS]:
        using = sources.intersection(survey.files_naming([macro]))
        naming.update(units(survey, nearest(file.path, using), 1))
    urgent = {*survey.files_naming(gone), *survey.files}
    named = sorted(nearest(file.path, naming & sources), key=lambda path: path not in urgent)
    named, others = units(survey, named), nearest(file.path, sources - naming)
    headers = nearest(file.path, naming.difference(named))
    if lost := _no_longer_passed_on(file):
        # Any user may lean on it. Those that have the same line themselves are the least likely to.
        others.sort(key=lambda path: lost[0] in survey.text(path))
        why = phrase("may need its `{0}`", lost[0])
        return Users(file.path, named + units(survey, others), [], headers, why)
    return Users(file.path, named, others, headers)


def source_includers(survey: Survey, path: str) -> list[str]:
    """Return the .c files that include this .c file, as compat_binfmt_elf.c includes another.

    This is asked for every change, so it does not wait for the code graph.
    """
    rows = ((user, text.split('"')[1]) for user, text in survey.matches(_INCLUDES_SOURCE, ".c"))
    found = {u for u, name in rows if posixpath.normpath(f"{posixpath.dirname(u)}/{name}") == path}
    return nearest(path, found)


def second_builds(survey: Survey, path: str) -> dict[str, str]:
    """Map each Makefile that compiles this file again, as xe's does i915's, to the second name.

    That name is the source file for which the second object stands.
    """
    found = {}
    for makefile, rule in survey.matches(_BORROWS, "Makefile"):
        target, source = re.findall(r"\)/([^\s:]+)", rule)
        if stem := re.fullmatch(re.escape(source).replace("%", "(.+)") + "()", path):
            name = target.replace("%", stem[1])
            if not stem[1] or {name, f"{stem[1]}.c"} & {*survey.text(makefile).split()}:
                found[makefile] = f"{posixpath.dirname(makefile)}/{name.removesuffix('.o')}.c"
    return found


def sample(survey: Survey, users: Users, count: int) -> list[str]:
    """Return some of `users.others`: the nearest, then a spread that is the same on every run."""
    arches = (None, arch_of(users.subject) or survey.target().srcarch)
    others = [path for path in users.others if arch_of(path) in arches]
    near = units(survey, (path for path in others if not path.endswith(".S")), count // 2)
    # The assembler takes no C, so a declaration outside `#ifndef __ASSEMBLY__` breaks only these.
    name, assembly = posixpath.basename(users.subject), [p for p in others if p.endswith(".S")]
    near += units(survey, sorted(assembly, key=lambda p: name not in survey.text(p)), count // 3)
    return near + units(survey, sorted(set(others) - set(near), key=digest), count - len(near))


def units(survey: Survey, paths: Iterable[str], limit: int | None = None) -> list[str]:
    """Return those of `paths` that some Makefile compiles by themselves."""
    return list(islice(filter(survey.ways, paths), limit))


def nearest(subject: str, paths: Collection[str]) -> list[str]:
    """Sort `paths` by nearness to `subject`: by architecture, shared folders, then shared name."""
    stem = posixpath.splitext(posixpath.basename(subject))[0]

    def distance(path: str) -> tuple[bool, int, bool, str]:
        shared = len(posixpath.commonpath([subject, path]))
        return arch_of(path) != arch_of(subject), -shared, stem not in path, path

    return sorted(paths, key=distance)


def _macros_naming(survey: Survey, names: set[str], paths: list[str]) -> set[str]:
    """Return the macros in these headers that name one of `names`, and so pass it to users."""
    sources = (survey.source(path) for path in paths if path.endswith(".h"))
    return {
        macro
        for source in sources
        for line, macro in source.macros.items()
        if not names.isdisjoint(WORD.findall(source.lines[line]))
    }


def _assembler_macros(file: ChangedFile) -> set[str]:
    """Return the names of the `.macro` blocks that the change touches."""
    return {
        found[1]
        for text, changed in ((file.old_text, file.removed), (file.new_text, file.added))
        for found in re.finditer(r"\.macro\s+(\w+).*?\.endm", text, re.S)
        if (first := text.count("\n", 0, found.start()) + 1)
        and not changed.isdisjoint(range(first, first + found[0].count("\n") + 1))
    }


def _no_longer_passed_on(file: ChangedFile) -> list[str]:
    """Return the lines of `_passed_on` that are gone, or now stand under a further #if."""
    old, new = _passed_on(file.old_code), _passed_on(file.new_code)
    return [
        line
        for line, conditions in old
        if not any(same == line and narrower <= conditions for same, narrower in new)
    ]


def _passed_on(source: LineMap) -> list[tuple[str, set[str]]]:
    """Return the lines that a user may lean on without naming anything, with their conditions."""
    return [
        (" ".join(line.split()), set(source.branches[number].conditions()))
        for number, line in enumerate(source.lines)
        if source.directives.get(number) == "include"
        or line.lstrip().startswith("MODULE_IMPORT_NS")
    ]
