"""Adopting, drafting, rewording, reordering, fixing up and signing off."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from khtui.core.errors import KhtuiError, Refused
from khtui.demo.server import calling
from khtui.mail.messages import compose, persons_tags, with_trailers
from tests.support.agent import BUG, DONE, FIX
from tests.support.mail import as_person
from tests.support.repos import Repo


def subjects(repo):
    return repo.git("log", "--reverse", "--format=%s", "main..topic").splitlines()


def test_a_branch_is_adopted_and_each_commit_is_verified_alone(small):
    small.git("switch", "-qc", "topic")
    small.append("a.c", "int broken = ;\n")
    small.commit("a: break")
    small.replace("a.c", "= ;", "= 1;")
    small.commit("a: mend")
    status, series = small.khtui_json("series", "adopt")
    assert (status, series["upstream"]) == (1, "main")
    assert [patch["verdict"] for patch in series["patches"]] == ["fail", "pass"]
    status, exported = small.khtui_json("series", "export")
    assert (status, exported["problems"][0]) == (1, "Patch 1 is not proven: fail.")


def test_reordering_and_fixing_up_keep_the_content_and_fresh_evidence(small, do):
    do("series_reorder", order=[2, 1])
    assert subjects(small) == ["b: add a limit", "a: add a limit"]
    small.replace("b.c", "b_limit = 1", "b_limit = 2")
    small.append("c.c", "int mine;\n")
    series = do("series_fixup", patch=1, paths=["b.c"])
    assert "b_limit = 2" in small.git("show", "topic~1")
    assert small.git("status", "--porcelain") == " M c.c\n"
    assert [(p.evidence, p.verdict) for p in series.patches] == [("fresh", "pass")] * 2


@pytest.mark.parametrize("patch", [1, 2])
def test_a_fixup_with_nothing_new_says_so(small, do, patch):
    with pytest.raises(KhtuiError, match="no uncommitted change"):
        do("series_fixup", patch=patch)
    small.git("switch", "-q", "main")
    small.append("a.c", "int a_limit = 1;\n")
    with pytest.raises(KhtuiError, match="nothing to fix up: topic has that change"):
        do("series_fixup", patch=patch)


@pytest.mark.parametrize("number", [[], ["2"]])
def test_fixup_takes_paths_with_or_without_a_number_and_from_a_subfolder(small, do, number):
    small.write("sub/README", "More.\n")
    small.append("c.c", "int mine;\n")
    done = Repo(small.root / "sub").khtui("series", "fixup", *number, "README")
    assert "folding sub/README into patch 2" in done.stderr
    assert small.git("status", "--porcelain") == " M c.c\n"


def test_reword_adds_a_tag_when_a_person_says_yes(small, do):
    words = ("series", "reword", "-m", "b: cap it\n\nWhy.\n\nAcked-by: A <a@example.org>")
    assert small.khtui(*words, stdin="y\n").returncode == 2
    assert as_person(small, *words).returncode == 0
    assert "Acked-by" in small.git("log", "-1")


def test_a_conflict_or_a_broken_step_moves_nothing(small, do):
    small.replace("a.c", "a_limit = 1", "a_limit = 3")
    do("series_commit", message="a: raise the limit")
    tip = small.git("rev-parse", "topic")
    with pytest.raises(KhtuiError, match=r"would conflict in a\.c.*git rebase -i"):
        do("series_reorder", order=[3, 1, 2])
    with pytest.raises(KhtuiError, match="each of the patches 1 to 3 once"):
        do("series_reorder", order=[1, 1, 2])
    small.append("c.c", "int broken = ;\n")
    with pytest.raises(KhtuiError, match="would not pass"):
        do("series_fixup", patch=1)
    assert small.git("rev-parse", "topic") == tip
    assert small.git("status", "--porcelain") == " M c.c\n"


def test_only_a_person_signs_off(small, do):
    with pytest.raises(Refused):
        do("series_signoff")
    for tag in ("Signed-off-by", "reviewed-by"):
        with pytest.raises(Refused):
            do("series_reword", message=f"b: x\n\n{tag}: A <a@example.org>")
    assert small.khtui("series", "signoff", stdin="y\n").returncode == 2
    assert small.khtui("series", "reword", "1", "-m", "a: cap it\n\nWhy.").returncode == 0
    assert "Signed-off-by" not in small.git("log")
    for _ in range(2):
        assert as_person(small, "series", "signoff").returncode == 0
    assert small.git("log").count("Signed-off-by: khtui tests <tests@example.org>") == 2
    assert subjects(small) == ["a: cap it", "b: add a limit"]
    assert [patch.evidence for patch in do("series_list")[0].patches] == ["fresh"] * 2


def test_a_scripts_sign_off_is_kept_but_flagged_until_a_person_confirms_it(small, do, tmp_path):
    def doubts():
        return [each for each in do("series_export").problems if "No person has confirmed" in each]

    message = "c: add a limit\n\nWhy.\n\nSigned-off-by: khtui tests <tests@example.org>\n"
    (tmp_path / "message").write_text(message)
    small.append("c.c", "int c_limit;\n")
    done = small.khtui("series", "commit", "-F", str(tmp_path / "message"))
    assert (done.returncode, "A person confirms it" in done.stdout) == (0, True)
    do("series_reorder", order=[3, 1, 2])
    do("series_signoff", "person", patches=[2])
    assert len(doubts()) == 1
    do("series_signoff", "person")
    assert doubts() == []
    assert small.git("log", "-1", "--format=%B", "topic~2") == f"{message}\n"


@pytest.mark.parametrize(
    "trailers",
    [
        "Signed-off-by: J. Doe <tests@example.org>",
        "Signed-off-by: J. Doe <tests@example.org>\nSigned-off-by: B <b@example.org>",
        "Signed-off-by: C <contests@example.org>",
        "BugLink: https://example.org/1\nSigned-off-by: B <b@example.org>",
    ],
)
def test_signing_off_gives_what_git_gives(small, do, trailers):
    small.git("config", "user.name", "J. Doe")
    message = f"b: add a limit\n\nWhy.\n\n{trailers}"
    small.git("commit", "-q", "--amend", "--signoff", "-m", message)
    by_git = small.git("log", "-1", "--format=%B")
    small.git("commit", "-q", "--amend", "-m", message)
    do("series_signoff", "person")
    assert small.git("log", "-1", "--format=%B") == by_git


def test_a_lighter_run_does_not_turn_a_failed_patch_into_a_pass(small, do):
    small.append("c.c", "int broken = ;\n")
    small.commit("c: break")
    do("series_verify")
    assert do("verify_and_record", base="HEAD^", levels=["L1"]).verdict == "fail"
    patch = do("series_list")[0].patches[-1]
    assert (patch.verdict, patch.marks["L3"]) == ("fail", "fail")


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_message_is_read_however_it_was_saved(small, do, newline):
    do("series_reword", message=f"\ufeff{newline}b: cap it{newline * 2}Why. {newline}")
    assert small.git("log", "-1", "--format=%B") == "b: cap it\n\nWhy.\n\n"
    with pytest.raises(KhtuiError, match="mail headers"):
        do("series_reword", message="From: a@example.org\nSubject: b: cap it\n\nWhy.")


def test_assisted_by_is_off_unless_set(agent):
    agent.run(calling("edit_file", path="ring.c", old=BUG, new=FIX), DONE)
    assert "Assisted-by" not in agent.client.call("series_draft", str, summary="stop")
    agent.flags["series.assisted_by"] = "LLM"
    assert agent.client.call("series_draft", str, summary="stop").endswith("Assisted-by: LLM\n")


def test_a_draft_has_the_usual_prefix_and_a_fixes_tag(small, do):
    small.replace("a.c", "a_limit = 1", "a_limit = 4")
    draft = ("--draft", "--summary", "raise it.", "--why", "word " * 40, "--fixes", "auto")
    assert small.khtui("series", "commit", *draft).returncode == 0
    lines = small.git("log", "-1", "--format=%B").strip().split("\n")
    assert lines[0] == "a: raise it"
    assert 70 < max(map(len, lines)) <= 75
    assert lines[-1] == f'Fixes: {small.git("rev-parse", "topic~2")[:12]} ("a: add a limit")'


def test_trailers_go_in_order_and_sign_offs_stay_last():
    added = ["Reviewed-by: r", "Closes: c", "Assisted-by: m", "Fixes: f", "Reported-by: p"]
    lines = with_trailers("s\n\nbody\n\nSigned-off-by: a\n", added).split("\n")[4:-1]
    assert [line[-1] for line in lines] == list("fpcmra")


@given(st.lists(st.sampled_from(["Signed-off-by: a", "\n", " ", "\r", "x", "Acked-by: b"])))
def test_no_draft_starts_a_trailer_that_vouches(pieces):
    text = "".join(pieces)
    assert not persons_tags(compose("p: ", text, text, []))
