"""The base of every table in a settings file."""

from typing import Annotated

import msgspec
from msgspec import Meta

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=7 * 24 * 3600)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt name is an error, never a silent default."""
