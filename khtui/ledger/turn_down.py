"""Recording a change that a person did not want."""

from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.core.text import first_line
from khtui.kernel.diffs import split_diff
from khtui.ledger.rules import Rules
from khtui.ledger.store import Ledger


def turned_down(call: Call, diff: str, reason: str) -> None:
    """A person reverted `diff`: hunks under their file's header, as `FileDiff.patch` gives."""
    diff = diff.encode(errors="replace").decode()
    files, rules = split_diff(diff), call.part(Rules)
    with call.part(Ledger).step() as (_, append):
        title = first_line(reason, 200) or phrase("reverted by a person")
        paths = [file.path for file in files]
        append("turned_down", title, session=call.session, files=paths, diff=diff)
        for file in files:
            rules.learn_from_turn_down(file, reason, append)
