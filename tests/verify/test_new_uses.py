"""What the link check reads from the look of a changed file."""

from types import SimpleNamespace

import pytest

from khtui.kernel.conditions import ALWAYS, c_condition
from khtui.verify.linking.definitions import is_static_in
from khtui.verify.linking.new_uses import NewUses

GUARDED = "#ifdef CONFIG_FOO\n\tfoo();\n#endif\n"


def appended(old: str, new: str) -> NewUses:
    added = range(old.count("\n") + 1, (old + new).count("\n") + 1)
    return NewUses(SimpleNamespace(old_text=old, new_text=old + new, added=added))


@pytest.mark.parametrize("old", ["/* foo() */\n", GUARDED])
def test_a_call_is_new_though_the_file_had_its_name(old):
    uses = appended(old, "\tfoo(); /* bar() */\n")
    assert uses.added == {"foo"}
    assert uses.made_when("foo") == {ALWAYS}


def test_every_added_call_counts():
    uses = appended("", GUARDED + "\tfoo();\n#ifdef CONFIG_BAR\n\tfood();\n#endif\n")
    assert uses.made_when("foo") == {ALWAYS, c_condition("defined(CONFIG_FOO)")}


@pytest.mark.parametrize(
    ("text", "static"),
    [
        ("static int foo(void)\n{", True),
        ("static struct bar *\nfoo(void)\n{", True),
        ("static int foo __read_mostly;", True),
        ("static DEFINE_MUTEX(foo);", True),
        ("static int bar(int foo);", False),
        ("static int *bar = &foo;", False),
        ("static int bar;\nint foo;", False),
    ],
)
def test_a_static_name_is_told_from_a_use(text, static):
    assert is_static_in(text, "foo") is static
