"""What a result depends on besides the two trees: toolchain, architecture and configuration."""

from pathlib import Path

from khtui import __version__
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.project import Project
from khtui.core.sandbox import Sandbox, program_environ
from khtui.core.text import first_line
from khtui.kernel.arch import installed_targets
from khtui.verify.host.programs import FROM_PIP, PACKAGES, installed
from khtui.verify.host.results import digest

_IF_THERE = ("smatch", "rustc", "bindgen", "clippy-driver")
_GUEST_PROGRAMS = ("qemu-system-x86_64", "qemu-system-aarch64", "busybox", "cpio", "vng")


def fingerprint(call: Call, *, guest: bool = False) -> str:
    """Return a hash that changes when a tool is installed, removed or upgraded. Runs nothing."""
    compilers = [target.compiler for target in installed_targets(call.environ)]
    programs = [
        *PACKAGES,
        *FROM_PIP,
        *_IF_THERE,
        "ld",
        "ld.lld",
        *compilers,
        *(_GUEST_PROGRAMS if guest else ()),
    ]
    variables = {k: v for k, v in program_environ(call.environ).items() if k != "PATH"}
    identities = [_identity(call, program) for program in programs]
    return digest(__version__, identities, variables, call.settings.sandbox)


def users_config(call: Call) -> str:
    """Return the text of the .config that the person builds with, or "" when there is none."""
    root = call.project.main.root
    if named := call.settings.verify.config:
        file = root / Path(named).expanduser()
        if not file.is_file():
            raise KhtuiError("verify.config names {0}, which is not a file.", file)
        return file.read_text("utf-8-sig", errors="replace")
    for folder in (call.environ.get("KBUILD_OUTPUT"), call.environ.get("KOUT"), "."):
        if folder and (file := root / folder / ".config").is_file() and not file.is_symlink():
            return file.read_text("utf-8-sig", errors="replace")
    return ""


def version_of(call: Call, program: str) -> str:
    known, identity = call.part(_versions), _identity(call, program)
    if identity not in known:
        done = call.run([program, "--version"], cwd=Path("/"), sandbox=Sandbox(), cpus=0)
        known[identity] = first_line(done.output, 120)
    return known[identity]


def _versions(_project: Project) -> dict[object, str]:
    return {}


def _identity(call: Call, program: str) -> tuple[str, int, int] | None:
    if not (found := installed(call, program)):
        return None
    file = Path(found).resolve()
    return str(file), file.stat().st_size, file.stat().st_mtime_ns
