"""Review tags that came by mail, and which of today's patches each is for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from khtui.core.call import Call
from khtui.kernel.git import Git
from khtui.patches.mail.incoming.trailers import tag_key
from khtui.patches.mail.messages import with_trailers
from khtui.patches.mail.model import Checklist, Posted
from khtui.patches.mail.postings import Postings, as_posted, code_differs, counterpart
from khtui.patches.mail.rewriting import message_of, picks_of, rewrite
from khtui.patches.series import Series


class Tag(NamedTuple):
    text: str
    patch: int
    """Its place in today's series."""
    version: int
    changed: bool

    @property
    def is_sign_off(self) -> bool:
        return self.text.startswith("Signed-off-by:")


def is_carried(tag: str, message: str) -> bool:
    """However the message spells the name."""
    return tag_key(tag) in map(tag_key, message.split("\n"))


def tags_given(call: Call, series: Series, now: Sequence[Posted]) -> Iterator[Tag]:
    """A tag on the cover letter is for each patch of that version."""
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
        pick = picks[tag.patch]
        message = pick.message or message_of(call, pick)
        if is_carried(tag.text, message):
            continue
        if tag.is_sign_off and not signoffs_too:
            notes.append(
                f"Not taken: only a person can add patch {tag.patch + 1}'s {tag.text}, "
                "with: khtui series tags --signoffs-too"
            )
        elif tag.changed and not changed_too:
            notes.append(f"Not taken: patch {tag.patch + 1} changed after its {tag.text}")
        else:
            picks[tag.patch] = replace(pick, message=with_trailers(message, [tag.text]))
            notes.append(f"Patch {tag.patch + 1} gets {tag.text}")
    rewrite(call, series, picks, "took review tags")
    return Checklist(series.name, [], notes or ["There is no new tag to take."])
