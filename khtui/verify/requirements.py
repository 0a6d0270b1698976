"""A line of `khtui doctor`."""

import msgspec


class Requirement(msgspec.Struct):
    group: str
    name: str
    ok: bool
    detail: str
    fix: str = ""
    """The command or setting that supplies it."""
    optional: bool = False
