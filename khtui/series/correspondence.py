"""A series' exports, recipients and replies. Clients import this, so it is light."""

from typing import Literal

import msgspec

from khtui.core.phrases import joined, phrase


class Posted(msgspec.Struct):
    """One mail of an export."""

    commit: str
    """Empty for the cover letter."""
    subject: str
    message_id: str
    change: str = ""
    """A hash of the lines that it adds and removes."""
    authored: str = ""
    paths: list[str] = []


class Posting(msgspec.Struct, kw_only=True):
    """One export, as it is stored."""

    version: int
    base: str
    tip: str
    mails: list[Posted] = []
    files: dict[str, str] = {}
    """Each path, with a hash of what was written there."""
    title: str = ""
    blurb: str = ""
    tree: str = ""
    to: list[str] = []
    cc: list[str] = []
    """With `to`, those that the person named."""
    changelog: list[str] = []
    found: dict[str, str] = {}
    """How each bug was found, in the person's words, by the patch's subject; "" is for all."""


class KunitPatch(msgspec.Struct):
    patch: str
    missing: list[str]
    """What it uses that the kernel lacks, each with what to write instead. With any, no build."""


class Export(msgspec.Struct, kw_only=True):
    verdict: Literal["pass", "fail", "incomplete"]
    version: int
    files: list[str]
    to: list[str]
    cc: list[str]
    problems: list[str]
    """What to look at before sending."""
    command: str
    fetch_replies: str

    def render(self) -> str:
        lines = [*self.files, *(f"To: {who}" for who in self.to), *(f"Cc: {w}" for w in self.cc)]
        if self.problems:
            lines += [phrase("Before you send:"), *("  " + each for each in self.problems)]
        lines += [phrase("khtui sends nothing. To send it yourself:"), f"  {self.command}"]
        return joined("\n", [*lines, phrase("To read the replies:"), f"  {self.fetch_replies}"])


class Comment(msgspec.Struct, kw_only=True):
    id: int
    text: str
    quoted: list[str]
    """The last lines quoted above it."""
    path: str = ""
    line: int = 0
    """In the file as the patch that was sent left it."""
    hunk: str = ""
    state: Literal["open", "done", "declined"] = "open"
    answer: str = ""
    by_model: bool = False


class MailReply(msgspec.Struct, kw_only=True):
    message_id: str
    sender: str
    subject: str
    version: int
    about: Posted
    others: list[str]
    parents: list[str]
    comments: list[Comment]
    tags: list[str]

    def render(self, comment: Comment) -> str:
        box = {"open": "[ ]", "done": "[x]", "declined": "[-]"}[comment.state]
        place = f", {comment.path}:{comment.line}" if comment.path else ""
        lines = [f"> {line}" for line in comment.quoted] + comment.text.split("\n")
        if comment.answer:
            lines.append(phrase("answer: {0}", comment.answer))
        about = f"v{self.version} {self.about.subject}{place}"
        heading = f"{box} {comment.id}. {self.sender} on {about}"
        return joined("\n    ", [heading, *lines])


class Checklist(msgspec.Struct):
    series: str
    replies: list[MailReply]
    notes: list[str] = []

    def render(self) -> str:
        lines = [reply.render(each) for reply in self.replies for each in reply.comments]
        lines += [
            f"{tag} for {reply.about.subject}" for reply in self.replies for tag in reply.tags
        ]
        return joined("\n", [*lines, *self.notes]) or phrase("No reply has been imported.")


class Recipient(msgspec.Struct):
    address: str
    role: str


class Recipients(msgspec.Struct):
    recipients: list[Recipient]

    def render(self) -> str:
        return "\n".join(f"{each.address} ({each.role})" for each in self.recipients) or "Nobody."
