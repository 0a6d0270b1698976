"""This feature's part of `khtui --self-test`."""

from khtui.core.call import Call
from khtui.core.selfcheck import expect
from khtui.kernel.git import Git
from khtui.ledger.bisecting.results import Tried
from khtui.ledger.bisecting.search import Search

_AUTHOR = ("-c", "user.name=khtui", "-c", "user.email=khtui@example.org")


def check(call: Call) -> None:
    """a bisection finds the first bad commit, past one that does not build"""
    git = call.part(Git)
    commits = [git.resolve("HEAD", "commit")]
    for _ in range(8):
        child = ("commit-tree", "-m", "step", "-p", commits[-1], "HEAD^{tree}")
        commits.append(git.line(*_AUTHOR, *child))

    def test(commit: str, runs: int) -> Tried:
        if commit in commits[6:]:
            return Tried(commit, "bad", 1, 1)
        return Tried(commit, "skip" if commit == commits[4] else "good", runs)

    found = Search(git, test, 1).run(commits[0], commits[-1])
    expect(found == [commits[6]], "another commit was blamed")
