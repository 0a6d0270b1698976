"""What a built kernel really holds: the objects linked into it, and the lines compiled in them."""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from khtui.verify.change.preprocessed import Preprocessed
from khtui.verify.context import Verification
from khtui.verify.host.object_tree import ObjectTree
from khtui.verify.host.programs import Trouble, last_words

_MEMBER = re.compile(rb"([\w./+-]+\.o)/\n")
# Linked into the image by rules of their own, and not through vmlinux.a.
_BESIDE_VMLINUX = ("boot", "entry/vdso", "realmode/rm", "kernel/vdso")


def module_files(objects: ObjectTree) -> list[str]:
    listed = (objects.path / "modules.order").read_text(errors="replace").split()
    return [f"{posixpath.splitext(name)[0]}.ko" for name in listed]


class Linked:
    """Read after a build. An object that an earlier configuration left behind does not count."""

    def __init__(
        self, verification: Verification, objects: ObjectTree, values: Mapping[str, str]
    ) -> None:
        self._verification = verification
        self._folder = objects.path
        self._objects = objects
        self._values = values
        self._linked = self._members("vmlinux.a")
        for module in module_files(objects):
            parts = (self._folder / module).with_suffix(".mod").read_text(errors="replace")
            self._linked |= set(map(posixpath.normpath, parts.split()))
        arch = f"arch/{objects.target.srcarch}"
        self._libraries = self._members("lib/lib.a") | self._members(f"{arch}/lib/lib.a")
        self._own_rules = tuple(f"{arch}/{folder}/" for folder in _BESIDE_VMLINUX)

    def holds(self, source: str) -> bool:
        """Whether the object of this .c or .S file is in the image or in a module."""
        name = object_of(source)
        if name.startswith(self._own_rules):
            return (self._folder / name).exists()
        return name in self._linked or (name in self._libraries and self._was_needed(name))

    def users(self, path: str) -> list[str]:
        """The linked objects that were compiled from `path`, or included it."""
        mention = os.fsencode(f"/{path}")
        return [name for name, record in self._records.items() if mention in record]

    def made_from(self, path: str) -> bool:
        """Whether any rule read it, as for a linker script, a table or a build tool."""
        mention = os.fsencode(f"/{path}")
        return any(mention in record.read_bytes() for record in self._folder.rglob(".*.cmd"))

    def preprocess(self, name: str) -> Preprocessed:
        """Repeat the command that made the object, stopping after the preprocessor."""
        command, file = self._objects.compile_command(name)
        with self._verification.checkout.showing(self._verification.tree) as source:
            command += ["-E", "-dD", "-w", file]
            done = self._verification.run(command, self._folder, [source])
            if done.status:
                raise Trouble(f"{name} cannot be preprocessed: {last_words(done.output)}")
            return Preprocessed(done.output, source, self._values)

    @cached_property
    def _records(self) -> dict[str, bytes]:
        return {name: self._objects.record(name) for name in sorted(self._linked)}

    def _members(self, archive: str) -> set[str]:
        """A thin archive names its members in plain text, from its own folder."""
        file = self._folder / archive
        names: Iterable[bytes] = _MEMBER.findall(file.read_bytes()) if file.is_file() else ()
        return {posixpath.normpath(Path(archive).parent / name.decode()) for name in names}

    def _was_needed(self, name: str) -> bool:
        """The linker takes a library's member only if something refers to it."""
        listed = self._verification.run(["nm", "-g", name], self._folder).output
        in_kernel = set((self._folder / "System.map").read_text(errors="replace").split())
        return not in_kernel.isdisjoint(re.findall(r"^\w+ [A-TV-Z] (\S+)", listed, re.M))


def object_of(source: str) -> str:
    return f"{posixpath.splitext(source)[0]}.o"
