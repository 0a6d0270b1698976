// in: drivers/clk/rockchip/clk-rk3399.c
#include <khtui/trial.h>
#include <linux/clk.h>

/* The manual: bit 2 of CLKSEL_CON31 selects xin12m for clk_i2sout. */
static void t_i2sout_follows_its_select_bit(struct kunit *test)
{
	struct trial_device *cru = trial_platform(test, "cru");
	struct clk *xin12m = clk_register_fixed_rate(NULL, "xin12m", NULL, 0, 12000000);
	struct clk *out;

	trial_fill(cru, 0x1401); /* no PLL divides by zero */
	trial_set(cru, 0x17c, BIT(2));
	rk3399_clk_init(trial_node(cru));
	out = __clk_lookup("clk_i2sout");
	KUNIT_ASSERT_NOT_NULL(test, out);
	KUNIT_EXPECT_TRUE(test, clk_is_match(clk_get_parent(out), xin12m));
}

TRIAL_CASES(KUNIT_CASE(t_i2sout_follows_its_select_bit));
