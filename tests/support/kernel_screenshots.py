"""Draw the README's pictures on the tests' mainline tree, with a driver of our own."""

import os
import subprocess
import sys
import time
from pathlib import Path

from khtui.demo.server import ScriptedServer, Step, in_order
from tests.support import heron
from tests.support.repos import Repo
from tests.support.screenshots import save
from tests.support.terminal import Terminal

SIZE = (160, 24)
TASK = "Setting the gain of channel 1 on the heron amplifier changes channel 0 too"
MESSAGE = "misc: heron: Give each channel a whole byte of gain\n\nThe channels overlapped."
_TREE = Path(__file__).parents[2] / "scripts" / "test-kernel-tree"


def story() -> list[Step]:
    right, wrong = heron.SHIFT
    edit = ("edit_file", {"path": heron.PATH, "old": wrong, "new": right})
    return [
        Step(calls=[("code_definition", {"name": "heron_set_gain"})], finish="tool_calls"),
        Step(
            "The mask moves 8 bits for each channel, but the gain only 4.",
            [edit],
            finish="tool_calls",
        ),
        Step(
            "A trial binds a fake device, sets channel 1 and reads the register back.",
            [("verify", {"trial": heron.GAIN_TRIAL})],
            finish="tool_calls",
        ),
        Step("Before the fix the register held 0x51, and now it holds 0x501."),
    ]


def draw(kernel: Repo, folder: Path, environ: dict[str, str]) -> None:
    heron.commit(kernel, heron.SHIFT)
    kernel.git("checkout", "--", heron.PATH)
    kernel.khtui("index", **environ)
    kernel.khtui("series", "new", "heron-gain", **environ)
    with Terminal(kernel.root, environ, size=SIZE) as terminal:
        terminal.expect("Or type a task")
        terminal.type(TASK)
        terminal.press("Enter")
        terminal.expect("holds the evidence", 3600)
        for key, ready, name in (("F3", "executed", "proof"), ("F5", "1/1", "series")):
            if name == "series":
                kernel.khtui("series", "commit", "-m", MESSAGE, **environ)
            terminal.press(key)
            terminal.expect(ready)
            terminal.press(*(["g", "j", "j", "w"] if name == "series" else ["F2"]))
            time.sleep(8)  # for the notices to go
            save(terminal, SIZE[0], folder / f"kernel-{name}.png", "khtui on Linux 7.3")


def main(folder: Path) -> None:
    kernel = Repo(Path(subprocess.check_output([_TREE, "7.3"], text=True).strip()))
    own = {"XDG_CACHE_HOME": str(kernel.root.parent / "cache"), "KH_VERIFY_AHEAD": "false"}
    own |= {f"GIT_{who}_NAME": "khtui tests" for who in ("AUTHOR", "COMMITTER")}
    os.environ |= own | {f"GIT_{who}_EMAIL": "tests@example.org" for who in ("AUTHOR", "COMMITTER")}
    kernel.restore_pristine()
    with ScriptedServer(in_order(*story())) as server:
        try:
            draw(kernel, folder, server.environ)
        finally:
            kernel.restore_pristine()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
