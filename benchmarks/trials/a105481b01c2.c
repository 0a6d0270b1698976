// in: drivers/pinctrl/freescale/pinctrl-imx1-core.c
#include <khtui/trial.h>

/* Returns how much is shown for a group of a controller that has one. */
static int show(struct kunit *test, unsigned int group)
{
	struct imx1_pinctrl_soc_info info = { .ngroups = 1 };
	struct imx1_pinctrl ipctl = { .info = &info };
	struct pinctrl_dev *pctl = kunit_kzalloc(test, sizeof(*pctl), GFP_KERNEL);
	char text[16];
	struct seq_file file = { .buf = text, .size = sizeof(text) };

	info.groups = kunit_kzalloc(test, sizeof(*info.groups), GFP_KERNEL);
	pctl->driver_data = &ipctl;
	imx1_pinconf_group_dbg_show(pctl, &file, group);
	return file.count;
}

static void t_only_real_groups_are_shown(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, show(test, 0), 1);
	KUNIT_EXPECT_EQ(test, show(test, 1), 0);
}

static struct kunit_case trial_cases[] = { KUNIT_CASE(t_only_real_groups_are_shown), {} };
static struct kunit_suite trial_suite = { .name = "pinctrl-imx1-core", .test_cases = trial_cases };
kunit_test_suite(trial_suite);
