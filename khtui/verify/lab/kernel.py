"""The lab's kernel: its options, and how khtui's own code gets into it.

Its options are the same for most drivers, so one build serves them all, and each is a module.
"""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

SANITIZERS = (
    *("KASAN", "KASAN_GENERIC", "KASAN_OUTLINE", "UBSAN", "PROVE_LOCKING", "DEBUG_KMEMLEAK"),
)
# What the runtime, and the guest's way of getting its files, cannot do without.
NEEDED = (
    *("KUNIT", "KPROBES", "KALLSYMS", "SYSFS", "DEBUG_FS", "FAULT_INJECTION", "FAILSLAB"),
    *("FAULT_INJECTION_DEBUG_FS", "BLOCK", "PCI", "VIRTIO_MENU", "VIRTIO_PCI", "BLK_DEV"),
    *("VIRTIO_BLK", "OF", "PM", "I2C", "SPI", "COMMON_CLK", "REGULATOR", "DMADEVICES"),
)
# A change to any of these would rebuild much of the kernel, so they are always there.
COMMON = (
    *("COMPILE_TEST", "KASAN_VMALLOC", "UBSAN_BOUNDS", "UBSAN_SHIFT", "UBSAN_DIV_ZERO"),
    *("UBSAN_BOOL", "UBSAN_ENUM", "UBSAN_SANITIZE_ALL", "DEBUG_OBJECTS"),
    *("DEBUG_OBJECTS_FREE", "DEBUG_OBJECTS_TIMERS", "DEBUG_OBJECTS_WORK", "DEBUG_SHIRQ"),
    *("UNWINDER_FRAME_POINTER", "SECTION_MISMATCH_WARN_ONLY", "HIGH_RES_TIMERS", "SUSPEND"),
    *("NET", "UNIX", "NETDEVICES", "NET_CORE", "ETHERNET", "NETFILTER", "NET_SCHED", "NET_CLS_ACT"),
    *("NAMESPACES", "NET_NS", "ACPI", "DMI", "PCI_MSI", "GPIOLIB", "PINCTRL", "RESET_CONTROLLER"),
    *("GENERIC_PHY", "MFD_SYSCON", "PWM", "NVMEM", "THERMAL", "POWER_SUPPLY", "NEW_LEDS", "INPUT"),
    *("RTC_CLASS", "FW_LOADER", "CRYPTO", "USB_SUPPORT", "MAILBOX", "I2C_SLAVE", "SPI_MEM"),
    *("HWMON", "I2C_MUX", "LEDS_CLASS", "WATCHDOG", "WATCHDOG_CORE", "PHYLIB", "PTP_1588_CLOCK"),
    *("PPS", "IPV6", "WIRELESS", "WLAN", "ETHTOOL_NETLINK", "INTERCONNECT", "PM_DEVFREQ", "KCMP"),
    *("HWSPINLOCK", "RELAY", "EXTCON", "SERIAL_DEV_BUS", "PCIEPORTBUS", "PCIE_PTM"),
)
# Options without a prompt, which drivers select.
_SELECTED = (
    *("OF_DYNAMIC", "REGMAP_I2C", "REGMAP_SPI", "REGMAP_MMIO", "REGMAP_IRQ", "DMA_ENGINE"),
    *("GPIOLIB_IRQCHIP", "PINMUX", "PINCONF", "GENERIC_PINCONF", "GENERIC_PINCTRL_GROUPS"),
    *("GENERIC_PINMUX_FUNCTIONS", "GENERIC_IRQ_CHIP", "GENERIC_ALLOCATOR", "IRQ_DOMAIN_HIERARCHY"),
    *("AUXILIARY_BUS", "DMA_SHARED_BUFFER", "SYNC_FILE", "PAGE_POOL", "NET_DEVLINK", "GRO_CELLS"),
    *("DST_CACHE", "SKB_EXTENSIONS", "NET_PTP_CLASSIFY", "SG_POOL", "PM_OPP", "MMU_NOTIFIER"),
    *("PM_GENERIC_DOMAINS", "CRC32", "INTERVAL_TREE", "NET_INGRESS", "NET_EGRESS", "MFD_CORE"),
    *("HDMI", "VIDEO", "VIDEOMODE_HELPERS", "IRQ_POLL", "DIMLIB", "NET_UDP_TUNNEL", "SGL_ALLOC"),
    *("IRQ_FASTEOI_HIERARCHY_HANDLERS", "WANT_DEV_COREDUMP", "BLK_DEV_BSGLIB", "BITREVERSE"),
    *("CRC8", "CRC16", "CRC_CCITT", "CRC_ITU_T", "RATIONAL", "LINEAR_RANGES", "SOC_BUS"),
)
# What the runtime must know of the tree: a name that is in one of its headers, or is not.
_FEATURES = {
    "bus_to_subsys": "drivers/base/base.h",
    "clk_hw_get_clk": "include/linux/clk-provider.h",
    "kunit_running": "include/kunit/test.h",
    "spi_alloc_host": "include/linux/spi/spi.h",
}
_RUNTIME = Path(__file__).with_name("runtime")
_PLACES = {"include": "include/khtui", "kernel": "mm/khtui"}
_KCONFIG = "Kconfig.khtui"

# Kbuild asks gzip for -9, which takes longer than the link.
MAKE_VARIABLES = (f"KBUILD_KCONFIG={_KCONFIG}", "KGZIP=sh -c 'exec gzip -1n' --")
HOOKED_MAKEFILE = "mm/Makefile"


def own_files(read: Callable[[str], str]) -> dict[str, str]:
    """Return the files to put in the object tree, where Kbuild looks first. `read` is the tree."""
    features = (name.upper() for name, header in _FEATURES.items() if name in read(header))
    selects = "".join(f"\tselect {name}\n" for name in _SELECTED)
    return dict(_runtime()) | {
        "include/khtui/features.h": "".join(f"#define HAS_{name}\n" for name in features),
        _KCONFIG: f"{read('Kconfig')}\nconfig KHTUI_LAB\n\tdef_bool y\n{selects}",
    }


def hooked(makefile: str) -> str:
    """Return `HOOKED_MAKEFILE` with the lines that build the runtime in."""
    names = (name.removeprefix("mm/") for name, _ in _runtime() if name.endswith(".c"))
    objects = " ".join(f"{name[:-1]}o" for name in names)
    return f"{makefile}\nobj-y += {objects}\nCFLAGS_kmemleak.o += -include mm/khtui/kmemleak.h\n"


def helpers_header() -> str:
    """Return the text of <khtui/trial.h>, which documents the helpers."""
    return (_RUNTIME / "include" / "trial.h").read_text()


@cache
def _runtime() -> tuple[tuple[str, str], ...]:
    def files() -> Iterator[tuple[str, str]]:
        for folder, place in _PLACES.items():
            for file in sorted((_RUNTIME / folder).glob("*.[ch]")):
                yield f"{place}/{file.name}", file.read_text()

    return tuple(files())
