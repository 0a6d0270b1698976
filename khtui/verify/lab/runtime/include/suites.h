/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Comes before a trial, so that its suites run when khtui asks, and apart from any others. */
#include <kunit/test.h>
#include <khtui/calls.h>

#define KHTUI_SUITES(name, ...)						\
	KHTUI_AT_LOAD(name)						\
	{								\
		struct kunit_suite *suites[] = { __VA_ARGS__ };		\
									\
		khtui_add_suites(suites, ARRAY_SIZE(suites));		\
	}								\
	struct kunit_suite

#undef kunit_test_suites
#undef kunit_test_init_section_suites
#define kunit_test_suites(...) KHTUI_SUITES(__UNIQUE_ID(khtui_suites), __VA_ARGS__)
#define kunit_test_init_section_suites kunit_test_suites
