"""Finding a mapping's code in the tree as it is now."""

import hashlib
import re
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from khtui.code.index.reading import Stamp, read_source, stamp_of
from khtui.context.graph.model import Located, Mapping
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.project import Project
from khtui.kernel.git import Git, split_paths
from khtui.kernel.paths import tree_path

_MOST_NAMESAKES = 30


class _Symbol(NamedTuple):
    digest: str
    line: int


def anchored(call: Call, node: str, path: str, symbol: str | None, commit: str) -> Mapping:
    """A mapping to this code as it stands."""
    root = call.project.root
    path = tree_path(root, path)
    digest = ""
    if path == ".":
        raise KhtuiError("Name a file or folder inside the tree, not the whole tree.")
    if not stamp_of(root / path):
        raise KhtuiError("There is no {0} in the tree.", path)
    if symbol:
        if not (found := _symbols(root / path).get(symbol)):
            raise KhtuiError("{0} does not define {1}.", path, symbol)
        digest = found.digest
    elif (root / path).is_file():
        digest = _file_digest(root / path, stamp_of(root / path))
    return Mapping(node, path, symbol, digest, commit)


def locate(call: Call, mapping: Mapping) -> Located:
    path = current_path(call, mapping)
    file, symbol = call.project.root / path, mapping.symbol
    gone = Located("gone", mapping.path, symbol)
    if symbol:
        symbols = _symbols(file)
        if symbol not in symbols:
            twins = [name for name, each in symbols.items() if each.digest == mapping.digest]
            if len(twins) == 1:
                symbol = twins[0]
            elif elsewhere := _new_home(call, symbol, mapping):
                path = elsewhere
            else:
                return gone
        digest, line = _symbols(call.project.root / path)[symbol]
    elif stamp_of(file):
        digest, line = _file_digest(file, stamp_of(file)) if file.is_file() else "", 1
    else:
        return gone
    if (path, symbol) != (mapping.path, mapping.symbol):
        return Located("moved", path, symbol, line)
    return Located("fresh" if mapping.digest in ("", digest) else "changed", path, symbol, line)


def _new_home(call: Call, symbol: str, mapping: Mapping) -> str | None:
    """A namesake is the same symbol only if its code is the same, or it alone is in that folder."""
    digests = {
        path: found.digest
        for path in defining_files(call, symbol)
        if (found := _symbols(call.project.root / path).get(symbol))
    }
    same = [path for path, digest in digests.items() if digest == mapping.digest]
    near = [path for path in digests if Path(path).parent == Path(mapping.path).parent]
    return next((paths[0] for paths in (same, near) if len(paths) == 1), None)


def defining_files(call: Call, name: str, *, wait: bool = False) -> list[str]:
    from khtui.code.graph import Graph  # slow to import
    from khtui.code.queries.symbols import Name, definitions

    steps = definitions(Graph(call, wait), Name(name))
    paths = (each.path for _, found in islice(steps, _MOST_NAMESAKES) for each in found)
    return list(dict.fromkeys(paths))


def resolve(call: Call, node: str, place: str) -> list[Mapping]:
    """What a path, a `path:symbol` or a symbol may mean."""
    place, commit = place.strip().removeprefix("@").removesuffix("()"), head_commit(call)
    if stamp_of(call.project.root / tree_path(call.project.root, place)):
        return [anchored(call, node, place, None, commit)]
    path, _, symbol = place.rpartition(":")
    symbol = re.sub(r"^(struct|union|enum)\s+", "", symbol)
    if path:
        return [anchored(call, node, path, symbol, commit)]
    files = defining_files(call, symbol, wait=True) if symbol.isidentifier() else []
    files = [path for path in files if symbol in _symbols(call.project.root / path)]
    if not files:
        raise KhtuiError("The tree has no file, folder or symbol named {0!r}.", place[:80])
    return [anchored(call, node, path, symbol, commit) for path in files]


def head_commit(call: Call) -> str:
    return call.part(Git).resolve("HEAD", "commit")


def current_path(call: Call, mapping: Mapping) -> str:
    """The mapping's file or folder, under its new name if git knows of a rename."""
    if stamp_of(call.project.root / mapping.path) or not mapping.commit:
        return mapping.path
    renames = call.part(_Renames).since(mapping.commit)
    folders = {
        new.removesuffix(rest)
        for old, new in renames.items()
        if old.startswith(f"{mapping.path}/") and new.endswith(rest := old[len(mapping.path) :])
    }
    return folders.pop() if len(folders) == 1 else renames.get(mapping.path, mapping.path)


class _Renames:
    def __init__(self, project: Project) -> None:
        self._git = project.part(Git)
        self._index = project.location.git_dir / "index"
        self._known: dict[str, tuple[Stamp | None, dict[str, str]]] = {}

    def since(self, commit: str) -> dict[str, str]:
        stamp = stamp_of(self._index)
        if commit not in self._known or self._known[commit][0] != stamp:
            options = ("--cached", "-M", "--diff-filter=R", "--name-status", "-z")
            try:
                fields = split_paths(
                    self._git.run("diff-index", *options, "--end-of-options", commit, "--")
                )
            except KhtuiError:  # an imported graph names another repository's commits
                fields = []
            self._known[commit] = (stamp, dict(zip(fields[1::3], fields[2::3], strict=True)))
        return self._known[commit][1]


def _digest(code: bytes) -> str:
    return hashlib.sha256(b" ".join(code.split())).hexdigest()[:16]


@lru_cache(maxsize=50_000)
def _file_digest(file: Path, _when: Stamp | None) -> str:
    return _digest(read_source(str(file)) or b"")


def _symbols(file: Path) -> dict[str, _Symbol]:
    return _parsed(file, stamp_of(file))


@lru_cache(maxsize=2000)
def _parsed(file: Path, _when: Stamp | None) -> dict[str, _Symbol]:
    """A digest leaves out the symbol's own name, so that it is recognised after a renaming."""
    from khtui.code.parsing.parse import definitions  # tree-sitter is slow to import

    data = read_source(str(file)) or b""
    by_name: dict[str, list[tuple[int, bytes]]] = {}
    found = [each for each in definitions(data, file.name) if each.kind != "member"]
    defined = {each.name for each in found if each.kind != "declaration"}
    for each in found:
        if each.kind != "declaration" or each.name not in defined:
            before, after = data[each.start : each.at], data[each.at : each.end]
            code = before + re.sub(rb"^\w+", b"", after)
            by_name.setdefault(each.name, []).append((each.line, code))
    return {
        name: _Symbol(_digest(b" ".join(code for _, code in each)), each[0][0])
        for name, each in by_name.items()
    }
