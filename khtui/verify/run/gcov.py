"""Compiling some objects with the kernel's gcov support, and reading their counters."""

import re
import shutil
import tempfile
from collections.abc import Collection, Mapping, Sequence
from os.path import normpath
from pathlib import Path

from khtui.kernel.arch import Target
from khtui.verify.change.execution import Count, Counts
from khtui.verify.host.bench import Bench
from khtui.verify.host.object_tree import ObjectTree
from khtui.verify.host.programs import installed

# gcc's early passes fold `return -EINVAL;` and the like away before the counters go in.
KEEP_LINES = "-fdisable-tree-early_optimizations"
_SOURCE = re.compile(r"^ +-: +0:Source:(.*)$", re.M)
_LINE = re.compile(r"^ *(?:(\d+)\*?|#####|=====): *(\d+):.*((?:\n(?:branch|call) .*)*)", re.M)
_UNTAKEN = re.compile(r"branch +\d+ (?:never|taken 0\b)")


def make_variables(target: Target, objects: Sequence[str]) -> list[str]:
    """Return what has make trace these objects alone. A Makefile's own refusal still counts."""
    if not objects:
        return []
    chosen = f"$(if $(filter {' '.join(objects)},$@),{{}})"
    flags = [] if target.llvm else ["CFLAGS_KERNEL", "CFLAGS_MODULE"]
    return [
        f"CONFIG_GCOV_PROFILE_ALL={chosen.format('y')}",
        *(f"{name}={chosen.format(KEEP_LINES)}" for name in flags),
    ]


def counts_in(
    bench: Bench,
    objects: ObjectTree,
    tree: str,
    dump: Mapping[str, bytearray],
    paths: Collection[str],
) -> Counts:
    """Return what gcov says of these files' lines. It is empty if gcov cannot say."""
    command = _gcov(objects.target)
    if not (dump and paths and installed(bench.call, command[0])):
        return {}
    with (
        tempfile.TemporaryDirectory(dir=objects.path.parent) as scratch,
        bench.checkout.showing(tree) as source,
    ):
        names = []
        for number, (name, content) in enumerate(dump.items()):
            notes = Path(name).with_suffix(".gcno").resolve()
            if notes.is_relative_to(objects.path.resolve()) and notes.is_file():
                shutil.copyfile(notes, f"{scratch}/{number}.gcno")
                Path(scratch, f"{number}.gcda").write_bytes(content)
                names.append(f"{scratch}/{number}.gcda")
        argv = [*command, "-t", "-b", "-c", *names]
        output = bench.run(argv, objects.path, [source, Path(scratch)]).output if names else ""
    return parse(output, f"{source}/", paths)


def parse(output: str, folder: str, paths: Collection[str]) -> Counts:
    """Read the listing of `gcov -t -b -c` for these paths, which start at `folder`."""
    parts = _SOURCE.split(output)
    counts: Counts = {}
    for name, listing in zip(parts[1::2], parts[2::2], strict=True):
        if (path := normpath(name).removeprefix(folder)) in paths:
            _add_lines(counts.setdefault(path, {}), listing)
    return counts


def _add_lines(lines: dict[int, Count], listing: str) -> None:
    for times, number, branches in _LINE.findall(listing):
        count = Count(int(times or 0) > 0, bool(times) and not _UNTAKEN.search(branches))
        lines[int(number)] = max(count, lines.get(int(number), count))


def _gcov(target: Target) -> list[str]:
    before, _, after = target.compiler.rpartition("clang" if target.llvm else "gcc")
    return [f"{before}llvm-cov{after}", "gcov"] if target.llvm else [f"{before}gcov{after}"]
