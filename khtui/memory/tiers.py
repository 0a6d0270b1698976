"""Reading the tiers: what is always sent, what matches a task, and what is wrong with them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from khtui.core.errors import KhtuiError
from khtui.core.exclusions import is_excluded
from khtui.core.phrases import phrase
from khtui.core.text import first_line
from khtui.memory.documents import COMMENT, Markdown, read_document, read_text
from khtui.memory.folder import ENTRY_FOLDERS, GATE_LIST, L1, L2, Memory
from khtui.memory.model import Listed
from khtui.memory.symptoms import generalised
from khtui.privacy.marks import CUT

_EXAMPLE = re.compile(r"^```.*?^```", re.S | re.M)
_POINTER = re.compile(r"\]\(<?([^)#>\n]+)[^)\n]*\)|(?<![\w./:*<>\[-])([\w./-]+\.md)(?![\w\]])")
_FIELD_BREAK = re.compile(r"→|\s->\s|\|")
_WORD = re.compile(r"[a-z_][a-z0-9_]{2,}|(?=([\u3400-\u9fff]{2}))")
_SHARE_OF_WORDS = 0.75


class Tier(NamedTuple):
    level: str
    name: str
    text: str
    """What is sent: no comments, and no more than the limit."""
    problem: str = ""


class Recalled(NamedTuple):
    """An L3 entry that bears on a task."""

    name: str
    text: str
    reason: str
    score: int


def standing(memory: Memory) -> list[Tier]:
    """The tiers that are always sent: L1 and L2."""
    limits = memory.call.settings.memory
    return [
        _tier(memory, "L1", L1, limits.l1_characters),
        _tier(memory, "L2", L2, limits.l2_characters),
    ]


def sent_form(text: str) -> str:
    return COMMENT.sub("", text).strip()


def _tier(memory: Memory, level: str, name: str, limit: int) -> Tier:
    try:
        text = sent_form(memory.text(name))
    except KhtuiError as error:
        return Tier(level, name, "", str(error))
    if len(text) <= limit:
        return Tier(level, name, text)
    kept = text[:limit].rpartition("\n")[0] or text[:limit]
    problem = phrase(
        "{0}: {1:,} characters, over the limit of {2:,}, so its end is not sent. Move detail "
        "to L3, or raise `memory.{3}_characters`.",
        memory.root / name,
        len(text),
        limit,
        level.lower(),
    )
    return Tier(level, name, f"{kept}\n{CUT} {name} has the rest.", problem)


def entries(memory: Memory) -> tuple[dict[str, Markdown], list[str]]:
    """The approved L3 entries, and why any could not be read."""
    found, problems = {}, []
    for name in memory.names(*ENTRY_FOLDERS):
        if name.lower().endswith(".md"):
            try:
                found[name] = read_document(memory.trusted(name))
            except KhtuiError as error:
                problems.append(str(error))
    return found, problems


def problems(memory: Memory) -> list[str]:
    found = [tier.problem for tier in standing(memory) if tier.problem]
    for name in (L1, L2):
        found += [
            phrase("{0}:{1}: broken pointer: there is no {2}.", memory.root / name, number, pointer)
            for number, _, pointer in _pointers(memory, name)
            if not _target(memory, name, pointer)
        ]
    try:
        memory.text(GATE_LIST)
    except KhtuiError as error:
        found.append(str(error))
    return found + entries(memory)[1]


def _pointers(memory: Memory, name: str) -> Iterator[tuple[int, str, str]]:
    """Each pointer, with its line's number and text."""
    with suppress(KhtuiError):
        text = memory.text(name)
        for unread in (COMMENT, _EXAMPLE):
            text = unread.sub(lambda found: "\n" * found[0].count("\n"), text)
        for number, line in enumerate(text.split("\n"), 1):
            for pointer in dict.fromkeys(a or b for a, b in _POINTER.findall(line)):
                # In L1's prose, a bare file name need not be a pointer.
                if ":" not in pointer and (name == L2 or "/" in pointer):
                    yield number, line, unquote(pointer.strip())[:1000]


def _target(memory: Memory, name: str, pointer: str) -> Path | None:
    starts = ((memory.root / name).parent, memory.root, memory.root / ".agents")
    for start in (*starts, memory.call.project.root):
        with suppress(OSError):
            if (start / pointer).exists():
                return start / pointer
    return None


def matching(
    memory: Memory, text: str, paths: Sequence[str], pinned: Sequence[str]
) -> list[Recalled]:
    """The entries whose symptoms are in a task's text, or whose files it is about; best first."""
    found = entries(memory)[0]
    if not found:
        return []
    indexed: dict[str | None, list[str]] = {}
    for _, line, pointer in _pointers(memory, L2):
        if (target := _target(memory, L2, pointer)) and _FIELD_BREAK.search(line):
            symptom = _FIELD_BREAK.split(line.lstrip("-*| "))[0]
            indexed.setdefault(memory.name_of(target), []).append(symptom)
    task = generalised(text)
    words, matches = _words(task), []
    for name, entry in found.items():
        symptoms = [*entry.values("symptoms"), *entry.values("symptom"), *indexed.get(name, ())]
        symptom = next((each for each in symptoms if _shows(each, task, words)), "")
        files = [each.removeprefix("./").rstrip("/") for each in entry.values("files")]
        path = next((each for each in paths if is_excluded(each, files)), "") if files else ""
        if name in pinned:
            matches.append(Recalled(name, entry.body, phrase("chosen"), 4))
        elif symptom:
            reason = phrase("symptom: {0}", first_line(symptom, 60))
            matches.append(Recalled(name, entry.body, reason, 2 + bool(path)))
        elif path:
            matches.append(Recalled(name, entry.body, phrase("about {0}", path), 1))
    return sorted(matches, key=lambda match: -match.score)


def _words(text: str) -> set[str]:
    """The words of `text`. Chinese has no spaces, so each pair of characters counts as one."""
    return {found[1] or found[0] for found in _WORD.finditer(text)}


def _shows(symptom: str, task: str, words: set[str]) -> bool:
    wording = generalised(symptom).strip("`\"' .")
    wanted = _words(wording)
    if wanted and wanted <= words and wording in task:
        return True
    return len(wanted) >= 3 and len(wanted & words) >= _SHARE_OF_WORDS * len(wanted)


def listed(memory: Memory, name: str, query: str) -> Listed | None:
    """A file's row, if it holds every word of `query`. The title is then the best line."""
    group = {L1: "L1", L2: "L2", GATE_LIST: "gate"}.get(name) or name.split("/")[1]
    wanted, file = query.casefold().split(), memory.root / name
    text = title = ""
    with suppress(KhtuiError):
        text = read_text(file) if wanted else ""
        title = read_document(file).title if name.endswith(".md") else ""
    if not all(word in f"{name}\n{text}".casefold() for word in wanted):
        return None
    lines = text.split("\n")
    hits = [sum(word in line.casefold() for word in wanted) for line in lines]
    best = hits.index(max(hits))
    return Listed(name, group, first_line(lines[best] if hits[best] else title, 200), best + 1)
