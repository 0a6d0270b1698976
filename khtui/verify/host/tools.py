"""Running checkers that pip or pipx installs, which live outside the system's folders."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from khtui.core.process import Finished
from khtui.verify.host.bench import Bench
from khtui.verify.host.programs import installed, require

_OF_AN_INSTALLATION = ("bin", "lib", "lib64", "pyvenv.cfg")


class Tool:
    def __init__(self, bench: Bench, name: str) -> None:
        require(bench.call, name)
        self._bench = bench
        self.path = Path(installed(bench.call, name) or name).resolve()
        beside = self.path.with_name("python3")
        self.python = (
            beside if beside.exists() else Path(installed(bench.call, "python3") or "python3")
        )
        """The interpreter that has its library."""

    def run(
        self,
        argv: Sequence[str | Path],
        cwd: Path,
        readable: Sequence[Path] = (),
        stdin: bytes = b"",
        *,
        writes: bool = False,
        env: Mapping[str, str] = {},
    ) -> Finished:
        """As `Bench.run`, with the tool's installation in the sandbox too."""
        env = {"PYTHONUSERBASE": str(self.path.parents[1]), "PYTHONUTF8": "1", **env}
        readable = [*self._folders(), *readable]
        return self._bench.run(argv, cwd, readable, stdin, writes=writes, env=env)

    def version(self) -> str:
        def ask() -> str:
            said = self.run([self.path, "--version"], self.path.parent).output.split("\n")
            return next((line for line in said if any(map(str.isdigit, line))), "")

        return self._bench.remembered(str, ask, "version", str(self.path))

    def _folders(self) -> Iterator[Path]:
        link = (
            self.python.parent / self.python.readlink() if self.python.is_symlink() else self.python
        )
        for program in {self.path, Path(os.path.normpath(link)), self.python.resolve()}:
            if program.is_absolute() and (prefix := program.parent.parent) not in map(
                Path, ("/", "/usr")
            ):
                yield from (
                    each for name in _OF_AN_INSTALLATION if (each := prefix / name).exists()
                )


def identify(bench: Bench, *names: str) -> None:
    require(bench.call, *names)
    bench.toolchain |= {name: Tool(bench, name).version() for name in names}


def with_judges_of_base(bench: Bench, tree: str, *places: str) -> str:
    """`tree` with these scripts and settings as the base has them, so it cannot edit its judge."""
    changes = bench.git.changes(bench.base, tree) if tree != bench.base else []
    return bench.git.edit_tree(
        tree, {c.path: c.before for c in changes if any(map(Path(c.path).match, places))}
    )
