// in: drivers/virt/acrn/vm.c
#include <khtui/trial.h>

TRIAL_REPLACE(void, acrn_ioeventfd_deinit, struct acrn_vm *vm) {}
TRIAL_REPLACE(void, acrn_irqfd_deinit, struct acrn_vm *vm) {}
TRIAL_REPLACE(void, acrn_ioreq_deinit, struct acrn_vm *vm) {}
TRIAL_REPLACE(void, acrn_vm_all_ram_unmap, struct acrn_vm *vm) {}

static void t_refused_destroy_releases_nothing(struct kunit *test)
{
	struct acrn_vm *vm = kunit_kzalloc(test, sizeof(*vm), GFP_KERNEL);

	vm->vmid = 1;
	list_add(&vm->list, &acrn_vm_list);
	trial_fail(hcall_destroy_vm, 0, -EBUSY);
	KUNIT_EXPECT_EQ(test, acrn_vm_destroy(vm), -EBUSY);
	KUNIT_EXPECT_FALSE(test, list_empty(&vm->list));

	trial_fail(hcall_destroy_vm, 0, 0);
	KUNIT_EXPECT_EQ(test, acrn_vm_destroy(vm), 0);
	KUNIT_EXPECT_TRUE(test, list_empty(&vm->list));
	KUNIT_EXPECT_EQ(test, trial_calls(acrn_ioeventfd_deinit), 1);
	KUNIT_EXPECT_EQ(test, trial_calls(acrn_ioreq_deinit), 1);
	list_del(&vm->list);
}

TRIAL_CASES(KUNIT_CASE(t_refused_destroy_releases_nothing));
