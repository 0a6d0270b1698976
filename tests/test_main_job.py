"""The main job, in a real terminal on the real kernel tree, over real HTTP."""

import pytest

from khtui.demo.server import Step, calling, in_order
from tests.support.agent import wait_for
from tests.support.terminal import Terminal

DRIVER = "drivers/char/misc.c"
ANCHOR = "static int __init misc_init(void)\n{\n"
CARELESS = "\tint spare;\n"
CAREFUL = '\tpr_debug("misc: starting\\n");\n'


@pytest.mark.kernel
@pytest.mark.main_job
def test_a_typed_task_becomes_a_verified_patch_although_the_terminal_dies(kernel, server):
    kernel.append("drivers/char/mem.c", "/* The developer's own work. */\n")
    first_statement = (
        kernel.read(DRIVER).partition(ANCHOR)[2].partition("\n\n")[2].partition("\n")[0]
    )
    server.script = in_order(
        calling("search", pattern=r"\bmisc_init\(", path="drivers/char"),
        calling("read_file", path=DRIVER, start_line=200),
        calling("edit_file", path=DRIVER, old=ANCHOR, new=ANCHOR + CARELESS),
        Step("Done."),
        calling("edit_file", path=DRIVER, old=CARELESS, new=""),
        calling("edit_file", path=DRIVER, old=first_statement, new=CAREFUL + first_statement),
        Step("Done."),
    )
    with Terminal(kernel.root, server.environ) as terminal:
        terminal.expect("Describe a change")
        terminal.type("Log when the misc driver starts")
        terminal.press("Enter", "F4")
        terminal.expect("running")
        wait_for(lambda: len(server.requests) >= 4)
    with Terminal(kernel.root, server.environ) as terminal:
        terminal.expect("It builds", 900)
        terminal.press("F5")
        terminal.expect("Log when the misc")

    assert "unused variable 'spare'" in server.requests[4]["messages"][-1]["content"]
    passed, failed = (
        kernel.khtui_json("call", "ledger_entry", f'{{"id": {number}}}')[1] for number in (2, 1)
    )
    assert (failed["verdict"], passed["verdict"]) == ("fail", "pass")
    line = kernel.read(DRIVER).partition(ANCHOR)[0].count("\n") + 3
    found = {(each["level"], each["path"], each["line"]) for each in failed["report"]["findings"]}
    assert ("L3", DRIVER, line) in found
    assert passed["marks"] == {"L1": "pass", "L2": "pass", "L3": "pass"}
    assert (passed["files"], passed["report"]["sandboxed"]) == ([DRIVER], True)
    assert kernel.git("status", "--short", "--ignored") == f" M drivers/char/mem.c\n M {DRIVER}\n"
