// in: drivers/misc/enclosure.c
#include <khtui/trial.h>

static void t_slot_survives_a_replug(struct kunit *test)
{
	static struct enclosure_component_callbacks callbacks;
	struct device *host = trial_platform(test, "host")->dev;
	struct device *disk = trial_platform(test, "disk")->dev;
	struct enclosure_device *edev = enclosure_register(host, "shelf", 1, &callbacks);
	struct enclosure_component *slot;
	struct kernfs_node *before, *after;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, edev);
	slot = enclosure_component_alloc(edev, 0, ENCLOSURE_COMPONENT_DEVICE, "slot");
	KUNIT_ASSERT_EQ(test, enclosure_component_register(slot), 0);
	before = sysfs_get_dirent(slot->cdev.kobj.sd, "status");	/* as an open file holds it */
	for (int i = 0; i < 2; i++) {
		KUNIT_ASSERT_EQ(test, enclosure_add_device(edev, 0, disk), 0);
		KUNIT_ASSERT_EQ(test, enclosure_remove_device(edev, disk), 0);
		KUNIT_ASSERT_TRUE(test, device_is_registered(&slot->cdev));
	}
	after = sysfs_get_dirent(slot->cdev.kobj.sd, "status");
	KUNIT_EXPECT_PTR_EQ_MSG(test, before, after, "the slot's files went stale");
	sysfs_put(before);
	sysfs_put(after);
	enclosure_unregister(edev);
}

TRIAL_CASES(KUNIT_CASE(t_slot_survives_a_replug));
