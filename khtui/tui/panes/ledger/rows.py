"""The ledger pane's lines. Each carries the rule, series, patch or entry that it shows."""

import time
from collections.abc import Container, Iterator, Mapping, Sequence

from khtui.guards.verdicts import GuardFinding, Rule
from khtui.ledger.entries import Entry, Listed, Mark
from khtui.series.model import MARK_SYMBOLS, Patch, Series
from khtui.tui.i18n import _, ngettext, translated
from khtui.tui.jumps import OpenLine
from khtui.tui.widgets.evidence import report_lines
from khtui.tui.widgets.lines import Line, Span, text_lines, verdict_span
from khtui.tui.words import LEVEL_NAMES, padded, state_word
from khtui.verify.report import Level

OLDER = "older"
_MARK_ROLES = {"pass": "good", "fail": "bad", "not_run": "warn"}
_KINDS = {
    "queued": _("queued: "),
    "guard": _("guards: "),
    "turned_down": _("turned down: "),
    "review": _("a model's review: "),
    "reproducer": _("reproducer: "),
    "bisect": _("bisected: "),
    "look": _("a person looked: "),
    "detachment": _("trial detached: "),
}
_VERDICT, _LEVEL_WIDTH = 12, 6
_INDENT = " " * 6
_SHAPING = (
    ("v", _("verify")),
    ("e", _("message")),
    ("%", _("arrange")),
    ("^", _("split")),
    ("w", "▸" + _("attempts")),
    ("E", _("export")),
    ("S", _("all steps")),
)
# These are in the menu of steps, so each is the menu's key and then its own.
OF_A_SERIES = (
    ("S C", _("queue")),
    ("S u", _("fix up")),
    ("S s", _("sign off")),
    ("S i", _("replies")),
)
TO_START = (
    ("S C", _("queue")),
    ("S R", _("bug report")),
    ("S V", _("review")),
    ("S B", _("backport")),
)


def rule_lines(rules: Sequence[Rule]) -> Iterator[Line]:
    shown = [rule for rule in rules if rule.state != "dismissed"]
    if shown:
        yield Line((_("Project rules"), "heading"))
    for rule in shown:
        state = (state_word(rule.state, _VERDICT), "warn" if rule.state == "proposed" else "good")
        yield Line((f"R{rule.id}".rjust(5) + " ", "muted"), state, rule.sentence, data=rule)
    if shown:
        yield Line()


def series_lines(
    series: Series, filed: Mapping[str, Sequence[Listed]], unfolded: Container[str]
) -> Iterator[Line]:
    held = ngettext("holds {count} file", "holds {count} files", len(series.files))
    facts = [
        _("on {branch}").format(branch=series.upstream[:40]),
        held.format(count=len(series.files)),
    ]
    if series.checked_out:
        facts.append(_("checked out"))
    yield Line((series.name, "heading"), (f"  {' · '.join(facts)}", "muted"), data=series)
    if series.cover:
        title = series.cover.title or _("not written")
        yield Line((f"    0 {_('cover letter: ')}", "muted"), title, data=series)
    if series.problem:
        yield Line((f"  {translated(series.problem)}", "bad"), data=series)
    if drift := series.drift:
        moved = ngettext("moved by {count} commit", "moved by {count} commits", drift.commits)
        text = _("  Its base has {moved}: r rebases and verifies again")
        yield Line((text.format(moved=moved.format(count=drift.commits)), "warn"), data=series)
        for path in drift.overlap[:5]:
            yield Line((_("  Both change {path}").format(path=path), "warn"), data=series)
    if series.patches:
        yield _columns(_("patch"))
    for number, patch in enumerate(series.patches, 1):
        place = (f"{number}/{len(series.patches)}".rjust(5) + " ", "muted")
        marks, own = _marks(patch.marks, stale=patch.evidence == "stale"), filed[patch.commit]
        is_open = patch.subject in unfolded
        fold = (f"{'▾' if is_open else '▸'}{len(own)} " if own else "", "muted")
        yield Line(place, _evidence(patch), *marks, fold, patch.subject, data=patch)
        if patch.finding:
            yield Line(_INDENT, (patch.finding, "bad"), data=patch)
        yield from (line for row in own if is_open for line in _entry_lines(row, "└ "))
    yield from (key_line(_SHAPING, series), key_line(OF_A_SERIES, series), Line())


def key_line(steps: Sequence[tuple[str, str]], data: object = None) -> Line:
    spans = (s for key, label in steps for s in ((f"  {key} ", "accent"), (label, "muted")))
    return Line(*spans, data=data)


def filed_under_patches(every: Sequence[Series], rows: Sequence[Listed]) -> dict[str, list[Listed]]:
    """Each patch's entries, by its commit: those on its content or its subject, and the attempts
    that led up to them in their sessions. Those of no series are under ""."""
    patches = [(series, patch) for series in every for patch in series.patches]
    filed: dict[str, list[Listed]] = {"": [], **{patch.commit: [] for _series, patch in patches}}
    by_tree = {patch.tree: patch.commit for _series, patch in patches}
    by_title: dict[tuple[str | None, str], str] = {
        (name, patch.subject): patch.commit for each, patch in patches for name in (each.name, None)
    }
    last = {series.name: patch.commit for series, patch in patches}
    led_to: dict[str | None, str] = {}
    for row in rows:  # newest first
        # The subject comes first: after a reorder, the last tree is another patch's.
        if home := by_title.get((row.series or None, row.title)):
            by_tree |= {row.tree: home} if row.tree else {}
        home = home or by_tree.get(row.tree)
        home = home or led_to.get(row.session) or last.get(row.series or "", "")
        if home and row.tree:
            by_tree.setdefault(row.tree, home)
        if home and row.session:
            led_to[row.session] = home
        filed[home].append(row)
    return filed


def entry_lines(rows: Sequence[Listed], text: str, more: bool, alone: bool) -> Iterator[Line]:
    title = _("entries, newest first") if alone else _("other entries, newest first")
    if rows or alone or more:
        yield _columns(_("entries with {text!r}").format(text=text) if text else title)
    for row in rows:
        yield from _entry_lines(row)
    if more:
        yield Line((_("      Enter shows older entries"), "accent"), data=OLDER)
    elif alone and not rows:
        empty = _("Nothing matches.") if text else _("Each verified attempt lands here.")
        yield Line((f"      {empty}", "muted"))


def _columns(title: str) -> Line:
    names = "".join(padded(name, _LEVEL_WIDTH) for name in LEVEL_NAMES.values())
    return Line((f"{'#':>5} {padded(_('verdict'), _VERDICT)}{names}{title}", "muted"))


def _entry_lines(row: Listed, branch: str = "") -> Iterator[Line]:
    kind = (branch + _KINDS.get(row.kind, ""), "muted")
    verdict = verdict_span(row.verdict, _VERDICT, row.evidence)
    if row.kind not in ("attempt", "guard", "queued"):
        verdict = (verdict[0], "muted")
    yield Line((f"{row.id:>5} ", "muted"), verdict, *_marks(row.marks), kind, row.title, data=row)
    if row.finding:
        yield Line(_INDENT, (row.finding, "muted"), data=row)


def evidence_lines(entry: Entry) -> list[Line]:
    """Return an entry as lines. One about the tree carries the OpenLine that shows it."""
    found = entry.guards.findings if entry.guards else []
    lines = [finding_line(f, OpenLine(f.path, f.line) if f.path else None) for f in found]
    if entry.guards and not lines:
        lines.append(Line((_("The guards found nothing."), "good")))
    lines += [Line(), *report_lines(entry.report)] if entry.report else []
    if entry.guest and entry.guest.trial:
        lines += [Line(), Line((_("The trial"), "heading")), *text_lines(entry.guest.trial)]
    facts = {
        _("time"): time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry.time)),
        _("session"): entry.session,
        _("series"): entry.series,
        _("task type"): entry.task_type,
        _("files"): ", ".join(entry.files[:50]),
        _("tree"): entry.tree,
        **entry.facts,
        **(entry.report.toolchain if entry.report else {}),
    }
    lines += [Line()] if lines else []
    for name, value in facts.items():
        lines += text_lines(f"{name}: {translated(value)}", "muted") if value else []
    return lines


def finding_line(finding: GuardFinding, data: object) -> Line:
    state = "waived" if finding.waiver else finding.severity
    label = (f"{finding.rule} {state_word(state)} ", "bad" if state == "reject" else "warn")
    where = (f"{finding.path}:{finding.line} " if finding.path else "", "accent")
    reason = (f" ({finding.waiver})" if finding.waiver else "", "muted")
    return Line(label, where, finding.message, reason, data=data)


def _evidence(patch: Patch) -> Span:
    if patch.evidence == "fresh":
        return verdict_span(patch.verdict, _VERDICT, patch.rests_on)
    return padded(_("stale") if patch.evidence == "stale" else _("unverified"), _VERDICT), "warn"


def _marks(marks: dict[Level, Mark], stale: bool = False) -> Iterator[Span]:
    for level in LEVEL_NAMES:
        mark = marks.get(level)
        role = _MARK_ROLES[mark] if mark and not stale else "muted"
        yield (MARK_SYMBOLS[mark] if mark else "·" if marks else "").ljust(_LEVEL_WIDTH), role
