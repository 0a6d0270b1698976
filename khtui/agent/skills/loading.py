"""Loading a skill into a session, with the tools that it brings."""

import importlib
import re
from typing import Annotated

from khtui.agent.memory.tools import memory_read, memory_write
from khtui.agent.records import SkillLoaded
from khtui.agent.session import Session
from khtui.agent.sessions import session_of
from khtui.context.recall import screen
from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import MODEL, REGISTRY, Effect, Operation, doc, operation
from khtui.memory.documents import read_text
from khtui.memory.folder import Memory
from khtui.memory.skills import Skill, discover

_SKILLS_AT_ONCE = 3
_MODULES = (
    *("khtui.agent.skills.tdd", "khtui.agent.skills.extraction"),
    *("khtui.agent.skills.firewall", "khtui.context.graph.operations", "khtui.memory.operations"),
    *("khtui.patches.operations", "khtui.patches.mail.operations", "khtui.verify.operations"),
)
_COMMAND = re.compile(r"\s*/([\w-]+)(?:\s+(.*))?\Z", re.S)


# Not READS, so that a call beside it finds the tools that it brings.
@operation(Effect.RUNS, MODEL)
def skill(
    call: Call,
    name: str,
    file: Annotated[str, doc("One of the skill's other files, to show instead.")] = "",
) -> str:
    """Load a skill: its instructions, and the tools that it needs."""
    skills, session = discover(Memory(call))[0], session_of(call)
    if not (found := skills.get(name.removeprefix("/"))):
        offered = ", ".join(each.name for each in skills.values() if each.for_model)
        raise KhtuiError(f"There is no skill {name!r}. There are: {offered}.")
    if not found.for_model and found.name not in (each.name for each in _in_use(session)):
        raise Refused(f"Only the developer starts {found.name}, with /{found.name}.")
    if file:
        resource = found.resource(file)
        if call.hides(str(resource).removeprefix(f"{call.project.root}/")):
            raise Refused(f"{file} is excluded, or may hold a key.")
        return screen(call, read_text(resource))
    return _load(call, session, found, "", typed=False)


def load_if_typed(call: Call, session: Session, message: str) -> None:
    """A message that starts with `/NAME` brings that skill."""
    if (typed := _COMMAND.match(message)) and (found := discover(Memory(call))[0].get(typed[1])):
        _load(call, session, found, typed[2] or "", typed=True)


def _load(call: Call, session: Session, found: Skill, arguments: str, typed: bool) -> str:
    if call.hides(str(found.file).removeprefix(f"{call.project.root}/")):
        raise Refused(f"The skill {found.name} is excluded by the developer.")
    text = screen(call, found.instructions(arguments).encode(errors="replace").decode())
    session.add(SkillLoaded(found.name, text, list(found.tools), typed))
    return text


def _in_use(session: Session) -> list[SkillLoaded]:
    """The latest few, from the transcript, so that they outlast a restart and a compaction."""
    latest: dict[str, SkillLoaded] = {}
    for loaded in session.latest(SkillLoaded):
        latest.setdefault(loaded.name, loaded)
    return list(latest.values())[:_SKILLS_AT_ONCE][::-1]


def memory_and_skill_tools(call: Call, session: Session) -> dict[str, Operation]:
    """Memory's tools are offered once there is a memory folder."""
    always = (skill, *((memory_read, memory_write) if Memory(call).exists else ()))
    return {each.__name__: REGISTRY[each.__name__] for each in always} | brought_tools(session)


def brought_tools(session: Session) -> dict[str, Operation]:
    """Only what a model may call anyway: a skill cannot bring a person's operations."""
    names = [name for loaded in _in_use(session) for name in loaded.tools]
    for module in _MODULES if names else ():
        importlib.import_module(module)
    known = (REGISTRY[name] for name in names if name in REGISTRY)
    return {tool.name: tool for tool in known if Caller.MODEL in tool.callers}


def reminder(session: Session) -> str:
    """For a model whose history was shortened."""
    names = ", ".join(loaded.name for loaded in _in_use(session))
    return f"\nSkills in use: {names}. `skill` shows their instructions again." * bool(names)
