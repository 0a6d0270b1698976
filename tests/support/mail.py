"""Replies to exported mail, and the programs that take such mail. Nothing reaches a network."""

import email
import os
import pty
import subprocess
import sys
from email.message import EmailMessage
from email.policy import default
from pathlib import Path

REVIEWER = "Rëviewer Ünicode <reviewer@example.org>"
SEPARATOR = b"From mbox@example.org Thu Jan  1 00:00:00 1970\n"


def parsed(file):
    return email.message_from_bytes(Path(file).read_bytes(), policy=default)


def reply_to(
    file, body, sender=REVIEWER, cte="8bit", charset="utf-8", number=1, **headers: str
) -> bytes:
    """One mail of an mbox."""
    original, mail = parsed(file), EmailMessage()
    mail["From"], mail["To"] = sender, "tests@example.org"
    mail["Subject"] = f"Re: {original['Subject']}"
    mail["Message-ID"] = f"<reply{number}@example.org>"
    mail["In-Reply-To"] = original["Message-ID"].strip()
    for name, value in headers.items():
        mail.replace_header(name.replace("_", "-"), value)
    mail.set_content(body, cte=cte, charset=charset)
    return SEPARATOR + mail.as_bytes() + b"\n"


def as_person(repo, *arguments) -> subprocess.CompletedProcess:
    """Run the command at a terminal, and answer yes."""
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, b"y\n")
        command = [sys.executable, "-P", "-m", "khtui", *arguments]
        return subprocess.run(
            command, cwd=repo.root, stdin=terminal, capture_output=True, text=True
        )
    finally:
        os.close(keyboard)
        os.close(terminal)


def dry_run_recipients(repo, files) -> set[str]:
    options = ("--dry-run", "--confirm=never", "--no-thread", "--smtp-server=/bin/false")
    said = repo.git("send-email", *options, "--suppress-cc=self", *files)
    rows = [line for line in said.split("\n") if line.startswith("Sendmail: ")]
    assert len(rows) == len(files), said
    return {word for row in rows for word in row.split() if "@" in word}


def through_b4(repo, files, folder: Path, *replies: bytes) -> Path:
    """What `b4 am` makes of the thread, for `git am`."""
    mbox = folder / "thread.mbox"
    mbox.write_bytes(b"".join([*(Path(file).read_bytes() for file in files), *replies]))
    first = parsed(files[0])["Message-ID"].strip()
    b4(repo, "am", "--no-cache", "-m", mbox, "-o", folder, "-n", "ready", first)
    return folder / "ready.mbx"


def b4(repo, *arguments) -> None:
    program = Path(sys.executable).with_name("b4")
    quiet = ("--offline-mode", "--no-interactive", "--no-stdin", "-c", "b4.attestation-policy=off")
    done = subprocess.run([program, *quiet, *arguments], cwd=repo.root, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
