"""Reasoning that a server leaves in the answer, between tags such as <think>."""

import re
import unicodedata

from khtui.engines.base import OnText
from khtui.engines.conforming import whole_characters
from khtui.engines.messages import Channel
from khtui.engines.quoting import FULL_STOPS, QUOTED_LINE, unquoted

_CLOSING = {
    **{f"<{name}>": f"</{name}>" for name in ("think", "thinking", "thought", "seed:think")},
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
}
_TAGS = (*_CLOSING, *_CLOSING.values())
_TAG = re.compile("|".join(map(re.escape, _TAGS)))
_FIRST_TAG = re.compile(rf"\s*({_TAG.pattern})")
_CLOSERS = "\"')]}*`”\u2019\uff09」"
_GOING_ON = ("COMMA", "COLON", "RIGHT PARENTHESIS")
"""The ends of Unicode's names for such marks, in any script."""
_NEAR = 8
"""How many characters on each side of a tag tell where it stands."""


def parted(text: str, *, reasoned: bool = False) -> tuple[str, str]:
    """The reasoning and the answer. `reasoned` says that reasoning also came by itself."""
    thoughts, start = [], 0
    while (tag := _FIRST_TAG.match(text, start)) and (closing := _CLOSING.get(tag[1])):
        end = text.find(closing, tag.end())
        if end < 0 and not _begins(text[tag.end() : tag.end() + _NEAR]):
            break
        end = len(text) if end < 0 else _unquoted_end(text, closing, end)
        thoughts.append(text[tag.end() : end].strip())
        start = min(end + len(closing), len(text))
    if not thoughts and (tag := _end_of_opened_thought(text, reasoned)):
        thoughts, start = [text[: tag.start()].strip()], tag.end()
    return "\n\n".join(filter(None, thoughts)), text[start:].lstrip() if thoughts else text


def _unquoted_end(text: str, closing: str, first: int) -> int:
    """Where the closing tag is, passing over those that the reasoning quotes."""
    end = first
    while end > 0 and text[end - 1] == "`" == text[end + len(closing) : end + len(closing) + 1]:
        end = text.find(closing, end + 1)
    return first if end < 0 else end


def _end_of_opened_thought(text: str, reasoned: bool) -> re.Match[str] | None:
    """The closing tag of a thought that the chat template opened in the prompt."""
    if not _TAG.search(text):
        return None
    said, start = unquoted(text), 0
    first = len(text) - len(text.lstrip())
    for line in said.split("\n"):
        for tag in _TAG.finditer(said, start, start + len(line)):
            at = tag.start()
            if tag[0] in _CLOSING or (reasoned and at != first):
                return None
            before = "" if at == first else text[max(at - _NEAR, start) : at]
            quoted = at != first and QUOTED_LINE.match(line)
            if not quoted and _ends_thought(before, text[tag.end() : tag.end() + _NEAR]):
                return tag
        start += len(line) + 1
    return None


def _ends_thought(before: str, after: str) -> bool:
    """Whether a tag stands where templates put it. `before` goes back no further than its line."""
    ends_line = not after.partition("\n")[0].strip()
    if not before:
        return ends_line or _begins(after)
    if before[-1] in _CLOSERS and after.startswith(before[-1]):
        return False  # in quotes, or emphasised
    words = before.removesuffix(" ").rstrip(_CLOSERS)
    if words.endswith(tuple(FULL_STOPS)):
        return _begins(after if before[-1] == " " else after.lstrip(" "))
    # With no full stop, the tag must touch a last word, in a script that parts words by spaces.
    last = words[-1:]
    closed = words != before and not last.isspace()
    touches = before[-1] != " " and (closed or last.isdigit() or last.lower() != last.upper())
    return touches and (ends_line or after[0].isupper() or after[0] in "[{")


def _begins(after: str) -> bool:
    """Whether what follows a tag can begin a text, where a sentence about the tag would go on."""
    if after.startswith(" "):
        return not after[1:2].islower()
    return not after or not (
        after[0] in FULL_STOPS or unicodedata.name(after[0], "").endswith(_GOING_ON)
    )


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
