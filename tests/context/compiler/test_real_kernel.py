"""The compiler on the real tree."""

import pytest

from khtui.context.compiler.compile import compile_context
from khtui.context.manifest import NO_CONTEXT, Selection

pytestmark = pytest.mark.kernel

TASKS = {
    "ext4: ext4_orphan_add() should check the journal": "fs/ext4/orphan.c:ext4_orphan_add",
    "math: make the integer square root faster": "lib/math/int_sqrt.c:int_sqrt",
    "RIP: 0010:pipe_poll+0x5d/0x4c0\nCall Trace:\n do_sys_poll+0x9d/0x150": "fs/pipe.c:pipe_poll",
}
CONVERSATION = ("thanks", "now fix that", "looks good, commit it", "run the tests again")


def test_tasks_find_their_code_and_conversation_finds_none(kernel, call_in):
    call = call_in(kernel)
    for text, source in TASKS.items():
        snapshot = compile_context(call, text, Selection(), wait=True)
        assert source in [each.source for each in snapshot.included]
        assert snapshot.tokens <= 6000
    for text in CONVERSATION:
        assert compile_context(call, text, Selection()).name == NO_CONTEXT
