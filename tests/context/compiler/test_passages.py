"""Cutting files, and reading text as terms."""

from hypothesis import given
from hypothesis import strategies as st

from khtui.context.compiler.passages import SourceText
from khtui.context.compiler.terms import Kind, terms_of

_FRAGMENTS = (
    *("int f(void)\n{\n\treturn 0;\n}\n", "struct s {\n\tint a;\n};", "/* a\n * b\n */\n", "\n"),
    *("EXPORT_SYMBOL(f);\n", "#define A 1\n", "int t[] = {\n", "}", "{", "/*", "\r\n", "\f", "é"),
    *("def f():\n    pass\n", "#if 0\n", "x;"),
)


@given(st.lists(st.sampled_from(_FRAGMENTS), min_size=1), st.sampled_from(["a.c", "a.py", "a.rst"]))
def test_passages_hold_each_written_line_once(fragments, path):
    data = "".join(fragments).encode()
    held = [n for span in SourceText(path, data).spans for n in range(span.first, span.last + 1)]
    assert held == sorted(set(held))
    lines = data.removesuffix(b"\n").split(b"\n")
    assert {n for n, line in enumerate(lines, 1) if line.strip()} <= set(held)
    assert max(held, default=0) <= len(lines)


def test_a_long_function_stays_whole_and_a_long_table_does_not():
    function = "int f(void)\n{\n" + "\tg();\n\n" * 200 + "}\n"
    table = "int t[] = {\n" + "\t1,\n" * 200 + "};\n"
    spans = SourceText("a.c", (function + table).encode()).spans
    assert spans[0][:4] == (1, 403, "function", "f")
    assert len(spans) > 4


def test_forms_of_a_word_are_one_term_and_a_name_keeps_its_order():
    def hashes(text, kind):
        return terms_of(text)[kind].hashes.tolist()

    assert len(set(hashes(b"release Released RELEASES releasing", Kind.WORD))) == 1
    assert len(set(hashes(b"wm8962 wm8960 pas pass", Kind.WORD))) == 4
    ordered, spelled, swapped = hashes(b"dma_map(x); __DMA_MAP a b map_dma", Kind.NAME)
    assert ordered == spelled != swapped
