"""What changed since the version that was sent."""

from collections.abc import Iterator, Sequence

from khtui.core.call import Call
from khtui.kernel.commits import read_commit
from khtui.kernel.git import Git
from khtui.mail.messages import filled, split_trailers
from khtui.mail.reading import person
from khtui.mail.reply_tags import is_carried
from khtui.reports.credit import archive_link
from khtui.series.correspondence import MailReply, Posted, Posting
from khtui.series.incoming.tags import tags_given
from khtui.series.model import Series
from khtui.series.postings import Postings, code_differs, counterpart


def candidates_for_previous(
    earlier: Sequence[Posting], replies: Sequence[MailReply], posting: Posting
) -> list[Posting]:
    """The exports of the last version that may be the one that was sent, the likeliest first.

    A reply settles it. An export of today's commits was more likely a slip, made without `-v`.
    """
    version = max((each.version for each in earlier if each.version < posting.version), default=0)
    exports = [each for each in reversed(earlier) if each.version == version]
    about = {reply.about.message_id for reply in replies}
    answered = [each for each in exports if any(mail.message_id in about for mail in each.mails)]
    return answered[:1] or [each for each in exports if each.tip != posting.tip] or exports


def changes_since(call: Call, series: Series, previous: Posting, now: list[Posted]) -> str:
    lines = [
        *_of_patches(call.part(Git), previous, now),
        *([f"Rebased onto {series.base[:12]}."] if series.base != previous.base else []),
        *_of_comments(call, series, previous.version),
        *_of_tags(call, series, previous.version, now),
    ] or ["No change to the code or the messages."]
    items = [filled(f" - {line}") for line in dict.fromkeys(lines)]
    link = f" - Link to v{previous.version}: {archive_link(previous.mails[0].message_id)}"
    return "\n".join([f"Changes since v{previous.version}:", *items, link])


def _of_patches(git: Git, previous: Posting, now: list[Posted]) -> Iterator[str]:
    def prose(patch: Posted) -> str:
        return split_trailers(read_commit(git, patch.commit).message)[0]

    then = [mail for mail in previous.mails if mail.commit]
    olds = [counterpart(patch, then, now) for patch in now]
    for number, (patch, old) in enumerate(zip(now, olds, strict=True), 1):
        if not old:
            yield f"Patch {number} is new."
            continue
        parts = {"code": code_differs(git, old, patch), "message": prose(patch) != prose(old)}
        if changed := [part for part, differs in parts.items() if differs]:
            yield f"Patch {number}: {' and '.join(changed)} changed."
    yield from (f'Dropped "{old.subject}".' for old in then if old not in olds)
    places = [then.index(old) for old in olds if old]
    if places != sorted(places):
        yield "Reordered the patches."


def _of_comments(call: Call, series: Series, version: int) -> Iterator[str]:
    for reply in call.part(Postings).replies(series):
        sender = person(reply.sender)
        who = (sender.name or sender.address) if sender else reply.sender
        for comment in reply.comments:
            if reply.version == version and comment.state == "done" and comment.answer:
                credit = f"{who}; worded by a model" if comment.by_model else who
                yield f"{comment.answer} ({credit})"


def _of_tags(call: Call, series: Series, version: int, now: list[Posted]) -> Iterator[str]:
    for tag in tags_given(call, series, now):
        if tag.version != version:
            continue
        message = read_commit(call.part(Git), now[tag.patch].commit).message
        kept = is_carried(tag.text, message.split("\n"))
        if tag.changed:
            fate = "kept" if kept else "left out"
            yield f"Patch {tag.patch + 1} changed after its {tag.text}, which is {fate}."
        elif kept:
            yield f"Patch {tag.patch + 1}: took {tag.text}"
