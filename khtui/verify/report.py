"""What a verification found. Clients import this, so it imports nothing heavy."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from khtui.core.events import Event
from khtui.core.phrases import joined, phrase, still_phrased
from khtui.kernel.paths import C_SUFFIXES

Level = Literal["L1", "L2", "L3", "L4"]
Verdict = Literal["pass", "fail", "incomplete"]
Evidence = Literal["built", "ran", "proved"]
Side = Literal["base", "change"]
DEFAULT_LEVELS: tuple[Level, ...] = ("L1", "L2", "L3")
WORST_FIRST = ("fail", "not_run", "pass")
_BUILDING = ("gcc", "clang", "cc", "headers", "dtc", "rustc", "kbuild", "make")
_ROW_WIDTH = 400
_OUTPUT_LINES = 80
_BEFORE = {
    "fail": phrase("failed before"),
    "pass": phrase("passed before too"),
    "not_run": phrase("not run before"),
}
_AFTER = {
    "fail": phrase("fails after"),
    "pass": phrase("passes after"),
    "not_run": phrase("not run after"),
}


class Finding(msgspec.Struct, frozen=True):
    level: Level
    tool: str
    path: str
    line: int
    message: str
    fails: bool = True
    """Whether it fails the change, or is only listed, as a checkpatch warning is."""
    configuration: str = ""

    def render(self) -> str:
        where = f" [{self.configuration}]" if self.configuration else ""
        place = f"{self.path}:{self.line}" if self.line else self.path
        return phrase("{0} {1} {2}: {3}{4}", self.level, self.tool, place, self.message, where)


class Check(msgspec.Struct):
    """One tool under one configuration: a cell of the levels-by-configurations table."""

    level: Level
    tool: str
    configuration: str
    state: Literal["queued", "running", "pass", "fail", "not_run"]
    detail: str = ""

    @property
    def builds(self) -> bool:
        """Whether its pass shows that some of the change compiles."""
        return self.level == "L3" and self.tool in _BUILDING


class UncompiledLine(msgspec.Struct, frozen=True):
    path: str
    line: int
    reason: str = ""


class SourceLine(msgspec.Struct, frozen=True, order=True):
    path: str
    line: int


class GuestOutput(msgspec.Struct):
    """What a command, reproducer or trial printed in one kernel, with the kernel's messages."""

    title: str
    side: Side
    ending: str
    lines: list[str]
    log: str
    """The whole console."""

    def render(self, limit: int) -> list[str]:
        """Return a heading, and at most `limit` lines: the first ones and the last."""
        lines, half = self.lines, limit // 2
        if len(lines) > limit:
            left_out = phrase("({0} more lines are in {1})", len(lines) - 2 * half, self.log)
            lines = [*lines[:half], left_out, *lines[-half:]]
        where = phrase("on the base") if self.side == "base" else phrase("in this tree")
        heading = phrase("Output of {0} {1} ({2}):", self.title, where, self.ending)
        return [heading, *("  | " + still_phrased(line, line[:_ROW_WIDTH]) for line in lines)]


class CaseResult(msgspec.Struct, frozen=True, array_like=True):
    name: str
    state: Literal["pass", "fail", "skip", "old"]
    """How the case ended. `old` is a failure that the base has too."""


class Outcome(msgspec.Struct):
    """How a reproducer, trial or sweep fared on one kernel."""

    state: Literal["pass", "fail", "not_run"] = "not_run"
    symptom: str = ""
    functions: list[str] = []
    log: str = ""
    runs: int = 1
    failures: int = 0


class Reproduction(msgspec.Struct):
    """One test, on the base and on the change."""

    name: str
    before: Outcome
    after: Outcome
    kind: Literal["reproducer", "trial", "sweep"] = "reproducer"
    doubt: str = ""
    """Why its failing before and passing after says nothing of the change."""
    look: str = ""
    """Why a person has to look before it counts: the change may only avoid the failing code."""
    unneeded: list[str] = []
    """The hunks that it passes without, each as a path and its lines."""

    @property
    def proves(self) -> bool:
        return (self.before.state, self.after.state) == ("fail", "pass") and not self.doubt

    def render(self) -> str:
        before, after = self.before, self.after
        text = phrase("{0}: {1}, {2}", self.name, _BEFORE[before.state], _AFTER[after.state])
        if any(0 < side.failures < side.runs for side in (before, after)):
            counts = (before.failures, before.runs, after.failures, after.runs)
            text += phrase(" (flaky: {0} of {1} runs failed before, {2} of {3} after)", *counts)
        text += phrase(", but {0}", self.doubt) * bool(self.doubt)
        return text if self.proves else phrase("{0}, so it proves no fix", text)

    def rows(self) -> list[str]:
        rows = [self.render()]
        rows += [phrase("on the base: {0}", self.before.symptom)] * bool(self.before.symptom)
        return rows + [phrase("it does not need the hunk at {0}", hunk) for hunk in self.unneeded]


class Report(msgspec.Struct, kw_only=True):
    verdict: Verdict
    base: str
    tree: str
    levels: list[Level]
    findings: list[Finding] = []
    changed_lines: int = 0
    not_compiled: list[UncompiledLine] = []
    checks: list[Check] = []
    gaps: list[str] = []
    """Why the verdict cannot be a pass, each with what to install or set."""
    notes: list[str] = []
    toolchain: dict[str, str] = {}
    sandboxed: bool = True
    job: str = ""
    """The job whose log holds the tools' output."""
    seconds: float = 0
    paths: list[str] = []
    """The paths whose findings are all listed, when that was asked for in place of new ones."""
    unchecked: list[str] = []
    """Changed files that no compiler or analyser reads."""
    remembered: bool = False
    """Whether an earlier run on the same content gave this report."""
    reproduction: Reproduction | None = None
    cases: list[CaseResult] = []
    """KUnit's cases, in the order in which they ended."""
    executed: list[SourceLine] = []
    not_executed: list[SourceLine] | None = None
    """The changed lines that hold a statement, which no guest ran. None if none was booted."""
    outputs: list[GuestOutput] = []
    evidence: Evidence | None = None
    """What a pass rests on, once L1 to L3 have all passed for this content."""
    closing: str = ""
    """What was shown, in a sentence or two. The ledger's record of the content gives these two."""

    def render(self, limit: int = 20) -> str:
        """Return the report as text: at most `limit` rows of each kind, then the verdict."""
        unrun = _rows_by_file((each.path, each.line, "") for each in self.not_executed or [])
        uncompiled = _rows_by_file((u.path, u.line, ": " + u.reason) for u in self.not_compiled)
        failing = [f.render() for f in self.findings if f.fails]
        listed = [f.render() for f in self.findings if not f.fails]
        sections = (
            (phrase("Checks:"), self._check_rows()),
            (phrase("Tools:"), [joined(": ", each) for each in sorted(self.toolchain.items())]),
            (phrase("Before and after:"), self.reproduction.rows() if self.reproduction else []),
            (phrase("Notes:"), self.notes),
            (phrase("Not checked by any compiler or analyser:"), self.unchecked),
            (phrase("Listed, but not failing:"), listed),
            (phrase("Not compiled:"), uncompiled),
            (phrase("Not executed:"), unrun),
            (phrase("Incomplete:"), self.gaps),
            (phrase("Findings:") if self.paths else phrase("New findings:"), failing),
        )
        lines = [line for each in self.outputs for line in each.render(max(limit, _OUTPUT_LINES))]
        for title, rows in sections:
            if rows:
                lines += [title, *("  " + still_phrased(r, r[:_ROW_WIDTH]) for r in rows[:limit])]
            if len(rows) > limit:
                lines.append(
                    phrase("  and {0} more (khtui verify --json lists all)", len(rows) - limit)
                )
        verdict = phrase("verdict: {0}{1}", phrase(self.verdict), self._summary(len(failing)))
        return joined("\n", [*lines, joined(" ", filter(None, [verdict, self.closing]))])

    def _summary(self, failing: int) -> str:
        levels = " ".join(sorted({check.level for check in self.checks}))
        facts = [levels or phrase("nothing was run")]
        if failing:
            facts.append(phrase("{0} failing", failing))
        if self.changed_lines and {"L2", "L3"} & set(self.levels):
            left = sum(each.path.endswith(C_SUFFIXES) for each in self.not_compiled)
            compiled = self.changed_lines - left
            facts.append(
                phrase("{0} of {1} changed C lines compiled", compiled, self.changed_lines)
            )
        if total := len(self.executed) + len(self.not_executed or []):
            facts.append(phrase("{0} of {1} with a statement executed", len(self.executed), total))
        if not self.sandboxed:
            facts.append(phrase("run without the sandbox"))
        return phrase(" ({0})", joined("; ", facts))

    def _check_rows(self) -> list[str]:
        rows: dict[tuple[str, str, str], list[str]] = {}
        for check in self.checks:
            rows.setdefault((check.level, check.tool, check.state), []).append(check.configuration)
        return [
            phrase("{0} {1}: {2}", level, tool, phrase(state.replace("_", " ")))
            + (phrase(" ({0})", joined(", ", names)) if any(names) else "")
            for (level, tool, state), names in rows.items()
        ]


def _rows_by_file(places: Iterable[tuple[str, int, str]]) -> list[str]:
    """Return a row for each path and remark, with its lines as ranges."""
    groups: dict[tuple[str, str], list[int]] = {}
    for path, line, remark in places:
        groups.setdefault((path, remark), []).append(line)
    return [f"{path}:{_ranges(lines)}" + remark for (path, remark), lines in groups.items()]


def _ranges(lines: list[int]) -> str:
    numbers = set(lines)
    starts = sorted(line for line in numbers if line - 1 not in numbers)
    ends = sorted(line for line in numbers if line + 1 not in numbers)
    spans = [f"{a}-{b}" if a != b else str(a) for a, b in zip(starts, ends, strict=True)]
    return ",".join(spans[:8]) + (",…" if len(spans) > 8 else "")


class VerificationChanged(Event, tag="verification"):
    """A running verification's checks and findings so far; `report` is set once it has ended."""

    job: str
    checks: list[Check]
    report: Report | None = None
    findings: list[Finding] = []  # noqa: RUF012


class SavesChecked(Event, tag="saves"):
    state: str
    """The verdict on the work tree's change, "running" or "not_run"; empty with no change."""


class DryRun(msgspec.Struct):
    steps: list[str]
    gaps: list[str]

    def render(self) -> str:
        rows = [f"{number:3}. {step}" for number, step in enumerate(self.steps, 1)]
        rows += [f"incomplete: {gap}" for gap in self.gaps]
        return "\n".join([*rows, "Nothing was built. Findings and symbol tables may add steps."])
