"""Changes that compile, and yet break the build of a whole kernel."""

import re

import pytest

from tests.support.driver import (
    DRIVER,
    FOLDER,
    HEADER,
    KCONFIG,
    OTHER,
    SECOND,
    add_driver,
    commit,
    failures,
    function,
    line_of,
    namespace,
)
from tests.support.repos import Repo

pytestmark = pytest.mark.kernel

EVENTS = """\
#undef TRACE_SYSTEM
#define TRACE_SYSTEM probe
#if !defined(_TRACE_PROBE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_PROBE_H
#include <linux/tracepoint.h>
TRACE_EVENT(probe_seen, TP_PROTO(int depth), TP_ARGS(depth), TP_STRUCT__entry(__field(int, depth)),
    TP_fast_assign(__entry->depth = depth;), TP_printk("%d", __entry->depth));
#endif
#include <trace/define_trace.h>
"""


@pytest.fixture
def tree(kernel: Repo) -> Repo:
    kernel.write(".git/khtui/settings.toml", "[verify]\nheader_sample = 0\n")
    return add_driver(kernel)


def global_function(name: str, mark: str = "") -> str:
    return f"\nint {name}(void);\nint {mark} {name}(void)\n{{\n\treturn 1;\n}}\n"


def caller_of(name: str) -> str:
    return f"\nint {name}(void);\n" + function(f"int call_{name}(void)", f"return {name}() + 1;")


def verify(tree: Repo) -> dict:
    return tree.khtui_json("verify", "--levels", "L3")[1]


@pytest.mark.every_kernel
def test_a_section_mismatch_fails_from_either_end_unless_it_is_old(tree):
    tree.append(SECOND, "#include <linux/init.h>\n" + global_function("probe_late"))
    tree.append(SECOND, global_function("probe_old", "__init"))
    tree.append(SECOND, global_function("probe_gone", "__exit"))
    tree.append(DRIVER, caller_of("probe_old") + caller_of("probe_late"))
    commit(tree)
    tree.append(DRIVER, caller_of("probe_gone"))
    found = failures(verify(tree), "modpost")
    assert re.search(rf"{DRIVER}:\d+: .*mismatch.* call_probe_gone.*\.exit\.text", found)
    assert "probe_old" not in found
    tree.git("checkout", "--", DRIVER)
    tree.replace(SECOND, "int  probe_late", "int __init probe_late")
    assert re.search(r"call_probe_late.*\.init\.text", failures(verify(tree), "modpost"))


def test_a_namespace_must_be_imported_by_some_file_of_the_module(tree):
    tree.append(f"{FOLDER}/Makefile", "ccflags-y += -DDEFAULT_SYMBOL_NAMESPACE='\"BY_FLAG\"'\n")
    plain, by_macro = namespace(tree, "PLAIN"), namespace(tree, "BY_MACRO")
    tree.append(OTHER, f"#define OWN_EXPORT_SYMBOL(s) EXPORT_SYMBOL_NS(s, {by_macro})\n")
    exports = {
        "plain": f"EXPORT_SYMBOL_NS_GPL(other_plain, {plain})",
        "flag": "EXPORT_SYMBOL(other_flag)",
        "macro": "OWN_EXPORT_SYMBOL(other_macro)",
    }
    for name, export in exports.items():
        tree.append(OTHER, f"{global_function(f'other_{name}')}{export};\n")
    tree.append(DRIVER, f"MODULE_IMPORT_NS({plain});\n")
    commit(tree)
    tree.append(SECOND, "".join(caller_of(f"other_{name}") for name in exports))
    found = failures(verify(tree), "modpost").replace("'", "")
    assert "uses symbol other_flag from namespace BY_FLAG" in found
    assert "uses symbol other_macro from namespace BY_MACRO" in found
    assert "PLAIN" not in found
    commit(tree)
    tree.replace(DRIVER, f"MODULE_IMPORT_NS({plain});\n", "")
    found = failures(verify(tree), "modpost").replace("'", "")
    assert "uses symbol other_plain from namespace PLAIN" in found
    assert "BY_FLAG" not in found


def test_what_else_modpost_refuses(tree):
    tree.replace(DRIVER, 'MODULE_LICENSE("GPL");\n', "")
    tree.replace(OTHER, '"GPL"', '"Proprietary"')
    tree.append(OTHER, function("ktime_t now(void)", "return ktime_get();"))
    tree.append(OTHER, global_function("other_early", "__init") + "EXPORT_SYMBOL(other_early);\n")
    found = failures(verify(tree), "modpost")
    assert "missing MODULE_LICENSE()" in found
    assert "uses GPL-only symbol 'ktime_get'" in found
    early = f"{OTHER}:{line_of(tree, OTHER, 'other_early')}: "
    assert any(row.startswith(early) and "used for init symbol" in row for row in found.split("\n"))


def test_a_name_that_another_module_has_fails_once_both_are_built_in(tree):
    tree.append(OTHER, global_function("shared_name"))
    tree.append(OTHER, global_function("shared_export") + "EXPORT_SYMBOL(shared_export);\n")
    commit(tree)
    tree.append(DRIVER, global_function("shared_name"))
    assert "multiple definition of shared_name" in failures(verify(tree), "link")
    tree.git("checkout", "--", DRIVER)
    tree.append(DRIVER, global_function("shared_export") + "EXPORT_SYMBOL(shared_export);\n")
    assert "exported twice" in failures(verify(tree), "modpost")


def test_a_tracepoint_must_be_created_and_exported(tree):
    include = "#include <trace/events/probe.h>\n"
    tree.write("include/trace/events/probe.h", EVENTS)
    tree.append(DRIVER, include + function("void seen(void)", "trace_probe_seen(1);"))
    assert "tracepoint_probe_seen" in failures(verify(tree), "link")
    tree.append(OTHER, f"#define CREATE_TRACE_POINTS\n{include}")
    assert "__tracepoint_probe_seen" in failures(verify(tree), "link")
    tree.git("checkout", "--", OTHER)
    tree.append(SECOND, f"#define CREATE_TRACE_POINTS\n{include}")
    report = verify(tree)
    assert (report["verdict"], report["findings"]) == ("pass", [])
    tree.git("add", "-f", "include/trace")
    commit(tree)
    tree.replace(SECOND, "#define CREATE_TRACE_POINTS\n", "")
    assert f"{DRIVER}:" in failures(verify(tree), "link")


def test_built_in_code_may_not_call_what_can_be_a_module(tree):
    """Through an inline function, and with a stub that makes =n safe."""
    tree.append(OTHER, global_function("other_work") + "EXPORT_SYMBOL(other_work);\n")
    tree.append(
        HEADER,
        "int other_work(void);\nstatic inline int maybe_work(void)\n{\n"
        "\treturn IS_ENABLED(CONFIG_OTHER) ? other_work() : 0;\n}\n",
    )
    commit(tree)
    tree.append(DRIVER, function("int work(void)", "return maybe_work();"))
    assert "other.c is a module [x86 allnoconfig OTHER=m PROBE=y]" in failures(verify(tree), "link")
    guarded = KCONFIG + "\tdepends on OTHER || !OTHER\n"
    tree.replace(f"{FOLDER}/Kconfig", KCONFIG, guarded)
    commit(tree)
    tree.replace(f"{FOLDER}/Kconfig", guarded, KCONFIG)
    assert "other.c is a module" in failures(verify(tree), "link")


def test_every_user_is_built_when_a_header_loses_an_include(tree):
    tree.append(HEADER, "#include <linux/ctype.h>\n")
    tree.append(SECOND, function("int blank(char c)", "return isspace(c);"))
    commit(tree)
    tree.replace(HEADER, "#include <linux/ctype.h>\n", "")
    assert "implicit declaration of function 'isspace'" in failures(verify(tree), "gcc")


def test_an_inline_function_may_not_call_what_nothing_defines(tree):
    tree.append(HEADER, "static inline int probe_ask(void)\n{\n\treturn 0;\n}\n")
    tree.append(SECOND, function("int ask(void)", "return probe_ask();"))
    commit(tree)
    tree.replace(HEADER, "static inline", "int probe_absent(void);\nstatic inline")
    tree.replace(HEADER, "return 0", "return probe_absent()")
    assert "undefined reference to probe_absent" in failures(verify(tree), "link")


def test_built_in_code_may_not_export_what_nothing_defines(kernel):
    kernel.append("drivers/char/mem.c", "\nint mem_absent(void);\nEXPORT_SYMBOL(mem_absent);\n")
    report = verify(kernel)
    assert "mem_absent" in failures(report, "link") + failures(report, "modpost")


def test_a_symbol_that_is_static_foreign_or_no_longer_exported_is_out_of_reach(tree):
    wrapped = "OWN_EXPORT_SYMBOL(other_work);\n"
    tree.append(OTHER, "#define OWN_EXPORT_SYMBOL(s) EXPORT_SYMBOL(s)\n")
    tree.append(OTHER, global_function("other_work") + wrapped)
    tree.append(SECOND, function("int probe_private(void)", "return 1;"))
    tree.append(
        SECOND, "/* probe_rumour() */\n#ifdef MODULE" + caller_of("other_work") + "#endif\n"
    )
    tree.write("arch/arm/kernel/probe.c", global_function("probe_foreign"))
    tree.git("add", "-f", "arch/arm/kernel")
    commit(tree)
    tree.replace(OTHER, wrapped, "")
    assert "other_work is not exported" in failures(verify(tree), "link")
    tree.git("checkout", "--", OTHER)
    tree.append(DRIVER, "".join(map(caller_of, ("probe_private", "probe_foreign", "probe_rumour"))))
    report = verify(tree)
    for name in ("probe_private", "probe_foreign", "probe_rumour"):
        assert f"undefined reference to {name}" in failures(report, "link")


def test_a_module_may_use_and_export_what_its_other_files_define(tree):
    tree.append(SECOND, "#include <linux/export.h>\n" + global_function("probe_own"))
    tree.append(SECOND, f"EXPORT_SYMBOL_NS_GPL(probe_own, {namespace(tree, 'PROBE')});\n")
    commit(tree)
    tree.append(DRIVER, caller_of("probe_own"))
    report = verify(tree)
    assert (report["verdict"], report["findings"]) == ("pass", [])
    tree.append(SECOND, "#define MAKE(name) int name\nMAKE(probe_made);\n")
    commit(tree)
    tree.append(DRIVER, "extern int probe_made;\nEXPORT_SYMBOL_GPL(probe_made);\n")
    report = verify(tree)
    assert (report["verdict"], report["findings"]) == ("pass", [])


def test_an_old_fault_that_hides_the_link_is_not_a_pass(tree):
    tree.append(OTHER, global_function("other_work") + "#error broken\n")
    commit(tree)
    tree.append(DRIVER, "#ifdef MODULE" + caller_of("other_work") + "#endif\n")
    report = verify(tree)
    assert (report["verdict"], report["findings"]) == ("incomplete", [])
    assert f"{OTHER} does not compile" in " ".join(report["gaps"])


def test_modules_may_not_need_each_other_round_a_ring_of_three(tree):
    third = f"{FOLDER}/third.c"
    tree.write(third, tree.read(OTHER) + global_function("third_work") + caller_of("probe_work"))
    tree.append(third, "EXPORT_SYMBOL(third_work);\n")
    tree.append(f"{FOLDER}/Makefile", "obj-$(CONFIG_OTHER) += third.o\n")
    tree.append(DRIVER, global_function("probe_work") + "EXPORT_SYMBOL(probe_work);\n")
    tree.append(OTHER, global_function("other_work") + "EXPORT_SYMBOL(other_work);\n")
    tree.append(OTHER, caller_of("third_work"))
    tree.replace(f"{FOLDER}/Kconfig", KCONFIG, KCONFIG + "\tselect OTHER\n")
    commit(tree)
    tree.append(SECOND, caller_of("other_work"))
    assert "probe -> other -> third -> probe" in failures(verify(tree), "link")


@pytest.mark.essential
@pytest.mark.every_kernel
@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("DEFINE_MUTEX(", "static __maybe_unused DEFINE_MUTEX(", "probe_lock"),
        ("DEFINE_PER_CPU(int, probe_hits);", "", "probe_hits"),
        ("MAKE(left)", "MAKE(right)", "probe_left_count"),
    ],
)
def test_a_global_that_a_macro_makes_may_not_go_while_it_is_used(tree, old, new, name):
    """The last is pasted together where it is defined, and where it is used."""
    includes = "#include <linux/mutex.h>\n#include <linux/percpu.h>\n"
    tree.append(SECOND, f"{includes}DEFINE_MUTEX(probe_lock);\nDEFINE_PER_CPU(int, probe_hits);\n")
    tree.append(SECOND, "#define MAKE(side) int probe_##side##_count\nMAKE(left);\n")
    tree.append(
        HEADER, "#define PROBE_COUNT(x) ({ extern int probe_##x##_count; probe_##x##_count; })\n"
    )
    tree.append(DRIVER, "extern struct mutex probe_lock;\nDECLARE_PER_CPU(int, probe_hits);\n")
    uses = "mutex_lock(&probe_lock);", "return this_cpu_read(probe_hits) + PROBE_COUNT(left);"
    tree.append(DRIVER, function("int use(void)", *uses))
    commit(tree)
    tree.replace(SECOND, old, new)
    assert f"undefined reference to {name}" in failures(verify(tree), "link")


def test_a_function_in_assembly_may_not_be_renamed_while_it_is_used(tree):
    source = f"{FOLDER}/probe_asm.S"
    tree.write(
        source,
        "#include <linux/linkage.h>\nSYM_FUNC_START(probe_fast)\n\tRET\nSYM_FUNC_END(probe_fast)\n",
    )
    tree.append(f"{FOLDER}/Makefile", "probe-y += probe_asm.o\n")
    tree.append(DRIVER, caller_of("probe_fast"))
    commit(tree)
    tree.write(source, tree.read(source).replace("probe_fast", "probe_quick"))
    assert "undefined reference to probe_fast" in failures(verify(tree), "link")


def test_a_global_that_nothing_else_uses_may_become_static(tree):
    tree.append(SECOND, "int probe_alone;\n" + function("int get(void)", "return probe_alone++;"))
    commit(tree)
    tree.replace(SECOND, "int probe_alone;", "static int probe_alone;")
    report = verify(tree)
    assert (report["verdict"], report["findings"]) == ("pass", [])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("IS_REACHABLE", "IS_ENABLED", "other.c is a module"),
        ("static inline int other_work(void) { return 0; }", "int other_work(void);", "other_work"),
        ("OTHER_EXPORT(s) EXPORT_SYMBOL(s)", "OTHER_EXPORT(s) extern int s(void)", "not exported"),
    ],
)
def test_a_header_alone_may_break_the_link(tree, old, new, cause):
    tree.append(
        HEADER,
        "#include <linux/export.h>\n#define OTHER_EXPORT(s) EXPORT_SYMBOL(s)\n"
        "#if IS_REACHABLE(CONFIG_OTHER)\nint other_work(void);\n#else\n"
        "static inline int other_work(void) { return 0; }\n#endif\n",
    )
    tree.append(OTHER, '#include "probe.h"\nint other_work(void) { return 1; }\n')
    tree.append(OTHER, "OTHER_EXPORT(other_work);\n")
    tree.append(SECOND, function("int work(void)", "return other_work();"))
    commit(tree)
    tree.replace(HEADER, old, new)
    assert cause in failures(verify(tree), "link")


def test_a_module_may_not_share_its_name_or_its_objects(tree):
    tree.append("drivers/char/Makefile", "obj-$(CONFIG_OTHER) += \\\n\tboth.o\n")
    tree.write("drivers/char/both.c", tree.read(OTHER))
    tree.git("add", "-f", "drivers/char")
    commit(tree)
    tree.write(f"{FOLDER}/dummy.c", tree.read(OTHER))
    tree.append(f"{FOLDER}/Makefile", "obj-$(CONFIG_OTHER) += dummy.o both.o\n")
    tree.append(f"{FOLDER}/Makefile", "both-y := probe_two.o\n")
    found = failures(verify(tree), "make")
    assert "conflict: drivers/misc/dummy.ko and drivers/net/dummy.ko" in found
    assert "conflict: drivers/misc/both.ko and drivers/char/both.ko" in found
    assert "probe_two.o is added to multiple modules" in found
