"""Object trees: configuring a kernel, and running its make in the sandbox."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.files import locked, write_atomically
from khtui.core.phrases import to_json
from khtui.core.process import Finished
from khtui.core.sandbox import Sandbox
from khtui.kernel.git import Git, GitError
from khtui.kernel.kconfig import config_text, read_config
from khtui.verify.host import quarantine, spare
from khtui.verify.host.checkout import Checkout
from khtui.verify.host.places import BUSY, LAST_MAKE, objects_dir, verify_dir, written_by_builds
from khtui.verify.host.programs import Trouble, installed, last_words, require_sound
from khtui.verify.host.results import digest
from khtui.verify.steps import Configuration, KconfigResult

CONFIG_INPUT = re.compile(r"(^|/)Kconfig[^/]*$|/configs/|^scripts/kconfig/|^Makefile$")
SKIP_PREPARE = "MAKE=make -o prepare"
"""For a make that follows another, when nothing that the tools and headers come from differs."""
KEEP_MAKE = f"$(shell cat /proc/$$PPID/environ /proc/$$PPID/cmdline >{LAST_MAKE}make)"
"""Put in a note, it keeps what `make_again` needs."""
# The tree wrote that file, so it is read only in the sandbox. The job server has gone, and ccache
# is sure to miss, so it is kept from running the preprocessor to find that out.
_MAKE_AGAIN = (
    """cd "$0" && sed -zE '/^M(AKE)?FLAGS=/s/ ?(-j[0-9]+|--(jobserver-|sync-mutex=)[^ ]+)//g'"""
    f" {LAST_MAKE}make | xargs -0 env -i CCACHE_DEPEND=1"
    " || { [ $? = 123 ] && exit 2; exit 137; }"  # so xargs says that make failed, or was killed
)
SPARSE = Path(__file__).with_name("sparse.sh")
_COMPILE = re.compile(r"^(?:saved)?cmd_\S+ := (?:ccache |distcc )?(.*?) -c -o \S+ (\S+)", re.M)
_MAKE_SECONDS = 6 * 3600
_DISTCC_SLOTS = 4
"""distcc's own limit for a host that names none."""


class _Stamp(msgspec.Struct):
    recipe: str
    tree: str
    output: str


def required_values(configured: KconfigResult, configuration: Configuration) -> dict[str, str]:
    """Return the options that Kconfig settled on. Raises Trouble if it failed."""
    if configured.values is None:
        cause = last_words(configured.output)
        raise Trouble("{0} cannot be configured: {1}", configuration.name, cause)
    return configured.values


def without_werror(options: Iterable[str]) -> list[str]:
    """Return make's variables that keep a warning from ending a build. Warnings are compared."""
    return [f"CONFIG_{name}=" for name in options if "WERROR" in name]


def command_in(record: bytes) -> tuple[list[str], str] | None:
    """Return the compiler's command in a .cmd file, and its source file."""
    if not (found := _COMPILE.search(os.fsdecode(record))):
        return None
    words = shlex.split(found[1].replace("$(pound)", "#").replace("$$", "$"))
    return [word for word in words if not word.startswith("-Wp,-M")], found[2]


class ObjectTree:
    """A build's `O=` folder. It lasts between runs, so give each lasting purpose its own name."""

    def __init__(self, call: Call, checkout: Checkout, configuration: Configuration) -> None:
        self.target = target = configuration.target
        toolchain = digest(target.cross_compile, target.llvm)[:6]
        home = written_by_builds(call, objects_dir(call))
        self.path = home / f"{target.arch}-{configuration.folder}-{toolchain}"
        # Each of these two lasts until the next make.
        self.last_objects = self.path / f"{LAST_MAKE}objects"
        self.last_kernel = self.path / f"{LAST_MAKE}kernel"
        self._call = call
        self._variables = configuration.variables
        self._checkout = checkout
        self._stamp = self.path / ".khtui-configured"
        self._notes = self.path / ".khtui-notes"
        self._busy = self.path / BUSY

    @classmethod
    @contextmanager
    def open(
        cls, call: Call, checkout: Checkout, configuration: Configuration
    ) -> Iterator["ObjectTree"]:
        tree = cls(call, checkout, configuration)
        for folder in (tree.path, checkout.path):
            if re.search(r"[\s:$%#'\"]", str(folder)):
                raise KhtuiError(
                    "Kbuild cannot work in {0}. Set XDG_CACHE_HOME and KOUT to plain paths.", folder
                )
        with locked(tree.path.with_name(f"{tree.path.name}.lock"), call.cancel):
            if call.quarantine:
                quarantine.start_as_a_copy(call, tree.path)
                tree.path.parent.touch()
            tree.path.mkdir(exist_ok=True)
            tree.path.touch()  # the least recently used goes first when the cache is full
            tree._remove_links_out()  # the last make may have been cut short
            tree._discard_unfinished()
            tree._put(configuration.files)
            yield tree

    def make_way_for(self, tree: str, configuration: Configuration) -> None:
        """Before a whole build, go on from this folder's spare if that leaves less to do."""
        if spare.make_way_for(self.path, self.values(tree, configuration)):
            self._put(configuration.files)

    def _put(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            if not (file := self.path / name).is_file() or file.read_text() != text:
                write_atomically(file, text.encode())

    def configure(self, tree: str, configuration: Configuration) -> KconfigResult:
        """Bring .config in line with the configuration and `tree`; free when it already is."""
        own = [text for name, text in configuration.files.items() if CONFIG_INPUT.search(name)]
        recipe = digest(configuration.start, configuration.options, configuration.text, *own)
        self._discard_unfinished()
        if not (stamp := self._current_stamp(recipe, tree)):
            self._call.progress("configuring {0}", configuration.name)
            self._stamp.unlink(missing_ok=True)
            done = self._run_kconfig(tree, configuration)
            stamp = _Stamp(recipe, tree, done.output.replace(f"{self._checkout.path}/", ""))
            if done.status:
                return KconfigResult(None, stamp.output)
            write_atomically(self._stamp, to_json(stamp))
        return KconfigResult(read_config((self.path / ".config").read_text()), stamp.output)

    def values(self, tree: str, configuration: Configuration) -> dict[str, str]:
        """Configure, and return the options that are set. Raises Trouble if Kconfig fails."""
        return required_values(self.configure(tree, configuration), configuration)

    def make(
        self,
        tree: str,
        arguments: Sequence[str],
        width: int | None = None,
        unlogged: Sequence[str] = (),
    ) -> Finished:
        """Run make on `tree`, with at most `width` jobs. Raises Trouble if the machine failed.

        The log shows the command as a person would type it, without the `unlogged` arguments.
        """
        call = self._call
        variables, env, writable = self._compiler_wrappers()
        cpus = min(width or call.project.jobs.cpus, call.project.jobs.cpus)
        hosts = call.settings.verify.distcc_hosts
        command = ["make", f"-j{cpus + _farm_slots(hosts)}", "-Otarget"]
        command += [*self._settings(variables), *unlogged]
        toolchain = [word for word in self.target.make_variables if not word.endswith("=")]
        shown = " ".join([*toolchain, *arguments])
        return self._run(tree, [*command, *arguments], shown, cpus, env, writable)

    def commands(self, tree: str, arguments: Sequence[str]) -> str:
        """Return what `make -n` says. It does run some recipes, so the folder is read-only."""
        variables, env, writable = self._compiler_wrappers()
        command = ["make", "-nik", *self._settings(variables), "TMPOUT=/tmp/.khtui-$$$$"]
        with self._checkout.showing(tree) as source:
            done = self._call.run(
                [*command, *arguments],
                cwd=source,
                sandbox=Sandbox([source, self.path], writable),
                env=env,
                timeout=_MAKE_SECONDS,
            )
        require_sound("make", done)
        return done.output

    def _settings(self, wrappers: Sequence[str]) -> list[str]:
        own = [*self.target.make_variables, *wrappers, *self._variables]
        return ["--no-print-directory", f"O={self.path}", *own]

    def make_again(self, tree: str, shown: Sequence[str]) -> tuple[Finished, list[str]]:
        """Repeat the innermost make of the last `make_noting` with KEEP_MAKE, and return its notes.

        That spares reading the top Makefile, which takes longer than compiling a small file.
        """
        self._notes.write_text("")
        command = ["sh", "-c", _MAKE_AGAIN, str(self.path)]
        done = self._run(tree, command, " ".join(shown), 1, {}, self._compiler_wrappers()[2])
        return done, self._notes.read_text(errors="replace").splitlines()

    def _run(
        self,
        tree: str,
        command: list[str],
        shown: str,
        cpus: int,
        env: dict[str, str],
        writable: list[Path],
    ) -> Finished:
        call, is_farmed = self._call, bool(self._call.settings.verify.distcc_hosts)
        self._discard_unfinished()
        with self._checkout.showing(tree) as source:
            call.log(f"$ make O={self.path.name} {shown}\n")
            for stamp in (self.last_objects, self.last_kernel):
                stamp.unlink(missing_ok=True)
            self._busy.touch()
            done = call.run(
                command,
                cwd=source,
                sandbox=Sandbox([source], [self.path, *writable], network=is_farmed),
                env=env,
                cpus=cpus,
                timeout=_MAKE_SECONDS,
                on_output=lambda text: call.log(text.replace(f"{source}/", "")),
            )
        self._remove_links_out()
        require_sound("make", done)
        self._busy.unlink()
        return done

    def make_noting(
        self, tree: str, arguments: Sequence[str], targets: list[str], note: str, **more: Any
    ) -> tuple[Finished, list[str]]:
        """Run `make`, and also return `note` as make expands it in each target's recipe."""
        notes = self._notes
        notes.write_text("")
        # make exports a command line's variables to every recipe, so no rule has to be edited.
        variable = f"KHTUI_NOTE=$(if $(filter {' '.join(targets)},$@),$(file >>{notes},{note}))"
        more["unlogged"] = [*more.get("unlogged", ()), variable]
        return self.make(tree, arguments, **more), notes.read_text(errors="replace").splitlines()

    def record(self, name: str) -> bytes:
        """Return Kbuild's .cmd file for `name`, which says how it was made and from what."""
        file = self.path / name
        record = file.with_name(f".{file.name}.cmd")
        return record.read_bytes() if record.is_file() else b""

    def compile_command(self, name: str) -> tuple[list[str], str]:
        """Return the command that compiled an object in this folder, and its source file."""
        if not (found := command_in(self.record(name))):
            raise Trouble("Kbuild has no record of how it compiled {0}.", name)
        return found

    def _run_kconfig(self, tree: str, configuration: Configuration) -> Finished:
        dot_config, wishes = self.path / ".config", self.path / ".khtui-wishes"
        if configuration.text:
            start = configuration.text
        elif configuration.start.startswith("all"):
            wishes.write_text(config_text(configuration.options))
            return self.make(tree, [configuration.start], 1, ["-s", f"KCONFIG_ALLCONFIG={wishes}"])
        else:
            done = self.make(tree, [configuration.start], 1, ["-s"])
            if done.status or not configuration.options:
                return done
            start = dot_config.read_text()
        dot_config.write_text(
            config_text(read_config(start, keep_off=True) | {**configuration.options})
        )
        return self.make(tree, ["olddefconfig"], 1, ["-s"])

    def _current_stamp(self, recipe: str, tree: str) -> _Stamp | None:
        try:
            stamp = msgspec.json.decode(self._stamp.read_bytes(), type=_Stamp)
            changes = [] if stamp.tree == tree else self._call.part(Git).changes(stamp.tree, tree)
        except (FileNotFoundError, GitError):
            return None
        edited = any(CONFIG_INPUT.search(change.path) for change in changes)
        intact = (self.path / ".config").exists()
        return stamp if stamp.recipe == recipe and intact and not edited else None

    def _remove_links_out(self) -> None:
        if self._call.quarantine:
            quarantine.remove_links_out(self.path, self._checkout.path)

    def _discard_unfinished(self) -> None:
        """Delete what an interrupted make wrote, since half-written files look up to date."""
        if not self._busy.exists():
            return
        started = self._busy.stat().st_mtime_ns
        for folder, _, names in os.walk(self.path):
            for file in (Path(folder, name) for name in names):
                if file != self._busy and file.lstat().st_mtime_ns >= started:
                    file.unlink()
        shutil.rmtree(self.path / "include" / "config", ignore_errors=True)
        self._busy.unlink()

    def _compiler_wrappers(self) -> tuple[list[str], dict[str, str], list[Path]]:
        """Return the make variables, environment and writable folders for ccache and distcc."""
        settings = self._call.settings.verify
        home = written_by_builds(self._call, verify_dir(self._call.project))
        env = {"KBUILD_BUILD_TIMESTAMP": "@0", "KBUILD_BUILD_USER": "khtui"}
        env |= {"KBUILD_BUILD_HOST": "khtui", "KBUILD_BUILD_VERSION": "1"}
        variables, folders = [], []
        if settings.distcc_hosts:
            if not installed(self._call, "distcc"):
                raise Trouble("verify.distcc_hosts is set. Run: sudo apt-get install distcc")
            folders.append(home / "distcc")
            env |= {"DISTCC_HOSTS": settings.distcc_hosts, "DISTCC_DIR": str(folders[-1])}
            env["CCACHE_PREFIX"] = "distcc"
            variables = [f"CC=distcc {self.target.compiler}"]
        if installed(self._call, "ccache"):
            folders.append(home / "ccache")
            megabytes = max(1, int(settings.cache_gigabytes * 1000 / 4))
            env |= {"CCACHE_DIR": str(folders[-1]), "CCACHE_MAXSIZE": f"{megabytes}M"}
            variables = [f"CC=ccache {self.target.compiler}"]
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        return variables, env, folders


def _farm_slots(hosts: str) -> int:
    limits = (re.search(r"/(\d+)", host) for host in hosts.split() if not host.startswith("-"))
    return sum(int(limit[1]) if limit else _DISTCC_SLOTS for limit in limits)
