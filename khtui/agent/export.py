"""A session as Markdown."""

import re
from collections.abc import Iterator, Sequence

from khtui.agent.records import Judged, ModelSaid, Noted, Record, Stopped, ToolAnswered, UserSaid
from khtui.core.text import printable
from khtui.ledger.entries import with_evidence


def as_markdown(title: str, records: Sequence[Record]) -> str:
    parts = [f"# {title}", *(part for record in records for part in _parts(record))]
    return printable("\n\n".join(filter(None, parts))) + "\n"


def _parts(record: Record) -> Iterator[str]:
    match record:
        case UserSaid():
            yield from (f"## Turn {record.turn}", re.sub(r"(?m)^", "> ", record.text))
        case ModelSaid(reply=reply):
            yield reply.text
            for call in reply.calls:
                yield from ("Call:", _fenced(f"{call.name} {call.arguments}"))
        case ToolAnswered():
            yield from ("Result:", _fenced(record.text))
        case Noted():
            yield from ("khtui:", _fenced(record.text))
        case Judged():
            verdict = with_evidence(record.verdict, record.evidence)
            yield f"**Verdict: {verdict}** (ledger entry {record.entry})"
        case Stopped():
            yield from (f"**Ended: {record.outcome}**", _fenced(record.summary))


def _fenced(text: str) -> str:
    """The text in a fence that is longer than every row of backticks inside it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
