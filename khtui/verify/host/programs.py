"""Finding the checkers' programs, and telling their failures from the machine's."""

import re
import shutil
import sys
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.core.process import Finished
from khtui.core.sandbox import program_environ
from khtui.core.text import first_line

PACKAGES = {
    "make": "build-essential",
    "cc": "build-essential",
    "readelf": "binutils",
    "perl": "perl",
    "flex": "flex",
    "bison": "bison",
    "bc": "bc",
    "rg": "ripgrep",
    "rsync": "rsync",
    "sparse": "sparse",
    "spatch": "coccinelle",
    "rustfmt": "rustfmt",
    "shellcheck": "shellcheck",
}
FROM_PIP = {
    **dict.fromkeys(("dt-validate", "dt-doc-validate", "dt-extract-example"), "dtschema"),
    "dt-check-compatible": "dtschema",
    "yamllint": "yamllint",
    "sphinx-build": "sphinx",
    "ruff": "ruff",
}
"""These may also be installed beside khtui, as its extra `checkers` does."""
# Lines that quote source, which start with a space, may hold any of these words.
_MACHINE_FAULT = re.compile(
    r"^(?!\s).*(?:No space left on device|Disk quota exceeded|File too large|"
    r"Cannot allocate memory|out of memory allocating|virtual memory exhausted|"
    r"signal terminated program|internal compiler error|unable to execute command|"
    r"frontend command failed|\] (?:Error 1(?:3[0-9]|43)|Killed|Terminated)$).*|^bwrap: .*",
    re.M,
)
_MISSING_HEADERS = {"gelf.h": "libelf-dev", "libelf.h": "libelf-dev", "openssl/": "libssl-dev"}


class Trouble(KhtuiError):
    """A check could not be finished, for a reason that says nothing about the change."""


class Missing(KhtuiError):
    """A check cannot run until something is installed or set."""


def installed(call: Call, program: str) -> str | None:
    beside = [str(Path(sys.executable).parent)] * (program in FROM_PIP)
    return shutil.which(program, path=":".join([program_environ(call.environ)["PATH"], *beside]))


def require(call: Call, *programs: str) -> None:
    if absent := [program for program in programs if not installed(call, program)]:
        packages = " ".join(dict.fromkeys((PACKAGES | FROM_PIP)[program] for program in absent))
        installer = "pipx install" if absent[0] in FROM_PIP else "sudo apt-get install"
        raise Missing("{0} is not installed. Run: {1} {2}", ", ".join(absent), installer, packages)


def require_sound(program: str, done: Finished) -> None:
    """Raise Trouble unless the program ran to its own end, so that its output can be believed."""
    if done.timed_out:
        raise Trouble("{0} ran out of time.", program)
    if done.truncated:
        raise Trouble("{0} printed more than can be read.", program)
    if done.status and (fault := _MACHINE_FAULT.search(done.output)):
        raise Trouble("{0} could not finish: {1}", program, first_line(fault[0], 300))
    if done.status < 0 or 128 < done.status < 160:
        raise Trouble("{0} was killed by signal {1}.", program, abs(done.status) % 128)


def last_words(output: str) -> str:
    """Return the line of output that best says why a program failed."""
    for header, package in _MISSING_HEADERS.items():
        if re.search(rf"error: '?{header}", output):
            return phrase("{0} is missing. Run: sudo apt-get install {1}", header, package)
    lines = [line for line in output.splitlines() if line.strip()]
    lines = [line for line in lines if not re.match(r"make.*\] Error \d", line)] or lines
    causes = [line for line in lines if re.search(r"error|not found|No rule|too old", line)]
    return first_line((causes or lines[-1:])[0], 300) if lines else phrase("it printed nothing")
