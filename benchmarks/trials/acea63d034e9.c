// in: net/ipv6/route.c
#include <khtui/trial.h>

static const struct in6_addr gateway = { .s6_addr = { 0xfe, 0x80, [15] = 1 } };

static void t_full_table_gives_null(struct kunit *test)
{
	trial_fail(neigh_create, 1, ERR_PTR(-ENOBUFS));
	KUNIT_EXPECT_NULL(test, ip6_neigh_lookup(&gateway, init_net.loopback_dev, NULL, NULL));
}

static void t_neighbour_is_created(struct kunit *test)
{
	struct neighbour *n = ip6_neigh_lookup(&gateway, init_net.loopback_dev, NULL, NULL);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, n);
	neigh_release(n);
}

TRIAL_CASES(KUNIT_CASE(t_full_table_gives_null), KUNIT_CASE(t_neighbour_is_created));
