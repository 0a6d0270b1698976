// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What a board gives a device: memory, interrupts, a clock, supplies, a syscon and DMA. */
#include <linux/clk-provider.h>
#include <linux/dma-mapping.h>
#include <linux/dmaengine.h>
#include <linux/io.h>
#include <linux/irq.h>
#include <linux/platform_device.h>
#include <linux/regmap.h>
#include <linux/regulator/driver.h>
#include <linux/regulator/machine.h>
#include <../drivers/regulator/dummy.h>
#include "lab.h"

#define SLOTS 7			/* of RESOURCES windows each; the syscon has what follows them */
#define SLOT_BYTES (RESOURCES * WINDOW_BYTES)
#define CLOCK_HERTZ 100000000
#define SUPPLY_MICROVOLTS 3300000
#define DMA_CHANNELS 16

struct clock {
	struct clk_hw hw;
	struct fake *fake;
	unsigned long rate;
};

struct device *khtui_parent;
struct regmap *khtui_syscon;
struct dma_device khtui_dma;

/* Memory that the kernel was told to leave alone. */
static unsigned long spare_memory;
core_param(khtui_memory, spare_memory, ulong, 0);

resource_size_t khtui_window(struct fake *fake, int index)
{
	return spare_memory + fake->slot * SLOT_BYTES + index * WINDOW_BYTES;
}

static int switch_clock(struct clk_hw *hw, int on)
{
	struct fake *fake = container_of(hw, struct clock, hw)->fake;

	if (fake)
		fake->clocks_on += on;
	return 0;
}

static int prepare(struct clk_hw *hw)
{
	return switch_clock(hw, 1);
}

static void unprepare(struct clk_hw *hw)
{
	switch_clock(hw, -1);
}

static unsigned long rate_of(struct clk_hw *hw, unsigned long parents)
{
	return container_of(hw, struct clock, hw)->rate;
}

static int take_any_rate(struct clk_hw *hw, struct clk_rate_request *request)
{
	return 0;
}

static int set_rate(struct clk_hw *hw, unsigned long rate, unsigned long parents)
{
	container_of(hw, struct clock, hw)->rate = rate;
	return 0;
}

/* Clocks are never unregistered, since a driver that leaks one still points to it. */
static struct clk_hw *new_clock(struct fake *fake)
{
	static const struct clk_ops operations = {
		.prepare = prepare, .unprepare = unprepare, .recalc_rate = rate_of,
		.determine_rate = take_any_rate, .set_rate = set_rate,
	};
	static int count;
	struct clock *clock = kzalloc(sizeof(*clock), GFP_KERNEL | __GFP_NOFAIL);
	char name[20];
	struct clk_init_data init = { .name = name, .ops = &operations };

	snprintf(name, sizeof(name), "khtui%d", count++);
	*clock = (struct clock){ { .init = &init }, fake, CLOCK_HERTZ };
	return clk_hw_register(NULL, &clock->hw) ? NULL : &clock->hw;
}

int khtui_provide(struct fake *fake)
{
	static void __iomem *memory;
	static int count;
	int i;

	memory = memory ?: ioremap(spare_memory, SLOTS * SLOT_BYTES);
	fake->slot = count++ % SLOTS;
	fake->memory = memory + fake->slot * SLOT_BYTES;
	fake->clock = new_clock(fake);
	fake->irq = irq_alloc_descs(-1, 1, RESOURCES, NUMA_NO_NODE);
	if (!memory || !fake->clock || fake->irq < 0)
		return -ENOMEM;
	for (i = fake->irq; i < fake->irq + RESOURCES; i++) {
		irq_set_chip_and_handler(i, &dummy_irq_chip, handle_simple_irq);
		irq_clear_status_flags(i, IRQ_NOREQUEST | IRQ_NOPROBE);
	}
	return 0;
}

void khtui_withdraw(struct fake *fake)
{
	int i;

	if (fake->clock)
		container_of(fake->clock, struct clock, hw)->fake = NULL;
	for (i = fake->irq; i > 0 && i < fake->irq + RESOURCES; i++)
		if (!irq_has_action(i))
			irq_free_desc(i);
}

static int accept_config(struct dma_chan *channel, struct dma_slave_config *config)
{
	return 0;
}

static int stop_dma(struct dma_chan *channel)
{
	return 0;
}

static void start_dma(struct dma_chan *channel)
{
}

static enum dma_status dma_state(struct dma_chan *channel, dma_cookie_t cookie,
				 struct dma_tx_state *state)
{
	return DMA_COMPLETE;
}

static int add_dma(void)
{
	static struct dma_chan channels[DMA_CHANNELS];
	static struct device_driver nobody; /* it only has to have no owner */
	int i, error;

	khtui_dma.dev = khtui_parent;
	khtui_dma.directions = BIT(DMA_MEM_TO_DEV) | BIT(DMA_DEV_TO_MEM);
	khtui_dma.device_config = accept_config;
	khtui_dma.device_terminate_all = stop_dma;
	khtui_dma.device_issue_pending = start_dma;
	khtui_dma.device_tx_status = dma_state;
	dma_cap_set(DMA_SLAVE, khtui_dma.cap_mask);
	dma_cap_set(DMA_PRIVATE, khtui_dma.cap_mask);
	INIT_LIST_HEAD(&khtui_dma.channels);
	for (i = 0; i < DMA_CHANNELS; i++) {
		channels[i].device = &khtui_dma;
		list_add_tail(&channels[i].device_node, &khtui_dma.channels);
	}
	khtui_parent->driver = &nobody;
	error = dma_async_device_register(&khtui_dma);
	khtui_parent->driver = NULL;
	return error;
}

/* Any supply that is asked for is then the dummy regulator, which gets a voltage. */
static void add_supplies(void)
{
	static struct regulator_desc with_voltage;

	regulator_has_full_constraints();
	with_voltage = *dummy_regulator_rdev->desc;
	with_voltage.fixed_uV = SUPPLY_MICROVOLTS;
	with_voltage.n_voltages = 1;
	dummy_regulator_rdev->desc = &with_voltage;
}

static int __init add_board(void)
{
	static const struct regmap_config config = {
		.reg_bits = 32, .val_bits = 32, .reg_stride = 1, .max_register = WINDOW_BYTES - 4,
	};
	struct platform_device_info info = { .name = "khtui", .dma_mask = DMA_BIT_MASK(32) };
	resource_size_t syscon = spare_memory + SLOTS * SLOT_BYTES;

	khtui_parent = &platform_device_register_full(&info)->dev;
	khtui_syscon = regmap_init_mmio(khtui_parent, ioremap(syscon, WINDOW_BYTES), &config);
	trial_property(khtui_spare_node, "reg", upper_32_bits(syscon), lower_32_bits(syscon),
		       WINDOW_BYTES);
	wait_for_device_probe();
	add_supplies();
	return add_dma();
}
late_initcall(add_board);
