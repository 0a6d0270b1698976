"""What a changed Makefile means for the build, and the faults that its text alone shows."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from khtui.core.phrases import phrase
from khtui.kernel.arch import Target
from khtui.kernel.conditions import equals
from khtui.kernel.kbuild import Built
from khtui.kernel.kbuild_syntax import ASSIGNMENT, TEST, assignments, statements
from khtui.kernel.paths import is_makefile
from khtui.verify.change.files import ChangedFile
from khtui.verify.change.survey import Survey
from khtui.verify.plan import configurations
from khtui.verify.report import Finding
from khtui.verify.steps import Plan

_FOLDER_OR_BOARD = re.compile(r"(?<!\S)[\w./,+-]+(?:/|\.dtbo?)(?!\S)")
_LIST = re.compile(r"(obj|subdir|dtb)-.*|.*-dtbs")
_SOURCES = {"/": ("/Makefile", "/Kbuild"), ".dtb": (".dts",), ".dtbo": (".dtso", ".dts")}
# These decide how everything is compiled and checked, so no sample of builds can vouch for them.
_MACHINERY = re.compile(r"(arch/[^/]+/)?Makefile[^/]*|Kbuild")
_FLAGS = re.compile(r"flags|FLAGS|SANITIZE|KCOV_|GCOV_|CONTEXT_ANALYSIS|OBJECT_FILES_")
_OWN_RULES = ("targets", "extra-", "always-", "hostprogs", "userprogs", "cmd_")
_LISTED = re.compile(r"\S+(\.o|\.dtbo?|/)\)*|\$\(add\w+|\$\([\w-]+\)+|\S*,")


def changed_statements(file: ChangedFile) -> list[str]:
    """Return the statements that were removed or added, each on one line, without comments."""

    def normalised(text: str) -> list[str]:
        return ["\t" * s.startswith("\t") + " ".join(s.split()) for _, s in statements(text)]

    old, new = normalised(file.old_text), normalised(file.new_text)
    edits = (edit for edit in SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal")
    return [s.strip() for _, a, b, c, d in edits for s in (*old[a:b], *new[c:d])]


def sets_flags(statement: str) -> bool:
    found = ASSIGNMENT.match(statement)
    return bool(found and found.start("variable") == 0 and _FLAGS.search(found["variable"]))


def is_understood(file: ChangedFile) -> bool:
    """Whether the change is only to lists of objects, flags and conditions, and not to a rule."""

    def is_plain(statement: str) -> bool:
        found = ASSIGNMENT.match(statement)
        if not found or sets_flags(statement):
            return bool(found or TEST.match(statement) or statement in ("else", "endif"))
        lists = all(map(_LISTED.fullmatch, found["value"].split()))
        return lists and not found["variable"].startswith(_OWN_RULES)

    return all(
        is_plain(s) and not _MACHINERY.fullmatch(file.path) for s in changed_statements(file)
    )


def listed_without_source(survey: Survey) -> Iterator[Finding]:
    """Yield an error for each folder or device tree that a Makefile lists and is now missing."""
    makefiles = {file.path for file in survey.present("") if is_makefile(file.path)}
    for file in survey.files.values():
        if file.before and not file.is_edited:
            folder = posixpath.dirname(file.old_path)
            makefiles |= {
                f"{each}/Makefile" for each in (folder, posixpath.dirname(folder)) if each
            }
    for path in sorted(makefiles):
        old = {name for name, _ in _missing(survey, survey.base, path)}
        for name, line in _missing(survey, survey.tree, path):
            if name not in old:
                message = phrase("error: {0} is listed here, but has no source", name)
                yield Finding("L3", "make", path, line, message)


def name_conflicts(
    survey: Survey, target: Target, makefile: str, new: Iterable[Built]
) -> Plan[list[Finding]]:
    """Return an error for each new module that has the name of one in another folder."""
    kbuild, kconfig, found = survey.kbuild(target.srcarch), survey.kconfig(target.srcarch), []
    for module, built in {each.module: each for each in new}.items():
        name = posixpath.basename(module)
        listing = survey.search(["-l", "-g{Makefile,Kbuild}"], rf"(^|[\s=/]){re.escape(name)}\b")
        listed = (each for p in listing for each in kbuild.built_from(posixpath.dirname(p) or "."))
        others = {each.module: each for each in listed if each.module != module}
        for other in (each for each in others.values() if each.module.endswith(f"/{name}")):
            mine, theirs = kconfig.tristates(built.options), kconfig.tristates(other.options)
            if not (mine and theirs):
                continue
            goal = equals(mine[-1], "m") & equals(theirs[-1], "m")
            goal &= built.condition & other.condition
            if (yield from configurations.fitted(survey, configurations.minimal(target), goal)):
                line = survey.text(makefile).partition(name)[0].count("\n") + 1
                one, two = module.removesuffix(".o"), other.module.removesuffix(".o")
                message = phrase("error: module name conflict: {0}.ko and {1}.ko", one, two)
                found.append(Finding("L3", "make", makefile, line, message))
    return found


def _missing(survey: Survey, tree: str, path: str) -> Iterator[tuple[str, int]]:
    text = survey.text(path, tree)
    read = assignments(text)
    variables = {found["variable"] for _, found in read}
    for line, found in read:
        is_list = _LIST.fullmatch(found["variable"])
        for name in _FOLDER_OR_BOARD.findall(found["value"]) if is_list else ():
            ending = next(each for each in _SOURCES if name.endswith(each))
            stem = name.removesuffix(ending)
            full = posixpath.normpath(posixpath.join(posixpath.dirname(path), stem))
            composed = f"{stem}-dtbs" in variables
            if not composed and all(survey.read(tree, full + s) is None for s in _SOURCES[ending]):
                yield name, line + text.split("\n", line - 1)[-1].partition(name)[0].count("\n")
