// in: drivers/spi/spi-nxp-fspi.c
#include <khtui/trial.h>

static bool can_read(struct kunit *test, u32 mode, u8 width)
{
	struct spi_device *spi = kunit_kzalloc(test, sizeof(*spi), GFP_KERNEL);
	struct nxp_fspi *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);
	struct spi_mem mem = { .spi = spi };
	u8 data[8];
	struct spi_mem_op op = SPI_MEM_OP(SPI_MEM_OP_CMD(0x6b, 1), SPI_MEM_OP_ADDR(3, 0, 1),
					  SPI_MEM_OP_NO_DUMMY, SPI_MEM_OP_DATA_IN(8, data, width));

	f->devtype_data = (void *)&lx2160a_data;
	f->memmap_phy_size = SZ_1M;
	spi->mode = mode;
	spi->controller = kunit_kzalloc(test, sizeof(*spi->controller), GFP_KERNEL);
	spi_controller_set_devdata(spi->controller, f);
	return nxp_fspi_supports_op(&mem, &op);
}

static void t_only_wired_widths_are_used(struct kunit *test)
{
	KUNIT_EXPECT_FALSE(test, can_read(test, 0, 4));
	KUNIT_EXPECT_FALSE(test, can_read(test, SPI_RX_QUAD, 8));
	KUNIT_EXPECT_TRUE(test, can_read(test, SPI_RX_QUAD, 4));
	KUNIT_EXPECT_TRUE(test, can_read(test, 0, 1));
}

TRIAL_CASES(KUNIT_CASE(t_only_wired_widths_are_used));
