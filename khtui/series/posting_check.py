"""The part of `khtui --self-test` that exports a series as mail."""

from dataclasses import replace
from pathlib import Path

from khtui.core.call import Call
from khtui.core.selfcheck import expect
from khtui.kernel.git import Git
from khtui.series import operations, posting_operations

_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Self-test"), ("EMAIL", "self-test@example.org"))
}


def check(call: Call) -> None:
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
