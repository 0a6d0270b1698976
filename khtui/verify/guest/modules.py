"""The modules that a guest is given: their order, and the index that modprobe reads."""

import graphlib
import re
from collections.abc import Iterable
from pathlib import Path

from khtui.core.errors import KhtuiError

_TAG = re.compile(rb"\0(depends|alias)=([!-~]*)(?=\0)")


class Modules:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._needs: dict[str, list[str]] = {}
        self._aliases: list[tuple[str, str]] = []
        for file in sorted(folder.glob("*.ko")):
            tags = [(kind, text.decode()) for kind, text in _TAG.findall(file.read_bytes())]
            needed = (text.split(",") for kind, text in tags if kind == b"depends")
            self._needs[file.stem] = next(needed, [])
            self._aliases += [(text, file.stem) for kind, text in tags if kind == b"alias"]

    def in_order(self, names: Iterable[str] | None = None) -> list[str]:
        """Return the modules, or the named ones and all that they need, each after its needs."""
        wanted: dict[str, list[str]] = {}
        pending = list(self._needs if names is None else names)
        for name in pending:
            if name in self._needs and name not in wanted:
                wanted[name] = self._needs[name]
                pending += wanted[name]
        try:
            order = list(graphlib.TopologicalSorter(wanted).static_order())
        except graphlib.CycleError as error:
            cycle = " > ".join(error.args[1])
            raise KhtuiError("These modules need each other: {0}", cycle) from error
        return [name for name in order if name in wanted]

    def write_index(self) -> None:
        needs = ((name, self.in_order([name])[-2::-1]) for name in self._needs)
        rows = (f"{name}.ko:{''.join(f' {n}.ko' for n in needed)}\n" for name, needed in needs)
        (self._folder / "modules.dep").write_text("".join(rows))
        aliases = (f"alias {alias} {name}\n" for alias, name in self._aliases)
        (self._folder / "modules.alias").write_text("".join(aliases))
