"""G5: code taken out of the build. Few patches need `build_files`, so it is imported late."""

import re
from collections.abc import Iterator

from khtui.guards.change import Change
from khtui.guards.names import Names
from khtui.guards.verdicts import GuardFinding
from khtui.kernel.paths import language_of


def check(change: Change, names: Names) -> Iterator[GuardFinding]:
    if change.in_language("make", "kconfig"):
        from khtui.guards import build_files

        yield from build_files.check(change, names)
    for file in change.files:
        old, new = file.diff.old_path, file.diff.new_path
        if old and new and language_of(old) != "text" and _is_shelved(old, new):
            yield file.flag(
                "G5", "reject", None, "{0} was renamed out of the build", old, about=old
            )
        for line in file.added if file.language == "c" and not file.is_new else []:
            if re.match(r" # undef CONFIG_", line.text) and line in change.fresh:
                yield file.flag("G5", "reject", line, "an option's code is switched off here")


def kconfig_symbols(change: Change) -> set[str]:
    """Return the options whose entries the patch shows, with their CONFIG_ prefix."""
    if not (pieces := [piece for file in change.in_language("kconfig") for piece in file.pieces]):
        return set()
    from khtui.guards.build_files import options_in

    return {f"CONFIG_{name}" for piece in pieces for name in options_in(piece.new)}


def _is_shelved(old: str, new: str) -> bool:
    return new.startswith(f"{old}.") or (old.endswith(".c") and language_of(new) == "text")
