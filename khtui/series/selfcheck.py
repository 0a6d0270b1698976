"""The part of `khtui --self-test` that offers a patch to the queue."""

from dataclasses import replace
from pathlib import Path

from khtui.core.call import Call
from khtui.core.selfcheck import expect
from khtui.kernel.git import Git
from khtui.ledger.operations import graph_guard, ledger_list
from khtui.series import operations, posting_operations

_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Self-test"), ("EMAIL", "self-test@example.org"))
}


def check(call: Call) -> None:
    """the guards reject hidden code, and keep it out of the queue"""
    source = call.project.root / "selfcheck.c"
    source.write_text("int one(void)\n{\n\treturn 1;\n}\n")
    expect(graph_guard(call).verdict == "pass", "an honest change did not pass")
    source.write_text(f"#if 0\n{source.read_text()}#endif\n")
    operations.series_new(call, "selfcheck")
    admission = operations.series_commit(call, "Hide a function")
    expect(admission.verdict == "reject", f"`#if 0` was not rejected: {admission.message}")
    expect(not operations.series_list(call)[0].patches, "a rejected patch entered the queue")
    expect(ledger_list(call, verdict="reject"), "the ledger lacks the rejection")


def check_export(call: Call) -> None:
    """an exported series says what was not tested, and is never signed off unasked"""
    call, git = replace(call, environ={**call.environ, **_IDENTITY}), call.part(Git)
    base = git.resolve("HEAD", "commit")
    with (call.project.root / "README.md").open("a") as file:
        file.write("More.\n")
    git.run("commit", "-qam", "docs: say more", env=_IDENTITY, private=False)
    operations.series_adopt(call, base=base, verify=False)
    exported = posting_operations.series_export(call)
    mail = "".join(Path(file).read_text() for file in exported.files)
    expect(exported.verdict == "incomplete" and "Not built." in mail, "it claims a build")
    expect(f"base-commit: {base}" in mail, "the base is missing")
    expect("Signed-off-by" not in mail, "it was signed off")
