"""Running the real preprocessor on marked copies of the changed files."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from khtui.code.parsing.c_lexis import CHARACTER, STRING
from khtui.verify.change.coverage import MARK
from khtui.verify.host.bench import Bench
from khtui.verify.steps import Probes, Seen

_LITERAL = re.compile(f"{CHARACTER}|{STRING}")
_MARKED_LINES = '"$@" 2>{} | grep -a khtui_mark_'


def marks_seen(
    bench: Bench,
    probes: Probes,
    source: Path,
    command: Sequence[str],
    file: str,
    cwd: Path,
    readable: Sequence[Path] = (),
) -> Seen:
    """Return the marks that reach the compiler when `command` compiles `file` in `cwd`.

    The caller must hold the checkout `source` at the change while this runs.
    """
    seen = Seen()
    # An #if that a marked macro upsets is reported with the mark, and has used that macro.
    runs = [(probes.code, "-E -P", "/dev/null"), (probes.macros, "-E -P", "&1")]
    runs += [(probes.assembly, "-c -o /dev/null", "/dev/null")] * file.endswith(".S")
    for copies, options, errors in runs:
        if not copies:
            continue
        with tempfile.TemporaryDirectory(dir=source.parent) as scratch:
            shadow = Path(scratch)
            _lay_out(source, shadow, copies, file.removeprefix(f"{source}/"))
            words = [word.replace(str(source), scratch) for word in (*command, file)]
            argv = ["sh", "-c", _MARKED_LINES.format(errors), "sh", *words, "-w", *options.split()]
            output = bench.run(
                argv, shadow if cwd == source else cwd, [source, shadow, *readable]
            ).output
        seen.as_code.update(map(int, MARK.findall(_LITERAL.sub("", output))))
        seen.quoted.update(map(int, MARK.findall(output)))
    return seen


def _lay_out(source: Path, shadow: Path, copies: Mapping[str, str], file: str) -> None:
    """Fill `shadow` with the marked copies, and with links to all the rest of `source`."""
    folders = {folder for path in (*copies, file) for folder in Path(path).parents}
    for folder in sorted(folder for folder in folders if not folder.is_absolute()):
        (shadow / folder).mkdir(exist_ok=True)
        for entry in (source / folder).iterdir():
            path = folder / entry.name
            if str(path) in copies:
                (shadow / path).write_text(copies[str(path)])
            elif path not in folders:
                (shadow / path).symlink_to(entry)
