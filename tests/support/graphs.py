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
HERON = """\
static int heron_bus(struct heron *heron)
{
	lockdep_assert_held(&heron->lock);
	return bus_read(heron);
}

static int heron_scale(struct heron *heron) __must_hold(&heron->lock)
{
	return heron_bus(heron) * 2;
}

static int heron_read(struct heron *heron)
{
	return heron_scale(heron);
}

/**
 * heron_reset() - start again
 * Context: Process context only.
 */
static void heron_reset(struct heron *heron)
{
	/* lockdep_assert_held(&heron->other) would be wrong */
	might_sleep();
}

static int heron_irq(int irq, void *heron)
{
	return heron_bus(heron) + heron_read(heron);
}

static int gain_show(void)
{
	return 1;
}
static DEVICE_ATTR_RO(gain);

static const struct meter_ops heron_ops = {
	.read = heron_read,
};

static int heron_probe(struct heron *heron)
{
	heron_reset(heron);
	return request_irq(irq_of(heron), heron_irq, 0, "heron", heron);
}

static struct i2c_driver heron_driver = {
	.driver = { .name = "heron" },
	.probe = heron_probe,
};
MODULE_DESCRIPTION("Heron meter");
"""


def node(name: str, kind: str = "function", title: str = "", **fields: object) -> Node:
    return Node(name, kind, title or name, **fields)


def store(call: Call, *items: GraphItem) -> None:
    with call.part(GraphStore).editing() as graph:
        for item in items:
            graph.put(item.key, item)


def titled(call: Call) -> dict[str, Node]:
    return {each.title: each for each in call.part(GraphStore).saved().nodes.values()}


def saved(call: Call) -> dict[str, GraphItem]:
    return call.part(GraphStore).saved().items
