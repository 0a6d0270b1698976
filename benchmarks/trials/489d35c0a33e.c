// in: drivers/pci/pcie/ptm.c
#include <khtui/trial.h>

static char logged[80];

TRIAL_REPLACE(void, pci_info, struct pci_dev *dev, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(logged, sizeof(logged), format, args);
	va_end(args);
}

static void t_granularity_is_in_ns(struct kunit *test)
{
	/* Newer kernels have dropped the second parameter. */
	int (*volatile enable)(struct pci_dev *, u8 *) = (void *)pci_enable_ptm;
	struct pci_dev *dev = kunit_kzalloc(test, sizeof(*dev), GFP_KERNEL);

	dev->pcie_flags_reg = PCI_EXP_TYPE_ROOT_PORT << 4;
	dev->ptm_cap = 0x100;
	dev->ptm_root = 1;
	dev->ptm_granularity = 4;
	trial_fail(pci_read_config_dword, 0, 0);
	trial_fail(pci_write_config_dword, 0, 0);
	KUNIT_ASSERT_EQ(test, enable(dev, NULL), 0);
	KUNIT_EXPECT_STREQ(test, logged, "PTM enabled (root), 4ns granularity\n");
}

TRIAL_CASES(KUNIT_CASE(t_granularity_is_in_ns));
