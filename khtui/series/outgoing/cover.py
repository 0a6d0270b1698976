"""What a cover letter says of testing and of models. All of it comes from the ledger.

It quotes nothing that the person typed, such as a task or a waiver's reason: those words were
not written for a list.
"""

from collections.abc import Iterable, Iterator, Sequence

from khtui import __version__
from khtui.core.call import Call
from khtui.core.text import decode
from khtui.kernel.git import Git
from khtui.ledger.entries import Entry
from khtui.ledger.standing import combined, entries_of, whole_verdict
from khtui.ledger.store import Filter, Ledger
from khtui.mail.messages import filled
from khtui.series.outgoing.answers import Answers
from khtui.series.rewriting import Pick
from khtui.verify.report import Check

_SHORTEST_TELLING_LINE = 8
_ENTRIES_SEARCHED = 50


def evidence_for(call: Call, pick: Pick) -> list[Entry]:
    """Entries for exactly this content on exactly this parent, newest first."""
    below = call.part(Git).resolve(pick.commit.parents[0])
    return entries_of(call.part(Ledger), below, pick.commit.tree)


def statement(
    call: Call, picks: Sequence[Pick], evidence: Sequence[list[Entry]], answered: Sequence[Answers]
) -> str:
    """The text on testing and models. Patches of which the same is true share a paragraph."""
    tested = [tuple(_testing(entries)) for entries in evidence]
    used = [tuple(_models(call, *pair)) for pair in zip(picks, evidence, strict=True)]
    return "\n\n".join(
        [
            *_grouped([tuple(each.lines) for each in answered], bullet=""),
            f"Testing, from the ledger of khtui {__version__}, each patch on its own parent:",
            *_grouped(tested),
            "Use of a model, from the same ledger:",
            *_grouped(used),
        ]
    )


def authors(call: Call, base: str, tree: str) -> list[tuple[Entry, int, int]]:
    """The agent's attempts that hold lines of this change, with how many of how many."""
    ledger, git = call.part(Ledger), call.part(Git)
    lines = _changed_lines(decode(git.diff(base, tree)))
    found: dict[str | None, tuple[Entry, int, int]] = {}
    for change in git.changes(base, tree)[:_ENTRIES_SEARCHED]:
        for row in ledger.rows(Filter(kind="attempt", path=change.path), _ENTRIES_SEARCHED):
            entry = ledger.entry(row.id) if row.session else None
            if entry and entry.known.model:
                shared = lines & _changed_lines(entry.diff)
                telling = shared == lines or any(len(s) > _SHORTEST_TELLING_LINE for s in shared)
                if telling and (row.session not in found or len(shared) > found[row.session][1]):
                    found[row.session] = (entry, len(shared), len(lines))
    return list(found.values())


def _changed_lines(diff: str) -> set[str]:
    lines = (line for line in diff.split("\n") if not line.startswith(("+++ ", "--- ")))
    return {line[0] + line[1:].strip() for line in lines if line.startswith(("+", "-"))}


def _grouped(facts: Sequence[tuple[str, ...]], bullet: str = " - ") -> Iterator[str]:
    for lines in dict.fromkeys(facts):
        numbers = [str(n) for n, each in enumerate(facts, 1) if each == lines]
        heading = f"{'Patches' if len(numbers) > 1 else 'Patch'} {', '.join(numbers)}:"
        items = [filled(bullet + line) for line in lines]
        yield "\n".join([filled(heading), *items] if len(facts) > 1 else items)


def _testing(entries: Sequence[Entry]) -> Iterator[str]:
    record = combined(entries, for_mail=True)
    report = record.report if record else None
    checks = report.checks if report else []
    # Evidence with no version of sparse is from before it had to show that it ran.
    proven = (c for c in checks if c.tool != "sparse" or (report and c.tool in report.toolchain))
    passed = [check for check in proven if check.state == "pass"]
    if not report:
        yield "Not verified in this form: the ledger has no check, build or boot of it."
    if tools := _names(c.tool for c in passed if c.level in ("L1", "L2")):
        yield f"No new errors from: {tools}."
    built = [check for check in passed if check.builds]
    yield f"Built: {_where(built)}." if built else "Not built."
    compiled = (each.report for each in entries if each.report and "L3" in each.report.levels)
    if left := next((len(each.not_compiled) for each in compiled), 0):
        yield f"Changed lines that no configuration compiled: {left}."
    yield from _booting([check for check in passed if check.level == "L4"])
    for state, label in (("fail", "FAILED"), ("not_run", "Not run")):
        if names := _names(f"{c.level} {c.tool}" for c in checks if c.state == state):
            yield f"{label}: {names}."
    if (verdict := whole_verdict(record)) in ("reject", "fail", "incomplete"):
        yield f"The verdict is not a pass: {verdict}."
    if report and report.closing:
        yield report.closing
    guards = next((entry.guards for entry in entries if entry.guards), None)
    for finding in guards.findings if guards else []:
        if finding.waiver:
            yield f"Waived by the author: {finding.message}"


def _booting(passed: Sequence[Check]) -> Iterator[str]:
    booted = [check for check in passed if check.tool == "boot"]
    yield f"Booted in QEMU: {_where(booted)}. Not run on hardware." if booted else "Not booted."
    for check in passed:
        if check.tool in ("kunit", "kselftest", "module"):
            yield f"In the guest, {check.tool}: {check.detail}."


def _models(call: Call, pick: Pick, entries: Sequence[Entry]) -> Iterator[str]:
    wrote = authors(call, pick.commit.parents[0], pick.commit.tree)
    for entry, shared, total in wrote:
        yield f"{entry.known.model} wrote {shared} of the {total} distinct changed lines."
    if not wrote:
        yield "The ledger records no code written by a model."
    ledger = call.part(Ledger)
    for row in ledger.rows(Filter(kind="drafted", text=pick.commit.subject[:200]), 1):
        yield f"{ledger.entry(row.id).known.model} drafted the commit message."
    if review := next((entry for entry in entries if entry.kind == "review"), None):
        yield f"{review.known.model} reviewed it: {review.known.outcome}."


def _where(checks: Iterable[Check]) -> str:
    return _names(check.configuration or check.tool for check in checks)


def _names(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))
