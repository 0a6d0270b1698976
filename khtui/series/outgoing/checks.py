"""What a person should look at before sending, by the kernel's rules for submitting patches."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import Cancelled, KhtuiError
from khtui.core.phrases import phrase
from khtui.core.sandbox import Sandbox
from khtui.core.text import decode
from khtui.kernel.git import Git
from khtui.kernel.history import ORIGIN
from khtui.mail.messages import END_OF_MESSAGE, REVIEW_TAG, WIDTH, is_signed_last_by, split_trailers
from khtui.mail.reply_tags import is_carried
from khtui.series import signoffs
from khtui.series.correspondence import Posted, Posting
from khtui.series.incoming.tags import tags_given
from khtui.series.messages import assisted_by, identity
from khtui.series.model import Series
from khtui.series.outgoing.cover import authors
from khtui.series.rewriting import Pick
from khtui.verify.host.base_scripts import checker_folder
from khtui.verify.host.programs import last_words, require, require_sound

_NETDEV_PATCHES = 15
_CHECKPATCH_SECONDS = 300
# khtui checks these itself, and checkpatch runs here without the repository.
_IGNORED = "MISSING_SIGN_OFF,UNKNOWN_COMMIT_ID,BAD_FIXES_TAG"
# It judges only the message of a patch, and verification has judged the real diff.
_STAND_IN_DIFF = b"\n---\ndiff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"


def of_messages(call: Call, series: Series, messages: Sequence[str]) -> Iterator[str]:
    me = identity(call)
    for number, message in enumerate(messages, 1):
        if not is_signed_last_by(message, me):
            yield phrase(
                "Patch {0} lacks your sign-off, which comes last: khtui series signoff", number
            )
        if len(message.partition("\n")[0]) > WIDTH:
            yield phrase(
                "Patch {0}'s subject is over {1} columns: khtui series reword {0}", number, WIDTH
            )
        if "\n\n" not in split_trailers(message)[0]:
            yield phrase("Patch {0} has no description: khtui series reword {0}", number)
        if END_OF_MESSAGE.search(message):
            yield phrase("Patch {0}: git am would cut its message at a --- or diff line.", number)
    for subject in signoffs.unconfirmed(call, series):
        yield phrase(
            "No person has confirmed the sign-off given with `{0}`: khtui series signoff", subject
        )


def of_disclosure(call: Call, picks: Sequence[Pick]) -> Iterator[str]:
    for number, pick in enumerate(picks, 1):
        if not re.search(r"(?im)^assisted-by:", pick.commit.message):
            models = (entry.known.model for entry, _, _ in authors(call, *pick.changes[0]))
            for trailer in assisted_by(call, pick.commit.id, models):
                yield phrase(
                    "A model wrote lines of patch {0}, which lacks `{1}`: khtui series reword {0}",
                    number,
                    trailer,
                )


def by_checkpatch(call: Call, series: Series, patches: Sequence[bytes]) -> list[str]:
    """What the base's checkpatch.pl says of each patch's message."""
    folder = checker_folder(call, call.part(Git).resolve(series.base))
    if not (folder / "scripts" / "checkpatch.pl").exists():
        return []
    try:
        output = _checkpatch(call, folder, patches)
    except Cancelled:
        raise
    except KhtuiError as error:
        return [phrase("checkpatch did not read the messages: {0}", error)]
    found = re.findall(r"(?m)^(\d+)\.patch:\d+: (.*)", output)
    return [
        phrase("Patch {0}: checkpatch {1}", number, said) for number, said in dict.fromkeys(found)
    ]


def _checkpatch(call: Call, folder: Path, patches: Sequence[bytes]) -> str:
    require(call, "perl")
    options = ("--no-tree", "--terse", "--no-summary", "--color=never", f"--ignore={_IGNORED}")
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        scratch, files = Path(name), [f"{n}.patch" for n in range(1, len(patches) + 1)]
        for file, patch in zip(files, patches, strict=True):
            # It takes a backport's upstream line for a badly cited commit.
            message = ORIGIN.sub("", decode(patch.partition(b"\n---\n")[0]))
            (scratch / file).write_bytes(message.encode() + _STAND_IN_DIFF)
        done = call.run(
            ["perl", folder / "scripts" / "checkpatch.pl", *options, *files],
            cwd=scratch,
            sandbox=Sandbox([folder, scratch]),
            timeout=_CHECKPATCH_SECONDS,
        )
    require_sound("checkpatch.pl", done)
    if done.status and ".patch:" not in done.output:
        raise KhtuiError(last_words(done.output))
    return done.output


def of_tags(
    call: Call, series: Series, messages: Sequence[str], now: list[Posted]
) -> Iterator[str]:
    given = list(tags_given(call, series, now))
    for at, message in enumerate(messages):
        lines, number = message.split("\n"), at + 1
        mailed = {tag.text for tag in given if tag.patch == at and not tag.is_sign_off}
        fresh = {tag.text for tag in given if tag.patch == at and not tag.changed}
        for tag in filter(REVIEW_TAG.match, lines):
            if not is_carried(tag, mailed):
                yield phrase("Patch {0}: no imported mail gives its {1}", number, tag)
            elif not is_carried(tag, fresh):
                yield phrase(
                    "Patch {0} changed after its {1}. Drop the tag, or ask again.", number, tag
                )
        for tag in sorted(tag for tag in mailed if not is_carried(tag, lines)):
            advice = phrase(
                "Take it: khtui series tags" if tag in fresh else "The patch changed since."
            )
            yield phrase("Patch {0} does not carry {1}. {2}", number, tag, advice)


def of_series(call: Call, series: Series, posting: Posting) -> Iterator[str]:
    if series.drift:
        yield phrase("{0} has moved on: khtui series rebase", series.upstream)
    if _is_private(call.part(Git), series.base):
        yield phrase(
            "No remote branch or tag holds the base-commit {0}, so others may not have it: "
            "khtui series rebase --onto REF",
            series.base[:12],
        )
    if len(series.patches) > 1 and not posting.blurb:
        yield phrase(
            "The cover letter does not say what the series is for: give --title and --blurb."
        )
    if any(re.match(r"(drivers/)?net/", path) for path in series.files):
        if not posting.tree:
            yield phrase("netdev wants the tree in the subject: --tree net, or --tree net-next.")
        if len(series.patches) > _NETDEV_PATCHES:
            yield phrase(
                "netdev takes at most {0} patches at a time. Split the series.", _NETDEV_PATCHES
            )


def _is_private(git: Git, commit: str) -> bool:
    """Whether no remote branch or tag holds it. With no remote branch, that cannot be told."""
    if not git.line("for-each-ref", "--count=1", "refs/remotes"):
        return False
    return bool(git.line("rev-list", "-1", commit, "--not", "--remotes", "--tags"))
