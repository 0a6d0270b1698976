// in: net/netfilter/nf_conncount.c
#include <khtui/trial.h>

/* Returns whether an unconfirmed entry that another CPU added at `added` is evicted. */
static bool is_evicted(u32 added)
{
	struct nf_conncount_tuple *conn = kmem_cache_zalloc(conncount_conn_cachep, GFP_KERNEL);
	struct nf_conncount_list list;
	bool evicted;

	nf_conncount_list_init(&list);
	spin_lock_bh(&list.list_lock);
	conn->cpu = raw_smp_processor_id() + 1;
	conn->zone = nf_ct_zone_dflt;
	conn->jiffies32 = added;
	list_add(&conn->node, &list.head);
	list.count = 1;
	find_or_evict(&init_net, &list, conn);
	evicted = !list.count;
	if (!evicted)
		conn_free(&list, conn);
	spin_unlock_bh(&list.list_lock);
	return evicted;
}

static void t_old_entries_are_evicted(struct kunit *test)
{
	u32 now;

	KUNIT_EXPECT_TRUE(test, is_evicted((u32)jiffies - 100));
	KUNIT_EXPECT_TRUE(test, is_evicted((u32)jiffies - 0x90000000));
	now = jiffies;
	KUNIT_EXPECT_TRUE(test, !is_evicted(now) || (u32)jiffies - now >= 2);
}

TRIAL_CASES(KUNIT_CASE(t_old_entries_are_evicted));
