// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Putting a fake device on each bus, and answering its I2C and SPI transfers from registers. */
#include <linux/dma-mapping.h>
#include <linux/i2c.h>
#include <linux/platform_device.h>
#include <linux/spi/spi.h>
#include "lab.h"

#define I2C_ADDRESS 0x48
/* QEMU's "edu" function, which is there only to lend its identity. */
#define SPARE_PCI_VENDOR 0x1234
#define SPARE_PCI_DEVICE 0x11e8

#ifndef HAS_SPI_ALLOC_HOST
#define spi_alloc_host spi_alloc_master
#endif

/* How far one message has come. */
struct cursor {
	int address_bytes, value_bytes;
	u32 value;
};

static int shift_of(struct fake *fake, int byte)
{
	return 8 * (fake->public.low_byte_first ? byte : fake->public.value_bytes - 1 - byte);
}

static void take(struct fake *fake, struct cursor *at, u8 byte)
{
	struct trial_device *device = &fake->public;

	if (at->address_bytes < device->address_bytes) {
		fake->address = at->address_bytes++ ? fake->address << 8 | byte : byte;
		if (at->address_bytes == device->address_bytes)
			fake->address &= device->address_mask;
		return;
	}
	at->value = (at->value_bytes ? at->value : 0) | (u32)byte << shift_of(fake, at->value_bytes);
	if (++at->value_bytes < device->value_bytes)
		return;
	at->value_bytes = 0;
	trial_set(device, fake->address, at->value);
	if (device->on_write)
		device->on_write(device, fake->address);
	fake->address++;
}

static u8 give(struct fake *fake, struct cursor *at)
{
	struct trial_device *device = &fake->public;
	u8 byte;

	if (!at->value_bytes && device->on_read)
		device->on_read(device, fake->address);
	byte = trial_get(device, fake->address) >> shift_of(fake, at->value_bytes);
	if (++at->value_bytes >= device->value_bytes) {
		at->value_bytes = 0;
		fake->address++;
	}
	return byte;
}

static int i2c_exchange(struct i2c_adapter *adapter, struct i2c_msg *messages, int count)
{
	struct fake *fake = i2c_get_adapdata(adapter);
	struct i2c_msg *message;
	int i;

	for (message = messages; message < messages + count; message++) {
		struct cursor at = {};

		for (i = 0; i < message->len; i++)
			if (message->flags & I2C_M_RD)
				message->buf[i] = give(fake, &at);
			else
				take(fake, &at, message->buf[i]);
	}
	return count;
}

static u32 i2c_abilities(struct i2c_adapter *adapter)
{
	return I2C_FUNC_I2C | I2C_FUNC_SMBUS_EMUL | I2C_FUNC_SMBUS_READ_BLOCK_DATA;
}

int khtui_add_i2c(struct fake *fake, const char *name)
{
	static const struct i2c_algorithm algorithm = {
		.master_xfer = i2c_exchange, .functionality = i2c_abilities
	};
	struct i2c_adapter *adapter = kzalloc(sizeof(*adapter), GFP_KERNEL | __GFP_NOFAIL);
	struct i2c_board_info info = { .addr = I2C_ADDRESS, .irq = fake->irq };
	struct i2c_client *client;
	int error;

	adapter->algo = &algorithm;
	strscpy(adapter->name, "khtui", sizeof(adapter->name));
	i2c_set_adapdata(adapter, fake);
	error = i2c_add_adapter(adapter);
	if (error)
		return error;
	fake->adapter = adapter;
	strscpy(info.type, name, sizeof(info.type));
	client = i2c_new_client_device(adapter, &info);
	if (IS_ERR(client))
		return PTR_ERR(client);
	fake->public.client = client;
	fake->public.dev = &client->dev;
	return 0;
}

/* Once the address has gone by, a transfer that can receive is a read. */
static int spi_exchange(struct spi_controller *controller, struct spi_message *message)
{
	struct fake *fake = spi_controller_get_devdata(controller);
	struct spi_transfer *transfer;
	struct cursor at = {};
	int i;

	list_for_each_entry(transfer, &message->transfers, transfer_list) {
		const u8 *sent = transfer->tx_buf;
		u8 *received = transfer->rx_buf;

		for (i = 0; i < transfer->len; i++) {
			bool is_address = sent && at.address_bytes < fake->public.address_bytes;

			if (sent && (is_address || !received))
				take(fake, &at, sent[i]);
			if (received)
				received[i] = is_address ? 0 : give(fake, &at);
		}
		message->actual_length += transfer->len;
	}
	message->status = 0;
	spi_finalize_current_message(controller);
	return 0;
}

int khtui_add_spi(struct fake *fake, const char *name)
{
	struct spi_controller *controller = spi_alloc_host(khtui_parent, 0);
	struct spi_board_info info = { .max_speed_hz = 1000000, .irq = fake->irq };
	int error;

	if (!controller)
		return -ENOMEM;
	spi_controller_set_devdata(controller, fake);
	controller->bus_num = -1;
	controller->num_chipselect = 1;
	controller->mode_bits = SPI_CPOL | SPI_CPHA | SPI_CS_HIGH | SPI_LSB_FIRST | SPI_3WIRE;
	controller->transfer_one_message = spi_exchange;
	error = spi_register_controller(controller);
	if (error)
		return error;
	fake->controller = controller;
	strscpy(info.modalias, name, sizeof(info.modalias));
	fake->public.spi = spi_new_device(controller, &info);
	if (!fake->public.spi)
		return -ENODEV;
	fake->public.dev = &fake->public.spi->dev;
	return 0;
}

static struct resource window(struct fake *fake, int index)
{
	return (struct resource)DEFINE_RES_MEM(khtui_window(fake, index), WINDOW_BYTES);
}

int khtui_add_platform(struct fake *fake, const char *name)
{
	struct resource resources[2 * RESOURCES];
	struct platform_device_info info = {
		.parent = khtui_parent, .name = name, .id = fake->slot,
		.res = resources, .num_res = ARRAY_SIZE(resources), .dma_mask = DMA_BIT_MASK(32),
	};
	struct platform_device *device;
	int i;

	for (i = 0; i < RESOURCES; i++) {
		resources[i] = window(fake, i);
		resources[RESOURCES + i] = (struct resource)DEFINE_RES_IRQ(fake->irq + i);
	}
	device = platform_device_register_full(&info);
	if (IS_ERR(device))
		return PTR_ERR(device);
	fake->public.pdev = device;
	fake->public.dev = &device->dev;
	return 0;
}

int khtui_add_pci(struct fake *fake, const struct pci_device_id *id)
{
	static struct pci_dev *spare;
	int i;

	spare = spare ?: pci_get_device(SPARE_PCI_VENDOR, SPARE_PCI_DEVICE, NULL);
	if (!spare || !id)
		return -ENODEV;
	spare->vendor = id->vendor;
	spare->device = id->device;
	spare->subsystem_vendor = id->subvendor;
	spare->subsystem_device = id->subdevice;
	spare->class = id->class;
	spare->irq = fake->irq;
	atomic_set(&spare->enable_cnt, 0);
	for (i = 0; i < RESOURCES; i++) {
		if (spare->resource[i].parent)
			release_resource(&spare->resource[i]);
		spare->resource[i] = window(fake, i);
		insert_resource(&iomem_resource, &spare->resource[i]);
	}
	fake->public.pci = spare;
	fake->public.dev = &spare->dev;
	return 0;
}

/* Older kernels drop the first reference as they unregister it, and newer ones leave that to us. */
static void delete_controller(struct spi_controller *controller)
{
	struct device *device = get_device(&controller->dev);

	spi_unregister_controller(controller);
	if (kref_read(&device->kobj.kref) > 1)
		put_device(device);
	put_device(device);
}

void khtui_delete(struct fake *fake)
{
	if (fake->public.pdev)
		platform_device_unregister(fake->public.pdev);
	if (fake->controller)
		delete_controller(fake->controller);
	if (fake->adapter)
		i2c_del_adapter(fake->adapter);
	kfree(fake->adapter);
}
