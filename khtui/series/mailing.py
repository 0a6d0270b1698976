"""How far a series has come on its way to a list."""

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.kernel.commits import commits_between
from khtui.kernel.git import Git
from khtui.mail.messages import is_signed_last_by
from khtui.series import signoffs
from khtui.series.messages import identity
from khtui.series.model import Mailing, Series
from khtui.series.postings import Postings


def with_mailing(call: Call, series: Series) -> Series:
    if series.patches:
        postings = call.part(Postings)
        versions = (each.version for each in postings.of(series)[::-1] if each.tip == series.top)
        version = next(versions, None)
        has_replies = any(reply.version == version for reply in postings.replies(series))
        series.mailing = Mailing(_unsigned(call, series), version, has_replies)
    return series


def _unsigned(call: Call, series: Series) -> int:
    try:
        me = identity(call)
    except KhtuiError:  # signing off says how to give git an address
        return len(series.patches)
    doubted = signoffs.unconfirmed(call, series)
    return sum(
        commit.subject in doubted or not is_signed_last_by(commit.message, me)
        for commit in commits_between(call.part(Git), series.start, series.top)
    )
