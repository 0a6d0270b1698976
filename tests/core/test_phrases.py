"""Phrases: how they are made, stored and sent, and real operations' words in Chinese."""

import ast
import os
import subprocess
import sys

import msgspec
import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from khtui import api
from khtui.core.errors import KhtuiError
from khtui.core.location import locate
from khtui.core.phrases import from_phrased_json, joined, masked, phrase, to_json, to_phrased_json
from khtui.core.text import first_line
from khtui.demo.server import calling
from khtui.pipeline.routing import headline
from khtui.service.client import Client
from khtui.tui import i18n
from khtui.tui.i18n import translated
from scripts.catalogue import entries_in, update
from tests.support.agent import DONE

NO_JOB = "There is no job {0}."


@pytest.fixture
def chinese(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("LANGUAGE", "zh")
        catalogue = i18n._catalogue.__wrapped__()
    monkeypatch.setattr(i18n, "_catalogue", lambda: catalogue)


@given(st.text(), st.integers(-(2**62), 2**62))
def test_any_value_is_kept_through_json(text, number):
    said = joined("\n", [text, phrase("{0!r} and {1:,}", phrase(NO_JOB, text), number) + text])
    assert said == f"{text}\n{NO_JOB.format(text)!r} and {number:,}{text}"
    encoded = to_phrased_json({"said": [said]})
    assert msgspec.json.decode(encoded)["said"] == [said], "any reader finds the English"
    assert to_phrased_json(from_phrased_json(encoded)) == encoded
    assert to_json({"said": said}) == msgspec.json.encode({"said": "".join(said)})


@pytest.mark.parametrize("damaged", ['[["{9}", 1]]', "3", "[[]]", '[["{0.x}", 1]]', "[{}]"])
def test_damaged_phrases_leave_the_english(damaged):
    assert from_phrased_json(f'{{"said":"a","phrases":{damaged}}}') == {"said": "a"}


def test_what_json_cannot_hold_of_a_phrase_costs_only_its_translation():
    deep = phrase("timed out")
    for _ in range(2000):
        deep += "."
    for said in (phrase("{0!r}", "x\ud800"), deep):
        assert from_phrased_json(to_phrased_json({"said": said})) == {"said": said}


def test_phrases_nest_and_other_text_is_never_translated(chinese):
    theirs = "There is no job {0} [b]."
    said = joined(" ", [phrase(NO_JOB, theirs), "timed out", phrase("timed out")])
    assert translated(said) == f"没有作业 {theirs}。 timed out 已超时"
    assert translated("There is no job 1.") == "There is no job 1."


def test_the_first_line_of_a_phrase_is_one_if_it_was_made_as_one(chinese):
    assert translated(first_line(phrase(NO_JOB, 1) + "\n" + "More.")) == "没有作业 1。"
    assert translated(first_line(phrase(NO_JOB, 1), 9)) == "There is…"


def test_a_masked_phrase_stays_one_only_if_its_values_are_masked_as_well(chinese):
    def mask(text):
        return text.replace("secret", "***")

    assert translated(masked(mask, phrase(NO_JOB, "secret"))) == "没有作业 ***。"
    in_halves = masked(mask, phrase(NO_JOB, joined("", [phrase("sec"), "ret"])))
    assert b"sec" not in to_phrased_json({"said": in_halves})
    assert translated(in_halves) == "没有作业 ***。"


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("ledger_entry", {"id": 41}, "台账中没有记录 41。"),
        ("series_new", {"name": "a..b"}, "不能用作 git 分支名"),
        ("report_import", {"text": "all is well"}, "输入中没有 oops"),
        ("no_such_thing", {}, "没有操作 'no_such_thing'。"),
    ],
)
def test_errors_cross_the_socket_with_their_templates(chinese, project, name, arguments, expected):
    with pytest.raises(KhtuiError) as raised:
        Client(locate(project.root), person=True).call(name, object, **arguments)
    assert expected in translated(str(raised.value))


def test_findings_come_back_from_the_ledger_in_chinese(chinese, project):
    source = next(project.root.rglob("*.c"))
    source.write_text('#pragma GCC diagnostic ignored "-Wall"\n' + source.read_text())
    client = Client(locate(project.root), person=True)
    client.invoke(api.verify_and_record)
    client.stop()
    [finding] = client.invoke(api.ledger_entry, 1).guards.findings
    assert translated(finding.message) == "pragma 关闭了编译器的诊断"


def test_a_real_verification_and_ending_come_out_in_chinese(chinese, agent):
    report = agent.client.invoke(api.verify_change)
    said = [agent.run(DONE).summary, *report.gaps, *report.notes]
    assert len(said) > 1
    assert [each for each in said if translated(each).isascii()] == []


def test_an_ending_at_a_limit_and_its_handoff_come_out_in_chinese(chinese, agent):
    agent.flags["agent.max_turns"] = 1
    summary = agent.run(calling("search", pattern="ring")).summary
    lines = [translated(headline(summary)), *translated(summary).split("\n")]
    assert [each for each in lines if each.isascii()] == ['  search {"pattern": "ring"}']


def test_every_summary_in_the_palette_comes_out_in_chinese(chinese, agent):
    summaries = [each.summary for each in agent.client.invoke(api.operation_list)]
    assert len(summaries) > 100
    assert [each for each in summaries if translated(each).isascii()] == []


@pytest.mark.parametrize(
    ("language", "said"), [("en", "timed out False"), ("zh_CN", "已超时 True")]
)
def test_the_catalogue_is_loaded_only_for_use_in_chinese(language, said):
    code = (
        "import sys; from khtui.tui.i18n import translated; from khtui.core.phrases import phrase\n"
        "assert 'polib' not in sys.modules\n"
        "print(translated(phrase('timed out')), 'polib' in sys.modules)"
    )
    environ = os.environ | {"LANGUAGE": language, "PYTHONUTF8": "1"}
    output = subprocess.check_output([sys.executable, "-c", code], env=environ, encoding="utf-8")
    assert output.strip() == said


def test_templates_are_found_by_the_parameter_that_takes_them():
    source = """
class Lost(KhtuiError): ...
def note(place, template, *values): ...
note("a place", "No {0!r} here." if x else "Gone.", "a value")
note("a place", "{0}: {1:,}", a, b)
print("plain text")
raise Lost("It is lost.")
"""
    found = {entry.msgid for entry in entries_in({"a.py": ast.parse(source)})}
    assert found == {"No {0!r} here.", "Gone.", "It is lost."}
    with pytest.raises(ValueError, match=r"a\.py:1: give a template"):
        list(entries_in({"a.py": ast.parse('raise KhtuiError(f"No {name}.")')}))


def test_a_reworded_sentence_is_listed_with_its_old_translation(tmp_path, capsys):
    old, wanted = polib.POFile(), polib.POFile()
    old.append(polib.POEntry(msgid=NO_JOB, msgstr="没有作业 {0}。"))
    old.save(str(tmp_path / "a.po"))
    wanted.append(polib.POEntry(msgid="There is no such job {0}."))
    assert update(tmp_path / "a.po", wanted) == 1
    assert "没有作业 {0}。" in capsys.readouterr().out
    assert [e.msgid for e in polib.pofile(str(tmp_path / "a.po"))] == ["There is no such job {0}."]
