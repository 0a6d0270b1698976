"""checkpatch (L1) and kernel-doc (L3), which read files without building them."""

import re
import tempfile
from pathlib import Path

from khtui.kernel.outside import is_kernel
from khtui.kernel.paths import C_SUFFIXES
from khtui.verify.change.survey import Survey
from khtui.verify.checkers.checker import WHOLE, Checker, file_by_file
from khtui.verify.findings import parse_diagnostics
from khtui.verify.host.base_scripts import kernel_doc_path
from khtui.verify.host.bench import Bench
from khtui.verify.host.programs import Missing, Trouble, last_words, require
from khtui.verify.report import Finding
from khtui.verify.steps import Cell, Examine, Reading

_CHECKPATCH = "scripts/checkpatch.pl"
_MESSAGE = re.compile(r"^(.*?):(\d*): (ERROR|WARNING|CHECK):(\w+): (.*)", re.M)
_SUMMARY = re.compile(r"^total: \d+ errors.* [1-9]\d* lines checked", re.M)
# Put after a file's last line. kernel-doc has read it all if it complains of this.
_LAST_FAULT = b"\n/**\n * khtui_end() - the end\n */\nvoid khtui_end(int khtui_end);\n"


def _patch_or_files(survey: Survey) -> list[str]:
    files = [file for file in survey.files.values() if "\0" not in file.old_text + file.new_text]
    if survey.listing:
        return [file.path for file in files if file.new_text]
    return [WHOLE] if any(file.after and file.changed_text() for file in files) else []


def _checkpatch(bench: Bench, step: Examine, subject: str) -> Reading:
    command = ["perl", f"{bench.scripts}/{_CHECKPATCH}", "--strict", "--no-signoff", "--emacs"]
    command += ["--showfile", "--show-types", "--color=never"]
    # The reversed diff is read beside the change too, so it need not wait for the checkout.
    with bench.checkout.showing(step.against if step.tree == bench.base else step.tree) as source:
        command.append(f"--root={source}" if is_kernel(bench.git, bench.base) else "--no-tree")
        if step.tree == step.against:
            done = bench.run([*command, "-f", subject], source, [bench.scripts])
        else:  # beside the base's .checkpatch.conf
            diff = bench.git.run("diff-tree", "-p", "-M", step.against, step.tree)
            done = bench.run([*command, "-"], bench.scripts, [source], diff)
    bench.call.log("".join(f"{each[0]}\n" for each in _MESSAGE.finditer(done.output)))
    if not _SUMMARY.search(done.output):
        raise Trouble("checkpatch.pl did not say that it read it: {0}", last_words(done.output))
    found = [
        Finding("L1", "checkpatch", path, int(line or 0), f"{kind} {rule}: {text}", kind == "ERROR")
        for path, line, kind, rule, text in _MESSAGE.findall(done.output)
    ]
    return Reading(True, found)


def _kernel_doc(bench: Bench, step: Examine, path: str) -> Reading:
    script = bench.scripts / kernel_doc_path(bench.git, bench.base)
    with tempfile.TemporaryDirectory(dir=bench.scripts.parent) as scratch:
        (copy := Path(scratch, path)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes((bench.git.read_at(step.tree, path) or b"") + _LAST_FAULT)
        done = bench.run([script, "-none", f"./{path}"], Path(scratch), [bench.scripts])
    said = [line for line in done.output.split("\n") if line and "khtui_end" not in line]
    bench.call.log("".join(f"{line}\n" for line in said))
    if not re.search(r"khtui_end.* not described", done.output):
        raise Trouble(
            "kernel-doc did not get to the end of {0}: {1}", path, last_words(done.output)
        )
    return Reading(True, parse_diagnostics("\n".join(said), [], "kernel-doc"))


def _identify(bench: Bench, tool: str, script: str) -> None:
    require(bench.call, "perl")
    if not (bench.scripts / script).exists():
        if not is_kernel(bench.git, bench.base):
            raise Missing(
                "{0} has no {1}. Name a kernel's source too, with --kdir.", bench.scripts, script
            )
        raise Missing("The base has no {0}.", script)
    bench.used_from_tree(tool, script)


CHECKPATCH = Checker(
    Cell("L1", "checkpatch"),
    _patch_or_files,
    file_by_file(_checkpatch),
    lambda bench: _identify(bench, "checkpatch", _CHECKPATCH),
    {"lib/khtui_fault.c": "int fault=1;\n"},
)
KERNEL_DOC = Checker(
    Cell("L3", "kernel-doc"),
    lambda survey: [file.path for file in survey.present(*C_SUFFIXES) if "/**" in file.new_text],
    file_by_file(_kernel_doc),
    lambda bench: _identify(bench, "kernel-doc", kernel_doc_path(bench.git, bench.base)),
    {"lib/khtui_fault.c": "/**\n * fault() - a fault\n */\nvoid fault(int undescribed);\n"},
)
