// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Device tree nodes for fake devices. They are in no tree, and are never freed. */
#include "lab.h"

/* So that one put too many is counted, and does not free the node. */
#define SPARE_REFERENCES 64

struct our_node {
	struct device_node node;
	struct list_head list;
};

static LIST_HEAD(nodes);
static struct device_node *root;

/* What a generous world gives for any node that is asked for. */
struct device_node *khtui_spare_node;

static void add_property(struct device_node *node, const char *name, void *value, int length)
{
	struct property *property = kzalloc(sizeof(*property), GFP_KERNEL | __GFP_NOFAIL);

	property->name = kstrdup(name, GFP_KERNEL | __GFP_NOFAIL);
	property->value = value;
	property->length = length;
	property->next = node->properties;
	node->properties = property;
}

void khtui_cells(struct device_node *node, const char *name, const u32 *cells, int count)
{
	__be32 *value = kcalloc(count + 1, sizeof(*value), GFP_KERNEL | __GFP_NOFAIL);
	int i;

	for (i = 0; i < count; i++)
		value[i] = cpu_to_be32(cells[i]);
	add_property(node, name, value, count * sizeof(*value));
}
EXPORT_SYMBOL(khtui_cells);

void trial_string(struct device_node *node, const char *name, const char *value)
{
	add_property(node, name, kstrdup(value, GFP_KERNEL | __GFP_NOFAIL), strlen(value) + 1);
}
EXPORT_SYMBOL(trial_string);

struct device_node *khtui_new_node(struct device_node *parent, const char *name)
{
	struct our_node *ours = kzalloc(sizeof(*ours), GFP_KERNEL | __GFP_NOFAIL);
	struct device_node *node = &ours->node;
	int i;

	of_node_init(node);
	for (i = 0; i < SPARE_REFERENCES; i++)
		of_node_get(node);
	node->name = node->full_name = kstrdup(name, GFP_KERNEL | __GFP_NOFAIL);
	node->parent = parent ?: root;
	list_add(&ours->list, &nodes);
	return node;
}

struct device_node *trial_child(struct device_node *parent, const char *name)
{
	struct device_node **last = &parent->child;

	while (*last)
		last = &(*last)->sibling;
	*last = khtui_new_node(parent, name);
	return *last;
}
EXPORT_SYMBOL(trial_child);

bool khtui_is_our_node(const struct device_node *node)
{
	struct our_node *ours;

	list_for_each_entry(ours, &nodes, list)
		if (node == &ours->node)
			return true;
	return false;
}

int khtui_node_references(void)
{
	struct our_node *ours;
	int count = 0;

	list_for_each_entry(ours, &nodes, list)
		count += kref_read(&ours->node.kobj.kref) - SPARE_REFERENCES - 1;
	return count;
}

static int __init make_root(void)
{
	root = khtui_new_node(NULL, "khtui");
	trial_property(root, "#address-cells", 2);
	trial_property(root, "#size-cells", 1);
	khtui_spare_node = khtui_new_node(NULL, "spare");
	return 0;
}
device_initcall(make_root);
