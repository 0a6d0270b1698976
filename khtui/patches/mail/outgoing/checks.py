"""What a person should look at before sending, by the kernel's rules for submitting patches."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import Cancelled, KhtuiError
from khtui.core.sandbox import Sandbox
from khtui.kernel.git import Git
from khtui.patches.mail import signoffs
from khtui.patches.mail.incoming.tags import is_carried, tags_given
from khtui.patches.mail.messages import WIDTH, identity, split_trailers
from khtui.patches.mail.model import Posted, Posting
from khtui.patches.series import Series
from khtui.verify.host.base_scripts import checker_folder
from khtui.verify.host.programs import last_words, require, require_sound

_REVIEW_TAG = re.compile(r"(?i)(?:reviewed|acked|tested)-by:")
_ENDS_A_MESSAGE = re.compile(r"(?m)^(?:---(?:\s|$)|diff -|Index: )")
_NETDEV_PATCHES = 15
_CHECKPATCH_SECONDS = 300
# khtui checks these itself, and checkpatch runs here without the repository.
_IGNORED = "MISSING_SIGN_OFF,UNKNOWN_COMMIT_ID,BAD_FIXES_TAG"
# It judges only the message of a patch, and verification has judged the real diff.
_STAND_IN_DIFF = b"\n---\ndiff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"


def of_messages(call: Call, series: Series, messages: Sequence[str]) -> Iterator[str]:
    me = identity(call)
    for number, message in enumerate(messages, 1):
        if not signoffs.ends_with(message, me):
            yield f"Patch {number} lacks your sign-off, which comes last: khtui series signoff"
        if len(message.partition("\n")[0]) > WIDTH:
            yield f"Patch {number}'s subject is over {WIDTH} columns: khtui series reword {number}"
        if "\n\n" not in split_trailers(message)[0]:
            yield f"Patch {number} has no description: khtui series reword {number}"
        if _ENDS_A_MESSAGE.search(message):
            yield f"Patch {number}: git am would cut its message at a --- or diff line."
    for subject in signoffs.unconfirmed(call, series):
        yield f"No person has confirmed the sign-off given with `{subject}`: khtui series signoff"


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
        return [f"checkpatch did not read the messages: {error}"]
    found = re.findall(r"(?m)^(\d+)\.patch:\d+: (.*)", output)
    return [f"Patch {number}: checkpatch {said}" for number, said in dict.fromkeys(found)]


def _checkpatch(call: Call, folder: Path, patches: Sequence[bytes]) -> str:
    require(call, "perl")
    options = ("--no-tree", "--terse", "--no-summary", "--color=never", f"--ignore={_IGNORED}")
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        scratch, files = Path(name), [f"{n}.patch" for n in range(1, len(patches) + 1)]
        for file, patch in zip(files, patches, strict=True):
            (scratch / file).write_bytes(patch.partition(b"\n---\n")[0] + _STAND_IN_DIFF)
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
        carried = list(filter(_REVIEW_TAG.match, message.split("\n")))
        mailed = {tag.text for tag in given if tag.patch == at and not tag.is_sign_off}
        fresh = {tag.text for tag in given if tag.patch == at and not tag.changed}
        for tag in carried:
            if not is_carried(tag, "\n".join(mailed)):
                yield f"Patch {at + 1}: no imported mail gives its {tag}"
            elif not is_carried(tag, "\n".join(fresh)):
                yield f"Patch {at + 1} changed after its {tag}. Drop the tag, or ask again."
        for tag in sorted(tag for tag in mailed if not is_carried(tag, message)):
            advice = "Take it: khtui series tags" if tag in fresh else "The patch changed since."
            yield f"Patch {at + 1} does not carry {tag}. {advice}"


def of_series(call: Call, series: Series, posting: Posting) -> Iterator[str]:
    if series.drift:
        yield f"{series.upstream} has moved on: khtui series rebase"
    if _is_private(call.part(Git), series.base):
        yield (
            f"No remote branch or tag holds the base-commit {series.base[:12]}, so others may not "
            "have it: khtui series rebase --onto REF"
        )
    if len(series.patches) > 1 and not posting.blurb:
        yield "The cover letter does not say what the series is for: give --title and --blurb."
    if any(re.match(r"(drivers/)?net/", path) for path in series.files):
        if not posting.tree:
            yield "netdev wants the tree in the subject: --tree net, or --tree net-next."
        if len(series.patches) > _NETDEV_PATCHES:
            yield f"netdev takes at most {_NETDEV_PATCHES} patches at a time. Split the series."


def _is_private(git: Git, commit: str) -> bool:
    """With no remote branch at all, there is nothing to tell it by."""
    if not git.line("for-each-ref", "--count=1", "refs/remotes"):
        return False
    return bool(git.line("rev-list", "-1", commit, "--not", "--remotes", "--tags"))
