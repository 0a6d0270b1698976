// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* /proc/khtui, through which the guest's init runs a trial and the parts of a sweep. */
#include <linux/moduleloader.h>
#include <linux/pci.h>
#include <linux/proc_fs.h>
#include <linux/uaccess.h>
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
static struct balance {
	int clocks, runtime_pm, pm_users, nodes, pci;
} at_first;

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

static struct balance balance(void)
{
	struct device *device = swept->public.dev;

	return (struct balance){
		.clocks = swept->clocks_on,
		.runtime_pm = -device->power.disable_depth,
		.pm_users = atomic_read(&device->power.usage_count),
		.nodes = khtui_node_references(),
		.pci = swept->pci ? atomic_read(&swept->pci->enable_cnt) : 0,
	};
}

static void tell_difference(const char *what, int difference)
{
	if (difference)
		tell("left %s %d", what, difference);
}

static int tell_balance(void)
{
	struct balance now;

	if (!swept)
		return 0;
	now = balance();
	tell_difference("clocks", now.clocks - at_first.clocks);
	tell_difference("runtime_pm", now.runtime_pm - at_first.runtime_pm);
	tell_difference("pm_users", now.pm_users - at_first.pm_users);
	tell_difference("nodes", now.nodes - at_first.nodes);
	tell_difference("pci", now.pci - at_first.pci);
	return 0;
}

static int make_device(unsigned int number)
{
	swept_driver = number < MOST_DRIVERS ? drivers[number] : NULL;
	swept = swept_driver && swept_driver->p ? khtui_fake_for(swept_driver) : NULL;
	if (!swept)
		return -ENXIO;
	at_first = balance();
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
	int first, second, third, fourth;

	if (sscanf(command, "arm %d %d", &first, &second) == 2) {
		khtui_forget_sites();
		khtui_arm(first, second);
		khtui_track(true);
	} else if (!strcmp(command, "disarm")) {
		khtui_track(false);
		khtui_arm(0, 0);
		return tell_balance();
	} else if (sscanf(command, "world %u %d %d %d", &first, &second, &third, &fourth) == 4) {
		khtui_world = (struct world){ first, second, third, fourth };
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
