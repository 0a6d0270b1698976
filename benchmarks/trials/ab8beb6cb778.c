// in: drivers/clk/rockchip/clk-rk3188.c
#include <khtui/trial.h>

static void t_spdif_frac_has_its_parent(struct kunit *test)
{
	struct trial_device *cru = trial_platform(test, "cru");
	struct clk *parent;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, rk3188_common_clk_init(trial_node(cru), 0));
	parent = clk_get_parent(__clk_lookup("spdif_frac"));
	KUNIT_ASSERT_NOT_NULL_MSG(test, parent, "spdif_frac is an orphan");
	KUNIT_EXPECT_STREQ(test, __clk_get_name(parent), "spdif_pre");
}

TRIAL_CASES(KUNIT_CASE(t_spdif_frac_has_its_parent));
