"""Review tags that came by mail, and which of today's patches each is for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.kernel.git import Git
from khtui.mail.messages import with_trailers
from khtui.mail.reply_tags import is_carried
from khtui.series.correspondence import Checklist, Posted
from khtui.series.model import Series
from khtui.series.postings import Postings, as_posted, code_differs, counterpart
from khtui.series.rewriting import picks_of, rewrite


class Tag(NamedTuple):
    text: str
    patch: int
    """Its place in today's series."""
    version: int
    changed: bool

    @property
    def is_sign_off(self) -> bool:
        return self.text.startswith("Signed-off-by:")


def tags_given(call: Call, series: Series, now: Sequence[Posted]) -> Iterator[Tag]:
    """The tags in the replies. One on the cover letter is for each patch of that version."""
    postings = call.part(Postings)
    by_id = {mail.message_id: each for each in postings.of(series) for mail in each.mails}
    for reply in postings.replies(series):
        then = by_id[reply.about.message_id].mails
        for old in [reply.about] if reply.about.commit else then:
            if reply.tags and old.commit and (new := counterpart(old, now, then)):
                changed = code_differs(call.part(Git), old, new)
                yield from (Tag(tag, now.index(new), reply.version, changed) for tag in reply.tags)


def take_tags(call: Call, name: str | None, changed_too: bool, signoffs_too: bool) -> Checklist:
    series, picks = picks_of(call, name)
    now, notes = [as_posted(call.part(Git), pick.commit) for pick in picks], []
    for tag in tags_given(call, series, now):
        pick, number = picks[tag.patch], tag.patch + 1
        message = pick.message or pick.commit.message
        if is_carried(tag.text, message.split("\n")):
            continue
        if tag.is_sign_off and not signoffs_too:
            note = phrase(
                "Not taken: only a person can add patch {0}'s {1}, with: khtui series tags "
                "--signoffs-too",
                number,
                tag.text,
            )
        elif tag.changed and not changed_too:
            note = phrase("Not taken: patch {0} changed after its {1}", number, tag.text)
        else:
            pick.message = with_trailers(message, [tag.text])
            note = phrase("Patch {0} gets {1}", number, tag.text)
        notes.append(note)
    rewrite(call, series, picks, "took review tags")
    return Checklist(series.name, [], notes or [phrase("There is no new tag to take.")])
