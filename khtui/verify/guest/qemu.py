"""Booting a kernel under QEMU, directly or through virtme-ng, and watching its console."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from khtui.core.call import Call
from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled, KhtuiError
from khtui.core.phrases import phrase
from khtui.core.sandbox import Sandbox
from khtui.settings.guest import GuestSettings
from khtui.verify.guest.console import Console
from khtui.verify.guest.ktap import Case
from khtui.verify.guest.machines import KVM, VIRTME_FIX, Machine
from khtui.verify.guest.steps import PAYLOAD, GuestStep, Kind
from khtui.verify.host.programs import Missing, installed

MAX_CONSOLE_BYTES = 32 * 2**20
_KVM_FIRST_WORD_SECONDS = 4
_KVM_DISTRUST_SECONDS = 24 * 3600
_GRACE_SECONDS = 15
# virtme-ng's guest has the sandbox's root as its own, read-only, and cannot create these.
_VIRTME_MOUNT_POINTS = (Path("/run"), Path("/sys"), Path("/mnt"))
_COMMAND_LINE = (
    *("panic=-1", "printk.time=1", "printk.devkmsg=on", "ignore_loglevel", "log_buf_len=4M"),
    *("initcall_debug", "kunit.enable=1", "kunit.autorun=1", "kasan_multi_shot"),
)


@dataclass
class Boot:
    console: Console
    steps: list[GuestStep]
    log: Path
    accelerator: str
    stopped: str = ""
    """Why khtui had to end the guest; empty if it ended itself."""

    def numbers_of(self, kind: Kind) -> list[int]:
        return [number for number, step in enumerate(self.steps) if step.kind == kind]

    def cases_of_trial(self) -> list[Case]:
        by_step = self.console.cases_by_step()
        return [case for number in self.numbers_of("trial") for case in by_step.get(number, [])]

    def cases_of_suites(self) -> list[Case]:
        trials, by_step = self.numbers_of("trial"), self.console.cases_by_step()
        return [case for step, cases in by_step.items() if step not in trials for case in cases]


def require_runner(call: Call, settings: GuestSettings, machine: Machine) -> None:
    direct = settings.runner == "qemu"
    needed = {machine.qemu: f"sudo apt-get install {machine.qemu_package}"}
    needed |= {"cpio": "sudo apt-get install cpio"} if direct else {"virtme-run": VIRTME_FIX}
    for program, fix in needed.items():
        if not installed(call, program):
            raise Missing("{0} is not installed. Run: {1}", program, fix)
    if not (direct or machine.is_host):
        raise Missing("virtme-ng runs the host's programs. Use --runner qemu for {0}.", machine.cpu)


@dataclass(frozen=True)
class Guest:
    """A machine to start."""

    settings: GuestSettings
    machine: Machine
    image: Path
    root: Path
    """The folder that `archive_of` it was packed from."""
    arguments: tuple[str, ...] = ()
    command_line: tuple[str, ...] = ()
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()

    def sandbox(self, kvm: bool) -> Sandbox:
        readable = [self.image.parent, self.root.parent, *self.readable]
        return Sandbox(readable, self.writable, devices=[KVM] * kvm)

    def qemu(self, kvm: bool, command_line: Sequence[str] = _COMMAND_LINE) -> list[str]:
        machine, settings = self.machine, self.settings
        return [
            *(machine.qemu, "-nodefaults", "-no-user-config", "-no-reboot", *machine.arguments),
            *("-nic", "none", "-display", "none", "-serial", "stdio"),
            *("-accel", "kvm" if kvm else "tcg", "-cpu", "host" if kvm else machine.emulated_cpu),
            *("-smp", str(settings.cpus), "-m", str(settings.memory_mb), *self.arguments),
            *("-kernel", str(self.image), "-initrd", str(archive_of(self.root))),
            *("-append", " ".join([*machine.command_line, *command_line, *self.command_line])),
        ]


def boot(
    call: Call,
    guest: Guest,
    steps: list[GuestStep],
    log: Path,
    on_news: Callable[[Console], object] = lambda _: None,
) -> Boot:
    """Boot with its root as the initramfs. Nothing the guest does reaches the host but its log."""
    if guest.settings.runner == "qemu":
        pack(call, guest.root)
    # Inside another virtual machine /dev/kvm often opens, and then runs nothing.
    distrust = call.project.cache_dir / "kvm-does-not-run"
    tried_kvm = guest.settings.kvm and _kvm_worth_trying(guest.machine, distrust)
    for accelerator in ("KVM", "TCG") if tried_kvm else ("TCG",):
        result = Boot(Console(), steps, log, accelerator)
        log.write_text("")
        run(call, guest, result, on_news)
        if result.console.kernel_spoke:
            if tried_kvm and accelerator == "TCG":
                distrust.touch()
            break
    return result


def run(
    call: Call, guest: Guest, result: Boot, on_news: Callable[[Console], object] = lambda _: None
) -> None:
    """Run the machine to its end, and add what it shows to `result` and to its log."""
    _Running(call, guest, result, on_news).run()


def _kvm_worth_trying(machine: Machine, distrust: Path) -> bool:
    if distrust.exists() and time.time() - distrust.stat().st_mtime < _KVM_DISTRUST_SECONDS:
        return False
    return machine.is_host and os.access(KVM, os.R_OK | os.W_OK)


def archive_of(root: Path) -> Path:
    return root.with_suffix(".cpio")


def pack(call: Call, root: Path) -> None:
    names = b"".join(
        os.fsencode(path.relative_to(root)) + b"\0" for path in sorted(root.rglob("*"))
    )
    done = call.run(
        ["cpio", "--quiet", "-0o", "-H", "newc", "-R", "0:0", "-O", archive_of(root)],
        cwd=root,
        sandbox=Sandbox(writable=[root.parent]),
        stdin=names,
    )
    if done.status:
        raise KhtuiError("cpio could not make the initramfs: {0}", done.output.strip())


@dataclass
class _Running:
    call: Call
    guest: Guest
    boot: Boot
    on_news: Callable[[Console], object]

    def __post_init__(self) -> None:
        self.settings, self.image, self.root = (
            self.guest.settings,
            self.guest.image,
            self.guest.root,
        )
        self._heard = 0
        self._kvm = self.boot.accelerator == "KVM"
        self._last_headway = time.monotonic()

    def run(self) -> None:
        direct = self.settings.runner == "qemu"
        sandbox = self.guest.sandbox(self._kvm)
        if not direct:
            readable = [*sandbox.readable, *self._virtme_folders()]
            sandbox = replace(sandbox, readable=readable, hidden=_VIRTME_MOUNT_POINTS)
        finished = None
        with (
            # The wait for CPUs must not count as a hang, so they are taken before the clock starts.
            self.call.project.jobs.holding_cpus(self.settings.cpus, self.call.cancel),
            self.call.cancel.child() as stop,
            self.boot.log.open("a", encoding="utf-8") as log,
        ):
            self._last_headway = time.monotonic()
            threading.Thread(target=self._watch, args=(stop,), daemon=True).start()
            try:
                finished = replace(self.call, cancel=stop).run(
                    self.guest.qemu(self._kvm) if direct else self._virtme(),
                    cwd=self.root,
                    sandbox=sandbox,
                    cpus=0,
                    on_output=lambda text: self._hear(text, log, stop),
                )
            except Cancelled:
                self.call.cancel.check()
                self.boot.stopped = stop.reason
            finally:
                stop.request()
                log.write(self.boot.console.feed("\n"))
        console = self.boot.console
        if finished and finished.status and console.taint is None:
            # A kernel that crashes ends QEMU with 0, though virtme-ng with an error. A silent
            # failure under KVM is tried again without it.
            hosts_fault = direct if console.kernel_spoke else not self._kvm
            if hosts_fault:
                raise KhtuiError(
                    "{0} ended with status {1}: {2} (console log: {3})",
                    self.settings.runner,
                    finished.status,
                    console.last_words(),
                    self.boot.log,
                )

    def _hear(self, text: str, log: TextIO, stop: Cancel) -> None:
        before = self.boot.console.headway
        log.write(self.boot.console.feed(text))
        log.flush()
        self.on_news(self.boot.console)
        self._heard += len(text)
        if self.boot.console.headway != before:
            self._last_headway = time.monotonic()
        if self._heard > MAX_CONSOLE_BYTES:
            stop.request(phrase("more than {0} MB of console output", MAX_CONSOLE_BYTES >> 20))

    def _watch(self, stop: Cancel) -> None:
        with suppress(Cancelled):
            while time.monotonic() - self._last_headway < self._patience():
                stop.sleep(0.2)
            stop.request(phrase("no progress for {0} s", self._patience()))

    def _patience(self) -> int:
        console = self.boot.console
        if self._kvm and not console.kernel_spoke:
            return _KVM_FIRST_WORD_SECONDS
        if (step := console.step) is not None and step < len(self.boot.steps):
            return self.boot.steps[step].seconds + _GRACE_SECONDS  # init ends a slow step itself
        if not console.kernel_spoke:
            return max(self.settings.timeout_seconds, _GRACE_SECONDS)
        return self.settings.timeout_seconds

    def _virtme(self) -> list[str | Path]:
        inside = f"/tmp/{PAYLOAD}"
        # Tests write beside themselves, so they run from a copy in the guest's memory.
        copy = f"mount -t tmpfs tmpfs /tmp && cp -r /mnt {inside}"
        return [
            *("virtme-run", "--kimg", self.image, "--mods", "none", "--show-boot-console"),
            *("--force-9p", "--disable-microvm", *([] if self._kvm else ["--disable-kvm"])),
            *("--cpus", str(self.settings.cpus), "--memory", f"{self.settings.memory_mb}M"),
            *("--rodir", f"/mnt={self.root / PAYLOAD}"),
            # Without the block layer, the kernel mounts a 9p root only if it is named.
            *(f"--kopt={word}" for word in (*_COMMAND_LINE, "root=/dev/root")),
            *("--script-sh", f"{copy} && {inside}/init {inside}"),
        ]

    def _virtme_folders(self) -> list[Path]:
        """Return the virtual environment that virtme-ng is installed in, and its Python."""
        program = installed(self.call, "virtme-run")
        assert program
        venv = Path(program).resolve().parents[1]
        if not (venv / "pyvenv.cfg").is_file():
            return []
        # By parts: the sandbox may mount lib64 too, which it cannot do over a link.
        parts = [venv / name for name in ("pyvenv.cfg", "bin", "lib")]
        return [*parts, (venv / "bin" / "python").resolve().parents[1]]
