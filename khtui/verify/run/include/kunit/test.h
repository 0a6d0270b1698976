/* SPDX-License-Identifier: MIT */
/* KUnit's usual macros for an ordinary C program. The suites run in place of its main(). */
#ifndef KHTUI_KUNIT_TEST_H
#define KHTUI_KUNIT_TEST_H

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct kunit {
	const char *name;
	void *priv;
	int failed, skipped;
	jmp_buf end;
	struct khtui_block { struct khtui_block *next; void *memory; } *blocks;
};

struct kunit_case {
	void (*run_case)(struct kunit *test);
	const char *name;
};

struct kunit_suite {
	const char *name;
	int (*init)(struct kunit *test);
	void (*exit)(struct kunit *test);
	struct kunit_case *test_cases;
};

#define KUNIT_CASE(function) { function, #function }
#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

#define kunit_info(test, ...) (printf("    # %s: ", (test)->name), printf(__VA_ARGS__), puts(""))
#define kunit_skip(test, ...) \
	(kunit_info(test, __VA_ARGS__), (test)->skipped = 1, longjmp((test)->end, 1))
#define kunit_kzalloc(test, size, flags) khtui_allocate(test, size)
#define kunit_kmalloc kunit_kzalloc

/* `fatal` ends the case. What follows `holds` is printed if it does not. */
#define KHTUI_CHECK(test, fatal, holds, ...) do {					\
	if (!(holds)) {									\
		printf("    # %s: %s FAILED at %s:%d\n    ", (test)->name,		\
		       fatal ? "ASSERTION" : "EXPECTATION", __FILE__, __LINE__);	\
		printf(__VA_ARGS__);							\
		puts("");								\
		(test)->failed = 1;							\
		if (fatal)								\
			longjmp((test)->end, 1);					\
	}										\
} while (0)
#define KHTUI_TRUTH(test, fatal, value, wanted) \
	KHTUI_CHECK(test, fatal, !!(value) == wanted, "Expected %s to be %s", #value, \
		    wanted ? "true" : "false")
#define KHTUI_COMPARE(test, fatal, left, op, right) do {				\
	__typeof__((left) + 0) khtui_left = (left);					\
	__typeof__((right) + 0) khtui_right = (right);					\
	KHTUI_CHECK(test, fatal, khtui_left op khtui_right,				\
		    "Expected %s %s %s, but they are %lld and %lld", #left, #op, #right,	\
		    (long long)khtui_left, (long long)khtui_right);			\
} while (0)
#define KHTUI_POINTERS(test, fatal, left, op, right) \
	KHTUI_CHECK(test, fatal, (left) op (right), "Expected %s %s %s", #left, #op, #right)
#define KHTUI_STRINGS(test, fatal, left, op, right) do {				\
	const char *khtui_left = (left), *khtui_right = (right);			\
	KHTUI_CHECK(test, fatal, strcmp(khtui_left, khtui_right) op 0,			\
		    "Expected %s %s %s, but they are \"%s\" and \"%s\"", #left, #op, #right,	\
		    khtui_left, khtui_right);						\
} while (0)
#define KHTUI_BYTES(test, fatal, left, op, right, size) \
	KHTUI_CHECK(test, fatal, memcmp(left, right, size) op 0, "Expected %s %s %s", #left, #op, #right)

#define KUNIT_FAIL(test, ...) KHTUI_CHECK(test, 0, 0, __VA_ARGS__)

#define KUNIT_EXPECT_TRUE(test, value) KHTUI_TRUTH(test, 0, value, 1)
#define KUNIT_EXPECT_FALSE(test, value) KHTUI_TRUTH(test, 0, value, 0)
#define KUNIT_EXPECT_EQ(test, left, right) KHTUI_COMPARE(test, 0, left, ==, right)
#define KUNIT_EXPECT_NE(test, left, right) KHTUI_COMPARE(test, 0, left, !=, right)
#define KUNIT_EXPECT_LT(test, left, right) KHTUI_COMPARE(test, 0, left, <, right)
#define KUNIT_EXPECT_LE(test, left, right) KHTUI_COMPARE(test, 0, left, <=, right)
#define KUNIT_EXPECT_GT(test, left, right) KHTUI_COMPARE(test, 0, left, >, right)
#define KUNIT_EXPECT_GE(test, left, right) KHTUI_COMPARE(test, 0, left, >=, right)
#define KUNIT_EXPECT_NULL(test, value) KHTUI_POINTERS(test, 0, value, ==, NULL)
#define KUNIT_EXPECT_NOT_NULL(test, value) KHTUI_POINTERS(test, 0, value, !=, NULL)
#define KUNIT_EXPECT_PTR_EQ(test, left, right) KHTUI_POINTERS(test, 0, left, ==, right)
#define KUNIT_EXPECT_PTR_NE(test, left, right) KHTUI_POINTERS(test, 0, left, !=, right)
#define KUNIT_EXPECT_STREQ(test, left, right) KHTUI_STRINGS(test, 0, left, ==, right)
#define KUNIT_EXPECT_STRNEQ(test, left, right) KHTUI_STRINGS(test, 0, left, !=, right)
#define KUNIT_EXPECT_MEMEQ(test, left, right, n) KHTUI_BYTES(test, 0, left, ==, right, n)
#define KUNIT_EXPECT_MEMNEQ(test, left, right, n) KHTUI_BYTES(test, 0, left, !=, right, n)

#define KUNIT_ASSERT_TRUE(test, value) KHTUI_TRUTH(test, 1, value, 1)
#define KUNIT_ASSERT_FALSE(test, value) KHTUI_TRUTH(test, 1, value, 0)
#define KUNIT_ASSERT_EQ(test, left, right) KHTUI_COMPARE(test, 1, left, ==, right)
#define KUNIT_ASSERT_NE(test, left, right) KHTUI_COMPARE(test, 1, left, !=, right)
#define KUNIT_ASSERT_LT(test, left, right) KHTUI_COMPARE(test, 1, left, <, right)
#define KUNIT_ASSERT_LE(test, left, right) KHTUI_COMPARE(test, 1, left, <=, right)
#define KUNIT_ASSERT_GT(test, left, right) KHTUI_COMPARE(test, 1, left, >, right)
#define KUNIT_ASSERT_GE(test, left, right) KHTUI_COMPARE(test, 1, left, >=, right)
#define KUNIT_ASSERT_NULL(test, value) KHTUI_POINTERS(test, 1, value, ==, NULL)
#define KUNIT_ASSERT_NOT_NULL(test, value) KHTUI_POINTERS(test, 1, value, !=, NULL)
#define KUNIT_ASSERT_PTR_EQ(test, left, right) KHTUI_POINTERS(test, 1, left, ==, right)
#define KUNIT_ASSERT_PTR_NE(test, left, right) KHTUI_POINTERS(test, 1, left, !=, right)
#define KUNIT_ASSERT_STREQ(test, left, right) KHTUI_STRINGS(test, 1, left, ==, right)
#define KUNIT_ASSERT_STRNEQ(test, left, right) KHTUI_STRINGS(test, 1, left, !=, right)
#define KUNIT_ASSERT_MEMEQ(test, left, right, n) KHTUI_BYTES(test, 1, left, ==, right, n)
#define KUNIT_ASSERT_MEMNEQ(test, left, right, n) KHTUI_BYTES(test, 1, left, !=, right, n)

static struct kunit_suite *khtui_suites[64];
static unsigned int khtui_suite_count;

#define KHTUI_JOIN(a, b) a##b
#define KHTUI_NAME(number) KHTUI_JOIN(khtui_add_suites, number)
#define kunit_test_suites(...)								\
	__attribute__((constructor(200))) static void KHTUI_NAME(__COUNTER__)(void)	\
	{										\
		struct kunit_suite *suites[] = { __VA_ARGS__, NULL }, **each;		\
											\
		for (each = suites; *each; each++)					\
			khtui_suites[khtui_suite_count++] = *each;			\
	}										\
	struct kunit_suite
#define kunit_test_suite(suite) kunit_test_suites(&suite)

static void *khtui_allocate(struct kunit *test, size_t size)
{
	struct khtui_block *block = malloc(sizeof(*block));

	block->next = test->blocks;
	test->blocks = block;
	return block->memory = calloc(1, size);
}

static int khtui_case_fails(struct kunit_suite *suite, struct kunit_case *one, int number)
{
	static struct kunit test; /* longjmp() need not keep a local's value */
	struct khtui_block *block;

	memset(&test, 0, sizeof(test));
	test.name = one->name;
	if (!setjmp(test.end)) {
		if (suite->init && suite->init(&test))
			KUNIT_FAIL(&test, "the suite's init failed");
		else
			one->run_case(&test);
	}
	if (!setjmp(test.end)) {
		if (suite->exit)
			suite->exit(&test);
	}
	while ((block = test.blocks)) {
		test.blocks = block->next;
		free(block->memory);
		free(block);
	}
	/* On a line of its own, whatever the case has printed. */
	printf("\n    %s %d %s%s\n", test.failed ? "not ok" : "ok", number, one->name,
	       test.skipped && !test.failed ? " # SKIP" : "");
	return test.failed;
}

/* The build itself may run the program, so this waits to be asked. */
__attribute__((constructor(65535))) static void khtui_run_suites(void)
{
	unsigned int n;

	if (!getenv("KHTUI_RUN_THE_TRIAL"))
		return;
	setvbuf(stdout, NULL, _IONBF, 0);
	puts("KTAP version 1");
	for (n = 0; n < khtui_suite_count; n++) {
		struct kunit_suite *suite = khtui_suites[n];
		int failed = 0, i;

		printf("    # Subtest: %s\n", suite->name);
		for (i = 0; suite->test_cases[i].run_case; i++)
			failed |= khtui_case_fails(suite, &suite->test_cases[i], i + 1);
		printf("%s %u %s%s\n", failed ? "not ok" : "ok", n + 1, suite->name, i ? "" : " # SKIP");
	}
	puts("# every case has run");
	exit(0);
}

#endif
