"""Editing git's tree objects, a whole depth of folders at a time."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

FOLDER = "040000"
Entry = tuple[str, str]
"""A mode and an object's id."""
_Entries = dict[str, Entry | None]
Read = Callable[[Collection[str]], list[tuple[str, bytes]]]
"""Gives the id and the content of each tree that is named."""
Write = Callable[[Sequence[bytes]], list[str]]
"""Stores trees, and gives their ids."""


def edited(
    trees: Mapping[str, str],
    edits: Mapping[str, Entry | None],
    read: Read,
    write: Write,
    depth: int = 0,
) -> dict[str, str]:
    """Return the new id of each edited folder at that depth, unless nothing is left in it.

    `trees` has their old ids. A folder's name ends in a slash, and the top's is "".
    """
    old = (_parsed(*each) for each in read(trees.values()))
    folders = defaultdict[str, _Entries](dict, zip(trees, old, strict=True))
    deeper, inner = {}, {}
    for path, entry in edits.items():
        parts = path.split("/")
        folder, name = "".join(f"{each}/" for each in parts[:depth]), parts[depth]
        if len(parts) > depth + 1:
            deeper[path], inner[f"{folder}{name}/"] = entry, (folders[folder], name)
        else:
            folders[folder][name] = entry
    found = ((folder, entries.get(name)) for folder, (entries, name) in inner.items())
    before = {folder: entry[1] for folder, entry in found if entry and entry[0] == FOLDER}
    after = edited(before, deeper, read, write, depth + 1) if deeper else {}
    for folder, (entries, name) in inner.items():
        if folder in after:
            entries[name] = FOLDER, after[folder]
        elif folder in before:
            entries[name] = None
    left = {folder: content for folder, each in folders.items() if (content := _content(each))}
    return dict(zip(left, write([*left.values()]), strict=True))


def _parsed(tree: str, content: bytes) -> _Entries:
    rows = re.findall(rb"(?s)([0-7]+) ([^\0]+)\0(.{%d})" % (len(tree) // 2), content)
    return {os.fsdecode(name): (_usual(int(mode, 8)), raw.hex()) for mode, name, raw in rows}


def _usual(mode: int) -> str:
    """Return the mode as git lists it. The oldest trees hold modes such as 100664."""
    if stat.S_ISREG(mode):
        return "100755" if mode & stat.S_IXUSR else "100644"
    return f"{mode:06o}"


def _content(entries: _Entries) -> bytes:
    rows = [(os.fsencode(name), *entry) for name, entry in entries.items() if entry]
    rows.sort(key=lambda row: row[0] + b"/" * (row[1] == FOLDER))  # git's order
    return b"".join(
        b"%o %s\0%s" % (int(mode, 8), name, bytes.fromhex(target)) for name, mode, target in rows
    )
