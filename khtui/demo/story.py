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
_WRONG = "\treturn ring->count >= RING_SIZE - 1;"
_FIXED = "\treturn ring->count == RING_SIZE;"
TRIAL = """// in: ring.c
#include <kunit/test.h>

static void holds_eight_bytes(struct kunit *test)
{
	struct ring ring;
	int taken = 0;

	ring_init(&ring);
	while (taken < 99 && ring_push(&ring, taken))
		taken++;
	KUNIT_EXPECT_EQ(test, taken, 8);
}

static struct kunit_case cases[] = { KUNIT_CASE(holds_eight_bytes), {} };
static struct kunit_suite suite = { .name = "ring", .test_cases = cases };
kunit_test_suite(suite);
"""
_CAUGHT = Step(
    "The trial caught me: the ring took 9 bytes before, and takes only 7 now.",
    [("edit_file", {"path": "ring.c", "old": _WRONG, "new": _FIXED})],
)
_STEPS = (
    Step(
        "I will find where the ring decides that it is full.",
        [("search", {"pattern": "ring_is_full"}), ("read_file", {"path": "ring.c"})],
        reasoning="An overwrite means that the fullness test lets one push too many through.",
    ),
    Step(
        "`ring_is_full()` waits until `count` is **above** `RING_SIZE`. I will stop it sooner.",
        [("edit_file", {"path": "ring.c", "old": _BUG, "new": _WRONG}), ("verify", {})],
    ),
    Step(
        "It builds, but does it work? A trial counts the bytes, before and after.",
        [("verify", {"trial": TRIAL})],
    ),
    _CAUGHT,
    Step(
        "A ring is full at exactly `RING_SIZE` bytes:\n\n"
        f"```c\n{_FIXED.strip()}\n```\n\n"
        "khtui runs the trial again. F3 shows the diff, F4 the verification and F5 each attempt."
    ),
)
_NOT_TRIED = Step("The trial could not run here, so nothing has caught my wrong fix. F4 says why.")
_AFTERWARDS = Step("I am a script, not a model, and I know only that task. `/undo` takes it back.")


def script(request: Body, chunk_seconds: float = 0.03) -> Step:
    replies = sum(message["role"] == "assistant" for message in request["messages"])
    step = _STEPS[replies] if replies < len(_STEPS) else _AFTERWARDS
    if replies >= _STEPS.index(_CAUGHT) and "they are 7 and 8" not in str(request["messages"]):
        step = _NOT_TRIED if step is not _AFTERWARDS else step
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
