"""A verification's checks and findings as lines, for the verify and ledger panes."""

from collections.abc import Sequence

from khtui.tui.i18n import _, translated
from khtui.tui.jumps import OpenLine
from khtui.tui.widgets.lines import Line, Span, text_lines, verdict_span
from khtui.tui.words import LEVEL_NAMES, padded, state_word
from khtui.verify.report import Check, Finding, Report, Reproduction

_SHOWN = 500
# Worst first: a cell shows the worst state of its tools.
_ROLES = {"fail": "bad", "running": "accent", "queued": "muted", "not_run": "warn", "pass": "good"}
_CELL = 9
_OUTPUT_LINES = 200


def check_table(checks: Sequence[Check]) -> list[Line]:
    """Return a table with levels across and configurations down."""
    if not checks:
        return []
    levels = sorted({check.level for check in checks})
    lines = [
        Line(
            ("".join(padded(f"{level} {LEVEL_NAMES[level]}", _CELL) for level in levels), "heading")
        )
    ]
    for configuration in dict.fromkeys(check.configuration for check in checks):
        row = [check for check in checks if check.configuration == configuration]
        cells = [_cell([check for check in row if check.level == level]) for level in levels]
        tools = ", ".join(dict.fromkeys(check.tool for check in row))
        lines.append(Line(*cells, configuration and configuration + "  ", (tools, "muted")))
    return lines


def report_lines(report: Report) -> list[Line]:
    """Return a report as lines. One about the tree carries the OpenLine that shows it."""
    compiled = max(0, report.changed_lines - len(report.not_compiled))
    summary = _(" · {compiled} of {changed} changed C lines compiled").format(
        compiled=compiled, changed=report.changed_lines
    )
    verdict = verdict_span(report.verdict, evidence=report.evidence)
    lines = [Line(verdict, summary if report.changed_lines else "")]
    lines += text_lines(report.closing) if report.closing else []
    lines += _reproduction_lines(report.reproduction) if report.reproduction else []
    lines += [*check_table(report.checks), Line(), *finding_lines(report.findings)]
    for unrun in (report.not_executed or [])[:_SHOWN]:
        where = (f"{unrun.path}:{unrun.line}", "accent")
        lines.append(
            Line((_("not executed "), "warn"), where, data=OpenLine(unrun.path, unrun.line))
        )
    for missed in report.not_compiled[:_SHOWN]:
        where = (f"{missed.path}:{missed.line} ", "accent")
        place = OpenLine(missed.path, missed.line)
        lines.append(Line((_("not compiled "), "warn"), where, missed.reason, data=place))
    if max(len(report.findings), len(report.not_compiled), len(report.not_executed or [])) > _SHOWN:
        lines.append(Line((_("There are more: khtui verify --json lists all."), "muted")))
    for gap in report.gaps:
        lines += text_lines(gap, "warn")
    for output in report.outputs:
        heading, *rows = output.render(_OUTPUT_LINES)
        lines += [Line((heading, "heading")), *map(Line, rows)]
    for path in report.unchecked[:_SHOWN]:
        lines.append(Line((_("not read by any check "), "muted"), (path, "accent")))
    for note in report.notes:
        lines += text_lines(note, "muted")
    for tool, said in sorted(report.toolchain.items()):
        lines.append(Line((f"{tool}: " + said, "muted")))
    if not report.sandboxed:
        lines.append(Line((_("This ran without the sandbox."), "warn")))
    return lines


def _reproduction_lines(tried: Reproduction) -> list[Line]:
    outcome, *remarks = tried.rows()
    role = "good" if tried.proves else "bad" if tried.after.state == "fail" else "warn"
    return [*text_lines(outcome, role), *(line for each in remarks for line in text_lines(each))]


def finding_lines(findings: Sequence[Finding]) -> list[Line]:
    lines = []
    for found in sorted(findings, key=lambda found: not found.fails)[:_SHOWN]:
        place = OpenLine(found.path, found.line) if found.path else None
        label = (f"{found.level} {found.tool} ", "bad" if found.fails else "warn")
        first, _newline, rest = translated(found.message).partition("\n")
        where = (f"{found.path}:{found.line} " if found.path else "", "accent")
        lines += [Line(label, where, first, data=place), *(text_lines(rest) if rest else [])]
    return lines


def _cell(checks: Sequence[Check]) -> Span:
    states = {check.state for check in checks}
    worst = next((state for state in _ROLES if state in states), "·")
    return state_word(worst.replace("_", " "), _CELL), _ROLES.get(worst, "muted")
