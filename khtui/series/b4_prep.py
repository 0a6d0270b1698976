"""A branch that `b4 prep` made, and its cover letter."""

import re
from contextlib import suppress

import msgspec

from khtui.kernel.commits import Commit, latest_commits
from khtui.kernel.git import Git
from khtui.series.model import Cover

TRACKING = "--- b4-submit-tracking ---"
_RECIPIENT = re.compile(r"(?im)^(to|cc): *(.*@.*)\n?")


class _Series(msgspec.Struct, rename="kebab"):
    revision: int = 1
    prefixes: list[str] = []
    base_branch: str = ""


class _Tracking(msgspec.Struct):
    series: _Series = msgspec.field(default_factory=_Series)


def cover_of(git: Git, branch: str, searched: int) -> Cover | None:
    """The branch's cover letter, wherever b4 keeps it; None if b4 does not know the branch."""

    def setting(name: str) -> str:
        return git.answer("config", f"branch.{branch}.{name}")

    if not (strategy := setting("b4-prep-cover-strategy")):
        return None
    if strategy == "branch-description":
        return _read(setting("description"), setting("b4-tracking"))
    commit = next(filter(is_cover, latest_commits(git, f"refs/heads/{branch}", searched)), None)
    if not (commit and commit.parents):
        return None
    cover = _read(*commit.message.split(TRACKING, 1))
    cover.commit, cover.parent = commit.id, commit.parents[0]
    cover.place = "last" if strategy == "tip-commit" else "first"
    return cover


def is_cover(commit: Commit) -> bool:
    return f"\n{TRACKING}\n" in commit.message


def _read(text: str, tracking: str) -> Cover:
    about = _Series()
    with suppress(msgspec.DecodeError):  # the words are still of use
        about = msgspec.json.decode(tracking[tracking.find("{") :], type=_Tracking).series
    text = re.sub(r"(?m)^>(?=#)", "", re.sub(r"(?m)^#.*\n?", "", text))
    named = [(kind.lower(), who) for kind, who in _RECIPIENT.findall(text)]
    title, _, rest = _RECIPIENT.sub("", text).strip().partition("\n")
    # b4 marks what is still to be written.
    kept = [each for each in re.split(r"\n\s*\n", rest) if each.strip() and "EDITME" not in each]
    return Cover(
        title="" if "EDITME" in title else title,
        blurb="\n\n".join(
            each for each in kept if not re.fullmatch(r"\s*Signed-off-by:.*\s*", each)
        ),
        to=[who for kind, who in named if kind == "to"],
        cc=[who for kind, who in named if kind == "cc"],
        revision=about.revision,
        prefixes=about.prefixes,
        base_branch=about.base_branch,
    )
