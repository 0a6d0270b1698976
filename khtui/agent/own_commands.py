"""A command that the person types at the prompt. It is theirs, so it runs as in their shell."""

import re
from typing import Annotated

from khtui.agent.records import Noted
from khtui.agent.requests.screening import chosen_exclusions, screened
from khtui.agent.sessions import enter
from khtui.agent.tools.outputs import capped
from khtui.context.reader import clean, screen
from khtui.core.call import Call
from khtui.core.exclusions import is_key_file
from khtui.core.operations import PEOPLE, Effect, doc, operation
from khtui.core.phrases import joined, phrase
from khtui.core.process import run_process
from khtui.core.text import first_line, without_colour

JOB_KIND = "own command"
_NO_TERMINAL = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "false"}
_NO_TERMINAL |= {"GIT_SEQUENCE_EDITOR": "false", "GIT_TERMINAL_PROMPT": "0"}
_WORD = re.compile(r"[\w./~+-]+")
_SHOWN_CHARACTERS = 100_000


@operation(Effect.RUNS, PEOPLE)
def session_command(
    call: Call,
    session: str,
    command: Annotated[str, doc("A line for your shell.", min_length=1, max_length=100_000)],
    share: Annotated[bool, doc("Let the model read it with your next message.")] = False,
) -> int:
    """Run a command at the top of the tree, outside the sandbox, and give its exit status."""
    call, opened = enter(call, session)
    withheld = ""
    title = phrase("Command: {0}", first_line(clean(call, command)))
    with call.project.jobs.start(JOB_KIND, title, call.cancel, session) as job:
        done = run_process(
            [call.environ.get("SHELL") or "sh", "-c", command],
            cwd=call.project.root,
            env={**call.environ, **_NO_TERMINAL},
            cancel=job.cancel,
        )
    call, text = screened(call, opened), without_colour(done.output).rstrip("\n")
    # Nothing kept it from an excluded file, whose text does not show where it is from.
    if share and (chosen_exclusions(call) or any(map(is_key_file, _WORD.findall(command)))):
        share, withheld = False, phrase("The model does not get this: it may quote a hidden file.")
    text = capped(opened, screen(call, text)) if share else clean(call, text)[-_SHOWN_CHARACTERS:]
    heading = phrase("The developer ran, with exit status {0}: {1}", done.status, command)
    note = joined("\n", filter(None, [clean(call, heading), text, withheld]))
    opened.add(Noted(note, for_model=share, unfolded=True))
    return done.status
