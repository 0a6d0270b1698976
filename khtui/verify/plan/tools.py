"""Changed tools and selftests, built by their own Makefiles."""

import posixpath
from dataclasses import replace

from khtui.core.phrases import phrase
from khtui.kernel.paths import folders_above, is_makefile
from khtui.kernel.paths import language_of as language_by_name
from khtui.verify.change.coverage import Coverage
from khtui.verify.change.inert import is_inert
from khtui.verify.change.survey import Survey
from khtui.verify.checkers.scripts import language_of
from khtui.verify.facts import Accounted, Examined
from khtui.verify.findings import is_error
from khtui.verify.guest.kselftests import FOLDER as SELFTESTS
from khtui.verify.plan import assignments, make_marks
from khtui.verify.plan.making import compared
from khtui.verify.record import Record, findings_in
from khtui.verify.steps import Cell, MakeProject, Plan

_MOST_PROJECTS = 8


def build_them(survey: Survey, record: Record, coverage: Coverage) -> Plan[set[str]]:
    """Returns the changed files that such a build has settled. The rest are compiled alone."""
    projects: dict[str, list[str]] = {}
    for path, file in survey.files.items():
        if not is_inert(file) and (folder := project_of(survey, path)):
            is_a_script = file.is_edited and language_of(file)
            if not is_a_script or _may_be_run_by_make(survey, path, folder):
                projects.setdefault(folder, []).append(path)
    settled = set[str]()
    for folder, paths in list(projects.items())[:_MOST_PROJECTS]:
        with record.attempt(cell := Cell("L3", "make", folder)):
            step = MakeProject(cell, survey.tree, folder, paths, coverage.probes())
            made, examined = yield from compared(survey, step, folder)
            was_broken = examined.before and not examined.before.finished
            if made.reading.finished or not was_broken or _has_new_error(survey, examined):
                record.add(examined)
                coverage.strike(made.reading.seen)
                gone = (path for path in paths if not survey.files[path].after)
                settled |= {*made.opened, *gone} if made.reading.finished else {*paths}
                if made.reading.finished:
                    yield from _reach_its_lines(survey, record, step)
            else:
                cause = next(filter(is_error, made.reading.findings)).message
                record.note(
                    phrase(
                        "The Makefile of {0} fails here without the change too: {1}", folder, cause
                    )
                )
    record.add(Accounted(sorted(settled)))
    return settled


def _may_be_run_by_make(survey: Survey, script: str, folder: str) -> bool:
    """As a generator is. A selftest's Makefile names its scripts only to install them."""
    options, name = ["-lwF", "-g{Makefile*,Build,*.mk}"], posixpath.basename(script)
    return not folder.startswith(SELFTESTS) and bool(survey.search(options, name, [folder]))


def _reach_its_lines(survey: Survey, record: Record, step: MakeProject) -> Plan[None]:
    # In a new Makefile, rules such as `clean` and what they use are no part of a build.
    files = (survey.files[path] for path in step.watched if language_by_name(path) == "make")
    for file in (each for each in files if each.before):
        text, wanted = make_marks.marked(file)
        changed = assignments.changed(file)
        if wanted and is_makefile(file.path):
            tree = survey.with_files(survey.tree, {file.path: text})
            made = yield from replace(step, tree=tree, probes=None, is_dry=True)
            if left := wanted.keys() - made.reading.seen.as_code:
                record.gap(
                    "No build came to {0}:{1}. Run what uses it yourself.", file.path, min(left)
                )
                continue
            changed = [each for each in changed if not each.statement.is_marked_at_its_use]
        idle = yield from assignments.without_effect(survey, file, changed, step)
        if idle and step.folder.startswith(SELFTESTS):
            survey.require("rsync")  # only `make install` uses the lists of scripts and data
        assignments.admit(record, file.path, idle)


def _has_new_error(survey: Survey, examined: Examined) -> bool:
    """Only in a changed file: what else a broken build reaches differs from run to run."""
    found = findings_in(examined, survey.files)
    return any(f.fails and is_error(f) and f.line and _is_edited(survey, f.path) for f in found)


def _is_edited(survey: Survey, path: str) -> bool:
    return path in survey.files and survey.files[path].is_edited


def project_of(survey: Survey, path: str) -> str:
    for folder in folders_above(path):
        if folder.startswith("tools/") and folder != SELFTESTS:
            makefile = survey.text(f"{folder}/Makefile")
            if makefile and ("lib.mk" in makefile or not folder.startswith(SELFTESTS)):
                return folder
    return ""
