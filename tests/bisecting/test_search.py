"""The search, on real git histories. A function plays the kernel."""

import random
import re
import subprocess

import pytest

from khtui.core.errors import Cancelled, KhtuiError
from khtui.kernel.git import Git
from khtui.ledger.bisecting.results import Tried
from khtui.ledger.bisecting.search import Search, is_alike


class History:
    def __init__(self, repo, git, parents):
        """`parents` lists the earlier commits' numbers for each commit after the first."""
        self.repo, self.git, self.asked = repo, git, []
        stream = ""
        for number, own in enumerate([[], *parents]):
            stream += f"commit refs/heads/c{number}\nmark :{number + 1}\n"
            stream += f"committer A <a@example.org> {10**9 + number} +0000\ndata 0\n"
            stream += "".join(f"{'merge' if n else 'from'} :{p + 1}\n" for n, p in enumerate(own))
        command = ["git", "fast-import", "--quiet"]
        subprocess.run(command, input=stream.encode(), cwd=repo.root, check=True)
        self.ids = repo.git("rev-parse", *(f"c{n}" for n in range(len(parents) + 1))).split()

    def holding(self, culprit):
        listing = ("for-each-ref", "--format=%(objectname)", "--contains", culprit)
        return set(self.repo.git(*listing).split())

    def test(self, culprit, skipped=(), fails=lambda: True):
        bad = self.holding(culprit)

        def run(commit, runs):
            self.asked.append(commit)
            if commit in skipped:
                return Tried(commit, "skip", said="it does not build")
            for number in range(1, runs + 1):
                if commit in bad and fails():
                    return Tried(commit, "bad", number, 1, "WARNING", ["probe"])
            return Tried(commit, "good", runs)

        return run

    def search(self, test, good=0, bad=-1, **options):
        return Search(self.git, test, 3, **options).run(self.ids[good], self.ids[bad])


@pytest.fixture
def history(make_repo, call_in):
    repo = make_repo({"a": ""})
    return lambda parents: History(repo, call_in(repo).part(Git), parents)


@pytest.fixture
def line(history):
    return history([[n] for n in range(32)])


def tangled(chance, size):
    parents, tips = [], [0]
    for number in range(1, size):
        own = [chance.choice(tips)]
        if len(tips) > 1 and chance.random() < 0.3:
            own = chance.sample(tips, 2)
        if len(own) > 1 or chance.random() < 0.7:
            tips = [tip for tip in tips if tip not in own]
        parents.append(own)
        tips.append(number)
    return [*parents, tips]


def by_git(past, bad, skipped):
    said = past.repo.git("bisect", "start", "--no-checkout", past.ids[-1], past.ids[0])
    while "first" not in said:
        commit = past.repo.git("rev-parse", "BISECT_HEAD").strip()
        word = "skip" if commit in skipped else "bad" if commit in bad else "good"
        said = past.repo.sh(f"LC_ALL=C git bisect {word} || true")
    return set(re.findall(r"(?m)^[0-9a-f]{40}", said))


@pytest.mark.parametrize("seed", range(20))
def test_it_agrees_with_git_bisect_on_merges_and_skips(history, seed):
    chance = random.Random(seed)
    past = history(tangled(chance, chance.randint(3, 40)))
    culprit = chance.choice(past.ids[1:])
    skipped = {each for each in past.ids[1:-1] if chance.random() < seed % 3 * 0.2}
    # git goes first, since a bisection of the person's own must not sway the search.
    expected = by_git(past, past.holding(culprit), skipped)
    refs = past.repo.git("for-each-ref")
    found = past.search(past.test(culprit, skipped))
    assert culprit in expected.intersection(found)
    # Which skipped commits are cleared on the way depends on the order, which git draws by lot.
    assert expected.symmetric_difference(found) <= skipped.union(
        past.holding(culprit) if culprit in skipped else ()
    )
    assert len(set(found) - skipped) == 1
    assert past.repo.git("for-each-ref") == refs


def test_each_step_halves_what_is_left_and_says_so(line):
    told = []
    assert line.search(line.test(line.ids[11]), tell=told.append) == [line.ids[11]]
    assert len(set(line.asked)) == 2 + 5
    assert re.findall(r"about (\d) steps", "".join(told)) == list("54321")


@pytest.mark.parametrize("rate", [0.7, 0.4])
def test_luck_does_not_call_a_commit_good(line, rate):
    chance = random.Random(1)
    for culprit in line.ids[1::4]:
        assert line.search(line.test(culprit, fails=lambda: chance.random() < rate)) == [culprit]


def test_a_commit_is_tried_again_once_the_test_turns_out_to_be_flaky(line):
    # BAD fails at once. 16 passes by luck, and then 24 shows how flaky the test is.
    luck = iter([True] * 3 + [False] * 6 + [False] * 5 + [True])
    test = line.test(line.ids[5], fails=lambda: next(luck, True))
    states = []
    assert line.search(test, tell=states.append) == [line.ids[5]]
    assert f"{line.ids[16][:12]} is good" in "".join(states)


def test_it_resumes_without_repeating_a_commit(line):
    test, kept = line.test(line.ids[11]), []

    def interrupted(commit, runs):
        if len(kept) == 4:
            raise Cancelled("stop")
        return test(commit, runs)

    with pytest.raises(Cancelled):
        line.search(interrupted, keep=kept.append)
    before, line.asked = set(line.asked), []
    assert line.search(test, earlier=kept[-1]) == [line.ids[11]]
    assert len(line.asked) == 3
    assert before.isdisjoint(line.asked)


def test_another_failure_is_skipped_unless_any_counts(line):
    test = line.test(line.ids[20])

    def with_older_bug(commit, runs):
        is_other = commit in line.ids[10:20]
        return Tried(commit, "bad", 1, 1, "Oops", ["remove"]) if is_other else test(commit, runs)

    assert set(line.search(with_older_bug)) == set(line.ids[10:21])
    assert line.search(with_older_bug, any_failure=True) == [line.ids[10]]


def test_a_pass_beside_a_module_that_does_not_load_is_not_good(line):
    test = line.test(line.ids[15])

    def unloadable(commit, runs):
        if commit == line.ids[16]:
            return Tried(commit, "good", runs, module_faults=["loading module a failed"])
        return test(commit, runs)

    assert line.search(unloadable) == [line.ids[15]]


@pytest.mark.parametrize(
    ("culprit", "ends", "skipped", "said"),
    [
        (3, (5, 9), [], "GOOD is not good"),
        (20, (5, 9), [], "BAD is not bad"),
        (7, (9, 5), [], "older"),
        (7, (5, 5), [], "older"),
        (7, (5, 9), [5], "GOOD cannot be called good.*does not build"),
        (7, (5, 9), [9], "BAD cannot be tested: it does not build"),
    ],
)
def test_the_ends_are_checked_first(line, culprit, ends, skipped, said):
    with pytest.raises(KhtuiError, match=said):
        line.search(line.test(line.ids[culprit], [line.ids[n] for n in skipped]), *ends)


def test_a_bug_older_than_the_fork_is_not_blamed_on_the_branch(history):
    past = history([[0], [1], [1], [3]])
    test = past.test(past.ids[1])

    def mended_on_good(commit, runs):
        return Tried(commit, "good", runs) if commit == past.ids[2] else test(commit, runs)

    with pytest.raises(KhtuiError, match="where GOOD and BAD part is not good"):
        past.search(mended_on_good, good=2)


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        (("KASAN", ["a", "b"]), ("Oops", ["helper", "a", "b"]), True),
        (("WARNING", ["a", "do_one_initcall"]), ("WARNING", ["b", "do_one_initcall"]), False),
        (("failed with status 1: 17", []), ("failed with status 1: 18", []), True),
        (("failed with status 1", []), ("failed with status 2", []), False),
        (("hung", []), ("hung", ["a"]), False),
    ],
)
def test_which_failures_are_one_bug(one, other, alike):
    assert is_alike(Tried("", "bad", 1, 1, *one), Tried("", "bad", 1, 1, *other)) == alike
