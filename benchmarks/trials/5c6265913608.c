// in: drivers/hwtracing/intel_th/pci.c
#include <khtui/trial.h>

static void t_failed_probe_frees_its_vectors(struct kunit *test)
{
	const struct pci_device_id *id = intel_th_pci_id_table;
	struct trial_device *device = trial_pci(test, id->vendor, id->device);

	trial_fail(intel_th_alloc, 0, ERR_PTR(-ENOMEM));
	KUNIT_EXPECT_EQ(test, trial_probe(device), -ENOMEM);
	KUNIT_EXPECT_EQ(test, trial_calls(pci_alloc_irq_vectors), 1);
	KUNIT_EXPECT_EQ(test, trial_calls(pci_free_irq_vectors), 1);
}

TRIAL_CASES(KUNIT_CASE(t_failed_probe_frees_its_vectors));
