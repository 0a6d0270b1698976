"""The patches that a saved mail or an mbox offers for applying."""

from collections.abc import Iterator
from typing import NamedTuple

from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.kernel.commits import require_few
from khtui.kernel.diffs import NotAPatch
from khtui.mail.patches import diff_of, passed_over, patch_mails
from khtui.mail.reading import Mail, read_mails
from khtui.mail.versions import Version, series_in

_UNDECODED = "\ufffd"


class Offered(NamedTuple):
    series: list[Version]
    """Each in its last version."""
    patches: list[Mail]
    notes: list[str]
    """On each diff that is not among them."""


def offered_in(data: bytes) -> Offered:
    mails = read_mails(data)
    with_diffs = patch_mails(mails)
    every = series_in(mails) or [Version(1, None, with_diffs)]
    chosen = [mail for series in every for mail in series.patches]
    require_few(len(chosen))
    for mail in chosen:
        if _UNDECODED in diff_of(mail) and _UNDECODED.encode() not in data:
            raise NotAPatch(
                "The diff in `{0}` is not UTF-8. Commit it with `git am`, and name the commit.",
                mail.subject[:80],
            )
    earlier = (mail for series in every for mail in series.earlier)
    return Offered(every, chosen, passed_over(mails, [*chosen, *earlier]))


def lacking(series: Version) -> Iterator[str]:
    for mail in series.unreplaced:
        yield phrase("Left out, and not replaced: `{0}`.", mail.subject[:80])
    if missing := some(map(str, series.missing)):
        yield phrase("The input lacks these patches of its series: {0}.", missing)
