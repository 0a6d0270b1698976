"""A step that replaced files, as clients see it. They import this, so it imports nothing heavy."""

import time

import msgspec

from khtui.core.text import some


class Replacement(msgspec.Struct):
    id: int
    time: float
    why: str
    files: list[str]

    def render(self) -> str:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.time))
        return f"{self.id:>5}  {when}  {self.why}\n       {some(self.files)}"
