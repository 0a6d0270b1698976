"""Each architecture's and each detector's way to print a stack, with made-up functions."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from khtui.core.errors import KhtuiError
from khtui.kernel.rust_symbols import demangled
from khtui.kernel.splats import find_splats
from khtui.reports.reading import read_report

A = "00000000c0ffee00"
CRASHES = {
    "x86_64": "BUG: kernel NULL pointer dereference, address: 8\nOops: Oops: 0000 [#1] SMP\n"
    "RIP: 0010:peek+0x4/0x20 [ring]\nCall Trace:\n ? stale+0x1/0x2\n pop+0x8/0x30 [ring 12ab]\n"
    " drain.isra.0+0xc/0x40",
    "i386": "Oops: 0000 [#1]\nEIP: peek+0x4/0x20 [ring]\nCall Trace:\n"
    " pop+0x8/0x30\n drain+0xc/0x40",
    "arm": "Unhandled fault: alignment exception\nInternal error: : 1 [#1] ARM\n"
    "PC is at peek+0x4/0x20 [ring]\nLR is at pop+0x8/0x30 [ring]\nCall trace: \n"
    " peek [ring] from pop+0x8/0x30 [ring]\n[<c0ffee00>] (pop [ring]) from [<c0ffee04>] "
    "(drain+0xc/0x40)",
    "arm64": "Unable to handle kernel paging request\nMem abort info:\n"
    "Internal error: Oops: 96000004 [#1] SMP\npc : peek+0x4/0x20 [ring]\n"
    "lr : peek+0x2/0x20 [ring]\n"
    "Call trace:\n peek+0x4/0x20 [ring] (P)\n pop+0x8/0x30\n drain+0xc/0x40",
    "riscv": "Oops - illegal instruction [#1]\nepc : peek+0x4/0x20 [ring]\n ra : pop+0x8/0x30\n"
    f"epc : {A} ra : {A}\n[<{A}>] peek+0x4/0x20 [ring]\n[<{A}>] drain+0xc/0x40",
    "powerpc": "BUG: Kernel NULL pointer dereference on read at 0x8\n"
    f"Oops: Kernel access of bad area, sig: 11 [#1]\nNIP [{A}] peek+0x4/0x20 [ring]\n"
    f"LR [{A}] pop+0x8/0x30\nCall Trace:\n[{A}] [{A}] a_long_stale_name+0x1/0x2 (unreliable)\n"
    f"[{A}] [{A}] drain+0xc/0x40",
    "loongarch": "CPU 1 Unable to handle kernel paging request\nOops[#1]:\n"
    f"  ra: {A} pop+0x8/0x30\n ERA: {A} peek+0x4/0x20 [ring]\nCall Trace:\n"
    f"[<{A}>] peek+0x4/0x20 [ring]\n[<{A}>] drain+0xc/0x40",
    "um": "Kernel panic - not syncing: ring is gone\nRIP: 0033:peek+0x4/0x20 [ring]\n"
    "Call Trace:\n [<60001000>] pop+0x8/0x30\n [<60002000>] drain+0xc/0x40",
    "s390": f"specification exception: 0006 ilc:2 [#1]SMP\n"
    f"Krnl PSW : {A} {A} (peek+0x4/0x20 [ring])\n"
    f"Call Trace:\n [<{A}>] peek+0x4/0x20 [ring] \n([<{A}>] peek+0x2/0x20 [ring])\n"
    f" [<{A}>] pop+0x8/0x30 \n [<{A}>] drain+0xc/0x40 ",
}


def trace(*names):
    return "".join(f" {name}+0x1/0x9\n" for name in names)


def stacks(text):
    """The suspects of each."""
    found = {}
    for frame in read_report(text.encode()).frames:
        if not frame.machinery:
            found.setdefault(frame.stack, []).append(frame.function or f"{frame.path}:{frame.line}")
    return found


@pytest.mark.parametrize("arch", CRASHES)
def test_a_crash_on_each_architecture_is_one_splat_with_all_its_frames(arch):
    report = read_report(CRASHES[arch].encode())
    assert [frame.function for frame in report.frames] == ["peek", "pop", "drain"]
    assert (report.architecture, report.frames[0].module, report.splats) == (arch, "ring", [])
    [in_guest] = find_splats((None, line) for line in CRASHES[arch].split("\n"))
    assert in_guest.frames == ["peek", "pop", "drain"]


DETECTORS = {
    "sleeping": (
        "BUG: sleeping function called from invalid context at lib/ring.h:3\n1 lock held by a/1:\n"
        " #0: ff (&lock){+.+.}-{2:2}, at: drain+0x1/0x9\n"
        f"Call Trace:\n{trace('dump_stack_lvl', '__might_resched', '__kmalloc_noprof', 'pop')}",
        {"": ["lib/ring.h:3", "pop"], "1 lock held by a/1": ["drain"]},
    ),
    "hung task": (
        "INFO: task a:7 blocked for more than 120 seconds.\ntask:a   state:D stack:0\n"
        f"Call Trace:\n{trace('__schedule', 'schedule', '__mutex_lock', 'pop')}",
        {"": ["pop"]},
    ),
    "RCU stall": (
        "rcu: INFO: rcu_sched self-detected stall on CPU\n"
        "rcu: RCU grace-period kthread stack dump:\n"
        f"task:rcu_sched state:R\nCall Trace:\n{trace('gp_loop')}NMI backtrace for cpu 1\n"
        f"Call Trace:\n{trace('dump_stack', 'tick', 'asm_sysvec_apic_timer_interrupt')}"
        f"RIP: 0010:peek+0x1/0x9\n{trace('pop')}",
        {
            "NMI backtrace for cpu 1": ["peek", "pop"],
            "RCU grace-period kthread stack dump": ["gp_loop"],
        },
    ),
    "kmemleak": (
        "unreferenced object 0xffff0000 (size 8):\n  hex dump (first 8 bytes):\n    00 00\n"
        f"  backtrace (crc 1f):\n{trace('kmemleak_alloc', '__kmalloc_cache_noprof', 'push')}",
        {"": ["push"]},
    ),
    "kmemleak, per CPU": (
        "unreferenced object (percpu) 0x607e0000 (size 8):\n"
        f"  backtrace (crc 0):\n{trace('kmemleak_alloc_percpu', 'push')}",
        {"": ["push"]},
    ),
    "KCSAN": (
        f"BUG: KCSAN: data-race in pop / push\n\nwrite to 0xf0 by task 1:\n{trace('push', 'fill')}"
        f"\nread to 0xf0 by task 2:\n{trace('pop')}",
        {"write to 0xf0 by task 1": ["push", "fill"], "read to 0xf0 by task 2": ["pop"]},
    ),
    "KFENCE": (
        "BUG: KFENCE: use-after-free read in peek+0x1/0x9\n\nUse-after-free read at 0xf0:\n"
        f"{trace('peek', 'pop')}\nallocated by task 1:\n{trace('push')}freed by task 1:\n"
        f"{trace('drain')}",
        {
            "Use-after-free read at 0xf0": ["peek", "pop"],
            "allocated by task 1": ["push"],
            "freed by task 1": ["drain"],
        },
    ),
    "KMSAN": (
        f"BUG: KMSAN: uninit-value in peek+0x1/0x9\n{trace('peek')}"
        + f"Uninit was stored to memory at:\n{trace('push')}" * 2,
        {
            "": ["peek"],
            "Uninit was stored to memory at": ["push"],
            "Uninit was stored to memory at (2)": ["push"],
        },
    ),
    "lockdep": (
        "[ 1.000001] WARNING: possible circular locking dependency detected\n[ 1.000002] \n"
        f"            -> #1 (a){{+.+.}}-{{4:4}}:\n{trace('push')}[ 1.000003] \n"
        f"            -> #0 (b){{+.+.}}-{{4:4}}:\n{trace('pop')}"
        f"            stack backtrace:\nCall Trace:\n{trace('pop')}",
        {"-> #1": ["push"], "-> #0": ["pop"], "stack backtrace": ["pop"]},
    ),
    "Rust": (
        "rust_kernel: panicked at rust/ring.rs:4:2:\nempty\n------------[ cut here ]------------\n"
        "kernel BUG at rust/helpers/bug.c:7!\nOops: invalid opcode: 0000 [#1]\nCall Trace:\n"
        + trace("_RNvNtCs1_4core9panicking9panic_fmt", "_RNvMCs2_4ringNtB2_4Ring3pop"),
        {"": ["rust/ring.rs:4", "ring::Ring::pop"]},
    ),
    "7.x and syzbot": (
        "WARNING: lib/ring.h:3 at peek lib/ring.h:3 [inline], CPU#0: a/1\n"
        "WARNING: lib/ring.h:3 at pop+0x1/0x9 lib/ring.c:8, CPU#0: a/1\n"
        "RIP: 0010:peek lib/ring.h:3 [inline]\nRIP: 0010:pop+0x1/0x9 lib/ring.c:8\n"
        "Call Trace:\n step lib/ring.c:20 [inline]\n drain+0x1/0x9 lib/ring.c:30",
        {"": ["peek", "pop", "step", "drain"]},
    ),
    "no symbols": (
        "WARNING: CPU: 0 PID: 1 at lib/ring.c:8 0x81230000 [ring@1a2b+0x8000]\nCall Trace:\n"
        "[<80001000>] 0x80001000",
        {"": ["lib/ring.c:8"]},
    ),
    "panic_on_warn": (
        "WARNING: CPU: 0 PID: 1 at lib/ring.c:8 pop+0x1/0x9\nKernel panic - not syncing: "
        f"panic_on_warn set\nCall Trace:\n{trace('dump_stack', 'panic', '__warn', 'drain')}",
        {"": ["pop", "drain"]},
    ),
}


@pytest.mark.parametrize("detector", DETECTORS)
def test_each_detectors_stacks_keep_their_labels_and_the_culprit_is_first(detector):
    text, expected = DETECTORS[detector]
    assert list(stacks(text).items()) == list(expected.items())
    assert read_report(text.encode()).splats == []


def test_splats_stay_apart_and_any_can_be_chosen():
    log = f"{CRASHES['arm64']}\n{DETECTORS['kmemleak'][0]}{CRASHES['arm64']}".encode()
    first, second = read_report(log), read_report(log, 2)
    assert (len(first.frames), second.frames[-1].function) == (3, "push")
    assert first.splats == [first.title, second.title]
    with pytest.raises(KhtuiError, match="no splat 3: the input holds 2"):
        read_report(log, 3)


def warning(line, *callers):
    return (
        f"WARNING: CPU: 0 PID: 1 at lib/ring.c:{line} pop+0x1/0x9\nRIP: 0010:pop+0x1/0x9\n"
        f"Call Trace:\n{trace(*callers)}---[ end trace 0 ]---\n"
    )


def test_only_the_same_place_and_frames_are_a_repeat_and_repeats_are_counted():
    log = warning(8, "drain") * 3 + warning(9, "drain") + warning(8, "flush")
    report = read_report(log.encode())
    assert (len(report.splats), report.notes[-1].endswith("folded: 2.")) == (3, True)


def test_a_quoted_heading_is_neither_a_splat_nor_a_repeat():
    whole = warning(8, "drain")
    report = read_report(f"{whole.splitlines()[0]}\nis what I get:\n{whole}".encode())
    assert (len(report.frames), report.splats, report.notes) == (2, [], [])


@pytest.mark.parametrize("only", ["drain", "pop"])
def test_a_trace_of_one_frame_is_recognised(only):
    assert read_report(warning(8, only).encode()).notes == []


def test_only_a_heading_or_a_trace_goes_before_a_builds_messages():
    error = "lib/ring.c:3:1: error: bad\n"
    assert "bad" in read_report(f"{error}See:\n  pop lib/ring.c:9\n".encode()).title
    for splat in (warning(8, "drain"), trace("pop", "drain")):
        report = read_report((error + splat).encode())
        assert (report.frames[0].function, "set aside" in report.notes[-1]) == ("pop", True)


def test_registers_repeated_after_the_end_are_no_second_splat():
    log = f"{CRASHES['x86_64']}\n---[ end trace 0 ]---\nRIP: 0010:peek+0x4/0x20 [ring]"
    assert read_report(log.encode()).splats == []


def test_two_tasks_that_print_at_once_stay_apart():
    one, two = (f"BUG: {n}\nCall Trace:\n{trace(n, n * 2)}".splitlines() for n in "ab")
    mixed = [f"[ 1.000001][ T1] {a}\n[ 1.000002][ T2] {b}" for a, b in zip(one, two, strict=True)]
    assert stacks("\n".join(mixed)) == {"": ["a", "aa"]}


def test_in_a_guest_a_further_trace_or_panic_is_never_taken_for_part_of_a_splat():
    warning = "WARNING: CPU: 0 PID: 1 at lib/ring.c:8 pop+0x1/0x9\n"
    for text in (
        f"{warning}Call Trace:\n{trace('pop')}odd\nCall Trace:\n{trace('push')}",
        f"{warning}Kernel panic - not syncing: ring is gone",
        "BUG: unable to handle page fault\nOops: 0000 [#1]\nOops: 0000 [#2]",
    ):
        assert len(find_splats((None, line) for line in text.split("\n"))) == 2


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (DETECTORS["no symbols"][0], "only addresses"),
        ("BUG: odd\nCall Trace:\n ? pop+0x1/0x9", "unreliable"),
        ("BUG: odd\nCall Trace:\n pop in some new form", "No frame of the call trace"),
        ("BUG: odd", "no call trace"),
    ],
)
def test_what_could_not_be_read_is_said(text, said):
    [note] = read_report(text.encode()).notes
    assert said in note


@settings(derandomize=True)
@given(st.text("NvMXYICBsERT_0123ab", max_size=40))
def test_a_damaged_rust_symbol_is_no_error(tail):
    assert demangled(f"_R{tail}")


LINES = [line for text, _ in DETECTORS.values() for line in text.split("\n")]
LINES += [line for text in CRASHES.values() for line in text.split("\n")]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(LINES), st.integers(0, 90)), max_size=25))
def test_shuffled_and_cut_lines_give_only_names_that_they_hold(lines):
    text = "BUG: odd\n" + "\n".join(line[:length] for line, length in lines)
    for frame in read_report(text.encode()).frames:
        assert frame.function.rpartition(":")[2] in text
