// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A fake device's life: making it, binding a driver, its registers and its interrupt. */
#include <linux/i2c.h>
#include <linux/interrupt.h>
#include <linux/io.h>
#include <linux/irq.h>
#include <linux/irq_work.h>
#include <linux/platform_device.h>
#include <linux/spi/spi.h>
#include <linux/vmalloc.h>
#include <../drivers/base/base.h>
#include "lab.h"

#define BUS_REGISTERS 0x10000
#define BLANKS 16

typedef typeof(((struct device *)0)->bus) bus_pointer;

static LIST_HEAD(fakes);
static int raised_irq;

/* A device must not bind as it is added, or what its probe returned would be lost. */
static void set_autoprobe(bus_pointer bus, bool on)
{
#ifdef HAS_BUS_TO_SUBSYS
	struct subsys_private *state = bus_to_subsys(bus);

	state->drivers_autoprobe = on;
	subsys_put(state);
#else
	bus->p->drivers_autoprobe = on;
#endif
}

static int add(struct fake *fake, bus_pointer bus, const char *name, const struct pci_device_id *id)
{
	const char *comma = strchr(name, ',');
	const char *plain = comma ? comma + 1 : name;

	if (bus == &platform_bus_type)
		return khtui_add_platform(fake, plain);
	if (bus == &pci_bus_type)
		return khtui_add_pci(fake, id);
	fake->registers = vzalloc(BUS_REGISTERS * sizeof(u32));
	return bus == &i2c_bus_type ? khtui_add_i2c(fake, plain) : khtui_add_spi(fake, plain);
}

static struct fake *create(bus_pointer bus, const char *name, const struct pci_device_id *id)
{
	struct fake *fake = kzalloc(sizeof(*fake), GFP_KERNEL | __GFP_NOFAIL);
	int error;

	fake->public.address_bytes = fake->public.value_bytes = 1;
	fake->public.address_mask = bus == &spi_bus_type ? 0x7f : BUS_REGISTERS - 1;
	list_add(&fake->list, &fakes);
	error = khtui_provide(fake);
	set_autoprobe(bus, false);
	error = error ?: add(fake, bus, name, id);
	set_autoprobe(bus, true);
	if (error) {
		tell("no fake device: error %d", error);
		khtui_destroy(fake);
		return NULL;
	}
	if (strchr(name, ','))
		trial_string(trial_node(&fake->public), "compatible", name);
	trial_fill(&fake->public, 0);
	return fake;
}

void khtui_destroy(struct fake *fake)
{
	if (fake->public.dev) {
		trial_remove(&fake->public);
		fake->public.dev->platform_data = NULL;
		fake->public.dev->of_node = NULL;
		fake->public.dev->fwnode = NULL;
	}
	khtui_delete(fake);
	khtui_withdraw(fake);
	vfree(fake->registers);
	list_del(&fake->list);
	kfree(fake);
}

/* Returns the fake that has this device, platform device, node or firmware node. */
struct fake *khtui_fake_with(const void *part)
{
	struct fake *fake;

	list_for_each_entry(fake, &fakes, list)
		if (part && (part == fake->public.dev || part == fake->public.pdev ||
			     part == fake->public.pci ||
			     (fake->node && (part == fake->node || part == &fake->node->fwnode))))
			return fake;
	return khtui_is_our_node(part) ? list_first_entry_or_null(&fakes, struct fake, list) : NULL;
}

void *khtui_blank(void)
{
	static u8 blanks[BLANKS][PAGE_SIZE] __aligned(PAGE_SIZE);
	static int count;

	return memset(blanks[count++ % BLANKS], 0, PAGE_SIZE);
}

static const char *first_name(struct device_driver *driver)
{
	if (driver->of_match_table && strchr(driver->of_match_table->compatible, ','))
		return driver->of_match_table->compatible;
	if (driver->bus == &platform_bus_type && to_platform_driver(driver)->id_table)
		return to_platform_driver(driver)->id_table->name;
	if (driver->bus == &i2c_bus_type && to_i2c_driver(driver)->id_table)
		return to_i2c_driver(driver)->id_table->name;
	if (driver->bus == &spi_bus_type && to_spi_driver(driver)->id_table)
		return to_spi_driver(driver)->id_table->name;
	return driver->name;
}

/* Returns a device for a sweep: the first that the driver lists, in the present world. */
struct fake *khtui_fake_for(struct device_driver *driver)
{
	bool is_pci = driver->bus == &pci_bus_type;
	struct fake *fake = create(driver->bus, first_name(driver),
				   is_pci ? to_pci_driver(driver)->id_table : NULL);
	int i;

	if (!fake)
		return NULL;
	if (driver->of_match_table && !fake->node)
		trial_string(trial_node(&fake->public), "compatible",
			     driver->of_match_table->compatible);
	for (i = 0; fake->node && khtui_world.kindness && i < 2; i++)
		trial_property(trial_child(fake->node, "child"), "reg", i);
	if (khtui_world.kindness == BLANK)
		fake->public.dev->platform_data = khtui_blank();
	dev_set_drvdata(khtui_parent, khtui_world.kindness == BLANK ? khtui_blank() : NULL);
	fake->public.value_bytes = khtui_world.value_bytes;
	fake->public.low_byte_first = khtui_world.low_byte_first;
	if (khtui_world.fill)
		trial_fill(&fake->public, khtui_world.fill);
	return fake;
}

struct device_node *trial_node(struct trial_device *device)
{
	struct fake *fake = fake_of(device);
	u32 cells[3 * RESOURCES];
	int i;

	if (fake->node)
		return fake->node;
	fake->node = khtui_new_node(NULL, "device");
	for (i = 0; i < RESOURCES; i++) {
		cells[3 * i] = upper_32_bits(khtui_window(fake, i));
		cells[3 * i + 1] = lower_32_bits(khtui_window(fake, i));
		cells[3 * i + 2] = WINDOW_BYTES;
	}
	khtui_cells(fake->node, "reg", cells, device->pdev ? ARRAY_SIZE(cells) : 1);
	device->dev->of_node = fake->node;
	device->dev->fwnode = &fake->node->fwnode;
	return fake->node;
}
EXPORT_SYMBOL(trial_node);

int khtui_attach(struct fake *fake, struct device_driver *driver)
{
	int error;

	fake->named_resources = fake->named_irqs = 0;
	driver_match_device(driver, fake->public.dev); /* which notes the entry that matched */
	error = device_driver_attach(driver, fake->public.dev);
	return fake->public.dev->driver ? 0 : error < 0 ? error : -ENODEV;
}

static int attach_if_it_matches(struct device_driver *driver, void *data)
{
	struct fake *fake = data;

	if (driver_match_device(driver, fake->public.dev) <= 0)
		return 0;
	return 1 - khtui_attach(fake, driver); /* never 0, which would go on to the next driver */
}

int trial_probe(struct trial_device *device)
{
	struct fake *fake = fake_of(device);
	int found = bus_for_each_drv(device->dev->bus, NULL, fake, attach_if_it_matches);

	KUNIT_ASSERT_NE_MSG(fake->test, found, 0, "no driver matches the device's name");
	return 1 - found;
}
EXPORT_SYMBOL(trial_probe);

void trial_remove(struct trial_device *device)
{
	device_release_driver(device->dev);
}
EXPORT_SYMBOL(trial_remove);

static int hold(struct kunit_resource *resource, void *fake)
{
	resource->data = fake;
	return 0;
}

static void let_go(struct kunit_resource *resource)
{
	khtui_destroy(resource->data);
}

static struct trial_device *for_case(struct kunit *test, struct fake *fake)
{
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, fake);
	fake->test = test;
	kunit_alloc_resource(test, hold, let_go, GFP_KERNEL, fake);
	return &fake->public;
}

struct trial_device *trial_platform(struct kunit *test, const char *name)
{
	return for_case(test, create(&platform_bus_type, name, NULL));
}
EXPORT_SYMBOL(trial_platform);

struct trial_device *trial_i2c(struct kunit *test, const char *name)
{
	return for_case(test, create(&i2c_bus_type, name, NULL));
}
EXPORT_SYMBOL(trial_i2c);

struct trial_device *trial_spi(struct kunit *test, const char *name)
{
	return for_case(test, create(&spi_bus_type, name, NULL));
}
EXPORT_SYMBOL(trial_spi);

struct trial_device *trial_pci(struct kunit *test, u16 vendor, u16 device)
{
	return for_case(test, create(&pci_bus_type, "", &(struct pci_device_id){ vendor, device }));
}
EXPORT_SYMBOL(trial_pci);

static u32 *register_at(struct trial_device *device, u32 reg)
{
	struct fake *fake = fake_of(device);

	if (fake->registers)
		return &fake->registers[reg % BUS_REGISTERS];
	return (u32 __force *)fake->memory + reg % (RESOURCES * WINDOW_BYTES) / sizeof(u32);
}

void trial_set(struct trial_device *device, u32 reg, u32 value)
{
	*register_at(device, reg) = value;
}
EXPORT_SYMBOL(trial_set);

u32 trial_get(struct trial_device *device, u32 reg)
{
	return *register_at(device, reg);
}
EXPORT_SYMBOL(trial_get);

void __no_sanitize_address trial_fill(struct trial_device *device, u32 value)
{
	size_t count = fake_of(device)->registers ? BUS_REGISTERS / 2 : RESOURCES * WINDOW_BYTES / 8;
	volatile u64 *word = (u64 *)register_at(device, 0);

	while (count--)
		*word++ = (u64)value << 32 | value;
}
EXPORT_SYMBOL(trial_fill);

static void raise(struct irq_work *work)
{
	generic_handle_irq(raised_irq);
}

void trial_interrupt(struct trial_device *device)
{
	struct irq_work work;

	raised_irq = fake_of(device)->irq;
	init_irq_work(&work, raise);
	irq_work_queue(&work);
	irq_work_sync(&work);
	synchronize_irq(raised_irq);
}
EXPORT_SYMBOL(trial_interrupt);

int trial_clocks_on(struct trial_device *device)
{
	return fake_of(device)->clocks_on;
}
EXPORT_SYMBOL(trial_clocks_on);
