"""A stand-in for the guest, for tests of what is done with its results. L1 to L3 are real."""

from msgspec.structs import replace

from khtui.kernel.diffs import split_diff
from khtui.kernel.git import Git
from khtui.kernel.trials import home_of
from khtui.verify.pyramid import verify_trees
from khtui.verify.report import (
    DEFAULT_LEVELS,
    Check,
    Finding,
    GuestOutput,
    Outcome,
    Reproduction,
    SourceLine,
)

TRIAL = "// in: a.c\n#include <kunit/test.h>\n\nstatic void it_is_cured(struct kunit *test)\n{\n}\n"
CURE = "int a_cured = 1;\n"


class Lab:
    """A trial passes where its file says `cured = 1`. A line that says `rare` never runs."""

    def __init__(self, monkeypatch) -> None:
        self.runs: list[tuple[str, str, str, bool]] = []
        self.tried: dict[str, object] = {}
        """Fields that each Reproduction gets."""
        for module in ("attempts", "operations"):
            monkeypatch.setattr(f"khtui.ledger.{module}.verify_trees", self._verify)

    def _verify(self, call, base, tree, levels=DEFAULT_LEVELS, paths=(), guest=None, title=""):
        report = verify_trees(call, base, tree, [each for each in levels if each != "L4"], paths)
        if "L4" not in levels or report.verdict != "pass":
            return report
        git, guest = call.part(Git), guest or call.settings.guest
        self.runs.append((base, tree, guest.trial, guest.sweep))
        added = {
            SourceLine(file.path, new): "rare" not in text
            for file in split_diff(git.diff(base, tree).decode())
            for hunk in file.hunks
            for _, new, text in hunk.numbered()
            if text[0] == "+"
        }
        report = replace(
            report,
            levels=[*report.levels, "L4"],
            checks=[*report.checks, Check("L4", "boot", "x86_64", "pass")],
            executed=[line for line, ran in added.items() if ran],
            not_executed=[line for line, ran in added.items() if not ran],
        )
        if not guest.trial:
            return report
        texts = (git.read_at(side, home_of(guest.trial)) for side in (base, tree))
        before, after = (Outcome("pass" if b"cured = 1" in text else "fail") for text in texts)
        report.reproduction = replace(
            Reproduction("the trial", before, after, "trial"), **self.tried
        )
        report.outputs = [
            GuestOutput(
                "the trial", side, outcome.state, [f"[b]{side} says {outcome.state}"], "log"
            )
            for side, outcome in (("base", before), ("change", after))
        ]
        if after.state == "fail":
            failure = Finding("L4", "trial", "a.c", 1, "it_is_cured fails")
            report.verdict, report.findings = "fail", [failure]
        return report
