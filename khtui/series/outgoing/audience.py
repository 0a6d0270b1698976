"""Who a series goes to."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from khtui.core.call import Call
from khtui.core.errors import Cancelled, KhtuiError
from khtui.core.phrases import phrase
from khtui.kernel.commits import read_commit
from khtui.kernel.git import Git
from khtui.kernel.history import TagCheck
from khtui.mail.messages import named_in_trailers
from khtui.mail.reading import Person, people
from khtui.series.correspondence import Posting
from khtui.series.messages import identity
from khtui.series.model import Series
from khtui.series.outgoing.recipients import recipients
from khtui.series.postings import Postings

_STABLE = "stable@vger.kernel.org"
_MAINTAINS = re.compile(r"(?:^|,)(?:maintainer|supporter|odd fixer)\b")
_IS_A_LIST = re.compile(r"(?:^|,)[a-z ]*list\b")


class Audience(NamedTuple):
    to: list[Person]
    cc: list[Person]
    problems: list[str]


def audience(
    call: Call,
    series: Series,
    posting: Posting,
    messages: Sequence[str],
    fixed: Sequence[TagCheck],
    is_for_stable: bool,
) -> Audience:
    if bad := [each for each in (*posting.to, *posting.cc) if not _is_addresses(each)]:
        raise KhtuiError("{0!r} is not a mail address.", bad[0])
    git, listed, problems = call.part(Git), [], []
    try:
        listed = recipients(call, git.resolve(series.base), git.resolve(series.tip), []).recipients
    except Cancelled:
        raise
    except KhtuiError as error:
        problems.append(
            phrase("No recipients were looked up: {0} Name them with --to and --cc.", error)
        )
    maintainers = [each.address for each in listed if _MAINTAINS.search(each.role)]
    lists = [each.address for each in listed if _IS_A_LIST.search(each.role)]
    to = _by_address(
        [*posting.to, *([_STABLE] if is_for_stable else maintainers)] or lists, problems
    )
    replies = call.part(Postings).replies(series)
    cc = _by_address(
        [
            *posting.cc,
            *(each.address for each in listed if not (is_for_stable and each.address in lists)),
            *(read_commit(git, tag.commit).author for tag in fixed if tag.commit),
            # git send-email would copy each its own patch, but not the cover letter.
            *(who for message in messages for who in named_in_trailers(message)),
            *(reply.sender for reply in replies),
        ],
        problems,
    )
    copied = [who for address, who in cc.items() if address not in to]
    reached = {*to, *cc, identity(call).address.lower()}
    added = _by_address((each for reply in replies for each in reply.others), problems)
    problems += [
        phrase("A reply went to {0} too, and this does not. To copy them: --cc", who)
        for address, who in added.items()
        if address not in reached
    ]
    return Audience(list(to.values()), copied, problems)


def _is_addresses(text: str) -> bool:
    found, unreadable = people(text)
    return bool(found) and not unreadable and "\n" not in text


def _by_address(texts: Iterable[str], problems: list[str]) -> dict[str, Person]:
    found: dict[str, Person] = {}
    for text in dict.fromkeys(texts):
        named, unreadable = people(text)
        found |= {who.address.lower(): who for who in named}
        problems += [
            phrase("Not copied, as it is no mail address: {0}", entry) for entry in unreadable
        ]
    return found
