"""The `[series]` table: commit messages and export."""

from typing import Annotated, Literal

from msgspec import Meta

from khtui.settings.section import Section

TREE_NAME = r"^[\w./+-]{0,40}\Z"


class SeriesSettings(Section, frozen=True):
    assisted_by: Annotated[str, Meta(pattern=r"^[ -~]{0,200}\Z")] = ""
    """The `Assisted-by:` trailer's value, with `{model}` for the model; `none` for no
    trailer. By default it is as the tree's process documents ask."""
    tree: Annotated[str, Meta(pattern=TREE_NAME)] = ""
    """The tree named in the subject's prefix, such as net-next."""
    require: Literal["", "built", "ran", "proved"] = ""
    """The evidence without which a patch is not queued, rewritten or exported."""
