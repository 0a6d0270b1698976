"""The one reader of mbox and MIME, and the people in a mail."""

import subprocess
import sys
from email.message import EmailMessage

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from khtui.mail.reading import Person, people, person, read_mails

SEPARATOR = b"From a@example.org Thu Jan  1 00:00:00 1970\n"
MAIL = b"From: Tester <tester@example.org>\nSubject: oops\nMessage-ID: <1@example.org>\n\nText\n"
TESTER = Person("Tester", "tester@example.org")


@pytest.mark.parametrize("before", [b"", b"\xef\xbb\xbf", b"\n\n", b"  \n\t\n", b" "])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize(("data", "count"), [(MAIL, 1), (2 * (SEPARATOR + MAIL), 2)])
def test_a_mail_is_read_however_it_was_saved(before, newline, data, count):
    mails = read_mails((before + data).replace(b"\n", newline))
    assert [(m.sender, m.subject, m.body) for m in mails] == [(TESTER, "oops", "Text\n")] * count


def test_a_patch_pasted_into_a_lone_mail_does_not_end_it():
    [mail] = read_mails(MAIL + SEPARATOR + MAIL + b"More\n")
    assert mail.body.endswith("More\n")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Tester, Chief <t@example.org>", "Tester, Chief"),
        ('"Tester, Chief" <t@example.org>', "Tester, Chief"),
        ("Q. A. Tester Jr. <t@example.org>", "Q. A. Tester Jr."),
        ('Chief "QA" Tester <t@example.org>', "Chief QA Tester"),
        (r'"Chief \"QA\" Tester" <t@example.org>', "Chief QA Tester"),
        ("Tester (QA, Labs) <t@example.org>", "Tester (QA, Labs)"),
        ("=?utf-8?q?T=C3=ABster=2C_Chief?= <t@example.org>", "Tëster, Chief"),
        ("Tëster =?latin-1?q?Ch=EFef?= <t@example.org>", "Tëster Chïef"),
        ("t@example.org (Tester)", "Tester"),
        ("Tester <t@example.org<mailto:t@example.org>>", "Tester"),
    ],
)
def test_a_name_may_hold_commas_dots_and_quotes(text, name):
    who = Person(name, "t@example.org")
    assert person(text) == person(str(who)) == who
    assert people(f"{TESTER}, {text}, {TESTER}") == ([TESTER, who, TESTER], [])


def test_an_entry_without_an_address_is_handed_back_and_spoils_no_other():
    assert people(f"Nobody <>, {TESTER}, the list") == ([TESTER], ["Nobody <>", "the list"])
    assert people("undisclosed-recipients:;") == ([], [])
    assert people("~team/patches@example.org")[0] == [Person("", "~team/patches@example.org")]
    for two in ("A <a@example.org> B <b@example.org>", "a@example.org b@example.org"):
        assert people(two) == ([], [two])


@pytest.mark.parametrize(
    "headers",
    [
        f"From: Tester via dev <dev@example.org>\nX-Original-From: {TESTER}",
        "From: \"'Tester' via dev\" <dev@example.org>\nX-Original-Sender: tester@example.org",
        f"From: Tester via dev <dev@example.org>\nReply-To: dev@example.org, {TESTER}",
        f"From: Tester via dev <dev@example.org>\nCc: Other <o@example.org>\nCc: {TESTER}",
        f"From: dev@example.org\nList-Post: <mailto:dev@example.org>\nReply-To: {TESTER}",
        f"From: {TESTER}\nReply-To: o@example.org\nX-Original-From: o@example.org",
    ],
)
def test_the_sender_is_the_person_and_not_the_list(headers):
    assert read_mails(f"{headers}\n\nText\n".encode())[0].sender == TESTER


def test_flowed_text_is_joined_only_within_one_depth_of_quoting():
    data = b"Content-Type: text/plain; format=flowed\n\n> one \n> two \nthree \nfour\n-- \nMe\n"
    assert read_mails(data)[0].body == "> one two \nthree four\n-- \nMe\n"


def test_plain_mail_is_read_without_loading_the_email_package():
    code = "import sys, khtui.mail.patches as r; r.read_mails(%r); print('email' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code % MAIL]) == b"False\n"


@seed(1)
@given(
    st.lists(st.text("aé >-=:From", max_size=90), min_size=1, max_size=6),
    st.text("aë ,.()'", min_size=1, max_size=20).map(lambda name: " ".join(name.split())),
    st.sampled_from(["8bit", "base64", "quoted-printable"]),
    st.sampled_from(["utf-8", "latin-1"]),
)
def test_what_the_standard_library_writes_is_read_back(lines, name, encoding, charset):
    written, who = EmailMessage(), Person(name, "t@example.org")
    written["Subject"] = "Rë: oops"
    written.set_content("\n".join(lines) + "\n", cte=encoding, charset=charset)
    [mail] = read_mails(f"From: {who}\n".encode() + written.as_bytes())
    assert (mail.sender, mail.subject, mail.body) == (who, "Rë: oops", written.get_content())


PIECES = [
    *(SEPARATOR, MAIL, b"\n", b"\r", b" ", b"\xff", b'"', b"<", b"(", b",", b"@", b"--b\n"),
    *(b"From: ", b"Cc: ", b"Subject: ", b"=?x?b?Q?=", b"=?utf-16?q?=00=D8?=", b"\x1b[2J"),
    b"Content-Type: multipart/mixed; boundary=b\n",
    b"Content-Type: text/plain; charset=hex; format=flowed\n",
    b"Content-Transfer-Encoding: base64\n",
]


@seed(1)
@given(st.lists(st.sampled_from(PIECES)))
def test_scrambled_mail_gives_printable_headers(pieces):
    for mail in read_mails(b"".join(pieces)):
        shown = [mail.subject, mail.sender, *mail.others, *mail.recipients[1]]
        assert "".join(map(str, shown)).isprintable()
        assert "\r" not in mail.body
