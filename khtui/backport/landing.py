"""Checking a backport on the branch, and committing it."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from khtui.backport import ancestry
from khtui.backport.model import Backported
from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.core.text import decode
from khtui.kernel.git import Git
from khtui.kernel.history import origins_named
from khtui.kernel.trials import home_of
from khtui.ledger.attached import guest_for
from khtui.ledger.attempts import judge
from khtui.ledger.entries import Entry
from khtui.ledger.standing import whole_verdict
from khtui.mail.messages import defused, filled, split_trailers
from khtui.series.branches import advance_branch, switch_branch
from khtui.series.commits import commit_as
from khtui.series.messages import assisted_by
from khtui.verify.report import DEFAULT_LEVELS, Level


def works_there(call: Call, patch: Backported) -> bool:
    """Verify it, and say whether it may be committed. If not, it is now a conflict."""
    entry = _judged(call, patch)
    patch.verdict, patch.evidence = whole_verdict(entry), entry.evidence
    tried = entry.report.reproduction if entry.report else None
    patch.checks = entry.render() if patch.verdict != "pass" else ""
    if tried and tried.proves:
        patch.notes.append(phrase("The branch was affected, and is cured. {0}", tried.render()))
    elif tried and tried.before.state == "pass":
        patch.notes.append(
            phrase("Its test passes on the branch without it: the bug may not be here.")
        )
    # What the style checkers and the guards hold against the fix, upstream has accepted.
    found = entry.report.findings if entry.report else []
    if errors := [f.message for f in found if f.fails and f.level in ("L3", "L4")]:
        patch.state, patch.can_resolve = "conflict", True
        patch.notes.append(phrase("Its lines fit, but it does not work on this branch."))
        patch.prerequisites = ancestry.prerequisites(call, patch.original, patch.head, [], errors)
    return not errors


def commit(
    call: Call,
    patch: Backported,
    branch: str,
    models: Sequence[str] = (),
    *,
    in_the_files: bool = False,
) -> None:
    git, original = call.part(Git), patch.original
    message = _message(patch, assisted_by(call, patch.head, models))
    made = commit_as(call, patch.tree, patch.head, message, original.author)
    why = f"backport {original.subject}"
    if in_the_files:
        patch.notes += advance_branch(call, branch, patch.head, made, why, supersedes=True)
    else:
        patch.notes += switch_branch(call, branch, patch.head, made, why)
    patch.commit, patch.backport = made, f"{message}\n{decode(git.diff(patch.head, patch.tree))}"
    if not original.upstream:
        patch.notes.append(
            phrase("Its message names no upstream commit, as none is known: --upstream")
        )


def _judged(call: Call, patch: Backported) -> Entry:
    git, original, guest = call.part(Git), patch.original, call.settings.guest
    base = git.resolve(patch.head)
    earlier = [(git.resolve(original.parent), original.tree)] if original.parent else []
    tests = (
        guest if guest.needs_lab or guest.reproducer else guest_for(call, base, patch.tree, earlier)
    )
    if tests and (home := home_of(tests.trial)) in patch.moved:
        tests = replace(tests, trial=tests.trial.replace(home, patch.moved[home], 1))
    levels: Sequence[Level] = (*DEFAULT_LEVELS, "L4") if tests else DEFAULT_LEVELS
    return judge(
        call,
        base,
        patch.tree,
        title=original.subject,
        task_type=None,
        levels=levels,
        guest=tests,
        even_if_rejected=True,
    )


def _message(patch: Backported, disclosure: Sequence[str]) -> str:
    """As stable-kernel-rules.rst asks: the upstream commit first, and any deviation explained."""
    original = patch.original
    text, trailers = split_trailers(original.message)
    subject, _, body = text.partition("\n\n")
    is_named = any(original.upstream.startswith(each) for each in origins_named(text))
    upstream = f"commit {original.upstream} upstream." * bool(original.upstream and not is_named)
    if patch.adaptations:
        said = re.sub(
            r"[\[\]]", "", defused("; ".join(each.rstrip(".") for each in patch.adaptations))
        )
        trailers.append(filled(f"- Backport: {said}. ]").replace("-", "[", 1))
    trailers += disclosure
    return "\n\n".join(filter(None, [subject, upstream, body, "\n".join(trailers)])) + "\n"
