"""The `[verify]` table."""

from typing import Annotated

from msgspec import Meta

from khtui.settings.section import Section


class VerifySettings(Section, frozen=True):
    config: str = ""
    """The .config to start from. By default the tree's own, or else defconfig."""
    kdirs: tuple[str, ...] = ()
    """For a module's own repository, built kernels. By default KDIR's, or the running one."""
    budget_seconds: Annotated[float, Meta(gt=0, le=7 * 24 * 3600)] = 900
    """After this long, no further header user or configuration is started."""
    header_sample: Annotated[int, Meta(ge=0)] = 6
    """How many of a changed header's other users are built."""
    ahead: bool = True
    """Warm the builds when the IDE opens, and check the agent's edits while the model thinks."""
    saves: bool = False
    """Once the IDE has opened, check your own change whenever you save a file."""
    distcc_hosts: str = ""
    cache_gigabytes: Annotated[float, Meta(gt=0)] = 20
