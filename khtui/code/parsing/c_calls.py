"""Whether C text may call a name, found without the cost of laying the text out."""

import re

from khtui.code.parsing.c_lexis import CHARACTER, COMMENT, STRING
from khtui.code.parsing.source import find_word

_OPENING = re.compile(rf"(?:[\s\\]++|(?>{COMMENT}))*+\(".encode())
# Its groups are the last token, and the last run of plain code.
_TOKENS = re.compile(rf"""(([^/"']++)|{COMMENT}|{STRING}?|{CHARACTER}|(?s:.))*""".encode())


def may_call(data: bytes, word: bytes) -> bool:
    """Whether a `(` follows `word` anywhere outside comments and strings."""
    start = 0
    for offset in find_word(data, word):
        if _OPENING.match(data, offset + len(word)):
            tokens = _TOKENS.match(data, start, offset + 1)
            assert tokens
            if tokens.end(2) > offset:
                return True
            start = tokens.start(1)
    return False
