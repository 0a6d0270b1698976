"""Reasoning that a server leaves in the answer, between tags such as <think>."""

import re

from khtui.agent.engines.base import OnText
from khtui.agent.engines.quoting import unquoted
from khtui.agent.messages import Channel
from khtui.core.conforming import whole_characters

_CLOSING = {
    **{f"<{name}>": f"</{name}>" for name in ("think", "thinking", "thought", "seed:think")},
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
}
_TAGS = (*_CLOSING, *_CLOSING.values())
_TAG = re.compile("|".join(map(re.escape, _TAGS)))
_FIRST_TAG = re.compile(rf"\s*({_TAG.pattern})")
# A tag that is a word of a sentence is only mentioned.
_SENTENCE_BEFORE = re.compile(r"""(?:[\w,:] |(?<!\S)["'(])\Z""")
_SENTENCE_AFTER = re.compile(r""" [a-z]|[,.;:)"']""")


def parted(text: str, *, reasoned: bool = False) -> tuple[str, str]:
    """The reasoning and the answer. `reasoned` says that reasoning also came by itself."""
    thoughts, start = [], 0
    while (tag := _FIRST_TAG.match(text, start)) and (closing := _CLOSING.get(tag[1])):
        end = text.find(closing, tag.end())
        if end < 0 and _SENTENCE_AFTER.match(text, tag.end()):
            break
        end = len(text) if end < 0 else _unquoted_end(text, closing, end)
        thoughts.append(text[tag.end() : end].strip())
        start = min(end + len(closing), len(text))
    if not thoughts and (tag := _end_of_opened_thought(text, reasoned)):
        thoughts, start = [text[: tag.start()].strip()], tag.end()
    return "\n\n".join(filter(None, thoughts)), text[start:].lstrip() if thoughts else text


def _unquoted_end(text: str, closing: str, first: int) -> int:
    """Reasoning about the tag quotes it."""
    end = first
    while end > 0 and text[end - 1] == "`" == text[end + len(closing) : end + len(closing) + 1]:
        end = text.find(closing, end + 1)
    return first if end < 0 else end


def _end_of_opened_thought(text: str, reasoned: bool) -> re.Match[str] | None:
    """Many chat templates end the prompt with the opening tag, so only the closing one comes."""
    if reasoned:
        first = _FIRST_TAG.match(text)
        return _TAG.search(text) if first and first[1] not in _CLOSING else None
    for tag in _TAG.finditer(unquoted(text) if _TAG.search(text) else ""):
        before = text[max(tag.start() - 3, 0) : tag.start()]
        if tag[0] in _CLOSING:
            return None
        if not (_SENTENCE_BEFORE.search(before) or _SENTENCE_AFTER.match(text, tag.end())):
            return tag
    return None


class LiveText:
    """Shows a reply as it comes, with a leading thought as reasoning. `parted` has the last word.

    It holds back only what the next chunk may complete: a tag, or half a character.
    """

    def __init__(self, on_text: OnText) -> None:
        self._on_text = on_text
        self._held = ""
        self._halves: dict[Channel, str] = {}
        self._closing = ""
        self._answering = False

    def say(self, chunk: str) -> None:
        text, self._held = self._held + chunk, ""
        while text and not self._answering:
            text = self._inside_thought(text) if self._closing else self._before_answer(text)
        self.show("text", text)

    def show(self, channel: Channel, text: str) -> None:
        text = self._halves.pop(channel, "") + text
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self._halves[channel] = text[:-1], text[-1]
        if text:
            self._on_text(channel, whole_characters(text))

    def flush(self) -> None:
        held, self._held = self._held, ""
        self.show("reasoning" if self._closing else "text", held)

    def _before_answer(self, text: str) -> str:
        if tag := _FIRST_TAG.match(text):
            self._closing = _CLOSING.get(tag[1], "")
            return text[tag.end() :]
        text = text.lstrip()
        if any(each.startswith(text) for each in _TAGS):
            self._held = text
            return ""
        self._answering = True
        return text

    def _inside_thought(self, text: str) -> str:
        thought, closed, rest = text.partition(self._closing)
        if closed:
            self._closing = ""
        elif (at := text.rfind(self._closing[0])) >= 0 and self._closing.startswith(text[at:]):
            thought, self._held = text[:at], text[at:]
        self.show("reasoning", thought)
        return rest
