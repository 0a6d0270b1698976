"""Learning how a Makefile that is not Kbuild compiles each file, to look for marks the same way."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from khtui.verify.host.bench import Bench
from khtui.verify.marks import marks_seen
from khtui.verify.steps import Probes, Seen

_SCRIPT = """#!/bin/sh
printf '%s\\0' "$PWD" {0} "$@" >"$(mktemp "$0.XXXXXX")"
exec {0} "$@" {1}
"""
_WRITES_A_FILE = re.compile(r"\0(-o\0?[^\0]+|-M[FTQ]\0[^\0]+|-M[DMP]*|-Wp,-M[^\0]*|-c)(?=\0)")


def stand_in(script: Path, compiler: str, more_flags: str = "") -> None:
    """Write a compiler that leaves a note of each command beside itself."""
    script.write_text(_SCRIPT.format(shlex.quote(compiler), more_flags))
    script.chmod(0o755)


def commands_of(script: Path) -> Iterator[tuple[str, list[str]]]:
    """Each C file that the stand-in compiled, with a command that lacks only the file's name."""
    for note in sorted(script.parent.glob(f"{script.name}.*")):
        cwd, *words = _WRITES_A_FILE.sub("", note.read_text(errors="replace")).split("\0")[:-1]
        pairs = pairwise(["", *words])
        command = ["env", "-C", cwd, *(w for flag, w in pairs if not _is_an_input(flag, w))]
        for name in (word for word in words if word.endswith(".c")):
            yield str((Path(cwd) / name).resolve()), command


def seen_by(
    bench: Bench,
    probes: Probes | None,
    folder: Path,
    commands: Sequence[tuple[str, list[str]]],
    readable: Sequence[Path] = (),
) -> Seen:
    def look(noted: tuple[str, list[str]]) -> Seen:
        assert probes
        return marks_seen(bench, probes, folder, noted[1], noted[0], folder, readable)

    found = bench.each(look, commands if probes else ())
    return Seen({n for s in found for n in s.as_code}, {n for s in found for n in s.quoted})


def _is_an_input(previous: str, word: str) -> bool:
    return word.endswith((".c", ".h", ".o", ".a")) and previous not in ("-include", "-imacros")
