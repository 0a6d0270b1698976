"""Memory's part of `khtui --self-test`."""

import time

from khtui.core.call import Call
from khtui.core.errors import Refused
from khtui.core.selfcheck import expect
from khtui.memory import inbox, review, skills, tiers
from khtui.memory.folder import L2, Memory
from khtui.memory.gate import WriteGate
from khtui.memory.log import EventLog
from khtui.memory.model import Happening


def check(call: Call) -> None:
    """a repeated failure becomes a rule, and only through a person"""
    memory = Memory(call)
    memory.create()
    for session in "abc":
        failure = Happening(time.time(), "after_tool", session, failed=True, detail="no rule")
        call.part(EventLog).record(failure)
    found = review.review(call).waiting
    expect(len(found) == 1, f"one failure in three sessions gave {len(found)} candidates")
    inbox.memory_amend(call, found[0].id, "Run make test.")
    inbox.memory_promote(call, found[0].id, inbox.memory_promotion(call, found[0].id).digest)
    expect("Run make test." in tiers.standing(memory)[1].text, "the rule is not in the index")
    expect(not tiers.problems(memory), "the promotion left memory broken")
    shipped, problems = skills.discover(memory)
    expect("tdd" in shipped and not problems, f"the shipped skills do not load: {problems}")
    try:
        WriteGate(call).admit(memory.root / L2, memory.bytes_of(L2), b"", "to see the gate hold")
    except Refused:
        return
    expect(False, "the index could be changed with nobody asked")
