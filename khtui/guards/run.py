"""Running every guard over a patch, or a series of them."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

import msgspec

from khtui.core.phrases import phrase
from khtui.guards import (
    build,
    comments,
    deletion,
    disabled,
    hiding,
    suppression,
    weakened,
    whitespace,
)
from khtui.guards.change import Change, File, guarded_as, spaced, tokens_of
from khtui.guards.names import Names
from khtui.guards.tree import UnchangedTree, widened
from khtui.guards.verdicts import GuardFinding, GuardReport, Rule
from khtui.kernel.diffs import FileDiff
from khtui.kernel.paths import is_under


@dataclass(frozen=True)
class Knowledge:
    """What a repository adds to the diff. The guards work without any of it."""

    tree: UnchangedTree | None = None
    rules: Sequence[Rule] = ()
    waivers: Mapping[str, str] = field(default_factory=dict)
    flagged: Set[tuple[str, str]] = frozenset()
    """The path and the text of each line that a tool has had a finding on."""


def run_guards(
    patches: Sequence[Sequence[FileDiff]], task_type: str | None, known: Knowledge
) -> GuardReport:
    """Judge each patch of a series by itself, and report on them together."""
    found: dict[str, GuardFinding] = {}
    symbols: set[str] = set()
    for diffs in patches:
        change = Change([_file(diff, known.tree) for diff in diffs], task_type)
        symbols |= build.kconfig_symbols(change)
        findings = list(_findings(change, Names(change, known.tree, symbols), known))
        rejected = {finding.path for finding in findings if finding.severity == "reject"}
        for finding in findings:
            # Beside a rejection, "much was deleted" only repeats it.
            if (finding.rule, finding.severity) == ("G1", "review") and finding.path in rejected:
                continue
            waiver = known.waivers.get(finding.id, "")
            found.setdefault(finding.id, msgspec.structs.replace(finding, waiver=waiver))
    ordered = sorted(found.values(), key=lambda f: (f.severity != "reject", f.path, f.line, f.id))
    standing = [finding.severity for finding in ordered if not finding.waiver]
    return GuardReport(standing[0] if standing else "pass", ordered)


def _file(diff: FileDiff, tree: UnchangedTree | None) -> File:
    if tree and diff.old_path and diff.new_path and guarded_as(diff.path) == "c":
        return File(diff, widened(diff, tree.read(diff.old_path)))
    return File(diff, diff.hunks)


def _findings(change: Change, names: Names, known: Knowledge) -> Iterator[GuardFinding]:
    try:
        yield from disabled.check(change, names)  # first: it marks the dead code
    except RecursionError:
        message = phrase("the code nests too deeply to tell what can run")
        yield change.in_language("c", "other_c")[0].flag("G5", "review", None, message)
    yield from deletion.check(change, known.flagged)
    yield from comments.check(change)
    yield from suppression.check(change)
    yield from hiding.check(change)
    yield from whitespace.check(change)
    yield from build.check(change, names)
    yield from weakened.check(change, names)
    for rule in known.rules:
        yield from _broken(rule, change)


def _broken(rule: Rule, change: Change) -> Iterator[GuardFinding]:
    """Yield a finding for each file in which the patch does what a project's rule forbids."""
    wanted = spaced(tokens_of(rule.code))
    for file in change.files:
        if not is_under(file.path, rule.scope):
            continue
        added, removed = (
            [line for line in lines if wanted in line.text] for lines in (file.added, file.removed)
        )
        if rule.forbids == "changing":
            offending = added + removed if rule.code else file.added + file.removed
        else:
            more, fewer = (added, removed) if rule.forbids == "adding" else (removed, added)
            offending = more if len(more) > len(fewer) else []
        if offending:
            yield file.flag(f"R{rule.id}", rule.severity, offending[0], "{0}", rule.sentence)
