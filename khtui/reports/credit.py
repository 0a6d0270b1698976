"""Who reported a bug, and where."""

import re
from urllib.parse import quote

from khtui.mail.reading import Mail, person
from khtui.mail.trailers import GIVEN_IN_REPLY
from khtui.reports.model import BugReport

_TAG = re.compile(rf"(?im)^([|> \t]*+)({GIVEN_IN_REPLY}|dashboard link): *(.*)")
_URL = re.compile(r"(?i)https?://[!-~]{1,500}")


def credit(report: BugReport, mail: Mail, heading: str) -> None:
    """Set the report's reporter and link: as its tags ask, or else the sender and the mail."""
    tags = _own_tags(mail.body, heading)
    asked = person(next((value for name, value in tags if name == "reported-by"), ""))
    links = (value for name, value in tags if name in ("closes", "dashboard link"))
    lists = any(re.search(r"@(vger\.kernel\.org|lists\.)", who.address) for who in mail.others)
    public = mail.on_a_list or lists
    report.reporter = str(asked or mail.sender or "")
    report.link = next(filter(_URL.fullmatch, links), "")
    if mail.id and public and not report.link:
        report.link = archive_link(mail.id)
    if mail.sender and not (asked or public):
        report.annotate("The mail went to no list, so ask its sender before using Reported-by.")


def _own_tags(body: str, heading: str) -> list[tuple[str, str]]:
    """Return each tag's name and value, the least quoted first.

    One that is quoted or indented apart from the report's heading is some other commit's.
    """
    found = [(lead.partition("|")[0], name, value) for lead, name, value in _TAG.findall(body)]
    found.sort(key=lambda tag: len(tag[0]))
    return [(name.lower(), text.strip()) for lead, name, text in found if heading.startswith(lead)]


def archive_link(message_id: str) -> str:
    return f"https://lore.kernel.org/r/{quote(message_id, safe='@+=')}"
