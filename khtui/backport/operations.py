"""Operations that backport a fix to the checked-out branch, and see a conflict through."""

import os
from collections.abc import Sequence, Set
from typing import Annotated

from khtui.backport import ancestry, landing, originals
from khtui.backport.carrying import carry
from khtui.backport.model import Backport, Backported, Original
from khtui.backport.store import Backports
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.location import git_environ
from khtui.core.operations import CLIENTS, OPERATORS, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.kernel.git import Git
from khtui.kernel.history import carrier_of
from khtui.kernel.merge import merge_trees
from khtui.kernel.worktree import Worktree
from khtui.kernel.writing import Writer
from khtui.mail.reading import one_line, read_input
from khtui.series.branches import require_at_rest
from khtui.series.posting_operations import Pasted, Saved
from khtui.series.selection import require_resolved


@operation(Effect.RUNS, CLIENTS)
def backport_apply(
    call: Call,
    commits: Annotated[str, doc("A commit, or a range.")] = "",
    text: Pasted = "",
    file: Saved = "",
    upstream: Annotated[
        str, doc("A mailed patch's commit.", pattern=r"^([0-9a-f]{12,64})?\Z")
    ] = "",
    verify: bool = True,
    anyway: Annotated[bool, doc("Even if its Fixes: commit is not in the branch.")] = False,
) -> Backport:
    """Commit a fix on the checked-out branch, if it fits and builds. A conflict changes nothing."""
    git, branch, done = call.part(Git), _branch(call), list[Backported]()
    if commits and upstream:
        raise KhtuiError("--upstream is for a mailed patch. A commit is its own upstream.")
    if commits:
        fixes, notes = originals.of_commits(git, commits), list[str]()
    else:
        fixes, notes = originals.of_mail(call, read_input(text, file), upstream)
    with call.as_job("backport", fixes[0].subject) as job:
        for number, original in enumerate(fixes, 1):
            job.progress("patch {0} of {1}: {2}", number, len(fixes), original.subject)
            done.append(
                call.part(Backports).save(branch, _tried(job, original, branch, verify, anyway))
            )
            if done[-1].state == "conflict":
                break
    done[0].notes += notes
    return Backport.of(done, len(fixes) - len(done))


@operation(Effect.READS, CLIENTS)
def backport_list(
    call: Call, limit: Annotated[int, doc("How many.", ge=1)] = 20
) -> list[Backported]:
    """List what was backported to the checked-out branch, or tried there, newest first."""
    return call.part(Backports).latest(call.part(Git).branch(), limit)


@operation(Effect.WRITES, OPERATORS)
def backport_edit(call: Call) -> Backported:
    """Write what fits of the last backport into your files, for the rest to be resolved there."""
    git, branch, patch = call.part(Git), _branch(call), in_conflict(call)
    if patch.files_before:
        return patch
    now, wanted = call.part(Worktree).snapshot(), git.changes(patch.head, patch.tree)
    _require_clean(call, patch)
    patch.files_before = now
    call.part(Backports).save(branch, patch)
    call.part(Writer).write_blobs(
        {each.path: each.after for each in wanted}, f"backport {patch.subject}"
    )
    return patch


def finish(
    call: Call, note: str, verify: bool, models: Sequence[str], by_the_agent: Set[str]
) -> Backport:
    """Verify and commit the backport's files, with those that were staged or `models` edited."""
    git, branch, patch = call.part(Git), _branch(call), in_conflict(call)
    if not patch.files_before:
        raise KhtuiError("The conflict is not in your files yet: khtui backport --edit")
    head, now = git.resolve(patch.head), call.part(Worktree).snapshot()
    own = _files_of(git, patch) | by_the_agent | set(_uncommitted(call, "--cached"))
    others = {c.path: c.before for c in git.changes(patch.files_before, now) if c.path not in own}
    tree, tangled = merge_trees(git, patch.files_before, head, git.edit_tree(now, others))
    if tangled:
        raise KhtuiError("Your earlier, uncommitted work in {0} is mixed with it.", some(tangled))
    require_resolved(git, head, tree)
    if tree in (head, patch.tree):
        raise KhtuiError("Nothing is resolved yet. To give it up: khtui backport --abort")
    edited = git.changed_paths(patch.tree, tree)
    said = [one_line(note) or f"conflicts resolved in {some(edited)}"]
    if untouched := sorted({each.path for each in patch.misfits} - set(edited)):
        said.append(f"what does not fit in {some(untouched)} is not carried over there")
    result = Backported(
        id=patch.id,
        state="adapted",
        subject=patch.subject,
        original=patch.original,
        head=patch.head,
        tree=tree,
    )
    result.adaptations, result.moved = [*patch.adaptations, *said], patch.moved
    if others:
        result.notes.append(phrase("Left out, as not staged: your edits to {0}.", some(others)))
    if not verify or landing.works_there(call, result):
        landing.commit(call, result, branch, models, in_the_files=True)
        call.part(Backports).save(branch, result)
    return Backport.of([result])


@operation(Effect.WRITES, OPERATORS)
def backport_abort(call: Call) -> str:
    """Put the files of a backport's conflict back as they were. `khtui recover` keeps the edits."""
    git, branch, patch = call.part(Git), _branch(call), in_conflict(call)
    if not (before := patch.files_before):
        return phrase("Your files were not changed.")
    own, changes = _files_of(git, patch), git.changes(call.part(Worktree).snapshot(), before)
    call.part(Writer).write_blobs(
        {c.path: c.after for c in changes if c.path in own}, "backport given up"
    )
    patch.files_before = patch.session = ""
    call.part(Backports).save(branch, patch)
    others = [each.path for each in changes if each.path not in own]
    return phrase("The backport is given up.") + phrase(" Edits to {0} stay.", some(others)) * bool(
        others
    )


def _tried(call: Call, original: Original, branch: str, verify: bool, anyway: bool) -> Backported:
    git = call.part(Git)
    head = git.resolve("HEAD", "commit")
    patch = Backported(state="present", subject=original.subject, original=original, head=head)
    carried = carry(call, original, base := git.resolve(head))
    carrier = original.upstream and carrier_of(call, original.upstream, head)
    if (carried.tree == base and not carried.misfits) or (
        carrier and (carried.misfits or carried.adaptations)
    ):
        by = phrase("The branch has it already, as {0}.", carrier[:12])
        patch.notes.append(by if carrier else phrase("The branch has these changes already."))
        return patch
    if carrier:
        patch.notes.append(
            phrase("{0} brought it before, but its lines are not there now.", carrier[:12])
        )
    need = ancestry.need_for(call, original, head)
    patch.notes += [*need.notes, *carried.notes]
    patch.state = "conflict" if carried.misfits else "adapted" if carried.adaptations else "applied"
    if need.is_absent and not anyway:
        patch.state = "conflict"
        patch.notes.append(
            phrase("So the bug should not be here. To bring the fix all the same: --anyway")
        )
        return patch
    patch.tree, patch.moved = carried.tree, carried.moved
    patch.adaptations, patch.misfits = carried.adaptations, carried.misfits
    if carried.misfits:
        patch.can_resolve = True
        patch.prerequisites = ancestry.prerequisites(call, original, head, carried.misfits, [])
    else:
        _require_clean(call, patch)
        if not verify or landing.works_there(call, patch):
            landing.commit(call, patch, branch)
    return patch


def _branch(call: Call) -> str:
    git = call.part(Git)
    require_at_rest(git)
    if not git.answer("symbolic-ref", "-q", "HEAD"):
        raise KhtuiError("HEAD is detached. Make a branch for the backport: git switch -c NAME")
    return git.branch()


def in_conflict(call: Call) -> Backported:
    git = call.part(Git)
    head, tried = git.resolve("HEAD", "commit"), call.part(Backports).latest(git.branch(), 50)
    waiting = [each for each in tried if each.can_resolve and each.head == head]
    if not (
        patch := max(waiting, key=lambda each: (bool(each.files_before), each.id), default=None)
    ):
        raise KhtuiError("No backport has a conflict on this commit of {0}.", git.branch())
    return patch


def _require_clean(call: Call, patch: Backported) -> None:
    git, files = call.part(Git), sorted(_files_of(call.part(Git), patch))
    present = {path for path in files if os.path.lexists(call.project.root / path)}
    untracked = present - git.blobs_at(patch.head, files).keys()
    if dirty := sorted({*_uncommitted(call, "--", *files), *untracked}):
        raise KhtuiError("You have uncommitted work in {0}. Commit it first.", some(dirty))


def _uncommitted(call: Call, *which: str) -> list[str]:
    listing = ("diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", "HEAD", *which)
    return call.part(Git).fields(*listing, env=git_environ(call.environ), private=False)


def _files_of(git: Git, patch: Backported) -> set[str]:
    return {*git.changed_paths(patch.head, patch.tree), *(each.path for each in patch.misfits)}
