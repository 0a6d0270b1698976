"""What a mail is, by its subject: a patch, a cover letter or a reply. It is light, for `guard`."""

import re
from functools import lru_cache
from typing import NamedTuple

from khtui.mail.reading import Mail

# Mailers translate `Re:`, so any short word counts before a bracket, where no subsystem stands.
_LEAD = re.compile(
    r"(?i)(?:\s*(?:re|aw|fwd?|回复|答复)\s*[:\uff1a])*"
    r"(?:\s*(?:\w{1,4}\s*[:\uff1a]\s*)*\[(?:[^\[\]]|\[[^\[\]]*\])*\])*\s*"
)
_BRACKETS = re.compile(r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]")
_VERSION = re.compile(r"(?i)(?:\b|_|patch|rfc)v(\d{1,3})\b")
_PLACE = re.compile(r"(?<![\d.])(\d{1,4}) ?/ ?(\d{1,4})\b")
_DIFF = re.compile(r"\n(?:diff --git |--- .*\n\+\+\+ |Binary files .* differ\n)")
_LONGEST = 1000


class Heading(NamedTuple):
    summary: str
    is_reply: bool
    names_a_patch: bool
    version: int | None
    number: int | None
    total: int | None

    @property
    def is_cover(self) -> bool:
        return self.number == 0


@lru_cache(maxsize=4096)
def heading(subject: str) -> Heading:
    summary = _LEAD.sub("", subject[:_LONGEST], count=1)
    lead = subject[:_LONGEST].removesuffix(summary)
    before, *named = re.split(r"(?i)\[[^\[\]]*(?:patch|rfc)", lead, maxsplit=1)
    version, place = _VERSION.search(lead), _PLACE.search(lead)
    return Heading(
        summary,
        is_reply=bool(_BRACKETS.sub("", before).strip()),
        names_a_patch=bool(named),
        version=int(version[1]) if version else None,
        number=int(place[1]) if place else None,
        total=int(place[2]) if place else None,
    )


def has_diff(mail: Mail) -> bool:
    return bool(_DIFF.search(f"\n{mail.body}"))


def is_patch(mail: Mail) -> bool:
    """Whether it posts a patch. A cover letter's diff compares, and a reply's suggests."""
    said = heading(mail.subject)
    return not (said.is_reply or said.is_cover) and has_diff(mail)


def is_posting(mail: Mail) -> bool:
    """Whether it is a patch or a cover letter, and not a reply, which may lack its `Re:`."""
    said = heading(mail.subject)
    if said.is_reply or not (said.names_a_patch or said.total):
        return False
    return not mail.parents or has_diff(mail) or "\nbase-commit: " in mail.body
