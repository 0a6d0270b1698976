"""Operations on a review that has been made: reading it, adding to it, and replying."""

from pathlib import Path
from typing import Annotated, Literal

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import CLIENTS, NOT_BLANK, OPERATORS, PEOPLE, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.core.text import decode
from khtui.kernel.git import Git
from khtui.review import b4
from khtui.review.checks import locate
from khtui.review.model import Review, ReviewFinding, ReviewRow, Tracked
from khtui.review.reply import write_replies
from khtui.review.store import Reviews
from khtui.series.messages import identity

ReviewId = Annotated[int, doc("By default the one used last.", ge=1, le=2**62)] | None
PatchNumber = Annotated[int, doc("The patch's place, from 1.")]


@operation(Effect.READS, CLIENTS)
def review_list(call: Call, limit: Annotated[int, doc("How many.", ge=1)] = 50) -> list[ReviewRow]:
    """List the reviews, the one used last first."""
    return call.part(Reviews).rows(limit)


@operation(Effect.READS, CLIENTS)
def review_get(call: Call, review: ReviewId = None) -> Review:
    """Read a review."""
    return call.part(Reviews).get(review)


@operation(Effect.READS, CLIENTS)
def review_diff(call: Call, patch: PatchNumber, review: ReviewId = None) -> str:
    """Read a reviewed patch's diff, as it was applied."""
    found = call.part(Reviews).get(review).patch(patch)
    return decode(call.part(Git).diff(found.base, found.tree))


@operation(Effect.READS, OPERATORS)
def review_file(
    call: Call, patch: PatchNumber, path: str, before: bool = False, review: ReviewId = None
) -> str:
    """Read a file as a reviewed patch leaves it, or as it found it."""
    found = call.part(Reviews).get(review).patch(patch)
    if (content := call.part(Git).read_at(found.base if before else found.tree, path)) is None:
        raise KhtuiError("There is no file {0} at patch {1}.", path, patch)
    return decode(content)


@operation(Effect.WRITES, OPERATORS)
def review_comment(
    call: Call,
    patch: PatchNumber,
    text: Annotated[str, doc("For the author.", pattern=NOT_BLANK, max_length=20_000)],
    path: Annotated[str, doc("With none, it is on the message.")] = "",
    line: Annotated[int, doc("As the patch leaves the file.", ge=0)] = 0,
    removed: Annotated[bool, doc("The line is one that the patch removes.")] = False,
    review: ReviewId = None,
) -> Review:
    """Add your comment on a line of a reviewed patch."""
    git = call.part(Git)
    with call.part(Reviews).changing(review) as found:
        about = found.patch(patch)
        comment = ReviewFinding(
            patch=patch, source="person", path=path, line=line, removed=removed, message=text
        )
        content = (
            git.read_at(about.base if removed else about.tree, path)
            if path
            else about.message.encode()
        )
        is_changed = not line and path in git.changed_paths(about.base, about.tree)
        if not is_changed and (content is None or line > len(content.splitlines())):
            raise KhtuiError("Patch {0} has no line {1}:{2}.", patch, path, line)
        locate(git, about, comment)
        about.comments.append(comment)
    return found


@operation(Effect.WRITES, PEOPLE)
def review_dismiss(
    call: Call,
    finding: int,
    reason: Annotated[str, doc("For yourself and the model.", max_length=2000)] = "",
    undo: bool = False,
    review: ReviewId = None,
) -> Review:
    """Dismiss a finding, for this version and later ones; or remove a comment of yours."""
    with call.part(Reviews).changing(review) as found:
        chosen = found.finding(finding)
        if chosen.source == "person" and not undo:
            found.patch(chosen.patch).comments.remove(chosen)
        chosen.dismissed = "" if undo else reason.strip() or phrase("dismissed")
        chosen.disproved = "" if undo else chosen.disproved
    return found


@operation(Effect.WRITES, PEOPLE)
def review_tag(
    call: Call,
    patch: PatchNumber,
    tag: Literal["Reviewed-by", "Acked-by", "Tested-by", "none"],
    review: ReviewId = None,
) -> Review:
    """Put your tag into the reply to a patch."""
    with call.part(Reviews).changing(review) as found:
        found.patch(patch).tag = "" if tag == "none" else f"{tag}: {identity(call)}"
    return found


@operation(Effect.WRITES, CLIENTS)
def review_reply(
    call: Call,
    folder: Annotated[str, doc("By default, khtui/outgoing/review-ID in the git folder.")] = "",
    review: ReviewId = None,
) -> list[str]:
    """Write a review as replies to its patches, and return their paths. Nothing is sent."""
    found = call.part(Reviews).get(review)
    default = call.project.state_dir / "outgoing" / f"review-{found.id}"
    place = call.project.root / Path(folder).expanduser() if folder else default
    return write_replies(call, found, place.resolve())


@operation(Effect.READS, OPERATORS)
def review_b4_range(
    call: Call,
    tracking: Annotated[str, doc("b4's tracking data; by default that of HEAD.")] = "",
    message_id: str = "",
) -> Tracked:
    """Find the commits of a series that b4 is reviewing, and which of them a mail is."""
    return b4.tracked(call.part(Git), tracking, message_id)


@operation(Effect.WRITES, OPERATORS)
def review_for_b4(call: Call, review: ReviewId = None) -> str:
    """Leave a review where b4's review screen looks for its agent's, and return that folder."""
    return b4.hand_over(call, call.part(Reviews).get(review))
