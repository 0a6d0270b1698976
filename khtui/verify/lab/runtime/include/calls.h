/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What khtui wraps around a file's calls. It comes before the file's own first line, so it may
 * include nothing. Each wrapper is an expression with the value of the call that it holds.
 */
#ifndef KHTUI_CALLS_H
#define KHTUI_CALLS_H

struct device_driver;
struct kunit_suite;

struct khtui_call {
	int site;
	const char *name;
	long skip_with;		/* what a sweep returns in place of calling; 1 if it must call */
	int skipped;
	long value;
	int outer;		/* the site that this task was in before */
	int allocated, freed;	/* the task's counts on entry */
};

void khtui_enter(struct khtui_call *call);
void khtui_leave(struct khtui_call *call);
long khtui_returned(struct khtui_call *call, long value);
int khtui_check(int site, int may_be_overruled, int holds);
void khtui_add_driver(struct device_driver *driver);
void khtui_add_suites(struct kunit_suite **suites, int count);

#define KHTUI_FRAME(number, function, failure)						\
	struct khtui_call __khtui_##number __attribute__((cleanup(khtui_leave))) =	\
		{ number, function, failure };						\
	khtui_enter(&__khtui_##number)

/* Any call, of any type: it is counted, and its first allocation can be made to fail. */
#define KHTUI_WATCH(number, function, ...) ({ KHTUI_FRAME(number, function, 1); __VA_ARGS__; })

/* A call that gives a number or a pointer: it can also be left out. */
#define KHTUI_FALLIBLE(number, function, failure, ...) ({				\
	KHTUI_FRAME(number, function, failure);						\
	__typeof__(__VA_ARGS__) __khtui_value_##number = __khtui_##number.skipped ?	\
		(__typeof__(__VA_ARGS__))__khtui_##number.value : (__VA_ARGS__);	\
	(__typeof__(__VA_ARGS__))khtui_returned(&__khtui_##number,			\
						(long)__khtui_value_##number);		\
})

/* The condition of an `if` that gives up. A constant one stays so, as dead code may not link. */
#define KHTUI_GIVES_UP(number, may_be_overruled, ...) (__builtin_constant_p(!(__VA_ARGS__)) ?	\
	!!(__VA_ARGS__) : khtui_check(number, may_be_overruled, !!(__VA_ARGS__)))

#define KHTUI_AT_LOAD(name) static void __attribute__((constructor)) name(void)
#define KHTUI_DRIVER(variable) \
	KHTUI_AT_LOAD(khtui_add_##variable) { khtui_add_driver((void *)&variable.driver); }

#endif
