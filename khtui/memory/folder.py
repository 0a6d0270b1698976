"""The memory folder: where it is, what its parts are for, and writing in it."""

import enum
import os
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import Refused
from khtui.core.phrases import phrase
from khtui.core.project import Project
from khtui.kernel.paths import is_under
from khtui.kernel.writing import Writer
from khtui.memory.documents import read_text
from khtui.memory.model import MemoryChanged

L1, L2, GATE_LIST = "CLAUDE.md", ".agents/INDEX.md", ".agents/protected.txt"
INBOX, EVENTS, CURRENT = ".agents/inbox", ".agents/events", ".agents/current"
ENTRY_FOLDERS = (".agents/knowledge", ".agents/pitfalls", ".agents/runbooks")
FREE_FOLDERS = (CURRENT, ".agents/notes")
SKILL_FOLDERS = (".agents/skills", ".claude/skills")
ROOTS = (L1, ".agents", ".claude/skills")
_SKELETON = Path(__file__).with_name("skeleton")
_UNSHARED = b"/inbox/\n/events/\n"


class Access(enum.Enum):
    """What an agent may do with a file."""

    FREE = enum.auto()
    PROTECTED = enum.auto()
    READ_ONLY = enum.auto()
    CLOSED = enum.auto()


class Writes:
    """What khtui itself wrote, so that an approved change is never taken for a command's."""

    def __init__(self, _project: Project) -> None:
        self.lock = threading.RLock()
        self.made: list[tuple[Path, bytes, int]] = []


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _under(name: str, *folders: str) -> bool:
    return any(is_under(name, folder) for folder in folders)


class Memory:
    def __init__(self, call: Call) -> None:
        self.call = call
        chosen = call.settings.memory.folder
        if chosen == "~" or chosen.startswith("~/"):
            chosen = call.environ.get("HOME", str(Path.home())) + chosen[1:]
        self.given = call.project.root / chosen if chosen else call.project.state_dir / "memory"
        """The folder before links are resolved."""
        self.root = real(self.given)

    @property
    def exists(self) -> bool:
        return (self.root / ".agents").is_dir() or (self.root / L1).is_file()

    def name_of(self, file: Path) -> str | None:
        """What memory calls the file that `file` leads to, if it is one of memory's."""
        file = real(file)
        for name in (INBOX, *ROOTS):
            if file.is_relative_to(place := real(self.root / name)):
                return str(name / file.relative_to(place))
        return None

    def access(self, name: str) -> Access:
        if _under(name.casefold(), INBOX):
            return Access.CLOSED
        if _under(name.casefold(), EVENTS):
            return Access.READ_ONLY
        return Access.FREE if _under(name, *FREE_FOLDERS) else Access.PROTECTED

    def resolve(self, path: str) -> str:
        """The name of a path that an agent or a pointer gave, with or without `.agents/`."""
        if "\0" in path:
            raise Refused("A path cannot hold a NUL character.")
        plain = os.path.normpath(path.strip())
        file = self.root / (plain if _under(plain, *ROOTS) else Path(".agents", plain))
        if (name := self.name_of(file)) is None or not real(file).is_relative_to(self.root):
            raise Refused("{0} leads outside memory. Give a path such as notes/topic.md.", path)
        return name

    def trusted(self, name: str) -> Path:
        """The path of a file that may reach a model unasked. No link may lead it past the gate."""
        if self.access(self.resolve(name)) != Access.PROTECTED:
            raise Refused("{0} is a link to a file that nobody approved.", self.root / name)
        return self.root / name

    def text(self, name: str) -> str:
        """A protected file's text; empty if there is none."""
        return read_text(self.trusted(name)) if (self.root / name).exists() else ""

    def names(self, *folders: str) -> Iterator[str]:
        for folder in folders:
            for file in sorted((self.root / folder).rglob("*")):
                if file.is_file() and not file.name.startswith("."):
                    yield str(file.relative_to(self.root))

    def bytes_of(self, name: str) -> bytes | None:
        file = self.root / name
        return file.read_bytes() if file.is_file() else None

    def write(self, name: str, content: bytes) -> None:
        file, writes = real(self.root / name), self.call.part(Writes)
        with writes.lock:
            if _under(name, INBOX, EVENTS):
                self.keep_unshared()
            mode = file.stat().st_mode & 0o777 if file.exists() else 0o644
            self.call.part(Writer).write_file(file, content, phrase("memory was written"), mode)
            if self.access(name) == Access.PROTECTED:
                writes.made.append((file, content, mode))
        self.call.project.events.emit(MemoryChanged())

    def keep_unshared(self) -> None:
        """Write a .gitignore, so that candidates and events are not committed by chance."""
        if not os.path.lexists(self.root / ".agents/.gitignore"):
            self.write(".agents/.gitignore", _UNSHARED)

    def create(self) -> list[str]:
        """Make whatever is missing of the skeleton, and name it."""
        for folder in (*ENTRY_FOLDERS, *FREE_FOLDERS, EVENTS, INBOX, SKILL_FOLDERS[0]):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        self.keep_unshared()
        made = []
        for source in sorted(filter(Path.is_file, _SKELETON.rglob("*"))):
            inside = source.relative_to(_SKELETON)
            name = L1 if source.name == "L1.md" else f".agents/{inside}"
            if not os.path.lexists(self.root / name):
                self.write(name, source.read_bytes())
                made.append(name)
        return made

    def checkpoint(self, session: str) -> str:
        """Copy `current/` to where no agent can change it. Return that place, if it held a file."""
        saved, target = "", f"{EVENTS}/checkpoints/{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{session}"
        for name in self.names(CURRENT):
            if not (self.root / name).is_symlink():
                self.write(target + name.removeprefix(CURRENT), self.bytes_of(name) or b"")
                saved = target
        return saved
