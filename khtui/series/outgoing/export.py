"""An export from start to end: its version, its mails, their files and the record of them."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import joined, phrase
from khtui.kernel.git import Git
from khtui.kernel.history import ORIGIN, check_fixes
from khtui.kernel.kbuild_syntax import release_of
from khtui.kernel.writing import Content, Writer
from khtui.ledger.standing import combined, whole_verdict
from khtui.ledger.store import Ledger
from khtui.mail.messages import defused, wrapped
from khtui.mail.reading import one_line, read_mails
from khtui.series.correspondence import Export, Posted, Posting
from khtui.series.model import Series
from khtui.series.outgoing import changelog, checks, cover, formatting
from khtui.series.outgoing.answers import answers, as_told
from khtui.series.outgoing.audience import Audience, audience
from khtui.series.postings import Postings, as_posted
from khtui.series.required import lacking
from khtui.series.rewriting import Pick, picks_of
from khtui.settings.series import TREE_NAME


@dataclass(frozen=True)
class Wishes:
    """What the person asks of an export. What is left empty is as in the last one."""

    folder: Path
    version: int | None
    tree: str | None
    title: str
    blurb: str
    to: Sequence[str]
    cc: Sequence[str]
    rfc: bool
    cover: bool
    found: Sequence[str]
    is_for_stable: bool = False


def export(call: Call, name: str | None, wishes: Wishes) -> Export:
    series, picks = picks_of(call, name)
    if len(picks) > 1 and not wishes.cover:
        raise KhtuiError("A series of several patches needs its cover letter.")
    postings = call.part(Postings)
    earlier, now = postings.of(series), [as_posted(call.part(Git), pick.commit) for pick in picks]
    wishes = _for_stable(call, series, picks, _with_b4s_cover(series, wishes))
    posting = _planned(call, series, earlier, wishes)
    posting.found |= as_told(picks, wishes.found)
    candidates = changelog.candidates_for_previous(earlier, postings.replies(series), posting)
    if previous := next(iter(candidates), None):
        changes = changelog.changes_since(call, series, previous, now)
        posting.changelog = [changes, *previous.changelog]

    messages = [pick.commit.message for pick in picks]
    evidence = [cover.evidence_for(call, pick) for pick in picks]
    empty = [number for number, pick in enumerate(picks, 1) if pick.patch.is_empty]
    verdicts = {
        number: whole_verdict(combined(entries))
        for number, entries in enumerate(evidence, 1)
        if number not in empty
    }
    short = ((number, lacking(call, combined(evidence[number - 1]))) for number in verdicts)
    if refusals := [phrase("Patch {0}: {1}", number, why) for number, why in short if why]:
        raise KhtuiError(joined("\n", [phrase("Nothing was exported."), *refusals]))
    answered = [answers(call, *pair, posting.found) for pair in zip(picks, evidence, strict=True)]
    fixes = [
        (number, tag)
        for number, (pick, message) in enumerate(zip(picks, messages, strict=True), 1)
        for tag in check_fixes(call, message, pick.commit.parents[0])
    ]
    people = audience(
        call, series, posting, messages, [tag for _, tag in fixes], wishes.is_for_stable
    )
    notes = [cover.statement(call, picks, evidence, answered), *posting.changelog]
    mails = _mails(call, series, posting, previous, wishes, people, now, notes)
    problems = [
        *(
            phrase("Patch {0} is not proven: {1}.", n, v)
            for n, v in verdicts.items()
            if v != "pass"
        ),
        *(phrase("Patch {0} is empty: khtui series drop {0}", n) for n in empty),
        *(phrase("Patch {0}: {1}", n, tag.render()) for n, tag in fixes if tag.verdict != "pass"),
        *(
            phrase("Patch {0}: say how its bug was found: --found '{0}:TEXT'", n)
            for n, each in enumerate(answered, 1)
            if each.needs_finder and not wishes.is_for_stable
        ),
        *checks.of_messages(call, series, messages),
        *checks.of_disclosure(call, picks),
        *checks.by_checkpatch(call, series, list(mails.values())[-len(picks) :]),
        *(() if wishes.is_for_stable else checks.of_tags(call, series, messages, now)),
        *checks.of_series(call, series, posting),
        *_doubts_about_version(posting, earlier, candidates, wishes),
        *people.problems,
    ]

    posting.files = _write(call, wishes.folder, mails, posting.version, earlier)
    _record(call, series, posting)
    found = {*verdicts.values(), *(tag.verdict for _, tag in fixes)}
    failed, unsure = found & {"fail", "reject"}, found - {"pass"}
    return Export(
        verdict="fail" if failed else "incomplete" if unsure else "pass",
        version=posting.version,
        files=list(posting.files),
        to=list(map(str, people.to)),
        cc=list(map(str, people.cc)),
        problems=problems,
        command=shlex.join(["git", "send-email", "--no-thread", *posting.files]),
        fetch_replies=f"b4 mbox -o - {shlex.quote(posting.mails[0].message_id)} | "
        + shlex.join(["khtui", "series", "import", "--series", series.name, "-"]),
    )


def _with_b4s_cover(series: Series, wishes: Wishes) -> Wishes:
    if not (own := series.cover):
        return wishes
    tree = next(
        (each for each in own.prefixes if each != "RFC" and re.match(TREE_NAME, each)), None
    )
    return replace(
        wishes,
        title=wishes.title or own.title,
        blurb=wishes.blurb or own.blurb,
        to=wishes.to or own.to,
        cc=wishes.cc or own.cc,
        tree=tree if wishes.tree is None else wishes.tree,
        rfc=wishes.rfc or "RFC" in own.prefixes,
    )


def _for_stable(call: Call, series: Series, picks: Sequence[Pick], wishes: Wishes) -> Wishes:
    """Backports go to the stable list, with their branch in the subject."""
    if not all(map(_is_a_backport, picks)):
        return wishes
    release = release_of(call.part(Git).read_at(series.base, "Makefile"))
    is_named = wishes.tree is not None or any(each.tree for each in call.part(Postings).of(series))
    tree = "{}.{}.y".format(*release) if release and not is_named else wishes.tree
    return replace(wishes, tree=tree, is_for_stable=True)


def _is_a_backport(pick: Pick) -> bool:
    return any("upstream" in line[0].lower() for line in ORIGIN.finditer(pick.commit.message))


def _planned(call: Call, series: Series, earlier: Sequence[Posting], wishes: Wishes) -> Posting:
    """The export to write. A version that has replies was sent, so this is then the next."""
    tree = call.settings.series.tree
    last = earlier[-1] if earlier else Posting(version=1, base="", tip="", tree=tree)
    answered = {reply.version for reply in call.part(Postings).replies(series)}
    least = series.cover.revision if series.cover else 1
    return Posting(
        version=wishes.version or max(least, last.version + (last.version in answered)),
        base=series.start,
        tip=series.top,
        title=one_line(wishes.title) or last.title,
        blurb=wishes.blurb.strip() or last.blurb,
        found=dict(last.found),
        to=list(wishes.to) or last.to,
        cc=list(wishes.cc) or last.cc,
        tree=last.tree if wishes.tree is None else wishes.tree,
    )


def _doubts_about_version(
    posting: Posting, earlier: Sequence[Posting], candidates: Sequence[Posting], wishes: Wishes
) -> Iterator[str]:
    version = posting.version
    if earlier and earlier[-1].version == version and not wishes.version:
        yield phrase("v{0} was written again. If it was sent, use -v {1}.", version, version + 1)
    if len({each.tip for each in candidates}) > 1:
        yield phrase(
            "v{0} was exported in several forms, and the changelog is against {1}. If another "
            "was sent, import a reply to it and export again.",
            candidates[0].version,
            candidates[0].tip[:12],
        )


def _mails(
    call: Call,
    series: Series,
    posting: Posting,
    previous: Posting | None,
    wishes: Wishes,
    people: Audience,
    patches: list[Posted],
    notes: list[str],
) -> dict[str, bytes]:
    """The mails by their file names. They become `posting.mails`, each with its Message-ID."""
    options = [
        *(["--cover-letter", "--numbered"] if wishes.cover else ["--no-numbered"]),
        *formatting.version_options(posting, previous, wishes.rfc),
        *formatting.address_options("to", people.to),
        *formatting.address_options("cc", people.cc),
    ]
    mails = formatting.format_patch(call, posting.base, posting.tip, *options, base=series.base)
    first, title = next(iter(mails)), posting.title or patches[0].subject
    text = "\n\n".join(filter(None, [wrapped(posting.blurb), *map(defused, notes)]))
    mails[first] = formatting.with_notes(mails[first], text, title if wishes.cover else None)
    posting.mails = [Posted("", title, ""), *patches] if wishes.cover else patches
    for posted, content in zip(posting.mails, mails.values(), strict=True):
        posted.message_id = read_mails(content)[0].id
    return mails


def _write(
    call: Call, folder: Path, mails: dict[str, bytes], version: int, earlier: Sequence[Posting]
) -> dict[str, str]:
    """Write the mails, and remove a past export's, which a glob would find, unless edited."""
    # They are known by name and content, since the folder may have moved with the repository.
    ours = {(Path(path).name, digest) for each in earlier for path, digest in each.files.items()}
    stale = {Path(path) for each in earlier if each.version == version for path in each.files}
    doomed = {folder / name for name in mails}
    doomed |= {folder / p.name for p in stale if p.parent == folder or not p.parent.exists()}
    for path in doomed:
        digest = _digest(path.read_bytes()) if path.is_file() else ""
        if os.path.lexists(path) and (path.name, digest) not in ours:
            raise KhtuiError("{0} was edited, or is not khtui's. Move it, or use another -o.", path)
    files: dict[str, Content | None] = dict.fromkeys(map(str, doomed))
    files |= {str(folder / n): Content(partial(bytes, mail), 0o644) for n, mail in mails.items()}
    call.part(Writer).write(files, "series export")
    return {str(folder / name): _digest(content) for name, content in mails.items()}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _record(call: Call, series: Series, posting: Posting) -> None:
    # A ref keeps the exported commits from `git gc`, for the next version's range-diff.
    keeper = f"refs/khtui/exported/{posting.tip}"
    call.part(Git).run("update-ref", keeper, posting.tip, private=False)
    with call.part(Ledger).step() as (_, append):
        call.part(Postings).add(series, posting)
        title = f"{series.name} v{posting.version}"
        facts = {"tip": posting.tip, "files": ", ".join(posting.files)}
        append("series", title, "exported", series=series.name, facts=facts)
