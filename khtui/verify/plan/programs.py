"""Whether changed user-space files still fit the files around them.

Only a program's own Makefile knows its objects, so what their symbols leave open is a gap.
"""

import posixpath
import re
from collections.abc import Mapping, Set

from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.kernel.paths import is_under, is_userspace
from khtui.verify.change.csource import code_differs
from khtui.verify.change.survey import Survey
from khtui.verify.checkers.userspace import FOLDERS, USER_SPACE, is_user_space
from khtui.verify.facts import Concluded
from khtui.verify.plan.placing import placed
from khtui.verify.plan.tools import project_of
from khtui.verify.plan.users import nearest
from khtui.verify.record import Record
from khtui.verify.report import Finding
from khtui.verify.steps import Cell, Examine, Plan, Reading, Symbols

_CELL = Cell("L3", "link", phrase("user space"))
_MOST_FILES = 24


def check(
    survey: Survey, record: Record, compiled: Mapping[str, Reading], settled: Set[str]
) -> Plan[None]:
    for file in (each for each in survey.files.values() if each.old_path.endswith(".h")):
        is_changed = code_differs(file) or file.old_path != file.path
        if (is_userspace(file.path) or file.path.startswith(FOLDERS)) and is_changed:
            include = rf'include\s*["<](.*/)?{re.escape(posixpath.basename(file.old_path))}'
            users = set(_files_matching(survey, include, file.path)) - survey.changed_paths
            if file.path in settled:  # its own Makefile has built the users beside it
                users = {
                    each for each in users if not is_under(each, project_of(survey, file.path))
                }
            if left := [path for path in nearest(file.path, users) if is_user_space(survey, path)]:
                record.gap(
                    "{0} may break {1}. Build that yourself.", file.path, some(left, 3), cell=_CELL
                )
    for path, reading in compiled.items():
        if reading.symbols:
            yield from _link(survey, record, path, reading.symbols)


def _link(survey: Survey, record: Record, path: str, new: Symbols) -> Plan[None]:
    was = [survey.old_path(path)] if survey.files[path].before else []
    before = yield from Examine(USER_SPACE.cell, survey.base, survey.tree, was)
    old = next((each.symbols for each in before.values() if each.symbols), Symbols())
    names = (old.defines.keys() ^ new.defines.keys()) | (new.needs.keys() - old.needs.keys())
    if not (names := names if was else names - {"main"}):
        return
    folder, is_main = [posixpath.dirname(path)], "main" in new.defines
    # Only a definition, which is not indented, can clash with a new one.
    words = "|".join(r"^(\w.*)?" * (name in new.defines) + rf"\b{name}\b" for name in names)
    is_local = is_main and names.isdisjoint(new.needs)
    named = _files_matching(survey, words, path, only_beside=is_local)
    # `##` hides a name from that search, so the rest of its folder is compiled too.
    is_whole = is_main and not old.needs
    beside = [] if is_whole else survey.search(["-l", "--max-depth=1", "-g*.c"], ".", folder)
    files = dict.fromkeys([path, *nearest(path, named), *beside])
    sources = [each for each in files if each.endswith(".c")][:_MOST_FILES]
    readings = yield from Examine(USER_SPACE.cell, survey.tree, survey.base, sources)
    tables = {each: reading.symbols for each, reading in readings.items() if reading.symbols}
    unread, found = files.keys() - tables.keys(), []
    for name in sorted(names):
        users = [each for each, table in tables.items() if name in table.needs]
        homes = [table for each, table in tables.items() if each != path and name in table.defines]
        if name in new.defines:  # two programs may each have their own
            is_sound = all("main" in home.defines and is_main for home in homes)
            is_sound &= all(each.endswith(".h") for each in unread.intersection(named))
        elif name in old.defines:
            is_sound = not (users or unread or name == "main")
        else:  # a file that it needed before is linked with it
            is_sound = any(home.defines.keys() & old.needs for home in homes)
        is_absent = users and not homes and all(each.endswith(".h") for each in unread)
        if is_absent and (name in old.defines or not _may_be_a_library_s(survey, name)):
            finding = Finding("L3", "link", "", 0, f"undefined reference to {name}")
            found.append(placed(survey, finding, users, name))
        elif not is_sound:
            record.gap(
                "only its own Makefile can tell whether {0} links in {1}.", name, path, cell=_CELL
            )
    record.add(Concluded(_CELL, found))


def _files_matching(
    survey: Survey, pattern: str, path: str, only_beside: bool = False
) -> list[str]:
    """Search the folder of `path`, and unless `only_beside`, those of all user-space programs."""
    is_beside = only_beside or not path.startswith(FOLDERS)
    folders = [posixpath.dirname(path)] * is_beside + [*FOLDERS] * (not only_beside)
    return survey.search(["-l", "-g*.[chS]"], pattern, folders)


def _may_be_a_library_s(survey: Survey, name: str) -> bool:
    declared = rf"\b{name}\s*\(|[(*]\s*{name}[,;)]|extern.*\b{name}\b"
    return bool(survey.search(["-l"], rf"^\s*([^\s*/].*)?({declared})", ["/usr/include"]))
