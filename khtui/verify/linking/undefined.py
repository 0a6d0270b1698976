"""Settling a doubt about a symbol, by compiling the files that may define it."""

import re
from collections.abc import Collection, Mapping

from khtui.code.impact import files_naming
from khtui.kernel.arch import arch_of
from khtui.kernel.paths import is_kernel_code
from khtui.verify.builds.compiler import Compiler, Unit
from khtui.verify.linking import tracepoints
from khtui.verify.linking.definitions import is_static_in
from khtui.verify.linking.symbols import Symbols, never_defined

_MOST_WITNESSES = 6
_LINKER_SCRIPTS = (".lds.S", ".lds.h")


class Undefined:
    """For one configuration of one tree. It reads only symbol tables, so it compiles once."""

    def __init__(self, compiler: Compiler, symbols: Symbols, units: Mapping[str, Unit]) -> None:
        self._compiler = compiler
        self._verification = compiler.verification
        self._symbols = symbols
        self._given = units
        self._units = dict(units)

    def problem(self, path: str, name: str) -> str | None:
        """Why the file cannot be linked with the symbol. What cannot be told becomes a gap."""
        if (homes := self._symbols.homes(name)) not in ([], [path]):
            return self._judge(path, name, self.compile(homes))
        if reason := never_defined(name):
            return reason
        if any(name in unit.defines for unit in self._given.values()):
            return None
        if name.startswith(tracepoints.PREFIX):
            return self._homeless_tracepoint(path, name)
        return self._homeless(path, name)

    def is_proved(self, path: str, name: str) -> bool:
        """Whether the symbol's known homes show that the file cannot be linked with it."""
        homes = self.compile(self._symbols.homes(name))
        if not self._symbols.homes(name) or _failed(homes):
            return bool(never_defined(name))
        return bool(self._symbols.problem(self._given[path], name, homes))

    def compile(self, paths: Collection[str]) -> dict[str, Unit]:
        if missing := [path for path in paths if path not in self._units]:
            self._units |= dict.fromkeys(missing, Unit("unlisted"))
            self._units |= self._compiler.compile(self._symbols.tree, missing)
        return {path: self._units[path] for path in paths}

    def _judge(self, path: str, name: str, homes: Mapping[str, Unit]) -> str | None:
        problem = self._symbols.problem(self._given[path], name, homes)
        if problem and (failed := _failed(homes)):
            self._verification.gap(
                f"{failed[0]} does not compile, so the change was not linked with it."
            )
            return None
        return problem

    def _homeless_tracepoint(self, path: str, name: str) -> str | None:
        event = name.removeprefix(tracepoints.PREFIX)
        new_headers = (file for file in self._verification.present(".h") if not file.before)
        if name in self._symbols.directory.lost or any(
            event in tracepoints.events_in(file.new_text) for file in new_headers
        ):
            return f"undefined reference to {name}: no file sets CREATE_TRACE_POINTS for its header"
        self._verification.gap(
            f"{path} now uses the tracepoint {event}, and no file was found that sets "
            "CREATE_TRACE_POINTS for it. Only a full build can check that it links."
        )
        return None

    def _homeless(self, path: str, name: str) -> str | None:
        """A macro or the linker may make a symbol, but then other code names it too."""
        naming = [] if name in self._symbols.directory.lost else self._naming(name)
        if not naming:
            return f"undefined reference to {name}: nothing defines it"
        if any(each.endswith(_LINKER_SCRIPTS) for each in naming):
            return None
        configured = self._compiler.targets(self._symbols.tree, naming)
        witnesses = self.compile([each for each in naming if each in configured][:_MOST_WITNESSES])
        if homes := {each: unit for each, unit in witnesses.items() if name in unit.defines}:
            return self._judge(path, name, homes)
        own = self._given[path].module
        users = {
            unit.module
            for each, unit in witnesses.items()
            if name in unit.needs and each not in self._verification.files
        }
        # Old code links with it from the same place, or from two, which takes an export.
        if own not in users and not (own and len(users) > 1):
            self._verification.gap(
                f"{path} now uses {name}, and no file was found that defines it for other files. "
                "Only a full build can check that it links."
            )
        return None

    def _naming(self, name: str) -> list[str]:
        """The files that may make the symbol or share it; first those that paste names."""
        verification, symbols = self._verification, self._symbols
        by_macro = re.compile(rf"^[A-Z_]+\([^)]*\b{name}\b", re.M)
        paths = [file.path for file in verification.present(".c") if by_macro.search(file.new_text)]
        paths += [
            file.path for file in verification.present(*_LINKER_SCRIPTS) if name in file.new_text
        ]
        foreign = bool(symbols.directory.of(symbols.tree, [name])[name])
        paths += [
            path
            for path in files_naming(verification.call, [name])
            if path.endswith((".c", ".S", ".lds.h"))
            and is_kernel_code(path)
            and path not in verification.files
            and not (foreign and arch_of(path) not in (None, symbols.kbuild.srcarch))
        ]
        texts = ((path, self._compiler.layout.text(path)) for path in paths)
        shared = [("##" not in text, path) for path, text in texts if not is_static_in(text, name)]
        return [path for _, path in sorted(shared)]


def _failed(units: Mapping[str, Unit]) -> list[str]:
    return [path for path, unit in units.items() if unit.state == "failed"]
