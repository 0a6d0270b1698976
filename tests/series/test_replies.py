"""Replies as mailers really write them, and the series in a thread."""

from itertools import count

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from khtui.mail.bodies import read_body
from khtui.mail.headings import heading
from khtui.mail.reading import read_mails
from khtui.mail.versions import series_in, versions_in
from khtui.series.incoming.comments import comments_in

WHO = "Chief Reviewer <chief@example.org>"
TAG = f"Reviewed-by: {WHO}"
FIXES = 'Fixes: 0123456789ab ("m: add (and check) the operands")'
DIFF = "diff --git a/m.c b/m.c\n--- a/m.c\n+++ b/m.c\n@@ -1 +1 @@\n-\ta - b;\n+\ta + b;\n"
PATCH = f"The operands were subtracted, where the name says add.\n\n{FIXES}\n---\n{DIFF}"


def read(text, sender=WHO):
    [mail] = read_mails(f"From: {sender}\n\n{text}\n".encode())
    body = read_body(mail, mail.sender, lambda: PATCH)
    comments = [each.text for each in comments_in(body.lines, mail.sender.name, [], count())]
    return body.tags, comments, body.notes


@pytest.mark.parametrize(
    ("text", "tag"),
    [
        (f"\t {TAG}", TAG),
        (f"REVIEWED-BY:\xa0{WHO}.", TAG),
        (TAG.replace(" <", "\n<"), TAG),
        (TAG.replace(" Reviewer", "\n  Reviewer"), TAG),
        (TAG.replace(": ", ":\n"), TAG),
        (TAG.removesuffix(">"), TAG),
        (f"{TAG} # for m", f"{TAG} # for m"),
        (f"{TAG}\n[for m]", f"{TAG} # for m"),
        ("Acked-by: chief@example.org", "Acked-by: chief@example.org"),
        (f"Reported-and-tested-by: {WHO}", f"Reported-and-tested-by: {WHO}"),
        (FIXES.replace(" the", "\nthe"), FIXES),
        ("Closes: https://example.org/1", "Closes: https://example.org/1"),
        (
            "Acked-by: Reviewer, C. <chief@example.org>",
            'Acked-by: "Reviewer, C." <chief@example.org>',
        ),
    ],
)
def test_a_tag_may_be_wrapped_or_indented(text, tag):
    assert read(f"> +\ta + b;\n\n{text}") == ([tag], [], [])


@pytest.mark.parametrize(
    ("sender", "is_taken"),
    [
        ("chief+list@example.org", True),
        ("chief@mail.example.org", True),
        ('"Reviewer, Chief (QA)" <cr@example.org>', True),
        ("Reviewer <other@example.org>", False),
        ('"Maintainer, Chief" <other@example.org>', False),
    ],
)
def test_a_tag_from_another_address_is_always_pointed_out(sender, is_taken):
    tags, _, [note] = read(TAG, sender)
    assert tags == [TAG] * is_taken
    assert note.startswith("Taken" if is_taken else "Not taken")


@pytest.mark.parametrize("text", [f"Then add {TAG}", TAG.replace(":", ""), f"-- \nChief\n{TAG}"])
def test_what_is_nearly_a_tag_is_pointed_out(text):
    tags, _, [note] = read(text)
    assert not tags
    assert WHO in note


def test_a_condition_after_a_tag_is_a_comment():
    assert read(f"{TAG} if it builds")[:2] == ([TAG], [f"{TAG} if it builds"])


HEADERS = "From: Dev <dev@example.org>\nSent: Monday\nTo: a@example.org;\nb@example.org\n"


@pytest.mark.parametrize(
    "copied",
    [
        f"-----Original Message-----\n{HEADERS}Subject: [PATCH] m: add\nthe operands\n",
        f"{'_' * 32}\n{HEADERS}Subject: [PATCH] m: add\n",
        f"{HEADERS}Subject: [PATCH] m: add\n",
        "-----Ursprüngliche Nachricht-----\nVon: dev@example.org\nGesendet: Montag\n",
    ],
)
@pytest.mark.parametrize("mark", ["> ", ""])
def test_outlooks_inline_comments_are_told_from_its_copy(copied, mark):
    lines = [mark + line for line in PATCH.replace(" add.", "\nadd.").split("\n")]
    text = "\n".join([copied, *lines[:2], "No", *lines[2:], "This can overflow.", TAG])
    assert read(f"See below.\n\n{text}")[:2] == ([TAG], ["See below.", "No", "This can overflow."])


def test_a_rule_above_labelled_remarks_is_no_copy():
    text = "--- Summary ---\nLocking: wrong\nNaming: fine"
    assert read(text)[1] == [text]


def test_only_the_signature_itself_is_left_out():
    text = "Why?\n-- \nChief of Reviews\n\nPS: it leaks.\n> +\ta + b;\nIt overflows."
    assert read(text)[1] == ["Why?\n\nPS: it leaks.", "It overflows."]


def test_a_long_comment_says_that_it_was_cut():
    assert read("x" * 8010)[1][0].endswith("[10 more characters are in the mail]")


def test_a_sketched_diff_is_a_comment():
    assert read(f"Rather:\n{DIFF}\n{TAG}") == ([TAG], [f"Rather:\n{DIFF.strip()}"], [])


@seed(1)
@given(st.lists(st.sampled_from([TAG, "> quoted", "", "Link:", "Fixes: 0123456 (", "Acked-by:"])))
def test_no_word_or_tag_of_the_senders_is_lost(lines):
    words = [f"word{number}" for number in range(len(lines))]
    tags, comments, _ = read("\n".join(map("\n".join, zip(lines, words, strict=True))))
    assert (TAG in tags) == (TAG in lines)
    assert {*words} <= {*" ".join(tags + comments).split()}


@pytest.mark.parametrize(
    ("subject", "said"),
    [
        ("[PATCHv2 net 03/10] re: x", (False, 2, 3)),
        ("[RFC][PATCH V3 0/2] m: x", (False, 3, 0)),
        ("[PATCH 6.1 1/2] m: v2 x", (False, None, 1)),
        ("Odp: [EXT] [PATCH] m: x", (True, None, None)),
        ("[EXT] Re: [PATCH] m: x", (True, None, None)),
        ("[PATCH] m: [x] y", (False, None, None)),
        ("[PATCH] sv: x", (False, None, None)),
    ],
)
def test_a_subject_gives_the_version_and_the_place(subject, said):
    found = heading(subject)
    assert (found.is_reply, found.version, found.number) == said


def newest(*mails):
    """Each is a subject and the place of the mail that it answers. Gives the patches' places."""
    mbox = "".join(
        f"From a@example.org Thu Jan  1 00:00:00 1970\nFrom: {sender or 'dev@example.org'}\n"
        f"Subject: {subject}\nMessage-ID: <{at}>\n"
        + f"In-Reply-To: <{parent}>\n" * (parent is not None)
        + f"\n{DIFF}\n"
        for at, (subject, parent, sender) in enumerate((*mail, "")[:3] for mail in mails)
    )
    version = versions_in(read_mails(mbox.encode()))[-1]
    return [int(mail.id) for mail in version.patches], version.missing


def test_the_series_in_a_thread():
    first = [("[PATCH 0/2] m", None), ("[PATCH 2/2] b", 0), ("[PATCH 1/2] a", 0)]
    assert newest(*first, ("Re: [PATCH 1/2] a", 2), ("[PATCH] a rival", 2)) == ([2, 1], [])
    assert newest(*first, ("[PATCH 1/2] a", 2, "reviewer@example.org")) == ([2, 1], [])
    assert newest(*first, ("[PATCH RESEND 1/2] a", 2)) == ([3, 1], [])
    assert newest(*first, ("[PATCH v2 2/2] b", 1)) == ([2, 3], [])
    assert newest(*first, ("[PATCH v2 0/2] m", 0), ("[PATCH 2/2] b", 3)) == ([4], [1])
    assert newest(("[PATCH v2] a", None), ("[PATCH 1/1] b", 0)) == ([1], [])
    stray = [("[PATCH v2 0/1] m", None), ("[PATCH v2 1/1] a", 0), ("[PATCH 1/3] old", 0)]
    assert newest(*stray) == ([1], [])
    assert newest(("[PATCH] b", None), ("[PATCH] a", None)) == ([0, 1], [])
    assert newest(("[PATCH] a", None), ("[PATCH] fix a", 0, "robot@example.org")) == ([0], [])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"It is too early for\n{TAG} here.", "a sentence"),
        (f"I won't add my\n{TAG}\nbefore it builds.", "a sentence"),
        (f"{TAG} is what I would say of a patch that builds", "a sentence"),
        ("Say what it\nfixes: 0123456 looks innocent", "a sentence"),
        ("Follow the\nlink: https://example.org/1 for more", "a sentence"),
        (f"We had:\n\n    m: subtract\n\n    {TAG}\n\nonce.", "an indented block"),
        (f"@@ -1,3 +1,3 @@\n-a\n+b\n\n {TAG}", "a diff"),
        (f"Mine:\n-- >8 --\nm: multiply\n\n{FIXES}", "scissors"),
        (f"Subject: [PATCH] m: multiply\n\n{FIXES}", "a pasted patch"),
        (f"Almost-acked-by: {WHO}", "its name"),
        (f"Untested-by: {WHO}", "its name"),
        (f"With a test:\n\n{TAG}\n\nWithout one, NACK.", "a NAK"),
    ],
)
def test_what_was_not_given_is_no_tag_and_stays_in_the_comment(text, reason):
    tags, comments, [note] = read(text)
    assert (tags, comments) == ([], [text])
    assert note.startswith("Not taken")
    assert reason in note


@pytest.mark.parametrize(
    "text",
    [
        f"{TAG} for m",
        f"{TAG} (though I have read only the first half)",
        f"Add my\n{TAG}\nto the next version.",
        f"  {TAG}\n\nProvided that it builds.",
        f"{TAG}\n\nThe device sends a NACK here.",
    ],
)
def test_a_tag_that_prose_follows_is_taken_shown_and_pointed_out(text):
    tags, comments, [note] = read(text)
    assert (tags, comments) == ([TAG], [text])
    assert note.startswith("Taken, but")


@pytest.mark.parametrize(
    "text",
    [f"{TAG}\n\nThanks,\nChief", f"--8<--\n> +\ta + b;\n{TAG}", f"{DIFF}\n  {TAG}"],
)
def test_a_tag_after_a_cut_or_a_diff_or_before_thanks_needs_no_look(text):
    assert read(text)[::2] == ([TAG], [])


def test_a_tag_may_say_what_it_is_for():
    assert read(f"  Acked-for-m-by: {WHO}")[0] == [f"Acked-for-m-by: {WHO}"]


def test_flowed_text_does_not_swallow_a_tag():
    head = f"From: {WHO}\nContent-Type: text/plain; format=flowed\n\n"
    [mail] = read_mails(f"{head}It is \nfine, \n{FIXES} \n{TAG}\n".encode())
    assert mail.body == f"It is fine, \n{FIXES} \n{TAG}\n"


@pytest.mark.parametrize(
    ("text", "comments"),
    [
        ("Chief Reviewer writes:", []),
        ("dev@example.org wrote:", []),
        ("On 3 May 2021, Dev\n<dev@example.org> wrote:", []),
        ("On error it leaks.\nOn 2021-05-03, Dev wrote:", ["On error it leaks."]),
        ("Lock these 2 writes:", ["Lock these 2 writes:"]),
        ("On failure, undo what you wrote:", ["On failure, undo what you wrote:"]),
    ],
)
def test_an_attribution_names_a_participant_or_a_date(text, comments):
    assert read(f"{text}\n> +\ta + b;")[1] == comments


def test_a_remark_under_copied_headers_is_a_comment():
    assert read(f"{HEADERS}Question: why?\n\n> +\ta + b;")[1] == ["Question: why?"]


def test_a_postscript_ends_a_signature_and_a_sentence_in_one_is_pointed_out():
    assert read("-- \nChief\nP.S. It leaks\nthe ring.")[1] == ["P.S. It leaks\nthe ring."]
    assert "leaks" in read("-- \nChief\nAnd it leaks the ring too.")[2][0]


def unthreaded(*patches):
    """Each is a subject and a file. Gives the places of each series' patches."""
    mbox = "".join(
        f"From a@example.org Thu Jan  1 00:00:00 1970\nSubject: {subject}\nMessage-ID: <{at}>\n\n"
        + DIFF.replace("m.c", path)
        for at, (subject, path) in enumerate(patches)
    )
    return [[int(m.id) for m in each.patches] for each in series_in(read_mails(mbox.encode()))]


def test_only_a_related_patch_replaces_another():
    assert unthreaded(("[PATCH] a", "a"), ("[PATCH v2] a", "a")) == [[1]]
    assert unthreaded(("[PATCH] a", "a"), ("[PATCH] a", "b")) == [[0], [1]]
    assert unthreaded(("[PATCH] a", "a"), ("[PATCH v2] b", "a")) == [[0], [1]]
    one = [("[PATCH 2/2] b", "b"), ("[PATCH 1/2] a", "a")]
    other = [("[PATCH 1/2] c", "c"), ("[PATCH 2/2] d", "d")]
    assert unthreaded(*one, *other) == [[1, 0], [2, 3]]
    assert unthreaded(*one, ("[PATCH RESEND 1/2] a", "a")) == [[2, 0]]
