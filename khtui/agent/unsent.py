"""What stands in the prompt, kept so that a dropped connection does not take it."""

from pathlib import Path

from khtui.core.call import Call
from khtui.core.files import write_atomically
from khtui.core.operations import PEOPLE, Effect, operation
from khtui.core.text import decode
from khtui.kernel.worktree_key import unsent_file, worktree_key


@operation(Effect.WRITES, PEOPLE)
def unsent_keep(call: Call, text: str) -> None:
    """Keep the prompt's text for the next IDE in this work tree."""
    if text:
        write_atomically(_file(call), text.encode())
    else:
        _file(call).unlink(missing_ok=True)


@operation(Effect.READS, PEOPLE)
def unsent_read(call: Call) -> str:
    """Give the text that was left in the prompt."""
    return decode(_file(call).read_bytes()) if _file(call).exists() else ""


def _file(call: Call) -> Path:
    return unsent_file(call.project, call.part(worktree_key))
