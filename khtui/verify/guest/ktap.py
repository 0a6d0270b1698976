"""Reading KUnit's results, which are KTAP nested by indentation, from the kernel's messages."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from khtui.kernel.tool_messages import KUNIT_FAILURE

_PLAN_FOLLOWS = re.compile(r"K?TAP version \d+")
SUBTEST = re.compile(r"( *)# Subtest: (.*)")
_RESULT = re.compile(r"( *)(ok|not ok) \d+(?: -)? ?(.*?)( # SKIP\b.*)?")
_FAILURE = re.compile(rf" *# .*?: {KUNIT_FAILURE}(?:\.{{0,2}}/)*(\S+):(\d+)")
_REMARK = re.compile(r" *# .*?: (.*(?:fault|timed out|failed|internal error).*)")
_DETAIL_LINES = 4

State = Literal["pass", "fail", "skip"]


@dataclass
class Expectation:
    """A KUnit expectation that failed. A case that crashed has one without a place."""

    path: str = ""
    line: int = 0
    detail: list[str] = field(default_factory=list)


@dataclass
class Case:
    suite: str
    name: str
    parameter: str
    state: State
    failed: list[Expectation]

    @property
    def title(self) -> str:
        return ".".join(filter(None, (self.suite, self.name)))

    @property
    def full_title(self) -> str:
        return f"{self.title} [{self.parameter}]" if self.parameter else self.title


def read_cases(messages: Iterable[str]) -> list[Case]:
    """Return the innermost results. A suite counts only if it says more than its cases do."""
    cases: list[Case] = []
    nest: list[tuple[str, int]] = []  # each open subtest, and the number of cases before it
    failed: list[Expectation] = []
    in_kunit = False  # a suite that cannot start has a result, and opens no subtest
    for line in messages:
        if found := SUBTEST.fullmatch(line):
            # Its results are indented like this line, and its own result one level less.
            nest[max(len(found[1]) // 4 - 1, 0) :] = [(found[2], len(cases))]
        elif _PLAN_FOLLOWS.fullmatch(line):
            in_kunit = True
        elif (found := _RESULT.fullmatch(line)) and (nest or in_kunit):
            depth = len(found[1]) // 4
            state: State = "fail" if found[2] != "ok" else "skip" if found[4] else "pass"
            inner = cases[nest[depth][1] :] if depth < len(nest) else []
            del nest[depth:]
            if not inner or (state == "fail" and all(case.state != "fail" for case in inner)):
                suite, name, parameter, *_ = *(name for name, _ in nest), found[3], "", ""
                reasons = (failed or [Expectation()]) if state == "fail" else []
                cases.append(Case(suite, name, parameter, state, reasons))
            failed = []
        else:
            _note_reason(failed, line)
    return cases


def _note_reason(failed: list[Expectation], line: str) -> None:
    if found := _FAILURE.match(line):
        failed.append(Expectation(found[1], int(found[2])))
    elif found := _REMARK.match(line):
        failed.append(Expectation(detail=[found[1]]))
    elif failed and line.startswith("    ") and not line.lstrip().startswith("#"):
        failed[-1].detail = [*failed[-1].detail, line.strip()][:_DETAIL_LINES]
