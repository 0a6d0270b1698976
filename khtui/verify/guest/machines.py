"""The machines that L4 can boot, and the smallest kernel that is useful on each."""

import platform
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from khtui.kernel.arch import srcarch
from khtui.settings.guest import GuestSettings
from khtui.verify.host.programs import Missing

KVM = Path("/dev/kvm")
VIRTME_FIX = "pipx install virtme-ng"

# On top of allnoconfig. EXPERT lets the large defaults (VT, io_uring, AIO) stay off.
ESSENTIAL_OPTIONS = (
    *("EXPERT", "64BIT", "PRINTK", "BUG", "TTY", "BLK_DEV_INITRD", "BINFMT_ELF", "BINFMT_SCRIPT"),
    *("PROC_FS", "DEVTMPFS", "MODULES"),
)
# These give way to a changed line that needs one off.
USEFUL_OPTIONS = (
    *("SMP", "CC_OPTIMIZE_FOR_SIZE", "KALLSYMS", "UNIX98_PTYS", "PROC_SYSCTL", "SYSFS", "SHMEM"),
    *("TMPFS", "MULTIUSER", "FUTEX", "EPOLL", "SIGNALFD", "TIMERFD", "EVENTFD", "POSIX_TIMERS"),
    *("FILE_LOCKING", "ADVISE_SYSCALLS", "MODULE_UNLOAD", "KUNIT", "KUNIT_DEFAULT_ENABLED"),
    *("DEBUG_KERNEL", "DEBUG_FS", "DEBUG_BUGVERBOSE", "DEBUG_ATOMIC_SLEEP", "DEBUG_LIST"),
    *("DETECT_HUNG_TASK", "SOFTLOCKUP_DETECTOR", "GCOV_KERNEL", "SYSCTL"),
    "INET",  # takes effect only once NET is on, which does not link without it in some kernels
)
# Early enough that a blocked task's stack is printed before khtui gives up on the guest.
NUMBERS = {"DEFAULT_HUNG_TASK_TIMEOUT": "20"}
KASAN_OPTIONS = ("KASAN", "KASAN_GENERIC", "KASAN_OUTLINE")
VIRTME_OPTIONS = (
    *("PCI", "VIRTIO_MENU", "VIRTIO_PCI", "VIRTIO_CONSOLE", "NET", "UNIX", "NET_9P"),
    *("NET_9P_VIRTIO", "NETWORK_FILESYSTEMS", "9P_FS", "OVERLAY_FS"),
)
SPARE_MB = 64
"""Fake devices have the first half. A driver that maps past its window must meet no RAM."""
"""The memory that stands in for fake devices' registers."""
CORE_FOLDERS = ("init/", "kernel/", "lib/", "mm/")


@dataclass(frozen=True)
class Machine:
    srcarch: str
    """The folder under arch/."""
    cpu: str
    """The processor, as `uname -m` and QEMU name it."""
    image: str
    options: tuple[str, ...]
    arguments: tuple[str, ...]
    command_line: tuple[str, ...]
    emulated_cpu: str
    elf_machine: int
    qemu_package: str
    libc_package: str
    spare_memory: Callable[[int], tuple[str, int]]
    """For so many MB of memory: how to keep the kernel from SPARE_MB of it, and their address."""

    @property
    def qemu(self) -> str:
        return f"qemu-system-{self.cpu}"

    @property
    def is_host(self) -> bool:
        return platform.machine() == self.cpu


def machine_for(arch: str) -> Machine:
    if srcarch(arch) not in MACHINES or arch == "i386":
        bootable = " and ".join(machine.cpu for machine in MACHINES.values())
        raise Missing("khtui boots {0} kernels, not {1}.", bootable, arch)
    return MACHINES[srcarch(arch)]


def flavour_of(settings: GuestSettings) -> str:
    """Return the name of the small kernel with these settings, and of its object tree."""
    words = {"kasan": settings.kasan, "lockdep": settings.lockdep}
    words["virtme"] = settings.runner == "virtme-ng"
    return "-".join(["guest", *(word for word, is_on in words.items() if is_on)])


MACHINES = {
    machine.srcarch: machine
    for machine in (
        Machine(
            srcarch="x86",
            cpu="x86_64",
            image="arch/x86/boot/bzImage",
            options=("SERIAL_8250", "SERIAL_8250_CONSOLE", "EARLY_PRINTK", "X86_MPPARSE"),
            arguments=("-bios", "qboot.rom"),
            command_line=("console=ttyS0", "earlyprintk=serial", "reboot=t", "no_timer_check"),
            emulated_cpu="max",
            elf_machine=62,
            qemu_package="qemu-system-x86",
            libc_package="libc6-dev",
            spare_memory=lambda _: (f"memmap={SPARE_MB}M$384M", 384 << 20),
        ),
        Machine(
            srcarch="arm64",
            cpu="aarch64",
            image="arch/arm64/boot/Image",
            options=("SERIAL_AMBA_PL011", "SERIAL_AMBA_PL011_CONSOLE"),
            arguments=("-machine", "virt,gic-version=max"),
            command_line=("console=ttyAMA0", "earlycon"),
            emulated_cpu="max,pauth-impdef=on",  # real pointer authentication is slow to emulate
            elf_machine=183,
            qemu_package="qemu-system-arm",
            libc_package="libc6-dev-arm64-cross",
            spare_memory=lambda mb: (f"mem={mb - SPARE_MB}M", (1024 + mb - SPARE_MB) << 20),
        ),
    )
}
