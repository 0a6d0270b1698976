"""checkpatch (L1) and kernel-doc (L3), which read files without building them."""

import re
from pathlib import Path

from msgspec.structs import replace

from khtui.verify.context import Verification
from khtui.verify.findings import new_findings, parse_diagnostics
from khtui.verify.host.base_scripts import checker_folder
from khtui.verify.host.programs import Missing, Trouble, last_words, require
from khtui.verify.report import Finding

_MESSAGE = re.compile(r"^(.*?):(\d*): (ERROR|WARNING|CHECK):(\w+): (.*)", re.M)
_SUMMARY = re.compile(r"^total: \d+ errors", re.M)


def checkpatch(verification: Verification) -> None:
    with verification.check("L1", "checkpatch") as check:
        if verification.listing:
            paths = [file.path for file in verification.present("") if "\0" not in file.new_text]
            runs = verification.each(lambda path: _checkpatch(verification, ["-f", path]), paths)
            verification.found(check, [finding for found in runs for finding in found])
            return
        base, tree = verification.base, verification.tree
        diff = verification.git.run("diff-tree", "-p", "-M", base, tree)
        if not re.search(rb"^@@ ", diff, re.M):
            check.detail = "no line of text changed"
            return
        found = _checkpatch(verification, ["-"], diff)
        if any(finding.fails for finding in found):
            # An error that the replaced lines had as well is an old one.
            undo = verification.git.run("diff-tree", "-p", "-M", tree, base)
            old = [each for each in _checkpatch(verification, ["-"], undo) if each.fails]
            new = new_findings(old, found, verification.files)
            found = [replace(each, fails=each.fails and each in new) for each in found]
        verification.found(check, found)


def _checkpatch(verification: Verification, subject: list[str], diff: bytes = b"") -> list[Finding]:
    folder = _folder_with(verification, "checkpatch.pl")
    command = ["perl", f"{folder}/scripts/checkpatch.pl", "--strict", "--no-signoff", "--terse"]
    command += ["--showfile", "--show-types", "--color=never"]
    with verification.checkout.showing(verification.tree) as source:
        # Run beside the base's .checkpatch.conf, unless files have to be named from the top.
        cwd = source if verification.listing else folder
        done = verification.run(
            [*command, f"--root={source}", *subject], cwd, [source, folder], diff
        )
    verification.call.log(done.output)
    found = [
        Finding("L1", "checkpatch", path, int(line or 0), f"{kind} {rule}: {text}", kind == "ERROR")
        for path, line, kind, rule, text in _MESSAGE.findall(done.output)
    ]
    if done.status and not (found and _SUMMARY.search(done.output)):
        raise Trouble(f"checkpatch.pl failed: {last_words(done.output)}")
    return found


def kernel_doc(verification: Verification) -> None:
    files = [file for file in verification.present(".c", ".h") if "/**" in file.new_text]
    if not files:
        return

    def findings(tree: str, paths: list[str]) -> list[Finding]:
        folder = _folder_with(verification, "kernel-doc")
        with verification.checkout.showing(tree) as source:
            command = [f"{folder}/scripts/kernel-doc", "-none", *(f"./{path}" for path in paths)]
            done = verification.run(command, source, [folder])
        verification.call.log(done.output)
        # Since 6.16 the kind comes first.
        output = re.sub(r"^(Warning|Error): (\S+:\d+) ", r"\2: \1: ", done.output, flags=re.M)
        found = parse_diagnostics(output, [], "kernel-doc")
        if done.status and not found:
            raise Trouble(f"kernel-doc failed: {last_words(done.output)}")
        return found

    with verification.check("L3", "kernel-doc") as check:
        after = findings(verification.tree, [file.path for file in files])
        old = [file.old_path for file in files if file.before]
        before = []
        if after and old:
            base = verification.base
            before = verification.remembered(
                list[Finding], lambda: findings(base, old), "kernel-doc", base, old
            )
        verification.found(check, new_findings(before, after, verification.files))


def _folder_with(verification: Verification, script: str) -> Path:
    require(verification.call, "perl")
    folder = checker_folder(verification.call, verification.base)
    if not (folder / "scripts" / script).exists():
        raise Missing(f"The base has no scripts/{script}.")
    return folder
