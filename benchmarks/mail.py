"""khtui beside `b4 am` on real threads: python -m benchmarks.mail ARCHIVE [--sample N]

ARCHIVE is the git folder of a public-inbox list. Both read the same local mboxes, and b4 is
offline, without attestation. Neither's start-up is timed.
"""

import argparse
import email
import hashlib
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from benchmarks.mail_archive import as_mbox, header, patch_threads
from khtui.core.errors import KhtuiError
from khtui.kernel.diffs import FileDiff, NotAPatch
from khtui.mail.bodies import read_body
from khtui.mail.headings import has_diff, heading, is_posting
from khtui.mail.patches import diffs_in
from khtui.mail.reading import Mail, read_mails
from khtui.mail.versions import Version, versions_in
from khtui.reports.reading import read_report
from khtui.series.correspondence import Posted, Posting
from khtui.series.incoming.comments import comments_in
from khtui.series.incoming.threads import Thread

Answer = list[tuple[str, list[str]]]
"""Each patch's Message-ID, in order, with the tags that replies add to it."""

SEED = 17
UNEXPLAINED = "to be explained: read the thread and b4's log"
B4_SAYS = {
    "unicode control": "b4 refuses the series",
    "No patches found": "b4 refuses the series",
    "assume additional patch": "b4 adds a duplicate, or a patch sent in reply, to the series",
    "Assuming new revision": "b4 takes a different patch for a new version",
    "Will use the latest revision": "b4 takes a later, separate patch for the newest version",
}
# Runs b4's command once for each mbox, each in a fork so that no state is shared.
B4_RUNS = """
import os, sys, time
from importlib.metadata import entry_points
[script] = entry_points(group="console_scripts", name="b4")
command = script.load()
import b4.mbox
for mbox in sys.argv[1:]:
    started = time.perf_counter()
    if not (child := os.fork()):
        os.dup2(os.open(mbox + ".log", os.O_WRONLY | os.O_CREAT), 2)
        sys.argv = ["b4", "--offline-mode", "--no-interactive", "--no-stdin"]
        sys.argv += ["-c", "b4.attestation-policy=off", "am", "--no-cache", "--no-cover"]
        sys.argv += ["-m", mbox, "-o", os.path.dirname(mbox), "-n", os.path.basename(mbox) + ".x"]
        try:
            command()
        finally:
            os._exit(0)
    usage = os.wait4(child, 0)[2]
    print(usage.ru_utime + usage.ru_stime, flush=True)
"""


def khtuis_answer(mbox: bytes) -> Answer:
    """As `review` finds the series, and as `series import` reads the replies to it."""
    mails = read_mails(mbox)
    if not (versions := versions_in(mails)):
        return []
    by_id = {mail.id: mail for mail in reversed(mails)}
    files = {mail.id: _files(mail) for version in versions for mail in version.patches}
    sent = [_as_if_exported(version, files) for version in versions]
    thread, given = Thread(mails, sent), dict[str, list[str]]()
    for mail in mails:
        if thread.is_ours(mail, None) or is_posting(mail) or mail.problem or not mail.sender:
            continue
        if target := thread.target_of(mail):
            about = target.mail
            answered = by_id.get(mail.parents[0], by_id[about.message_id])
            body = read_body(mail, mail.sender, answered.body.__str__)
            list(comments_in(body.lines, "", files.get(about.message_id, []), count()))
            [posting] = [each for each in sent if each.version == target.version]
            for patch in [about] if about.commit else posting.mails:
                given.setdefault(patch.change, []).extend(body.tags)
    answer = []
    for patch in filter(lambda each: each.commit, sent[-1].mails):
        has = _tags(_message(by_id[patch.message_id].body))
        answer.append(
            (patch.message_id, sorted(_tags("\n".join(given.get(patch.change, []))) - has))
        )
    return answer


def _files(patch: Mail) -> list[FileDiff]:
    try:
        return [file for files in diffs_in(patch) for file in files]
    except NotAPatch:
        return []


def _as_if_exported(version: Version, files: dict[str, list[FileDiff]]) -> Posting:
    """There is no tree to rebase in, so a patch is unchanged if its hunks' lines are the same."""
    mails = [Posted("", version.cover.subject, version.cover.id)] if version.cover else []
    for mail in version.patches:
        lines = [(file.path, hunk.lines) for file in files[mail.id] for hunk in file.hunks]
        mails.append(Posted(mail.id, mail.subject, mail.id, str(hash(str(lines or mail.id)))))
    return Posting(version=version.number, base="", tip="", mails=mails, files={})


def b4s_answers(python: str, mboxes: Sequence[Path]) -> Iterator[tuple[Answer, float]]:
    """What b4 wrote is kept beside each mbox, and used again."""
    if new := [str(mbox) for mbox in mboxes if not mbox.with_suffix(".seconds").exists()]:
        folder = mboxes[0].parent
        environ = {"HOME": str(folder), "PATH": "/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1"}
        said = subprocess.check_output([python, "-c", B4_RUNS, *new], cwd=folder, env=environ)
        for name, seconds in zip(new, said.split(), strict=True):
            Path(name).with_suffix(".seconds").write_bytes(seconds)
    for mbox in mboxes:
        before = dict(reversed(list(_bodies(mbox))))
        answer = [
            (name, sorted(_tags(_message(body)) - _tags(_message(before.get(name, "")))))
            for ready in mbox.parent.glob(f"{mbox.name}*.mbx")
            for name, body in _bodies(ready)
        ]
        yield answer, float(mbox.with_suffix(".seconds").read_text())


def _bodies(mbox: Path) -> Iterator[tuple[str, str]]:
    for raw in re.split(rb"(?m)^From \S+@z Thu Jan  1 .*\n", mbox.read_bytes())[1:]:
        mail = email.message_from_bytes(raw)
        parts = [part.get_payload(decode=True) for part in mail.walk()]
        text = b"\n".join(part for part in parts if isinstance(part, bytes))
        name = re.findall(r"<([^<>]+)>", str(mail["message-id"]))
        yield "".join(name[:1]), text.decode(errors="replace").replace("\r", "")


def _message(body: str) -> str:
    return re.split(r"(?m)^(?:---\s*$|diff |--- a/)", body, maxsplit=1)[0]


def _tags(text: str) -> set[str]:
    """Each by its name and its address, hash or link, since the two quote names differently."""
    tags = set()
    for name, value in re.findall(r"(?m)^\s*(\w\S+):\s+(\S.*(?:\n<.*)?)", text.lower()):
        what = r"^[0-9a-f]{6,12}" if name == "fixes" else r"\w+://\S+|[\w.+=%-]+@[\w.-]+\w"
        if found := re.search(what, value):
            tags.add(f"{name}: {found[0]}")
    return tags


def differences(ours: Answer, theirs: Answer) -> list[str]:
    our_ids, their_ids = ([name for name, _ in answer] for answer in (ours, theirs))
    if our_ids != their_ids:
        only = [
            len({*one} - {*other}) for one, other in ((our_ids, their_ids), (their_ids, our_ids))
        ]
        return [f"patches: {only[0]} only khtui's, {only[1]} only b4's, or another order"]
    found = set()
    for (_, mine), (_, its) in zip(ours, theirs, strict=True):
        found |= {f"only khtui: {tag}" for tag in mine if tag not in its}
        found |= {f"only b4: {tag}" for tag in its if tag not in mine}
    return sorted(found)


def cause_of(found: Sequence[str], mbox: Path) -> str:
    """By what b4 says of the thread, or by what the thread holds."""
    said, mails = Path(f"{mbox}.log").read_text(errors="replace"), read_mails(mbox.read_bytes())
    if found[0].startswith("patches"):
        return next((cause for words, cause in B4_SAYS.items() if words in said), UNEXPLAINED)
    side, name, value = found[0].split(": ", 2)
    ids, line = {mail.id for mail in mails}, rf"(?im)^\s*{re.escape(name)}:.*{re.escape(value)}"
    givers = [mail for mail in mails if mail.parents and re.search(line, mail.body)]
    if side == "only b4":
        if not re.search(r"-by$|^fixes|link$|^closes", name):
            return "b4 takes a line that is no tag, such as Contact:"
        shown = rf"(?im)^Subject: \[PATCH|^ +\S.*\n+ +{re.escape(name)}:.*{re.escape(value)}"
        if any(re.search(shown, mail.body) for mail in givers):
            return "b4 takes a tag from a pasted patch or an indented block of text"
        if value in said.partition("mismatches")[2].lower():
            return "b4 takes a tag that it also lists as refused"
        has_comma = any(mail.sender and "," in mail.sender.name for mail in givers)
        return "b4 takes anyone's tag from a name with a comma" if has_comma else UNEXPLAINED
    if any(not ids.issuperset(mail.parents) for mail in givers):
        return "b4 loses a tag below a mail that the archive lacks"
    if any(len(mail.parts) > 1 for mail in givers):
        return "b4 reads only one part of a reply with attachments"
    if "latest revision" in said and any(heading(mail.subject).is_cover for mail in givers):
        return "b4 does not carry a cover letter's tag to the next version"
    above = [mail for mail in mails if any(mail.id in each.parents for each in givers)]
    if any(
        mail.parents and not (heading(mail.subject).is_reply or has_diff(mail)) for mail in above
    ):
        return "b4 loses a tag below a reply without Re:"
    return UNEXPLAINED


def robot_reports(threads: Sequence[Sequence[bytes]]) -> Iterator[bytes]:
    """Its own, and those that others forward: both ask for its credit on an unquoted line."""
    asks = re.compile(r"(?m)^(?:\| )?Reported-by: k\w+ test robot.*\n(?:.*\n)*?.*(?:>>|0-DAY)")
    for raw in (mail for thread in threads for mail in thread):
        is_its_own = b"lkp@intel.com" in header(raw, b"from")
        if is_its_own or b"0-DAY" in raw or b"| Reported-by" in raw:
            [mail] = read_mails(raw)
            is_a_patch = mail.subject.startswith("[") and "\ndiff --git" in mail.body
            if not is_a_patch and (is_its_own or asks.search(mail.body)):
                yield raw


def is_read(report: bytes) -> bool:
    try:
        read_report(report)
    except KhtuiError:
        return False
    return True


def compare(threads: Sequence[Sequence[bytes]], python: str, folder: Path) -> None:
    mboxes = []
    for data in map(as_mbox, threads):
        mboxes.append(folder / f"{hashlib.sha256(data).hexdigest()[:12]}.mbox")
        mboxes[-1].write_bytes(data)
    causes = Counter[str]()
    same = patches = tags = 0
    our_seconds = their_seconds = 0.0
    for mbox, thread, (theirs, seconds) in zip(
        mboxes, threads, b4s_answers(python, mboxes), strict=True
    ):
        started = time.process_time()
        ours = khtuis_answer(mbox.read_bytes())
        our_seconds += time.process_time() - started
        their_seconds += seconds
        patches, tags = patches + len(theirs), tags + sum(len(each) for _, each in theirs)
        if found := differences(ours, theirs):
            print(mbox.stem, header(thread[0], b"message-id").decode(), found)
            causes[cause := cause_of(found, mbox)] += 1
            print(f"    {cause}")
        same += not found
    print(f"{len(threads)} threads, {sum(map(len, threads))} mails")
    print(f"b4 takes {patches} patches and adds {tags} tags")
    print(f"the same patches, order and tags: {same} ({same / len(threads):.1%})")
    for cause, times in causes.most_common():
        print(f"{times:6} {cause}")
    print(f"CPU seconds: khtui {our_seconds:.1f}, b4 {their_seconds:.1f}", end=", ")
    print(f"{their_seconds / our_seconds:.1f} times as long")
    reports = list(robot_reports(threads))
    unread = [report for report in reports if not is_read(report)]
    for report in unread:
        print("not read:", header(report, b"message-id").decode())
    print(f"the build robot's reports: {len(reports) - len(unread)} of {len(reports)} read")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--sample", type=int, default=1, help="samples share no thread")
    parser.add_argument("--threads", type=int, default=1000)
    parser.add_argument("--b4-python", default=sys.executable, help="a Python that has b4")
    parser.add_argument("--keep", type=Path, help="a folder for the mboxes and b4's answers")
    options = parser.parse_args()
    threads = patch_threads(options.archive, SEED)[(options.sample - 1) * options.threads :]
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        compare(threads[: options.threads], options.b4_python, folder)


if __name__ == "__main__":
    main()
