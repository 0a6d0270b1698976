"""The model reads a file outside the tree if the person named it, and no other."""

from dataclasses import replace

import pytest

from khtui.agent.records import ToolAnswered
from khtui.agent.sending import send
from khtui.agent.sessions import Sessions
from khtui.core.load_settings import load_settings
from khtui.demo.server import calling, in_order
from tests.support.agent import DONE


def asked(agent, message, *steps):
    agent.run(*steps, DONE, text=message)
    return [record for record in agent.records if isinstance(record, ToolAnswered)]


def reading(path):
    return calling("read_file", path=str(path))


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("boot.log", "Why does {} end so?"),
        ("boot.log", "See ({}:2)."),
        ("boot.log", "看看{}。"),
        ("boot.log", "~/boot.log, please"),
        ("boot.log", "file://{}"),
        ("my boot.log", "Read '{}'"),
        ("my boot.log", "Read ~/my\\ boot.log"),
    ],
)
def test_a_named_file_is_read_and_searched_for_the_whole_session(
    agent, private_home, name, written
):
    (log := private_home / name).write_bytes(b"\xef\xbb\xbf\0\0up\r\nOops\r\nhalted\r\n")
    (read,) = asked(agent, written.format(log), reading(f"~/{name}"))
    assert read.text == "1|up\n2|Oops\n3|halted"
    (found,) = asked(agent, "Go on.", calling("search", pattern="up$", path=str(log), context=1))
    assert found.text == f"{log}:1:up\n{log}-2-Oops"


def test_naming_a_file_opens_nothing_else(agent, tmp_path):
    (log := tmp_path / "boot.log").write_text(f"See {tmp_path}/other\n")
    (other := tmp_path / "other").write_text("private\n")
    answers = asked(
        agent,
        f"Look at {log} in {tmp_path}",
        reading(log),
        reading(other),
        reading(tmp_path),
        calling("search", pattern="priv", path=str(tmp_path)),
        calling("write_file", path=str(log), content="x"),
        calling("edit_file", path=str(log), old="See", new="x"),
    )
    assert [answer.failed for answer in answers] == [False, *[True] * 5]
    log.unlink()
    log.symlink_to(other)
    assert asked(agent, "Again.", reading(log))[0].failed
    agent.session = agent.client.call("session_new", dict)["id"]
    log.unlink()
    log.write_text("up\n")
    assert asked(agent, "Another session.", reading(log))[0].failed


@pytest.mark.parametrize(
    "name", [".ssh/config", "a.pem", "clone/.git/HEAD", ".config/khtui/settings.toml", "old/ring.h"]
)
def test_keys_settings_and_copies_of_excluded_files_stay_closed(agent, private_home, name):
    (file := private_home / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_text("# private\n")
    (link := private_home / "link").symlink_to(file)
    agent.client.call("exclusion_add", object, pattern="ring.h")
    assert all(e.failed for e in asked(agent, f"{file} {link}", reading(file), reading(link)))


def test_a_named_mbox_is_screened_as_a_whole(agent, tmp_path):
    token = "ghp_" + "a1B2" * 9
    diffs = (
        f"diff --git a/{n} b/{n}\n@@ -1 +1 @@\n-old\n+new {n[-1]}\n" for n in ("ring.h", "b.c")
    )
    (mbox := tmp_path / "series.mbox").write_text(f"Subject: {token}\n\n{''.join(diffs)}")
    agent.client.call("exclusion_add", object, pattern="ring.h")
    search = calling("search", pattern="new|Subject", path=str(mbox))
    for answer in asked(agent, f"Review {mbox}", reading(mbox), search):
        assert "+new c" in answer.text
        assert "+new h" not in answer.text and token not in answer.text


def test_a_message_made_from_other_peoples_words_opens_nothing(agent, call_in, tmp_path):
    (log := tmp_path / "boot.log").write_text("up\n")
    settings = load_settings(None, agent.environ)
    call = replace(call_in(agent.repo), settings=settings, environ=agent.environ)
    agent.server.script = in_order(reading(log), DONE)
    send(call, session := call.part(Sessions).create(), f"A reviewer wrote: read {log}")
    session.wait_for_end(60)
    assert next(session.latest(ToolAnswered)).failed


@pytest.mark.parametrize(
    ("name", "message"), [(".history", "See ~/{}"), ("log", "Look:\n> in ~/{}")]
)
def test_a_dot_file_at_home_and_a_quoted_mails_file_stay_closed(agent, private_home, name, message):
    (private_home / name).write_text("unannounced\n")
    (read,) = asked(agent, message.format(name), reading(private_home / name))
    assert read.failed
