"""What the planner may ask about the two trees. Nothing here compiles or configures."""

import posixpath
import re
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial

from khtui.code import impact
from khtui.code.parsing.c_lines import WORD, LineMap
from khtui.core.phrases import phrase
from khtui.core.project import Project
from khtui.kernel.arch import Target, arch_of, current_arch, how_to_get_compiler, target_for
from khtui.kernel.kbuild import Built, Kbuild
from khtui.kernel.kconfig import Kconfig
from khtui.kernel.outside import is_kernel, named_kernels
from khtui.kernel.paths import C_OR_ASSEMBLY, is_kernel_code
from khtui.verify.change.files import ChangedFile
from khtui.verify.host.bench import Bench
from khtui.verify.host.environment import users_config
from khtui.verify.host.programs import Missing, Trouble, installed, last_words, require
from khtui.verify.report import Report


def _latest_kconfigs(_project: Project) -> dict[str, tuple[str, Kconfig]]:
    """The last Kconfig read for each architecture, with its tree. Reading one takes a second."""
    return {}


class Survey:
    """The base and the changed tree of one verification, with what has been read of them."""

    def __init__(self, bench: Bench, asked: Report, files: dict[str, ChangedFile]) -> None:
        self.base, self.tree, self.levels = asked.base, asked.tree, asked.levels
        self.files = files
        """The changed files by path; `after` is None for a deleted one."""
        self.listing = bool(asked.paths) or not files
        """Whether all findings are wanted, rather than a change's new ones."""
        self.changed_paths = {path for f in files.values() for path in (f.path, f.old_path)}
        self.git, self.settings, self.environ = bench.git, bench.call.settings, bench.call.environ
        self.cpus = bench.call.project.jobs.cpus
        self.remembered = bench.remembered
        self._bench = bench
        self._deadline = time.monotonic() + self.settings.verify.budget_seconds
        self._kbuilds: dict[tuple[str, str, int], Kbuild] = {}
        self._kconfigs: dict[tuple[str, str], Kconfig] = {}
        self._sources: dict[str, LineMap] = {}
        self._borrowed: set[str] = set()
        self._lock = threading.Lock()
        with bench.checkout.showing(self.tree) as source:
            self.folder = source.resolve()

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    @cached_property
    def users_config(self) -> str:
        return users_config(self._bench.call)

    @cached_property
    def machinery(self) -> bytes:
        """A key for the base's checkers and the Makefile that runs them."""
        return self.git.run("ls-tree", self.base, "Makefile", "scripts", "tools")

    @cached_property
    def kernels(self) -> list[str]:
        """For a module in its own repository, the names of those to build it against."""
        return list(named_kernels(self._bench.call))

    def present(self, *suffixes: str) -> list[ChangedFile]:
        """Return the changed files with these endings that still exist."""
        return [file for file in self.files.values() if file.after and file.path.endswith(suffixes)]

    def old_path(self, path: str) -> str:
        return self.files[path].old_path if path in self.files else path

    def has(self, program: str) -> bool:
        return bool(installed(self._bench.call, program))

    def require(self, *programs: str) -> None:
        require(self._bench.call, *programs)

    def target(self, arch: str | None = None) -> Target:
        """Return the toolchain for `arch`, or for the current one. Raise Missing without it."""
        arch = arch or current_arch(self.environ)
        if found := target_for(arch, self.environ):
            return found
        raise Missing(self.no_compiler(arch))

    def no_compiler(self, arch: str) -> str:
        return phrase("no compiler for {0}: {1}", arch, how_to_get_compiler(arch, self.environ))

    def target_of(self, path: str, home: Target | None = None) -> Target | None:
        """Return a file's toolchain; None if it is another architecture's and not installed."""
        current, arch = home or self.target(), arch_of(path)
        return current if arch in (None, current.srcarch) else target_for(arch or "", self.environ)

    def read(self, tree: str, path: str) -> bytes | None:
        """Return a file of `tree`. An unchanged one is read from the checkout, which is quicker."""
        if path in self.changed_paths or path in self._borrowed:
            return self.git.read_at(tree, path)
        try:
            file = (self.folder / path).resolve()
            return file.read_bytes() if file.is_relative_to(self.folder) else None
        except (OSError, ValueError, RuntimeError):
            return None

    def text(self, path: str, tree: str = "") -> str:
        return (self.read(tree or self.tree, path) or b"").decode(errors="replace")

    def source(self, path: str) -> LineMap:
        if path not in self._sources:
            self._sources[path] = LineMap(self.text(path))
        return self._sources[path]

    def with_files(self, tree: str, texts: Mapping[str, str]) -> str:
        """Return a tree with these files put in, to try something that is not in the change."""
        self._borrowed.update(texts)
        data = {path: text.encode(errors="surrogateescape") for path, text in texts.items()}
        return self.git.edit_tree(tree, {path: self.git.store(data[path]) for path in data})

    def is_annotation(self, macro: str) -> bool:
        """Whether its arguments are for other tools, or only for some ways of linking."""
        return macro.startswith("MODULE_") or macro in self._annotations

    def kbuild(self, srcarch: str, tree: str = "") -> Kbuild:
        """Return the Makefiles' reader. Each thread has its own, since it reads as it is asked."""
        key = (srcarch, tree or self.tree, threading.get_ident())
        if key not in self._kbuilds:
            self._kbuilds[key] = Kbuild(partial(self.read, key[1]), srcarch)
        return self._kbuilds[key]

    def ways(self, path: str, tree: str = "") -> list[Built]:
        """Return each way in which Makefiles compile this file by itself, on its architecture."""
        kbuild = self.kbuild(arch_of(path) or self.target().srcarch, tree)
        return kbuild.builds(path) if is_kernel_code(path) else []

    def kconfig(self, srcarch: str, tree: str = "") -> Kconfig:
        key, latest = (srcarch, tree or self.tree), self._bench.call.part(_latest_kconfigs)
        with self._lock:
            if key not in self._kconfigs:
                earlier, kconfig = latest.get(srcarch, ("", None))
                changed = [c.path for c in self.git.changes(earlier, key[1])] if kconfig else []
                if not kconfig or any(p in kconfig.files or "Kconfig" in p for p in changed):
                    kconfig = Kconfig(partial(self.read, key[1]), srcarch)
                self._kconfigs[key], latest[srcarch] = kconfig, (key[1], kconfig)
            return self._kconfigs[key]

    def files_including(self, header: str) -> list[str]:
        """Return the files that include `header` by the code graph, and changed files naming it."""
        found = set(impact.files_including(self._bench.call, header))
        name = header.rpartition("/")[2]
        return sorted(found | {p for p, file in self.files.items() if name in file.new_text})

    def files_naming(self, names: Iterable[str]) -> list[str]:
        """Return the source files that hold one of these words."""
        wanted = set(names)
        found = set(impact.files_naming(self._bench.call, sorted(wanted))) if wanted else set()
        return sorted(found | {path for path, words in self._words.items() if words & wanted})

    def search(
        self, options: Sequence[str], pattern: str, folders: Sequence[str] = (".",)
    ) -> list[str]:
        """Return the lines that ripgrep prints for the change's tree, with paths from its top."""
        self.require("rg")
        command = ["rg", "--no-config", "--no-ignore", "--no-unicode", "-f-", *options]
        with self._bench.checkout.showing(self.tree) as source:
            present = [folder for folder in folders if folder and (source / folder).is_dir()]
            done = self._bench.run([*command, "--", *present], source, stdin=pattern.encode())
        if done.status > 1:
            raise Trouble("rg failed: {0}", last_words(done.output))
        return sorted(row.removeprefix("./") for row in done.output.split("\n") if row)

    def is_named_by_kbuild(self, path: str) -> bool:
        """Whether a Makefile or Kconfig file of the kernel, or a script of its link, may use it."""
        folder, _, name = path.rpartition("/")
        if path.startswith(("tools/", "Documentation/")) or not is_kernel(self.git, self.base):
            return False
        # One that is near may name it by a pattern, or without its ending.
        near = "\n".join(
            self.text(f"{each}/Makefile") for each in (folder, posixpath.dirname(folder))
        )
        stem, dot, ending = name.rpartition(".")
        if (
            dot
            and folder != "scripts"
            and (f"%.{ending}" in near or re.search(rf"\b{re.escape(stem)}\b", near))
        ):
            return True
        globs = ["-g{Makefile,Kbuild,Kconfig}*", "-g/scripts/link-vmlinux.sh", "-g!/tools"]
        return path.endswith(".tbl") or bool(self.search(["-lwF", *globs], name))

    def search_headers(self, option: str, pattern: str, user: str) -> list[str]:
        """Search, as `search` does, the headers that the file `user` is likely to see."""
        folders = ["include", f"arch/{self.target().srcarch}/include", user.rpartition("/")[0]]
        return self.search([option, "-g*.h", "--max-filesize=1M"], pattern, folders)

    def matches(self, pattern: str, *suffixes: str) -> list[tuple[str, str]]:
        """Return each match in the kernel's files, with its path. Searches are remembered."""
        options = ["-o", "--max-filesize=2M", "-g!/tools", "-g!/scripts", "-g!/Documentation"]
        options += [f"-g*{suffix}" for suffix in suffixes]
        inputs = (self.base, sorted(self.changed_paths), pattern, suffixes)
        rows = self.remembered(list[str], lambda: self.search(options, pattern), *inputs)
        found = [(p, text) for p, _, text in (row.partition(":") for row in rows)]
        return [each for each in found if each[0] not in self.changed_paths] + [
            (file.path, match[0])
            for file in self.present(*suffixes)
            for line in file.new_text.split("\n")
            for match in re.finditer(pattern, line)
        ]

    @cached_property
    def _words(self) -> dict[str, set[str]]:
        return {f.path: set(WORD.findall(f.new_text)) for f in self.present(*C_OR_ASSEMBLY)}

    @cached_property
    def _annotations(self) -> set[str]:
        headers = (self.folder / "include" / "linux").glob("compiler*.h")
        text = "\n".join(header.read_text(errors="replace") for header in headers)
        return set(re.findall(r"#\s*define\s+(__\w+)\(", text))
