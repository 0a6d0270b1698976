"""The guest's files and the watch on QEMU. A script plays QEMU, so no kernel is needed."""

import os
import subprocess

import pytest

from khtui.core.errors import Cancelled, KhtuiError
from khtui.kernel.arch import Target, host_arch
from khtui.settings.guest import GuestSettings
from khtui.verify.guest import qemu
from khtui.verify.guest.machines import MACHINES
from khtui.verify.guest.payload import Payload
from khtui.verify.guest.steps import Agenda

MACHINE = MACHINES[host_arch()]
BOOTS = "echo '[ 0.1] khtui: userspace'; echo '[ 0.2] khtui: done 0'"


@pytest.fixture
def call(make_repo, call_in):
    return call_in(make_repo({"a": ""}))


@pytest.fixture
def boot_with(call, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "stage/root").mkdir(parents=True)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setattr(qemu, "KVM", tmp_path / "kvm")

    def boot(script, seconds=1):
        (tmp_path / "bin" / MACHINE.qemu).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / MACHINE.qemu).chmod(0o755)
        settings = GuestSettings(timeout_seconds=seconds)
        root = tmp_path / "stage/root"
        guest = qemu.Guest(settings, MACHINE, root / "image", root)
        return qemu.boot(call, guest, [], tmp_path / "log")

    return boot


def test_the_guest_has_no_network_device_and_its_log_is_kept(boot_with):
    boot = boot_with(f'echo "$@"; {BOOTS}')
    assert (boot.console.taint, boot.stopped, boot.accelerator) == (0, "", "TCG")
    assert "-nodefaults" in boot.log.read_text()
    assert "-nic none" in boot.log.read_text()


def test_a_panic_ends_the_guest_and_no_terminal_is_needed(boot_with):
    boot = boot_with(f'echo "$@"; [ -t 0 ] || [ -t 1 ] || echo no terminal; {BOOTS}')
    for said in ("panic=-1", "-no-reboot", "no terminal"):
        assert said in boot.log.read_text()


def test_a_boot_that_falls_silent_is_stopped_and_its_log_is_kept(boot_with):
    boot = boot_with("echo '[ 0.1] last words'; exec sleep 600")
    assert (boot.stopped, "last words" in boot.log.read_text()) == ("no progress for 1 s", True)


def test_a_kernel_that_only_repeats_itself_has_hung(boot_with):
    boot = boot_with("while sleep 0.05; do echo '[ 1.0] retrying'; done")
    assert boot.stopped == "no progress for 1 s"


@pytest.mark.parametrize("under_kvm", ["exec sleep 600", "exit 1"])
def test_kvm_that_runs_nothing_is_tried_once(boot_with, tmp_path, monkeypatch, under_kvm):
    monkeypatch.setattr(qemu, "_KVM_FIRST_WORD_SECONDS", 1)
    (tmp_path / "kvm").touch()
    assert boot_with(BOOTS).accelerator == "KVM"
    boot = boot_with(f'case "$*" in *"-accel kvm"*) {under_kvm};; esac; {BOOTS}')
    assert (boot.accelerator, boot.console.taint) == ("TCG", 0)
    assert boot_with(BOOTS).accelerator == "TCG"


@pytest.mark.parametrize("script", ["echo no memory; exit 1", "echo '[ 0.1] up'; kill -9 $$"])
def test_a_failure_of_qemu_is_not_blamed_on_the_kernel(boot_with, script):
    with pytest.raises(KhtuiError, match="qemu ended with status"):
        boot_with(script)


def test_cancelling_is_not_a_hang(boot_with, call, monkeypatch):
    monkeypatch.setattr(qemu.Console, "feed", lambda *_: call.cancel.request() or "")
    with pytest.raises(Cancelled):
        boot_with("echo up; exec sleep 600", 60)


@pytest.fixture
def payload_with(call, tmp_path):
    def make(name, content):
        if content is not None:
            (tmp_path / name).write_bytes(content)
        settings = GuestSettings(reproducer=str(tmp_path / name), runner="virtme-ng")
        return Payload(call, settings, MACHINE, Target(host_arch()), tmp_path / "stage/root")

    return make


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain", b"exit 7\n"),
        ("saved.sh", b"\xef\xbb\xbf\r\n#!/bin/sh\r\nif true; then\r\nexit 7\r\nfi\r\n"),
        ("PROGRAM.C", b"\xef\xbb\xbfint main(void)\r\n{ return 7; }\r\n"),
    ],
)
def test_a_reproducer_runs_however_it_was_saved(payload_with, name, content):
    payload = payload_with(name, content)
    step, _ = payload.finish(Agenda())
    assert subprocess.run([step.target], cwd=payload.folder, check=False).returncode == 7


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("gone.sh", None, "is not a file"),
        ("empty.sh", b"\n", "is empty"),
        ("wide.sh", "exit 1".encode("utf-16"), "neither UTF-8 text nor"),
        ("bad.c", b"int main(void) { return x; }", r"bad\.c:1:\d+: error"),
    ],
)
def test_a_bad_reproducer_is_refused_with_the_cause(payload_with, name, content, words):
    with pytest.raises(KhtuiError, match=words):
        payload_with(name, content)


def test_modules_load_after_those_they_need_and_unload_before(payload_with, tmp_path):
    payload = payload_with("r", b"true")
    for name, needs in {"a-top": "z_base", "z_base": ""}.items():
        (tmp_path / f"{name}.ko").write_text(f"\0depends={needs}\0")
    payload.add_modules(tmp_path, ["a-top.ko", "z_base.ko"])
    assert [step.target for step in payload.finish(Agenda())[:-1]] == [
        *("modules/z_base.ko", "modules/a-top.ko", "./reproducer", "a-top", "z_base")
    ]


def test_modules_that_need_each_other_are_named(payload_with, tmp_path):
    for name, needs in {"one": "two", "two": "one"}.items():
        (tmp_path / f"{name}.ko").write_text(f"\0depends={needs}\0")
    with pytest.raises(KhtuiError, match="need each other: one > two > one"):
        payload_with("r", b"true").add_modules(tmp_path, ["one.ko", "two.ko"])


def test_a_link_left_by_a_build_cannot_bring_a_host_file_in(payload_with, tmp_path):
    (tmp_path / "objects").mkdir()
    (tmp_path / "private").write_text("not for the guest")
    (tmp_path / "objects/m.ko").symlink_to(tmp_path / "private")
    with pytest.raises(KhtuiError, match="cannot be gathered"):
        payload_with("r", b"true").add_modules(tmp_path / "objects", ["m.ko"])
