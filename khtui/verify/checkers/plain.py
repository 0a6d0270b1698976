"""Checking a C project that is not a kernel, with its own Makefile and style check."""

import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from khtui.core.process import Finished
from khtui.core.sandbox import Sandbox
from khtui.kernel.laying_out import write_files
from khtui.kernel.paths import C_SUFFIXES
from khtui.verify.checkers import noted_compiles
from khtui.verify.checkers.checker import WHOLE, Checker
from khtui.verify.findings import is_error, link_complaints, parse_diagnostics
from khtui.verify.host.bench import Bench
from khtui.verify.host.places import verify_dir
from khtui.verify.host.programs import Missing, last_words, require, require_sound
from khtui.verify.report import Finding
from khtui.verify.steps import Cell, Examine, Reading

_MAKE_SECONDS = 1800


def _style(bench: Bench, step: Examine) -> dict[str, Reading]:
    """Run the base's `make style` on the changed sources, so a change cannot edit its judge."""
    changes = bench.git.changes(bench.base, step.tree)
    sources = {each.path: each.after for each in changes if each.path.endswith(C_SUFFIXES)}
    with copy_of(bench, bench.git.edit_tree(bench.base, sources)) as folder:
        done = make(bench, folder, "style")
    found = parse_diagnostics(done.output, [folder], "style")
    if done.status and not found:
        raise Missing("`make style` failed: {0}", last_words(done.output))
    return {WHOLE: Reading(True, [replace(f, level="L1", fails=is_error(f)) for f in found])}


def _build(bench: Bench, step: Examine) -> dict[str, Reading]:
    with copy_of(bench, step.tree) as folder:
        script = folder.with_name("cc.sh")
        noted_compiles.stand_in(script, "cc", "-Wall -Wextra")
        done = make(bench, folder, "-B", f"CC=sh {shlex.quote(str(script))}")
        reading = Reading(not done.status, parse_diagnostics(done.output, [folder], "cc"))
        seen = noted_compiles.seen_by(
            bench, step.probes, folder, [*noted_compiles.commands_of(script)]
        )
        reading.seen.as_code = seen.as_code | seen.quoted
    causes = [each.message for each in link_complaints(done.output)]
    if done.status and not (causes or any(map(is_error, reading.findings))):
        causes = [last_words(done.output)]
    reading.findings = [each for each in reading.findings if each.path or not causes]
    reading.findings += [Finding("L3", "make", "Makefile", 0, f"error: {each}") for each in causes]
    return {WHOLE: reading}


@contextmanager
def copy_of(bench: Bench, tree: str) -> Iterator[Path]:
    """Lay the tree out in a temporary folder, since a plain Makefile builds in place."""
    home = verify_dir(bench.call.project) / "plain"
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        folder = Path(scratch, "source").resolve()
        write_files(bench.git, folder, bench.git.blobs_at(tree, ["."], "-r"))
        yield folder


def make(bench: Bench, folder: Path, *arguments: str) -> Finished:
    call = bench.call
    require(call, "make")
    call.log(f"$ make {arguments[0]}\n")
    done = call.run(
        ["make", "-k", *arguments],
        cwd=folder,
        sandbox=Sandbox(writable=[folder.parent]),
        timeout=_MAKE_SECONDS,
        on_output=call.log,
    )
    require_sound("make", done)
    return done


STYLE = Checker(Cell("L1", "style"), lambda _: [WHOLE], _style, lambda _: None)
BUILD = Checker(
    Cell("L3", "cc"), lambda _: [WHOLE], _build, lambda b: b.used("cc"), proves_lines=True
)
