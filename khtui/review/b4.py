"""The branches of `b4 review`, and the files in which its screen takes an agent's review."""

import msgspec

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.kernel.commits import read_commit
from khtui.kernel.git import Git
from khtui.kernel.writing import Writer
from khtui.review.model import Review, Tracked
from khtui.review.reply import reply_text

_TRACKING = "--- b4-review-tracking ---"
_REVIEWER = "khtui <khtui@localhost>\n"


class _Headers(msgspec.Struct):
    msgid: str = ""


class _Patch(msgspec.Struct, rename="kebab"):
    header_info: _Headers


class _Series(msgspec.Struct, rename="kebab"):
    change_id: str
    first_patch_commit: str


class _Tracking(msgspec.Struct):
    series: _Series
    patches: list[_Patch]


def tracked(git: Git, given: str, message_id: str) -> Tracked:
    text = given or read_commit(git, "HEAD").message.partition(_TRACKING)[2]
    try:
        about = msgspec.json.decode(text[text.find("{") :], type=_Tracking)
    except msgspec.DecodeError:
        raise KhtuiError(
            "This is no branch of `b4 review`, or its data is not as b4 0.16 writes it."
        ) from None
    tip = git.resolve(f"b4/review/{about.series.change_id}" if given else "HEAD", "commit")
    first = git.resolve(about.series.first_patch_commit, "commit")
    ids = [patch.header_info.msgid.strip("<>") for patch in about.patches]
    return Tracked(f"{first}^..{tip}", ids.index(message_id) + 1 if message_id in ids else 0)


def hand_over(call: Call, review: Review) -> str:
    git, writer = call.part(Git), call.part(Writer)
    folder = call.project.location.common_dir / "b4-review" / git.resolve("HEAD", "commit")
    files = {"identity.txt": _REVIEWER, "series.txt": "\n".join([_summary(review), *review.gaps])}
    for patch in review.patches:
        if text := reply_text(git, msgspec.structs.replace(patch, comments=[]), whole_hunks=True):
            files[f"{patch.number:04}.txt"] = text
    for name, text in files.items():
        writer.write_file(folder / name, text.encode(), "a review for b4")
    return str(folder)


def _summary(review: Review) -> str:
    by = f"builds, guards and {review.model}" if review.model else "builds and guards"
    return f"khtui's review, by {by}: {review.verdict}."
