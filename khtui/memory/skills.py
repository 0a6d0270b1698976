"""Finding and reading skills, in the Agent Skills format: a folder with a SKILL.md."""

import re
from dataclasses import dataclass
from pathlib import Path

from khtui.core.errors import KhtuiError, Refused
from khtui.core.load_settings import settings_files
from khtui.core.phrases import phrase
from khtui.memory.documents import read_document, read_text
from khtui.memory.folder import SKILL_FOLDERS, Memory, real

_SHIPPED = Path(__file__).with_name("shipped")
_NAME = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_LONGEST_NAME, _LONGEST_DESCRIPTION = 64, 1024
_FILES_LISTED = 40


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    file: Path
    tools: tuple[str, ...]
    """Tools to offer. Naming one grants nothing: policy still decides each call."""
    for_model: bool

    @property
    def shipped(self) -> bool:
        return self.file.is_relative_to(_SHIPPED)

    def instructions(self, arguments: str = "") -> str:
        folder = self.file.parent
        files = [each for each in sorted(folder.rglob("*")) if each.is_file() and each != self.file]
        names = ", ".join(str(each.relative_to(folder)) for each in files[:_FILES_LISTED])
        body = self.body.strip().replace("$ARGUMENTS", arguments)
        more = f"\n\nIts other files, which skill(name, file) shows: {names}" if names else ""
        return f"Follow the skill {self.name}:\n\n{body}{more}"

    def resource(self, name: str) -> Path:
        if "\0" in name or not real(self.file.parent / name).is_relative_to(real(self.file.parent)):
            raise Refused("{0} leads outside the skill's folder.", name)
        return real(self.file.parent / name)


def header_problem(name: str, description: str) -> str:
    if not (_NAME.fullmatch(name) and name == name.lower() and len(name) <= _LONGEST_NAME):
        return phrase(
            "`name` must be 1 to {0} lower-case letters, digits and single hyphens.", _LONGEST_NAME
        )
    if not 0 < len(description) <= _LONGEST_DESCRIPTION:
        return phrase("`description` must have 1 to {0} characters.", _LONGEST_DESCRIPTION)
    return ""


def discover(memory: Memory) -> tuple[dict[str, Skill], list[str]]:
    """The skills, and what is wrong with any. The project's beat the user's, then the shipped."""
    own = settings_files(None, memory.call.environ)[0].with_name("skills")
    found, problems = {}, []
    for folder in (_SHIPPED, own, *(memory.root / each for each in reversed(SKILL_FOLDERS))):
        for file in sorted(each for each in folder.glob("*/*") if each.name.lower() == "skill.md"):
            try:
                if folder not in (_SHIPPED, own):
                    memory.trusted(str(file.relative_to(memory.root)))
                skill = _read(file)
                found[skill.name] = skill
            except KhtuiError as error:
                problems.append(str(error))
    return dict(sorted(found.items())), problems


def _read(file: Path) -> Skill:
    document = read_document(file)
    name, description = document.value("name") or file.parent.name, document.value("description")
    problem = header_problem(name, description)
    if not problem and name != file.parent.name:
        problem = phrase("`name` must be that of its folder, {0}.", file.parent.name)
    if problem:
        lines = enumerate(read_text(file).split("\n"), 1)
        line = next((n for n, text in lines if text.startswith(problem.split("`")[1])), 1)
        raise KhtuiError("{0}:{1}: {2}", file, line, problem)
    tools = re.findall(r"[\w-]+", re.sub(r"\(.*?\)", "", document.value("allowed-tools")))
    for_model = document.value("disable-model-invocation").lower() != "true"
    return Skill(name, description, document.body, file, tuple(tools), for_model)
