"""Seeded samples of patch threads from a public-inbox archive: one mail a commit, in `m`."""

import random
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

_SEPARATOR = b"From mboxrd@z Thu Jan  1 00:00:00 1970\n"


def patch_threads(archive: Path, seed: int) -> list[list[bytes]]:
    """Those with a patch, shuffled. They are found without khtui, which is what is measured."""
    mails, roots = list(mails_of(archive)), dict[bytes, bytes]()

    def root(name: bytes) -> bytes:
        while (above := roots.setdefault(name, name)) != name:
            name = above
        return name

    named = [(ids[0], mail) for mail in mails if (ids := _ids(mail, b"message-id"))]
    for name, mail in named:
        for above in _ids(mail, b"in-reply-to") + _ids(mail, b"references"):
            roots[root(name)] = root(above)
    threads: dict[bytes, list[bytes]] = {}
    for name, mail in named:
        threads.setdefault(root(name), []).append(mail)
    chosen = [thread for thread in threads.values() if any(map(_is_patch, thread))]
    random.Random(seed).shuffle(chosen)
    return chosen


def as_mbox(mails: Sequence[bytes]) -> bytes:
    return b"".join(_SEPARATOR + re.sub(rb"(?m)^(>*From )", rb">\1", m) + b"\n" for m in mails)


def header(mail: bytes, name: bytes) -> bytes:
    found = re.search(rb"(?i)\n%b:(.*(?:\n[ \t].*)*)" % name, b"\n" + mail[: mail.find(b"\n\n")])
    return b" ".join(found[1].split()) if found else b""


def _ids(mail: bytes, name: bytes) -> list[bytes]:
    return re.findall(rb"<([^<>\s]+)>", header(mail, name))


def _is_patch(mail: bytes) -> bool:
    return bool(re.match(rb"(?i)\[[^\]]*patch", header(mail, b"subject")))


def mails_of(archive: Path) -> Iterator[bytes]:
    git = ["git", "-C", str(archive)]
    commits = subprocess.check_output([*git, "rev-list", "--reverse", "HEAD"]).split()
    wanted = b"".join(commit + b":m\n" for commit in commits)
    blobs, at = subprocess.check_output([*git, "cat-file", "--batch"], input=wanted), 0
    for _ in commits:
        end = blobs.index(b"\n", at)
        size, at = blobs[at:end].split()[-1], end + 1
        if size != b"missing":  # a commit may delete a mail
            yield blobs[at : at + int(size)]
            at += int(size) + 1
