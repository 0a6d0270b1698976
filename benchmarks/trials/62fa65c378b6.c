// in: drivers/video/fbdev/atmel_lcdfb.c
#include <khtui/trial.h>

static void t_second_gpio_without_memory(struct kunit *test)
{
	struct trial_device *device = trial_platform(test, "atmel,at91sam9261-lcdc");
	struct device_node *display = trial_child(trial_node(device), "display");

	trial_property(display, "bits-per-pixel", 16);
	trial_property(display, "atmel,guard-time", 1);
	trial_property(display, "atmel,lcdcon2", 0);
	trial_property(display, "atmel,dmacon", 0);
	trial_fail(of_parse_phandle, 1, of_node_get(display));
	trial_fail(gpiod_count, 0, 2);
	trial_fail(devm_gpiod_get_index, 0, NULL);	/* an optional GPIO, which accepts anything */
	trial_fail(devm_kzalloc, 2, NULL);
	KUNIT_EXPECT_EQ(test, trial_probe(device), -ENOMEM);
	KUNIT_EXPECT_EQ(test, trial_calls(devm_kzalloc), 2);
}

TRIAL_CASES(KUNIT_CASE(t_second_gpio_without_memory));
