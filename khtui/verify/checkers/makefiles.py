"""Folders and device trees that a Makefile names, and that no object's build would miss."""

import posixpath
import re
from collections.abc import Iterator

from khtui.kernel.paths import is_makefile
from khtui.verify.change.layout import Layout
from khtui.verify.context import Verification
from khtui.verify.report import Finding

_ASSIGNMENT = re.compile(r"^(?:obj|subdir|dtb)-\S*\s*[+:]?=((?:.*\\\n)*.*)", re.M)
_SOURCES = {"/": ("/Makefile", "/Kbuild"), ".dtb": (".dts",), ".dtbo": (".dtso",)}


def run(verification: Verification) -> None:
    layout = Layout(verification)
    makefiles = {file.path for file in verification.present("") if is_makefile(file.path)}
    for file in verification.files.values():
        if file.old_path != file.path or not file.after:
            folder = posixpath.dirname(file.old_path)
            makefiles |= {
                f"{each}/Makefile" for each in (folder, posixpath.dirname(folder)) if each
            }
    for path in sorted(makefiles):
        old = {name for name, _ in _missing(layout, verification.base, path)}
        found = [
            Finding("L3", "make", path, line, f"error: {name} is listed here, but has no source")
            for name, line in _missing(layout, verification.tree, path)
            if name not in old
        ]
        if found:
            with verification.check("L3", "make") as check:
                verification.found(check, found)


def _missing(layout: Layout, tree: str, path: str) -> Iterator[tuple[str, int]]:
    text = re.sub(r"#.*", "", layout.text(path, tree))
    for assignment in _ASSIGNMENT.finditer(text):
        for name in re.findall(r"(?<!\S)[\w./,+-]+(?:/|\.dtbo?)(?![^\s\\])", assignment[1]):
            ending = next(each for each in _SOURCES if name.endswith(each))
            stem = name.removesuffix(ending)
            full = posixpath.normpath(posixpath.join(posixpath.dirname(path), stem))
            composed = f"{stem}-dtbs" in text
            if not composed and all(layout.read(tree, full + s) is None for s in _SOURCES[ending]):
                yield name, text.count("\n", 0, text.index(name, assignment.start())) + 1
