import itertools
import time
from dataclasses import replace

import pytest

from khtui.code import operations, selfcheck
from khtui.code.impact import files_including, files_naming
from khtui.core.errors import KhtuiError

WIDGET = "drivers/widget/widget.c"


def rows(page):
    return [(hit.name, hit.kind, hit.path, hit.line) for hit in page.results]


def edges(page):
    return {hit.name: (hit.certain, [each.path for each in hit.targets]) for hit in page.results}


def test_definitions_put_this_architecture_first_and_prototypes_nowhere(ask):
    assert rows(ask("code_definition", name="release")) == [
        ("release", "function", "lib/release.c", 9),
        ("release", "function", "tools/fake.c", 1),
    ]
    first = ask("code_definition", arch="arm64", name="halt").results[0]
    assert first.path == "arch/arm64/kernel/halt.S"
    assert rows(ask("code_definition", name="__x64_sys_drop")) == [
        ("sys_drop", "function", "lib/release.c", 23)
    ]
    assert [h.line for h in ask("code_definition", name="struct file").results] == [13]
    assert ask("code_definition", name="audit").results[0].condition == "!CONFIG_AUDIT"


def test_callers_include_macros_but_not_comments_strings_or_parameters(ask):
    page = ask("dependency_find_callers", name="release")
    assert [hit.name for hit in page.results] == [*["RELEASE_TWICE"] * 2, "sys_drop", "gadget_open"]
    assert {(h.certain, h.targets[0].path) for h in page.results} == {(True, "lib/release.c")}


def test_registrations_are_callers_and_statics_are_told_apart(ask):
    assert rows(ask("dependency_find_callers", name="helper", path=WIDGET)) == [
        ("widget_open", "call", WIDGET, 12),
        ("widget_open", "registration", WIDGET, 16),
    ]
    assert rows(ask("dependency_find_callers", name="widget_open")) == [
        ("widget_ops", "registration", WIDGET, 26),
        ("module_init", "registration", WIDGET, 30),
    ]
    assert "does not mean unused" in ask("dependency_find_callers", name="gadget_setup").render()


@pytest.mark.parametrize(("arch", "suffix"), [("x86", "c"), ("arm64", "S")])
def test_callees_follow_the_architecture_and_never_guess(ask, arch, suffix):
    page = ask("dependency_find_callees", arch=arch, name="release", path="lib")
    assert edges(page) == {
        "lockdep_assert_held": (False, []),
        "close": (None, []),
        "audit": (True, ["lib/release.c"]),
        "delay": (True, [f"arch/{arch}/include/asm/delay.h"]),
        "halt": (True, [f"arch/{arch}/kernel/halt.{suffix}"]),
    }
    assert "indirect file_ops.close" in page.render()


def test_a_stub_and_a_global_are_ambiguous_and_private_headers_resolve(ask):
    audit = edges(ask("dependency_find_callees", name="widget_open"))["audit"]
    assert audit == (False, ["include/linux/ops.h", "lib/release.c"])
    poke = edges(ask("dependency_find_callees", name="helper", path=WIDGET))["poke"]
    assert poke == (True, ["drivers/widget/private/regs.h"])


def test_a_fallback_that_the_architecture_overrides_is_not_certain(repo, asker):
    repo.write("include/io.h", "#ifndef rd\n#define rd rd\nstatic int rd(void) { }\n#endif\nint i;")
    repo.write("arch/x86/include/asm/io.h", "build_reader(rd)\n#define rd rd\n#include <io.h>\n")
    repo.write("arch/arm64/include/asm/io.h", "#include <io.h>\n")
    repo.write("lib/user.c", "#include <asm/io.h>\nint user(void) { rd(); }\n")
    ask = asker(repo)
    for arch, certain in (("x86", False), ("arm64", True)):
        assert ask("dependency_find_callees", arch=arch, name="user").results[0].certain is certain


def test_a_call_means_a_headers_macro_rather_than_a_variable_of_its_name(repo, asker):
    repo.write("lib/cast.h", "#define box(p) (p)\n")
    repo.write("lib/user.c", '#include "cast.h"\nstatic int box;\nint user(void) { box(1); }\n')
    called = asker(repo)("dependency_find_callees", name="user")
    assert edges(called) == {"box": (True, ["lib/cast.h"])}


def test_a_member_lists_only_its_own_implementations(ask):
    assert rows(ask("code_definition", name="file_ops.open")) == [
        ("open", "member", "include/linux/ops.h", 7),
        ("gadget_open", "implementation", "drivers/gadget.c", 15),
        ("widget_open", "implementation", WIDGET, 26),
    ]
    uses = ask("code_references", name="file_ops->close")
    assert [hit.kind for hit in uses.results] == ["definition", "indirect", "member"]


def test_the_interface(ask):
    found = ask("dependency_extract_interface", name="release").results[0].interface
    assert found.signature == "void release(struct file *file)"
    assert "@file: the file" in found.doc
    assert found.export == "EXPORT_SYMBOL_GPL(release)"
    assert found.locking == [
        "lockdep_assert_held(&file->lock)",
        "__releases(&file->lock)",
        "Context: May sleep.",
    ]
    assert [str(each) for each in found.types] == ["include/linux/ops.h:13"]


def test_a_function_and_a_struct_of_one_name_each_get_their_own_kernel_doc(repo, asker):
    docs = "/**\n * struct box - a type\n */\n/**\n * box() - a function\n */\n"
    repo.write("box.c", f"{docs}int i;\nstruct box {{ int a; }};\nint box(void) {{ }}\n")
    struct, function = asker(repo)("dependency_extract_interface", name="box").results
    assert "a type" in struct.interface.doc
    assert "a function" in function.interface.doc


def test_python_and_cpp(ask):
    callers = ask("dependency_find_callers", name="build")
    assert [(h.name, h.line, h.certain) for h in callers.results] == [
        ("finish", 12, True),
        ("finish", 11, True),
    ]
    assert edges(ask("dependency_find_callees", name="Runner.run"))["finish"][0] is True
    for base, derived in (("Base", "Runner"), ("Shape", "Square")):
        uses = ask("code_references", name=base).results
        assert [hit.name for hit in uses if hit.kind == "subclass"] == [derived]
    assert [hit.parent for hit in ask("code_definition", name="area").results] == [
        "Square",
        "Shape",
    ]
    called = ask("dependency_find_callees", name="Square::area")
    assert edges(called) == {"side": (True, ["tools/shapes.cpp"])}
    imports = ask("dependency_analyze_module", path="scripts/main.py", section="includes").contents
    assert {hit.targets[0].path for hit in imports.results} == {"scripts/lib/parts.py"}


def test_modules_options_and_maintainers(ask):
    listed = ask("dependency_discover_modules", path="drivers/widget")
    assert [hit.kind for hit in listed.results] == ["header", "header", "source"]
    owners = ask("code_owners", path=WIDGET, line=14)
    assert (owners.within, owners.conditions) == ("widget_open", ["CONFIG_WIDGET_DEBUG"])
    assert owners.options == ["CONFIG_DRIVERS", "CONFIG_WIDGET"]
    assert [each.name for each in owners.subsystems] == ["WIDGET DRIVER", "THE REST"]
    header = "drivers/widget/private/regs.h"
    module = ask("dependency_analyze_module", path=header, section="included_by")
    assert [each.name for each in module.ownership.subsystems] == ["THE REST"]
    assert module.ownership.options == owners.options
    assert rows(module.contents) == [("regs.h", "include", WIDGET, 1)]


def test_a_call_chain(ask):
    chain = ask("dependency_call_chain", start="widget_close", goal="halt")
    assert [hit.name for hit in chain.results] == ["RELEASE_TWICE", "release", "halt"]
    assert not ask("dependency_call_chain", start="widget_close", goal="halt", depth=2).results


def test_go_to_definition_uses_the_place(repo, asker):
    def meaning(path, line, word):
        page = ask("code_definition_at", path=path, line=line, word=word)
        return [(hit.path, hit.line) for hit in page.results]

    ask = asker(repo)
    assert meaning("drivers/gadget.c", 9, "helper") == [("drivers/gadget.c", 3)]
    assert meaning(WIDGET, 21, "release") == [(WIDGET, 19)]
    assert meaning(WIDGET, 29, "open") == [("include/linux/ops.h", 11)]
    assert meaning(WIDGET, 8, "file") == [("include/linux/ops.h", 13)]
    repo.write("work.c", "void f(void)\n{\n\tstruct work_struct work;\n\tqueue(&work);\n}\n")
    assert meaning("work.c", 4, "work") == [("work.c", 3)]
    assert meaning(WIDGET, 1, "regs") == [("drivers/widget/private/regs.h", 1)]


def test_the_finder(ask):
    ask("context_graph_scan")
    assert ask("code_find", text="wdgclo").results[0].name == "widget_close"
    assert ask("code_find", text="priv/regs").results[0].path == "drivers/widget/private/regs.h"
    assert not ask("code_find", text="[.*(").results


@pytest.mark.parametrize("form", ["tree", "applied", "not applied", "mailed with CRLF", "pasted"])
def test_which_definitions_a_diff_touches(repo, asker, form):
    repo.replace("drivers/gadget.c", "\thelper();\n", "")
    repo.replace("drivers/gadget.c", "static void helper", "static void aide")
    diff = repo.git("diff")
    if form == "not applied":
        repo.git("checkout", ".")
    if form == "mailed with CRLF":
        diff = f"\ufeffSubject: [PATCH] x\n\n---\n{diff}".replace("\n", "\r\n")
    if form == "pasted":
        diff = repo.git("diff", "--color").removesuffix("\n")
    page = asker(repo)("code_touched", diff=None if form == "tree" else diff)
    assert [(hit.name, hit.change) for hit in page.results] == [
        ("aide", "added"),
        ("gadget_open", "changed"),
        ("helper", "removed"),
    ]


def test_pages_join_up_and_a_count_cut_short_is_flagged(make_repo, asker):
    ask = asker(make_repo({f"f{n:02}.c": f"int f{n}(void) {{ hot(); hot(); }}" for n in range(60)}))
    first = ask("dependency_find_callers", name="hot", limit=7)
    assert first.total_is_lower_bound
    assert 7 <= first.total < 120
    seen, offset = [], 0
    while offset is not None:
        page = ask("dependency_find_callers", name="hot", limit=7, offset=offset)
        seen, offset = seen + rows(page), page.next_offset
    assert seen == rows(ask("dependency_find_callers", name="hot", limit=1000))
    assert (page.total, page.total_is_lower_bound, len(seen)) == (120, False, 120)


COMMON = {f"f{n}.c": f"int f{n}(int dev)\n{{\n\tuse(dev); /* dev (x) */\n}}" for n in range(350)}


def test_callers_of_a_common_variable_name_are_all_found_without_parsing_its_uses(
    make_repo, asker, monkeypatch
):
    monkeypatch.setattr("khtui.code.queries.paging._MOST_FRUITLESS_FILES", 10)
    files = {
        "a.c": "int a(void) { dev /* spaced */ (); }",
        "head.S": "\tmov r0, r1 @ dev (unused)\n",
        "private.h": "int dev(void);",
        "global.c": "int dev(void) { }",
        "table.c": '#include "private.h"\nstruct ops table = { .open = dev };',
        "z.c": "static int dev(void) { }\nint z(void) { run(dev); }",
        "lib.py": "def dev():\n    pass\n",
        "main.py": "from lib import dev as other\ndef main():\n    other()\n",
    }
    ask = asker(make_repo(COMMON | files))
    page = ask("dependency_find_callers", name="dev")
    assert [(hit.name, hit.kind) for hit in page.results] == [
        ("a", "call"),
        ("z", "registration"),
        ("main", "call"),
        ("table", "registration"),
    ]
    assert (page.total_is_lower_bound, page.next_offset) == (False, None)
    assert rows(ask("dependency_find_callers", name="dev", path="z.c")) == [
        ("z", "registration", "z.c", 2)
    ]


def test_a_macro_may_register_a_public_function_that_it_does_not_include(make_repo, asker):
    files = {"include/dev.h": "int dev(void);", "dev.c": "int dev(void) { }"}
    ask = asker(make_repo(COMMON | files | {"ops.h": "#define OPS { .open = dev }"}))
    page = ask("dependency_find_callers", name="dev")
    assert rows(page) == [("OPS", "registration", "ops.h", 1)]


def test_a_slow_machine_still_gets_a_full_page(make_repo, asker, monkeypatch):
    ask = asker(make_repo({f"f{n}.c": f"int f{n}(void) {{ hot(); }}" for n in range(100)}))
    clock = itertools.count(time.monotonic(), 5)
    monkeypatch.setattr("time.monotonic", lambda: next(clock))
    page = ask("dependency_find_callers", name="hot")
    assert (len(page.results), page.next_offset) == (50, 50)


def test_a_fruitless_search_of_a_common_word_stops_and_says_so(make_repo, asker, monkeypatch):
    monkeypatch.setattr("khtui.code.queries.paging._MOST_FRUITLESS_FILES", 10)
    ask = asker(make_repo(COMMON | {"z.h": "struct box { int dev; };"}))
    page = ask("code_references", name="box.dev")
    assert (page.total, page.total_is_lower_bound, page.next_offset) == (1, True, None)
    assert "340 files were not read" in page.render()
    for narrowed in ({"limit": 201}, {"path": "z.h"}):
        page = ask("code_references", name="box.dev", **narrowed)
        assert (page.total, page.total_is_lower_bound) == (1, False)


def test_excluded_paths_appear_nowhere(repo, call_in, asker):
    call = replace(call_in(repo), excluded=("lib", "include"))
    answers = [
        operations.code_definition(call, "release"),
        operations.code_references(call, "release"),
        operations.dependency_find_callees(call, "gadget_open"),
        operations.dependency_extract_interface(call, "gadget_open"),
        operations.dependency_discover_modules(call, "drivers"),
    ]
    for answer in answers:
        assert answer.results
        assert "lib/" not in repr(answer)
        assert "include/" not in repr(answer)
    (ask := asker(repo))("exclusion_add", pattern="lib")
    with pytest.raises(KhtuiError, match="excluded"):
        ask("dependency_analyze_module", path="lib/release.c")


def test_what_verification_asks(repo, call_in):
    call = call_in(repo)
    users = ["drivers/gadget.c", "drivers/widget/private/regs.h", WIDGET, "lib/release.c"]
    assert files_including(call, "include/linux/ops.h") == users
    assert WIDGET in files_including(call, "arch/arm64/include/asm/delay.h")
    assert files_including(call, "drivers/widget/unused/regs.h") == []
    assert files_naming(call, ["gadget_open", "RELEASE_TWICE", "widget_op"]) == [
        "drivers/gadget.c",
        WIDGET,
        "include/linux/ops.h",
    ]
    repo.replace("drivers/gadget.c", "<linux/ops.h>", '"widget/unused/regs.h"')
    assert files_including(call, "drivers/widget/unused/regs.h") == [users.pop(0)]
    (repo.root / "include/linux/ops.h").unlink()
    assert files_including(call, "include/linux/ops.h") == users


def test_the_command_line(repo):
    assert repo.khtui_json("index")[1]["languages"]["python"] == 2
    status, answer = repo.khtui_json("code", "callers", "release", "--limit", "1")
    assert (status, answer["total"], len(answer["results"])) == (0, 4, 1)
    assert {"name", "kind", "path", "line"} <= answer["results"][0].keys()
    assert "CONFIG_WIDGET_DEBUG" in repo.khtui("code", "owners", f"{WIDGET}:14").stdout
    for words, cause in (
        (["def", "a b"], "not a name"),
        (["callers", "halt", "--path", WIDGET], "does not define"),
        (["def", "x", "--limit", "0"], "limit"),
        (["module", "../outside.c"], "outside the tree"),
        (["owners", f"{WIDGET}:999"], "has only 30 lines"),
        (["touched", "--diff", "-"], "fits this tree neither"),
    ):
        done = repo.khtui("code", *words, stdin="not a diff\n")
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_the_self_check_passes(repo, call_in):
    selfcheck.check(call_in(repo))
    assert not repo.git("status", "--porcelain")


def test_a_definition_comes_with_its_numbered_lines(ask, repo):
    repo.write("new.c", b"\xef\xbb\xbfstatic int\r\nfresh(void)\r\n{\r\n}\r\nint after;\r\n")
    shown = ask("code_definition", name="fresh").render().splitlines()[1:]
    assert shown == ["new.c:2: function fresh", "1|static int", "2|fresh(void)", "3|{", "4|}"]
    assert not ask("code_definition", name="fresh", body=False).results[0].body


def test_a_long_body_is_cut_with_a_mark_and_leaves_room_for_every_place(ask, repo):
    for name in ("a.c", "b.c"):
        repo.write(name, "void vast(void)\n{\n" + "\tone_more_step();\n" * 2000 + "}\n")
    page = ask("code_definition", name="vast")
    *_, last, mark = page.results[0].body.splitlines()
    assert f"start_line={int(last.partition('|')[0]) + 1} " in mark
    assert len(page.render()) < 15_000 and "b.c:1:" in page.render()
