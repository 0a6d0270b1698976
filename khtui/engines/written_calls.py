"""Recognising a tool call that the server did not parse, and passed on as the model's answer.

Such a call is never run: text can hold whatever the model has read.
"""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum

from khtui.engines.quoting import FULL_STOPS, QUOTED_LINE, fenced, unquoted


class Written(IntEnum):
    NOTHING = 0
    PERHAPS = 1
    """A call to a tool on offer, placed as a quotation would be. Only the model can tell."""
    CALL = 2


_CALL_WORD = r"(?:tool.?(?:call|use|request|code)|function.?call|python.tag)"
_ANY_NAME = r"[\w.:-]{1,80}"
_OBJECT = r"""\{\s*["']"""
_NAMED_ARGUMENTS = rf"\(\s*(?:\w+ ?=|{_OBJECT})"
# Each family of models has its own marker, but all are a word for a call in brackets. The call
# or another marker follows it. Where brackets hold the arguments, a match ends before them.
_MARKED = (
    rf"(?:<[^\s<>/]{{0,20}}{_CALL_WORD}[^\s<>]{{0,20}}>|\[{_CALL_WORD}s?\])\s*"
    rf"(?:(?=(?:\[\s*)?{_OBJECT})|<[^/\s]"
    rf"|\[?{_ANY_NAME}(?:(?={_NAMED_ARGUMENTS}|\(\)|\{{|\[\w+\]\S)|\s*(?={_OBJECT})|\s*<\S))"
    rf"""|<[^\s<>]{{0,20}}(?:function|invoke)(?:=| name=["']){_ANY_NAME}["']?>\s*(?:<|(?=\{{))"""
    rf"|(?<![\w<|>])[\w<|>]{{0,80}} ?to=functions\.{_ANY_NAME}[^\n{{]{{0,60}}\s*(?=\{{)"
)
_ARGUMENTS = re.compile(r"""["'](?:arguments|args|parameters|params|\w{0,9}input)["']\s*:""")
_STANDING_JSON = re.compile(rf"^ {{0,3}}{_OBJECT}", re.M)
_TAG = re.compile(r"<[^\s<>]+>")
_STRING_OR_BRACKET = re.compile(r""""(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|([(\[{])|([)\]}])""")
_WORD_BUT_NO_CALL = re.compile(r"[^\w{]*(?![a-z][\w.:-]*[({\[])\w")
_WORDS_AFTER_TAGS = re.compile(r"(?:</[^\s<>]+>[^\w<]*|<[^\s<>]+> +)\w[^<{]*\Z")
_NAME_WITHIN = 200


def written_call(text: str, tools: Sequence[str]) -> Written:
    """Whether the text holds a call: a name with arguments, unquoted and alone on its line."""
    forms = _Forms(tools)
    said = unquoted(text, keep_outer_fences=True).strip()
    found = max((written for written, _ in forms.calls_in(said)), default=Written.NOTHING)
    if found or not tools:
        return found
    quoted = (offered for body in fenced(text) for _, offered in forms.calls_in(body.strip()))
    return Written.PERHAPS if any(quoted) else Written.NOTHING


class _Forms:
    """The ways to write a call. Without a marker, only a tool's name tells one from other code."""

    def __init__(self, tools: Sequence[str]) -> None:
        name = rf"(?:\w{{1,20}}\.)?(?:{'|'.join(map(re.escape, tools)) or '(?!)'})"
        as_code = rf"(?:\[|print\()?{name}(?:(?={_NAMED_ARGUMENTS})|\s*(?={_OBJECT}))"
        as_element = rf"<{name}>\s*(?:<|(?=\{{))"
        as_action = rf"\**Action\W{{1,9}}{name}\W{{1,9}}Action Input[*:\s]+"
        self._start = re.compile(
            rf"(?P<marked>(?i:{_MARKED}))|^ {{0,3}}(?:{as_code}|{as_element}|{as_action})"
            rf"|(?P<json>(?:\[\s*)?{_OBJECT})",
            re.M,
        )
        self._name = re.compile(rf"\b{name}\b")
        self._member = re.compile(
            rf"""["'](?:\w{{0,12}}name|tool|function|action)["']\s*:\s*["']{name}["']"""
        )

    def calls_in(self, text: str) -> Iterator[tuple[Written, bool]]:
        """Each call, and whether its tool is on offer. A line is judged once, by its first."""
        end = json_end = 0
        while start := self._start.search(text, end):
            at = start.start()
            lead = text[text.rfind("\n", 0, at) + 1 : at]
            end = _line_end(text, start.end())
            if QUOTED_LINE.match(lead):
                continue
            lead = _TAG.sub("", lead).lstrip()
            if start["json"]:
                alone = not _prose_follows(text[at:end])
                if lead:
                    payload = text[at:end]
                elif at >= json_end:
                    following = _STANDING_JSON.search(text, end)
                    json_end = following.start() if following else len(text)
                    payload = text[at:json_end]
                else:
                    continue
                if alone and self._member.search(payload) and _ARGUMENTS.search(payload):
                    yield Written.PERHAPS if lead else Written.CALL, True
                continue
            alone = not _prose_follows(text[start.end() : end])
            offered = bool(self._name.search(text, at, start.end() + _NAME_WITHIN))
            # Several templates put their marker straight after the last sentence.
            stands = not lead or lead.rstrip()[-1] in FULL_STOPS or lead[-1] in ":\uff1a"
            if alone and stands:
                yield Written.CALL, offered
            elif start["marked"] and offered:
                yield Written.PERHAPS, True


def _line_end(text: str, at: int) -> int:
    return end if (end := text.find("\n", at)) >= 0 else len(text)


def _prose_follows(arguments: str) -> bool:
    """Whether words follow the arguments, which run to the end of their first line."""
    if not arguments.startswith(("(", "[", "{")):
        return bool(_WORDS_AFTER_TAGS.search(f"<{arguments}"))
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(arguments):
        depth += bool(token[1]) - bool(token[2])
        if not depth:
            return bool(_WORD_BUT_NO_CALL.match(_TAG.sub("", arguments[token.end() :])))
    return False
