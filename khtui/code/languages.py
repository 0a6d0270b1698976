"""Which files hold code, and in what language."""

_LANGUAGES = {
    "c": "c",
    "h": "c",
    "S": "assembly",
    "py": "python",
    **dict.fromkeys(("cc", "cpp", "cxx", "hh", "hpp", "hxx"), "cpp"),
}
SUFFIXES = tuple(_LANGUAGES)
MAX_FILE_BYTES = 64 * 2**20
"""Larger files are left out of the graph. The kernel's largest header has 23 MiB."""


def language_of(path: str) -> str | None:
    _, dot, suffix = path.rpartition(".")
    return _LANGUAGES.get(suffix) if dot else None
