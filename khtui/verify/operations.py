"""Operations that verify a change."""

from typing import Annotated

from khtui.core.call import Call
from khtui.core.operations import CLIENTS, Effect, doc, operation
from khtui.kernel.git import Git
from khtui.kernel.paths import tree_path
from khtui.kernel.worktree import Worktree
from khtui.verify.host import cache
from khtui.verify.pyramid import verify_trees
from khtui.verify.recipients import recipients
from khtui.verify.report import DEFAULT_LEVELS, CacheUsage, Level, Recipients, Report

Base = Annotated[str, doc("The commit that the work tree is compared with.")]


@operation(Effect.RUNS, CLIENTS)
def verify_change(
    call: Call,
    paths: Annotated[
        tuple[str, ...], doc("List all findings in these files or folders, changed or not.")
    ] = (),
    base: Base = "HEAD",
    levels: Annotated[
        tuple[Level, ...], doc("L1 style, L2 static analysis, L3 builds, L4 boot and tests.")
    ] = DEFAULT_LEVELS,
) -> Report:
    """Check the work tree's change with the kernel's own tools, and report what is new."""
    inside = [tree_path(call.project.root, path) for path in paths]
    base_tree = call.part(Git).resolve(base)
    return verify_trees(call, base_tree, call.part(Worktree).snapshot(), levels, inside)


@operation(Effect.RUNS)
def get_maintainer(
    call: Call,
    paths: Annotated[tuple[str, ...], doc("Files or folders; by default the change.")] = (),
    base: Base = "HEAD",
) -> Recipients:
    """List the maintainers and mailing lists for the change, from scripts/get_maintainer.pl."""
    inside = [tree_path(call.project.root, path) for path in paths]
    return recipients(call, call.part(Git).resolve(base), call.part(Worktree).snapshot(), inside)


@operation(Effect.READS, CLIENTS)
def cache_usage(call: Call) -> CacheUsage:
    """Show the size of verification's checkout, object trees and compiler cache."""
    return cache.usage(call)


@operation(Effect.WRITES, CLIENTS)
def cache_clear(call: Call) -> CacheUsage:
    """Remove verification's checkout, object trees, compiler cache and remembered results."""
    return cache.clear(call)
