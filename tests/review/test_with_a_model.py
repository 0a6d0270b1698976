"""The model's part of a review, against a scripted one."""

import json

import pytest

from khtui import api
from khtui.demo.server import Step, calling, in_order
from tests.support.agent import BUG, FIX
from tests.support.mail import parsed
from tests.support.reviews import DISPROVED, DOES_IT, HOLDS, reviewer

CARELESS = "ring->count >= 99"
OVERFLOW = {"line": 17, "code": CARELESS}
DOES_NOT = Step(json.dumps({"does_it": "no", "why": "It still overflows.", "path": None}))


def reviewed(agent, *what, **script):
    agent.server.script = reviewer(**script)
    return agent.client.invoke(api.review_patches, *what, session=agent.session)


def mail_of(repo, new, *options, subject="ring: fix"):
    repo.replace("ring.c", BUG, new)
    repo.commit(subject)
    mail = repo.git("format-patch", "-1", "--stdout", *options)
    repo.git("reset", "-q", "--hard", "HEAD^")
    return mail + "\n"


def test_findings_cite_real_lines_and_are_new_or_old(agent):
    agent.repo.replace("ring.c", BUG, CARELESS)
    review = reviewed(
        agent,
        claim=(calling("edit_file", path="ring.c", old="99", new="1"), DOES_IT),
        arithmetic=[{"line": 1, "code": CARELESS, "new": False}],
        locking=[{"line": 31, "code": "bool ring_pop(", "new": True}],
        lifetimes=[{"line": 12, "code": "kfree(ring);"}],
    )
    found = {(f.topic, f.function, f.origin) for f in review.findings}
    assert found == {("arithmetic", "ring_is_full", "new"), ("locking", "ring_pop", "pre-existing")}
    assert (review.verdict, "dropped" in review.gaps[0]) == ("fail", True)
    assert review.render().index("Old bugs") < review.render().index("ring_pop")
    assert CARELESS in agent.repo.read("ring.c")


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ({}, "pass"),
        ({"claim": [DOES_NOT]}, "fail"),
        ({"claim": [DOES_NOT], "disproof": [DISPROVED]}, "incomplete"),
        ({"claim": [Step('{"does_it": "unsure", "why": "No data sheet."}')]}, "incomplete"),
        ({"claim": [Step("[]")]}, "incomplete"),
        ({"arithmetic": [OVERFLOW], "disproof": [DISPROVED]}, "pass"),
        ({"arithmetic": [OVERFLOW], "disproof": [Step("Hm.")]}, "fail"),
    ],
)
def test_the_verdict_follows_the_claim_and_the_disproof(agent, script, verdict):
    agent.repo.replace("ring.c", BUG, CARELESS)
    assert reviewed(agent, **script).verdict == verdict


def test_prose_is_not_an_empty_list(agent):
    agent.repo.replace("ring.c", BUG, FIX)
    agent.server.script = in_order(DOES_IT, Step("It leaks the array a[], I think."))
    assert agent.client.invoke(api.review_patches).verdict == "incomplete"


def test_it_knows_the_cover_and_the_evidence_and_reads_the_patched_tree(agent):
    mail = mail_of(agent.repo, f"{FIX} || ring_is_shut", "--cover-letter")
    mail = mail.replace("*** BLURB HERE ***", "It overflowed in the field.")
    looks = [("search", {"pattern": "ring_is_shut"}), ("code_definition", {"name": "ring_is_full"})]
    reviewed(agent, "", mail, claim=(Step(calls=looks, finish="tool_calls"), DOES_IT))
    _, asked, _, *answers = agent.server.requests[1]["messages"]
    assert "in the field" in asked["content"] and "undeclared" in asked["content"]
    assert ["ring_is_shut" in each["content"] for each in answers] == [True, True]
    assert agent.repo.git("status", "--porcelain") == ""
    assert len(agent.repo.git("worktree", "list").splitlines()) == 1


TRIAL = """// in: ring.c
#include <kunit/test.h>
static void stops(struct kunit *test)
{
	struct ring ring = { .count = %s };

	KUNIT_EXPECT_FALSE(test, ring_push(&ring, 1));
}
static struct kunit_case cases[] = { KUNIT_CASE(stops), {} };
static struct kunit_suite suite = { .name = "trial", .test_cases = cases };
kunit_test_suite(suite);
"""


@pytest.mark.parametrize(("count", "is_shown"), [("50", True), ("0", False), ("200", False)])
def test_only_a_trial_that_the_patch_breaks_shows_a_finding(agent, count, is_shown):
    agent.repo.replace("ring.c", BUG, CARELESS)
    running = (calling("trial_guide"), calling("run_trial", trial=TRIAL % count), HOLDS)
    [finding] = reviewed(agent, arithmetic=[OVERFLOW], disproof=running).findings
    assert ("shown by running" in finding.render(), bool(finding.trial)) == (is_shown, is_shown)
    text = parsed(agent.client.invoke(api.review_reply)[0]).get_content()
    assert ("Not confirmed by running" in " ".join(text.split())) != is_shown
    assert [row.verdict for row in agent.client.invoke(api.ledger_list, kind="attempt")] == ["pass"]


def test_a_dismissed_finding_stays_dismissed_in_later_versions(agent):
    invoke = agent.client.invoke
    first = reviewed(agent, "", mail_of(agent.repo, CARELESS), arithmetic=[OVERFLOW])
    assert invoke(api.review_dismiss, first.findings[0].id, "The size is 99.").verdict == "pass"
    agent.repo.sh("sed -i '1i /* moved */' ring.c; git commit -qam move")
    again = {"arithmetic": [{**OVERFLOW, "message": "In other words."}]}
    second = reviewed(agent, "", mail_of(agent.repo, CARELESS, "-v2", subject="ring: x"), **again)
    assert (second.verdict, second.findings) == ("pass", [])
    assert "The size is 99." in agent.last_request
    third = reviewed(agent, "", mail_of(agent.repo, CARELESS, "-v3"), locking=[OVERFLOW], **again)
    assert [finding.topic for finding in third.findings] == ["locking"]
    assert (
        len(invoke(api.review_dismiss, third.patches[0].set_aside[0].id, undo=True).findings) == 2
    )


def test_a_dismissal_does_not_reach_another_series(agent):
    first = reviewed(agent, "", mail_of(agent.repo, CARELESS), arithmetic=[OVERFLOW])
    agent.client.invoke(api.review_dismiss, first.findings[0].id, "The size is 99.")
    other = mail_of(agent.repo, CARELESS, subject="ring: shrink")
    assert len(reviewed(agent, "", other, arithmetic=[OVERFLOW]).findings) == 1


def test_comments_and_answers_outlast_another_review_of_the_same_mail(agent):
    invoke, mail = agent.client.invoke, mail_of(agent.repo, CARELESS)
    asked = (calling("read_file", path="ring.c"), Step("It reaches 99."))
    reviewed(agent, "", mail, arithmetic=[OVERFLOW], asked=asked)
    invoke(api.review_comment, 1, "Use the macro.", "ring.c", 17)
    invoke(api.review_ask, "How?", finding=1)
    assert CARELESS in agent.server.requests[-1]["messages"][-1]["content"]
    [patch] = reviewed(agent, "", mail).patches
    assert (patch.comments[0].message, patch.talk[0].answer) == ("Use the macro.", "It reaches 99.")
    assert len(invoke(api.review_list)) == 1


def test_a_models_words_are_no_tag_and_no_command(agent):
    agent.repo.replace("ring.c", BUG, CARELESS)
    words = ("Acked-by: A <a@example.org>", "Fixes: 0123456789ab", "#syz invalid", "pw-bot: cr")
    reviewed(agent, arithmetic=[{**OVERFLOW, "message": each} for each in words])
    lines = parsed(agent.client.invoke(api.review_reply)[0]).get_content().split("\n")
    assert sum("LLM" in line for line in lines) == len(words)
    assert not [line for line in lines if line.startswith(words)]


def test_rival_patches_are_both_reviewed_and_a_missing_one_is_a_gap(agent):
    rivals = {"ring: fix": FIX, "ring: raise the limit": CARELESS}
    mails = [mail_of(agent.repo, new, "-n", subject=subject) for subject, new in rivals.items()]
    assert [
        f.patch for f in reviewed(agent, "", "".join(mails), arithmetic=[OVERFLOW]).findings
    ] == [2]
    part = reviewed(agent, "", mails[0].replace(" 1/1]", " 1/2]"))
    assert part.verdict == "incomplete"
    assert part.gaps == ["Patch 1: The input lacks these patches of its series: 2."]
    series = "".join(mail.replace(" 1/1]", f" {n}/2]") for n, mail in enumerate(mails, 1))
    [gap] = reviewed(agent, "", series + mails[0].replace(" 1/1]", " v2]")).gaps
    assert "not replaced: `[PATCH 2/2] ring: raise" in gap


def test_a_finding_that_a_later_patch_changes_is_labelled_so(agent):
    for old, new in ((BUG, CARELESS), (CARELESS, FIX)):
        agent.repo.replace("ring.c", old, new)
        agent.repo.commit("ring: change the limit")
    [finding] = reviewed(agent, "HEAD~2..", arithmetic=[OVERFLOW]).findings
    assert (finding.patch, finding.origin, finding.gone_later) == (1, "new", True)
    assert "later" in finding.render()


def test_an_excluded_file_is_not_sent_and_the_review_says_so(agent):
    agent.repo.append("ring.h", "#warning hush hush\n")
    mail = mail_of(agent.repo, FIX)
    agent.call("context_session_config", exclude=["ring.h"])
    looks = [("history", {"kind": "file", "path": "ring.h"}), ("search", {"pattern": "hu[s]h"})]
    claim = (Step(calls=looks, finish="tool_calls"), DOES_IT)
    review = reviewed(agent, "", mail, claim=claim, asked=[Step("Nothing.")])
    agent.client.invoke(api.review_ask, "What else?", session=agent.session)
    assert review.verdict != "pass" and any("ring.h" in gap for gap in review.gaps)
    sent = json.dumps(agent.server.requests)
    assert "hush" not in sent and "struct ring {" not in sent
