"""The tree's Coccinelle scripts (L2), with the findings of `make coccicheck MODE=report`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from khtui.core.files import write_atomically
from khtui.kernel.arch import arch_of, current_srcarch
from khtui.verify.change.csource import WORD
from khtui.verify.change.files import ChangedFile
from khtui.verify.checkers.smpl import MARK, Script, batches, joined, version_numbers
from khtui.verify.context import Verification
from khtui.verify.findings import new_findings
from khtui.verify.host.base_scripts import checker_folder
from khtui.verify.host.environment import version_of
from khtui.verify.host.programs import Missing, Trouble, installed, last_words, require
from khtui.verify.host.results import digest
from khtui.verify.report import Finding

_SCRIPT_SECONDS = 200
"""As in the tree's .cocciconfig."""
_OCAML = [Path("/etc/ocamlfind.conf"), Path("/etc/ocamlfind.conf.d"), Path("/etc/ocaml")]
_REPORT = re.compile(r"(\S+?):(\d+):\d+-\d+: ?(.*)")
_CODE = re.compile(r"[;{][ \t\r\\]*(?:$|/[*/]|\})", re.M)
_CRASH = re.compile(r"^(EXN: .*|Fatal error.*|Python error.*|Traceback.*)", re.M)


def run(verification: Verification) -> None:
    # Register headers run to 20 MB, with nothing but #define lines for a script to match.
    if files := [file for file in verification.present(".c", ".h") if _CODE.search(file.new_text)]:
        with verification.check("L2", "coccinelle") as check:
            verification.found(check, _Coccinelle(verification).new_findings(files))


class _Coccinelle:
    def __init__(self, verification: Verification) -> None:
        self._verification = verification
        call = verification.call
        require(call, "spatch")
        verification.report.toolchain["spatch"] = version = version_of(call, "spatch")
        self._folder = checker_folder(call, verification.base)
        top = self._folder / "scripts" / "coccinelle"
        scripts = [
            Script(
                str(file.relative_to(top)).removesuffix(".cocci"), file.read_text(errors="replace")
            )
            for file in sorted(top.rglob("*.cocci"))
        ]
        if not scripts:
            raise Missing("The base has no scripts/coccinelle.")
        self._scripts = [s for s in scripts if s.reports and s.requires <= version_numbers(version)]
        if too_new := [s.name for s in scripts if s.requires > version_numbers(version)]:
            verification.note(f"These scripts need a newer spatch: {', '.join(too_new)}.")
        # spatch embeds the first python3 on PATH, which may be a virtual environment's.
        python = Path(installed(call, "spatch") or "").with_name("python3")
        self._command = ["spatch", "-D", "report", *(["--python", str(python)] * python.exists())]

    def new_findings(self, files: Sequence[ChangedFile]) -> list[Finding]:
        verification = self._verification
        keywords = verification.remembered(
            list[list[str]],
            lambda: verification.each(self._keywords, self._scripts),
            *("keywords", self._scripts),
        )
        work = []
        for file in files:
            words = set(WORD.findall(file.new_text))
            pairs = zip(self._scripts, keywords, strict=True)
            groups = batches(s for s, wanted in pairs if not wanted or words.intersection(wanted))
            # Those that read every header are slowest, so they start first.
            groups.sort(key=lambda group: ("--all-includes" not in group[0].options, -len(group)))
            work += [(file, group) for group in groups]
        after = verification.each(
            lambda job: self._run(verification.tree, job[0].path, job[1]), work
        )
        jobs = [(*job, found) for job, found in zip(work, after, strict=True) if found]
        new = verification.each(lambda job: self._compare(*job), jobs)
        return [finding for findings in new for finding in findings]

    def _compare(
        self, file: ChangedFile, group: list[Script], after: list[Finding]
    ) -> list[Finding]:
        verification, before = self._verification, []
        if file.before:
            before = verification.remembered(
                list[Finding],
                lambda: self._run(verification.base, file.old_path, group),
                *("coccinelle", verification.base, file.old_path, group),
            )
        # Some scripts read the headers too; what they find there is not this file's doing.
        new = new_findings(before, after, verification.files)
        return [each for each in new if each.path in verification.files]

    def _keywords(self, script: Script) -> list[str]:
        """Words of which a file must hold one for the script to match; none if unknown."""
        if "--no-includes" not in script.options:  # a header may hold them
            return []
        command = [*self._command, "--parse-cocci", str(self._file([script]))]
        output = self._verification.run(command, self._folder).output
        query = re.search(r"^Grep query\n(.*)", output, re.M)
        return WORD.findall(query[1]) if query else []

    def _run(self, tree: str, path: str, group: list[Script]) -> list[Finding]:
        verification = self._verification
        arch = f"arch/{arch_of(path) or current_srcarch(verification.call.environ)}"
        folders = (f"{arch}/include", "include", f"{arch}/include/uapi", "include/uapi")
        command = [*self._command, "--very-quiet", "--no-show-diff", "--cocci-file"]
        command += [str(self._file(group)), "--timeout", str(_SCRIPT_SECONDS), *group[0].options]
        command += [word for folder in folders for word in ("-I", folder)]
        with verification.checkout.showing(tree) as source:
            done = verification.run([*command, f"./{path}"], source, [self._folder, *_OCAML])
        crash = _CRASH.search(done.output)
        if len(group) > 1 and (done.status or crash or done.output.count(MARK) < len(group)):
            return [finding for script in group for finding in self._run(tree, path, [script])]
        if crash and "ocamlcocci" in crash[0]:
            fix = "sudo apt-get install ocaml-nox ocaml-findlib"
            raise Trouble(f"{group[0].name}.cocci needs the OCaml compiler. Run: {fix}")
        if done.status or crash:
            cause = crash[0] if crash else last_words(done.output)
            raise Trouble(f"{group[0].name}.cocci failed on {path}: {cause}")
        script, found = group[0].name, []
        for line in done.output.splitlines():
            if line.startswith(MARK):
                script = line.removeprefix(MARK)
            elif report := _REPORT.match(line):
                verification.call.log(f"{line}\n")
                message = f"{report[3].strip()} [{script}]"
                place = os.path.normpath(report[1]), int(report[2])
                found.append(Finding("L2", "coccinelle", *place, message))
        return found

    def _file(self, group: list[Script]) -> Path:
        file = self._folder / "joined" / f"{digest(group)[:16]}.cocci"
        if not file.exists():
            write_atomically(file, joined(group).encode())
        return file
