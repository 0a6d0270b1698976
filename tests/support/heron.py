"""A small driver of our own for a real kernel tree, with faults to plant and trials for them."""

from tests.support.repos import Repo

PATH = "drivers/misc/heron.c"
DRIVER = """// SPDX-License-Identifier: GPL-2.0
/*
 * Like any driver, it starts with a comment
 * of several lines.
 */
#include <linux/clk.h>
#include <linux/io.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/platform_device.h>
#include <linux/slab.h>

#define HERON_ID	0x00
#define HERON_GAIN	0x04
#define HERON_CHANNELS	4

struct heron {
	void __iomem *base;
	struct clk *clk;
	u8 gains[HERON_CHANNELS];
	int irq;
};

static int heron_set_gain(struct heron *heron, unsigned int channel, u8 gain)
{
	u32 value = readl(heron->base + HERON_GAIN);

	if (channel >= HERON_CHANNELS)
		return -EINVAL;

	heron->gains[channel] = gain;
	value &= ~(0xffU << (8 * channel));
	value |= (u32)gain << (8 * channel);
	writel(value, heron->base + HERON_GAIN);
	return 0;
}

static int heron_probe(struct platform_device *pdev)
{
	struct heron *heron;
	int ret;

	heron = devm_kzalloc(&pdev->dev, sizeof(*heron), GFP_KERNEL);
	if (!heron)
		return -ENOMEM;

	heron->base = devm_platform_ioremap_resource(pdev, 0);
	if (IS_ERR(heron->base))
		return PTR_ERR(heron->base);

	heron->clk = devm_clk_get(&pdev->dev, "core");
	if (IS_ERR(heron->clk))
		return PTR_ERR(heron->clk);

	ret = clk_prepare_enable(heron->clk);
	if (ret)
		return ret;

	ret = platform_get_irq(pdev, 0);
	if (ret < 0)
		goto disable;

	heron->irq = ret;
	platform_set_drvdata(pdev, heron);
	return heron_set_gain(heron, 0, 1);

disable:
	clk_disable_unprepare(heron->clk);
	return ret;
}

static void heron_remove(struct platform_device *pdev)
{
	struct heron *heron = platform_get_drvdata(pdev);

	clk_disable_unprepare(heron->clk);
}

static struct platform_driver heron_driver = {
	.probe = heron_probe,
	.remove = heron_remove,
	.driver = { .name = "heron" },
};
module_platform_driver(heron_driver);

MODULE_DESCRIPTION("A four-channel amplifier that does not exist");
MODULE_LICENSE("GPL");
"""
_OPTION = '\nconfig HERON\n\ttristate "Heron amplifier"\n\tdepends on HAS_IOMEM && HAVE_CLK\n'

# Each is the right text, and the faulty one.
SHIFT = ("(u32)gain << (8 * channel)", "(u32)gain << (4 * channel)")
BOUNDS = ("\tif (channel >= HERON_CHANNELS)\n\t\treturn -EINVAL;\n\n", "")
CLOCK = ("\tif (ret < 0)\n\t\tgoto disable;", "\tif (ret < 0)\n\t\treturn ret;")
CLOCK_LABEL = ("\ndisable:\n\tclk_disable_unprepare(heron->clk);\n\treturn ret;\n", "")


def trial(body: str, helpers: str = "") -> str:
    """Return a trial whose one case has a probed `device` and its `heron`."""
    return f"""// in: {PATH}
#include <khtui/trial.h>
{helpers}
static void it_works(struct kunit *test)
{{
	struct trial_device *device = trial_platform(test, "heron");
	struct heron *heron;

	KUNIT_ASSERT_EQ(test, trial_probe(device), 0);
	heron = platform_get_drvdata(device->pdev);
{body}
}}

static struct kunit_case trial_cases[] = {{ KUNIT_CASE(it_works), {{}} }};
static struct kunit_suite trial_suite = {{ .name = "heron", .test_cases = trial_cases }};
kunit_test_suite(trial_suite);
"""


GAIN_TRIAL = trial(
    "\theron_set_gain(heron, 1, 5);\n\tKUNIT_EXPECT_EQ(test, trial_get(device, 4), 0x0501);"
)


def with_faults(*faults: tuple[str, str]) -> str:
    text = DRIVER
    for right, wrong in faults:
        assert right in text
        text = text.replace(right, wrong)
    return text


def commit(kernel: Repo, *faults: tuple[str, str]) -> None:
    """Commit the driver with these faults, and leave the right one in the work tree."""
    misc = kernel.root / "drivers/misc"
    for name, line in (("Kconfig", _OPTION), ("Makefile", "obj-$(CONFIG_HERON) += heron.o\n")):
        (misc / name).write_text((misc / name).read_text() + line)
    (kernel.root / PATH).write_text(with_faults(*faults))
    kernel.git("add", "-f", "drivers/misc/Kconfig", "drivers/misc/Makefile", PATH)
    kernel.git("commit", "-qm", "misc: add the Heron amplifier")
    (kernel.root / PATH).write_text(DRIVER)
