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
from khtui.kernel.git import Git
from khtui.kernel.paths import tree_path

_MOST_NAMESAKES = 30


class _Code(NamedTuple):
    digest: str
    line: int


def anchored(call: Call, node: str, path: str, symbol: str | None, commit: str) -> Mapping:
    """A mapping to this code as it stands."""
    root = call.project.root
    path = tree_path(root, path)
    if path == ".":
        raise KhtuiError("Name a file or folder inside the tree, not the whole tree.")
    if not stamp_of(root / path):
        raise KhtuiError("There is no {0} in the tree.", path)
    if not (found := _code(root / path, symbol)):
        raise KhtuiError("{0} does not define {1}.", path, symbol)
    return Mapping(node, path, symbol, found.digest, commit)


def locate(call: Call, mapping: Mapping) -> Located:
    root, path, symbol = call.project.root, current_path(call, mapping), mapping.symbol
    if symbol and symbol not in (symbols := _symbols(root / path)):
        twins = [name for name, each in symbols.items() if each.digest == mapping.digest]
        if len(twins) == 1:
            symbol = twins[0]
        else:
            path = _new_home(call, symbol, mapping) or path
    if not (found := _code(root / path, symbol)):
        return Located("gone", mapping.path, mapping.symbol)
    digest, line = found
    if (path, symbol) != (mapping.path, mapping.symbol):
        return Located("moved", path, symbol, line)
    return Located("fresh" if mapping.digest in ("", digest) else "changed", path, symbol, line)


def _new_home(call: Call, symbol: str, mapping: Mapping) -> str | None:
    """The file to which a symbol moved: it has the same code, or the only namesake nearby."""
    digests = {
        path: found.digest
        for path in defining_files(call, symbol)
        if (found := _symbols(call.project.root / path).get(symbol))
    }
    same = [path for path, digest in digests.items() if digest == mapping.digest]
    near = [path for path in digests if Path(path).parent == Path(mapping.path).parent]
    return next((paths[0] for paths in (same, near) if len(paths) == 1), None)


def defining_files(call: Call, name: str, *, wait: bool = False) -> list[str]:
    from khtui.code.graph import CodeGraph  # slow to import
    from khtui.code.queries.symbols import Name, definitions

    steps = definitions(CodeGraph(call, wait), Name(name))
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
    index = call.project.location.git_dir / "index"
    renames = _renames(call.part(Git), mapping.commit, stamp_of(index))
    folders = {
        new.removesuffix(rest)
        for old, new in renames.items()
        if old.startswith(f"{mapping.path}/") and new.endswith(rest := old[len(mapping.path) :])
    }
    return folders.pop() if len(folders) == 1 else renames.get(mapping.path, mapping.path)


@lru_cache(maxsize=256)
def _renames(git: Git, commit: str, _when: Stamp | None) -> dict[str, str]:
    """Each renamed file's name in the index, by its name in `commit`."""
    options = ("--cached", "-M", "--diff-filter=R", "--name-status", "-z")
    try:
        fields = git.fields("diff-index", *options, "--end-of-options", commit, "--")
    except KhtuiError:  # an imported graph names another repository's commits
        return {}
    return dict(zip(fields[1::3], fields[2::3], strict=True))


def _code(file: Path, symbol: str | None) -> _Code | None:
    """A symbol, a file or a folder as it is now; None if it is not there."""
    if symbol:
        return _symbols(file).get(symbol)
    stamp = stamp_of(file)
    return stamp and _Code(_file_digest(file, stamp) if file.is_file() else "", 1)


def _digest(code: bytes) -> str:
    return hashlib.sha256(b" ".join(code.split())).hexdigest()[:16]


@lru_cache(maxsize=50_000)
def _file_digest(file: Path, _when: Stamp | None) -> str:
    return _digest(read_source(str(file)) or b"")


def _symbols(file: Path) -> dict[str, _Code]:
    return _parsed(file, stamp_of(file))


@lru_cache(maxsize=2000)
def _parsed(file: Path, _when: Stamp | None) -> dict[str, _Code]:
    """The file's symbols. A digest leaves out the name, so that a renamed one is recognised."""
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
        name: _Code(_digest(b" ".join(code for _, code in each)), each[0][0])
        for name, each in by_name.items()
    }
