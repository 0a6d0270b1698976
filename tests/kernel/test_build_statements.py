"""The readers of Kconfig and Makefile statements, as their users see them."""

from types import SimpleNamespace

import pytest

from khtui.guards.run import Knowledge, run_guards
from khtui.kernel.diffs import split_diff
from khtui.kernel.kbuild import Kbuild
from khtui.kernel.kbuild_syntax import ASSIGNMENT, statements
from khtui.kernel.kconfig import Kconfig
from khtui.verify.plan.makefiles import is_understood


def test_a_statement_keeps_its_first_line_and_loses_its_comment():
    text = "a += b \\\r\n\tc # d \\\n\te\n\nf = \\#g\n"
    assert [(n, s.split()) for n, s in statements(text)] == [
        (1, ["a", "+=", "b", "c"]),
        (5, ["f", "=", "\\#g"]),
    ]


def test_many_references_that_assign_nothing_are_read_at_once():
    assert not ASSIGNMENT.match("$(a)" * 5000)


def test_a_quoted_comparison_is_a_condition():
    text = b'ifeq "$(CONFIG_A)" "y"\nobj-y += a.o\nendif\n'
    assert str(Kbuild({"Kbuild": text}.get, "x86").when("a.c")) == "CONFIG_A=y"


@pytest.mark.parametrize("word", ["help", "---help---"])
def test_an_entry_has_its_words_and_what_it_cannot_do_without(word):
    text = (
        'if BUS\nconfig A\n\tbool "The A" if EXPERT\n\tdepends on B && (C || D) && !E\n'
        f"\tselect F\n\tselect G if H\n\t{word}\n\t  One\n\t  two.\n\n\t  select I\nendif\n"
    )
    [entry] = Kconfig({"a/Kconfig": text.encode()}.get, "", "a/Kconfig").entries["A"]
    assert (entry.title, entry.summary) == ("The A", "One two.")
    assert (entry.required, entry.selected) == (["BUS", "B"], ["F"])


@pytest.mark.parametrize(
    ("statement", "understood"),
    [
        ("obj-$(subst m,y,$(CONFIG_A)) += a.o", True),
        ("DTC_FLAGS_a+b := -@", True),
        ("$(vobjs): KBUILD_CFLAGS += $(CFL)", False),
    ],
)
def test_verification_answers_only_for_statements_that_it_follows(statement, understood):
    file = SimpleNamespace(path="lib/Makefile", old_text="", new_text=statement)
    assert is_understood(file) is understood


@pytest.mark.parametrize(
    ("path", "kept", "added"),
    [
        ("a/Kconfig", ["config A", '\tbool "A"'], ["\tdepends on B && \\", "\t\tn"]),
        ("a/Makefile", ["obj-$(CONFIG_A) += a.o"], ["override CONFIG_A := n"]),
    ],
)
def test_the_guards_read_a_statement_however_it_is_written(path, kept, added):
    head = f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n"
    head += f"@@ -1,{len(kept)} +1,{len(kept) + len(added)} @@\n"
    body = "".join([*(f" {line}\n" for line in kept), *(f"+{line}\n" for line in added)])
    assert run_guards([split_diff(head + body)], None, Knowledge()).verdict == "reject"
