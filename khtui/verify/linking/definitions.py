"""Where the kernel's global symbols are defined and exported, found by the look of the line."""

import re
import threading
from collections.abc import Collection, Iterator

import msgspec

from khtui.verify.change.csource import CSource
from khtui.verify.context import Verification
from khtui.verify.host.programs import Trouble, last_words, require
from khtui.verify.host.results import Results, digest

_EXPORT = r"^\s*EXPORT_\w*SYMBOL\w*\(\s*(NAME)\b"
_DEFINITIONS = (
    r"^(?:[A-Za-z_][^=(;]*?[\s*])?(NAME)\s*(?:[(\[=;]|__\w+\s*[=;])",
    r"^(?:\w+ )?(?:DEFINE_|DECLARE_|SYM_|ENTRY|\w+_HEAD)\w*\((?:[^)]*,\s*)?(NAME)\s*[,)]",
    r"^[A-Za-z_].*\(\*(NAME)\)\(",
)
_NOT_GLOBAL = re.compile(r"(static|extern|typedef|return)\b")
_PROTOTYPE = re.compile(r"[^=(]*\w\((?!\*).*\)[\w\s]*;\s*$")
_SKIPPED = ("tools", "scripts", "Documentation", "arch/*/boot", "arch/*/purgatory")


class Definition(msgspec.Struct, frozen=True):
    path: str
    exported: bool
    conditions: list[str]


def definitions_in(
    path: str, text: str, names: str = r"[a-z_]\w*"
) -> Iterator[tuple[str, Definition]]:
    """`names` is a pattern."""
    source = CSource(text)
    patterns = [re.compile(each.replace("NAME", names)) for each in (_EXPORT, *_DEFINITIONS)]
    for number, line in enumerate(source.lines):
        if number in source.directives or _NOT_GLOBAL.match(line):
            continue
        for pattern in patterns:
            if found := pattern.match(line):
                if pattern is not patterns[1] or not _declares_only(source.lines, number):
                    conditions = source.branches[number].conditions()
                    yield found[1], Definition(path, pattern is patterns[0], conditions)
                break


def _declares_only(lines: list[str], number: int) -> bool:
    above = lines[number - 1]
    static = above.startswith("static") and not re.search(r"[;{}()]", above)
    ahead = re.match(r"[^;{]*;?", " ".join(lines[number : number + 8]))
    bare_type = re.fullmatch(r"(struct|union|enum) \w+;\s*", lines[number])
    return static or bool(bare_type) or bool(ahead and _PROTOTYPE.match(ahead[0]))


class Definitions:
    def __init__(self, verification: Verification) -> None:
        self._verification = verification
        self._lock = threading.Lock()
        files = [file for file in verification.files.values() if file.path.endswith((".c", ".S"))]
        self._changed = {path for file in files for path in (file.path, file.old_path)}
        self._key = digest("definitions", verification.base, sorted(self._changed))
        self._results = verification.call.part(Results)
        self._unchanged = self._results.get(self._key, dict[str, list[Definition]]) or {}
        self._in_changed: dict[str, dict[str, list[Definition]]] = {}
        for tree, texts in (
            (verification.base, [(file.old_path, file.old_text) for file in files]),
            (verification.tree, [(file.path, file.new_text) for file in files]),
        ):
            found = self._in_changed[tree] = {}
            for path, text in texts:
                for name, definition in definitions_in(path, text, r"\w+"):
                    found.setdefault(name, []).append(definition)

    def lost(self) -> set[str]:
        """The names that the change no longer defines, or exports, where it did."""
        before, after = (
            self._in_changed[self._verification.base],
            self._in_changed[self._verification.tree],
        )
        return {
            name
            for name, old in before.items()
            if not name.isupper() and any(each not in after.get(name, []) for each in old)
        }

    def of(self, tree: str, names: Collection[str]) -> dict[str, list[Definition]]:
        with self._lock:
            if unknown := sorted(set(names) - self._unchanged.keys()):
                self._unchanged |= self._search(unknown)
                self._results.put(self._key, self._unchanged)
        return {
            name: self._unchanged[name] + self._in_changed[tree].get(name, []) for name in names
        }

    def _search(self, names: list[str]) -> dict[str, list[Definition]]:
        verification = self._verification
        require(verification.call, "rg")
        either = f"(?:{'|'.join(map(re.escape, names))})"
        command = ["rg", "--no-config", "--no-ignore", "--no-unicode", "-g*.[cS]", "-f-"]
        command += ["--dfa-size-limit=200M", *(f"-g!/{folder}" for folder in _SKIPPED)]
        pattern = "|".join(each.replace("NAME", either) for each in (_EXPORT, *_DEFINITIONS))
        found: dict[str, list[Definition]] = {name: [] for name in names}
        with verification.checkout.showing(verification.tree) as source:
            done = verification.run([*command, "."], source, stdin=pattern.encode())
            if done.status > 1:
                raise Trouble(f"rg failed: {last_words(done.output)}")
            rows = (row.removeprefix("./").partition(":") for row in done.output.split("\n"))
            paths = {path for path, _, line in rows if line and not _NOT_GLOBAL.match(line)}
            for path in sorted(paths - self._changed):
                text = (source / path).read_text(errors="replace")
                for name, definition in definitions_in(path, text, either):
                    found[name].append(definition)
        return found
