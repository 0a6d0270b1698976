"""Memory as a model may be given it: always L1 and L2, and from L3 what matches the task."""

from collections.abc import Iterator, Sequence

from khtui.context import reader
from khtui.context.exclusions import without_excluded_lines
from khtui.context.manifest import Item, Remark, Selection
from khtui.context.tokens import estimate_tokens
from khtui.core.call import Call
from khtui.core.exclusions import without_key_files
from khtui.core.phrases import phrase
from khtui.memory import tiers
from khtui.memory.folder import L1, Memory, real
from khtui.privacy.marks import CUT

SOURCE_PREFIX = "memory:"
_MOST_ENTRIES = 4
_SHARE_OF_BUDGET = 3
_HEADINGS = {
    "L1": "# The project's memory: principles",
    "L2": "# The project's memory: index of symptom, rule and pointer",
}


def screen_prose(call: Call, text: str) -> str:
    """Prose as the reader screens it, and also without any line that mentions an excluded file."""
    return without_excluded_lines(reader.screen(call, text), without_key_files(call.excluded))


def hidden(memory: Memory, name: str) -> bool:
    """Whether a file of memory is excluded, as it can be when the folder lies in the tree."""
    call, file = memory.call, real(memory.root / name)
    inside = file.is_relative_to(call.project.root)
    return call.hides(str(file.relative_to(call.project.root)) if inside else str(file))


def standing_texts(call: Call) -> list[tuple[tiers.Tier, str]]:
    """L1 and L2, each with its part of the prompt. The tree's own guide is not sent twice."""
    memory = Memory(call)
    is_guide = memory.root == call.project.root
    return [
        (tier, f"{_HEADINGS[tier.level]}\n\n{screen_prose(call, tier.text)}\n")
        for tier in tiers.standing(memory)
        if tier.text and not hidden(memory, tier.name) and not (is_guide and tier.name == L1)
    ]


def standing_items(call: Call, system: str) -> list[Item]:
    """The preview's rows for L1 and L2. `system` is the session's prompt, once it has one."""
    return [
        Item(
            SOURCE_PREFIX + tier.name,
            phrase("{0}, in the prompt", tier.level)
            if not system or text in system
            else phrase("{0}, changed: the next session gets this", tier.level),
            estimate_tokens(text),
        )
        for tier, text in standing_texts(call)
    ]


def recalled(call: Call, text: str, paths: Sequence[str], selection: Selection) -> Iterator[Remark]:
    """The L3 entries to send, cut so that together they leave room for code."""
    memory = Memory(call)
    pins = (each for each in selection.pinned if each.startswith(SOURCE_PREFIX))
    chosen = [each.removeprefix(SOURCE_PREFIX) for each in pins]
    matches = [m for m in tiers.matching(memory, text, paths, chosen) if not hidden(memory, m.name)]
    matches = matches[: _MOST_ENTRIES + len(chosen)]
    for match in matches:
        body, room = (
            screen_prose(call, match.text),
            selection.budget // _SHARE_OF_BUDGET // len(matches),
        )
        if (tokens := estimate_tokens(body)) > room:
            body = f"{body[: len(body) * room // tokens]}\n{CUT} memory_read shows all of it."
        yield Remark(SOURCE_PREFIX + match.name, "memory", body, match.reason, match.name in chosen)
