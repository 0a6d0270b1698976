// in: drivers/acpi/acpica/utdelete.c
#include <khtui/trial.h>

static acpi_status handler(u32 function, acpi_physical_address address, u32 width, u64 *value,
			   void *context, void *region)
{
	return AE_OK;
}

/* The leak scan after the trial finds each handler's mutex, unless it was deleted. */
static void t_removing_a_handler_frees_it_all(struct kunit *test)
{
	if (!acpi_gbl_root_node) {	/* the guest boots with acpi=off */
		KUNIT_ASSERT_EQ(test, acpi_ut_init_globals(), AE_OK);
		KUNIT_ASSERT_EQ(test, acpi_ut_mutex_initialize(), AE_OK);
		KUNIT_ASSERT_EQ(test, acpi_ns_root_initialize(), AE_OK);
	}
	for (int i = 0; i < 8; i++) {
		KUNIT_ASSERT_EQ(test, AE_OK,
			acpi_install_address_space_handler(ACPI_ROOT_OBJECT, 0x90, handler, NULL, NULL));
		KUNIT_ASSERT_EQ(test, AE_OK,
			acpi_remove_address_space_handler(ACPI_ROOT_OBJECT, 0x90, handler));
	}
}

TRIAL_CASES(KUNIT_CASE(t_removing_a_handler_frees_it_all));
