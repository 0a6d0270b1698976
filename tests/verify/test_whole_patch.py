"""What comes with a driver, on the real tree: each part passes, and fails for a planted fault."""

import shutil

import pytest

from tests.support.driver import DRIVER, LICENCE, add_driver, failures, function

pytestmark = [pytest.mark.kernel, pytest.mark.whole_patch]

BINDING = "Documentation/devicetree/bindings/misc/linux,heron.yaml"
BINDING_TEXT = """\
# SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
%YAML 1.2
---
$id: http://devicetree.org/schemas/misc/linux,heron.yaml#
$schema: http://devicetree.org/meta-schemas/core.yaml#

title: Heron amplifier

maintainers:
  - khtui tests <tests@example.org>

properties:
  compatible:
    const: linux,heron

  reg:
    maxItems: 1

required:
  - compatible
  - reg

additionalProperties: false

examples:
  - |
    amplifier@1000 {
        compatible = "linux,heron";
        reg = <0x1000 0x10>;
    };
"""
BOARDS = "arch/arm64/boot/dts/arm"
BOARD_TEXT = """\
// SPDX-License-Identifier: GPL-2.0
/dts-v1/;

/ {
	model = "Heron";
	compatible = "linux,dummy-virt";
	#address-cells = <1>;
	#size-cells = <1>;

	heron: amplifier@1000 {
		compatible = "linux,heron";
		reg = <0x1000 0x10>;
	};
};
"""
PAGE, INDEX = "Documentation/misc-devices/heron.rst", "Documentation/misc-devices/index.rst"
PAGE_TEXT = """\
.. SPDX-License-Identifier: GPL-2.0

.. _heron_driver:

Heron
=====

See :ref:`codingstyle`, :doc:`/process/howto` and :c:func:`kmalloc`.
"""
ABI = "Documentation/ABI/testing/sysfs-driver-heron"
ABI_TEXT = "What:\t\t/sys/heron/gain\nDate:\t\tMay 2020\nDescription:\n\t\tThe gain.\n"


def verify(repo, levels="L3", **environ):
    return repo.khtui_json("verify", "--levels", levels, **environ)[1]


def passed(report):
    assert report["verdict"] == "pass", (report["findings"], report["gaps"], report["not_compiled"])
    return {check["tool"] for check in report["checks"]}


@pytest.mark.parametrize(
    ("old", "new", "tool", "said"),
    [
        ("maxItems", "maxitems", "dt-doc-validate", "maxitems"),
        ("  reg:\n    max", "  reg:\n     max", "yamllint", "indentation"),
        ("0x10>;\n", "0x10>;\n        gain = <1>;\n", "dt-validate", "gain"),
        ("0x10>;", "0x10>", "dtc", "syntax error"),
    ],
)
def test_a_binding(kernel, old, new, tool, said):
    kernel.write(BINDING, BINDING_TEXT)
    assert "dt_binding_check" in passed(verify(kernel))
    kernel.replace(BINDING, old, new)
    assert said in failures(verify(kernel), tool)


def test_a_board_is_held_to_its_bindings_whichever_changes(kernel):
    kernel.write(BINDING, BINDING_TEXT)
    kernel.write(board := f"{BOARDS}/heron.dts", BOARD_TEXT)
    kernel.commit("add")
    kernel.replace(board, "0x10>;", "0x20>;")
    assert "dtbs_check" in passed(verify(kernel))
    kernel.replace(board, "0x20>;", "0x20>;\n\t\tgain = <1>;")
    assert "gain" in failures(verify(kernel), "dt-validate")
    kernel.git("checkout", "--", board)
    kernel.replace(BINDING, "  - reg\n", "  - reg\n  - dma-coherent\n")
    kernel.replace(BINDING, "  reg:\n", "  dma-coherent: true\n\n  reg:\n")
    kernel.replace(BINDING, "0x10>;\n", "0x10>;\n        dma-coherent;\n")
    assert f"{board}:0: " in failures(verify(kernel), "dt-validate")


def test_a_compatible_may_neither_go_while_a_board_has_it_nor_be_there_twice(kernel):
    kernel.write(BINDING, BINDING_TEXT)
    kernel.write(board := f"{BOARDS}/heron.dts", BOARD_TEXT)
    kernel.commit("add")
    twin = BINDING.replace("heron", "egret")
    kernel.write(twin, BINDING_TEXT.replace("heron.yaml", "egret.yaml"))
    assert "Duplicate" in failures(verify(kernel), "dt-mk-schema")
    kernel.sh(f"rm {twin}; sed -i '/\\$id/!s/linux,heron/linux,egret/' {BINDING}")
    assert f"{board}:0: " in failures(verify(kernel), "dt-validate")


def test_a_new_board_answers_only_for_its_own_nodes(kernel):
    kernel.write(BINDING, BINDING_TEXT)
    kernel.write(f"{BOARDS}/heron.dts", BOARD_TEXT.replace("0x10>;", "0x10>;\n\t\told = <1>;"))
    kernel.commit("add")
    kernel.write(
        new := f"{BOARDS}/egret.dts", '#include "heron.dts"\n/ {\n\tmodel = "Egret";\n};\n'
    )
    assert "dtbs_check" in passed(verify(kernel))
    kernel.append(new, "&heron {\n\tgain = <1>;\n};\n")
    assert "gain" in failures(verify(kernel), "dt-validate")


def test_an_overlay_must_fit_its_base(kernel):
    kernel.write(BINDING, BINDING_TEXT)
    kernel.write(board := f"{BOARDS}/heron.dts", BOARD_TEXT)
    kernel.write(f"{BOARDS}/off.dtso", '/dts-v1/;\n/plugin/;\n&heron {\n\tstatus = "okay";\n};\n')
    kernel.append(f"{BOARDS}/Makefile", "heron-off-dtbs := heron.dtb off.dtbo\n")
    kernel.commit("add")
    kernel.replace(board, '"Heron"', '"Grey heron"')
    assert "fdtoverlay" in passed(verify(kernel))
    kernel.replace(board, "heron: ", "egret: ")
    assert "off.dtso" in failures(verify(kernel), "fdtoverlay")


def test_a_new_compatible_needs_a_binding(kernel):
    tree = add_driver(kernel)
    table = '{ { .compatible = "linux,heron" }, { } };\n'
    tree.append(DRIVER, "\n#include <linux/of.h>\nextern const struct of_device_id probe_ids[];\n")
    tree.append(DRIVER, f"const struct of_device_id probe_ids[] = {table}")
    assert '"linux,heron"' in failures(verify(tree), "dt-check-compatible")
    tree.write(BINDING, BINDING_TEXT)
    assert "dt-check-compatible" in passed(verify(tree))


def test_a_page(kernel):
    kernel.write(PAGE, PAGE_TEXT)
    assert "no index lists" in failures(verify(kernel), "sphinx")
    kernel.append(INDEX, "   heron\n")
    assert "sphinx" in passed(verify(kernel))
    kernel.commit("add")
    kernel.append(PAGE, "\n:ref:`heron_nowhere`, :doc:`egret` and Documentation/egret.rst\n\n*A\n")
    said = failures(report := verify(kernel), "sphinx")
    assert all(each in said for each in ("heron_nowhere", "egret", "emphasis")), said
    assert "Documentation/egret.rst" in failures(report, "doc-refs")
    kernel.write(PAGE, f"{PAGE_TEXT}\n.. kernel-doc:: drivers/egret.c\n")
    assert "egret.c" in failures(verify(kernel), "sphinx")
    kernel.write(PAGE, "Heron.\n")
    assert "no title" in failures(verify(kernel), "sphinx")


def test_a_page_that_others_need(kernel):
    kernel.write(PAGE, PAGE_TEXT)
    kernel.append(INDEX, "   heron\n\nSee :ref:`heron_driver`.\n")
    kernel.commit("add")
    kernel.replace(PAGE, "heron_driver", "egret_driver")
    assert f"{INDEX}:" in failures(verify(kernel), "sphinx")
    kernel.git("checkout", "--", PAGE)
    kernel.replace(INDEX, "   heron\n", "")
    assert f"{PAGE}:0: warning: no index" in failures(verify(kernel), "sphinx")


def test_a_heading_or_a_figure_that_is_still_used(kernel):
    figure = PAGE.replace(".rst", ".svg")
    kernel.write(PAGE, f"{PAGE_TEXT}\n.. image:: heron.svg\n")
    kernel.write(figure, "<svg/>\n")
    kernel.append(INDEX, "   heron\n\nSee :ref:`misc-devices/heron:Heron`.\n")
    kernel.commit("add")
    kernel.replace(PAGE, "Heron\n", "Egret\n")
    assert f"{INDEX}:" in failures(verify(kernel), "sphinx")
    kernel.sh(f"git checkout -q .; git rm -q {figure}")
    assert "heron.svg" in failures(verify(kernel, "L1,L3"), "sphinx")


def test_an_abi_file(kernel):
    kernel.write(ABI, ABI_TEXT)
    assert "get_abi" in passed(verify(kernel))
    kernel.replace(ABI, "Description:", "Where:")
    assert ABI in failures(verify(kernel), "get_abi")


def test_maintainers(kernel):
    source, before = "drivers/heron/heron.c", "\nHFS FILESYSTEM\n"
    entry = (
        "\nHEXAGONAL HERON\nM:\tkhtui tests <tests@example.org>\nS:\tMaintained\nF:\t{}\n".format
    )
    kernel.write(source, LICENCE)
    assert "no entry" in failures(verify(kernel, "L1"), "maintainers")
    kernel.replace("MAINTAINERS", before, entry(source) + before)
    assert "maintainers" in passed(verify(kernel, "L1"))
    kernel.replace("MAINTAINERS", "HEXAGONAL", "ZEALOUS")
    assert "alphabetical" in failures(verify(kernel, "L1"), "maintainers")
    kernel.replace("MAINTAINERS", "ZEALOUS", "HEXAGONAL")
    kernel.commit("add")
    kernel.replace("MAINTAINERS", entry(source), "")
    kernel.replace("MAINTAINERS", "\nBTRFS FILE", entry(source) + "\nBTRFS FILE")
    assert "alphabetical" in failures(verify(kernel, "L1"), "maintainers")
    kernel.git("checkout", "--", "MAINTAINERS")
    kernel.git("rm", "-q", source)
    assert "no file matches" in failures(verify(kernel, "L1"), "maintainers")


@pytest.mark.parametrize(
    ("name", "text", "fault", "tool"),
    [
        ("heron.sh", '#!/bin/sh\n{}echo "$1"\n', "rm $1\n", "shellcheck"),
        ("heron.py", "#!/usr/bin/python3\n{}print(1)\n", "print(egret)\n", "ruff"),
        ("heron.pl", "#!/usr/bin/perl\n{}use strict;\n", "print $egret;\n", "perl"),
    ],
)
def test_a_script(kernel, name, text, fault, tool):
    kernel.write(path := f"scripts/{name}", text.format("# SPDX-License-Identifier: GPL-2.0\n"))
    (kernel.root / path).chmod(0o755)
    assert tool in passed(verify(kernel, "L1,L3"))
    kernel.append(path, fault)
    assert f"{path}:4" in failures(verify(kernel, "L1,L3"), tool)


def test_a_selftest_is_built_by_its_own_makefile(kernel):
    folder = "tools/testing/selftests/heron"
    makefile = "CFLAGS += -Wall -DGAIN=2\nTEST_GEN_PROGS := gain\ninclude ../lib.mk\n"
    kernel.write(f"{folder}/Makefile", makefile)
    kernel.write(source := f"{folder}/gain.c", "int main(void)\n{\n\treturn GAIN - 2;\n}\n")
    assert "make" in passed(verify(kernel))
    kernel.commit("add")
    kernel.replace(source, "\treturn", "#ifdef NEVER\n\tnonsense;\n#endif\n\treturn")
    assert 4 in [each["line"] for each in verify(kernel)["not_compiled"]]
    kernel.write(source, "int egret(void);\nint main(void)\n{\n\treturn egret();\n}\n")
    assert "egret" in failures(verify(kernel), "link")
    kernel.git("checkout", "--", source)
    kernel.replace(f"{folder}/Makefile", " -DGAIN=2", "")
    assert "GAIN" in failures(verify(kernel), "make")
    kernel.write(f"{folder}/Makefile", f"ifdef HERON\nTEST_GEN_PROGS += nowhere\nendif\n{makefile}")
    assert f"came to {folder}/Makefile:2" in verify(kernel)["gaps"][0]
    kernel.git("checkout", "--", folder)
    kernel.git("rm", "-q", source)
    assert "No rule" in failures(verify(kernel), "make")


@pytest.mark.skipif(not shutil.which("rustfmt"), reason="rustfmt is not installed")
def test_rust_is_formatted(kernel, monkeypatch, real_home):
    monkeypatch.setenv("RUSTUP_HOME", str(real_home / ".rustup"))
    kernel.append(path := "samples/rust/rust_minimal.rs", "\nfn heron() {}\n")
    assert "rustfmt" in passed(verify(kernel, "L1"))
    kernel.replace(path, "fn heron() {}", "fn heron( ){}")
    assert "fn heron() {}" in failures(verify(kernel, "L1"), "rustfmt")


def test_rust_is_built_with_clippy_or_incomplete(kernel):
    item = "\n/// A gain.\npub fn heron() -> u32 {\n    1\n}\n"
    kernel.append(path := "samples/rust/rust_minimal.rs", item)
    report = verify(kernel)
    if "rustavailable" in " ".join(report["gaps"]):
        assert report["verdict"] == "incomplete"
        pytest.skip(report["gaps"][0])
    assert "clippy-driver" in report["toolchain"], report
    kernel.replace(path, "    1\n", "    return 1;\n")
    assert "`return`" in failures(verify(kernel), "rustc")
    kernel.replace(path, "    return 1;\n", "    #[cfg(heron)]\n    nonsense();\n    1\n")
    assert verify(kernel)["verdict"] != "pass"
    kernel.replace(path, "#[cfg(heron)]", "#[cfg(not(CONFIG_HWMON))]")
    assert "nonsense" in failures(verify(kernel), "rustc")


@pytest.mark.skipif(not shutil.which("smatch"), reason="smatch is not installed")
def test_smatch(kernel):
    tree = add_driver(kernel)
    tree.append(DRIVER, function("int last(void)", "static int gains[2];", "", "return gains[1];"))
    assert "smatch" in passed(verify(tree, "L2"))
    tree.replace(DRIVER, "gains[1]", "gains[2]")
    assert "buffer overflow" in failures(verify(tree, "L2"), "smatch")


def test_object_code_is_compared(kernel):
    tree = add_driver(kernel)
    tree.append(DRIVER, function("int twice(int a)", "return a + a;"))
    tree.append(DRIVER, function("int other(int a)", 'pr_info("%d\\n", a);', "return a;"))
    tree.commit("add")
    tree.replace(DRIVER, "return a + a;", "int doubled = 2 * a;\n\n\treturn doubled;")
    [note] = [each for each in verify(tree)["notes"] if "Object code" in each]
    assert note.endswith(": the same")
    tree.append(DRIVER, "\nextern char heron_room[];\nchar heron_room[8];\n")
    assert not any(each.endswith(": the same") for each in verify(tree)["notes"])
    tree.replace(DRIVER, "2 * a", "a * a * a + 77 / a")
    [note] = [each for each in verify(tree)["notes"] if "Object code" in each]
    assert ("twice() +" in note, "other()" in note) == (True, False), note


def test_a_syscall_table_is_linked_for_each_abi(kernel):
    table = "arch/x86/entry/syscalls/syscall_32.tbl"
    kernel.append(table, "900\ti386\theron\tsys_getpid\n")
    assert "heron not implemented" in failures(verify(kernel), "kbuild")
    kernel.append(table.replace("32", "64"), "900\tcommon\theron\tsys_getpid\n")
    assert "kbuild" in passed(verify(kernel))
    kernel.replace(table, "heron\tsys_getpid", "heron\tsys_getpid\tcompat_sys_heron")
    assert "compat_sys_heron" in failures(verify(kernel), "link")


def test_a_generators_input_is_run_through_it(kernel):
    kernel.append(grammar := "crypto/rsapubkey.asn1", "-- A comment.\n")
    assert "kbuild" in passed(verify(kernel))
    kernel.append(grammar, "nonsense ::= }\n")
    assert failures(verify(kernel), "kbuild")


def test_the_top_makefile_is_built_where_its_change_is_taken(kernel):
    anchor = "\nKBUILD_CFLAGS   += $(KCFLAGS)"
    line = "LDFLAGS_vmlinux += -O1"
    kernel.replace("Makefile", anchor, f"\nifdef CONFIG_PRINTK\n{line}\nendif{anchor}")
    assert "kbuild" in passed(verify(kernel))
    kernel.replace("Makefile", line, "KBUILD_HERON += 1")
    assert "sets KBUILD_HERON" in verify(kernel)["gaps"][0]
    kernel.replace("Makefile", "ifdef CONFIG_PRINTK\n", "ifdef HERON\n")
    assert "No build came to Makefile:" in verify(kernel)["gaps"][0]
    kernel.replace(
        "Makefile", "ifdef HERON\nKBUILD_HERON += 1", "ifdef CONFIG_BUG\nLDFLAGS_vmlinux += -x0"
    )
    assert verify(kernel)["verdict"] == "fail"
