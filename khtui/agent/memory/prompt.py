"""What memory and skills add to the system prompt."""

from khtui.context.recall import screen_prose, standing_texts
from khtui.core.call import Call
from khtui.core.text import first_line
from khtui.memory.folder import Memory
from khtui.memory.skills import discover

_USING_MEMORY = (
    "# Memory\n\n"
    "`memory_read` follows a pointer or searches the project's memory. With `memory_write`, keep "
    "work in progress in current/ and observations in notes/. Anything else there becomes a "
    "rule, so the developer sees the diff and your reason first.\n"
)
_LONGEST_SKILL_LIST = 16_000


def memory_prompt(call: Call) -> list[str]:
    memory = Memory(call)
    skills = [skill for skill in discover(memory)[0].values() if skill.for_model]
    width = max(40, _LONGEST_SKILL_LIST // max(1, len(skills)))
    listing = "\n".join(f"- {each.name}: {first_line(each.description, width)}" for each in skills)
    return [
        f"# Skills\n\nWhen one fits, load it with `skill`.\n{screen_prose(call, listing)}\n",
        *[_USING_MEMORY] * memory.exists,
        *(text for _, text in standing_texts(call)),
    ]
