"""`khtui guest` without a kernel: the terminal's side, and the verdict on a console."""

import os
import pty
import select
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from khtui.cli.serial_line import Screen
from khtui.verify.guest.console import Console
from khtui.verify.guest.problems import problems_in
from khtui.verify.guest.qemu import Boot
from khtui.verify.guest.steps import GuestStep
from khtui.verify.guest.visits import SHELL_MARK
from khtui.verify.run.shell import kernel_lines
from khtui.verify.visiting import visit_of

WARNING = "WARNING: CPU: 0 PID: 1 at a.c:1 probe+0x1/0x2"
ATTACH = r"""
from khtui.cli.serial_line import attach
from khtui.verify.guest.visits import Shell
guest = r"echo boot; printf '\000khtui: shell\001ready'; head -c1 | od -An -tx1; exec sleep 60"
with open("console", "wb") as console:
    print(attach(Shell("", ".", "", ["/bin/sh", "-c", guest], {}, 30, []), console))
"""


@pytest.mark.parametrize("size", [1, 3, 100])
def test_only_the_shell_is_shown_however_the_output_is_cut(size):
    data, screen = SHELL_MARK.join([b"boot", b"# a\0khtui b\n", b"reboot"]), Screen()
    pieces = (data[at : at + size] for at in range(0, len(data), size))
    assert b"".join(map(screen.feed, pieces)) == b"# a\0khtui b\n"


def test_ctrl_c_reaches_the_guest_and_leaving_restores_the_terminal(tmp_path):
    master, terminal = pty.openpty()
    before, shown = termios.tcgetattr(terminal), b""
    command = [sys.executable, "-c", ATTACH]
    with subprocess.Popen(command, cwd=tmp_path, stdin=terminal, stdout=terminal):
        for awaited, keys in ((b"ready", b"\x03"), (b" 03", b"\x1d"), (b"left", b"")):
            while awaited not in shown:
                assert select.select([master], [], [], 30)[0], shown
                shown += os.read(master, 1000)
            os.write(master, keys)
    assert termios.tcgetattr(terminal) == before
    assert (b"boot" in shown, b"boot" in (tmp_path / "console").read_bytes()) == (False, True)
    os.close(master)
    os.close(terminal)


def test_what_a_person_prints_is_not_the_kernels():
    said = f"[    1.000000] {WARNING}\r\n"
    assert kernel_lines(f"# {said}# echo BUG: a\r\nBUG: a\r\n# dmesg\r\n{said}") == said[:-2] + "\n"


@pytest.mark.parametrize(
    ("middle", "status", "verdict"),
    [
        ("noise", 0, "pass"),
        ("noise", 3, "fail"),
        ("noise", 127, "incomplete"),
        (WARNING, 0, "fail"),
    ],
)
def test_a_commands_output_is_apart_from_the_kernels(middle, status, verdict):
    boot = Boot(Console(), [GuestStep("command", "c", "./command", 9)], Path("log"), "TCG")
    lines = ["khtui: begin 0", "khtui| a", middle, "khtui| ", f"khtui: end 0 exit {status}"]
    boot.console.feed("".join(f"[ 1.0] {line}\n" for line in [*lines, "khtui: done 0"]))
    visit = visit_of(boot, problems_in(boot, lambda *_: ""), [])
    assert (visit.verdict, visit.output) == (verdict, ["a", ""])
    assert visit.splats == [WARNING] * (middle == WARNING)


def test_outside_a_kernel_tree_it_says_so(make_repo):
    done = make_repo({"a": ""}).khtui("guest", "--", "uname", "-a")
    assert (done.returncode, done.stdout, "not a kernel tree" in done.stderr) == (2, "", True)
