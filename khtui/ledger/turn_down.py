"""Recording a change that a person did not want."""

from khtui.core.call import Call
from khtui.core.text import first_line
from khtui.kernel.diffs import split_diff
from khtui.ledger.rules import Rules
from khtui.ledger.store import Ledger


def turned_down(call: Call, diff: str, reason: str) -> None:
    """Record that a person reverted `diff`, which is as `FileDiff.patch` gives it."""
    diff = diff.encode(errors="replace").decode()
    files, rules = split_diff(diff), call.part(Rules)
    with call.part(Ledger).step() as (_, append):
        title = first_line(reason, 200) or "reverted by a person"
        paths = [file.path for file in files]
        append("turned_down", title, session=call.session, files=paths, diff=diff)
        for file in files:
            rules.learn_from_turn_down(file, reason, append)
