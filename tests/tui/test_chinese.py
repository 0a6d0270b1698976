"""The Chinese catalogue, and when it is chosen."""

import os
import re
import subprocess
import sys

import polib
import pytest
from rich.cells import cell_len

from khtui.demo import story
from khtui.tui.i18n import CHINESE, wants_chinese
from scripts.catalogue import fields, messages
from tests.support.terminal import Terminal


def test_every_message_is_translated_with_the_same_placeholders() -> None:
    entries = polib.pofile(str(CHINESE)).translated_entries()
    assert {e.msgid for e in entries} == {e.msgid for e in messages()}, "Run: make catalogue"
    for entry in entries:
        wanted, given = fields(entry.msgid), fields(entry.msgstr or entry.msgstr_plural[0])
        plural_endings = set(re.findall(r"[a-z]\{(\d)\}", entry.msgid))
        assert given <= wanted, entry.msgid
        assert {name for name, _, _ in wanted - given} <= plural_endings, entry.msgid


@pytest.mark.parametrize(
    "locale", ["zh", "zh_CN", "zh_CN.UTF-8", "zh_SG.utf8", "zh_Hans", "zh-Hans-CN", "fr:zh:en"]
)
@pytest.mark.parametrize("variable", ["LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"])
def test_simplified_locales_choose_chinese(variable: str, locale: str) -> None:
    assert wants_chinese({"LANGUAGE": "", "LANG": "en_US.UTF-8", variable: locale})


@pytest.mark.parametrize("locale", ["en", "en_GB:zh", "C.UTF-8", "zh_TW.UTF-8", "zh_Hant", "de"])
def test_other_locales_choose_english(locale: str) -> None:
    assert not wants_chinese({"LANGUAGE": locale, "LANG": "zh_CN.UTF-8"})
    assert not wants_chinese({})


def test_columns_line_up_in_chinese() -> None:
    code = """
from rich.cells import cell_len
from khtui.tui.i18n import ngettext
from khtui.tui.widgets.lines import verdict_span
for verdict in ("pass", "incomplete", "unheard"):
    text, role = verdict_span(verdict, 11)
    print(text.strip(), cell_len(text), role)
print(ngettext("{count} line", "{count} lines", 2))
"""
    environ = os.environ | {"LANGUAGE": "zh", "PYTHONUTF8": "1"}
    shown = subprocess.check_output([sys.executable, "-c", code], env=environ).decode()
    assert shown.splitlines() == ["通过 11 good", "不完整 11 warn", "unheard 11 warn", "{count} 行"]


def test_a_phrase_is_translated_before_it_is_split_into_lines() -> None:
    code = """
from khtui.core.phrases import joined, phrase
from khtui.tui.widgets.lines import Line, text_lines
lines = [Line(phrase("pass")), *text_lines(joined("\\n", ["pass", phrase("pass")]))]
print(*(line.text for line in lines))
"""
    environ = os.environ | {"LANGUAGE": "zh", "PYTHONUTF8": "1"}
    shown = subprocess.check_output([sys.executable, "-c", code], env=environ).decode()
    assert shown.split() == ["通过", "pass", "通过"]


def test_the_setting_turns_the_whole_demo_chinese(tmp_path) -> None:
    (tmp_path / "khtui").mkdir()
    (tmp_path / "khtui/settings.toml").write_text('[ui]\nlanguage = "zh"\n')
    environ = {"XDG_CONFIG_HOME": str(tmp_path)}
    with Terminal(tmp_path, environ, "--demo", size=(160, 48)) as terminal:
        terminal.expect("演示")
        terminal.press("Enter")
        terminal.expect("可以构建")  # the service's words
        for key, shown in {"F4": "已编译", "F5": "结论", "F7": "已发送", "F9": "技能"}.items():
            terminal.press(key)
            terminal.expect(shown)
            rows = [row.partition("│")[0] for row in terminal.screen().split("\n") if "│" in row]
            assert {cell_len(row) for row in rows} == {68}, "the divider is one straight line"
        terminal.press("F2", "/mode odd", "Enter")
        terminal.expect("必须是")


def test_the_demo_shows_no_english_of_khtuis_own(tmp_path) -> None:
    compiler = subprocess.getoutput("cc --version").partition("\n")[0]
    printed = "KTAP version Subtest EXPECTATION FAILED not Expected but they are every case has run"
    theirs = f"{story.TASK} {story._STEPS} {compiler} {printed}"
    names = "khtui ctrl enter esc token make style -Wall -Wextra scripted main undo caller model"
    names += " reproduction"  # the keys of an entry's facts
    allowed = f"{theirs} {names}".lower()  # searched as text, since a dialog's edge cuts words
    with Terminal(tmp_path, {"LANGUAGE": "zh"}, "--demo", size=(160, 70)) as terminal:
        terminal.expect("演示")
        terminal.press("Enter")
        terminal.expect("证据见台账记录")
        for key, shown in {
            "F4": "改动的 1 行",
            "]": "L4 trial",
            "F5": "最新的在前",
            "Enter": "守卫未发现问题",
            "Escape": "最新的在前",
            "F7": "中的类型",
        }.items():
            terminal.press(key)
            terminal.expect(shown)
            words = re.findall(r"\b(?![a-f]+\b)[a-z]{3,}\b", terminal.screen().lower(), re.ASCII)
            assert [each for each in words if each not in allowed] == [], key
