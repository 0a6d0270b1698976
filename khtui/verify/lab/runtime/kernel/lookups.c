// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The kernel's look-ups by name, answered for fake devices. No table could hold every name that
 * a driver may ask for, so a kprobe at each function sends the call here instead. One that this
 * kernel lacks is left out, and calls about real devices go on as ever.
 */
#include <linux/clk-provider.h>
#include <linux/dmaengine.h>
#include <linux/kprobes.h>
#include <linux/platform_device.h>
#include <../drivers/dma/dmaengine.h>
#include "lab.h"

#define PCI_OWN_REGISTERS 0x50 /* past the header, and the real function's one capability */

static void *nothing(void)
{
	return NULL; /* which the reset, GPIO and PHY interfaces take as a working handle */
}

static int two(void)
{
	return 2;
}

static const char *some_name(void)
{
	return "khtui";
}

static void *syscon(void)
{
	return khtui_syscon;
}

static void *dma_channel(void)
{
	return dma_get_any_slave_channel(&khtui_dma) ?: ERR_PTR(-ENODEV);
}

static int irq(void *part)
{
	return khtui_fake_with(part)->irq;
}

static int next_irq(void *part)
{
	struct fake *fake = khtui_fake_with(part);

	return fake->irq + fake->named_irqs++ % RESOURCES;
}

static int any_irq(void)
{
	return next_irq(khtui_spare_node);
}

static struct resource *next_resource(struct platform_device *device, unsigned int type)
{
	return platform_get_resource(device, type,
				     khtui_fake_with(device)->named_resources++ % RESOURCES);
}

static struct clk *clock(void *part)
{
#ifdef HAS_CLK_HW_GET_CLK
	return clk_hw_get_clk(khtui_fake_with(part)->clock, NULL);
#else
	return NULL;
#endif
}

static int ones(const struct device_node *node, const char *name, u32 *cells, size_t count)
{
	memset32(cells, 1, count);
	return count;
}

static int some_strings(const struct device_node *node, const char *name, const char **values,
			size_t count, int first)
{
	static const char * const words[] = { "one", "two", "three", "four", "five", "six" };
	int i;

	if (first >= ARRAY_SIZE(words))
		return -ENODATA;
	for (i = 0; values && i < count; i++)
		values[i] = words[(first + i) % ARRAY_SIZE(words)];
	return values ? count : two();
}

static int some_string(const struct device_node *node, const char *name, const char **value)
{
	return some_strings(node, name, value, 1, 0) - 1;
}

static struct device_node *some_node(void)
{
	return of_node_get(khtui_spare_node);
}

/* Takes over the reference to `from`, as the real functions do. */
static struct device_node *node_after(struct device_node *from)
{
	of_node_put(from);
	return from == khtui_spare_node ? NULL : some_node();
}

static int some_phandle(const struct device_node *node, const char *list, const char *cells,
			int cell_count, int index, struct of_phandle_args *result)
{
	if (index)
		return -ENOENT;
	*result = (struct of_phandle_args){ some_node(), max(cell_count, 0) };
	return 0;
}

#define CONFIG_READER(name, type)				\
static int name(void *device, int offset, type *value)		\
{								\
	*value = khtui_world.fill;				\
	return 0;						\
}
CONFIG_READER(config_byte, u8)
CONFIG_READER(config_word, u16)
CONFIG_READER(config_dword, u32)

enum when {
	FAKE,		/* the first argument is part of a fake device */
	LACKING,	/* as well, the world is generous, and the node lacks the property */
	PLAIN_PHANDLE,	/* as well, no provider is asked how many cells follow */
	OWN_REGISTER,	/* in a generous world, of a fake PCI device's configuration space */
	ANY,		/* the world is generous */
	NO_MAP,		/* the first argument is the missing regmap of a blank parent */
	ALWAYS,
};

static struct lookup {
	const char *function;
	void *answer;
	enum when when;
	struct kprobe probe;
} lookups[] = {
	{ "platform_get_resource_byname", next_resource },
	{ "platform_get_irq_byname", next_irq },
	{ "platform_get_irq_byname_optional", next_irq },
	{ "of_irq_get_byname", next_irq },
	{ "fwnode_irq_get_byname", next_irq },
	{ "irq_of_parse_and_map", irq },
	{ "fwnode_irq_get", irq },
	{ "clk_get", clock },
	{ "of_clk_get", clock },
	{ "of_clk_get_by_name", clock },
	{ "of_clk_get_parent_count", two },
	{ "of_clk_get_parent_name", some_name },
	{ "__reset_control_get", nothing },
	{ "__of_reset_control_get", nothing },
	{ "__fwnode_reset_control_get", nothing },
	{ "of_reset_control_array_get", nothing },
	{ "fwnode_reset_control_array_get", nothing },
	{ "__device_reset", nothing },
	{ "gpiod_get_index", nothing },
	{ "devm_gpiod_get_index", nothing },
	{ "phy_get", nothing },
	{ "of_phy_get", nothing },
	{ "devm_of_phy_get", nothing },
	{ "devm_of_phy_get_by_index", nothing },
	{ "syscon_node_to_regmap", syscon },
	{ "device_node_to_regmap", syscon },
	{ "syscon_regmap_lookup_by_phandle", syscon },
	{ "dma_request_chan", dma_channel },
	{ "of_property_read_variable_u32_array", ones, LACKING },
	{ "of_property_read_string", some_string, LACKING },
	{ "of_property_read_string_helper", some_strings, LACKING },
	{ "of_get_child_by_name", some_node, LACKING },
	{ "of_get_compatible_child", some_node, LACKING },
	{ "of_parse_phandle", some_node, LACKING },
	{ "__of_parse_phandle_with_args", some_phandle, PLAIN_PHANDLE },
	{ "syscon_regmap_lookup_by_compatible", syscon, ANY },
	{ "of_find_compatible_node", node_after, ANY },
	{ "of_find_node_by_name", node_after, ANY },
	{ "pci_read_config_byte", config_byte, OWN_REGISTER },
	{ "pci_read_config_word", config_word, OWN_REGISTER },
	{ "pci_read_config_dword", config_dword, OWN_REGISTER },
	{ "regmap_read", nothing, NO_MAP },
	{ "regmap_write", nothing, NO_MAP },
	{ "regmap_update_bits_base", nothing, NO_MAP },
	{ "regmap_bulk_read", nothing, NO_MAP },
	{ "regmap_irq_get_virq", any_irq, NO_MAP },
	{ "free_initmem", nothing, ALWAYS }, /* so that a trial can call __init functions */
};

/* Not by of_find_property(): a kprobe may take no lock. */
static bool has_property(const struct device_node *node, const char *name)
{
	struct property *property;

	for (property = node->properties; property; property = property->next)
		if (!strcmp(property->name, name))
			return true;
	return false;
}

static bool applies(struct lookup *lookup, struct pt_regs *registers)
{
	void *part = (void *)regs_get_kernel_argument(registers, 0);
	const char *name = (void *)regs_get_kernel_argument(registers, 1);

	if (lookup->when == ALWAYS)
		return true;
	if (lookup->when != FAKE && !khtui_world.kindness)
		return false;
	if (lookup->when == ANY)
		return true;
	if (lookup->when == NO_MAP)
		return !part && khtui_world.kindness == BLANK;
	if (!khtui_fake_with(part))
		return false;
	if (lookup->when == OWN_REGISTER)
		return khtui_world.fill && (int)(long)name >= PCI_OWN_REGISTERS;
	if (lookup->when == FAKE)
		return true;
	/* The core would wait for these providers, and does well without the property. */
	if (!name || strstr(name, "pinctrl") || strstr(name, "-supply") || !strcmp(name, "memory-region"))
		return false;
	if (lookup->when == PLAIN_PHANDLE)
		return !regs_get_kernel_argument(registers, 2);
	return !has_property(part, name);
}

static int divert(struct kprobe *probe, struct pt_regs *registers)
{
	struct lookup *lookup = container_of(probe, struct lookup, probe);

	if (!applies(lookup, registers))
		return 0;
	instruction_pointer_set(registers, (unsigned long)lookup->answer);
	return 1;
}

/* With none, a kprobe is optimised, and can then no longer divert. */
static void afterwards(struct kprobe *probe, struct pt_regs *registers, unsigned long flags)
{
}

static int __init answer_lookups(void)
{
	struct lookup *lookup;

	for (lookup = lookups; lookup < lookups + ARRAY_SIZE(lookups); lookup++) {
		lookup->probe.symbol_name = lookup->function;
		lookup->probe.pre_handler = divert;
		lookup->probe.post_handler = afterwards;
		register_kprobe(&lookup->probe);
	}
	return 0;
}
late_initcall(answer_lookups);
