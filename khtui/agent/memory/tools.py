"""An agent's own operations on memory."""

from typing import Annotated

from khtui.agent.records import Noted
from khtui.agent.sessions import Sessions
from khtui.context.reader import clean
from khtui.context.recall import hidden, screen_prose
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import MODEL, PEOPLE, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.core.text import printable
from khtui.memory import review, tiers
from khtui.memory.documents import MAX_BYTES, read_text, with_line
from khtui.memory.folder import ENTRY_FOLDERS, FREE_FOLDERS, L1, L2, Access, Memory, Writes
from khtui.memory.gate import INBOX_CLOSED, WriteGate
from khtui.privacy import marks

_MOST_LISTED = 100


@operation(Effect.READS, listed=True)
def memory_read(
    call: Call,
    file: Annotated[str, doc("A file or folder of memory, such as pitfalls/x.md.")] = "",
    query: Annotated[str, doc("Words to search for instead.")] = "",
) -> str:
    """Read, list or search the project's memory."""
    memory = Memory(call)
    name = _opened(memory, file or ".agents")
    if file and not (memory.root / name).is_dir():
        return screen_prose(call, read_text(memory.root / name)) or f"{name} is empty."
    everything = [*filter(memory.bytes_of, (L1, L2)), *memory.names(*ENTRY_FOLDERS, *FREE_FOLDERS)]
    rows = [
        f"{row.path}: {row.title}".removesuffix(": ")
        for each in (memory.names(name) if file else everything)
        if _open_to_agents(memory, each) and (row := tiers.listed(memory, each, query))
    ]
    if len(rows) > _MOST_LISTED:
        rows[_MOST_LISTED:] = [f"[{len(rows) - _MOST_LISTED} more. Narrow the query.]"]
    return screen_prose(call, "\n".join(rows)) or "Memory holds nothing like that."


def _opened(memory: Memory, file: str) -> str:
    """Memory's name for `file`, which is refused if no agent may see it."""
    name = memory.resolve(file)
    if memory.access(name) == Access.CLOSED:
        raise Refused(INBOX_CLOSED)
    if hidden(memory, name):
        raise Refused("{0} is excluded by the developer.", name)
    return name


def _open_to_agents(memory: Memory, name: str) -> bool:
    try:
        return bool(_opened(memory, name))
    except Refused:
        return False


# Not WRITES: notes are free in every mode, and the gate does its own asking.
@operation(Effect.RUNS)
def memory_write(
    call: Call,
    file: Annotated[str, doc("Such as notes/topic.md, current/plan.md or INDEX.md.")],
    content: Annotated[str, doc("All of the file.", max_length=MAX_BYTES // 4)],
    reason: Annotated[str, doc("Why. Needed outside notes/ and current/.")] = "",
) -> str:
    """Write a file of the project's memory. Outside notes/ and current/, the developer decides."""
    gate = WriteGate(call)
    memory = gate.memory
    name = _opened(memory, file)
    if call.mode == "read-only" and memory.access(name) != Access.FREE:
        raise Refused("This session is read only. Write a note, or describe the change.")
    if (memory.root / name).is_dir():
        raise KhtuiError("{0} is a folder. Name a file in it.", name)
    before, after = memory.bytes_of(name), content.encode(errors="replace")
    if before and b"\r\n" in before and b"\r" not in after:
        after = after.replace(b"\n", b"\r\n")
    if mark := marks.gained(before or b"", after):
        raise KhtuiError("That would write {0} over text that you were not shown.", mark)
    if after != before:
        gate.admit(memory.root / name, before, after, reason)
        memory.write(name, after)
    problems = [each for each in tiers.problems(memory) if name in each]
    return screen_prose(call, "\n".join([f"Wrote {name}.", *problems]))


@operation(Effect.WRITES, PEOPLE)
def memory_note(
    call: Call,
    text: Annotated[str, doc("What every later session should know.")],
    session: Annotated[str | None, doc("An open session, which is told now.")] = None,
) -> str:
    """Add a line of your own to the memory that is always sent, and name its file."""
    memory = Memory(call)
    if not (note := printable(" ".join(text.split())).replace("<!--", "<! --")):
        raise KhtuiError("The note is empty.")
    with call.part(Writes).lock:
        limit = call.settings.memory.l1_characters
        if len(tiers.sent_form(f"{memory.text(L1)}\n- {note}")) > limit:
            raise KhtuiError(
                "Not saved: {0} would pass its limit of {1:,} characters. Shorten one of them.",
                memory.root / L1,
                limit,
            )
        memory.write(L1, with_line(memory.bytes_of(L1) or b"", f"- {note}"))
    if session:
        told = phrase("The developer saved this to memory: {0}", clean(call, note))
        call.part(Sessions).get(session).add(Noted(told, for_model=True))
    return str(memory.root / L1)


@operation(Effect.RUNS, MODEL)
def memory_candidates(call: Call) -> str:
    """Run the weekly review and show the inbox, if the developer agrees."""
    question = phrase("Run the memory review, and let the agent read the inbox?")
    detail = phrase("Candidates are unapproved. Only you can promote one.")
    if not (call.ask and call.ask(question, detail)):
        raise Refused(INBOX_CLOSED)
    reviewed = review.review(call)
    texts = [f"==> {each.id} <==\n{each.text}" for each in reviewed.waiting]
    return screen_prose(call, "\n".join([reviewed.render(), *texts]))
