"""Markdown with YAML front matter, as people save it."""

import codecs
import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from khtui.core.errors import KhtuiError, explain
from khtui.core.phrases import phrase, to_json

MAX_BYTES = 2**20
_FRONT = re.compile(r"(\s*)---[ \t]*\n(?:(.*?)^(?:---|\.\.\.)[ \t]*$\n?)?", re.S | re.M)
COMMENT = re.compile(r"<!--.*?-->", re.S)
_HEADING = re.compile(r"^#+[ \t]+(.+)", re.M)


@dataclass(frozen=True)
class Markdown:
    """A text, and the fields of its front matter."""

    body: str
    fields: dict[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        heading = _HEADING.search(COMMENT.sub("", self.body))
        return self.value("title") or (heading[1].strip() if heading else "")

    def value(self, name: str) -> str:
        """A field, on one line."""
        return " ".join(" ".join(self.values(name)).split())

    def values(self, name: str) -> list[str]:
        given = self.fields.get(name)
        items = given if isinstance(given, list) else [given]
        return [each.strip() for each in items if isinstance(each, str) and each.strip()]


def read_text(file: Path) -> str:
    try:
        if not file.is_file():
            raise KhtuiError("There is no file {0}.", file)
        if file.stat().st_size > MAX_BYTES:
            raise KhtuiError("{0} is over the limit of 1 MiB. Split it.", file)
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise KhtuiError("{0}:{1}: not UTF-8. Save it as UTF-8.", file, line) from None
    except OSError as error:
        raise KhtuiError(explain(error)) from None


def read_document(file: Path) -> Markdown:
    return parse(read_text(file), str(file))


@lru_cache(maxsize=16_384)
def parse(text: str, name: str) -> Markdown:
    if not (front := _FRONT.match(text)):
        return Markdown(text)
    import yaml  # slow to import

    opening = front[1].count("\n") + 1
    if front[2] is None:
        raise KhtuiError("{0}:{1}: the front matter has no closing `---`.", name, opening)
    try:
        # The base loader builds only strings, lists and maps, so `no` and `1.10` stay as written.
        fields = yaml.load(front[2], yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        if "block" in (getattr(error, "context", "") or ""):
            mark = getattr(error, "problem_mark", mark)  # a block's context is only its start
        why = getattr(error, "problem", None) or phrase("it is not YAML")
        line = opening + 1 + (min(mark.line, front[2].count("\n") - 1) if mark else 0)
        raise KhtuiError("{0}:{1}: broken front matter: {2}.", name, line, why) from None
    if not isinstance(fields, dict):
        raise KhtuiError("{0}:{1}: front matter must be `name: value` lines.", name, opening + 1)
    return Markdown(text[front.end() :].lstrip("\n"), {k.lower(): v for k, v in fields.items()})


def compose(fields: dict[str, Any], body: str) -> str:
    import yaml

    plain = msgspec.json.decode(to_json(fields))  # yaml refuses a phrase
    front = yaml.safe_dump(plain, allow_unicode=True, sort_keys=False, width=10_000)
    return f"---\n{front}---\n\n{body.strip()}\n"


def with_line(content: bytes, line: str) -> bytes:
    """The file with one more line, which ends as its others do."""
    ending = b"\r\n" if b"\r\n" in content else b"\n"
    is_open = content.removeprefix(codecs.BOM_UTF8) and not content.endswith(b"\n")
    return content + ending * bool(is_open) + line.encode(errors="replace") + ending
