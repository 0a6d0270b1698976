"""Booting the lab: once for each kernel, after which the saved machine is resumed.

Under its sanitizers a kernel takes long to boot. It is saved where its init waits for a disk with
the files of one run, so each run starts from the same state and none sees another's.
"""

import hashlib
import os
import shutil
from dataclasses import replace
from pathlib import Path

import msgspec

from khtui.core.call import Call
from khtui.kernel.splats import Splat
from khtui.verify.guest import qemu
from khtui.verify.guest.console import Console
from khtui.verify.guest.machines import SPARE_MB
from khtui.verify.guest.qemu import Boot, Guest
from khtui.verify.guest.steps import PAYLOAD, GuestStep
from khtui.verify.host.environment import fingerprint
from khtui.verify.host.places import verify_dir
from khtui.verify.host.programs import Trouble
from khtui.verify.host.results import digest

_KEPT = 4
_LEAST_MEMORY_MB = 512
_DISK_BYTES = 4 * 2**30
"""A disk may not change its size while the machine is saved. The file is sparse."""
# It is stopped first: saving a running machine can miss a write, and the copy then crashes.
_SAVE = b'stop\nmigrate_set_parameter max-bandwidth 100g\nmigrate "exec:cat >../state"\nquit\n'
_RUNS_ON = ("-global", "migration.store-global-state=off")
"""Or the copy would be resumed as stopped."""
# Behind a bridge, since drivers of PCIe devices count on having one.
_SPARE_PCI_DEVICE = ("-device", "pci-bridge,chassis_nr=1,id=b,shpc=off", "-device", "edu,bus=b")
_KNOWN_LEAK = "khtui: known leak"
COMMAND_LINE = (
    *("oops=panic", "kmemleak.verbose=1", "acpi=off", "fw_devlink=off", "rcupdate.rcu_expedited=1"),
    "initcall_debug=0",
    "slub_debug=Z",  # any flag turns off sheaves, whose stale pointers hide leaks from kmemleak
)
MACHINE = (COMMAND_LINE, _SPARE_PCI_DEVICE, SPARE_MB, _SAVE)
"""What a saved machine, and a remembered boot, depend on."""


def boot(call: Call, guest: Guest, steps: list[GuestStep], log: Path) -> Boot:
    init = (guest.root / PAYLOAD / "init").read_bytes()
    content = hashlib.sha256(guest.image.read_bytes() + init).hexdigest()
    settings = guest.settings
    key = digest(content, settings.cpus, settings.memory_mb, settings.kvm, MACHINE)
    folder = verify_dir(call.project) / "saved" / digest(key, fingerprint(call, guest=True))[:16]
    if not (folder / "accelerator").exists():
        first = _save(call, guest, folder, init, steps, log)
        if not first.console.waiting:
            return first
    folder.touch()
    for old in sorted(folder.parent.iterdir(), key=lambda each: each.stat().st_mtime)[:-_KEPT]:
        shutil.rmtree(old)
    qemu.pack(call, guest.root)
    result = Boot(Console(), steps, log, (folder / "accelerator").read_text())
    log.write_text(result.console.feed((folder / "console").read_text()))
    resumed = _in(folder, guest, qemu.archive_of(guest.root), "-incoming", "exec:cat ../state")
    qemu.run(call, resumed, result)
    return result


def _save(
    call: Call, guest: Guest, folder: Path, init: bytes, steps: list[GuestStep], log: Path
) -> Boot:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "root").mkdir(parents=True)
    (folder / "root/init").write_bytes(init)
    (folder / "root/init").chmod(0o755)
    (folder / "blank").touch()
    os.mkfifo(folder / "monitor.in")
    (folder / "monitor.out").touch()
    starting = _in(folder, guest, folder / "blank", "-monitor", "pipe:../monitor", *_RUNS_ON)
    with (folder / "monitor.in").open("r+b", buffering=0) as monitor:
        orders = [_SAVE]
        first = qemu.boot(
            call,
            replace(starting, writable=(folder,)),
            steps,
            log,
            lambda console: console.waiting and orders and monitor.write(orders.pop()),
        )
    if first.console.waiting:
        if first.stopped or not (folder / "state").is_file():
            raise Trouble("QEMU could not save the machine (console log: {0}).", log)
        booting, _, shown = log.read_text().partition(_KNOWN_LEAK)
        if not any("khtui_known_leak" in each.frames for each in _splats_in(shown)):
            raise Trouble("kmemleak did not report a known leak (console log: {0}).", log)
        (folder / "console").write_text(f"{booting}khtui: waiting\n")
        (folder / "accelerator").write_text(first.accelerator)
    return first


def _splats_in(text: str) -> list[Splat]:
    console = Console()
    console.feed(text)
    return console.splats()


def _in(folder: Path, guest: Guest, disk: Path, *arguments: str) -> Guest:
    """Return the guest as the lab's machine, which starts from `folder` and has `disk`."""
    os.truncate(disk, _DISK_BYTES)
    memory = max(guest.settings.memory_mb, _LEAST_MEMORY_MB)
    reservation, address = guest.machine.spare_memory(memory)
    drive = f"file={str(disk).replace(',', ',,')},format=raw,readonly=on,if=none,id=files"
    devices = ("-drive", drive, "-device", "virtio-blk-pci,drive=files", *_SPARE_PCI_DEVICE)
    return replace(
        guest,
        settings=msgspec.structs.replace(guest.settings, memory_mb=memory, runner="qemu"),
        root=folder / "root",
        arguments=(*devices, *arguments),
        command_line=(*COMMAND_LINE, reservation, f"khtui_memory={address:#x}"),
        readable=(disk,),
    )
