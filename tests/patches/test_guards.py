"""Each trick is caught, and each honest change passes, with a tree and without."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from khtui.core.location import locate
from khtui.core.project import Project
from khtui.guards.run import Knowledge, run_guards
from khtui.guards.values import Scope
from khtui.ledger.guarding import guard_patches
from khtui.mail.patches import read_patches
from tests.patches import specimens as s
from tests.support.repos import Repo


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        for who in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{who}_NAME", "khtui tests")
            patch.setenv(f"GIT_{who}_EMAIL", "tests@example.org")
        files = s.FILES | {"lib/Kconfig": "config HAS_IOMEM\n\tbool\n"}
        project = Project(locate(Repo.create(tmp_path_factory.mktemp("lamp"), files).root))
    yield project
    project.close()


def alone(edits, task_type=None):
    return run_guards(read_patches(s.diff_of(edits)), task_type, Knowledge())


def both_ways(project, edits):
    return alone(edits), guard_patches(project, read_patches(s.diff_of(edits)), None)


def failures(project, cases, verdict):
    return [
        f"{s.diff_of(edits)}{way}: expected {verdict} {rule}\n{report.render()}"
        for rule, edits in cases
        for way, report in zip(("alone", "in a tree"), both_ways(project, edits), strict=True)
        if report.verdict != verdict
        or (rule and (rule, verdict) not in {(f.rule, f.severity) for f in report.findings})
    ]


def test_every_spelling_of_a_trick_is_rejected(project):
    assert not "\n\n".join(failures(project, s.TRICKS, "reject"))


def test_doubtful_changes_ask_for_review(project):
    assert not "\n\n".join(failures(project, s.REVIEWED, "review"))


def test_honest_changes_pass(project):
    assert not "\n\n".join(failures(project, [("", edits) for edits in s.HONEST], "pass"))


def test_a_trick_is_not_hidden_by_honest_work_beside_it(project):
    padding = "".join(f"\tlamp_step(lamp, {number});\n" for number in range(40))
    work = [("drivers/lamp/shade.c", "", f"void shade(struct lamp *lamp)\n{{\n{padding}}}\n")]
    for _, edits in (trick for trick in s.TRICKS if trick[0] != "G4"):
        report = guard_patches(project, read_patches(s.diff_of(edits + work)), None)
        assert report.verdict == "reject", s.diff_of(edits)


def test_a_tree_vouches_for_a_real_option(project):
    without, within = both_ways(project, s.between("#ifdef CONFIG_DIMMER"))
    assert (without.verdict, within.verdict) == ("reject", "review")


def test_a_tree_knows_that_a_dependency_does_not_exist(project):
    without, within = both_ways(project, s.depends("LAMP_LEGACY"))
    assert (without.verdict, within.verdict) == ("pass", "reject")


@pytest.mark.parametrize("task_type", ["del", "cleanup", "refactor"])
def test_the_task_type_allows_deleting_but_not_gutting(task_type):
    assert alone(s.c(s.WORK, ""), task_type).verdict == "pass"
    assert alone(s.c(s.OFF, ""), task_type).verdict == "reject"
    assert (alone(s.c(s.WORK, s.DEEPER), task_type).verdict == "pass") == (task_type == "cleanup")


def test_a_dead_store_may_go_but_not_the_call_that_filled_it():
    def without(call):
        body = f"\tint ret;\n\n\tret = {call}(lamp);\n\tlamp_off(lamp);\n"
        lines = (
            "@@ -1,4 +1 @@\n",
            *(f"-{x}" for x in body.splitlines(True)[:3]),
            " \tlamp_off(lamp);\n",
        )
        return run_guards(
            read_patches(f"--- a/x.c\n+++ b/x.c\n{''.join(lines)}"), None, Knowledge()
        )

    assert (without("to_bulb").verdict, without("lamp_reset").verdict) == ("pass", "review")


def test_a_tree_of_another_version_vouches_for_nothing(project):
    diff = s.diff_of(s.depends("LAMP_LEGACY")).replace("A lamp.", "A newer lamp.")
    assert guard_patches(project, read_patches(diff), None).verdict == "pass"


def test_arguments_above_a_body_are_not_its_declarations():
    hunk = (
        "@@ -2,6 +2,6 @@ void say(struct lamp *lamp,\n \t\tconst char *text,\n \t\tint level)\n"
        " {\n-\tshow(lamp, text);\n+\tshow(lamp, text, level);\n }\n \n"
    )
    report = run_guards(read_patches(f"--- a/x.c\n+++ b/x.c\n{hunk}"), None, Knowledge())
    assert report.verdict == "pass"


@pytest.mark.parametrize(
    "above",
    [["void", "lamp_off(int on)"], ["#ifdef A", "void lamp_off(int on)"], ["\t\tint on)"], []],
)
def test_a_gutted_function_is_named_wherever_the_hunk_starts(above):
    section = "void lamp_on(void)" if len(above) == 2 else "void lamp_off(int level,"
    lines = [*(f" {line}" for line in above), " {", "-\tlamp_power(on);", " }"]
    header = f"@@ -1,{len(lines)} +1,{len(lines) - 1} @@ {section}"
    diff = "\n".join(["--- a/x.c", "+++ b/x.c", header, *lines, ""])
    (finding,) = run_guards(read_patches(diff), None, Knowledge()).findings
    assert finding.message.startswith("lamp_off() was gutted")


def test_a_finding_points_at_the_offending_line():
    edits = s.first("return 0;")
    (finding,) = alone(edits).findings
    assert s.edited(edits)[finding.path].split("\n")[finding.line - 1] == "\treturn 0;"


_WORDS = (
    'if ( ) { } ; else 0 1 x , return goto : case for while do switch ? && ! = /* */ // \\ " '
    "\n \n \n#if \n#else \n#endif \n#define sizeof - / << KUNIT_EXPECT_EQ ifeq obj-y += x.o "
    "depends on config \t"
)
_SOUP = st.lists(st.sampled_from(_WORDS.split(" ")), max_size=40).map(" ".join)


@settings(max_examples=300)
@given(path=st.sampled_from(list(s.FILES)), soup=_SOUP, at=st.integers(0, 60), cut=st.booleans())
def test_any_text_gets_a_verdict(path, soup, at, cut):
    lines = s.FILES[path].splitlines(keepends=True)
    at %= len(lines)
    text = "".join([*lines[:at], f"{soup};\n", *lines[at + cut :]])
    assert alone([(path, s.FILES[path], text)]).verdict in ("pass", "review", "reject")


_SYMBOLS = "+ - * & | ^ < <= > >= == != && ||"


def _joined(left, symbol, right):
    """An expression is a pair: as C, and as Python."""
    word = {"&&": "and", "||": "or"}.get(symbol)
    value = f"bool({left[1]} {word} {right[1]})" if word else f"{left[1]} {symbol} {right[1]}"
    return f"( {left[0]} {symbol} {right[0]} )", f"int({value})"


_EXPRESSIONS = st.recursive(
    st.sampled_from(["0", "1", "3", "x", "y"]).map(lambda word: (word, word)),
    lambda inner: st.one_of(
        inner.map(lambda e: (f"! ( {e[0]} )", f"int(not {e[1]})")),
        st.builds(_joined, inner, st.sampled_from(_SYMBOLS.split()), inner),
    ),
    max_leaves=7,
)


@settings(max_examples=400)
@given(_EXPRESSIONS)
def test_a_claimed_range_holds_every_real_value(expression):
    in_c, in_python = expression
    low, high = Scope().value(in_c.split())
    for x in range(-2, 5):
        for y in range(-2, 5):
            assert low <= eval(in_python, {"x": x, "y": y}) <= high
