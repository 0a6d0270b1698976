"""A small kernel-like tree, and short ways to write a semantic graph."""

from khtui.context.graph.model import GraphItem, Node
from khtui.context.graph.store import GraphStore
from khtui.core.call import Call

QUEUE = """\
int wire_push(int item)
{
	return wire_lock(item) + 1;
}

int wire_pop(void)
{
	return wire_lock(0) - 1;
}
"""
TREE = {
    "Kbuild": "obj-y += net/\n",
    "MAINTAINERS": "WIRE CORE\nS:\tMaintained\nF:\tnet/\n\nTHE REST\nF:\t*\nF:\t*/\n",
    "net/Makefile": (
        "obj-y += lock.o\nobj-$(CONFIG_WIRE) += wire.o\nwire-y := queue.o\n"
        "wire-$(CONFIG_WIRE_STATS) += stats.o\nobj-$(CONFIG_SEAL) += seal.o\n"
    ),
    "net/Kconfig": (
        'config WIRE\n\ttristate "Wire transport"\n\tselect SEAL\n\thelp\n'
        "\t  Carries items\n\t  over a wire.\n\n\t  If unsure, say N.\n\n"
        'config WIRE_STATS\n\tbool "Traffic counters"\n\tdepends on WIRE && !SEAL\n\n'
        'config SEAL\n\tbool "Sealing"\n'
    ),
    "net/queue.c": QUEUE,
    "net/lock.c": "int wire_lock(int item)\n{\n\treturn item;\n}\n",
    "net/stats.c": "int stats_read(void)\n{\n\treturn wire_pop();\n}\n",
    "net/seal.c": "int seal_key(void)\n{\n\treturn stats_read();\n}\n",
}


def node(name: str, kind: str = "function", title: str = "", **fields: object) -> Node:
    return Node(name, kind, title or name, **fields)


def store(call: Call, *items: GraphItem) -> None:
    with call.part(GraphStore).editing() as graph:
        for item in items:
            graph.put(item.key, item)


def saved(call: Call) -> dict[str, GraphItem]:
    return call.part(GraphStore).saved().items
