"""A step that replaced files, as clients see it. They import this, so it imports nothing heavy."""

import time

import msgspec

from khtui.core.phrases import phrase
from khtui.core.text import some


class Replacement(msgspec.Struct):
    id: int
    time: float
    why: str
    files: list[str]

    def render(self) -> str:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.time))
        return phrase("{0:>5}  {1}  {2}\n       {3}", self.id, when, self.why, some(self.files))
