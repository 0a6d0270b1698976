"""A small driver to add to the real kernel, which is quick to build."""

from tests.support.repos import Repo

FOLDER = "drivers/misc"
DRIVER, HEADER = f"{FOLDER}/probe_one.c", f"{FOLDER}/probe.h"
SECOND = f"{FOLDER}/probe_two.c"
OTHER = f"{FOLDER}/other.c"
"""A module of its own, which defconfig leaves out."""
LICENCE = "// SPDX-License-Identifier: GPL-2.0\n"
FILES = {
    HEADER: "/* SPDX-License-Identifier: GPL-2.0 */\nstruct probe {\n\tint depth;\n};\n",
    DRIVER: LICENCE
    + "#include <linux/crc7.h>\n#include <linux/module.h>\n#include <linux/slab.h>\n"
    + '#include "probe.h"\n\n'
    + "static u8 __used probe_sum(const u8 *data)\n{\n\treturn crc7_be(0, data, 1);\n}\n"
    + '\nMODULE_LICENSE("GPL");\n',
    OTHER: LICENCE
    + '#include <linux/module.h>\n\nMODULE_LICENSE("GPL");\nMODULE_DESCRIPTION("Other");\n',
    SECOND: LICENCE
    + '#include <linux/compiler.h>\n#include "probe.h"\n\n'
    + "static int __used probe_depth(struct probe *probe)\n{\n\treturn probe->depth;\n}\n",
}
KCONFIG = '\nconfig PROBE\n\ttristate "Probe"\n\tdefault y\n\tselect CRC7\n'
MAKEFILE = """\
obj-$(CONFIG_OTHER) += other.o
obj-$(CONFIG_PROBE) += probe.o
probe-y := probe_one.o probe_two.o
"""


def add_driver(kernel: Repo) -> Repo:
    for path, text in FILES.items():
        kernel.write(path, text)
    kernel.append(f"{FOLDER}/Kconfig", '\nconfig OTHER\n\ttristate "Other"\n' + KCONFIG)
    kernel.append(f"{FOLDER}/Makefile", MAKEFILE)
    commit(kernel)
    return kernel


def commit(repo: Repo) -> None:
    repo.git("add", "-f", FOLDER)
    repo.git("commit", "-qm", "Add a driver")


def function(signature: str, *statements: str) -> str:
    body = "".join(f"\t{line}\n" if line else "\n" for line in statements)
    return f"\nstatic __used {signature}\n{{\n{body}}}\n"


def failures(report: dict, tool: str) -> str:
    found = [each for each in report["findings"] if each["fails"] and each["tool"] == tool]
    return "\n".join("{path}:{line}: {message} [{configuration}]".format(**each) for each in found)


def namespace(repo: Repo, name: str) -> str:
    """As this tree writes one: newer trees quote it."""
    return (
        name
        if "__stringify(ns)" in repo.read("include/linux/module.h")
        or "#ns" in repo.read("include/linux/module.h")
        else f'"{name}"'
    )


def line_of(repo: Repo, path: str, text: str) -> int:
    return repo.read(path).partition(text)[0].count("\n") + 1
