"""Setting a guest aside for a person's shell, and reading its console afterwards."""

import os
import re
import shutil
import time
import uuid
from collections.abc import Sequence
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import from_phrased_json, phrase, to_phrased_json
from khtui.core.sandbox import Sandbox, confine, program_environ
from khtui.core.text import decode
from khtui.verify.guest import qemu
from khtui.verify.guest.console import Console
from khtui.verify.guest.kselftests import Selftests
from khtui.verify.guest.machines import KVM
from khtui.verify.guest.payload import Payload
from khtui.verify.guest.request import BootKernel
from khtui.verify.guest.steps import Agenda, GuestStep
from khtui.verify.guest.visits import Ending, Shell
from khtui.verify.host.bench import Bench
from khtui.verify.host.places import verify_dir
from khtui.verify.run.kernel import module_files

_ABANDONED_SECONDS = 7 * 24 * 3600
_GRACE_SECONDS = 15
_KERNEL_LINE = re.compile(r"\[ *\d+\.\d{6}\].*")


def _folder(call: Call, shell: str) -> Path:
    return verify_dir(call.project) / "shells" / shell


def set_aside(bench: Bench, step: BootKernel, terminal: str, notes: Sequence[str]) -> Shell:
    """Copy the kernel built last, with its files, to where the next build leaves them alone."""
    call, settings, machine, name = bench.call, step.settings, step.machine, uuid.uuid4().hex[:12]
    folder, notes = _folder(call, name), [*notes]
    for old in folder.parent.glob("*"):
        if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
            shutil.rmtree(old)
    try:
        payload = Payload(call, settings, machine, step.configuration.target, folder / "root")
        with bench.objects(step.configuration) as objects:
            payload.add_modules(objects.path, module_files(objects))
            if step.selftests:
                tests = Selftests(bench.git, step.tree)
                installed = tests.install(objects, machine, payload, [*step.selftests], 0)
                folders = sorted({each.folder for each in installed})
                notes.append(phrase("The kselftests are in {0}.", ", ".join(folders)))
            copy = ["cp", str(objects.path / machine.image), "image"]
            if bench.run(copy, folder, [objects.path], writes=True).status:
                raise KhtuiError("The kernel could not be copied to {0}.", folder)
        guest = qemu.Guest(
            settings, machine, folder / "image", payload.root, command_line=("initcall_debug=0",)
        )
        kvm = _kvm_runs(call, guest, payload)
        payload.add_person(terminal)
        (folder / "steps").write_bytes(to_phrased_json(payload.finish(Agenda())))
        qemu.pack(call, payload.root)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    argv = guest.qemu(kvm)
    if not call.unconfined:
        argv = confine(argv, Sandbox([folder], devices=[KVM] * kvm), folder, call.environ)
    environ, seconds = program_environ(call.environ), settings.timeout_seconds + _GRACE_SECONDS
    return Shell(name, str(folder), str(folder / "console"), argv, environ, seconds, notes)


def _kvm_runs(call: Call, guest: qemu.Guest, payload: Payload) -> bool:
    """Only a boot tells whether KVM works, and the client cannot try twice."""
    if not (guest.settings.kvm and guest.machine.is_host and os.access(KVM, os.R_OK | os.W_OK)):
        return False
    steps = payload.finish(Agenda(usual=False))
    return qemu.boot(call, guest, steps, guest.root.with_name("probe")).accelerator == "KVM"


def boot_of(call: Call, shell: str, ending: Ending) -> qemu.Boot:
    """Return what the kernel said during a shell, and keep the console among the jobs' logs."""
    folder = _folder(call, shell)
    if not (folder / "console").is_file():
        raise KhtuiError("The shell's console is gone, so what the kernel said is not known.")
    text = decode((folder / "console").read_bytes())
    log = call.project.jobs.log_path(shell).with_suffix(".shell.console")
    log.write_text(text.replace("\r", "").replace("\0", ""))
    steps = from_phrased_json((folder / "steps").read_text(), list[GuestStep])
    stopped = phrase("it fell silent") if ending == "silent" else ""
    boot = qemu.Boot(Console(), steps, log, "", stopped)
    boot.console.feed(kernel_lines(text))
    if ending == "ended" and not boot.console.kernel_spoke:
        raise KhtuiError("QEMU ended before the kernel spoke: {0}", text.strip()[-400:])
    return boot


def kernel_lines(console: str) -> str:
    """Leave out what the person's programs printed, and what `dmesg` printed a second time."""
    lines = dict.fromkeys(line.rstrip("\r") for line in _KERNEL_LINE.findall(console))
    return "".join(f"{line}\n" for line in lines)
