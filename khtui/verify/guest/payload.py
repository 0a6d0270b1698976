"""The guest's root folder: init, a shell, modules, and what the user wants run."""

import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.files import write_atomically
from khtui.core.phrases import phrase
from khtui.core.project import Project
from khtui.core.sandbox import Sandbox
from khtui.core.text import first_line
from khtui.kernel.arch import Target
from khtui.kernel.tool_messages import LD_SAYS
from khtui.settings.guest import GuestSettings
from khtui.verify.guest.machines import Machine
from khtui.verify.guest.modules import Modules
from khtui.verify.guest.steps import COVER, PAYLOAD, Agenda, GuestStep, plan
from khtui.verify.host.environment import fingerprint
from khtui.verify.host.places import verify_dir
from khtui.verify.host.programs import Missing, installed, last_words, require_sound
from khtui.verify.host.results import digest

MAX_REPRODUCER_BYTES = 64 * 2**20
_INIT = Path(__file__).with_name("init")
_ELF = b"\x7fELF"
_LIBRARY = re.compile(r"^\s+(?:\S+ => )?(/\S+) \(0x", re.M)
_NO_LIBC = re.compile(r"errno\.h|crt1\.o|cannot find -lc\b")


class Payload:
    """A guest's root folder. Built files are copied in the sandbox: one could link to a key."""

    def __init__(
        self, call: Call, settings: GuestSettings, machine: Machine, target: Target, root: Path
    ) -> None:
        self.root = root
        self.folder = root / PAYLOAD
        self._call = call
        self._settings = settings
        self._seconds = settings.timeout_seconds
        self._machine = machine
        self._target = target
        self._modules = Modules(self.folder / "modules")
        self._tests: list[GuestStep] = []
        self._users: list[GuestStep] = []
        shutil.rmtree(root.parent, ignore_errors=True)
        for folder in (PAYLOAD, "bin", "usr/local/bin", "etc", "lib/modules"):
            (root / folder).mkdir(parents=True)
        self._add_init()
        (root / "init").symlink_to(f"{PAYLOAD}/init")
        self._add_users_steps()

    def add_modules(self, objects: Path, files: Sequence[str]) -> None:
        """Have the guest load these modules in order of need, before any test or command."""
        folder = self.folder / "modules"
        folder.mkdir()
        sources = [objects / file for file in (*files, "modules.builtin")]
        self._tool(["cp", "-t", folder, *filter(Path.exists, sources)], objects)
        self._modules = Modules(folder)
        self._modules.write_index()

    def copy_in(self, source: Path, name: str) -> Path:
        copy = self.folder / name
        self._tool(["cp", "-rL", source, copy], source)
        if self._machine.is_host:
            self._add_libraries(file for file in copy.rglob("*") if _elf_machine(file))
        return copy

    def add_tests(self, steps: Iterable[GuestStep]) -> None:
        self._tests += steps

    def add_person(self, terminal: str) -> None:
        """Have the guest give a shell to a terminal of these rows, columns and name."""
        self.add_shell()
        self._users.append(GuestStep("shell", "shell", terminal, self._seconds))

    def finish(self, agenda: Agenda, first: Iterable[str] = ()) -> list[GuestStep]:
        """Write the plan, and return its steps. `first` are the subjects' modules."""
        if self._tests and not self._users and self._find_busybox():
            self.add_shell()
        early = self._modules.in_order(first)
        late = [name for name in self._modules.in_order() if name not in early]
        steps = [*agenda.opening]
        for name in early:
            steps += [self._load(name), *agenda.after_each_load]
        steps += agenda.then
        if agenda.usual:
            steps += [*map(self._load, late), *self._tests, *self._users]
            steps += [GuestStep("unload", n, n, self._seconds) for n in [*early, *late][::-1]]
        steps.append(COVER)
        (self.folder / "plan").write_bytes(plan(steps))
        return steps

    def _load(self, module: str) -> GuestStep:
        return GuestStep("load", module, f"modules/{module}.ko", self._seconds)

    def _add_init(self) -> None:
        """Compile it, unless this compiler has before."""
        source = init_source()
        key = digest(source, self._target, fingerprint(self._call))
        kept = verify_dir(self._call.project) / "units" / key[:24]
        if not kept.exists():
            self._compile(source, "init", phrase("the guest's init"))
            write_atomically(kept, (self.folder / "init").read_bytes())
        kept.touch()
        self._write("init", kept.read_bytes())

    def _add_users_steps(self) -> None:
        settings, scripts = self._settings, {}
        if settings.reproducer:
            file = self._call.project.root / Path(settings.reproducer).expanduser()
            content = read_reproducer(file)
            if file.suffix.lower() == ".c":
                self._compile(content, "reproducer", file.name)
            elif content.startswith(_ELF):
                self._write("reproducer", content)
                self._add_libraries([self.folder / "reproducer"])
            else:
                scripts["reproducer"] = content
            self._users.append(GuestStep("reproducer", file.name, "./reproducer", self._seconds))
        if settings.command.strip():
            scripts["command"] = settings.command.encode(errors="surrogateescape")
            name = first_line(settings.command)
            self._users.append(GuestStep("command", name, "./command", self._seconds))
        if scripts or (self._users and self._find_busybox()):
            self.add_shell()
        for name, script in scripts.items():
            text = script.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").lstrip()
            shell = b"#!/bin/bash\n" if self._bash else b"#!/bin/sh\n"
            self._write(name, text if text.startswith(b"#!") else shell + text)

    @property
    def _bash(self) -> str | None:
        return installed(self._call, "bash") if self._machine.is_host else None

    def _find_busybox(self) -> Path | None:
        named = self._settings.busybox or installed(self._call, "busybox")
        file = Path(named).expanduser() if named else None
        return file if file and _elf_machine(file) == self._machine.elf_machine else None

    def add_shell(self) -> None:
        if self._settings.runner == "virtme-ng":
            return  # the guest sees the host's programs
        if not (busybox := self._find_busybox()):
            if self._machine.is_host and not self._settings.busybox:
                raise Missing("The guest needs a shell. Run: sudo apt-get install busybox-static")
            raise Missing(
                "The guest needs a shell. Set guest.busybox to a static busybox for {0}.",
                self._machine.cpu,
            )
        programs = {"bin/busybox": str(busybox)} | ({"bin/bash": self._bash} if self._bash else {})
        for name in self._settings.programs:
            if not (found := installed(self._call, name)):
                raise Missing("guest.programs names {0}, which is not installed.", name)
            programs[f"usr/local/bin/{Path(name).name}"] = found
        for place, program in programs.items():
            shutil.copy(program, self.root / place)
        for alias in ("sbin", "usr/bin", "usr/sbin"):
            (self.root / alias).symlink_to("/bin")
        (self.root / "etc/passwd").write_text("root::0:0::/:/bin/sh\nnobody::65534:65534::/:\n")
        self._add_libraries(self.root / place for place in programs)

    def _add_libraries(self, programs: Iterable[Path]) -> None:
        if self._settings.runner == "virtme-ng" or not (files := list(programs)):
            return
        # ldd fails for a static program, and still lists the others' libraries.
        listed = self._call.run(["ldd", *files], cwd=self.root, sandbox=Sandbox([self.root]))
        found = {name for name in _LIBRARY.findall(listed.output) if str(self.root) not in name}
        if found:
            self._tool(["cp", "-fL", "--parents", "-t", self.root, *sorted(found)])

    def _write(self, name: str, content: bytes) -> None:
        (self.folder / name).write_bytes(content)
        (self.folder / name).chmod(0o755)

    def _compile(self, source: bytes, name: str, title: str) -> None:
        target = self._target
        command = [target.compiler, "-O1", "-static", "-pthread", "-o", name, "-xc", "-", "-lm"]
        if target.llvm and not self._machine.is_host:
            command += [f"--target={self._machine.cpu}-linux-gnu", "-fuse-ld=lld"]
        sandbox = Sandbox(writable=[self.root])
        done = self._call.run(command, cwd=self.folder, sandbox=sandbox, stdin=source, timeout=600)
        require_sound(target.compiler, done)
        if done.status and name == "init" and _NO_LIBC.search(done.output):
            raise Missing(
                "{0} has no static C library. Run: sudo apt-get install {1}",
                target.compiler,
                self._machine.libc_package,
            )
        if done.status:
            cause = re.search(rf"(?:{LD_SAYS}).*", done.output)
            reason = cause[0] if cause else last_words(done.output).replace("<stdin>", title)
            raise KhtuiError("{0} does not compile: {1}", title, reason)

    def _tool(self, argv: Sequence[str | Path], *readable: Path) -> None:
        done = self._call.run(argv, cwd=self.root, sandbox=Sandbox(readable, [self.root]))
        if done.status:
            raise KhtuiError("The guest's files cannot be gathered: {0}", last_words(done.output))


def init_source() -> bytes:
    return re.sub(
        rb'#include "(\w+\.c)"',
        lambda part: (_INIT / part[1].decode()).read_bytes(),
        (_INIT / "main.c").read_bytes(),
    )


def kept_reproducers(project: Project) -> Path:
    """Return the folder of saved reproducers. Each lies under its hash, so it never changes."""
    return project.state_dir / "reproducers"


def read_reproducer(file: Path) -> bytes:
    if not file.is_file():
        raise KhtuiError("The reproducer {0} is not a file.", file)
    if file.stat().st_size > MAX_REPRODUCER_BYTES:
        raise KhtuiError("The reproducer {0} is over {1} MB.", file, MAX_REPRODUCER_BYTES >> 20)
    content = file.read_bytes()
    if not content.strip():
        raise KhtuiError("The reproducer {0} is empty.", file)
    if b"\0" in content and not content.startswith(_ELF):
        raise KhtuiError("The reproducer {0} is neither UTF-8 text nor an ELF program.", file)
    return content


def _elf_machine(file: Path) -> int | None:
    if not file.is_file():
        return None
    with file.open("rb") as opened:
        header = opened.read(20)
    return int.from_bytes(header[18:], "little") if header.startswith(_ELF) else None
