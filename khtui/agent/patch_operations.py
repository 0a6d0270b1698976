"""Operations with which the person reviews the agent's patch, hunk by hunk."""

from khtui.agent.changes.journal import AgentPatch, Journal, as_judged
from khtui.agent.records import HunkAccepted, Noted, PatchView, hunk_id
from khtui.agent.requests.screening import screened
from khtui.agent.sessions import Sessions, enter
from khtui.context.reader import clean
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import OPERATORS, PEOPLE, Effect, operation
from khtui.core.phrases import phrase
from khtui.core.text import decode
from khtui.kernel.conversion import Conversion
from khtui.kernel.diffs import FileDiff, Hunk, split_diff
from khtui.kernel.git import FileChange, Git, hunk_span
from khtui.kernel.merge import split_lines
from khtui.kernel.worktree import Worktree
from khtui.kernel.writing import ChangedMeanwhile
from khtui.ledger.standing import standing, whole_verdict
from khtui.ledger.store import Ledger
from khtui.ledger.turn_down import turned_down
from khtui.verify.report import Finding, SourceLine

_MOST_FINDINGS = 500


@operation(Effect.READS, OPERATORS)
def session_patch(call: Call, session: str, whole_tree: bool = False) -> PatchView:
    """Show the agent's patch, or with `whole_tree` every uncommitted change."""
    call, opened = enter(call, session)
    git = call.part(Git)
    journal = Journal(call, opened)
    if whole_tree:
        patch = AgentPatch(git.resolve("HEAD"), call.part(Worktree).snapshot(journal.touched()))
    elif journal.touched():
        patch = journal.patch()
    else:
        return PatchView("", "", "")
    record = standing(call.part(Ledger), *as_judged(call, opened, patch))
    verdict = whole_verdict(record) if record else None
    accepted = [record.hunk for record in opened.latest(HunkAccepted)]
    view = PatchView(*patch, decode(git.diff(*patch)), accepted, verdict)
    if record and (report := record.report):
        view.evidence = record.evidence
        view.executed, view.not_executed = report.executed, report.not_executed or []
        view.is_compiled = report.changed_lines > 0 and any(c.builds for c in report.checks)
        left = (SourceLine(each.path, each.line) for each in report.not_compiled)
        view.not_compiled, view.findings = list(left), report.findings[:_MOST_FINDINGS]
    for found in record.guards.findings if record and record.guards else ():
        fails = found.severity == "reject" and not found.waiver
        view.findings.append(
            Finding("L1", found.rule, found.path, found.line, found.message, fails)
        )
    return view


@operation(Effect.WRITES, PEOPLE)
def hunk_accept(call: Call, session: str, hunk: str) -> None:
    """Mark a hunk as reviewed. The mark goes if the hunk changes."""
    call.part(Sessions).get(session).add(HunkAccepted(hunk))


@operation(Effect.WRITES, PEOPLE)
def hunk_revert(call: Call, session: str, hunk: str, reason: str = "") -> None:
    """Take one hunk of the agent's patch back out of the tree, and tell the agent."""
    call, opened = enter(call, session)
    git = call.part(Git)
    journal = Journal(call, opened)
    patch = journal.patch()
    for file in split_diff(decode(git.diff(*patch))):
        parts: list[Hunk | None] = [*file.hunks] or [None]
        for part in parts:
            if hunk_id(file, part) == hunk:
                reversal = _on_disk(call, _reversal(git, patch, file, part))
                journal.take_back(reversal, "a hunk was reverted")
                diff = file.patch([part] if part else [])
                turned_down(call, diff, reason)
                why = f" ({reason.strip()})" if reason.strip() else ""
                call = screened(call, opened)
                hidden = any(map(call.hides, file.paths))
                shown = phrase("[in an excluded file]") if hidden else clean(call, diff)[:4000]
                note = phrase("The developer reverted this part of the change{0}:\n{1}", why, shown)
                opened.add(Noted(clean(call, note), for_model=True))
                return
    raise KhtuiError("That hunk is no longer part of the agent's patch.")


def _on_disk(call: Call, changes: list[FileChange]) -> list[FileChange]:
    """The same changes in the files' own bytes, where git converts those."""
    now = call.part(Worktree).store_files(each.path for each in changes)
    as_added, found = Conversion(call.part(Git), now), []
    for path, before, after in changes:
        if as_added(path, present := now[path]) != before:
            raise ChangedMeanwhile(path)
        found.append(FileChange(path, present, as_added.changed_to(path, present, after)))
    return found


def _reversal(git: Git, patch: AgentPatch, file: FileDiff, hunk: Hunk | None) -> list[FileChange]:
    old = git.blob_at(patch.base, file.old_path) if file.old_path else None
    new = git.blob_at(patch.tree, file.path)
    if not (hunk and old and new):
        paths = {file.path, file.old_path or file.path}
        return [
            FileChange(p, git.blob_at(patch.tree, p), git.blob_at(patch.base, p)) for p in paths
        ]
    # From the blobs, not the hunk's text, which has lost any bytes that are not UTF-8.
    old_lines, new_lines = (split_lines(git.read(blob)) for blob in (old, new))
    old_span = hunk_span(hunk.old_start, sum(line[0] in " -" for line in hunk.lines))
    new_span = hunk_span(hunk.new_start, sum(line[0] in " +" for line in hunk.lines))
    new_lines[new_span] = old_lines[old_span]
    restored = git.store(b"".join(new_lines), new.mode)
    return [FileChange(file.path, new, restored)]
