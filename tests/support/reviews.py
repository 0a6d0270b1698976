"""A scripted reviewer, which answers each of a review's questions."""

import json
import re

from khtui.demo.server import Step

DOES_IT = Step('{"does_it": "yes", "why": "It stops at the size."}')
HOLDS = Step('{"holds": "yes", "why": "Nothing prevents it."}')
DISPROVED = Step('{"holds": "no", "why": "The caller checks."}')


def reviewer(claim=(DOES_IT,), disproof=(HOLDS,), asked=(), **lenses):
    """Each conversation plays its steps. A lens, named by its first word, gives its findings."""

    def script(request):
        question = request["messages"][1]["content"]
        turn = sum(each["role"] == "assistant" for each in request["messages"])
        if lens := re.search(r"one lens only, (\w+)", question):
            found = lenses.get(lens[1], [])
            return Step(json.dumps([{"path": "ring.c", "message": "Wrong.", **f} for f in found]))
        if "The maintainer asks" in question:
            return asked[turn]
        return (disproof if "Try to disprove" in question else claim)[turn]

    return script
