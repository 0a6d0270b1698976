"""Loading a skill into a session, with the tools that it brings."""

import re
from typing import Annotated

from khtui.agent.records import SkillLoaded
from khtui.agent.session import Session
from khtui.agent.sessions import session_of
from khtui.context.recall import screen_prose
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import CLIENTS, MODEL, Effect, doc, operation
from khtui.memory.documents import read_text
from khtui.memory.folder import Memory
from khtui.memory.skills import Skill, discover
from khtui.verify.lab.kernel import helpers_header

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
        raise KhtuiError("There is no skill {0!r}. There are: {1}.", name, offered)
    if not found.for_model and found.name not in (each.name for each in session.skills_in_use()):
        raise Refused("Only the developer starts {0}, with /{0}.", found.name)
    if file:
        resource = found.resource(file)
        if call.hides(str(resource).removeprefix(f"{call.project.root}/")):
            raise Refused("{0} is excluded, or may hold a key.", file)
        return screen_prose(call, read_text(resource))
    return _load(call, session, found, "", typed=False)


@operation(Effect.READS, CLIENTS)
def trial_guide(call: Call) -> str:
    """Show how to write a trial: its rules, an example, and the helpers' reference."""
    return _with_helpers(discover(Memory(call))[0]["write-a-trial"].body.strip())


def _with_helpers(text: str) -> str:
    return text.replace("$TRIAL_HELPERS", helpers_header().strip())


def load_if_typed(call: Call, session: Session, message: str) -> None:
    """Load the skill that a message names by starting with `/NAME`."""
    if (typed := _COMMAND.match(message)) and (found := discover(Memory(call))[0].get(typed[1])):
        _load(call, session, found, typed[2] or "", typed=True)


def _load(call: Call, session: Session, found: Skill, arguments: str, typed: bool) -> str:
    if call.hides(str(found.file).removeprefix(f"{call.project.root}/")):
        raise Refused("The skill {0} is excluded by the developer.", found.name)
    text = _with_helpers(found.instructions(arguments))
    text = screen_prose(call, text.encode(errors="replace").decode())
    session.add(SkillLoaded(found.name, text, list(found.tools), typed))
    return text
