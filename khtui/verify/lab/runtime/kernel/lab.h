/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the lab's own files share. They are built into the guest kernel. */
#include <linux/device.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/pci.h>
#include <linux/slab.h>
#include <khtui/calls.h>
#include <khtui/features.h>
#include <khtui/trial.h>

/* A line of the present step's output. */
#define tell(format, ...) pr_info("khtui| " format "\n", ##__VA_ARGS__)

#define MOST_SITES 32768
#define RESOURCES 4

enum kindness {
	PLAIN,
	GENEROUS,	/* every property and node exists, and refusals are overruled */
	BLANK,		/* as well, whatever else is asked for is a block of zeros */
};

/* How a sweep's device answers, to get its driver through probe. */
struct world {
	u32 fill;		/* what each register holds at first */
	int value_bytes, low_byte_first, kindness;
	int lenient;		/* whether the driver's checks of values all pass */
};
void *khtui_blank(void);
extern struct world khtui_world;

struct fake {
	struct trial_device public;
	struct list_head list;
	struct kunit *test;
	struct i2c_adapter *adapter;
	struct spi_controller *controller;
	struct device_node *node;
	struct clk_hw *clock;
	int clocks_on, irq, slot, named_resources, named_irqs;
	u32 __iomem *memory;
	u32 *registers, address;
};
#define fake_of(device) container_of(device, struct fake, public)

/* balance.c */
void khtui_open_balance(struct fake *fake);
void khtui_tell_balance(struct fake *fake);

/* calls.c */
void khtui_forget_calls(void);
void khtui_arm(int site, int nth);
void khtui_forget_sites(void);
void khtui_tell_sites(void);
int khtui_note_allocation(void);
void khtui_note_free(void);

/* devices.c */
struct fake *khtui_fake_for(struct device_driver *driver);
struct fake *khtui_fake_with(const void *part);
int khtui_attach(struct fake *fake, struct device_driver *driver);
void khtui_destroy(struct fake *fake);

/* buses.c */
int khtui_add_platform(struct fake *fake, const char *name);
int khtui_add_i2c(struct fake *fake, const char *name);
int khtui_add_spi(struct fake *fake, const char *name);
int khtui_add_pci(struct fake *fake, const struct pci_device_id *id);
void khtui_delete(struct fake *fake);

/* nodes.c */
struct device_node *khtui_new_node(struct device_node *parent, const char *name);
bool khtui_is_our_node(const struct device_node *node);
int khtui_node_references(void);
extern struct device_node *khtui_spare_node;

/* providers.c */
int khtui_provide(struct fake *fake);
void khtui_withdraw(struct fake *fake);
resource_size_t khtui_window(struct fake *fake, int index);
extern struct device *khtui_parent;
extern struct regmap *khtui_syscon;
extern struct dma_device khtui_dma;
#define WINDOW_BYTES SZ_1M

/* leaks.c */
void khtui_track(bool on);
int khtui_tell_survivors(void);
bool khtui_scan_for_leaks(void);
void khtui_known_leak(void);
