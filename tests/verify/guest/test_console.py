"""Splats, KUnit results and step endings, from console text to problems."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from khtui.verify.guest.console import Console
from khtui.verify.guest.problems import problems_in, split_new
from khtui.verify.guest.qemu import Boot
from khtui.verify.guest.steps import GuestStep

COMMAND = GuestStep("command", "poke", "./command", 5)
SELFTEST = GuestStep("kselftest", "demo:all", "./all", 5)
MODULE = GuestStep("load", "demo", "modules/demo.ko", 5)
FINISHED = "khtui: userspace\nkhtui: done 0"
SUITES = """\
KTAP version 1
1..3
    KTAP version 1
    # Subtest: sums
    1..3
    ok 1 small
        KTAP version 1
        # Subtest: table
        ok 1 zero
    # table: EXPECTATION FAILED at lib/sums_kunit.c:31
    Expected want == sum(n), but
        want == 3 (0x3)
        sum(n) == 4 (0x4)
        not ok 2 two
    # table: pass:1 fail:1 skip:0 total:2
    not ok 2 table
    ok 3 huge # SKIP needs 64 GB
# sums: pass:1 fail:1 skip:1 total:3
not ok 1 sums
    KTAP version 1
    # Subtest: broken
    1..1
    # broken: failed to initialize (-12)
not ok 2 broken
    KTAP version 1
    # Subtest: fine
    1..1
    ok 1 only
ok 3 fine"""


def stamped(text: str) -> str:
    return "".join(f"[    0.{n:06}] {line}\r\n" for n, line in enumerate(text.split("\n")))


def console_of(text: str) -> Console:
    console = Console()
    console.feed(stamped(text))
    return console


def problems(text: str, *steps: GuestStep, stopped: str = "", statement: str = ""):
    boot = Boot(console_of(text), list(steps), Path("log"), "TCG", stopped)
    return problems_in(boot, lambda path, line: statement)


def during(text: str, ending: str = "exit 0") -> str:
    return f"khtui: userspace\nkhtui: begin 0\n{text}\nkhtui: end 0 {ending}\nkhtui: done 0"


def warning(line: int = 10, pid: int = 1, function: str = "poke") -> str:
    return (
        "------------[ cut here ]------------\nbad count\n"
        f"WARNING: CPU: 0 PID: {pid} at lib/demo.c:{line} {function}+0x{line:x}/0x99\n"
        f"RIP: 0010:{function}+0x1/0x99\nCall Trace:\n <TASK>\n ? stale+0x1/0x2\n"
        " caller.isra.0+0x4/0x20\n </TASK>\n---[ end trace 0000000000000000 ]---\n"
    )


def test_a_warning_names_its_place_remark_and_stack():
    [found] = problems(warning() + FINISHED, statement="\tWARN(n, ...);")
    assert found.place == ("lib/demo.c", 10)
    assert list(found.functions) == ["poke", "caller"]
    assert "lib/demo.c:10 poke: bad count (while booting): WARN(n, ...);" in found.message


@pytest.mark.parametrize(
    "heading",
    [
        "WARNING: lib/demo.c:10 at poke+0x1/0x2, CPU#0: swapper/0/1",
        "WARNING: possible circular locking dependency detected",
        "[ BUG: Invalid wait context ]",
        "BUG: KASAN: slab-use-after-free in poke+0x1/0x2",
        "BUG: sleeping function called from invalid context at mm/demo.c:3",
        "BUG kmalloc-8 (Not tainted): Poison overwritten",
        "UBSAN: shift-out-of-bounds in lib/demo.c:1:2",
        "watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [sh:7]",
        "rcu: INFO: rcu_sched self-detected stall on CPU",
        "INFO: task sh:7 blocked for more than 20 seconds.",
        "Oops: general protection fault, probably for non-canonical address 0xdead: 0000 [#1] SMP",
        "Unable to handle kernel paging request at virtual address ffff0000",
        "demo: cannot create duplicate",
    ],
)
def test_each_kind_of_splat_is_one_problem_with_its_function(heading):
    trace = "CPU: 0 PID: 1\nCall Trace:\n dump_stack_lvl+0x1/0x2\n poke+0x1/0x2"
    [found] = problems(f"{heading}\n{trace}\n{FINISHED}")
    assert heading.strip("[] ")[:20] in found.message
    assert list(found.functions) == ["poke"]


def test_a_crash_with_three_headings_is_one_problem():
    [found] = problems(
        "BUG: kernel NULL pointer dereference, address: 0000000000000000\n"
        "Oops: Oops: 0002 [#1] SMP\nRIP: 0010:poke+0x1/0x2\n---[ end trace 0 ]---\n"
        "Kernel panic - not syncing: Attempted to kill init! exitcode=0x9"
    )
    assert "NULL pointer dereference" in found.message
    assert "in poke" in found.message


def test_a_commands_output_is_never_a_splat_or_a_result():
    printed = "\n".join(f"khtui| {line}" for line in (warning() + SUITES).split("\n"))
    assert problems(during(printed), COMMAND) == []


def test_a_late_splat_belongs_to_the_step_before_it():
    text = f"khtui: begin 0\nkhtui: end 0 exit 0\n{warning()}khtui: done 512"
    [found] = problems(text, COMMAND)
    assert found.step == COMMAND


def test_moved_warnings_are_old_but_repeated_or_swapped_ones_are_new():
    base = problems(warning() + FINISHED, statement="WARN(a);")

    def new(text, statement="WARN(a);"):
        return len(split_new(problems(text + FINISHED, statement=statement), base)[0])

    assert new(warning(line=55, pid=31)) == 0
    assert new(warning() * 2) == 1
    assert new(warning(function="other")) == 1
    assert new(warning(), statement="WARN(b);") == 1


def test_kunit_cases_are_the_innermost_results():
    found = [(c.title, c.parameter, c.state) for c in console_of(SUITES).cases()]
    assert found == [
        ("sums.small", "", "pass"),
        ("sums.table", "zero", "pass"),
        ("sums.table", "two", "fail"),
        ("sums.huge", "", "skip"),
        ("broken", "", "fail"),
        ("fine.only", "", "pass"),
    ]


def test_a_kunit_failure_quotes_the_expectation():
    first, second = problems(f"{SUITES}\n{FINISHED}")
    assert first.place == ("lib/sums_kunit.c", 31)
    assert "sums.table [two] failed: Expected want == sum(n), but want == 3" in first.message
    assert "broken failed: failed to initialize (-12)" in second.message


@pytest.mark.parametrize(
    ("step", "ending", "words"),
    [
        (COMMAND, "exit 3", "the command `poke` failed with status 3: why"),
        (COMMAND, "exit 4", "failed with status 4"),
        (COMMAND, "signal 11", "was killed: Segmentation fault"),
        (COMMAND, "timeout 5", "hung: it did not end in 5 s"),
        (MODULE, "exit 12", "loading module demo failed: Cannot allocate memory (-ENOMEM)"),
    ],
)
def test_a_failed_step_says_how(step, ending, words):
    [found] = problems(during("khtui| why", ending), step)
    assert words in found.message


def test_a_kselftest_that_already_failed_can_fail_more():
    base = problems(during("khtui| not ok 1 first", "exit 1"), SELFTEST)
    after = problems(during("khtui| not ok 1 first\nkhtui| not ok 2 second", "exit 1"), SELFTEST)
    [new], _ = split_new(after, base)
    assert new.message.endswith("not ok second")
    assert problems(during("khtui| no device", "exit 4"), SELFTEST) == []


def test_a_hang_names_the_initcall_that_never_returned():
    text = "calling  a+0x0/0x1 @ 1\ninitcall a+0x0/0x1 returned 0\ncalling  stuck+0x0/0x1 @ 1"
    [found] = problems(text, stopped="no progress for 5 s")
    assert "hung while booting, in stuck: no progress for 5 s" in found.message


def test_taint_without_a_splat_is_a_problem_but_the_test_flag_is_not():
    assert "tainted (W)" in problems("khtui: done 512")[0].message
    assert problems(f"khtui: done {1 << 18}") == []


WHOLE = stamped(warning() + SUITES + "\n" + during("khtui| hello"))


@given(st.lists(st.integers(0, len(WHOLE))))
def test_where_the_text_is_cut_into_pieces_does_not_matter(cuts):
    whole, pieces = Console(), Console()
    whole.feed(WHOLE)
    edges = [0, *sorted(cuts), len(WHOLE)]
    for start, end in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        pieces.feed(WHOLE[start:end])
    assert pieces == whole


@given(st.lists(st.sampled_from((warning() + SUITES + "\n" + during("x")).split("\n")) | st.text()))
def test_a_boot_that_never_says_done_always_has_a_problem(lines):
    assert problems("\n".join(line for line in lines if "done" not in line), COMMAND)
