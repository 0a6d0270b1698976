"""What the IDE's first screen says of the work tree."""

from khtui.agent.work_state import Overview
from khtui.core.call import Call
from khtui.core.operations import OPERATORS, Effect, operation
from khtui.kernel.commits import read_commit
from khtui.kernel.git import Git
from khtui.kernel.kbuild_syntax import version_of
from khtui.kernel.outside import is_kernel, module_folder
from khtui.kernel.worktree import Worktree
from khtui.ledger.standing import first_failure, standing, whole_verdict
from khtui.ledger.store import Ledger

_MOST_FILES = 200


@operation(Effect.READS, OPERATORS)
def work_overview(call: Call) -> Overview:
    """Say which kernel this is, where its branch stands, and what is uncommitted."""
    git = call.part(Git)
    if not git.answer("rev-parse", "-q", "--verify", "HEAD"):
        return Overview(str(call.project.root), "other")
    found = Overview(str(call.project.root), "other", subject=read_commit(git, "HEAD").subject)
    if is_kernel(git, "HEAD"):
        found.kind, found.version = "kernel", version_of(git.read_at("HEAD", "Makefile"))
    elif module_folder(git, "HEAD") is not None:
        found.kind = "module"
    if upstream := git.answer("rev-parse", "--abbrev-ref", "@{upstream}"):
        counts = git.line("rev-list", "--count", "--left-right", "HEAD...@{upstream}").split()
        found.upstream, found.ahead, found.behind = upstream, int(counts[0]), int(counts[1])
    base, tree = call.part(Worktree).change_since()
    changed = git.changed_paths(base, tree)
    found.changed, found.changed_count = changed[:_MOST_FILES], len(changed)
    if changed and (record := standing(call.part(Ledger), base, tree)):
        found.verdict, found.evidence = whole_verdict(record), record.evidence
        found.finding = first_failure(record)
    return found
