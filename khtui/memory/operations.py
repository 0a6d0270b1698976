"""Operations on memory for people and their scripts. An agent's own are in `agent.memory`."""

from typing import Annotated

from khtui.core.call import Call
from khtui.core.operations import CLIENTS, PEOPLE, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.memory import inbox, review, skills, tiers
from khtui.memory.documents import read_document, read_text
from khtui.memory.folder import (
    ENTRY_FOLDERS,
    EVENTS,
    FREE_FOLDERS,
    GATE_LIST,
    INBOX,
    L1,
    L2,
    Memory,
)
from khtui.memory.hooks import UsersCommands
from khtui.memory.log import EventLog
from khtui.memory.model import Candidate, Listed, MemoryOverview, Reviewed


@operation(Effect.READS, CLIENTS)
def memory_path(call: Call) -> str:
    """Give the memory folder's path."""
    return str(Memory(call).root)


@operation(Effect.WRITES)
def memory_init(call: Call) -> list[str]:
    """Create what is missing of the memory folder and its templates. Nothing is overwritten."""
    return Memory(call).create()


@operation(Effect.READS, CLIENTS)
def memory_check(call: Call) -> list[str]:
    """List broken pointers, broken front matter, exceeded limits and failing hook commands."""
    memory = Memory(call)
    found = [*tiers.problems(memory), *skills.discover(memory)[1], *inbox.candidates(memory)[1]]
    found += [call.part(EventLog).problem, *call.part(UsersCommands).problems.values()]
    return list(filter(None, found))


@operation(Effect.READS, PEOPLE)
def memory_browse(
    call: Call, query: Annotated[str, doc("Words to look for.")] = ""
) -> MemoryOverview:
    """List or search the inbox, the three tiers and the skills."""
    memory = Memory(call)
    names = [*memory.names(INBOX), *filter(memory.bytes_of, (L1, L2))]
    names += memory.names(*ENTRY_FOLDERS, *FREE_FOLDERS, ".agents/templates", EVENTS)
    names += filter(memory.bytes_of, [GATE_LIST])
    files = [row for name in names if (row := tiers.listed(memory, name, query))]
    for skill in skills.discover(memory)[0].values():
        text = f"{skill.name} {skill.description} {skill.body}".casefold()
        if all(word in text for word in query.casefold().split()):
            files.append(Listed(str(skill.file), "skills", skill.description))
    return MemoryOverview(str(memory.root), files, memory_check(call), review.is_due(call))


@operation(Effect.READS, PEOPLE)
def memory_show(call: Call, path: Annotated[str, doc("As memory_browse lists it.")]) -> str:
    """Show a file of memory, or a skill. A candidate shows as its rule and its evidence."""
    file = Memory(call).root / path
    if not path.startswith(INBOX):
        return read_text(file)
    draft = read_document(file)
    rule = draft.value("rule") or phrase("(none yet)")
    return phrase("Rule: {0}\n", rule) + draft.body.replace("\n\n", "\n")


@operation(Effect.WRITES, CLIENTS)
def memory_export(
    call: Call, month: Annotated[str, doc("Such as 2027-01.", pattern=r"^(\d{4}-\d\d)?$")] = ""
) -> list[str]:
    """Write the event log to `events/`, one file of JSON lines for each month."""
    memory = Memory(call)
    return [str(memory.root / name) for name in call.part(EventLog).export(memory, month)]


@operation(Effect.WRITES, CLIENTS)
def memory_review(call: Call) -> Reviewed:
    """Group repeated failures, rejections and procedures into candidates in the inbox."""
    reviewed = review.review(call)
    if call.caller not in PEOPLE:  # a program may well be an agent at its ordinary work
        reviewed.waiting = [Candidate(c.id, c.kind, "", "", "") for c in reviewed.waiting]
    return reviewed


@operation(Effect.READS, CLIENTS)
def skill_list(call: Call) -> dict[str, str]:
    """List the skills by name, with their descriptions."""
    return {name: each.description for name, each in skills.discover(Memory(call))[0].items()}
