"""From frames and a build's messages to files of a small tree."""

import msgspec
import pytest

from khtui.reports.model import BugReport
from khtui.reports.reading import read_report


def function(name, body="0", before="int"):
    return f"{before} {name}(void)\n{{\n\treturn {body};\n}}\n"


FILES = {
    "Makefile": "VERSION = 7\nPATCHLEVEL = 3\n",
    "Kbuild": "obj-y += drivers/\n",
    "arch/arm64/fault.c": function("fault") + function("idle") + function("only_arm64"),
    "arch/x86/fault.c": function("fault"),
    "arch/x86/boot/fault.c": function("early"),
    "arch/arm64/boot/dts/board.dts": "/dts-v1/;\n",
    "kernel/idle.c": function("idle", before="int __weak") + function("run"),
    "include/ring.h": function("may_sleep", before="static inline int"),
    "drivers/Makefile": "obj-m += big-ring.o\nbig-ring-y := core.o io.o\n",
    "drivers/core.c": function("probe"),
    "drivers/io.c": function("idle_io") + function("send", "lost()"),
    "rust/ring.rs": "fn pop() {\n    panic!();\n}\n",
    "Documentation/ring.yaml": "a: b\n",
}
ROBOT = "All errors (new ones prefixed by >>):\n\n   drivers/core.c:1:1: warning: old\n"


@pytest.fixture
def imported(make_repo, open_workspace):
    workspace = open_workspace(make_repo(FILES))
    return lambda text: workspace.call("report_import", {"text": text})


def rendered(report):
    return [frame.render() for frame in report.frames]


def test_only_the_splats_own_architecture_counts_and_weak_defaults_yield_to_it(imported):
    frames = "".join(f" {name}+0x1/0x9\n" for name in ("fault", "idle", "only_arm64", "early"))
    on_arm64 = ["arch/arm64/fault.c"] * 3 + [""]
    assert [f.path for f in imported(f"Call trace:\n{frames}").frames] == on_arm64
    assert [f.path for f in imported(" fault+0x1/0x9\n only_arm64+0x1/0x9").frames] == on_arm64[:2]
    assert rendered(imported(f"Call Trace:\n <TASK>\n{frames}"))[:3] == [
        "fault  arch/x86/fault.c:1 (its start)",
        "idle  kernel/idle.c:1 (its start)",
        "only_arm64  (found only in other architectures)",
    ]
    assert "set ARCH" in rendered(imported(" fault+0x1/0x9"))[0]


def test_an_outside_modules_function_is_not_put_on_a_namesake(imported):
    report = imported(" probe+0x1/0x9 [vendor]\n probe+0x2/0x9 [big_ring]\n")
    assert rendered(report) == [
        "probe  (not in a module vendor of this tree)",
        "probe  drivers/core.c:1 (its start)",
    ]
    copy = imported("BUG: odd\nModules linked in: big_ring(OE)\n probe+0x2/0x9 [big_ring]\n")
    assert "built outside a tree" in copy.notes[-1]


def test_a_headings_line_comes_first_and_another_release_is_said(imported):
    report = imported(
        "BUG: sleeping function called from invalid context at ./include/ring.h:3\n"
        "CPU: 0 PID: 1 Comm: a Not tainted 6.12.0\nCall Trace:\n run+0x1/0x9\n"
    )
    assert rendered(report) == ["may_sleep  include/ring.h:3", "run  kernel/idle.c:5 (its start)"]
    assert "from Linux 6.12 and this tree is 7.3" in report.notes[-1]
    assert rendered(imported("rust_kernel: panicked at rust/ring.rs:2:5:")) == ["rust/ring.rs:2"]
    assert rendered(imported("kernel BUG at gone/a.c:2!")) == ["(gone/a.c is not in this tree)"]


USE, START = "send  drivers/io.c:7", "send  drivers/io.c:5 (its start)"
MESSAGES = {
    "drivers/io.c:7:2: error: bad": USE,
    "drivers/io.c:7:2: sparse: sparse: bad": USE,
    "drivers/io.c:7 send() warn: bad": USE,
    "drivers/io.c:7:2-5: Unneeded semicolon": USE,
    "drivers/io.c:7: warning: Function parameter or member 'a' not described in 'send'": USE,
    "Warning: drivers/io.c:7 function parameter 'a' not described in 'send'": USE,
    'ERROR: modpost: "lost" [drivers/big-ring.ko] undefined!': USE,
    "ERROR: modpost: drivers/big-ring.ko: symbol 'lost' undefined!": USE,
    "ERROR: modpost: module big_ring uses symbol lost from namespace N, but does not": USE,
    "WARNING: modpost: vmlinux: section mismatch in reference: send+0x4 (section: .text)": START,
    "WARNING: modpost: missing MODULE_DESCRIPTION() in drivers/io.o": "drivers/io.c",
    "ld: vmlinux.o: in function `send':\nio.c:(.text+0x4): undefined reference to `lost'": USE,
    "ld: drivers/io.o: in function `send':\n(.text+0x4): undefined reference to `__div'": START,
    "ld.lld: error: undefined symbol: lost\n   >>> referenced by io.c\n"
    "   >>>       drivers/io.o:(send) in archive vmlinux.a": USE,
    "drivers/io.o: warning: objtool: send+0x4: unreachable instruction": START,
    "vmlinux.o: error: objtool [check.c:12]: send() falls through to next function": START,
    "arch/arm64/boot/dts/board.dtb: adc@0: 'reg' is required": "arch/arm64/boot/dts/board.dts",
    "Documentation/ring.yaml:1:1: [warning] wrong indentation": "Documentation/ring.yaml:1",
    "vmlinux.o: warning: objtool: gone+0x4: bad": "gone  (no C function of this tree)",
    "vmlinux.o: warning: objtool: fault+0x4: bad": "fault  (depends on the architecture; set ARCH)",
    "vmlinux.o: warning: objtool: bad": "(the message names no source file)",
    "drivers/new.c:3 probe() warn: bad": "probe  (drivers/new.c is not in this tree)",
}


def test_each_tools_message_leads_to_its_place_alone_in_a_robots_mail_or_in_a_reply(imported):
    for message, place in MESSAGES.items():
        marked = f"{ROBOT}>> {message}\n"
        for text in (message, marked, "".join(f"> {line}\n" for line in marked.split("\n"))):
            assert rendered(imported(text)) == [place], text


def test_what_a_robot_marks_is_read_even_from_an_unknown_tool(imported):
    report = imported(f"{ROBOT}>> newtool: it is all wrong\n")
    assert (report.title, report.suspects) == ("newtool: it is all wrong", [])
    assert rendered(report) == ["(the message names no file)"]


def test_a_robots_mail_without_a_message_gives_the_code_that_it_quotes():
    mail = b"From: kernel test robot <robot@example.org>\nSubject: s\n\nvim +7 drivers/io.c\n"
    report = read_report(mail)
    assert (rendered(report), "no tool's message" in report.notes[0]) == (["drivers/io.c:7"], True)


def test_a_report_stored_by_an_earlier_release_opens():
    stored = b'{"title":"t","text":"","frames":[{"function":"f","path":"a.c","line":2}]}'
    assert "f  a.c:2" in msgspec.json.decode(stored, type=BugReport).render()
