"""The text that every match of a Perl-compatible pattern must hold.

Whatever is not surely understood needs nothing, which costs only time: every file is then read.
"""

import os
import re
from typing import NamedTuple


class AnyOf(NamedTuple):
    ways: "list[Needs]"


Needs = list[bytes | AnyOf]
"""All of these, in either letter case."""

_LONGEST = 2000
_DEEPEST = 20
_TOKEN = re.compile(
    rb"""(?:
        (?P<or> \| )
      | (?P<open> \( (?: (?![?*]) | \?[ims]*-?[ims]*: | \?> | \?P?<\w+> ) )
      | (?P<look> \(\?<?[=!] )
      | (?P<close> \) )
      | (?P<other>
            [.^$\r] | \\[dDwWsShHbBAzZnrRK] | \(\?[ims]*-?[ims]*\)
          | \[ (?![:.=]) \^?+ \]?+ (?: \[:\^?[a-z]+:\] | \\[^QEc] | \[(?![:.=]) | [^][\\] )*+ \]
        )
      | (?P<tab> \\t )
      | \\ (?P<escaped> [^A-Za-z0-9\r] )
      | (?P<plain> [^\\[(*+?{] | \{(?![\s\d,]*\}) )
    )
    (?: (?P<times> [*+?] | \{(?P<least>\d{1,5})(?:,\d*)?\} ) [?+]? )?""",
    re.VERBOSE,
)


class _NotUnderstood(Exception):
    pass


def needs_of(pattern: str) -> Needs:
    if len(pattern) > _LONGEST or "\n" in pattern:  # git takes each line for a pattern
        return []
    try:
        written = os.fsencode(pattern)
        needs, closing = _group(written, 0, 0)
    except (_NotUnderstood, UnicodeError):
        return []
    return [] if closing else needs


def _group(pattern: bytes, at: int, depth: int) -> tuple[Needs, re.Match[bytes] | None]:
    """Read from `at` to the group's `)`, and return that token too."""
    ways: list[Needs] = [[]]
    run, closing = b"", None
    while at < len(pattern) and not closing:
        if not (token := _TOKEN.match(pattern, at)) or depth > _DEEPEST:
            raise _NotUnderstood
        at = token.end()
        letter = token["plain"] or token["escaped"] or (b"\t" if token["tab"] else b"")
        run += letter * _is_required(token)
        if letter and not token["times"]:
            continue
        ways[-1].append(run)
        run = b""
        if token["or"]:
            ways.append([])
        elif token["close"]:
            closing = token
        elif token["open"] or token["look"]:
            inner, end = _group(pattern, at, depth + 1)
            if not end:
                raise _NotUnderstood
            at = end.end()
            ways[-1] += inner if token["open"] and _is_required(end) else []
    ways[-1].append(run)
    ways = [list(filter(None, way)) for way in ways]
    return ways[0] if len(ways) == 1 else [AnyOf(ways)], closing


def _is_required(token: re.Match[bytes]) -> bool:
    return token["times"] in (None, b"+") or int(token["least"] or 0) > 0
