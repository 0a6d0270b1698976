"""The service's sentences in Chinese: the catalogue, the matching, and real operations."""

import os
import subprocess
import sys
from string import Formatter

import polib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from khtui.core.errors import KhtuiError
from khtui.core.service_text import LONGEST_LINE, SERVICE_CHINESE, Catalogue, Template
from scripts.catalogue import update
from scripts.service_templates import templates, templates_in
from tests.support.agent import DONE

ENTRIES = {e.msgid: e.msgstr for e in polib.pofile(str(SERVICE_CHINESE)).translated_entries()}
TRANSLATED = sorted(english for english, chinese in ENTRIES.items() if english != chinese)
chinese = Catalogue(ENTRIES).translate


def fields(template: str) -> list[str]:
    return sorted(field for _, field, _, _ in Formatter().parse(template) if field is not None)


def test_every_template_is_translated_with_the_same_placeholders():
    assert set(ENTRIES) == templates(), "Run: make catalogue"
    for english, translation in ENTRIES.items():
        assert fields(translation) == fields(english), english
        assert translation.startswith("{0}") or not english.startswith("{0}"), english


def test_every_template_is_recognised():
    for english in TRANSLATED:
        values = [f"fs/a_{field}.c" for field in fields(english)]
        if english == "in {0}, {1}":  # too short to be recognised on its own
            continue
        assert chinese(english.format(*values)) == ENTRIES[english].format(*values)


@settings(max_examples=40)
@given(st.lists(st.text() | st.text("a1 .,:;()`{}", min_size=3), min_size=6, max_size=6))
def test_any_value_is_kept(texts):
    values = [f"<{number}{text}>" for number, text in enumerate(texts)]
    for english in TRANSLATED:
        between = Template(english, "").literals[1:-1]
        if any(each in value for each in between if each != " " for value in values):
            continue  # nobody could tell where such a value ends
        shown = chinese(english.format(*values))
        lines = "\n".join(values[int(field)] for field in fields(english)).split("\n")
        assert all(line in shown for line in lines), english


@pytest.mark.parametrize(
    ("english", "parts"),
    [
        ("  There is no job {0} [b]\\1.\r", ["  没有作业 {0} [b]\\1。\r"]),
        ("There is no job 1. There is no job 2.", ["没有作业 1。没有作业 2。"]),
        ("There is no file a. b.c.", ["没有文件 a. b.c。"]),
        ("Not queued: a.c is held by series s. Queue it there, or finish or abandon that series.",
         ["未入队", "a.c 被补丁集 s 占用。请加入"]),
        ("the kernel hung while loading module e1000: no progress for 30 s; it said nothing",
         ["内核在加载模块 e1000 时挂死", "30 秒没有进展", "没有任何输出"]),
        ("G1 a.c:3 code is hidden from sparse", ["G1 a.c:3 对 sparse 隐藏了代码"]),
        ("in fs/a.c, named in the message", ["位于 fs/a.c", "消息中提到"]),
        ("matches ring, byte, full", ["匹配 ring, byte, full"]),
        ("patch 1 of 2: hwmon: report errors", ["补丁 1/2", "hwmon: report errors"]),
    ],
)  # fmt: skip
def test_sentences_nest_and_follow_each_other(english, parts):
    assert all(part in chinese(english) for part in parts), chinese(english)


def test_a_line_over_the_limit_is_left_alone():
    longest = f"There is no job {'1' * (LONGEST_LINE - 17)}."
    assert chinese(longest).startswith("没有作业")
    assert chinese(f" {longest}") == f" {longest}"


def test_code_and_other_peoples_words_pass_through(project):
    code = "\n".join(path.read_text() for path in project.root.rglob("*.[ch]"))
    assert len(code) > 500
    prose = (
        "\t/* timed out */\n * not run\n+\twhile (busy_1)\n12| the build has errors\n"
        "while getopts t:h o; do\nWARNING: CPU: 0 PID: 1 at mm/slub.c:12 kfree+0x1/0x2\n"
        "Thanks, the kernel community will report errors in foo_bar at least once.\n"
    )
    assert chinese(code + prose) == code + prose


def test_compiler_output_passes_through(tmp_path):
    (tmp_path / "a.c").write_text('int f(int *p) { int x; return g(p) + y }\n#include "b.h"\n')
    (tmp_path / "b.c").write_text("int g(void);\nint main(void) { int x; return g(); }\n")
    command = ["cc", "-Wall", "-Wextra", "a.c"], ["cc", "-Wall", "b.c"]
    runs = [subprocess.run(each, cwd=tmp_path, capture_output=True, text=True) for each in command]
    said = "".join(run.stderr for run in runs)
    assert "error: " in said and "undefined reference" in said
    assert chinese(said) == said


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("ledger_entry", {"id": 41}, "台账中没有记录 41。"),
        ("series_new", {"name": "a..b"}, "不能用作 git 分支名"),
        ("report_import", {"text": "all is well"}, "输入中没有 oops"),
        ("no_such_thing", {}, "没有操作 'no_such_thing'。"),
    ],
)
def test_real_errors_come_out_in_chinese(agent, name, arguments, expected):
    with pytest.raises(KhtuiError) as raised:
        agent.client.call(name, object, **arguments)
    assert expected in chinese(str(raised.value))


def test_real_findings_come_out_in_chinese(agent, project):
    source = next(project.root.rglob("*.c"))
    source.write_text('#pragma GCC diagnostic ignored "-Wall"\n' + source.read_text())
    [finding] = agent.client.call("graph_guard", dict)["findings"]
    assert chinese(finding["message"]) == "pragma 关闭了编译器的诊断"


def test_a_real_verification_and_ending_come_out_in_chinese(agent):
    report = agent.client.call("verify_change", dict)
    said = [agent.run(DONE).summary, *report["gaps"], *report["notes"]]
    assert len(said) > 1
    assert [each for each in said if chinese(each).isascii()] == []


def test_every_summary_in_the_palette_comes_out_in_chinese(agent):
    summaries = [each["summary"] for each in agent.client.call("operation_list", list[dict])]
    assert len(summaries) > 100
    assert [each for each in summaries if chinese(each).isascii()] == []


@pytest.mark.parametrize(("language", "said"), [("en", "Done. False"), ("zh_CN", "完成。 True")])
def test_the_catalogue_is_loaded_only_for_use_in_chinese(language, said):
    code = (
        "import sys; from khtui.core.service_text import translated\n"
        "assert 'polib' not in sys.modules\n"
        "print(translated('Done.'), 'polib' in sys.modules)"
    )
    environ = os.environ | {"LANGUAGE": language, "PYTHONUTF8": "1"}
    output = subprocess.check_output([sys.executable, "-c", code], env=environ, encoding="utf-8")
    assert output.strip() == said


def test_which_strings_are_templates():
    source = rb'''
@operation(Effect.READS)
def look(call, path: Annotated[str, doc("The path.")]):
    """Look at a path.

    More words.
    """
    run("SELECT name FROM things", r"a raw pattern", """a long prompt""", "word")
    if path == "compared with" or path.startswith("searched for"):
        raise KhtuiError(f"No {path!r} in {a}{b}.\n  Try {{this}} one.")
    return f", {count} file{'s' * (count != 1)}"
'''
    expected = {"Look at a path.", "No {0} in {1}.", "Try {{this}} one.", "{0} file", "{0} files"}
    assert set(templates_in(source)) == expected


def test_a_reworded_sentence_is_listed_with_its_old_translation(tmp_path, capsys):
    old, wanted = polib.POFile(), polib.POFile()
    old.append(polib.POEntry(msgid="There is no job {0}.", msgstr="没有作业 {0}。"))
    old.save(str(tmp_path / "a.po"))
    wanted.append(polib.POEntry(msgid="There is no such job {0}."))
    assert update(tmp_path / "a.po", wanted) == 1
    assert "没有作业 {0}。" in capsys.readouterr().out
    assert [e.msgid for e in polib.pofile(str(tmp_path / "a.po"))] == ["There is no such job {0}."]
