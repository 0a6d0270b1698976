import pytest
from hypothesis import given
from hypothesis import strategies as st

from khtui.code.impact import touched_symbols
from khtui.code.index.scanner import entries_of
from khtui.code.index.segments import CALLED, FILE_SHIFT, HASH_SHIFT, RANK_SHIFT, Rank, word_hash
from khtui.code.parsing.c_calls import may_call
from khtui.code.parsing.parse import definitions, parse
from khtui.code.parsing.source import WORD
from tests.code.tree import FILES

IDIOMS = {
    "static int __init __odd start(char __user *p) __acquires(l)\n{\n}": "function start",
    "__printf(1, 2) asmlinkage __visible int\n\tsay(const char *f, ...)\n{\n}": "function say",
    "void (*lookup(int n))(int)\n{\n}": "function lookup",
    "struct box *make(void) { return 0; }": "function make",
    "SYSCALL_DEFINE2(open, int, a, int, b)\n{\n}": "function sys_open",
    "COMPAT_SYSCALL_DEFINE0(nap)\n{\n}": "function compat_sys_nap",
    'SEC("x")\nint BPF_PROG(hook, int a)\n{\n}': "function hook",
    "NO_SEMICOLON(x)\n\nint after(void)\n{\n}": "function after",
    "#ifdef A\nint f(int a) {\n#else\nint f(void) {\n#endif\n}\nint g;": "function f, variable g",
    "#ifdef A\nint f(int a)\n#else\nint f(void)\n#endif\n{\n}": "function f",
    "#ifdef A\nMAKE(f)\n#else\nint f(void)\n{\n}\n#endif": "function f",
    "#if 0\nit's {\n#else\nint live;\n#endif": "variable live",
    'extern "C" {\nint f(void);\n}': "declaration f",
    "extern int a, *b __read_mostly;": "declaration a, declaration b",
    "static u32 count __unheard_of = 1;": "variable count",
    "void (*hook)(void);": "variable hook",
    "typedef int (*handler_t)(int);": "typedef handler_t",
    "static DEFINE_MUTEX(lock);\nDEFINE_PER_CPU(int, n);": "variable lock, variable n",
    "module_init(start);\nEXPORT_SYMBOL(start);": "",
    "enum e {\n\t// the first.\n\tA = BIT(1),\n\tB\n};": "enum e, enumerator A, enumerator B",
    "struct s {\n\tDECLARE_BITMAP(m, 8);\n\tint b:1;\n} __packed v;": (
        "struct s, member m, member b, variable v"
    ),
    "struct s {\n\tstruct_group(g,\n\t\tint a;\n\t);\n};": "struct s, member a",
    "struct __aligned(8) s {\n\tu8 d[] __counted_by(n);\n};": "struct s, member d",
    "#  define M(x) \\\n\t({ /* }\n */ x; })\nint i;": "macro M, variable i",
    "TRACE_EVENT(tick,\n\tTP_fast_assign(a = b;)\n);": "tracepoint trace_tick",
    "char *s = \"{\";\nchar c = '}';\nint n;": "variable s, variable c, variable n",
    "int half(void)\n{\n\tif (x) {\n\nint whole(void)\n{\n}": "function half, function whole",
    "int half(void)\n{\n\tf(a,\n}\n\nint whole(void)\n{\n}": "function half, function whole",
}


def ranks_in(data: bytes) -> dict[int, int]:
    return {e >> HASH_SHIFT: e >> RANK_SHIFT & 3 for e in entries_of([data], 0, set()).tolist()}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("text", "expected"), IDIOMS.items())
def test_kernel_idioms_are_parsed_and_ranked_as_definitions(text, expected, newline):
    data = text.replace("\n", newline).encode()
    found = definitions(data, "x.c")
    assert {f"{each.kind} {each.name}" for each in found} == set(filter(None, expected.split(", ")))
    ranks = ranks_in(data)
    for each in found:
        needed = Rank.DEFINES if each.kind in ("function", "macro", "enum") else Rank.DECLARES
        assert ranks[word_hash(WORD.match(data, each.at)[0])] >= needed, each


def test_uses_in_a_body_a_table_or_a_comment_are_ranked_as_mentions():
    data = (
        b"/*\n * use(x);\n */\nint f(void)\n{\n\tuse(x);\nout:\n\tuse(x);\n}\nT t = {\n\tuse,\n};"
    )
    assert ranks_in(data)[word_hash(b"use")] == Rank.MENTIONS


def test_lines_span_the_whole_definition_whatever_the_encoding():
    data = b"\xef\xbb\xbfint a;\r\n/* caf\xe9 */\r\nstatic int\r\nf(void)\r\n{\r\n}\r\n"
    spans = [(e.name, e.start_line, e.line, e.end_line) for e in definitions(data, "x.c")]
    assert spans == [("a", 1, 1, 1), ("f", 3, 4, 6)]
    assert definitions(data, "notes.txt") == []


@given(st.lists(st.binary(max_size=300), max_size=4))
def test_the_index_holds_exactly_the_words_of_each_file(contents):
    entries = entries_of(contents, 5, set()).tolist()
    held = {(entry >> HASH_SHIFT, entry % 2**RANK_SHIFT >> FILE_SHIFT) for entry in entries}
    words = {(word_hash(w), 5 + n) for n, data in enumerate(contents) for w in WORD.findall(data)}
    assert held == words


@given(st.lists(st.sampled_from([*"ab(; \n", "\\\r\n", "/* a */", "// b\n", '"a("']), max_size=12))
def test_the_index_marks_every_word_that_the_parser_sees_called(parts):
    data = "".join(parts).encode()
    marked = {e >> HASH_SHIFT for e in entries_of([data], 0, set()).tolist() if e & CALLED}
    for word in WORD.findall(data):
        if parse(data, "x.c").may_call(word.decode()):
            assert word_hash(word) in marked
    assert not marked or b"(" in data or b"/" in data


@given(st.lists(st.sampled_from([*"ab(; \n'\"", "\\\r\n", "/*", "*/", "//", "a("]), max_size=16))
def test_a_call_that_the_parser_sees_is_seen_without_parsing(parts):
    data = "".join(parts).encode()
    assert may_call(data, b"a") >= parse(data, "x.c").may_call("a")
    assert not may_call(b'/* %s a( */ "a(" // a(' % data.replace(b"*", b""), b"a")


@given(st.from_regex(rb"[a-z_]\w{0,200}", fullmatch=True))
def test_both_hash_functions_agree_on_long_words(word):
    assert set(ranks_in(word)) == {word_hash(word)}


@given(st.sampled_from(sorted(FILES)), st.data())
def test_a_damaged_file_still_parses_within_its_bounds(path, draw):
    whole = (FILES[path] + "\n".join(IDIOMS)).encode()
    start, end = sorted(draw.draw(st.integers(0, len(whole))) for _ in range(2))
    data = whole[:start] + draw.draw(st.binary(max_size=4)) + whole[end:]
    source = parse(data, path)
    for each in source.definitions():
        assert 1 <= each.start_line <= each.line <= each.end_line <= data.count(b"\n") + 1
        for use in source.uses_in(each):
            source.is_local(use)


@pytest.mark.parametrize(
    ("before", "after", "touched"),
    [
        ("struct s { int a; int b; };", "struct s { long a; int b; };", {"s", "a"}),
        ("enum { A, B, C };", "enum { A, N, B, C };", {"N", "B", "C"}),
        ("enum { A,\n#define A A\nB };", "enum { N, A,\n#define A A\nB };", {"N", "A", "B"}),
        ("enum {\n#if X\nA,\n#endif\nB };", "enum {\n#if Y\nA,\n#endif\nB };", {"A", "B"}),
        ("#define M(x) 1\n#define N 1", "#define M (x) 1\n#define N 1", {"M"}),
        ("int f(int);\nint g(void);", "int g(void);", {"f"}),
        ('#define S "a b"', '#define S "a  b"', {"S"}),
        ("#ifdef A\nint f(void);\n#endif", "#ifdef B\nint f(void);\n#endif", {"f"}),
        ("int f(void) { return 1; }", "/* one */\nint f(void)\n{\n\treturn 1; // so\n}", set()),
    ],
)
def test_touched_symbols(before, after, touched):
    assert touched_symbols(before.encode(), after.encode()) == touched
