"""Making the report from the facts. It runs nothing, and only evidence makes a pass."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from khtui.core.phrases import phrase
from khtui.core.text import printable
from khtui.verify.change.files import ChangedFile
from khtui.verify.change.inert import is_inert
from khtui.verify.facts import (
    Accounted,
    Concluded,
    Examined,
    Executed,
    Fact,
    Gap,
    LineCount,
    Note,
    Silent,
)
from khtui.verify.findings import is_error
from khtui.verify.record import findings_in
from khtui.verify.report import (
    WORST_FIRST,
    CaseResult,
    Check,
    Finding,
    GuestOutput,
    Report,
    Reproduction,
    SourceLine,
)
from khtui.verify.steps import Cell


def judged(blank: Report, files: Mapping[str, ChangedFile], facts: Sequence[Fact]) -> Report:
    """Fill in `blank`, a report that holds only what was asked for, and give it its verdict."""
    facts = [*facts, *_implied(blank, files, facts)]
    findings: dict[Finding, Finding] = {}
    for finding in (each for fact in facts for each in findings_in(fact, files)):
        findings.setdefault(replace(finding, configuration=""), finding)
    lines = next(
        (fact for fact in reversed(facts) if isinstance(fact, LineCount)), LineCount(0, [])
    )
    booted = [fact for fact in facts if isinstance(fact, Executed)]
    ran = {line for fact in booted for line in fact.ran}
    unrun = {line for fact in booted for line in fact.lines} - ran
    tests = (fact for fact in facts if isinstance(fact, Reproduction))
    # A file's name need not be UTF-8, and JSON must be.
    report = replace(
        blank,
        checks=_checks(files, facts),
        findings=sorted(
            (replace(each, path=printable(each.path)) for each in findings.values()),
            key=lambda each: (not each.fails, each.level, each.path, each.line),
        ),
        changed_lines=lines.total,
        not_compiled=[replace(each, path=printable(each.path)) for each in lines.left],
        gaps=_once(_told(fact) for fact in facts if isinstance(fact, Gap)),
        notes=_once(fact.text for fact in facts if isinstance(fact, Note)),
        unchecked=_once(_unaccounted(blank, files, facts)),
        reproduction=max(tests, key=_weight, default=None),
        cases=[fact for fact in facts if isinstance(fact, CaseResult)],
        executed=_printable(ran),
        not_executed=_printable(unrun) if booted else None,
        outputs=[fact for fact in facts if isinstance(fact, GuestOutput)],
    )
    if any(finding.fails for finding in report.findings):
        report.verdict = "fail"
    elif report.gaps or report.not_compiled or any(c.state != "pass" for c in report.checks):
        report.verdict = "incomplete"
    else:
        report.verdict = "pass"
    return report


def _weight(test: Reproduction) -> tuple[bool, ...]:
    """Rank a test that still fails above the surest proof, and that above one that ran at all."""
    latest = test.before if test.after.state == "not_run" else test.after
    return latest.state == "fail", test.proves, not test.look, latest.state == "pass"


def is_repeatable(report: Report, facts: Iterable[Fact]) -> bool:
    """Whether running again would give the same report. A hang or a race may not come again."""
    is_sure = report.verdict == "pass" and (not report.reproduction or report.reproduction.proves)
    return (is_sure or "L4" not in report.levels) and all(
        fact.lasting for fact in facts if isinstance(fact, Gap | Note)
    )


def _implied(
    blank: Report, files: Mapping[str, ChangedFile], facts: Sequence[Fact]
) -> Iterable[Fact]:
    """Yield the gaps that follow from missing evidence, such as a file that nothing read."""
    for fact in facts:
        if isinstance(fact, Examined) and not fact.after.finished:
            if not any(each.fails for each in findings_in(fact, files)):
                yield Gap(_unfinished(fact), fact.cell)
        elif isinstance(fact, Silent):
            yield Gap(
                phrase(
                    "{0} is broken here: it said nothing of a known fault. See: khtui doctor",
                    fact.tool,
                )
            )
    if {type(fact) for fact in facts} == {Gap}:
        return  # it never got under way, and has said why
    for path in _unaccounted(blank, files, facts):
        if not (blank.paths or is_inert(files[path])):
            yield Gap(phrase("Nothing that was run reads {0}. Build it or run it yourself.", path))
    booted = any(isinstance(f, Concluded | Gap) and f.cell and f.cell.level == "L4" for f in facts)
    if "L4" in blank.levels and not booted:
        yield Gap(phrase("L4 was asked for, and no kernel was booted."))
    if not (files or booted):
        yield Gap(
            phrase("Nothing has changed, so there is nothing to verify. Name paths, or a --base.")
        )


def _unfinished(fact: Examined) -> str:
    findings = fact.after.findings
    if not (cause := next(filter(is_error, findings), findings[-1] if findings else None)):
        return phrase("it gave no sign of having read {0}.", fact.path)
    said = f"{cause.path}:{cause.line}: {cause.message}"
    if fact.before and not fact.before.finished:
        return phrase(
            "it does not get through {0}, and did not before the change either: {1}",
            fact.path,
            said,
        )
    return phrase("it does not get through {0}: {1}", fact.path, said)


def _unaccounted(
    blank: Report, files: Mapping[str, ChangedFile], facts: Sequence[Fact]
) -> list[str]:
    accounted = {path for fact in facts if isinstance(fact, Accounted) for path in fact.paths}
    return [path for path in files if path not in accounted] if "L3" in blank.levels else []


def _checks(files: Mapping[str, ChangedFile], facts: Sequence[Fact]) -> list[Check]:
    silent = {fact.tool for fact in facts if isinstance(fact, Silent)}
    checks: dict[Cell, Check] = {}
    for fact in facts:
        if isinstance(fact, Examined | Concluded | Gap) and fact.cell:
            check = _check(fact, fact.cell, findings_in(fact, files), silent)
            known = checks.setdefault(fact.cell, check)
            checks[fact.cell] = min(known, check, key=lambda c: WORST_FIRST.index(c.state))
    return sorted(checks.values(), key=lambda check: (check.level, check.configuration, check.tool))


def _check(fact: Fact, cell: Cell, findings: Sequence[Finding], silent: set[str]) -> Check:
    detail = fact.detail if isinstance(fact, Concluded) else ""
    if any(finding.fails for finding in findings):
        return Check(*cell, "fail", detail)
    if isinstance(fact, Gap):
        return Check(*cell, "not_run", printable(fact.text))
    if cell.tool in silent or (isinstance(fact, Examined) and not fact.after.finished):
        return Check(*cell, "not_run")
    return Check(*cell, "pass", detail)


def _told(gap: Gap) -> str:
    if not gap.cell:
        return gap.text
    return phrase("{0} {1} was not completed: {2}", gap.cell.level, gap.cell.tool, gap.text)


def _printable(lines: Iterable[SourceLine]) -> list[SourceLine]:
    return [replace(each, path=printable(each.path)) for each in sorted(lines)]


def _once(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(printable, texts)))
