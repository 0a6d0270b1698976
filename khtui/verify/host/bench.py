"""Where one verification's programs run, and what is remembered of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from khtui.core.call import Call
from khtui.core.process import Finished
from khtui.core.sandbox import Sandbox
from khtui.kernel.git import Git
from khtui.kernel.outside import is_kernel, kernel_folders, source_of
from khtui.verify.host.base_scripts import checker_folder
from khtui.verify.host.checkout import Checkout
from khtui.verify.host.environment import fingerprint, version_of
from khtui.verify.host.object_tree import ObjectTree
from khtui.verify.host.programs import PACKAGES, require, require_sound
from khtui.verify.host.results import digest, known_for, results_for
from khtui.verify.host.rust import with_rust
from khtui.verify.steps import Configuration

Item = TypeVar("Item")
Value = TypeVar("Value")

_SECONDS = 1800


class Bench:
    def __init__(self, call: Call, checkout: Checkout, base: str, tree: str) -> None:
        self.call = call
        self.git = call.part(Git)
        self.results = results_for(call)
        self.known_of_tools = known_for(call)
        self.checkout = checkout
        self.base = base
        self.tree = tree
        self.toolchain: dict[str, str] = {}
        """The version of each tool that was used."""
        self._environment = fingerprint(call)

    @cached_property
    def scripts(self) -> Path:
        """The folder that holds the base's checker scripts, at their usual paths."""
        if not is_kernel(self.git, self.base):  # a module is checked by its kernel's
            sources = list(map(source_of, kernel_folders(self.call)))
            return max(sources, key=lambda each: (each / "scripts/checkpatch.pl").exists())
        return checker_folder(self.call, self.base)

    def objects(self, configuration: Configuration) -> AbstractContextManager[ObjectTree]:
        """Lock the object tree that the configuration is built in."""
        require(self.call, "make", "cc", "flex", "bison", "bc", "readelf")
        call = with_rust(self.call) if configuration.has_rust else self.call
        return ObjectTree.open(call, self.checkout, configuration)

    def with_rust(self) -> "Bench":
        other = copy(self)
        other.call = with_rust(self.call)
        return other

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
        """Run a program in the sandbox. It may write only in `cwd`, and only if it `writes`."""
        sandbox = Sandbox(readable, [cwd]) if writes else Sandbox([cwd, *readable])
        done = self.call.run(argv, cwd=cwd, sandbox=sandbox, stdin=stdin, env=env, timeout=_SECONDS)
        require_sound(Path(argv[0]).name, done)
        return done

    def used(self, *programs: str) -> None:
        require(self.call, *filter(PACKAGES.__contains__, programs))
        self.toolchain |= {program: version_of(self.call, program) for program in programs}

    def used_from_tree(self, tool: str, path: str) -> None:
        """Record a tool of the tree's own in the toolchain, with its hash for a version."""
        if tool not in self.toolchain:
            found = self.git.answer("rev-parse", f"{self.base}:{path}")
            self.toolchain[tool] = f"{path} at {found[:12]}" if found else str(self.scripts / path)

    def each(self, work: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        """Map `work` over the items in parallel. The job runner shares out the CPUs."""
        with ThreadPoolExecutor(self.call.project.jobs.cpus + 3) as pool:
            return list(pool.map(work, items))

    def key(self, *inputs: object) -> str:
        return digest(self._environment, *inputs)

    def remembered(self, kind: type[Value], compute: Callable[[], Value], *inputs: object) -> Value:
        """Return `compute()`, or its stored result for these inputs and this toolchain."""
        key = self.key(*inputs)
        value = self.results.get(key, kind)
        if value is None:
            value = compute()
            self.results.put(key, value)
        return value
