/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Helpers for a trial: `#include <khtui/trial.h>`. Each case starts afresh, and ACPI is off. */
#ifndef KHTUI_TRIAL_H
#define KHTUI_TRIAL_H

#include <kunit/test.h>

struct device;
struct device_node;
struct i2c_client;
struct pci_dev;
struct platform_device;
struct spi_device;

/*
 * A device with no hardware behind it. It has registers, interrupts and a clock, and any
 * regulator, reset, GPIO, PHY or syscon that its driver asks for. It goes when the case ends.
 */
struct trial_device {
	struct device *dev;
	struct platform_device *pdev;	/* whichever of these four it is */
	struct i2c_client *client;
	struct spi_device *spi;
	struct pci_dev *pci;
	/* On I2C and SPI a transfer is an address, then values, each high byte first. */
	int address_bytes, value_bytes;	/* 1 and 1 unless set; a platform device's are 4 bytes */
	u32 address_mask;		/* clear the bits that mean "read"; on SPI it is 0x7f */
	bool low_byte_first;		/* of a value */
	void (*on_read)(struct trial_device *device, u32 reg);	/* before, on I2C and SPI */
	void (*on_write)(struct trial_device *device, u32 reg);	/* after */
};

/* `name` is in the driver's id table, or is a compatible if it has a comma. */
struct trial_device *trial_platform(struct kunit *test, const char *name);
struct trial_device *trial_i2c(struct kunit *test, const char *name);
struct trial_device *trial_spi(struct kunit *test, const char *name);
struct trial_device *trial_pci(struct kunit *test, u16 vendor, u16 device);

/* Bind the driver that matches, and return what its probe did; unbind it. */
int trial_probe(struct trial_device *device);
void trial_remove(struct trial_device *device);

/* Registers. A platform or PCI device's are named by their offset in its first resource. */
void trial_set(struct trial_device *device, u32 reg, u32 value);
u32 trial_get(struct trial_device *device, u32 reg);
void trial_fill(struct trial_device *device, u32 value);

/* Raise its first interrupt, and wait for the handler and its thread. */
void trial_interrupt(struct trial_device *device);
/* How often its clock was prepared and not unprepared. */
int trial_clocks_on(struct trial_device *device);

/* Its device tree node, a new child of a node, and properties: no cells make a boolean. */
struct device_node *trial_node(struct trial_device *device);
struct device_node *trial_child(struct device_node *parent, const char *name);
#define trial_property(node, name, ...) khtui_cells(node, name, (u32[]){ 0, ##__VA_ARGS__ } + 1, \
					sizeof((u32[]){ 0, ##__VA_ARGS__ }) / sizeof(u32) - 1)
void trial_string(struct device_node *node, const char *name, const char *value);

/*
 * These act on the calls that the trial's file makes by name, to a function or to a macro.
 *
 *	trial_fail(clk_enable, 2, -EIO);	its second call from now is not made; 0 is every call
 *	trial_calls(clk_disable)		how many calls this case has seen
 *	TRIAL_REPLACE(int, regmap_read, struct regmap *map, unsigned int reg, unsigned int *value)
 *	{ ... }					the file calls this instead; it may call the real one
 */
#define trial_fail(function, nth, value) khtui_fail(#function, nth, (long)(value))
#define trial_calls(function) khtui_calls(#function)
#define TRIAL_REPLACE(type, function, ...) \
	type khtui_for_##function(__VA_ARGS__); type khtui_for_##function(__VA_ARGS__)

/* The trial's last line, in place of its own suite: TRIAL_CASES(KUNIT_CASE(one), KUNIT_CASE(two)); */
#define TRIAL_CASES(...)								\
	static struct kunit_case khtui_cases[] = { __VA_ARGS__, {} };			\
	static struct kunit_suite khtui_suite = { .name = "trial", .test_cases = khtui_cases };	\
	kunit_test_suite(khtui_suite)

void khtui_cells(struct device_node *node, const char *name, const u32 *cells, int count);
void khtui_fail(const char *function, int nth, long value);
int khtui_calls(const char *function);

#endif
