"""The files that no build reads. Any other changed file needs a check that answers for it."""

import re

from khtui.verify.change.files import ChangedFile

_INERT = re.compile(
    r"""(MAINTAINERS|CREDITS|COPYING|LICENSES/.*|\.(mailmap|clang-format|editorconfig|get_maint.*))
    |Documentation/.*\.(txt|svg|dot)
    |(?!Documentation/.*\.rst)(.*/)?(.*\.(rst|md)|README(\.txt)?|TODO|\.gitignore|\.gitattributes)""",
    re.VERBOSE | re.DOTALL,
)
# A generator's input may end so too, but it takes a Makefile's rule to read a new one.
_SCRATCH = (".txt", ".log", ".out", ".patch", ".diff", ".mbox", ".mbx", ".eml", ".orig", ".rej")


def is_inert(file: ChangedFile) -> bool:
    if not file.before and file.path.endswith(_SCRATCH):
        return True
    return all(map(_INERT.fullmatch, (file.path, file.old_path)))
