"""This feature's part of `khtui --self-test`."""

from dataclasses import replace

from khtui.core.call import Call
from khtui.core.selfcheck import expect
from khtui.kernel.git import Git
from khtui.kernel.maintainers import sections_in
from khtui.kernel.worktree import Worktree
from khtui.verify.change.files import changed_files
from khtui.verify.checkers.boards import compositions
from khtui.verify.checkers.maintainers import misplaced
from khtui.verify.findings import new_findings, parse_diagnostics
from khtui.verify.plan.make_marks import lost_target
from khtui.verify.pyramid import verify_trees


def check(call: Call) -> None:
    """verification reports only new findings, and never passes what it could not run"""
    git, source = call.part(Git), call.project.root / "ring.c"
    source.write_text(f"static int spare;\n{source.read_text()}")
    base, tree = git.resolve("HEAD"), call.part(Worktree).snapshot()

    before = parse_diagnostics("ring.c:3:6: warning: unused\n", [], "cc")
    after = parse_diagnostics("ring.c:4:6: warning: unused\nring.c:1:12: warning: unused", [], "cc")
    new = new_findings(before, after, changed_files(git, base, tree))
    expect([each.line for each in new] == [1], "a new warning was not told from an old one")

    without_tools = replace(call, environ={"PATH": "/nonexistent"}, unconfined=True)
    report = verify_trees(without_tools, base, tree)
    expect(report.verdict == "incomplete", f"with no compiler the verdict was {report.verdict}")
    expect(any("apt-get" in gap for gap in report.gaps), "the missing package was not named")
    expect([each.line for each in report.not_compiled] == [1], "the changed line was not listed")


def check_whole_patch(call: Call) -> None:
    """a misplaced MAINTAINERS entry, an overlay's base and a lost Makefile rule are found"""
    for order, wrong in (("ABCD", []), ("BCDA", ["A"])):
        sections = sections_in("".join(f"{name}\nF:\t{name}/\n\n" for name in order).encode())
        astray = [
            each.name for each in sections if any(f.fails for f in misplaced(sections, [each]))
        ]
        expect(astray == wrong, f"of the entries {order}, {astray} were called out of order")

    stacks = list(compositions("both-dtbs := board.dtb hat.dtbo\n", "dts"))
    expect(stacks == [["dts/board.dts", "dts/hat.dtso"]], "an overlay was not put on its base")

    git, makefile = call.part(Git), call.project.root / "Makefile"
    makefile.write_text("all: table.h\ntable.h:\n\t./generate\n")
    base = call.part(Worktree).snapshot()
    makefile.write_text("all: table.h\n")
    lost = lost_target(changed_files(git, base, call.part(Worktree).snapshot())["Makefile"])
    expect(lost == "table.h", "a deleted rule was not noticed")
