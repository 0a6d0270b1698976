"""Who reported a bug, and where."""

import re
from operator import itemgetter
from urllib.parse import quote

from khtui.core.phrases import phrase
from khtui.mail.reading import Mail, person
from khtui.reports.model import BugReport

_LINK = re.compile(r"(?im)^([|> \t]*+)(?:Closes|dashboard link): *(https?://[!-~]{1,500})\s*?$")
_REPORTER = re.compile(r"(?im)^([|> \t]*+)Reported-by: *(.*)")


def credit(report: BugReport, mail: Mail, heading: str) -> None:
    """Robots say how they want to be credited. Otherwise it is the sender, and the mail itself."""
    asked = person(_own_tag(_REPORTER, mail.body, heading))
    lists = any(re.search(r"@(vger\.kernel\.org|lists\.)", who.address) for who in mail.others)
    public = mail.on_a_list or lists
    report.reporter = str(asked or mail.sender or "")
    report.link = _own_tag(_LINK, mail.body, heading)
    if mail.id and public and not report.link:
        report.link = archive_link(mail.id)
    if mail.sender and not (asked or public):
        report.notes.append(
            phrase("The mail went to no list, so ask its sender before using Reported-by.")
        )


def _own_tag(pattern: re.Pattern[str], body: str, heading: str) -> str:
    """One that is quoted or indented apart from the report is some other commit's."""
    found = [(lead.partition("|")[0], value) for lead, value in pattern.findall(body)]
    own = [(len(lead), value) for lead, value in found if heading.startswith(lead)]
    return str(min(own, key=itemgetter(0))[1]) if own else ""


def archive_link(message_id: str) -> str:
    return f"https://lore.kernel.org/r/{quote(message_id, safe='@+=')}"
