// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* /proc/khtui, through which the guest's init runs a trial and the parts of a sweep. */
#include <linux/moduleloader.h>
#include <linux/proc_fs.h>
#include <linux/set_memory.h>
#include <linux/uaccess.h>
#include <asm/sections.h>
#include "lab.h"

extern struct atomic_notifier_head panic_notifier_list; /* its header has moved over time */

#define NOT_RUN 127 /* as a step's status */
#define MOST_SUITES 16
#define MOST_DRIVERS 8

struct world khtui_world;

static struct kunit_suite *suites[MOST_SUITES];
static struct device_driver *drivers[MOST_DRIVERS];
static int (*suites_own_init)(struct kunit *test);
static int (*modules_own_init)(void);
static struct module *loading;
static bool keeps_modules;

static struct fake *swept;
static struct device_driver *swept_driver;

static void put_in(void **table, int size, void *entry)
{
	int i;

	for (i = 0; i < size; i++) {
		if (!table[i]) {
			table[i] = entry;
			return;
		}
	}
	WARN(1, "khtui takes at most %d suites or drivers", size);
}

void khtui_add_suites(struct kunit_suite **more, int count)
{
	while (count--)
		put_in((void **)suites, MOST_SUITES, *more++);
}
EXPORT_SYMBOL(khtui_add_suites);

void khtui_add_driver(struct device_driver *driver)
{
	put_in((void **)drivers, MOST_DRIVERS, driver);
}
EXPORT_SYMBOL(khtui_add_driver);

/* No part of a module is freed after its init, so a trial can call __init functions. */
bool module_init_section(const char *name)
{
	return false;
}

/* Nor is the kernel's own init code, which lookups.c sees to. x86 makes it unexecutable. */
static void let_init_code_run(void)
{
	unsigned long start = (unsigned long)_sinittext & PAGE_MASK;
	int pages = PFN_UP((unsigned long)_einittext - start);

	set_memory_ro(start, pages);
	set_memory_x(start, pages);
}

/* Without its hardware a module may refuse to load, and would take its trial with it. */
static int init_and_stay(void)
{
	struct module *module = loading;
	int error = modules_own_init();

	if (error < 0) {
		tell("stays after %d", -error);
		module->exit = NULL;
	}
	return 0;
}

static void drop_from(void **table, int size, struct module *module)
{
	while (size--)
		if (within_module((unsigned long)table[size], module))
			table[size] = NULL;
}

static int module_moves(struct notifier_block *block, unsigned long state, void *data)
{
	struct module *module = data;

	if (state == MODULE_STATE_COMING && keeps_modules && module->init) {
		loading = module;
		modules_own_init = module->init;
		module->init = init_and_stay;
	} else if (state == MODULE_STATE_GOING) {
		drop_from((void **)suites, MOST_SUITES, module);
		drop_from((void **)drivers, MOST_DRIVERS, module);
	}
	return NOTIFY_OK;
}

static int begin_case(struct kunit *test)
{
	khtui_forget_calls();
	return suites_own_init ? suites_own_init(test) : 0;
}

static int run_trial(void)
{
	int i;

	keeps_modules = false;
#ifdef HAS_KUNIT_RUNNING
	static_branch_inc(&kunit_running);
#endif
	for (i = 0; i < MOST_SUITES; i++) {
		if (!suites[i])
			continue;
		suites_own_init = suites[i]->init;
		suites[i]->init = begin_case;
		kunit_run_tests(suites[i]);
		suites[i]->init = suites_own_init;
	}
	khtui_forget_calls();
	return 0;
}

static int make_device(unsigned int number)
{
	swept_driver = number < MOST_DRIVERS ? drivers[number] : NULL;
	swept = swept_driver && swept_driver->p ? khtui_fake_for(swept_driver) : NULL;
	if (!swept)
		return -ENXIO;
	khtui_open_balance(swept);
	return 0;
}

static int end_attempt(void)
{
	if (swept)
		khtui_destroy(swept);
	swept = NULL;
	return khtui_tell_survivors() ? -EAGAIN : 0;
}

/* Returns 0, or an error for init to act on. */
static int obey(const char *command)
{
	struct world *world = &khtui_world;
	int first, second;

	if (sscanf(command, "arm %d %d", &first, &second) == 2) {
		khtui_forget_sites();
		khtui_arm(first, second);
		khtui_track(true);
	} else if (!strcmp(command, "disarm")) {
		khtui_track(false);
		khtui_arm(0, 0);
		if (swept)
			khtui_tell_balance(swept);
	} else if (str_has_prefix(command, "world")) {
		sscanf(command, "world %u %d %d %d %d", &world->fill, &world->value_bytes,
		       &world->low_byte_first, &world->kindness, &world->lenient);
	} else if (sscanf(command, "device %d", &first) == 1) {
		return make_device(first);
	} else if (!strcmp(command, "bind")) {
		return khtui_attach(swept, swept_driver);
	} else if (!strcmp(command, "unbind")) {
		trial_remove(&swept->public);
	} else if (!strcmp(command, "end")) {
		return end_attempt();
	} else if (!strcmp(command, "sites")) {
		khtui_tell_sites();
	} else if (!strcmp(command, "keep")) {
		keeps_modules = true;
	} else if (!strcmp(command, "trial")) {
		return run_trial();
	} else if (!strcmp(command, "booted")) {
		let_init_code_run();
	} else if (!strcmp(command, "leak")) {
		khtui_known_leak();
	} else if (!strcmp(command, "leaks")) {
		return khtui_scan_for_leaks() ? 0 : -NOT_RUN;
	} else {
		return -EINVAL;
	}
	return 0;
}

static ssize_t hear(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
	char command[80] = "";
	int error;

	if (size >= sizeof(command) || copy_from_user(command, text, size))
		return -EINVAL;
	error = obey(command);
	return error < 0 ? error : size;
}

/* How far a probe came is worth knowing even if it crashed. */
static int panics(struct notifier_block *block, unsigned long state, void *data)
{
	if (swept)
		khtui_tell_sites();
	return NOTIFY_OK;
}

static int __init open_lab(void)
{
	static struct notifier_block crash = { .notifier_call = panics };
	static const struct proc_ops operations = { .proc_write = hear };
	static struct notifier_block modules = { .notifier_call = module_moves };

	atomic_notifier_chain_register(&panic_notifier_list, &crash);
	proc_create("khtui", 0200, NULL, &operations);
	return register_module_notifier(&modules);
}
late_initcall(open_lab);
