// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Counting and failing the calls that khtui has wrapped. */
#include <linux/sched.h>
#include <linux/spinlock.h>
#include "lab.h"

#define MOST_NAMES 512
#define MOST_TASKS 16
#define MUST_CALL 1

/* For a trial, by the function's name. */
static struct named {
	char name[64];
	int calls, failing_call;
	bool fails_always;
	long value;
} names[MOST_NAMES];
static int name_count;

/* For a sweep, by the number of the call's place in the source. */
static struct site {
	int calls;
	bool allocates;
} sites[MOST_SITES];
static int site_count;
static int armed_site, armed_calls_left;

/* The tasks that are inside a wrapped call. */
static struct visit {
	struct task_struct *task;
	int site, allocated, freed;
} visits[MOST_TASKS];

static DEFINE_RAW_SPINLOCK(lock);

static struct named *named(const char *name)
{
	int i;

	for (i = 0; i < name_count; i++)
		if (!strncmp(names[i].name, name, sizeof(names[i].name) - 1))
			return &names[i];
	name_count = min(name_count + 1, MOST_NAMES);
	names[name_count - 1] = (struct named){};
	strscpy(names[name_count - 1].name, name, sizeof(names[0].name));
	return &names[name_count - 1];
}

static struct visit *visit_of(struct task_struct *task)
{
	int i;

	for (i = 0; in_task() && i < MOST_TASKS; i++)
		if (READ_ONCE(visits[i].task) == task)
			return &visits[i];
	return NULL;
}

/* Returns whether this is the call that has to fail. */
static bool reach(int site)
{
	site_count = max(site_count, site + 1);
	sites[site].calls++;
	return site == abs(armed_site) && !--armed_calls_left;
}

/* A real failure inside the callee is the truest, and shows how it reports one. */
static void inject(struct khtui_call *call)
{
	tell("failing");
	if (call->skip_with != MUST_CALL && armed_site < 0) {
		call->skipped = true;
		call->value = call->skip_with;
	} else if (in_task()) {
		current->fail_nth = 1;
	}
}

void khtui_enter(struct khtui_call *call)
{
	struct visit *visit;
	struct named *counted;
	unsigned long flags;
	bool is_armed;

	raw_spin_lock_irqsave(&lock, flags);
	counted = named(call->name);
	if (++counted->calls == counted->failing_call || counted->fails_always) {
		call->skipped = true;
		call->value = counted->value;
	}
	is_armed = reach(call->site);
	visit = visit_of(current) ?: visit_of(NULL);
	if (visit) {
		visit->task = current;
		call->outer = visit->site;
		call->allocated = visit->allocated;
		call->freed = visit->freed;
		visit->site = call->site;
	}
	raw_spin_unlock_irqrestore(&lock, flags);
	if (is_armed)
		inject(call);
}
EXPORT_SYMBOL(khtui_enter);

/* A call that refused, and kept nothing, can be said to have worked: no undo is owed for it. */
long khtui_returned(struct khtui_call *call, long value)
{
	struct visit *visit = visit_of(current);
	bool is_injected = call->skipped || (armed_site && armed_calls_left <= 0);

	if (!khtui_world.kindness || is_injected || !visit ||
	    visit->allocated - call->allocated > visit->freed - call->freed)
		return value;
	if (call->skip_with == -EIO && (int)value < 0)
		return 0;
	/* The driver will not give back what devres holds, so nothing real meets the blank there. */
	if (khtui_world.kindness == BLANK && call->skip_with == -ENOMEM && IS_ERR_VALUE(value) &&
	    str_has_prefix(call->name, "devm_"))
		return (long)khtui_blank();
	return value;
}
EXPORT_SYMBOL(khtui_returned);

int khtui_check(int site, int may_be_overruled, int holds)
{
	unsigned long flags;
	bool is_armed;

	raw_spin_lock_irqsave(&lock, flags);
	is_armed = reach(site);
	raw_spin_unlock_irqrestore(&lock, flags);
	if (is_armed)
		tell("failing");
	return is_armed || (holds && !(may_be_overruled && khtui_world.lenient));
}
EXPORT_SYMBOL(khtui_check);

void khtui_leave(struct khtui_call *call)
{
	struct visit *visit = visit_of(current);

	if (!visit)
		return;
	if (call->site == armed_site)
		current->fail_nth = 0;
	sites[call->site].allocates |= visit->allocated != call->allocated;
	visit->site = call->outer;
	if (!call->outer)
		WRITE_ONCE(visit->task, NULL);
}
EXPORT_SYMBOL(khtui_leave);

/* Returns the site that the allocation is made under; 0 if there is none. */
int khtui_note_allocation(void)
{
	struct visit *visit = visit_of(current);

	if (!visit)
		return 0;
	visit->allocated++;
	return visit->site;
}

void khtui_note_free(void)
{
	struct visit *visit = visit_of(current);

	if (visit)
		visit->freed++;
}

/* Fail the site's `nth` call from now: from inside, or if `site` is negative by leaving it out. */
void khtui_arm(int site, int nth)
{
	armed_calls_left = nth;
	armed_site = site;
}

void khtui_tell_sites(void)
{
	int i;

	for (i = 0; i < site_count; i++)
		if (sites[i].calls)
			tell("reached %d %d %d", i, sites[i].calls, sites[i].allocates);
	khtui_forget_sites();
}

void khtui_forget_sites(void)
{
	memset(sites, 0, site_count * sizeof(*sites));
}

void khtui_forget_calls(void)
{
	name_count = 0;
}

void khtui_fail(const char *function, int nth, long value)
{
	struct named *counted;
	unsigned long flags;

	raw_spin_lock_irqsave(&lock, flags);
	counted = named(function);
	counted->failing_call = nth > 0 ? counted->calls + nth : 0;
	counted->fails_always = !nth;
	counted->value = value;
	raw_spin_unlock_irqrestore(&lock, flags);
}
EXPORT_SYMBOL(khtui_fail);

int khtui_calls(const char *function)
{
	unsigned long flags;
	int calls;

	raw_spin_lock_irqsave(&lock, flags);
	calls = named(function)->calls;
	raw_spin_unlock_irqrestore(&lock, flags);
	return calls;
}
EXPORT_SYMBOL(khtui_calls);
