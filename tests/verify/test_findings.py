"""Reading what the real compilers print, and comparing findings."""

import shutil
import subprocess
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from khtui.code.parsing.c_lines import LineMap, without_comments
from khtui.core.process import Finished
from khtui.verify.checkers.smpl import MARK, Script, batches, may_match, one_script
from khtui.verify.findings import new_findings, parse_diagnostics
from khtui.verify.host.programs import Trouble, require_sound
from khtui.verify.report import Finding, Report


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_warning_inside_a_macro_is_put_at_the_caller(tmp_path, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    (tmp_path / "say.h").write_text(
        '#include <stdio.h>\n#define TAG(f) "x: " f\n#define say(f, a) printf(TAG(f), a)\n'
    )
    (tmp_path / "a.c").write_text('#include "say.h"\nvoid f(long n)\n{\n\tsay("%d", n);\n}\n')
    command = [compiler, "-Wall", "-fsyntax-only", tmp_path / "a.c"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    (finding,) = parse_diagnostics(output * 2, [tmp_path], compiler)
    assert (finding.path, finding.line) == ("a.c", 4)
    assert "-Wformat" in finding.message


FINDINGS = st.lists(
    st.builds(
        Finding,
        st.just("L3"),
        st.just("gcc"),
        st.sampled_from(["a.c", "b.c"]),
        st.integers(1, 5),
        st.sampled_from(["one", "two"]),
    )
)


@given(FINDINGS, FINDINGS)
def test_new_findings_are_the_multiset_difference(before, after):
    def kinds(findings):
        return Counter((finding.path, finding.message) for finding in findings)

    assert kinds(new_findings(before, after, {})) == kinds(after) - kinds(before)


def test_a_line_number_inside_a_message_may_move():
    def at(line):
        return Finding(
            "L2", "coccinelle", "a.c", line, f"ERROR: preceded by free on line {line - 1}"
        )

    assert new_findings([at(9)], [at(19)], {}) == []


C_PIECES = [
    "#if A\n",
    "#else\n",
    "#endif\n",
    "#elif B\n",
    "#define M \\\n",
    "/*",
    "*/",
    "//",
    '"',
    "x\n",
]


@given(st.lists(st.sampled_from(C_PIECES), max_size=25))
def test_any_text_keeps_its_line_numbers(pieces):
    text = "".join(pieces)
    assert without_comments(text).count("\n") == text.count("\n")
    assert len(LineMap(text).branches) == text.count("\n") + 2


def test_a_full_disk_is_not_a_finding_but_quoted_source_is_not_a_full_disk():
    with pytest.raises(Trouble, match="No space"):
        require_sound(
            "make",
            Finished(2, "a.c:9:1: fatal error: writing: No space left on device", False, False),
        )
    require_sound("make", Finished(2, '    9 | puts("No space left on device")', False, False))


def test_a_huge_report_renders_short_with_the_verdict_last():
    findings = [Finding("L3", "gcc", "a.c", line, "x" * 5000) for line in range(5000)]
    text = Report(verdict="fail", base="", tree="", levels=["L3"], findings=findings).render()
    assert len(text) < 16_000
    assert "4980 more" in text
    assert text.splitlines()[-1].startswith("verdict: fail")


@pytest.mark.skipif(not shutil.which("spatch"), reason="needs Coccinelle")
def test_joined_scripts_report_what_each_does_alone(tmp_path):
    def script(function):
        return Script(
            function,
            f"virtual report\n@r depends on report@\nposition p;\n@@\n{function}@p(...)\n\n"
            f"@script:python depends on r@\np << r.p;\n@@\nprint('{function} at', p[0].line)\n",
        )

    (batch,) = batches(map(script, ["first", "absent", "second"]))
    (tmp_path / "all.cocci").write_text(one_script(batch))
    (tmp_path / "a.c").write_text("void f(void)\n{\n\tsecond();\n\tfirst(1);\n}\n")
    command = ["spatch", "-D", "report", "--very-quiet", "--cocci-file", "all.cocci", "a.c"]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).replace(MARK, "").splitlines()
    assert lines == ["first", "first at 4", "absent", "second", "second at 3"]


@pytest.mark.parametrize(
    ("query", "words", "runs"),
    [
        ("", "", True),
        ("kfree", "vfree", False),
        ("{{kmalloc,kzalloc};vfree}", "kzalloc vfree", True),
        ("{{kmalloc,kzalloc};vfree}", "kmalloc kzalloc", False),
        ("{{kmalloc;n},y}", "y", True),
    ],
)
def test_a_script_is_left_out_only_where_spatch_s_own_query_fails(query, words, runs):
    assert may_match(query, set(words.split())) == runs


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ("./a.dts:3.9-4.4: Warning (reg): /n: no reg", "Warning (reg): /n: no reg"),
        ("./a.dts:3.2-5: ERROR (twice): /n: again", "ERROR (twice): /n: again"),
        ("Error: ./a.dts:3.1-2 syntax error", "Error: syntax error"),
        ("Warning: a.dts:3 no description", "Warning: no description"),
    ],
)
def test_dtc_and_kernel_doc_are_read_as_compilers_are(said, message):
    [found] = parse_diagnostics(said, [], "dtc")
    assert (found.path, found.line, found.message) == ("a.dts", 3, message)
