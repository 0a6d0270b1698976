"""The compiler's part of `khtui --self-test`."""

from dataclasses import replace

from khtui.context.compiler.compile import compile_context
from khtui.context.manifest import NO_CONTEXT, Selection
from khtui.core.call import Call
from khtui.core.selfcheck import expect

_TASK = "tank: fix the overflow when draining"
_DRAIN = "int tank_drain(int level)\n{\n\treturn level - 1; /* may overflow */\n}\n"


def check(call: Call) -> None:
    """the compiler selects whole functions within the budget, and never an excluded file"""
    (call.project.root / "tank.c").write_text(_DRAIN)
    selection = Selection(budget=200)
    snapshot = compile_context(call, _TASK, selection, wait=True)
    numbered = "".join(f"{n}|{line}" for n, line in enumerate(_DRAIN.splitlines(True), 1))
    expect(numbered in snapshot.text, "the function that the task describes was not selected")
    expect(snapshot.tokens <= selection.budget, "the snapshot is over its budget")
    hidden = compile_context(replace(call, excluded=("tank.c",)), _TASK, selection)
    expect("tank_drain" not in hidden.text, "an excluded file was selected")
    expect(compile_context(call, "thanks", selection).name == NO_CONTEXT, "small talk got code")
