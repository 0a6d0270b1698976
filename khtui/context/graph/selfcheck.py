"""The semantic graph's part of the self-test."""

from dataclasses import replace

from khtui.context.graph import editing, operations
from khtui.context.graph.binding import rules_in
from khtui.context.graph.places import locate
from khtui.context.graph.selection import relevant
from khtui.context.graph.store import GraphStore
from khtui.core.call import Call, Caller
from khtui.core.selfcheck import expect


def check(call: Call) -> None:
    """the semantic graph counts a proposal only once accepted, and notices stale code"""

    def selected() -> list[str]:
        found = relevant(call, "the ring drops a byte", target=None, depth=2, paths=[])
        return [each.path for each in found.code]

    store = call.part(GraphStore)
    file = call.project.root / "ring.c"
    file.write_text(file.read_text() + "void ring_wait(void)\n{\n\tmight_sleep();\n}\n")
    operations.functional_infer(replace(call, caller=Caller.MODEL), ".")
    expect(store.saved().nodes and not selected(), "a proposal counted before it was accepted")
    operations.graph_save(call, editing.accept(store.saved(), store.saved().items.values()))
    expect("ring.c" in selected(), "the accepted capability did not bring its code")
    rules = rules_in(call, [("ring.c", b"ring_wait();")])
    expect(any("sleep" in each.text for each in rules), "an inferred constraint bound no caller")
    [mapping] = operations.graph_resolve(call, "ring", "ring.c:ring_is_full")
    file.write_text(f"/* moved down */\n{file.read_text()}")
    expect(locate(call, mapping).state == "fresh", "an edit elsewhere made a mapping stale")
    file.write_text(file.read_text().replace("count > RING", "count == RING"))
    expect(locate(call, mapping).state == "changed", "a changed function did not show as stale")
