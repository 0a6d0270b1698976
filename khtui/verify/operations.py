"""Operations that verify a change."""

from typing import Annotated

from khtui.core.call import Call
from khtui.core.operations import CLIENTS, Effect, doc, operation
from khtui.kernel.git import Git
from khtui.kernel.paths import tree_path
from khtui.kernel.worktree import Worktree
from khtui.settings.guest import MAX_TRIAL_CHARACTERS
from khtui.verify.pyramid import rehearse, try_checkers
from khtui.verify.report import DEFAULT_LEVELS, DryRun, Evidence, Level
from khtui.verify.requirements import Requirement

Base = Annotated[str, doc("The commit that the work tree is compared with.")]
Paths = Annotated[
    tuple[str, ...], doc("List all findings in these files or folders, changed or not.")
]
Levels = Annotated[
    tuple[Level, ...], doc("L1 style, L2 static analysis, L3 builds, L4 boot and tests.")
]
TrialText = Annotated[
    str,
    doc(
        "A KUnit file's text, to run on the base and on the change. Its first line is "
        "`// in: PATH`, and it is compiled at the end of that source file.",
        max_length=MAX_TRIAL_CHARACTERS,
    ),
]
Sweeping = Annotated[
    bool, doc("Fail each call of the changed code in turn, and look for leaks and splats.")
]
Required = Annotated[Evidence | None, doc("The evidence without which a pass is incomplete.")]


@operation(Effect.RUNS, CLIENTS, listed=True)
def verify_plan(
    call: Call, paths: Paths = (), base: Base = "HEAD", levels: Levels = DEFAULT_LEVELS
) -> DryRun:
    """List the checks, builds and boots that verify_change would start with. Only Kconfig runs."""
    inside = [tree_path(call.project.root, path) for path in paths]
    trees = call.part(Git).resolve(base), call.part(Worktree).snapshot()
    return rehearse(call, *trees, levels, inside)


@operation(Effect.RUNS, CLIENTS)
def verify_checkers(call: Call) -> list[Requirement]:
    """Give each checker a known fault in this tree, and list which of them report it."""
    return try_checkers(call, call.part(Git).resolve("HEAD"))
