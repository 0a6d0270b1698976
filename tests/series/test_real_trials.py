"""A real trial follows its patch through khtui's rewriting and through git's."""

from pathlib import Path

import pytest

from khtui.core.errors import KhtuiError
from khtui.demo.story import TRIAL
from tests.support.agent import BUG, FIX


def test_it_runs_again_after_a_fixup_a_rebase_and_a_cherry_pick(project, open_workspace):
    workspace = open_workspace(project)

    def do(operation, **arguments):
        return workspace.call(operation, arguments)

    def outcome(series):
        return [(patch.verdict, patch.rests_on) for patch in series.patches]

    project.git("branch", "stable")
    do("series_new", name="fix", switch=True)
    project.replace("ring.c", BUG, FIX)
    do("verify_and_record", trial=TRIAL)
    assert do("series_commit", message="ring: fix it").attempt.evidence == "proved"

    project.replace("ring.c", FIX, f"{FIX} - 1")
    with pytest.raises(KhtuiError, match="are 7 and 8"):
        do("series_fixup")
    project.replace("ring.c", f"{FIX} - 1", "ring->count >= RING_SIZE")
    assert outcome(do("series_fixup")) == [("pass", "proved")]

    project.git("switch", "-q", "main")
    project.append("ring.c", "/* moved on */\n")
    project.commit("ring: move on")
    project.git("rebase", "-q", "main", "fix")
    assert outcome(do("series_verify")) == [("pass", "proved")]
    letter = " ".join(Path(do("series_export").files[0]).read_text().split())
    assert "Tested: built, and run as a program." in letter
    do("series_finish")

    project.git("switch", "-q", "stable")
    project.replace("ring.h", "RING_SIZE 8", "RING_SIZE 4")
    project.commit("ring: be small")
    do("series_new", name="backport", switch=True)
    project.git("cherry-pick", "-x", "fix")
    assert outcome(do("series_verify")) == [("fail", None)]  # the trial counts on eight bytes
