"""`khtui review`"""

import argparse
import os
import re
import shutil
from pathlib import Path

from khtui import api
from khtui.cli.arguments import as_file, full_path, read_bytes
from khtui.cli.common import PASSED, confirmed, connect, exit_status, respond, show, show_json
from khtui.core.errors import KhtuiError, Refused, explain
from khtui.review.model import Review, ReviewedPatch

_PLACE = re.compile(r"(\d+)(?::(.+?))??(?::(-?)(\d+))?")
_TAGS = {"reviewed": "Reviewed-by", "acked": "Acked-by", "tested": "Tested-by", "none": "none"}
_FOR_B4 = {"pass": "pass", "incomplete": "warn", "fail": "fail"}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "what",
        nargs="?",
        default="",
        metavar="FILE|COMMITS",
        help="a patch, an mbox, - for stdin, a commit or a range; default: the uncommitted change",
    )
    add("--base", default="", metavar="REF", help="what a patch applies to; default: found")
    add("--no-model", dest="model", action="store_false", help="only build and guard")
    add("--goal", default="", metavar="TEXT", help="what the patches have to achieve")
    add("--reply", action="store_true", help="write the replies as mail; nothing is sent")
    add("-o", dest="folder", type=full_path, default="", metavar="DIR", help="where to write them")
    add("--against", action="store_true", help="show each patch beside its last version")
    add = parser.add_argument_group("a review that was made, by default the last").add_argument
    add("--list", action="store_true", help="list them")
    add("--open", type=int, nargs="?", const=0, metavar="ID", help="show it, or act on it")
    add("--dismiss", type=int, metavar="N", help="set a finding aside for good; for people only")
    add("--why", default="", metavar="TEXT", help="the reason for that")
    add("--restore", type=int, metavar="N", help="bring a finding back; for people only")
    add("--comment", nargs=2, metavar=("PATCH[:PATH:LINE]", "TEXT"), help="add your comment")
    add("--ask", nargs=2, metavar=("PATCH|fN", "TEXT"), help="ask about a patch, or finding N")
    add("--tag", nargs=2, metavar=("PATCH", "TAG"), help=f"{', '.join(_TAGS)}; for people only")
    add = parser.add_argument_group("for b4's review screen").add_argument
    add("--b4-check", action="store_true", help="be its review-perpatch-check-cmd")
    add("--b4-agent", action="store_true", help="be its review-agent-command")


def run(options: argparse.Namespace) -> int:
    if options.list:
        rows = connect().invoke(api.review_list)
        text = "\n".join(row.render() for row in rows) or "There is no review yet."
        return respond(options, {"reviews": rows}, text)
    if options.b4_check:
        show_json([_checked_for_b4(options.base)])
        return PASSED
    acts = (
        options.open,
        options.dismiss,
        options.restore,
        options.comment,
        options.ask,
        options.tag,
    )
    is_made = any(each is not None for each in acts)
    if is_made and options.what:
        raise KhtuiError("Review {0} first. Then these flags act on that review.", options.what)
    review = _changed(options) if is_made else _new(options)
    if options.reply or options.folder:
        review.replies = connect().invoke(api.review_reply, options.folder, review.id)
    if options.ask and not options.json:
        show(_asked_of(review, options.ask[0]).talk[-1].answer)
        return PASSED
    parts = [*(_against(review) if options.against else ()), review.render()]
    if options.reply or options.folder:
        closing = "Read each reply, then send it yourself: git send-email FILE"
        parts.append(closing if review.replies else "There is nothing to reply.")
    return respond(options, review, "\n".join(parts), exit_status([review.verdict]))


def _new(asked: argparse.Namespace) -> Review:
    invoke, what = connect().invoke, asked.what
    if asked.b4_agent:  # b4 adds a sentence that points to its prompt
        commits = invoke(api.review_b4_range).commits
        review = invoke(api.review_patches, commits, model=asked.model, goal=asked.goal)
        invoke(api.review_for_b4, review.id)
        return review
    if what == "-" or (Path(what).exists() and not Path(what).is_dir()):
        with as_file(what) as file:
            return invoke(
                api.review_patches, "", "", file, asked.base, None, asked.model, asked.goal
            )
    return invoke(api.review_patches, what, base=asked.base, model=asked.model, goal=asked.goal)


def _changed(asked: argparse.Namespace) -> Review:
    review = connect().invoke(api.review_get, asked.open or None)
    if asked.comment:
        if not (place := _PLACE.fullmatch(asked.comment[0])):
            raise KhtuiError(
                "Write the place as 2, 2:PATH or 2:PATH:LINE; a removed line is -LINE."
            )
        where = place[2] or "", int(place[4] or 0), bool(place[3])
        review = connect().invoke(
            api.review_comment, int(place[1]), asked.comment[1], *where, review.id
        )
    for number, undo in ((asked.dismiss, False), (asked.restore, True)):
        if number is not None:
            question = "Bring this back?" if undo else "Dismiss this, for later versions too?"
            _require_yes(f"{review.finding(number).render()}\n{question}")
            review = connect(person=True).invoke(
                api.review_dismiss, number, asked.why, undo, review.id
            )
    if asked.tag:
        patch, tag = _asked_of(review, asked.tag[0]), asked.tag[1].lower().removesuffix("-by")
        if tag not in _TAGS:
            raise KhtuiError("The tags are {0}.", ", ".join(_TAGS))
        _require_yes(f"Give your tag ({tag}) to `{patch.subject}`?")
        review = connect(person=True).invoke(api.review_tag, patch.number, _TAGS[tag], review.id)  # type: ignore[arg-type]
    if asked.ask:
        about, question = asked.ask
        patch, finding = _asked_of(review, about), int(about[1:]) if about[0] == "f" else 0
        review = connect().invoke(api.review_ask, question, patch.number, finding, review.id)
    return review


def _asked_of(review: Review, about: str) -> ReviewedPatch:
    if not (number := about.removeprefix("f")).isdecimal():
        raise KhtuiError("Name a patch by its number, as 2, or a finding, as f7.")
    return review.patch(int(number) if number == about else review.finding(int(number)).patch)


def _require_yes(question: str) -> None:
    if not confirmed(question):
        raise Refused("Not done: only a person at a terminal can, by answering yes.")


def _against(review: Review) -> list[str]:
    from khtui.kernel.side_by_side import as_text, side_by_side

    parts, columns = [], shutil.get_terminal_size((163, 24)).columns
    for patch in review.patches:
        now = f"{patch.message}\n\n{connect().invoke(api.review_diff, patch.number, review.id)}"
        pairs, name = side_by_side(patch.earlier, now), f"Patch {patch.number}"
        if not patch.earlier:
            parts.append(f"{name} has no earlier version here.\n")
        elif all(pair.mark == " " for pair in pairs):
            parts.append(f"{name} is as it was.\n")
        else:
            parts.append(as_text((f"{name} before", f"{name} now"), pairs, columns) + "\n")
    return parts


def _checked_for_b4(base: str) -> dict[str, str]:
    """The result for the mail on standard input. b4 takes silence for a pass."""
    from khtui.mail.reading import read_mails

    data, tracking, number = read_bytes("-"), os.environ.get("B4_TRACKING_FILE"), 0
    try:
        invoke = connect().invoke
        if tracking:
            found = invoke(api.review_b4_range, Path(tracking).read_text(), read_mails(data)[0].id)
            review, number = invoke(api.review_patches, found.commits, model=False), found.patch
        else:
            text = data.decode(errors="replace")
            review = invoke(api.review_patches, text=text, base=base, model=False)
    except (KhtuiError, OSError) as error:
        return {
            "tool": "khtui",
            "status": "warn",
            "summary": "not checked",
            "details": explain(error),
        }
    patches = [review.patch(number)] if number else review.patches
    verdict = patches[0].verdict if number else review.verdict
    count = sum(len(patch.findings) for patch in patches)
    status = "warn" if verdict == "pass" and count else _FOR_B4[verdict]
    details = "\n".join(row for patch in patches for row in patch.rows())
    return {
        "tool": "khtui",
        "status": status,
        "summary": f"{verdict}; findings: {count}",
        "details": details,
    }
