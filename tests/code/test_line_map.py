"""The one map of C text that the index, the guards and verification share."""

import subprocess
import sys

import pytest

from khtui.code.parsing.c_lines import LineMap


def conditions(source):
    return [arm.conditions() for arm in source.branches[1:]]


def test_each_line_is_under_its_arms_but_not_under_an_include_guard():
    source = LineMap("#ifndef H\n#define H\n#ifdef A\na\n#elifndef B\nb\n#endif\nc\n#endif")
    first, second = ["defined(A)"], ["!(defined(A)) && !defined(B)"]
    assert conditions(source) == [[], [], first, first, second, second, [], [], []]


def test_a_fragment_may_start_inside_a_comment_and_an_if():
    source = LineMap(" * #if 0\n */\na\n#else\nb\n#endif\nc", fragment=True)
    assert [line for line in range(1, 8) if source.is_code(line)] == [3, 4, 5, 6, 7]
    assert source.branches[5].when.value({}) is None
    assert len({source.branches[line] for line in (3, 5, 7)}) == 3


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("#define M a /* one\n two */ b\nc", [1, 2]),
        ("#define M a /* one\n two */\nc", [1]),
        ("#define M(x) \\\n\t#x \\\n\nc", [1, 2, 3]),
        ("#define M \\ /* no join */\nc", [1]),
        ("c\r\n# define M \\\r\n a\r\nc", [2, 3]),
    ],
)
def test_a_macro_ends_where_the_preprocessor_ends_it(text, lines):
    source = LineMap(text)
    assert source.macros == dict.fromkeys(lines, "M")
    assert all(source.lines[line].rstrip().endswith("\\") for line in lines[:-1])


def test_only_real_includes_count():
    text = '#include <a.h>\n/*\n#include <b.h>\n*/\n # include "c/d.h" // e\nf("#include <g.h>");'
    assert LineMap(text).includes == {1: "<a.h", 5: '"c/d.h'}


def test_the_guards_import_no_parser():
    heavy = "{'tree_sitter', 'numpy'} & sys.modules.keys()"
    script = f"import sys, khtui.guards.run; assert not {heavy}"
    subprocess.run([sys.executable, "-c", script], check=True)
