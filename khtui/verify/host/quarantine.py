"""Building other people's work where it can leave nothing that the person's verdicts rest on.

A Makefile can write anything to its object tree and to ccache. So a quarantine has its own of both,
and its own remembered results. It starts from copies of the person's, and nothing goes back.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from khtui.core.call import Call
from khtui.kernel.arch import arch_of, current_arch, srcarch
from khtui.kernel.git import Git
from khtui.kernel.kbuild import Kbuild
from khtui.verify.host.neighbours import are_only_compiled, copy_built
from khtui.verify.host.places import BUSY, LAST_MAKE, ONLY_COMPILED, QUARANTINE, objects_dir
from khtui.verify.host.results import digest


def quarantined(call: Call, changes: Sequence[tuple[str, str]]) -> Call:
    """Return the call for verifying these pairs of trees, which are someone else's."""
    is_harmless = all(_is_only_compiled(call, *each) for each in changes)
    name = ONLY_COMPILED if is_harmless else QUARANTINE + digest(*changes)[:16]
    return replace(call, quarantine=name)


def _is_only_compiled(call: Call, base: str, tree: str) -> bool:
    """A C file that is not one of the kernel's objects may be a generator, which a build runs."""
    git, home = call.part(Git), srcarch(current_arch(call.environ))
    paths, read = git.changed_paths(base, tree), partial(git.read_at, base)
    kbuilds = {arch: Kbuild(read, arch or home) for arch in {*map(arch_of, paths)}}
    return are_only_compiled(paths) and all(kbuilds[arch_of(p)].builds(p) for p in paths)


def start_as_a_copy(call: Call, place: Path) -> None:
    """Fill a new object tree from one of its name in which no stranger's program has run."""
    for folder in (objects_dir(call) / above / place.name for above in ("", ONLY_COMPILED)):
        if not place.exists() and folder.is_dir() and not (folder / BUSY).exists():
            parts = (each for each in folder.iterdir() if not each.name.startswith(LAST_MAKE))
            copy_built(parts, place, {folder: place})
            for notes in place.rglob("*.gcno"):  # a traced object holds the path of its counters
                notes.with_suffix(".o").unlink(missing_ok=True)


def remove_links_out(folder: Path, source: Path) -> None:
    """khtui writes in an object tree from outside the sandbox, and would follow such a link."""
    inside = folder.resolve()
    for link in list(_links_in(folder)):
        target = Path(os.path.realpath(link))
        is_kbuilds = link == folder / "source" and target == source.resolve()
        if not (is_kbuilds or target.is_relative_to(inside)):
            link.unlink()


def _links_in(folder: Path) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                yield Path(entry)
            elif entry.is_dir():
                yield from _links_in(Path(entry))
