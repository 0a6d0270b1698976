"""Saying so, before anything is written, when an undo's content is no longer stored."""

from khtui.agent.changes.journal import PERSONS_TURN
from khtui.agent.records import Edited, Noted, Undone
from khtui.agent.session import Session
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.kernel.git import Git


def require_kept(git: Git, session: Session, turn: int | None) -> None:
    """`turn` is by default the latest that can be undone."""
    edits = [each for each in session.records[session.edits_from :] if isinstance(each, Edited)]
    closed = {PERSONS_TURN, *(each.turn for each in session.latest(Undone))}
    turn = turn or next((each.turn for each in edits[::-1] if each.turn not in closed), None)
    originals = {each.path: each.before for each in edits[::-1] if each.turn == turn}
    lost = list(originals)
    if any(each.turn == turn for each in session.edits()):
        ids = {path: version[1] for path, version in originals.items() if version}
        found = git.blobs_among(ids.values())
        lost = [path for path, blob_id in ids.items() if blob_id not in found]
    if lost:
        raise KhtuiError(
            "Turn {0} can no longer be undone: the earlier version of {1} has been removed, as "
            "happens 30 days after a session's last use. Revert it with git.",
            turn,
            some(lost),
        )


def forget_if_lost(git: Git, session: Session) -> None:
    """So that a session can go on although `git gc` has pruned what 0.2.0 did not copy."""
    ids = {side[1] for each in session.edits() for side in (each.before, each.after) if side}
    if ids and ids != git.blobs_among(ids):
        session.forget_edits()
        session.add(
            Noted(phrase("The earlier edits can no longer be told from yours, and count as yours."))
        )
