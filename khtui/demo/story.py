"""The demo: its project, and the script that stands in for a model."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from khtui.core.location import Location, find_git, git_environ, locate
from khtui.demo.server import Body, Step

TASK = "A full ring accepts one more byte and overwrites the oldest. Fix it."
_BUG = "\treturn ring->count > RING_SIZE;"
_CARELESS = "\tunsigned int room = RING_SIZE - ring->count;\n\n\treturn ring->count >= RING_SIZE;"
_FIXED = "\treturn ring->count == RING_SIZE;"
_RUN_TESTS = 'cc -o "$TMPDIR/ring_test" ring.c ring_test.c && "$TMPDIR/ring_test"'
_STEPS = (
    Step(
        "I will find where the ring decides that it is full.",
        [("search", {"pattern": "ring_is_full"}), ("read_file", {"path": "ring.c"})],
        reasoning="An overwrite means that the fullness test lets one push too many through.",
    ),
    Step(
        "`ring_is_full()` waits until `count` is **above** `RING_SIZE`, one push too late.",
        [("edit_file", {"path": "ring.c", "old": _BUG, "new": _CARELESS})],
    ),
    Step("That fixes the off-by-one."),
    Step(
        "The compiler is right: I left an unused variable behind.",
        [("edit_file", {"path": "ring.c", "old": _CARELESS, "new": _FIXED})],
    ),
    Step("Now the project's own tests.", [("shell", {"command": _RUN_TESTS})]),
    Step(
        "A ring is full at exactly `RING_SIZE` bytes:\n\n"
        f"```c\n{_FIXED.strip()}\n```\n\n"
        "F3 shows the diff, F4 the verification and F5 both attempts."
    ),
)
_AFTERWARDS = Step("I am a script, not a model, and I know only that task. `/undo` takes it back.")


def script(request: Body, chunk_seconds: float = 0.03) -> Step:
    replies = sum(message["role"] == "assistant" for message in request["messages"])
    step = _STEPS[replies] if replies < len(_STEPS) else _AFTERWARDS
    return replace(step, chunk_seconds=chunk_seconds)


def create_project(root: Path) -> Location:
    """A fresh git repository that holds the demo project."""
    git = find_git()
    shutil.copytree(Path(__file__).with_name("project"), root, copy_function=shutil.copyfile)
    root.chmod(0o755)
    environ = git_environ(os.environ) | {"GIT_CONFIG_GLOBAL": os.devnull}
    for command in (
        ["init", "-q", "-b", "main"],
        ["config", "user.name", "khtui demo"],
        ["config", "user.email", "demo@example.org"],
        ["add", "-Af"],
        ["commit", "-q", "-m", "Add a ring buffer"],
    ):
        subprocess.run([git, *command], cwd=root, env=environ, check=True)
    return locate(root)
