"""This feature's part of `khtui --self-test`."""

from dataclasses import replace

from khtui.core.call import Call
from khtui.core.selfcheck import expect
from khtui.kernel.git import Git
from khtui.kernel.worktree import Worktree
from khtui.verify.change.files import changed_files
from khtui.verify.findings import new_findings, parse_diagnostics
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
