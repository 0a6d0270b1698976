"""Trials, sweeps and guests through each interface: `python -m benchmarks.interfaces_guests TREE`.

It works in TREE itself, whose lab takes minutes to build the first time. Each time is in
milliseconds, for one run after one more edit of a driver, and includes L1 to L3. TREE must be
clean, and is left so.
"""

import argparse
import os
import time
from pathlib import Path

from benchmarks.agent import play
from benchmarks.interfaces_desk import HEADING, Bench, Desk, Timer, require
from benchmarks.trial import EDITED
from khtui.demo.server import ScriptedServer, Step, calling, in_order

_F4, _ENTER, _TRIAL_FILE = "\x1bOS", "\r", "timed_trial.c"
_RAN = "It builds, and "
_NO_IRQ, _AN_IRQ = "int irq = -1;", "int irq = 7;"  # it loads only with one
_START = "static int __init dummy_irq_init(void)\n{\n"
_CASE = (
    "static void case_{0}(struct kunit *test)"
    " {{ KUNIT_EXPECT_FALSE(test, dummy_interrupt({0}, NULL)); }}\n"
)
_CALL = "\tspare = kmalloc({0}, GFP_KERNEL);\n\tif (!spare)\n\t\treturn -ENOMEM;\n\tkfree(spare);\n"


def trial_of(cases: int) -> str:
    names = [f"KUNIT_CASE(case_{number})" for number in range(cases)]
    body = "".join(map(_CASE.format, range(cases)))
    return f"// in: {EDITED}\n#include <khtui/trial.h>\n{body}TRIAL_CASES({', '.join(names)});\n"


def new_start(calls: int) -> str:
    """A function with so many calls that can fail, for the module's init. Never the same."""
    sizes = [time.time_ns() % 4000 + 1 + number for number in range(calls)]
    body = "".join(map(_CALL.format, sizes))
    function = f"static int take_turns(void)\n{{\n\tvoid *spare;\n\n{body}\treturn 0;\n}}\n"
    call = "\tif (take_turns())\n\t\treturn -ENOMEM;\n"
    return f"#include <linux/slab.h>\n\n{function}\n{_START}{call}"


def measure(bench: Bench, scale: int) -> None:
    desk, count = bench.kernel, 3 * scale
    file, trial = desk.root / EDITED, trial_of(count)
    original = file.read_text()

    def edit(calls: int = 1) -> None:
        file.write_text(original.replace(_NO_IRQ, _AN_IRQ).replace(_START, new_start(calls)))

    def model(step: Step, check: str, calls: int = 1) -> Timer:
        def timer() -> float:
            file.write_text(original)
            edits = ((_NO_IRQ, _AN_IRQ), (_START, new_start(calls)))
            changes = [calling("edit_file", path=EDITED, old=old, new=new) for old, new in edits]
            last = calling("read_file", path="Makefile", end_line=1)
            seconds, requests = play(desk.root, [*changes, step, last])
            answers = [each for each in requests[3]["messages"] if each["role"] == "tool"]
            require(check, answers[-1]["content"], step.calls[0][0])
            return seconds[2] * 1000

        return timer

    def trial_in_the_ide() -> float:
        edit(2)  # the last verdict is on the screen too, so this one must have other counts
        return desk.ide([_F4, "r", _ENTER], ["17 of 17 changed", _RAN])()

    (desk.root / _TRIAL_FILE).write_text(trial)
    by_command = desk.cli(["verify", "--trial", _TRIAL_FILE], _RAN)
    edit()
    by_command()  # to build the lab, and try the base
    bench.row(
        *("trial", f"{count} cases"),
        before=edit,
        cli=by_command,
        ide=trial_in_the_ide,
        model=model(calling("verify", trial=trial), _RAN),
        mcp=desk.mcp("verify_and_record", _RAN, trial=trial),
    )
    bench.row(
        *("sweep", f"{count} calls"),
        before=lambda: edit(count),
        cli=desk.cli(["verify", "--sweep"], _RAN),
        ide=desk.ide([_F4, "!"], [_RAN]),
        model=model(calling("verify", sweep=True), _RAN, count),
        mcp=desk.mcp("verify_and_record", _RAN, sweep=True),
    )
    command, last = f"seq {1000 * scale}; echo $((6 * 7))th", "42th"
    by_command = desk.cli(["guest", "--", command], last)
    edit()
    by_command()
    bench.row(
        *("a command in a guest", f"{1000 * scale:,} lines"),
        before=edit,
        cli=by_command,
        model=model(calling("explore", command=command), last),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    tree = parser.parse_args().tree.resolve()
    with ScriptedServer(in_order(Step())) as server:
        os.environ.update(server.environ, KH_VERIFY_AHEAD="false")
        with Desk(tree) as desk:
            print(HEADING)
            original = (tree / EDITED).read_bytes()
            try:
                for scale in (1, 10):
                    (tree / EDITED).write_bytes(original)
                    measure(Bench(desk, desk, tree, 1), scale)
            finally:
                (tree / EDITED).write_bytes(original)
                (tree / _TRIAL_FILE).unlink(missing_ok=True)


if __name__ == "__main__":
    main()
