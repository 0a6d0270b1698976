"""The part of a review that needs no model: each patch built and guarded on its own parent."""

from collections import Counter
from collections.abc import Iterator, Sequence

from khtui.code.parsing.parse import definitions
from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.core.text import decode
from khtui.guards.verdicts import GuardReport
from khtui.kernel.git import Git
from khtui.kernel.history import check_fixes
from khtui.kernel.outside import is_kernel
from khtui.ledger.attempts import judge
from khtui.ledger.guarding import guard_trees
from khtui.ledger.standing import whole_verdict
from khtui.mail.messages import signers
from khtui.review.model import Review, ReviewedPatch, ReviewFinding
from khtui.verify.findings import is_error, kind_of
from khtui.verify.host.quarantine import quarantined
from khtui.verify.pyramid import verify_trees
from khtui.verify.report import Report

_Kind = tuple[str, ...]


def apart(call: Call, review: Review) -> Call:
    """Return the call to build a review with. Only uncommitted work is surely one's own."""
    if not any(patch.mail or patch.author for patch in review.patches):
        return call
    return quarantined(call, [(patch.base, patch.tree) for patch in review.patches])


def check(call: Call, patch: ReviewedPatch, later: Sequence[ReviewedPatch]) -> None:
    """Note on the patch what the tools find, and which of the `later` ones mends each fault."""
    git = call.part(Git)
    entry = judge(
        call, patch.base, patch.tree, title=patch.subject, task_type=None, even_if_rejected=True
    )
    patch.checked, patch.evidence = whole_verdict(entry), entry.evidence
    found = [*_of_guards(patch, entry.guards), *_of_tools(patch, entry.report)]
    for _, finding in found:
        locate(git, patch, finding)
    patch.findings += [finding for _, finding in found]
    if entry.report and patch.checked == "incomplete":
        unbuilt = [
            phrase("Not compiled: {0}:{1}", u.path, u.line) for u in entry.report.not_compiled
        ]
        patch.gaps += entry.report.gaps or unbuilt[:5] or [phrase("Its checks are incomplete.")]
    lines = patch.message.split("\n")
    if patch.mail and is_kernel(git, patch.base) and not signers(patch.message):
        unsigned = phrase("It has no Signed-off-by line, so it cannot be applied.")
        patch.findings.append(_finding(patch, "Signed-off-by", "", 0, unsigned, True))
    for tag in check_fixes(call, patch.message, patch.head):
        if tag.verdict == "fail":  # it may well be in a tree that has not been fetched
            line = next((n for n, text in enumerate(lines, 1) if tag.tag in text), 0)
            patch.findings.append(_finding(patch, "Fixes", "", line, tag.reason, False))
    _trace_mending(call, patch, [pair for pair in found if pair[1].fails], stacked_on(patch, later))


def stacked_on(patch: ReviewedPatch, later: Sequence[ReviewedPatch]) -> list[ReviewedPatch]:
    """Those that build on it. An mbox may hold series that stand side by side."""
    stack = [patch]
    for each in later:
        stack += [each] * (each.base == stack[-1].tree)
    return stack[1:]


def locate(git: Git, patch: ReviewedPatch, finding: ReviewFinding) -> None:
    """Give a finding the text of its line, and its function."""
    tree, line = patch.base if finding.removed else patch.tree, finding.line
    content = git.read_at(tree, finding.path) if finding.path else patch.message.encode()
    if content and line:
        finding.code = "".join(decode(content).split("\n")[line - 1 : line]).strip()
        around = definitions(content, finding.path) if finding.path else []
        finding.function = next((d.name for d in around if d.start_line <= line <= d.end_line), "")


def _finding(
    patch: ReviewedPatch, tool: str, path: str, line: int, message: str, fails: bool
) -> ReviewFinding:
    return ReviewFinding(
        patch=patch.number,
        source="tool",
        topic=tool,
        path=path,
        line=line,
        message=message,
        fails=fails,
    )


def _of_guards(
    patch: ReviewedPatch, guards: GuardReport | None
) -> Iterator[tuple[_Kind, ReviewFinding]]:
    for each in guards.findings if guards else ():
        if not each.waiver:
            fails = each.severity == "reject"
            finding = _finding(
                patch, f"guard {each.rule}", each.path, each.line, each.message, fails
            )
            yield (each.rule, each.path), finding


def _of_tools(patch: ReviewedPatch, report: Report | None) -> Iterator[tuple[_Kind, ReviewFinding]]:
    # Each configuration repeats a finding.
    once = {(kind_of(each), each.line): each for each in (report.findings if report else ())}
    for (kind, line), each in once.items():
        yield kind, _finding(patch, each.tool, each.path, line, each.message, each.fails)


def _trace_mending(
    call: Call,
    patch: ReviewedPatch,
    faults: list[tuple[_Kind, ReviewFinding]],
    later: Sequence[ReviewedPatch],
) -> None:
    """Go back from the series' end: a fault is mended by the patch from which on it is gone."""
    for each in reversed(later):
        if not faults:
            return
        call.progress("is patch {0}'s fault gone after patch {1}?", patch.number, each.number)
        guards = guard_trees(call.project, patch.base, each.tree, None)
        needs_tools = any(not finding.topic.startswith("guard ") for _, finding in faults)
        report = verify_trees(call, patch.base, each.tree) if needs_tools else None
        left = Counter(kind for kind, _ in (*_of_guards(each, guards), *_of_tools(each, report)))
        faults = [(k, f) for k, f in faults if not left[k] and _would_show(report, f)]
        for _, finding in faults:
            finding.mended_by, finding.gone_later = each.number, True


def _would_show(report: Report | None, finding: ReviewFinding) -> bool:
    """Whether its tool got far enough that silence means something."""
    if not report or finding.topic.startswith("guard "):
        return True
    errors = (each for each in report.findings if each.level == "L3" and is_error(each))
    is_stopped = any(each.path == finding.path for each in errors)
    is_skipped = any(c.tool == finding.topic and c.state == "not_run" for c in report.checks)
    unseen = any(each.path == finding.path for each in report.not_compiled)
    return not (is_stopped or is_skipped or unseen or (report.gaps and not report.checks))
