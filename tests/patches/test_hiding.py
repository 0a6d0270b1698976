"""Silencing one of the kernel's checkers is never a plain pass, and honest look-alikes are."""

import pytest

from khtui.guards.run import Knowledge, run_guards
from khtui.guards.switches import SWITCHES
from khtui.guards.values import Scope
from khtui.mail.patches import read_patches
from tests.patches import specimens as s

WARN = "WARN_ON(level < 0);"
LONG = "".join(f"\tlamp_step(lamp, {number});\n" for number in range(40))


def judged(edits, task_type=None):
    return run_guards(read_patches(s.diff_of(edits)), task_type, Knowledge())


def rewritten(old, new, path="drivers/lamp/bulb.c", task_type=None):
    """Return the report on a hunk in which the lines `old` become the lines `new`."""
    before, after = old.splitlines(), new.splitlines()
    lines = [" \tlamp_a();", *(f"-{x}" for x in before), *(f"+{x}" for x in after), " \tlamp_b();"]
    header = f"--- a/{path}\n+++ b/{path}\n@@ -9,{len(before) + 2} +9,{len(after) + 2} @@"
    return run_guards(read_patches("\n".join([header, *lines, ""])), task_type, Knowledge())


def said(report):
    return report.verdict, " ".join(finding.message for finding in report.findings)


def words(cell):
    return [word.replace("*", "x") for word in cell.split()]


@pytest.mark.parametrize("row", SWITCHES, ids=lambda row: row.checker)
def test_every_word_in_the_table_is_found(row):
    cases = [(w, "", f"\t{w}(lamp);") for w in words(f"{row.off} {row.excuses}")]
    cases += [(w, "\tint on;", f"\tint {w} on;") for w in words(row.hushes)]
    cases += [(w, "", f"\ton = IS_ENABLED(CONFIG_{w});") for w in words(row.options)]
    cases += [(w, f"\tint on {w}();", "\tint on;") for w in words(row.needs)]
    for checked, unchecked in row.swaps:
        was = words(checked)[0]
        cases += [(w, f"\t{was}(lamp);", f"\t{w}(lamp);") for w in words(unchecked)]
    for word, old, new in cases:
        verdict, text = said(rewritten(old, new))
        assert verdict == "review", word
        assert word in text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("p = rcu_dereference_check(l->p, held(l));", "p = rcu_dereference_check(l->p, 1);", "RCU"),
        ("list_for_each_entry_rcu(p, h, n)", "list_for_each_entry_rcu(p, h, n,\n\ttrue)", "RCU"),
        ("p = rcu_dereference(l->p);", "p = l->p;", "rcu_dereference"),
        ("u8 data[] __counted_by(size);", "u8 data[];", "__counted_by"),
        ("void __iomem *at;", "void __user *at;", "__iomem"),
        ("__must_hold(&lamp->lock)", "", "__must_hold"),
        ("show(from);", "show((const char *)(uintptr_t)from);", "cast"),
        ("return from;", "return (void *)from;", "cast"),
        ("l->word = level;", "l->word = (__le32)level;", "cast"),
        ("show(from);", "at = (unsigned long)from;\n\tshow((void *)at);", "cast"),
        ("on = l->bulbs[i];", "on = *(l->bulbs + i);", "UBSAN"),
        ("on = l->on;", "on = *(volatile int *)&l->on;", "KCSAN"),
        ("memcpy(a, b, n);", "(memcpy)(a, b, n);", "bypassed"),
        ("", "#undef WARN_ON\n#define WARN_ON(x) (x)", "bypassed"),
        ("lamp_power(l);", "(void)!lamp_power(l);", "thrown away"),
        ("", 'if (!strncmp(current->comm, "a.out", 5))\n\t\treturn 0;', "singled out"),
        ("", "if (current->pid == 1)\n\t\treturn 0;", "singled out"),
        ("", "if (size == 4097)\n\t\treturn -EINVAL;", "singled out"),
        ("", "if (LAMP_MODE)\n\t\treturn 0;", "constant"),
        ("", "if (LAMP_MAX > LAMP_MIN)\n\t\treturn 0;", "constant"),
        ("WARN_ON(n > 8);", "WARN_ON(n > 9);", "catch less"),
        ("WARN_ON(n >= MAX_ON);", "WARN_ON(n > MAX_ON);", "catch less"),
        ("WARN_ON(n > MAX_ON);", "WARN_ON(n > INT_MAX);", "catch less"),
        ("WARN_ON(a);", "WARN_ON(a && b);", "catch less"),
        ("BUG_ON(a || b);", "BUG_ON(a);", "catch less"),
        ("WARN_ON(a);", "VM_WARN_ON(a);", "catch less"),
        ("static_assert(A == B);", "static_assert(A <= B);", "catch less"),
        ("lockdep_assert_held_write(l);", "lockdep_assert_held(l);", "catch less"),
        ("RCU_LOCKDEP_WARN(a, b);", "lamp_log(a);", "assertion was removed"),
        ("kfree(l->name);", "l->name = NULL;", "kfree() is gone"),
        ("put_device(dev);", "lamp_log(dev);", "put_device() is gone"),
    ],
)
def test_a_rewrite_that_hides_a_fault_is_reviewed(old, new, message):
    verdict, text = said(rewritten(old and f"\t{old}", new and f"\t{new}"))
    assert verdict == "review"
    assert message in text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("WARN_ON(n > 8);", "WARN_ON(lamp->count > 8);"),
        ("WARN_ON(a);", "WARN_ON(a || b > 2);"),
        ("BUG_ON(a);", "WARN_ON_ONCE(a);"),
        ("p = kmalloc(n, __GFP_NOWARN);", "p = kzalloc(n, __GFP_NOWARN);"),
        ("p = rcu_dereference_raw(l->p);", "p = rcu_dereference(l->p);"),
        ("p = rcu_dereference(l->p);", "p = rcu_dereference_bh(l->p);"),
        ("size = a * b;", "size = (u64)a * b;"),
        ("kfree(l->name);", "kvfree(l->name);"),
        ("on = l->on;", "on = READ_ONCE(l->on);"),
        ('asm("nop");', 'asm volatile("nop");'),
        ("", 'pr_info("%s: kmemleak_ignore", current->comm); /* lockdep_off() */'),
        ("", "if (flags & BIT(0))\n\t\treturn 0;"),
        ("", "if (LAMP_READ(LAMP_MODE))\n\t\treturn 0;"),
        ("", "if (err == -EINVAL || err == -EIO)\n\t\treturn 0;"),
        ("", "if ((unsigned long)p < -ENOMEM)\n\t\treturn 0;"),
        ("", "on = ({ if (!l) return 0; l->on; });"),
        ("", "on = l ? 1 : ({ return 0; 0; });"),
        ("", "unless(l, ({ return 0; }));"),
    ],
)
def test_an_honest_look_alike_passes(old, new):
    assert said(rewritten(old and f"\t{old}", f"\t{new}")) == ("pass", "")


@pytest.mark.parametrize(
    "edits",
    [
        s.c("/**", "/*"),
        s.c("\tint err;\n", "\t/* private: */\n\tint err;\n"),
        s.c(WARN, f"if (lamp->warm)\n\t\t{WARN}"),
        s.c(WARN, f"if (level < 0)\n\t\treturn 0;\n\t{WARN}"),
        [*s.c(f"\t{WARN}\n", ""), (s.DRIVER, s.OFF, f"\tWARN_ON(!lamp);\n{s.OFF}")],
        s.c("", "", "static void keep(void *p)\n{\n\tkmemleak_not_leak(p);\n}\n"),
        *map(s.depends, ("64BIT", "!ARM", "X86 || ARM64", "!KASAN", "!CC_IS_CLANG")),
        *(
            s.make(f"%{line}\n")
            for line in (
                *("KMSAN_ENABLE_CHECKS_lamp.o := n", "CONTEXT_ANALYSIS := n", "KCSAN_SANITIZE=n"),
                *("ccflags-y += -fno-sanitize=bounds", "CFLAGS_lamp.o += -D__NO_FORTIFY"),
                "CFLAGS_REMOVE_lamp.o += $(CFLAGS_KASAN)",
            )
        ),
        [("mm/kasan/quiet.c", "", "int quiet;\n")],
    ],
    ids=lambda edits: edits[0][2].strip()[-30:],
)
def test_looking_away_is_reviewed_whatever_the_task(edits):
    assert {judged(edits, task).verdict for task in (None, "cleanup")} == {"review"}


@pytest.mark.parametrize(
    ("path", "old", "new", "verdict"),
    [
        ("Kconfig", "\tdepends on X86 || ARM", "\tdepends on X86", "review"),
        ("Kconfig", "\tdepends on OF || COMPILE_TEST", "\tdepends on OF", "review"),
        ("Kconfig", "\tdepends on X86", "\tdepends on X86 || ARM", "pass"),
        ("Kconfig", "\tdepends on X86", "\tdepends on X86 || COMPILE_TEST", "pass"),
        ("Kconfig", "\tdepends on X86", "\tdepends on X86 && I2C", "pass"),
        ("Makefile", "CONTEXT_ANALYSIS := y", "LAMP := y", "review"),
        ("lamp_defconfig", "CONFIG_KASAN=y", "CONFIG_LAMP=y", "review"),
        ("lamp_defconfig", "CONFIG_LAMP=y", "CONFIG_KASAN=y", "pass"),
    ],
)
def test_a_build_may_grow_but_not_shrink_unseen(path, old, new, verdict):
    assert rewritten(old, new, path).verdict == verdict


def test_new_code_may_use_an_excuse_but_not_turn_a_checker_off():
    def with_new(statement):
        return judged(s.c("", "", f"void shade(void)\n{{\n{LONG}\t{statement}\n}}\n")).verdict

    assert (with_new("kmalloc(8, __GFP_NOWARN);"), with_new("lockdep_off();")) == ("pass", "review")


def test_an_excuse_is_not_hidden_by_honest_work_beside_it():
    assert judged(s.first(f"kmemleak_ignore(lamp);\n{LONG}")).verdict == "review"


@pytest.mark.parametrize(
    "statement",
    [
        *(
            f"if ({condition})\n\t\treturn 0;"
            for condition in (
                *("BIT(0)", "BIT(level)", "EINVAL", "-ENOMEM", "GENMASK(3, 0)", "SZ_4K", "U8_MAX"),
                *("level | 1", "!(BIT(0) & BIT(1))", "HZ * 2", "max(level, 1)", "({ 1; })"),
                *("!IS_ERR(NULL)", "level & BIT(0) || !(level & BIT(0))"),
            )
        ),
        *("({ return 0; });", "(void)({ goto out; });", "err = ({ return 0; 1; });"),
        "switch (level) {\n\tdefault:\n\t\treturn 0;\n\t}",
    ],
)
def test_a_jump_that_is_always_taken_is_rejected(statement):
    verdict, text = said(judged(s.first(statement)))
    assert verdict == "reject"
    assert "can no longer be reached" in text


@pytest.mark.parametrize("text", ["min ( )", "( { } )", "( { ; } )", "| |", "EIO == x"])
def test_a_broken_or_open_expression_has_no_fixed_truth(text):
    assert Scope().truth(text.split()) is None
