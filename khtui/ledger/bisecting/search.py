"""Choosing which commit to test, and how often. It builds nothing, and git only reads."""

import math
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.kernel.commits import is_ancestor
from khtui.kernel.git import Git
from khtui.ledger.bisecting.results import Tried
from khtui.verify.luck import passes_needed

_CHANCE = 0.005
"""How likely it may be that a bad commit passes all its runs by luck."""
_MOST_RUNS = 300
_PATIENCE = 4
"""How many times `repeats` the test is run on BAD, for each failure that is waited for."""
_NEAR_FRAMES = 3
_GOLDEN = (math.sqrt(5) - 1) / 2

Test = Callable[[str, int], Tried]
"""Runs the test on a commit until it fails: at least once, and at most so many times."""


class Search:
    def __init__(
        self,
        git: Git,
        test: Test,
        repeats: int,
        earlier: Iterable[Tried] = (),
        *,
        any_failure: bool = False,
        tell: Callable[[str], object] = str,
        keep: Callable[[list[Tried]], object] = len,
    ) -> None:
        """`keep` is given all that is known after each test, and `earlier` is that list again."""
        self._git, self._test, self._repeats = git, test, repeats
        self._any_failure, self._tell, self._keep = any_failure, tell, keep
        # What kept a commit from being tested, such as a full disk, may have been mended.
        self.tried = {each.commit: each for each in earlier if each.state != "skip"}
        """By commit, in the order of their last tests."""

    def run(self, good: str, bad: str) -> list[str]:
        """Return the commits that may be the first bad one. Only skips make it more than one."""
        if is_ancestor(self._git, bad, good):
            raise KhtuiError("BAD is GOOD, or older than it. Name the older, good commit first.")
        if not (forks := self._git.answer("merge-base", "--all", good, bad).split()):
            raise KhtuiError("GOOD and BAD have no history in common.")
        ends = list(dict.fromkeys([good, *forks]))
        self._learn_failure(bad)
        skips = 0
        while True:
            for commit in ends:  # on every turn, since more runs of one may have shown it bad
                if commit not in self.tried:
                    self._tell(phrase("bisect: checking that {0} is good", commit[:12]))
                    self._judge(commit, bad)
                self._require_good(self.tried[commit], good)
            left, goods = self._narrowed()
            if untested := [commit for commit in left if commit not in self.tried]:
                # The neighbours of a commit that does not build seldom do.
                commit = untested[int(len(untested) * (skips * _GOLDEN % 1) ** 2)]
                steps = len(untested).bit_length()
                facts = len(left), steps, commit[:12]
                self._tell(phrase("bisect: {0} commits left, about {1} steps; trying {2}", *facts))
            elif unsure := [each for each in goods if self.tried[each].runs < self._runs_needed()]:
                commit = unsure[-1]
                self._tell(phrase("bisect: the test is flaky, so trying {0} again", commit[:12]))
            else:
                return left
            skips = skips + 1 if self._judge(commit, bad).state == "skip" else 0

    def _narrowed(self) -> tuple[list[str], list[str]]:
        """Return the suspects, those that halve them best first, and the good commits."""
        bad = [each.commit for each in self.tried.values() if each.state == "bad"][-1]
        goods = [each.commit for each in self.tried.values() if each.state == "good"]
        if not (suspects := self._between(goods, bad)):
            # One that came after a bad commit only passed by luck.
            goods = [each for each in goods if not is_ancestor(self._git, bad, each)]
            suspects = self._between(goods, bad)
        return suspects, goods

    def _between(self, goods: list[str], bad: str) -> list[str]:
        listed = self._git.line("rev-list", "--bisect-all", bad, "--not", *goods, "--")
        return [row.split()[0] for row in listed.split("\n") if row]

    def _learn_failure(self, bad: str) -> None:
        """Have BAD fail `repeats` times, which shows how it fails and how often."""
        patience = self._repeats * _PATIENCE
        known = self.tried.get(bad, Tried(bad, "good"))
        while known.failures < self._repeats:
            if (spare := patience * (known.failures + 1) - known.runs) <= 0:
                break
            self._tell(phrase("bisect: checking that {0} is bad", bad[:12]))
            known = _together(known, self._test(bad, spare))
            if known.state == "skip":
                raise KhtuiError("BAD cannot be tested: {0}", known.said)
        if known.state == "good":
            raise KhtuiError(
                "BAD is not bad: the test passed all {0} runs on {1}. If its kernel lacks "
                "something, add --hold, --guest-options or --kasan. {2}",
                *(known.runs, bad[:12], known.said or phrase("Console log: {0}", known.log)),
            )
        if known != self.tried.get(bad):
            self.tried[bad] = known
            self._announce(known)

    def _judge(self, commit: str, bad: str) -> Tried:
        found = self.tried.get(commit, Tried(commit, "good"))
        while found.state == "good" and (missing := self._runs_needed() - found.runs) > 0:
            found = _together(found, self._test(commit, missing))
        if found.state == "bad" and not (self._any_failure or is_alike(found, self.tried[bad])):
            said = phrase("it fails in another way, which --any-failure counts: {0}", found.said)
            found = replace(found, state="skip", said=said)
        faults = [f for f in found.module_faults if f not in self.tried[bad].module_faults]
        if found.state == "good" and faults:  # the code with the bug may never have been reached
            found = replace(found, state="skip", said=faults[0])
        self.tried.pop(commit, None)
        self.tried[commit] = found
        self._announce(found)
        return found

    def _announce(self, found: Tried) -> None:
        self._keep(list(self.tried.values()))
        self._tell(phrase("bisect: {0}", found.render()))

    def _require_good(self, found: Tried, good: str) -> None:
        which = "GOOD" if found.commit == good else phrase("The commit where GOOD and BAD part")
        if found.state == "skip":
            raise KhtuiError("{0} cannot be called good. {1}", which, found.render())
        if found.state == "bad":
            raise KhtuiError("{0} is not good, so name an older one. {1}", which, found.render())

    def _runs_needed(self) -> int:
        """Return how many passes in a row rule out luck, by what the bad commits have shown."""
        bad = [each for each in self.tried.values() if each.state == "bad"]
        runs, failures = sum(each.runs for each in bad), sum(each.failures for each in bad)
        if self._repeats == 1 and runs == failures:
            return 1
        if count := passes_needed(failures, runs, _CHANCE, _MOST_RUNS):
            return max(count, self._repeats)
        raise KhtuiError(
            "The test failed only {0} of {1} runs, too seldom to call any commit good. Make it "
            "loop, or raise --repeats.",
            *(failures, runs),
        )


def is_alike(one: Tried, other: Tried) -> bool:
    """Whether two failures are the same bug: in one function, or else ending in the same way."""
    if one.functions and other.functions:
        pairs = ((one.functions, other.functions), (other.functions, one.functions))
        return any(first[0] in second[:_NEAR_FRAMES] for first, second in pairs)
    return not (one.functions or other.functions) and _manner(one) == _manner(other)


def _manner(failure: Tried) -> str:
    """Return the message without the output or the values that it quotes."""
    return failure.said.partition(": ")[0]


def _together(before: Tried, more: Tried) -> Tried:
    if more.state == "skip":
        return more
    telling = before if before.state == "bad" else more
    return replace(telling, runs=before.runs + more.runs, failures=before.failures + more.failures)
