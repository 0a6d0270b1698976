// in: drivers/pinctrl/ti/pinctrl-ti-iodelay.c
#include <khtui/trial.h>

static int map_group(struct kunit *test, bool has_pins)
{
	struct trial_device *device = trial_platform(test, "iodelay");
	struct device_node *group = trial_child(trial_node(device), "group");
	struct pinctrl_pin_desc pin;
	struct ti_iodelay_device iod = { .dev = device->dev, .reg_data = &dra7_iodelay_data, .pa = &pin };
	struct pinctrl_dev *pctl = kunit_kzalloc(test, sizeof(*pctl), GFP_KERNEL);
	struct pinctrl_map *map;
	unsigned int maps;

	pctl->driver_data = &iod;
	trial_property(trial_node(device), "#pinctrl-cells", 2);
	if (has_pins)
		trial_property(group, "pinctrl-pin-array", dra7_iodelay_data.reg_start_offset, 1, 2);
	trial_fail(pinctrl_generic_add_group, 0, 0);
	return ti_iodelay_dt_node_to_map(pctl, group, &map, &maps);
}

static void t_missing_pins_are_reported(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, map_group(test, false), -ENOENT);
}

static void t_pins_are_mapped(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, map_group(test, true), 0);
}

TRIAL_CASES(KUNIT_CASE(t_missing_pins_are_reported), KUNIT_CASE(t_pins_are_mapped));
