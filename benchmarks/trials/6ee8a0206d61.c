// in: drivers/hwtracing/intel_th/msu-sink.c
#include <khtui/trial.h>
#include <linux/platform_device.h>

static int alloc_window(struct kunit *test)
{
	struct trial_device *host = trial_platform(test, "host");
	struct device *th = kunit_kzalloc(test, 2 * sizeof(*th), GFP_KERNEL), *msc = th + 1;
	struct sg_table table, *sgt = &table;
	void *sink;
	int ret;

	KUNIT_ASSERT_EQ(test, dma_coerce_mask_and_coherent(host->dev, DMA_BIT_MASK(32)), 0);
	th->parent = host->dev;
	msc->parent = th;
	sink = msu_sink_assign(msc, &ret);
	ret = msu_sink_alloc_window(sink, &sgt, PAGE_SIZE);
	if (ret > 0 && sg_dma_address(table.sgl))
		dma_free_coherent(host->dev, PAGE_SIZE, sg_virt(table.sgl), sg_dma_address(table.sgl));
	sg_free_table(&table);
	msu_sink_unassign(sink);
	return ret;
}

static void t_no_memory_is_an_error(struct kunit *test)
{
	trial_fail(dma_alloc_coherent, 1, NULL);
	KUNIT_EXPECT_EQ(test, alloc_window(test), -ENOMEM);
}

static void t_window_is_allocated(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, alloc_window(test), 1);
}

TRIAL_CASES(KUNIT_CASE(t_no_memory_is_an_error), KUNIT_CASE(t_window_is_allocated));
