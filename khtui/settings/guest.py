"""The `[guest]` table: booting a kernel for L4."""

from typing import Annotated, Literal

from msgspec import Meta

from khtui.settings.section import Section

_Option = Annotated[str, Meta(pattern=r"^(CONFIG_)?[A-Za-z0-9_]+(=[ym])?\Z")]
_Selftests = Annotated[str, Meta(pattern=r"^\w[\w-]*(/\w[\w-]*)*(:\w[\w.-]*)?\Z")]
MAX_TRIAL_CHARACTERS = 200_000


class GuestSettings(Section, frozen=True):
    command: Annotated[str, Meta(max_length=100_000, pattern=r"^[^\x00]*\Z")] = ""
    """A shell command. A model may set it, so it only ever runs inside the guest."""
    reproducer: str = ""
    """A script or C file on the host; a relative path starts at the tree's top."""
    kunit: Annotated[str, Meta(pattern=r"^[\w.-]{0,200}\Z")] = ""
    """A KUnit case, as `suite.case`, that serves as the reproducer."""
    trial: Annotated[str, Meta(max_length=MAX_TRIAL_CHARACTERS, pattern=r"^[^\x00]*\Z")] = ""
    """The text of a trial: a KUnit file whose first line is `// in: PATH`."""
    sweep: bool = False
    """Fail each call that the changed code makes in turn, and look at what is left behind."""
    repeats: Annotated[int, Meta(ge=1, le=100)] = 3
    """How often a reproducer or trial is run on each side; a flaky one is run more often."""
    kselftests: tuple[_Selftests, ...] = ()
    """Collections such as `timers`, single tests such as `timers:nanosleep`, or `auto`."""
    kasan: bool = False
    lockdep: bool = False
    options: tuple[_Option, ...] = ()
    """More Kconfig options, each turned on with its dependencies."""
    programs: tuple[str, ...] = ()
    """Host programs copied into the guest with their libraries."""
    busybox: str = ""
    """A static busybox for the guest's architecture; by default the host's."""
    runner: Literal["qemu", "virtme-ng"] = "qemu"
    kvm: bool = True
    cpus: Annotated[int, Meta(ge=1, le=64)] = 2
    memory_mb: Annotated[int, Meta(ge=128, le=2**20)] = 1024
    timeout_seconds: Annotated[int, Meta(ge=1, le=24 * 3600)] = 60
    """The longest that one test or command may take, or the boot stand still."""

    @property
    def needs_lab(self) -> bool:
        return bool(self.trial or self.sweep)

    @property
    def runs_something(self) -> bool:
        """Whether it names anything to run, beyond what a change brings by itself."""
        return bool(self.reproducer or self.command or self.kunit or self.kselftests or self.trial)
