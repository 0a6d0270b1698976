"""The tree's Coccinelle scripts (L2), with the findings of `make coccicheck MODE=report`."""

import os
import re
from pathlib import Path

from khtui.code.parsing.c_lines import WORD
from khtui.core.files import write_atomically
from khtui.core.phrases import phrase
from khtui.core.text import decode
from khtui.kernel.arch import arch_of, current_srcarch
from khtui.kernel.kbuild import common_include_dirs
from khtui.kernel.paths import C_SUFFIXES
from khtui.verify.change.survey import Survey
from khtui.verify.checkers.checker import Checker
from khtui.verify.checkers.smpl import MARK, Script, batches, may_match, one_script, version_numbers
from khtui.verify.host.bench import Bench
from khtui.verify.host.programs import Missing, Trouble, installed, last_words
from khtui.verify.host.results import digest
from khtui.verify.report import Finding
from khtui.verify.steps import Cell, Examine, Reading

_SCRIPT_SECONDS = 200
"""The time limit of one script, as in the tree's .cocciconfig."""
_OCAML = [Path("/etc/ocamlfind.conf"), Path("/etc/ocamlfind.conf.d"), Path("/etc/ocaml")]
_HEAP = {"OCAMLRUNPARAM": "s=512k,o=300"}  # a seventh of spatch's time is otherwise collection
_NEEDS = {"ocaml": "ocaml ocaml-findlib", "libpython": "libpython3-dev"}
_REPORT = re.compile(r"(\S+?):(\d+):\d+-\d+: ?(.*)")
_CODE = re.compile(r"[;{][ \t\r\\]*(?:$|/[*/]|\})", re.M)
_CRASH = re.compile(r"^(EXN: .*|Fatal error.*|Python error.*|Traceback.*)", re.M)


def _subjects(survey: Survey) -> list[str]:
    # Register headers run to 20 MB, with nothing but #define lines for a script to match.
    return [file.path for file in survey.present(*C_SUFFIXES) if _CODE.search(file.new_text)]


class _Coccinelle:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._folder = bench.scripts
        top = self._folder / "scripts/coccinelle"
        files = {str(each.relative_to(top).with_suffix("")): each for each in top.rglob("*.cocci")}
        scripts = [Script(name, files[name].read_text(errors="replace")) for name in sorted(files)]
        version = version_numbers(bench.toolchain["spatch"])
        if not scripts:
            raise Missing("The base has no scripts/coccinelle.")
        self._scripts = [each for each in scripts if each.reports and each.requires <= version]
        too_new = "".join(f", too old for {s.name}" for s in scripts if s.requires > version)
        bench.toolchain["coccinelle"] = f"{len(self._scripts)} scripts{too_new}"
        # spatch embeds the first python3 on PATH, which may be a virtual environment's.
        python = Path(installed(bench.call, "spatch") or "").with_name("python3")
        self._command = ["spatch", "-D", "report", *(["--python", str(python)] * python.exists())]

    def read(self, step: Examine) -> dict[str, Reading]:
        bench, work = self._bench, []
        key = bench.key("queries", self._scripts)
        if not (queries := bench.known_of_tools.get(key, list[str])):
            bench.known_of_tools.put(key, queries := bench.each(self._query, self._scripts))
        for path in step.paths:
            words = set(WORD.findall(decode(bench.git.read_at(step.tree, path) or b"")))
            pairs = zip(self._scripts, queries, strict=True)
            groups = batches(script for script, query in pairs if may_match(query, words))
            # Those that read every header are slowest, so they start first.
            groups.sort(key=lambda group: ("--all-includes" not in group[0].options, -len(group)))
            work += [(path, group) for group in groups]
        readings = {path: Reading(True) for path in step.paths}
        results = bench.each(lambda job: self._run(step.tree, *job), work)
        for (path, _), found in zip(work, results, strict=True):
            # Some scripts read the headers too; what they find there is not this file's doing.
            readings[path].findings += [each for each in found if each.path == path]
        return readings

    def _query(self, script: Script) -> str:
        """Return the words that a file must hold for the script to match; empty if unknown."""
        file = self._folder / f"scripts/coccinelle/{script.name}.cocci"
        command = [*self._command, "--use-glimpse", "--parse-cocci", str(file)]
        output = self._bench.run(command, self._folder, _OCAML).output
        query = "".join(re.findall(r"^Glimpse query\n([\w{};,]+)$", output, re.M)[:1])
        # A header may hold some of the words.
        return query if "--no-includes" in script.options else query.replace(";", ",")

    def _run(self, tree: str, path: str, group: list[Script]) -> list[Finding]:
        """Run the scripts on one file. Raises Trouble unless each script said that it ran."""
        bench = self._bench
        folders = common_include_dirs(arch_of(path) or current_srcarch(bench.call.environ))
        command = [*self._command, "--very-quiet", "--no-show-diff", "--cocci-file"]
        command += [str(self._file(group)), "--timeout", str(_SCRIPT_SECONDS), *group[0].options]
        command += [word for folder in folders for word in ("-I", folder)]
        with bench.checkout.showing(tree) as source:
            done = bench.run([*command, f"./{path}"], source, [self._folder, *_OCAML], env=_HEAP)
        crash = _CRASH.search(done.output)
        if done.status or crash or done.output.count(MARK) < len(group):
            if len(group) > 1:
                return [finding for script in group for finding in self._run(tree, path, [script])]
            cause = crash[0] if crash else last_words(done.output)
            if fix := next((fix for sign, fix in _NEEDS.items() if sign in done.output), ""):
                cause = phrase("it lacks a package. Run: sudo apt-get install {0}", fix)
            raise Trouble("{0}.cocci failed on {1}: {2}", group[0].name, path, cause)
        script, found = group[0].name, []
        for line in done.output.splitlines():
            if line.startswith(MARK):
                script = line.removeprefix(MARK)
            elif report := _REPORT.match(line):
                bench.call.log(f"{line}\n")
                message = f"{report[3].strip()} [{script}]"
                place = os.path.normpath(report[1]), int(report[2])
                found.append(Finding("L2", "coccinelle", *place, message))
        return found

    def _file(self, group: list[Script]) -> Path:
        file = self._folder / "joined" / f"{digest(text := one_script(group))[:16]}.cocci"
        if not file.exists():
            write_atomically(file, text.encode())
        return file


COCCINELLE = Checker(
    Cell("L2", "coccinelle"),
    _subjects,
    lambda bench, step: _Coccinelle(bench).read(step),
    lambda bench: bench.used("spatch"),
    {"lib/khtui_fault.c": "void fault(int a)\n{\n\tif (a) {\n\t\ta++;\n\t};\n}\n"},
)
