"""Bisecting with a reproducer or a trial, in verification's private checkout."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace

from khtui.core.call import Call
from khtui.core.errors import Cancelled, KhtuiError, explain
from khtui.core.operations import OPERATORS, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.core.text import first_line, some
from khtui.kernel.arch import arch_of
from khtui.kernel.commits import read_commit
from khtui.kernel.git import Git
from khtui.kernel.history import Culprit
from khtui.kernel.outside import is_kernel
from khtui.kernel.paths import is_kernel_code, tree_path
from khtui.kernel.trials import home_of
from khtui.ledger.bisecting.answers import KIND, digests_of
from khtui.ledger.bisecting.results import Bisection, Candidate, Tried
from khtui.ledger.bisecting.search import Search
from khtui.ledger.store import Filter, Ledger
from khtui.reports.store import Reports
from khtui.settings.guest import GuestSettings
from khtui.verify.host.environment import fingerprint
from khtui.verify.host.results import Results, digest
from khtui.verify.pyramid import verify_trees
from khtui.verify.report import Outcome, Report

_MOST_GUESSED = 20
_MOST_REPEATS = 100
_NOT_HELD = "No guest kernel holds"


@operation(Effect.RUNS, OPERATORS)
def bisect_run(
    call: Call,
    good: Annotated[str, doc("A commit on which the test passes.")],
    bad: Annotated[str, doc("A later commit on which it fails.")],
    hold: Annotated[tuple[str, ...], doc("Files that each kernel must hold.")] = (),
    any_failure: Annotated[bool, doc("Count a failure that is unlike BAD's as bad.")] = False,
) -> Bisection:
    """Find the first commit on which guest.reproducer or guest.trial fails."""
    git, results, guest = call.part(Git), call.part(Results), _guest(call)
    good, bad = git.resolve(good, "commit"), git.resolve(bad, "commit")
    if not is_kernel(git, bad):
        raise KhtuiError("Bisecting boots kernels, and this is not a kernel tree. Use git bisect.")
    named = [*filter(None, [home_of(guest.trial)]), *hold]
    named = sorted({tree_path(call.project.root, path) for path in named})
    held = named or _changed_sources(git, good, bad)
    key = digest(KIND, good, bad, held, guest, any_failure, fingerprint(call, guest=True))
    with call.as_job(KIND, f"{good[:12]}..{bad[:12]}") as job:
        job.progress("bisect: each kernel holds {0}", some(held) or phrase("no chosen file"))
        if earlier := results.get(key, list[Tried]):
            job.progress("bisect: resuming after {0} commits", len(earlier))
        search = Search(
            *(git, _Test(job, guest, held, bool(named)), guest.repeats, earlier or ()),
            any_failure=any_failure,
            tell=lambda text: job.progress("{0}", text),
            keep=lambda tried: results.put(key, tried),
        )
        left = [Candidate(each, read_commit(git, each).subject) for each in search.run(good, bad)]
    found = Bisection(None, left, list(search.tried.values()))
    if len(left) == 1:
        found.first_bad = left[0].commit
        found.fixes = Culprit(left[0].commit, left[0].subject, 0, True).tag
        _record(call, guest, good, bad, found)
    return found


def _guest(call: Call) -> GuestSettings:
    guest = call.settings.guest
    if bool(guest.reproducer) == bool(guest.trial):
        raise KhtuiError("Name one test to bisect with: --reproducer FILE or --trial FILE.")
    guest = replace(guest, command="", kunit="", sweep=False, kselftests=())
    if not guest.reproducer:
        return guest
    # A copy, so that an edit half-way through cannot change the question.
    file = call.project.root / Path(guest.reproducer).expanduser()
    return replace(guest, reproducer=call.part(Reports).keep(file))


def _changed_sources(git: Git, good: str, bad: str) -> list[str]:
    """Return the C files that differ between the ends, if one small kernel could hold them."""
    paths = [each.path for each in git.changes(good, bad) if each.after]
    paths = [p for p in paths if p.endswith(".c") and is_kernel_code(p) and not arch_of(p)]
    return paths if len(paths) <= _MOST_GUESSED else []


@dataclass(frozen=True)
class _Test:
    call: Call
    guest: GuestSettings
    held: Sequence[str]
    insists: bool
    """Whether the person named the files. A pass without them then says nothing."""

    def __call__(self, commit: str, runs: int) -> Tried:
        git = self.call.part(Git)
        tree, guest = git.resolve(commit), replace(self.guest, repeats=min(runs, _MOST_REPEATS))
        paths = [path for path in self.held if self.insists or git.blob_at(tree, path)]
        try:
            report = verify_trees(self.call, tree, tree, ["L4"], paths, guest)
        except Cancelled:
            raise
        except KhtuiError as error:
            return Tried(commit, "skip", said=explain(error))
        return judgement(commit, report, self.insists)


def judgement(commit: str, report: Report, insists: bool) -> Tried:
    """Read a report on one commit. It is good only if the test passed, and nothing was missing."""
    seen = report.reproduction.before if report.reproduction else Outcome()
    failing = [each for each in report.findings if each.fails]
    faults = [each.message for each in failing if each.tool == "module"]
    found = Tried(commit, "good", seen.runs, seen.failures, log=seen.log, module_faults=faults)
    if seen.state == "fail":
        functions = [*filter(None, seen.functions)]
        return replace(found, state="bad", said=seen.symptom, functions=functions)
    obstacles = [gap for gap in report.gaps if insists or _NOT_HELD not in gap]
    if seen.state != "pass":
        obstacles = [*(each.message for each in failing), *obstacles, phrase("it did not run")]
    if obstacles:
        return Tried(commit, "skip", said=first_line(obstacles[0], 400), log=seen.log)
    found.said = phrase("Apart from the test: {0}", failing[0].message) if failing else ""
    return found


def _record(call: Call, guest: GuestSettings, good: str, bad: str, found: Bisection) -> None:
    assert found.first_bad
    facts = {"first_bad": found.first_bad, "good": good, "bad": bad}
    facts["test_hash"] = next(digests_of(call, guest))
    ledger = call.part(Ledger)
    if not any(facts.items() <= old.facts.items() for old in ledger.entries(Filter(kind=KIND))):
        facts["tried"] = "".join(f"\n  {each.render()}" for each in found.tried)
        ledger.append(KIND, found.fixes, "found", guest=guest, facts=facts)
