"""`khtui guard`. It runs in this process, as hooks need it quickly and it needs no tree."""

import argparse
import os
from pathlib import Path

from khtui import api
from khtui.cli.arguments import add_task_type_flag
from khtui.cli.common import (
    FAILED,
    confirmed,
    connect,
    respond,
)
from khtui.core.errors import KhtuiError, explain
from khtui.core.location import locate
from khtui.core.project import Project
from khtui.guards.verdicts import GuardReport
from khtui.kernel.git import Git
from khtui.mail.patches import read_patch_file, read_patches


def configure(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--base",
        default="HEAD",
        metavar="REF",
        help="guard the work tree against REF (default: HEAD)",
    )
    source.add_argument("--diff", metavar="FILE", help="guard a patch, mail or mbox; - is stdin")
    source.add_argument("--staged", action="store_true", help="guard what git is about to commit")
    source.add_argument("--waive", metavar="ID", help="let a finding through; needs --reason")
    parser.add_argument("--reason", metavar="TEXT", help="why the finding is waived")
    add_task_type_flag(parser)
    parser.epilog = "exit status: 0 pass or review, 1 reject, 2 no patch"


def run(options: argparse.Namespace) -> int:
    if options.waive:
        return _waive(options)
    if options.diff is not None:
        report = _guard_file(options)
    else:
        report = _guard_staged(options) if options.staged else _guard_work_tree(options)
    if report.verdict != "reject":
        return respond(options, report)
    hint = "If it is intended, a person can waive it: khtui guard --waive ID --reason TEXT"
    return respond(options, report, f"{report.render()}\n{hint}", FAILED)


def _guard_file(options: argparse.Namespace) -> GuardReport:
    from khtui.guards.run import Knowledge, run_guards
    from khtui.ledger import guarding

    notes: list[str] = []
    patches = read_patches(read_patch_file(options.diff), notes)
    try:
        project = Project(locate())
    except (KhtuiError, OSError) as error:
        report = run_guards(patches, options.task_type, Knowledge())
        cause = explain(error).partition(". ")[0]
        report.notes += [*notes, f"Only the diff was read, with no project rules: {cause}."]
        return report
    report = guarding.guard_patches(project, patches, options.task_type)
    report.notes += notes
    name = options.diff.encode(errors="replace").decode()
    guarding.remember(project, report, f"khtui guard --diff {name}")
    return report


def _guard_staged(options: argparse.Namespace) -> GuardReport:
    from khtui.ledger import guarding

    project, index = Project(locate()), os.environ.get("GIT_INDEX_FILE")
    env = {"GIT_INDEX_FILE": str(Path(index).absolute())} if index else {}
    report = guarding.guard_staged(project, env, options.task_type)
    guarding.remember(project, report, "staged change")
    return report


def _guard_work_tree(options: argparse.Namespace) -> GuardReport:
    from concurrent.futures import ThreadPoolExecutor

    from khtui.kernel.worktree import Worktree

    project = Project(locate())
    with ThreadPoolExecutor(1) as pool:  # the guards load while git looks at every file
        snapshot = pool.submit(project.part(Worktree).snapshot)
        from khtui.ledger import guarding

        base = project.part(Git).resolve(options.base)
    report = guarding.guard_trees(project, base, snapshot.result(), options.task_type)
    guarding.remember(project, report, "khtui guard")
    return report


def _waive(options: argparse.Namespace) -> int:
    from khtui.ledger import guarding

    if not (options.reason or "").strip():
        raise KhtuiError("A waiver needs a reason: add --reason TEXT.")
    finding, _ = guarding.recorded_finding(Project(locate()), options.waive)
    client = connect(person=confirmed(f"{finding.render()}\nWaive this?"))
    entry = client.invoke(api.guard_waive, finding=finding.id, reason=options.reason)
    return respond(options, entry, f"Waived, as ledger entry {entry.id}.")
