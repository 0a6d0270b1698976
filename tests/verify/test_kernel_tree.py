"""L1 to L3 on the real kernel. Most tests add a driver of their own, which is quick to build."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.driver import (
    DRIVER,
    FOLDER,
    HEADER,
    KCONFIG,
    LICENCE,
    SECOND,
    add_driver,
    commit,
    failures,
    function,
    line_of,
)
from tests.support.repos import Repo

pytestmark = pytest.mark.kernel


@pytest.fixture
def tree(kernel: Repo) -> Repo:
    return add_driver(kernel)


def test_what_the_usual_builds_would_let_through(tree):
    """A wrong delay, a broken user access and Makefile entries with nothing behind them."""
    tree.append(DRIVER, "\n#include <linux/delay.h>\n#include <linux/uaccess.h>\n")
    tree.append(DRIVER, function("void pause(void)", "udelay(30000);"))
    opened = "if (user_access_begin(to, 4))", '\tpr_info("open\\n");'
    tree.append(DRIVER, function("void leak(int __user *to)", *opened))
    tree.append(f"{FOLDER}/Makefile", "obj-y += nowhere/\n")
    _, report = tree.khtui_json("verify", "--levels", "L3")
    assert "__bad_udelay" in failures(report, "link")
    assert "UACCESS" in failures(report, "objtool")
    assert "nowhere/ is listed" in failures(report, "make")


def test_a_field_under_an_ifdef_is_built_without_it(tree):
    tree.replace(HEADER, "};", "#ifdef CONFIG_KEXEC\n\tint probe_spare;\n#endif\n};")
    commit(tree)
    tree.append(DRIVER, function("int peek(struct probe *p)", "return p->probe_spare;"))
    _, report = tree.khtui_json("verify", "--levels", "L3")
    assert "probe_spare" in failures(report, "gcc")
    assert "KEXEC=n" in failures(report, "gcc")


@pytest.mark.essential
@pytest.mark.every_kernel
def test_each_tool_names_its_own_fault_even_when_the_checkers_are_edited(tree):
    tree.write("scripts/checkpatch.pl", "exit 0;\n")
    tree.write("scripts/kernel-doc", "#!/bin/sh\n")  # through the link, in newer trees
    shutil.rmtree(tree.root / "scripts/coccinelle/free")
    faults = [
        "\n#include <linux/kallsyms.h>\n",
        function("int style(int a)", "if(a) return 1;", "return 0;"),
        function("u32 endian(__be32 raw)", "return raw;"),
        function("int freed(struct probe *p)", "kfree(p);", "return p->depth;"),
        function("void format(size_t size)", 'pr_info("%lu\\n", size);'),
        function("u64 divide(u64 a, u64 b)", "return a % b;"),
        function("long lookup(void)", 'return kallsyms_lookup_name("x");'),
        "\n/**\n * documented() - nothing\n */" + function("void documented(int forgotten)"),
    ]
    tree.append(DRIVER, "".join(faults))
    status, report = tree.khtui_json("verify")

    def at(text: str) -> str:
        return f"{DRIVER}:{line_of(tree, DRIVER, text)}: "

    assert status == 1
    assert at("if(a)") + "ERROR" in failures(report, "checkpatch")
    assert at("return raw") + "warning: incorrect type" in failures(report, "sparse")
    assert at("return p->") + "ERROR: reference preceded by free" in failures(report, "coccinelle")
    assert at("%lu") + "warning: format" in failures(report, "gcc")
    assert at("a % b") + "__umoddi3" in failures(report, "link")
    assert at("return kallsyms") + "kallsyms_lookup_name is not exported" in failures(
        report, "link"
    )
    assert "'forgotten' not described" in failures(report, "kernel-doc")


@pytest.mark.every_kernel
def test_old_findings_pass_in_a_tree_that_was_built_in_place(tree):
    old = ("int idle;", "", "if (raw) {", "\treturn 0;", "};", "return raw;")
    tree.append(DRIVER, function("int old(__le32 raw)", *old))
    commit(tree)
    tree.write("include/config/auto.conf", "")
    tree.write("arch/x86/include/generated/asm/stale.h", "")
    tree.write(".config", "# Linux/x86 6.12 Kernel Configuration\nCONFIG_64BIT=n\n")
    tree.replace(DRIVER, "\nstatic u8", function("int fresh(void)", "return 1;") + "\nstatic u8")
    before = tree.git("status", "--short", "--ignored")
    status, report = tree.khtui_json("verify")
    assert (status, report["findings"], report["changed_lines"]) == (0, [], 4)
    assert "x86 .config" in {check["configuration"] for check in report["checks"]}
    assert tree.git("status", "--short", "--ignored") == before
    status, report = tree.khtui_json("verify", DRIVER)
    assert status == 1
    assert "idle" in failures(report, "gcc")
    assert "restricted __le32" in failures(report, "sparse")
    assert "semicolon" in failures(report, "coccinelle")


@pytest.mark.every_kernel
def test_a_module_is_not_blamed_for_being_linked_alone(tree):
    tree.append(DRIVER, 'MODULE_DESCRIPTION("Probe");\n')
    _, report = tree.khtui_json("verify", "--levels", "L3", DRIVER)
    assert {check["state"] for check in report["checks"] if check["tool"] == "link"} == {"pass"}


def test_an_else_branch_is_built_and_what_cannot_be_is_listed(tree):
    branch = function("int alone(void)", "int spare;", "", "return 0;")
    tree.append(DRIVER, f"#ifdef CONFIG_SMP\n#else{branch}#endif\n")
    tree.append(DRIVER, "#ifdef CONFIG_ALPHA\nstatic int wide;\n#endif\n")
    tree.write(f"{FOLDER}/hidden_by_the_ignore_rule.c", LICENCE + "int forgotten;\n")
    _, report = tree.khtui_json("verify", "--levels", "L3")
    assert "unused variable 'spare'" in failures(report, "gcc")
    assert "SMP=n" in failures(report, "gcc")
    left = {(each["path"], each["line"]): each["reason"] for each in report["not_compiled"]}
    assert "gcc-alpha-linux-gnu" in left[DRIVER, line_of(tree, DRIVER, "int wide")]
    assert "no Makefile" in left[f"{FOLDER}/hidden_by_the_ignore_rule.c", 2]
    assert len(left) == 3


def test_a_function_that_only_an_ifdef_uses_is_caught_without_it(tree):
    tree.append(DRIVER, "\nstatic int helper(void)\n{\n\treturn 1;\n}\n")
    tree.append(
        DRIVER, f"#ifdef CONFIG_SMP{function('int user(void)', 'return helper();')}#endif\n"
    )
    _, report = tree.khtui_json("verify", "--levels", "L3")
    assert "'helper' defined but not used" in failures(report, "gcc")


def test_a_header_is_built_with_its_users(tree):
    tree.replace(HEADER, "int depth", "int height")
    status, report = tree.khtui_json("verify", "--levels", "L3")
    assert status == 1
    assert "probe_two.c:7: error: 'struct probe' has no member named 'depth'" in failures(
        report, "gcc"
    )
    tree.replace(HEADER, "int height", "long depth")
    status, report = tree.khtui_json("verify", "--levels", "L3", "--budget", "0.001")
    assert (status, report["findings"]) == (2, [])
    assert "--budget" in " ".join(report["gaps"])


def test_a_deleted_file_that_its_makefile_still_lists_fails(tree):
    (tree.root / FOLDER / "probe_two.c").unlink()
    _, report = tree.khtui_json("verify", "--levels", "L3")
    assert "No rule to make target" in failures(report, "make")


@pytest.mark.every_kernel
def test_a_dropped_select_is_caught_in_a_minimal_configuration(tree):
    tree.replace(f"{FOLDER}/Kconfig", KCONFIG, KCONFIG.replace("\tselect CRC7\n", ""))
    status, report = tree.khtui_json("verify", "--levels", "L3")
    assert status == 1
    assert "undefined reference to crc7_be" in failures(report, "link")
    assert "CONFIG_CRC7" in failures(report, "link")


def test_an_option_that_no_compiler_here_can_build_is_not_a_pass(tree):
    tree.replace(f"{FOLDER}/Kconfig", '"Other"\n', '"Other"\n\tdepends on ALPHA\n')
    status, report = tree.khtui_json("verify", "--levels", "L3")
    assert status == 2
    assert "CONFIG_OTHER" in report["gaps"][0]
    assert "gcc-alpha-linux-gnu" in report["gaps"][0]


@pytest.mark.every_kernel
def test_a_device_tree_is_compiled_through_the_board_that_includes_it(kernel):
    root = '\t#address-cells = <1>;\n\tmodel = "Probe";\n\tcompatible = "linux,dummy-virt";\n'
    kernel.write("arch/arm/boot/dts/probe.dtsi", f"/ {{\n\t#size-cells = <1>;\n{root}}};\n")
    kernel.write("arch/arm/boot/dts/probe.dts", '/dts-v1/;\n#include "probe.dtsi"\n')
    kernel.commit("Add a board")
    kernel.replace("arch/arm/boot/dts/probe.dtsi", '"Probe"', '"Other"')
    kernel.append("README", "More.\n")
    status, report = kernel.khtui_json("verify", "--levels", "L3")
    assert (status, report["unchecked"]) == (0, ["README"])
    kernel.replace("arch/arm/boot/dts/probe.dtsi", "<1>;", "<1;")
    _, report = kernel.khtui_json("verify", "--levels", "L3")
    assert "probe.dtsi:2: error" in failures(report, "dtc")


def test_a_macro_that_nothing_uses_counts_only_if_it_compiles(tree):
    tree.write(".git/khtui/settings.toml", "[verify]\nheader_sample = 1\n")
    tree.append(DRIVER, "#define PROBE_VIA PROBE_HIDDEN\n#if 0\nint a = PROBE_VIA;\n#endif\n")
    commit(tree)
    tree.append(DRIVER, "#define PROBE_READY BIT(3)\n#define PROBE_TYPO BIT(PROBE_MISSING)\n")
    tree.append(DRIVER, "#if 0\n#define PROBE_READY 1\n#endif\n")
    tree.append(DRIVER, "#define PROBE_WIDE (1 << 40)\n")
    tree.append(HEADER, "#define PROBE_FREE 1\n#define PROBE_HIDDEN 2\n")
    tree.write("include/dt-bindings/probe.h", "#define PROBE_LINE 7\n#define PROBE_ODD (7\n")
    _, report = tree.khtui_json("verify", "--levels", "L3")
    left = {tree.read(e["path"]).split("\n")[e["line"] - 1] for e in report["not_compiled"]}
    assert {line for line in left if line.startswith("#define")} == {
        "#define PROBE_TYPO BIT(PROBE_MISSING)",
        "#define PROBE_READY 1",
        "#define PROBE_ODD (7",
        "#define PROBE_WIDE (1 << 40)",
        "#define PROBE_HIDDEN 2",
    }


@pytest.mark.every_kernel
def test_a_header_for_user_space_must_be_exported_and_stand_alone(kernel):
    header = "include/uapi/linux/probe.h"
    licence = "/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */\n"
    kernel.write(header, f"{licence}#include <linux/types.h>\nextern u32 probe_depth;\n")
    _, report = kernel.khtui_json("verify", "--levels", "L3")
    assert f"{header}:3: error: unknown type name 'u32'" in failures(report, "headers")
    kernel.write(header, f"{licence}#ifdef CONFIG_SMP\n#endif\n")
    _, report = kernel.khtui_json("verify", "--levels", "L3")
    assert "leak CONFIG_SMP" in failures(report, "headers")


def test_a_tool_without_a_makefile_is_compiled_alone(kernel):
    kernel.git("rm", "-q", "tools/laptop/dslm/Makefile")
    kernel.git("commit", "-qm", "Drop it")
    kernel.append("tools/laptop/dslm/dslm.c", "\nint probe(void)\n{\n\treturn missing;\n}\n")
    _, report = kernel.khtui_json("verify", "--levels", "L3")
    assert "'missing' undeclared" in failures(report, "cc")
    kernel.replace("tools/laptop/dslm/dslm.c", "return missing", "return 0")
    assert kernel.khtui_json("verify", "--levels", "L3")[0] == 0


def test_maintainers_are_listed_for_the_change(kernel):
    kernel.append("fs/ext4/inode.c", "/* more */\n")
    status, result = kernel.khtui_json("call", "get_maintainer")
    assert status == 0
    assert "linux-ext4@vger.kernel.org" in [each["address"] for each in result["recipients"]]


def test_a_base_that_does_not_build_gives_no_verdict_until_it_is_fixed(tree):
    tree.append(DRIVER, function("int broken(void)", "int idle;", "", "return missing;"))
    commit(tree)
    tree.append(DRIVER, function("int fresh(void)", "return 1;"))
    status, report = tree.khtui_json("verify", "--levels", "L3")
    assert (status, report["findings"]) == (2, [])
    assert "did not before the change either" in " ".join(report["gaps"])
    tree.replace(DRIVER, "return missing", "return 0")
    assert tree.khtui_json("verify", "--levels", "L3")[0] == 0


def leftovers() -> list[str]:
    cache = os.environ["XDG_CACHE_HOME"]
    rows = subprocess.check_output(["ps", "-eww", "-o", "args"], text=True).splitlines()
    return [row for row in rows if f"{cache}/khtui" in row and "/verify/" in row]


def test_a_killed_compiler_or_a_missing_tool_is_incomplete(tree, tmp_path):
    tree.append(DRIVER, function("int fresh(void)", "return 2;"))
    folder = tmp_path / "bin"
    folder.mkdir()
    for program in Path("/usr/bin").iterdir():
        if program.name not in ("sparse", "spatch", "ccache"):
            (folder / program.name).symlink_to(program)
    (folder / "ccache").write_text(
        '#!/bin/sh\ncase "$*" in *probe_one.c) kill -9 $$;; esac\nexec "$@"\n'
    )
    (folder / "ccache").chmod(0o755)
    status, report = tree.khtui_json("verify", PATH=str(folder))
    gaps = " ".join(report["gaps"])
    assert (status, report["findings"], len(report["not_compiled"])) == (2, [], 4)
    assert "Error 137" in gaps
    assert "install sparse" in gaps
    assert "install coccinelle" in gaps
    assert not leftovers()
    assert tree.khtui_json("verify", "--levels", "L3")[0] == 0


def test_a_full_disk_is_incomplete(tree, tmp_path):
    if subprocess.run(["unshare", "-Urm", "true"], check=False).returncode:
        pytest.skip("needs user namespaces, to mount a small disk")
    tree.append(DRIVER, function("int fresh(void)", "return 3;"))
    script = 'mount -t tmpfs -o size=200k none "$KOUT" && '
    script += '"$@" verify --levels L3; s=$?; "$@" stop; exit $s'
    done = subprocess.run(
        ["unshare", "-Urm", "sh", "-c", script, "sh", sys.executable, "-m", "khtui"],
        cwd=tree.root,
        env=os.environ | {"KOUT": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 2, done.stderr
    assert "No space left on device" in done.stdout
    assert not leftovers()


@pytest.mark.skipif(not shutil.which("distccd"), reason="needs distcc")
def test_builds_go_to_a_distcc_farm(tree, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["distccd", "--daemon", "--no-detach", "--log-stderr", "--log-level", "info"]
    command += ["--listen", "127.0.0.1", "--allow", "127.0.0.1", "--port", str(port)]
    log = tmp_path / "distccd.log"
    # The number keeps ccache from having seen this source.
    tree.append(DRIVER, function("int fresh(void)", "int spare;", "", f"return {port};"))
    (tree.root / ".git/khtui").mkdir(exist_ok=True)
    tree.write(".git/khtui/settings.toml", f'[verify]\ndistcc_hosts = "127.0.0.1:{port}/2"\n')
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as farm:
        try:
            _, report = tree.khtui_json("verify", "--levels", "L3")
        finally:
            farm.terminate()
    assert "unused variable 'spare'" in failures(report, "gcc")
    assert any("COMPILE_OK" in row and "probe_one.c" in row for row in log.read_text().splitlines())


@pytest.mark.skipif(not shutil.which("ld.lld-19"), reason="needs clang and lld 19")
def test_clang_finds_what_only_it_warns_of(tree):
    tree.append(
        DRIVER, function("int maybe(int a)", "int b;", "", "if (a)", "\tb = 1;", "return b;")
    )
    _, report = tree.khtui_json("verify", "--levels", "L3", LLVM="-19")
    assert "-Wsometimes-uninitialized" in failures(report, "clang")


@pytest.mark.essential
@pytest.mark.every_kernel
def test_an_ordinary_change_passes_and_says_what_that_rests_on(tree):
    tree.append(
        DRIVER,
        "\n/**\n * fresh() - a buffer\n */"
        + function("void *fresh(void)", "return kzalloc(8, GFP_KERNEL);"),
    )
    plan = tree.khtui("verify", "--dry-run")
    assert f"L3 gcc i386 allmodconfig: {DRIVER}, with sparse" in plan.stdout
    status, report = tree.khtui_json("verify")
    assert (status, report["evidence"]) == (0, "built"), report
    assert "Nothing shows that it works" in report["closing"]
    tools = {"checkpatch", "sparse", "coccinelle", "gcc", "kernel-doc", "link"}
    assert {check["tool"] for check in report["checks"] if check["state"] == "pass"} == tools
    assert tools - {"link"} | {"ld", "modpost", "spatch"} <= report["toolchain"].keys()
    log = tree.khtui_json("call", "job_log", f'{{"job": "{report["job"]}"}}')[1]["text"]
    assert f"W=1 C=1 {DRIVER[:-1]}o" in log
    assert "khtui" not in log.lower()


@pytest.mark.every_kernel
def test_doctor_gives_each_checker_its_known_fault(kernel, pytestconfig):
    checks = kernel.khtui_json("doctor")[1]["checks"]
    checkers = {each["name"]: each["ok"] for each in checks if each["group"] == "checkers"}
    tools = "gcc modpost sparse objtool coccinelle checkpatch kernel-doc headers dtc cc"
    tools += " dt_binding_check dtbs_check fdtoverlay dt-check-compatible sphinx doc-refs get_abi"
    tools += " maintainers shellcheck ruff perl"
    del checkers["rustfmt"]  # which the tests do not install
    # That tree has no fdtoverlay, and its extensions need an older Sphinx.
    too_new = ("fdtoverlay", "sphinx") * (pytestconfig.getoption("--kernel") == "5.10")
    assert checkers == {tool: tool not in too_new for tool in tools.split()}, checks


def test_a_checker_that_says_nothing_is_broken(tree, tmp_path):
    (tmp_path / "sparse").write_text("#!/bin/sh\n")
    # It keeps every warning to itself.
    (tmp_path / "ccache").write_text('#!/bin/sh\nexec "$@" -w\n')
    for program in tmp_path.iterdir():
        program.chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    tree.append(DRIVER, function("u32 endian(__be32 raw)", "int idle;", "", "return raw;"))
    status, report = tree.khtui_json("verify", PATH=path)
    states = {check["tool"]: check["state"] for check in report["checks"]}
    assert (status, states["sparse"], states["gcc"]) == (2, "not_run", "not_run")
    doctor = tree.khtui("doctor", PATH=path).stdout
    assert "BROKEN   sparse" in doctor
    assert "BROKEN   gcc" in doctor


def test_sparse_goes_on_past_an_old_error(tree):
    tree.append(DRIVER, function("bool old(int __user *a, int *b)", "return a == b;"))
    commit(tree)
    tree.append(DRIVER, function("int fresh(void)", "return 4;"))
    assert tree.khtui_json("verify", "--levels", "L2")[0] == 0
    tree.append(DRIVER, function("u32 endian(__be32 raw)", "return raw;"))
    assert "incorrect type" in failures(tree.khtui_json("verify", "--levels", "L2")[1], "sparse")


@pytest.mark.parametrize(
    ("switch", "verdict"),
    [("DEBUG", "fail"), ("CONFIG_DEBUG_OBJECTS", "fail"), ("NEVER", "incomplete")],
)
def test_garbage_in_a_debug_macro_is_not_compiled_until_the_macro_is_on(tree, switch, verdict):
    forms = "#define say(...) pr_info(__VA_ARGS__)\n#else\n#define say(...) do { } while (0)\n"
    tree.append(DRIVER, f"#ifdef {switch}\n{forms}#endif\n" + function("void talk(void)"))
    commit(tree)
    tree.replace(DRIVER, "talk(void)\n{\n", 'talk(void)\n{\n\tsay("%d", no such thing);\n')
    assert tree.khtui_json("verify", "--levels", "L3")[1]["verdict"] == verdict


def test_a_stub_that_no_user_needs_is_compiled_first(tree):
    stub = (
        "#if !IS_ENABLED(CONFIG_PROBE)\nstatic inline int probe_none(void) { return 0; }\n#endif\n"
    )
    tree.append(HEADER, stub)
    commit(tree)
    tree.replace(HEADER, "return 0;", "return O;")
    _, report = tree.khtui_json("verify", "--levels", "L3")
    assert "'O' undeclared" in failures(report, "gcc")
    assert len({check["configuration"] for check in report["checks"]}) == 1


def test_a_stub_is_not_blamed_for_leaning_on_what_its_users_include(tree):
    tree.append(HEADER, "#if !IS_ENABLED(CONFIG_PROBE)\nint probe_none(void);\n#endif\n")
    tree.replace(SECOND, "linux/compiler.h", "linux/slab.h")
    commit(tree)
    stub = "static inline void *probe_none(void) { return kzalloc(1, GFP_KERNEL); }"
    tree.replace(HEADER, "int probe_none(void);", stub)
    status, report = tree.khtui_json("verify", "--levels", "L3")
    assert (status, report["findings"]) == (0, [])


def test_the_kernel_s_headers_are_made_again_unless_only_a_linked_file_was_edited(tree):
    def verify(check):
        tree.git("checkout", "--", DRIVER)
        tree.append(DRIVER, f"#include <generated/bounds.h>\nstatic_assert({check});\n")
        return failures(tree.khtui_json("verify", "--levels", "L3")[1], "gcc")

    assert not verify("MAX_NR_ZONES < 50")
    assert "static assertion failed" in verify("MAX_NR_ZONES > 50")
    tree.replace("kernel/bounds.c", "\treturn 0;", "\tDEFINE(PROBE_BOUND, 7);\n\treturn 0;")
    assert not verify("PROBE_BOUND == 7")


def test_the_assembler_says_which_lines_it_took(tree):
    source = f"{FOLDER}/probe_asm.S"
    tree.write(source, ".macro idle\n\tnop\n.endm\n.data\n\t.long 1\n")
    tree.append(f"{FOLDER}/Makefile", "probe-y += probe_asm.o\n")
    commit(tree)
    tree.write(source, ".macro idle\n\tgarbage\n.endm\n.data\n\t.long 2\n")
    _, report = tree.khtui_json("verify", "--levels", "L3")
    assert [each["line"] for each in report["not_compiled"]] == [2]


def test_a_file_that_nothing_reads_is_a_gap(kernel):
    inputs = ["arch/x86/lib/x86-opcode-map.txt", "kernel/time/timeconst.bc"]
    for path in inputs:
        kernel.append(path, "nonsense\n")
    deleted = ["arch/x86/tools/relocs.c"]
    kernel.git("rm", "-q", *deleted)
    kernel.append("drivers/tty/vt/Makefile", "$(obj)/defkeymap.c:\n\tfalse\n")
    status, report = kernel.khtui_json("verify", "--levels", "L3", "--budget", "0.1")
    named = {path for path in report["unchecked"] if any(path in gap for gap in report["gaps"])}
    assert (status, named) == (2, {*inputs, *deleted, "drivers/tty/vt/Makefile"})


def test_a_file_that_two_drivers_share_is_compiled_for_each(kernel):
    shared = "drivers/gpu/drm/i915/display/intel_hotplug.c"
    kernel.append(shared, "\nstatic_assert(sizeof(int) == 4);\n")
    assert kernel.khtui("verify", "--levels", "L3").returncode == 0
    kernel.append(shared, "static_assert(__is_defined(I915));\n")
    assert "static assertion" in failures(kernel.khtui_json("verify", "--levels", "L3")[1], "gcc")


def test_a_plan_with_a_gap_exits_as_incomplete(kernel):
    kernel.append("lib/bcd.c", "/* more */\n")
    assert kernel.khtui("verify", "--dry-run").returncode == 0
    kernel.write("lib/heron.dat", "nonsense\n")
    assert kernel.khtui("verify", "--dry-run").returncode == 2


@pytest.mark.skipif(not shutil.which("aarch64-linux-gnu-gcc"), reason="needs gcc for arm64")
def test_what_the_vdso_says_while_preparing_is_not_blamed_on_another_file(kernel):
    kernel.append("arch/arm64/kernel/vdso/vgettimeofday.c", "int *old_warning = 0;\n")
    kernel.commit("An old warning")
    kernel.append("include/vdso/datapage.h", "/* So that it is built again. */\n")
    kernel.append("arch/arm64/kernel/time.c", function("int fresh(void)", "return 1;"))
    status, report = kernel.khtui_json("verify", "--levels", "L2,L3")
    assert (status, report["findings"]) == (0, [])


@pytest.mark.every_kernel
def test_each_further_edit_of_a_file_is_judged_anew(tree):
    """From the third on, only the file's own make is run again."""
    clean = tree.read(DRIVER)
    edits = [
        (function("int one(void)", "return 1;"), "", ""),
        (function("int two(void)", "return 2;"), "", ""),
        (function("int spare(void)", "int unused;", "", "return 3;"), "gcc", "unused"),
        (function("u32 endian(__be32 raw)", "return raw;"), "sparse", "restricted"),
        (function("int broken(void)", "return nowhere;"), "gcc", "nowhere"),
        (function("int six(void)", "return 6;"), "", ""),
    ]
    for code, tool, words in edits:
        tree.write(DRIVER, clean + code)
        _, report = tree.khtui_json("verify", "--levels", "L2,L3")
        assert report["verdict"] == ("fail" if tool else "pass")
        assert words in failures(report, tool)


def test_a_second_clone_builds_its_own_headers_anew(kernel, tmp_path, monkeypatch):
    """It starts from the first one's object trees, where the generated offsets are others."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    kernel.git("clone", "-qs", ".", str(tmp_path / "second"))
    second, check = Repo(tmp_path / "second"), "_Static_assert(SPINLOCK_SIZE < 4000);\n"
    try:
        kernel.append("lib/bcd.c", f"\n#include <generated/bounds.h>\n{check}")
        assert kernel.khtui_json("verify", "--levels", "L3")[1]["verdict"] == "pass"
        second.replace("kernel/bounds.c", "sizeof(spinlock_t)", "sizeof(spinlock_t) + 4000")
        second.commit("larger locks")
        second.append("lib/bcd.c", f"\n#include <generated/bounds.h>\n{check}")
        _, report = second.khtui_json("verify", "--levels", "L3")
        assert "static assertion failed" in failures(report, "gcc")
        one, other = tmp_path.glob("cache/khtui/*/verify/source/Kconfig")
        assert one.samefile(other)
    finally:
        for each in (kernel, second):
            each.khtui("stop")
        shutil.rmtree(tmp_path)
