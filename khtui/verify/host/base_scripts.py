"""The tree's own checker scripts, taken from the base so that a change cannot edit its judge."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from khtui.core.call import Call
from khtui.kernel.git import Git
from khtui.kernel.laying_out import write_files
from khtui.verify.host.results import digest

_CHECKERS = (
    *("scripts/checkpatch.pl", "scripts/spelling.txt", "scripts/const_structs.checkpatch"),
    *("scripts/spdxcheck.py", "scripts/get_maintainer.pl", "scripts/coccinelle"),
    *("scripts/lib", "tools/lib/python", ".checkpatch.conf", ".rustfmt.toml"),
    *(f"{folder}/documentation-file-ref-check" for folder in ("scripts", "tools/docs")),
    *("scripts/get_abi.pl", "scripts/get_abi.py", "tools/docs/get_abi.py"),
)
_KERNEL_DOC = re.compile(rb"^KERNELDOC\s*:?=\s*\$\(srctree\)/(\S+)", re.M)


def kernel_doc_path(git: Git, base: str) -> str:
    """Return the path of the kernel-doc script, as the base's Makefile gives it."""
    named = _KERNEL_DOC.search(git.read_at(base, "Makefile") or b"")
    return os.fsdecode(named[1]) if named else "scripts/kernel-doc"


def checker_folder(call: Call, base: str) -> Path:
    """Return a folder that holds the base's checkers at their usual paths, and nothing else."""
    git = call.part(Git)
    files = git.blobs_at(base, [*_CHECKERS, kernel_doc_path(git, base)], "-r")
    folder = call.project.cache_dir / "checkers" / digest(files)[:16]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        try:
            write_files(git, draft, files)
            draft.rename(folder)
        except OSError:
            if not folder.exists():  # else another thread was first
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder
