"""Verifying a C project that is not a kernel, with its own Makefile and style check."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from khtui.core.process import Finished
from khtui.core.sandbox import Sandbox
from khtui.verify.change.coverage import Coverage
from khtui.verify.change.files import C_SUFFIXES, blobs_under
from khtui.verify.change.preprocessed import Preprocessed
from khtui.verify.context import Verification
from khtui.verify.findings import is_error, new_findings, parse_diagnostics
from khtui.verify.host.checkout import verify_dir, write_files
from khtui.verify.host.environment import version_of
from khtui.verify.host.programs import Missing, last_words, require, require_sound
from khtui.verify.report import Finding

_MAKE_SECONDS = 1800
# Stands in for CC, so that the warnings are on and each source file is also preprocessed, with
# whatever flags the Makefile gives it.
_COMPILER = r"""
proof=$(dirname "$0")/proof
mkdir -p "$proof" && (
	skip= sources=
	for word; do
		shift
		case $skip$word in
		-o) skip=1 ;;
		1*) skip= ;;
		*.c) sources=1; set -- "$@" "$(realpath "$word")" ;;
		*) set -- "$@" "$word" ;;
		esac
	done
	[ -z "$sources" ] || cc -E -dD -w "$@" >"$(mktemp "$proof/XXXXXX")" 2>/dev/null
)
exec cc "$@" -Wall -Wextra
"""
_LINK_ERROR = re.compile(r"undefined reference to .*|multiple definition of [^;]*")


def run(verification: Verification) -> None:
    levels = verification.report.levels
    verification.note(
        "This is not a kernel tree: L1 is its `make style`, L3 its `make` with cc -Wall -Wextra, "
        "and L2 and L4 do not apply."
    )
    if "L4" in levels or not {"L1", "L3"} & set(levels):
        verification.gap("L2 and L4 need a kernel tree. Ask for L1 and L3 here.")
    present = [path for path, file in verification.files.items() if file.after]
    verification.report.unchecked = [path for path in present if not path.endswith(C_SUFFIXES)]
    if "L1" in levels:
        _style(verification)
    if "L3" in levels:
        _build(verification)


def _style(verification: Verification) -> None:
    def findings(tree: str) -> list[Finding]:
        with _copy_of(verification, tree) as folder:
            done = _make(verification, folder, "style")
        found = parse_diagnostics(done.output, [folder], "style")
        if done.status and not found:
            raise Missing(f"`make style` failed: {last_words(done.output)}")
        return [replace(each, level="L1", fails=is_error(each)) for each in found]

    with verification.check("L1", "style") as check:
        # The base's Makefile and scripts judge the new sources.
        sources = {p: f.after for p, f in verification.files.items() if p.endswith(C_SUFFIXES)}
        after = findings(verification.git.edit_tree(verification.base, sources))
        before = findings(verification.base) if after and not verification.listing else []
        verification.found(check, _wanted(verification, before, after))


def _build(verification: Verification) -> None:
    coverage = Coverage(verification.present(*C_SUFFIXES))
    verification.report.changed_lines = coverage.total
    with verification.check("L3", "cc") as check:
        require(verification.call, "cc")
        verification.report.toolchain["cc"] = version_of(verification.call, "cc")
        after, problem = _compile(verification, verification.tree, coverage)
        before: list[Finding] = []
        if after and not verification.listing:
            before, _ = _compile(verification, verification.base, Coverage([]))
        verification.found(check, _wanted(verification, before, after))
        if problem and check.state != "fail":
            raise Missing(f"`make` fails, and not because of anything new: {problem}")
    if not verification.listing:
        verification.report.not_compiled = coverage.left(
            lambda path, line: coverage.obstacle(path, line) or "`make` does not compile this file"
        )


def _compile(
    verification: Verification, tree: str, coverage: Coverage
) -> tuple[list[Finding], str]:
    """The findings, and why make failed if it did."""
    with _copy_of(verification, tree) as folder:
        script, proof = folder.with_name("cc.sh"), folder.with_name("proof")
        script.write_text(_COMPILER)
        done = _make(verification, folder, "-B", f"CC=sh {shlex.quote(str(script))}")
        for unit in proof.glob("*"):
            text = unit.read_text(errors="replace")
            coverage.strike(coverage.held_by(Preprocessed(text, folder, {})))
    found = parse_diagnostics(done.output, [folder], "cc")
    unlinked = dict.fromkeys(_LINK_ERROR.findall(done.output))
    found += [Finding("L3", "ld", "Makefile", 0, f"error: {message}") for message in unlinked]
    return found, last_words(done.output) if done.status else ""


def _wanted(
    verification: Verification, before: list[Finding], after: list[Finding]
) -> list[Finding]:
    if verification.listing:
        return [finding for finding in after if finding.path in verification.files]
    return new_findings(before, after, verification.files)


@contextmanager
def _copy_of(verification: Verification, tree: str) -> Iterator[Path]:
    """A plain Makefile builds in place, so each run gets the tree to itself."""
    home = verify_dir(verification.call.project) / "plain"
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        folder = Path(scratch, "source").resolve()
        write_files(verification.git, folder, blobs_under(verification.git, tree))
        yield folder


def _make(verification: Verification, folder: Path, *arguments: str) -> Finished:
    call = verification.call
    require(call, "make")
    call.log(f"$ make {' '.join(arguments)}\n")
    done = call.run(
        ["make", "-k", *arguments],
        cwd=folder,
        sandbox=Sandbox(writable=[folder.parent]),
        timeout=_MAKE_SECONDS,
        on_output=call.log,
    )
    require_sound("make", done)
    return done
