"""The unchanged files that a change can break: those that include it, or call what it removed."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from khtui.code.impact import files_including, files_naming, touched_symbols
from khtui.kernel.arch import arch_of
from khtui.kernel.paths import is_kernel_code
from khtui.verify.builds.builder import Builder
from khtui.verify.change.csource import WORD, CSource, without_comments
from khtui.verify.change.files import ChangedFile
from khtui.verify.host.results import digest
from khtui.verify.linking import tracepoints
from khtui.verify.linking.symbols import as_written

_INCLUDES_SOURCE = r'include "([^"]+\.c)"'
_PASSED_ON = re.compile(r"\s*(#\s*include\b|MODULE_IMPORT_NS\b)")
"""Lines of a header that a user may lean on without naming anything in the header."""
_FORWARD = re.compile(r"^(?:struct|union|enum) (\w+);", re.M)
_IMPORT = re.compile(r'\bMODULE_IMPORT_NS\s*\(\s*"?(\w+)')


@dataclass
class Users:
    """Compiled files, most telling first."""

    subject: str
    urgent: list[str]
    """They name something that is gone."""
    naming: list[str]
    """They name something that changed. The urgent ones are among them."""
    others: list[str]
    naming_headers: list[str] = field(default_factory=list)
    """Included files that name something that changed."""
    why: str = "name what changed"
    """What is true of those in `naming`."""


def is_unit(builder: Builder, path: str) -> bool:
    """Whether some Makefile compiles this file by itself."""
    srcarch = arch_of(path) or builder.verification.target().srcarch
    return is_kernel_code(path) and bool(builder.layout.kbuild(srcarch).builds(path))


def users_of(builder: Builder, file: ChangedFile) -> Users:
    """For a header, or a source file that others include."""
    verification = builder.verification
    call = verification.call
    includers = set().union(*(files_including(call, name) for name in {file.path, file.old_path}))
    base_name = posixpath.basename(file.path)
    includers |= {path for path, other in verification.files.items() if base_name in other.new_text}
    if owner := arch_of(file.path):
        includers = {path for path in includers if arch_of(path) in (None, owner)}
    includers = set(filter(is_kernel_code, includers - {file.path}))
    sources = {path for path in includers if not path.endswith(".h")}
    if verification.listing:
        return Users(file.path, [], [], _nearest(file.path, sources))
    names = touched_symbols(file.old_text.encode(), file.new_text.encode())
    names |= set(_FORWARD.findall(file.old_text)) - set(_FORWARD.findall(file.new_text))
    gone = names - set(WORD.findall(without_comments(file.new_text)))
    gone |= _macros_naming(builder, gone)
    naming = includers.intersection(files_naming(call, sorted(names | gone)))
    urgent = sources.intersection(files_naming(call, sorted(gone)))
    if not file.after or file.old_path != file.path:
        old_name = posixpath.basename(file.old_path)
        naming |= {path for path in includers if old_name in builder.layout.text(path)}
    first = _units(builder, _nearest(file.path, urgent))
    named = first + _units(builder, _nearest(file.path, (naming & sources) - urgent))
    others = _nearest(file.path, sources - naming - urgent)
    headers = _nearest(file.path, naming.difference(named))
    if lost := _no_longer_passed_on(file):
        # Any user may lean on it. Those that have the same line themselves are the least likely to.
        others.sort(key=lambda path: lost[0] in builder.layout.text(path))
        why = f"may need its `{lost[0]}`"
        return Users(file.path, first, named + _units(builder, others), [], headers, why)
    return Users(file.path, first, named, others, headers)


def _no_longer_passed_on(file: ChangedFile) -> list[str]:
    """Such lines that are gone, or that now stand under a further #if."""
    old, new = _passed_on(file.old_text), _passed_on(file.new_text)
    return [
        line
        for line, conditions in old
        if not any(same == line and narrower <= conditions for same, narrower in new)
    ]


def _passed_on(header: str) -> list[tuple[str, set[str]]]:
    source = CSource(header)
    guards = {f"!defined({macro})" for macro in source.macros.values()}
    return [
        (" ".join(line.split()), set(source.branches[number].conditions()) - guards)
        for number, line in enumerate(source.lines)
        if _PASSED_ON.match(line)
    ]


def rest_of_module(builder: Builder, file: ChangedFile) -> Users | None:
    """One file's MODULE_IMPORT_NS serves all that are linked with it."""
    imports = [set(_IMPORT.findall(without_comments(t))) for t in (file.old_text, file.new_text)]
    if not (lost := imports[0] - imports[1]):
        return None
    kbuild = builder.layout.kbuild(arch_of(file.path) or builder.verification.target().srcarch)
    members = [each for built in kbuild.builds(file.path) for each in kbuild.same_module(built)]
    paths = sorted({f"{each.stem}.c" for each in members} - {file.path})
    paths = [path for path in paths if builder.layout.text(path)]
    return Users(file.path, [], paths, [], why=f"may need its import of {min(lost)}")


def source_includers(builder: Builder, path: str) -> list[str]:
    """Who includes a .c file that is also compiled alone, as compat_binfmt_elf.c does.

    This is asked for every change, so it does not wait for the code graph.
    """
    verification = builder.verification

    def search() -> list[str]:
        return sorted(verification.search(verification.base, ["-g*.c", "-or$1"], _INCLUDES_SOURCE))

    found = []
    rows = verification.remembered(list[str], search, "included sources", verification.base)
    for file in verification.present(".c"):
        rows += [f"{file.path}:{name}" for name in re.findall(_INCLUDES_SOURCE, file.new_text)]
    for row in dict.fromkeys(rows):
        includer, _, written = row.partition(":")
        if posixpath.normpath(posixpath.join(posixpath.dirname(includer), written)) == path:
            found.append(includer)
    return _units(builder, _nearest(path, found))


def one_includer(builder: Builder, header: str) -> list[str]:
    """A file to build in order to compile `header`; none if one has been built already."""
    includers = files_including(builder.verification.call, header)
    if builder.tried.keys() & includers:
        return []
    return _units(builder, _nearest(header, includers), 1)


def _macros_naming(builder: Builder, names: set[str]) -> set[str]:
    """A macro's body is not compiled until it is used, so its users name these things too."""
    macros = set()
    for path in files_naming(builder.verification.call, sorted(names)):
        if path.endswith(".h"):
            source = CSource(builder.layout.text(path))
            lines = source.macros.items()
            macros |= {macro for n, macro in lines if names & set(WORD.findall(source.lines[n]))}
    return macros


def callers_of(builder: Builder, subject: str, names: Collection[str]) -> Users:
    words = {as_written(name) if name.startswith(tracepoints.PREFIX) else name for name in names}
    found = files_naming(builder.verification.call, sorted(words))
    callers = _units(builder, _nearest(subject, [path for path in found if path.endswith(".c")]))
    return Users(subject, callers, callers, [])


def sample(builder: Builder, users: Users, count: int) -> list[str]:
    """The nearest, then an even spread that is the same on every run."""
    arches = (None, arch_of(users.subject) or builder.verification.target().srcarch)
    others = [path for path in users.others if arch_of(path) in arches]
    near = _units(builder, others, count // 2)
    return near + _units(builder, sorted(set(others) - set(near), key=digest), count - len(near))


def _units(builder: Builder, paths: list[str], limit: int | None = None) -> list[str]:
    found: list[str] = []
    for path in paths:
        if len(found) == limit:
            break
        if is_unit(builder, path):
            found.append(path)
    return found


def _nearest(subject: str, paths: Collection[str]) -> list[str]:
    """By shared folders, then by a shared name, as foo.c has with include/linux/foo.h."""
    stem = posixpath.splitext(posixpath.basename(subject))[0]

    def distance(path: str) -> tuple[bool, int, bool, str]:
        shared = len(posixpath.commonpath([subject, path]))
        return arch_of(path) != arch_of(subject), -shared, stem not in path, path

    return sorted(paths, key=distance)
