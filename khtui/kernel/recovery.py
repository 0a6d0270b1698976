"""Listing the versions of files that khtui replaced or removed, and bringing them back."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import OPERATORS, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.core.text import decode, some
from khtui.kernel.git import Blob, Git
from khtui.kernel.replaced import Replacement
from khtui.kernel.writing import Content, Writer

_UNDER = "(?1 = x'' OR path = ?1 OR substr(path, 1, length(?2)) = ?2)"


@operation(Effect.READS, OPERATORS)
def recover_list(
    call: Call,
    under: Annotated[str, doc("Only steps that replaced this file, or one in this folder.")] = "",
    limit: Annotated[int, doc("How many.", ge=1)] = 20,
) -> list[Replacement]:
    """List the steps in which khtui or the agent replaced or removed files, newest first."""
    location = call.project.location
    # Another work tree lists its own, while it is there. A pipeline's are outside git's folder.
    others = {".", *(f"worktrees/{each.name}" for each in location.common_dir.glob("worktrees/*"))}
    others.discard(location.name)
    steps = call.project.store.query("SELECT * FROM replacements ORDER BY id DESC")
    steps = [step for step in steps if step["worktree"] not in others]
    found: list[Replacement] = []
    for step in steps:
        if len(found) < limit and (files := _kept(call, step["id"], under)):
            names = [decode(os.fsencode(name)) for name in files]
            found.append(Replacement(step["id"], step["time"], step["why"], names))
    return found


@operation(Effect.WRITES, OPERATORS)
def recover_restore(
    call: Call,
    step: Annotated[int, doc("Its number in `recover_list`.", ge=1, lt=2**62)],
    paths: Annotated[tuple[str, ...], doc("Only these files or folders.")] = (),
    to: Annotated[str, doc("Write them under this folder, given in full, instead.")] = "",
) -> str:
    """Bring back files as they were before a step. What they replace is kept in turn."""
    files: dict[str, Blob] = {}
    for path in paths or [""]:
        if not (found := _kept(call, step, path)):
            raise KhtuiError(
                "Step {0} kept no {1}. `khtui recover` lists them.", step, path or "file"
            )
        files |= found
    if to and not Path(to).is_absolute():
        raise KhtuiError("Give the folder by its full path.")
    folder, read = os.path.realpath(to) if to else "", call.part(Git).reader(files.values())
    wanted = {
        f"{folder}/{name.lstrip('/')}" if to else name: Content(
            partial(read, blob), int(blob.mode, 8)
        )
        for name, blob in files.items()
    }
    call.part(Writer).write(wanted, f"recovery from step {step}")
    return phrase("Brought back {0}.", some(decode(os.fsencode(name)) for name in wanted))


def _kept(call: Call, step: int, path: str) -> dict[str, Blob]:
    file, root = Path(os.path.normpath(call.project.root / path)), call.project.root
    inside = file.relative_to(root) if file.is_relative_to(root) else file
    name = b"" if file == root else bytes(inside)
    rows = call.project.store.query(
        f"SELECT * FROM replaced_files WHERE {_UNDER} AND replacement = ?3 ORDER BY path",
        (name, name + b"/", step),
    )
    return {os.fsdecode(row["path"]): Blob(f"{row['mode']:o}", row["blob"]) for row in rows}
