"""A review as plain text for a mailing list: trimmed quotations, with the remarks below them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from khtui.core.call import Call
from khtui.core.text import decode, printable
from khtui.kernel.git import Git
from khtui.mail.messages import defused, filled, wrapped
from khtui.review.model import Envelope, Review, ReviewedPatch, ReviewFinding
from khtui.review.placing import Row, placed
from khtui.series.incoming.drafts import reply_mail, write_draft
from khtui.series.messages import identity

_QUOTED_ABOVE = 8
_TRIMMED = "[ ... ]"


def write_replies(call: Call, review: Review, folder: Path) -> list[str]:
    """One mail for each patch of which there is something to say."""
    written = []
    for patch in review.patches:
        if text := reply_text(call.part(Git), patch):
            to = patch.mail or Envelope(patch.subject, patch.author)
            text = f"{to.sender} wrote:\n{text}" if to.sender else text
            headers = to.subject, to.sender, to.others, to.message_id, to.parents
            mail = reply_mail(identity(call), *headers, text)
            written.append(
                write_draft(call, folder, f"v{review.version}-{patch.number:04}-reply", mail)
            )
    return written


def reply_text(git: Git, patch: ReviewedPatch, *, whole_hunks: bool = False) -> str:
    new = [each for each in patch.findings if each.origin == "new"]
    old = [each for each in patch.findings if each.origin != "new"]
    if not (patch.findings or patch.comments or patch.tag):
        return ""
    diff = decode(git.diff(patch.base, patch.tree))
    rows, elsewhere = placed(patch.message, diff, [*new, *patch.comments])
    apart = [_apart(each) for each in elsewhere]
    apart += ["Not from this patch, but seen beside it:", *map(_apart, old)] * bool(old)
    apart += [
        f"The KUnit test for {each.place or 'that'}:\n\n{_indented(each.trial)}"
        for each in patch.findings
        if each.shown
    ]
    quoted = "\n".join(_quoted(rows, whole_hunks)).strip("\n") or f"> {patch.subject}"
    # b4 reads what stands above the diff as its note on the patch.
    parts = [*apart, quoted] if whole_hunks else [quoted, *apart, patch.tag]
    return printable("\n\n".join(filter(None, parts))) + "\n"


def _quoted(rows: Sequence[Row], whole_hunks: bool) -> Iterator[str]:
    wanted: set[int] = set()
    starts: dict[str, int] = {}
    for at, row in enumerate(rows):
        starts[row.kind] = at
        if row.notes and row.kind == "line":
            first = starts["hunk"] if whole_hunks else max(starts["hunk"], at - _QUOTED_ABOVE + 1)
            wanted |= {starts["file"], starts["hunk"], *range(first, at + 1)}
        elif row.notes:
            above = (n for n in range(at, -1, -1) if not rows[n].text.strip())
            wanted |= {at, *range(next(above, -1) + 1, at)} if row.kind == "message" else {at}
    last = None
    for at in sorted(wanted):
        if last is not None and at > last + 1 and rows[last].kind != "file":
            yield from (_TRIMMED, "") if rows[last].notes else ("", _TRIMMED, "")
        yield f"> {rows[at].text}".rstrip()
        for note in rows[at].notes:
            yield from ("", _said(note))
        yield from [""] * bool(rows[at].notes)
        last = at


def _apart(note: ReviewFinding) -> str:
    where = f"In {note.function}(), " if note.function else "At "
    code = f"\n\n{_indented(note.code)}" * bool(note.code)
    return f"{where}{note.place}:{code}\n\n{_said(note)}" if note.path else _said(note)


def _said(note: ReviewFinding) -> str:
    if note.source == "person":
        return defused(wrapped(note.message))
    text = f"{note.topic} says: {note.message}" if note.source == "tool" else note.message
    if note.mended_by:
        text += f" (Patch {note.mended_by} mends this, but each patch has to stand by itself.)"
    elif note.gone_later:
        text += " (A later patch changes this line.)"
    if note.source == "model":
        text += f" (Found by an LLM. {note.shown or 'Not confirmed by running.'})"
    return _inert(filled(text))


def _indented(code: str) -> str:
    return _inert("\n".join(f"    {line}".rstrip() for line in code.strip().split("\n")))


def _inert(text: str) -> str:
    """Words that are not the person's, with no line that a robot takes for a tag or a command."""
    text = re.sub(r"(?m)^(\s*[\w-]+):(?=[ \t]+\S)", r"\1 :", defused(text))
    return re.sub(r"(?m)^(?=[>#]|From |---|diff -|Index: )", " ", text)
