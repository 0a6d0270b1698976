"""Export, the replies, and the next version."""

import shlex
from itertools import count
from pathlib import Path

import pytest

from khtui.core.errors import KhtuiError, Refused
from khtui.series.incoming.comments import comments_in
from tests.support.mail import REVIEWER, as_person, dry_run_recipients, parsed, reply_to, through_b4

TAG = f"Reviewed-by: {REVIEWER}"
COMMENT = "Hi,\n\nOn Monday, you wrote:\n> +int a_limit = 1;\n\nToo löw.\n\nThanks,\nRëviewer\n"


def imported(do, folder, *mails):
    (folder / "in.mbox").write_bytes(b"".join(mails))
    return do("series_import", file=str(folder / "in.mbox"))


def test_git_am_b4_and_send_email_take_the_export(small, do, tmp_path):
    for setting in ("format.signOff", "diff.noprefix", "format.attach"):
        small.git("config", setting, "true")
    small.git("config", "format.to", "stranger@example.org")
    people = {"to": [REVIEWER], "cc": ['"List, The" <list@example.org>']}
    exported = do("series_export", title="Lïmits\nBcc: x@example.org", tree="net", **people)
    cover = parsed(exported.files[0])
    assert cover["Subject"] == "[PATCH net 0/2] Lïmits Bcc: x@example.org"
    assert (cover["To"], cover["Bcc"]) == (REVIEWER, None)
    assert f"base-commit: {small.git('rev-parse', 'main')}" in cover.get_content()
    for said in ("Built: ", "Not booted.", "No reproducer was run.", "no code written by a model"):
        assert said in cover.get_content()
    assert "Signed-off-by" not in Path(exported.files[1]).read_text()
    assert dry_run_recipients(small, exported.files) == {"reviewer@example.org", "list@example.org"}
    for mails in (exported.files[1:], [through_b4(small, exported.files, tmp_path)]):
        small.git("switch", "-q", "--detach", "main")
        small.git("am", "-q", *mails)
        assert small.git("diff", "topic") == ""


def test_a_commit_changed_behind_khtuis_back_is_not_called_built(small, do):
    small.append("b.c", "int more;\n")
    small.git("commit", "-qa", "--amend", "-m", 'b: more\n\nFixes: 0123456789ab ("nothing")')
    exported = do("series_export")
    second = parsed(exported.files[0]).get_content().split("Patch 2:")[2]
    assert "Not verified in this form" in second
    assert "Built" not in second
    assert exported.verdict == "fail"
    assert any("no such commit" in problem for problem in exported.problems)


def test_an_edited_cover_letter_is_never_overwritten(do):
    cover = Path(do("series_export").files[0])
    assert do("series_export").version == 1
    cover.write_text("my words")
    with pytest.raises(KhtuiError, match="was edited"):
        do("series_export")
    assert cover.read_text() == "my words"


@pytest.mark.parametrize(
    ("cte", "charset", "newline"),
    [
        ("base64", "utf-8", b"\n"),
        ("quoted-printable", "utf-8", b"\r\n"),
        ("8bit", "latin-1", b"\n"),
    ],
)
def test_a_comment_is_tied_to_its_hunk(small, do, tmp_path, cte, charset, newline):
    mail = reply_to(do("series_export").files[1], COMMENT, cte=cte, charset=charset)
    [reply] = imported(do, tmp_path, mail.replace(b"\n", newline), mail).replies
    [comment] = reply.comments
    assert (reply.sender, comment.path) == (REVIEWER, "a.c")
    assert comment.text.startswith("Too löw.")
    assert small.read("a.c").split("\n")[comment.line - 1] == "int a_limit = 1;"


def test_tags_come_only_from_their_own_senders_mail(small, do, tmp_path):
    files = do("series_export").files
    forged = "Acked-by: Boss <boss@example.org>\n> Tested-by: " + REVIEWER
    stray = b"From a Thu Jan  1 00:00:00 1970\nFrom: " + REVIEWER.encode()
    stray += b"\nMessage-ID: <s@x>\nSubject: Re: other\n\n" + TAG.encode() + b"\n"
    cut = reply_to(files[1], TAG * 3, cte="base64", number=3)[:-9]
    checklist = imported(do, tmp_path, reply_to(files[1], forged), stray, cut)
    assert [tag for reply in checklist.replies for tag in reply.tags] == []
    for said in ("Not taken", "is no reply to this series", "base64"):
        assert said in checklist.render()
    with pytest.raises(KhtuiError, match="no mail"):
        do("series_import", text=TAG)


def test_the_next_version(small, do, tmp_path):
    first = do("series_export", to=["boss@example.org"])
    own = b"".join(Path(file).read_bytes() for file in first.files)
    mails = (own, reply_to(first.files[0], TAG), reply_to(first.files[1], COMMENT, number=2))
    assert len(imported(do, tmp_path, *mails).replies) == 2
    do("series_tags")
    assert small.git("log").count(TAG) == 2
    small.replace("a.c", "a_limit = 1", "a_limit = 9")
    do("series_fixup", patch=1)
    do("series_reword", patch=1, message=f"a: add a high limit\n\nIt had none.\n\n{TAG}")
    do("series_answer", comment=1, state="done", answer="Raised it to 9.")
    small.git("reflog", "expire", "--expire=now", "--all")
    small.git("gc", "-q", "--prune=now")
    second = do("series_export")
    cover = parsed(second.files[0])
    assert cover["Subject"].startswith("[PATCH v2 0/2]")
    for said in ("Range-diff against v1", "Patch 1: code and message changed", "Raised it to 9."):
        assert said in cover.get_content()
    assert (second.to, second.cc) == (["boss@example.org"], [REVIEWER])
    assert "Reviewed-by:" not in cover.get_content().partition("Range-diff")[0]
    flagged = [problem for problem in second.problems if "changed after" in problem]
    assert [problem[:7] for problem in flagged] == ["Patch 1"]
    [draft] = map(parsed, do("series_replies"))
    assert (draft["To"], draft["In-Reply-To"]) == (REVIEWER, "<reply2@example.org>")
    assert "> Too löw." in draft.get_content()
    assert draft.get_content().endswith("Raised it to 9.\n")


def test_a_tag_is_not_put_on_a_patch_that_changed(small, do, tmp_path):
    imported(do, tmp_path, reply_to(do("series_export").files[2], TAG))
    small.replace("b.c", "b_limit = 1", "b_limit = 2")
    do("series_fixup")
    assert "Not taken" in do("series_tags").render()
    with pytest.raises(Refused):
        do("series_tags", changed_too=True)
    assert TAG not in small.git("log")
    do("series_tags", "person", changed_too=True)
    assert TAG in small.git("log", "-1")


def test_a_lone_patch_can_carry_its_notes_under_the_dashes(small, do):
    small.git("reset", "-q", "--hard", "HEAD^")
    [file] = do("series_export", cover=False).files
    assert "Not booted." in Path(file).read_text()
    small.git("switch", "-q", "--detach", "main")
    small.git("am", "-q", file)
    assert small.git("log", "-1", "--format=%B").strip() == "a: add a limit\n\nIt had none."


def test_the_base_commit_is_recorded_shown_and_exported(small, do):
    base = small.git("rev-parse", "main").strip()
    small.git("update-ref", "refs/remotes/origin/main", "main")
    assert base[:12] in do("series_list")[0].render()
    exported = do("series_export")
    assert f"\nbase-commit: {base}\n" in Path(exported.files[0]).read_text()
    assert not any("base-commit" in problem for problem in exported.problems)
    private = small.git("commit-tree", "main^{tree}", "-p", "main", "-m", "mine").strip()
    do("series_rebase", onto=private, verify=False)
    assert any(f"holds the base-commit {private[:12]}" in p for p in do("series_export").problems)


def test_khtui_writes_mail_and_never_sends_it(small, do, tmp_path):
    mailer = tmp_path / "sendmail"
    mailer.write_text(f"#!/bin/sh\ntouch {tmp_path}/sent\n")
    mailer.chmod(0o755)
    small.git("config", "sendemail.smtpServer", str(mailer))
    small.git("config", "sendemail.confirm", "never")
    exported = do("series_export", to=[REVIEWER])
    imported(do, tmp_path, reply_to(exported.files[1], COMMENT))
    do("series_answer", comment=1, state="done", answer="Yes.")
    do("series_replies")
    assert not (tmp_path / "sent").exists()
    small.git(*shlex.split(exported.command)[1:])
    assert (tmp_path / "sent").exists()


def test_those_whom_a_trailer_names_get_the_cover_letter_too(do):
    trailers = "Reported-by: P <p@example.org>\nCc: stable@example.org # 6.1"
    do("series_reword", message=f"b: add a limit\n\nIt had none.\n\n{trailers}")
    assert do("series_export").cc == ["P <p@example.org>", "stable@example.org"]


def test_the_changelog_is_against_the_export_that_was_sent(small, do):
    sent = parsed(do("series_export").files[0])["Message-ID"].strip("<> ")
    small.replace("b.c", "b_limit = 1", "b_limit = 2")
    do("series_fixup")
    assert any("use -v 2" in problem for problem in do("series_export").problems)
    letter = parsed(do("series_export", version=2).files[0]).get_content()
    assert "Patch 2: code changed." in letter
    assert f" - Link to v1: https://lore.kernel.org/r/{sent}\n" in letter


def test_the_same_lines_elsewhere_are_a_change_and_a_rebase_is_not(small, do, tmp_path):
    imported(do, tmp_path, reply_to(do("series_export").files[0], TAG))
    line = "int b_limit = 1;\n"
    small.write("b.c", line + small.read("b.c").removesuffix(line))
    do("series_fixup")
    small.git("switch", "-q", "main")
    small.write("a.c", "int first;\n" + small.read("a.c"))
    small.commit("a: move on")
    do("series_rebase", verify=False)
    assert do("series_tags").notes == [
        f"Patch 1 gets {TAG}",
        f"Not taken: patch 2 changed after its {TAG}",
    ]


def test_a_tag_goes_only_to_the_patch_that_it_answers(small, do, tmp_path):
    """One is for a rival patch below ours, and one is deep in a thread, where b4 agrees."""
    files, rival = do("series_export").files, "[PATCH] a: do it another way"
    diff = Path(files[1]).read_text().partition("\n\n")[2]
    mails = (
        reply_to(files[1], diff, "Rival <rival@example.org>", Subject=rival),
        reply_to(
            files[1], TAG, number=2, Subject=f"Re: {rival}", In_Reply_To="<reply1@example.org>"
        ),
        reply_to(files[2], "Why?", "Rival <rival@example.org>", number=3),
        reply_to(files[2], TAG, number=4, In_Reply_To="<reply3@example.org>"),
    )
    assert "a: do it another way` is no reply" in imported(do, tmp_path, *mails).render()
    do("series_tags")
    ours = [TAG in small.git("log", "-1", each) for each in ("topic^", "topic")]
    small.git("switch", "-q", "--detach", "main")
    small.git("am", "-q", str(through_b4(small, files, tmp_path, *mails[2:])))
    assert ours == [TAG in small.git("log", "-1", each) for each in ("@^", "@")] == [False, True]


def test_a_reply_that_yields_nothing_is_pointed_out(do, tmp_path):
    mail = reply_to(do("series_export").files[1], "Thanks!")
    assert imported(do, tmp_path, mail).notes[0].startswith("No comment or tag was found")


def test_a_reply_without_re_is_read(do, tmp_path):
    mail = reply_to(do("series_export").files[1], TAG, Subject="[PATCH 1/2] a: add a limit")
    assert imported(do, tmp_path, mail).replies[0].tags == [TAG]


@pytest.mark.parametrize(
    ("said", "is_comment"),
    [
        *((text, True) for text in ("Thanks, but no.", "Hey, use kzalloc", "Thanks, applied.")),
        *((text, True) for text in ("?", "   ^^^", "Then the driver writes:", "不行")),
        *((text, False) for text in ("Hi Ann,", "Thanks!", "[...]", "Best regards,\nBo Li")),
    ],
)
def test_only_courtesies_are_left_off_the_checklist(said, is_comment):
    lines = ["> +a", *said.split("\n"), "> +b"]
    assert [each.text for each in comments_in(lines, "Bo Li", [], count())] == [said] * is_comment


def test_netdevs_rules_and_a_long_subject_are_pointed_out(small):
    small.git("switch", "-qc", "long")
    for number in range(16):
        small.write("net/notes", f"{number}\n")
        small.commit(f"net: {'x' * (56 + number)}")
    small.khtui("series", "adopt", "--no-verify")
    problems = small.khtui_json("series", "export")[1]["problems"]
    assert [each[:8] for each in problems if "subject is over" in each] == ["Patch 16"]
    assert [each[:12] for each in problems if "netdev" in each] == ["netdev wants", "netdev takes"]


def test_a_name_with_a_comma_gives_its_tag_once_and_is_copied(small, do, tmp_path):
    plain, quoted = "Tester, Q. <q@example.org>", '"Tester, Q." <q@example.org>'
    do("series_reword", message=f"b: add a limit\n\nIt had none.\n\nReported-by: {plain}")
    first = do("series_export")
    assert first.cc == [quoted]
    mail = reply_to(first.files[2], f"Tested-by: {plain}\nReported-by: {plain}", quoted)
    mail = mail.replace(b"\nTo: ", b"\nCc: Added, Newly <new@example.org>, <nobody>\nTo: ")
    assert "no mail address: <nobody>" in imported(do, tmp_path, mail).render()
    assert do("series_tags").notes == [f"Patch 2 gets Tested-by: {quoted}"]
    second = do("series_export")
    assert dry_run_recipients(small, second.files) == {"q@example.org"}
    [problem] = [each for each in second.problems if "@example.org" in each]
    assert problem.startswith('A reply went to "Added, Newly" <new@example.org> too')


def test_a_comment_inside_an_unmarked_copy_is_tied_to_its_line(do, tmp_path):
    file = do("series_export").files[1]
    copy = parsed(file).get_content().replace("a_limit = 1;\n", "a_limit = 1;\nToo low.\n")
    mail = reply_to(file, f"-----Original Message-----\nFrom: Dev\nSent: Monday\n\n{copy}")
    [comment] = imported(do, tmp_path, mail).replies[0].comments
    assert (comment.text, comment.path) == ("Too low.", "a.c")


def test_only_a_person_takes_a_sign_off_that_came_by_mail(small, do, tmp_path):
    sign_off = f"Signed-off-by: {REVIEWER}"
    imported(do, tmp_path, reply_to(do("series_export").files[2], sign_off))
    assert "--signoffs-too" in do("series_tags").render()
    with pytest.raises(Refused):
        do("series_tags", signoffs_too=True)
    assert sign_off not in small.git("log")
    assert as_person(small, "series", "tags", "--signoffs-too").returncode == 0
    assert sign_off in small.git("log", "-1")
