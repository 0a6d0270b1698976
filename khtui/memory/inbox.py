"""Candidates, and a person's decisions about them."""

import re
from itertools import count
from typing import Annotated, Literal

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import PEOPLE, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.ledger.store import Ledger
from khtui.memory import skills
from khtui.memory.documents import Markdown, compose, read_document, read_text, with_line
from khtui.memory.folder import INBOX, L2, SKILL_FOLDERS, Memory, Writes
from khtui.memory.gate import diff, fingerprint
from khtui.memory.model import Candidate, MemoryChanged, Promotion
from khtui.memory.tiers import sent_form

EVIDENCE = "## Evidence"
_Id = Annotated[str, doc("The candidate's id.", max_length=255)]
_Change = tuple[str, bytes | None, bytes]


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower())[:6])[:48].strip("-")


def candidates(memory: Memory) -> tuple[list[Candidate], list[str]]:
    """The candidates that can be read, and what is wrong with the others."""
    found, problems = [], []
    for file in sorted((memory.root / INBOX).glob("*.md")):
        try:
            draft = read_document(file)
            title, rule, text = draft.title or file.stem, draft.value("rule"), read_text(file)
            found.append(Candidate(file.stem, _kind(draft), title, rule, text))
        except KhtuiError as error:
            problems.append(str(error))
    return found, problems


def _kind(draft: Markdown) -> Literal["pitfall", "skill"]:
    return "skill" if draft.value("kind") == "skill" else "pitfall"


@operation(Effect.READS, PEOPLE)
def memory_inbox(call: Call) -> list[Candidate]:
    """List the candidates that wait for a decision."""
    return candidates(Memory(call))[0]


@operation(Effect.WRITES, PEOPLE)
def memory_amend(
    call: Call, id: _Id, rule: Annotated[str, doc("One line.", max_length=1000)]
) -> None:
    """Set a candidate's rule, or a skill draft's description."""
    memory = Memory(call)
    draft = read_document(memory.root / (name := _name(memory, id)))
    memory.write(name, compose(draft.fields | {"rule": rule.strip()}, draft.body).encode())


@operation(Effect.READS, PEOPLE)
def memory_promotion(call: Call, id: _Id) -> Promotion:
    """Show what promoting a candidate would change."""
    changes = _changes(Memory(call), id)
    return Promotion("".join(diff(*each) for each in changes), fingerprint(*changes))


@operation(Effect.WRITES, PEOPLE)
def memory_promote(
    call: Call, id: _Id, digest: Annotated[str, doc("From memory_promotion.")]
) -> list[str]:
    """Make a candidate a pitfall with its line in the index, or a skill."""
    memory = Memory(call)
    with call.part(Writes).lock:
        changes = _changes(memory, id)
        if fingerprint(*changes) != digest:
            raise KhtuiError("The candidate or the index changed since it was shown. Look again.")
        for name, _, after in reversed(changes):  # an entry before the line that points to it
            memory.write(name, after)
        _decided(memory, id, "promoted")
    return [name for name, _, _ in changes]


@operation(Effect.WRITES, PEOPLE)
def memory_discard(call: Call, id: _Id) -> None:
    """Take a candidate out of the inbox. The ledger keeps its text."""
    _decided(Memory(call), id, "discarded")


def _decided(memory: Memory, candidate: str, verdict: str) -> None:
    """Move a candidate from the inbox to the ledger, so that a slip of the finger loses nothing."""
    file = memory.root / _name(memory, candidate)
    facts = {"candidate": file.read_text(encoding="utf-8-sig", errors="replace")}
    memory.call.part(Ledger).append("memory", candidate, verdict, facts=facts)
    file.unlink()
    memory.call.project.events.emit(MemoryChanged())


def _name(memory: Memory, candidate: str) -> str:
    if candidate not in (file.stem for file in (memory.root / INBOX).glob("*.md")):
        raise KhtuiError("The inbox has no {0!r}. `khtui memory inbox` lists it.", candidate)
    return f"{INBOX}/{candidate}.md"


def _changes(memory: Memory, candidate: str) -> list[_Change]:
    draft = read_document(memory.root / _name(memory, candidate))
    is_skill = _kind(draft) == "skill"
    if not draft.value("rule"):
        what = (
            phrase("say when to use the skill") if is_skill else phrase("say what to do about it")
        )
        raise KhtuiError("{0} has no rule yet. In one line, {1}.", candidate, what)
    if is_skill:
        return [_as_skill(memory, draft)]
    title, rule = draft.title or candidate, draft.value("rule")
    stem = slug(title) or slug(candidate) or "entry"
    names = (f".agents/pitfalls/{stem}{f'-{n}' * (n > 1)}.md" for n in count(1))
    name = next(each for each in names if not (memory.root / each).exists())
    fields = {key: value for key, value in draft.fields.items() if key not in ("kind", "rule")}
    entry = compose(fields, f"# {title}\n\n{rule}\n\n{draft.body}")
    line = f"- {title} → {rule} → {name.removeprefix('.agents/')}".replace("<!--", "<! --")
    return [_indexed(memory, line), (name, None, entry.encode())]


def _as_skill(memory: Memory, draft: Markdown) -> _Change:
    fields = {"name": draft.value("name"), "description": draft.value("rule")}
    if problem := skills.header_problem(**fields):
        raise KhtuiError("Edit the draft: {0}", problem)
    if fields["name"] in skills.discover(memory)[0]:
        raise KhtuiError("There is a skill {0} already. Edit the draft's name.", fields["name"])
    name = f"{SKILL_FOLDERS[0]}/{fields['name']}/SKILL.md"
    text = compose(fields, draft.body.partition(EVIDENCE)[0])
    return name, memory.bytes_of(name), text.encode()


def _indexed(memory: Memory, line: str) -> _Change:
    limit = memory.call.settings.memory.l2_characters
    if len(sent_form(f"{memory.text(L2)}\n{line}")) > limit:
        raise KhtuiError(
            "{0} would pass its limit of {1:,} characters, and the rule would not be sent. "
            "Shorten it, or raise `memory.l2_characters`.",
            L2,
            limit,
        )
    before = memory.bytes_of(L2)
    return L2, before, with_line(before or b"", line)
