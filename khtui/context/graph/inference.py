"""Capabilities, from what Kconfig offers, what Kbuild builds for it and who maintains the rest."""

import posixpath
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from khtui.code.graph import CodeGraph as CodeGraph
from khtui.code.index.listing import Listing
from khtui.code.index.reading import read_source
from khtui.context.graph.model import MAX_TITLE, GraphItem, Node, Origin, Relation, slug
from khtui.context.graph.places import anchored, head_commit
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.text import first_line
from khtui.kernel.arch import arch_of, current_srcarch
from khtui.kernel.kbuild import Kbuild
from khtui.kernel.kconfig import ConfigEntry, Kconfig
from khtui.kernel.maintainers import subsystems_of
from khtui.kernel.paths import folders_above, is_under

MAX_FILES = 2000
_ENTRY_POINTS = 3
_FILES_PARSED = 6
_HELP_CHARACTERS = 400


@dataclass
class _Capability:
    node: Node
    files: list[str] = field(default_factory=list)
    links: set[Relation] = field(default_factory=set)


class _Inference:
    def __init__(self, call: Call, scope: str) -> None:
        self._call, self._root = call, call.project.root
        self._kbuild = Kbuild(self._read, arch_of(f"{scope}/") or current_srcarch(call.environ))
        self._options_in = cache(self._read_options)
        self.capabilities: dict[str, _Capability] = {}
        self._by_stem: dict[str, _Capability] = {}

    def place(self, path: str) -> None:
        stem = posixpath.splitext(path)[0]
        capability = self._by_stem.get(stem) or self._by_option(path)
        if not capability and path.endswith(".h") and self.capabilities:
            return  # a shared header is no capability of its own
        capability = capability or self._by_maintainer(path) or self._by_name(stem)
        self._by_stem[stem] = capability
        capability.files.append(path)

    def _by_option(self, path: str) -> _Capability | None:
        """Return the capability of the innermost option that builds it, a visible one if any."""
        names = [name for built in self._kbuild.builds(path)[:1] for name in built.options]
        known = [(n, each) for n in names if n != "MODULES" and (each := self._option(n, path))]
        owner = self._maintainer(path)
        # An option far away, such as DEBUG_FS, says less about a driver's file than its own.
        if owner and path.count("/") > 1:
            known = [pair for pair in known if _is_near(pair[1].path, path)]
        known = [pair for pair in known if pair[1].title] or known
        if not known:
            return None
        name, option = known[-1]
        summary = textwrap.shorten(option.summary, _HELP_CHARACTERS, placeholder="…")
        text = f"{summary} Built by CONFIG_{name}.".lstrip()
        text += f" Maintained under {owner}." if owner else ""
        capability = self._get(_option_id(name), option.title or _plain(name), text, option.path)
        own = capability.node.id
        outer = {_option_id(each) for each, _ in known[-2:-1]}
        capability.links |= {Relation(each, "contains", own) for each in outer}
        needed = set(map(_option_id, option.required + option.selected)) - outer - {own}
        capability.links |= {Relation(own, "depends_on", each) for each in needed}
        return capability

    def _by_maintainer(self, path: str) -> _Capability | None:
        if not (name := self._maintainer(path)):
            return None
        text = f"Maintained under {name}."
        return self._get(f"part.{slug(name)}", _plain(name), text, "MAINTAINERS")

    def _by_name(self, stem: str) -> _Capability:
        title = posixpath.basename(stem).replace("_", " ").strip() or stem
        return self._get(f"code.{slug(stem[-48:])}", title, "", "")

    def _maintainer(self, path: str) -> str:
        names = (each.name for each in subsystems_of(self._root, path))
        return next((name for name in names if name != "THE REST"), "")

    def _get(self, name: str, title: str, text: str, source: str) -> _Capability:
        if name not in self.capabilities:
            origin = Origin(path=source) if source else None
            node = Node(name, "function", first_line(title, MAX_TITLE), text, origin=origin)
            self.capabilities[name] = _Capability(node)
        return self.capabilities[name]

    def _option(self, name: str, path: str) -> ConfigEntry | None:
        folders = (*folders_above(path), "init", "lib")
        found = (self._options_in(folder).get(name) for folder in folders)
        return next(filter(None, found), None)

    def _read_options(self, folder: str) -> dict[str, ConfigEntry]:
        options: dict[str, ConfigEntry] = {}
        for file in sorted((self._root / folder).glob("Kconfig*")):
            path = str(file.relative_to(self._root))
            alone = Kconfig({path: self._read(path)}.get, "", path)
            options = {name: entries[0] for name, entries in alone.entries.items()} | options
        return options

    def _read(self, path: str) -> bytes | None:
        return None if self._call.hides(path) else read_source(str(self._root / path))


def infer(call: Call, scope: str) -> Iterator[GraphItem]:
    """Yield the capabilities in `scope`, their anchors, and the relations that Kconfig gives."""
    files = [
        path
        for path in call.part(Listing).refresh()
        if (scope == "." or is_under(path, scope)) and not call.hides(path)
    ]
    if not files:
        raise KhtuiError("There is no source code in {0}.", scope)
    if len(files) > MAX_FILES:
        raise KhtuiError(
            "{0} has {1:,} source files; the limit is {2:,}. Name a folder inside it.",
            scope,
            len(files),
            MAX_FILES,
        )
    inference = _Inference(call, scope)
    for number, path in enumerate(sorted(files, key=lambda path: (path.endswith(".h"), path))):
        call.cancel.check()
        if number % 100 == 0:
            call.progress("Reading file {0} of {1}", number + 1, len(files))
        inference.place(path)
    code, commit = CodeGraph(call, wait=False), head_commit(call)
    for capability in inference.capabilities.values():
        call.cancel.check()
        yield capability.node
        yield from sorted(capability.links, key=lambda link: link.key)
        places = [*_entry_points(code, capability.files), *((p, None) for p in capability.files)]
        for path, symbol in places:
            if not (call.project.root / path).is_symlink():
                yield anchored(call, capability.node.id, path, symbol, commit)


def _entry_points(code: CodeGraph, files: list[str]) -> list[tuple[str, str | None]]:
    """Return the files' global functions that the most other files mention."""
    users = {
        (path, each.name): len(code.holding(each.name).keys() - set(files))
        for path in files[:_FILES_PARSED]
        for each in code.source(path).definitions()
        if each.kind == "function" and not each.static and "_" in each.name
    }
    ranked = sorted(users, key=lambda place: -users[place])[:_ENTRY_POINTS]
    return [place for place in ranked if users[place]]


def _is_near(kconfig: str, path: str) -> bool:
    folder = posixpath.dirname(kconfig)
    return is_under(path, folder) and path.count("/") - kconfig.count("/") <= 2


def _option_id(name: str) -> str:
    return f"config.{name}"


def _plain(name: str) -> str:
    return name.replace("_", " ").capitalize()
