// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What a swept driver has taken or switched on, and must give back. attempts.py has the names. */
#include <linux/dmaengine.h>
#include <linux/kprobes.h>
#include "lab.h"

enum { CLOCKS, RUNTIME_PM, PM_USERS, NODES, PCI, CHANNELS, RESETS, PHYS, PHY_POWER, KINDS };

static const char * const names[KINDS] = {
	"clocks", "runtime_pm", "pm_users", "nodes", "pci", "channels", "resets", "phys", "phy_power",
};
static int at_first[KINDS], tallies[KINDS];

/* A fake reset or PHY is a null handle, which keeps no count of its own. */
static struct tally {
	const char *function;
	int kind, step;
	struct kprobe probe;
} tallied[] = {
	{ "reset_control_deassert", RESETS, 1 },
	{ "reset_control_bulk_deassert", RESETS, 1 },
	{ "reset_control_assert", RESETS, 0 },
	{ "reset_control_bulk_assert", RESETS, 0 },
	{ "phy_init", PHYS, 1 },
	{ "phy_exit", PHYS, -1 },
	{ "phy_power_on", PHY_POWER, 1 },
	{ "phy_power_off", PHY_POWER, -1 },
};

static int count_call(struct kprobe *probe, struct pt_regs *registers)
{
	struct tally *tally = container_of(probe, struct tally, probe);

	/* A reset is a state: drivers assert one that they never released. */
	tallies[tally->kind] = tally->step + (tally->kind == RESETS ? 0 : tallies[tally->kind]);
	return 0;
}

static void measure(struct fake *fake, int *amounts)
{
	struct device *device = fake->public.dev;
	struct dma_chan *channel;

	memcpy(amounts, tallies, sizeof(tallies));
	amounts[CLOCKS] = fake->clocks_on;
	amounts[RUNTIME_PM] = -device->power.disable_depth;
	amounts[PM_USERS] = atomic_read(&device->power.usage_count);
	amounts[NODES] = khtui_node_references();
	amounts[PCI] = fake->public.pci ? atomic_read(&fake->public.pci->enable_cnt) : 0;
	list_for_each_entry(channel, &khtui_dma.channels, device_node)
		amounts[CHANNELS] += channel->client_count;
}

void khtui_open_balance(struct fake *fake)
{
	struct dma_chan *channel;

	list_for_each_entry(channel, &khtui_dma.channels, device_node)
		if (channel->client_count == 1) /* an earlier attempt's leak */
			dma_release_channel(channel);
	memset(tallies, 0, sizeof(tallies));
	measure(fake, at_first);
}

void khtui_tell_balance(struct fake *fake)
{
	int now[KINDS], kind;

	measure(fake, now);
	for (kind = 0; kind < KINDS; kind++)
		if (now[kind] != at_first[kind])
			tell("left %s %d", names[kind], now[kind] - at_first[kind]);
}

static int __init keep_tallies(void)
{
	struct tally *tally;

	for (tally = tallied; tally < tallied + ARRAY_SIZE(tallied); tally++) {
		tally->probe.symbol_name = tally->function;
		tally->probe.pre_handler = count_call;
		register_kprobe(&tally->probe);
	}
	return 0;
}
late_initcall(keep_tallies);
