"""Running the guards in a repository: with its files, rules and waivers."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from khtui.core.errors import KhtuiError, Refused
from khtui.core.phrases import phrase
from khtui.core.project import Project
from khtui.core.text import decode
from khtui.guards.run import Knowledge, run_guards
from khtui.guards.verdicts import GuardFinding, GuardReport
from khtui.kernel.diffs import FileDiff, split_diff
from khtui.kernel.git import Git
from khtui.kernel.paths import language_of, tree_path
from khtui.ledger.rules import Rules
from khtui.ledger.store import Filter, Ledger

_RECENT = 20
_GLOBS = {"GIT_LITERAL_PATHSPECS": "0"}


class _Sources:
    """Files as they are in a git tree, or else in the work tree."""

    def __init__(self, git: Git, tree: str | None) -> None:
        self._git = git
        self._tree = tree

    def read(self, path: str) -> str | None:
        if self._tree:
            content = self._git.read_at(self._tree, path)
            return None if content is None else decode(content)
        try:
            file = self._git.root / tree_path(self._git.root, path)
            return decode(file.read_bytes()) if file.is_file() else None
        except (Refused, OSError):
            return None

    def defines(self, name: str, near: str) -> bool | None:
        if not (self._git.root / "Kconfig").is_file():
            return None
        folder = posixpath.dirname(near)
        places = [f":(glob){posixpath.join(folder, '*')}", "Makefile"]
        if name.startswith("CONFIG_"):
            from khtui.kernel.kconfig import entry_pattern  # few patches get this far

            symbol = name.removeprefix("CONFIG_").removesuffix("_MODULE")
            entry = re.compile(entry_pattern([symbol, f"{symbol}_MODULE"]), re.M)
            beside = self.read(posixpath.join(folder, "Kconfig")) or ""
            if entry.search(beside) or entry.search(self._kconfig_entries):
                return True
        else:
            places.append("include/linux")
        word = re.escape(name)
        pattern = rf"(define\s+|-D\s*){word}\b|^(export )?{word}\s*[:?]?=\s*[^n[:space:]]"
        return not self._git.attempt("grep", "-qE", pattern, "--", *places, env=_GLOBS).returncode

    @cached_property
    def _kconfig_entries(self) -> str:
        return decode(
            self._git.attempt("grep", "-hF", "config", "--", "*Kconfig*", env=_GLOBS).stdout
        )


def guard_patches(
    project: Project, patches: Sequence[Sequence[FileDiff]], task_type: str | None
) -> GuardReport:
    """Guard patches that were made elsewhere. Where they fit the work tree, it adds context."""
    return run_guards(patches, task_type, _knowledge(project, None))


def guard_trees(project: Project, base: str, tree: str, task_type: str | None) -> GuardReport:
    return _guard(project, base, _diff(project, ["diff-tree", base, tree], {}), task_type)


def guard_staged(project: Project, index: Mapping[str, str], task_type: str | None) -> GuardReport:
    """Guard what is staged. `index` may hold the GIT_INDEX_FILE of `git commit -a`."""
    git = project.part(Git)
    if (project.location.git_dir / "MERGE_HEAD").exists():
        return GuardReport(
            "pass", notes=[phrase("A merge brings others' commits, so it is not guarded.")]
        )
    born = not git.attempt("rev-parse", "-q", "--verify", "HEAD").returncode
    base = "HEAD" if born else git.line("mktree")
    if files := _diff(project, ["diff-index", "--cached", base], index):
        return _guard(project, base, files, task_type)
    return GuardReport("pass", notes=[phrase("Nothing is staged.")])


def _guard(
    project: Project, base: str, files: list[FileDiff], task_type: str | None
) -> GuardReport:
    flagged = _flagged_lines(project, {file.path for file in files if file.removed})
    return run_guards([files], task_type, replace(_knowledge(project, base), flagged=flagged))


def _diff(project: Project, command: list[str], env: Mapping[str, str]) -> list[FileDiff]:
    """Return git's diff, with source files as text even if a NUL byte or `-diff` hides them."""
    git, (name, *operands) = project.part(Git), command
    files = split_diff(decode(git.run(name, "-p", "-M", *operands, env=env)))
    hidden = [file for file in files if file.binary and language_of(file.path) != "text"]
    if not hidden:
        return files
    paths = {path for file in hidden for path in (file.old_path, file.new_path) if path}
    text = git.run(name, "-p", "-M", "--text", *operands, "--", *paths, env=env)
    return [file for file in files if file.path not in paths] + split_diff(decode(text))


def _knowledge(project: Project, base: str | None) -> Knowledge:
    waivers = {row[0]: row[1] for row in project.store.query("SELECT * FROM waivers")}
    return Knowledge(_Sources(project.part(Git), base), project.part(Rules).approved(), waivers)


def _flagged_lines(project: Project, paths: set[str]) -> set[tuple[str, str]]:
    """Return the lines of these files at which recent verifications had findings."""
    ledger, git = project.part(Ledger), project.part(Git)
    places: dict[tuple[str, str], set[int]] = {}
    for row in ledger.rows(Filter(kind="attempt"), _RECENT) if paths else []:
        report = ledger.entry(row.id).report if not paths.isdisjoint(row.files) else None
        for finding in report.findings if report else []:
            if finding.path in paths:
                places.setdefault((row.tree, finding.path), set()).add(finding.line)
    flagged = set()
    for (tree, path), numbers in places.items():
        lines = decode(git.read_at(tree, path) or b"").split("\n")
        flagged |= {(path, lines[n - 1].strip()) for n in numbers if 0 < n <= len(lines)}
    return flagged


def remember(project: Project, report: GuardReport, title: str) -> None:
    """Record a run with findings, once, so that they can be waived and learnt from."""
    if report.verdict == "pass":
        return
    ledger, rules = project.part(Ledger), project.part(Rules)
    if any(ledger.entry(row.id).guards == report for row in ledger.rows(Filter(kind="guard"), 1)):
        return
    with ledger.step() as (_, append):
        files = sorted({finding.path for finding in report.findings} - {""})
        append("guard", title, report.verdict, files=files, guards=report)
        rules.learn_from_rejection(report, append)


def recorded_finding(project: Project, finding_id: str) -> tuple[GuardFinding, str | None]:
    """Return a finding that the ledger holds, and the session that met it."""
    ledger = project.part(Ledger)
    for row in ledger.rows(Filter(), 2000):
        guards = ledger.entry(row.id).guards if row.kind in ("attempt", "guard") else None
        for finding in guards.findings if guards else []:
            if finding.id == finding_id:
                return finding, row.session
    raise KhtuiError("No recent guard run has a finding {0}. `khtui guard` lists them.", finding_id)
