// in: drivers/mtd/nand/raw/omap2.c
#include <khtui/trial.h>

static struct device *asked;

TRIAL_REPLACE(struct dma_chan *, dma_request_chan, struct device *dev, const char *name)
{
	asked = dev;
	return ERR_PTR(-EPROBE_DEFER);
}

/* The device tree gives the DMA request line to the GPMC, whose child the chip is. */
static void t_channel_is_the_parents(struct kunit *test)
{
	struct omap_nand_info *info = kunit_kzalloc(test, sizeof(*info), GFP_KERNEL);

	info->pdev = trial_platform(test, "nand")->pdev;
	info->xfer_type = NAND_OMAP_PREFETCH_DMA;
	KUNIT_EXPECT_EQ(test, omap_nand_attach_chip(&info->nand), -EPROBE_DEFER);
	KUNIT_EXPECT_PTR_EQ(test, asked, info->pdev->dev.parent);
}

TRIAL_CASES(KUNIT_CASE(t_channel_is_the_parents));
