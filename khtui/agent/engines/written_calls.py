"""Recognising a tool call that the server did not parse, and passed on as the model's answer.

Such a call is never run: text can hold whatever the model has read.
"""

import re
from collections.abc import Sequence

from khtui.agent.engines.quoting import unquoted

_CALL_WORD = r"(?:tool.?(?:call|use|request|code)|function.?call|python.tag)"
# Each family of models has its own marker, but all are a word for a call in brackets. It is
# followed by the call or by another marker, where a mention of it is followed by prose.
_MARKED = re.compile(
    rf"[<\[][^\s<>\[\]]{{0,20}}{_CALL_WORD}[^\s<>\[\]]{{0,20}}[>\]]"
    r"\s*(?:[{\[]|<[^/]|[\w.:-]{1,80}(?:[({\[]|\s*<[^/]))"
    r"""|<[^\s<>]{0,20}(?:function|invoke)(?:=| name=["'])[\w.-]{1,80}["']?>\s*[<{]"""
    r"|\bto=functions\.\w",
    re.I,
)
_ARGUMENTS = re.compile(r"""["'](?:arguments|args|parameters|params|\w{0,9}input)["']\s*:""")
_STANDING_JSON = re.compile(r"""^[ \t]*(?:\[\s*)?\{\s*["']|\}[\s\]]{0,9}\Z""", re.M)


def holds_call(text: str, tools: Sequence[str]) -> bool:
    """A fence with prose on both sides of it is a quotation, and so is a code span."""
    said = unquoted(text, keep_outer_fences=True).strip()
    if _MARKED.search(said):
        return True
    if not tools:
        return False
    # Without a marker, only the name of a tool on offer tells a call from other JSON or code.
    name = rf"(?:\w{{1,20}}\.)?(?:{'|'.join(map(re.escape, tools))})"
    as_code = rf"""^[ \t]*(?:\[|print\()?{name}(?:\(\s*\w+ ?=|(?:\(|\s*)\{{\s*["'])"""
    as_element = rf"^[ \t]*<{name}>\s*[<{{]"
    as_member = rf"""["'](?:\w{{0,12}}name|tool|function|action)["']\s*:\s*["']{name}["']"""
    return bool(
        re.search(f"{as_code}|{as_element}", said, re.M)
        or (re.search(as_member, said) and _ARGUMENTS.search(said) and _STANDING_JSON.search(said))
    )
