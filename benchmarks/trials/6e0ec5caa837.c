// in: net/sched/sch_cake.c
#include <khtui/trial.h>

static int set_split_gso(struct kunit *test, int bytes)
{
	struct nlattr *opt = kunit_kzalloc(test, 2 * NLA_HDRLEN + bytes, GFP_KERNEL);
	struct Qdisc *sch;
	int err = -ENOMEM;

	opt[0] = (struct nlattr){ 2 * NLA_HDRLEN + bytes, TCA_OPTIONS };
	opt[1] = (struct nlattr){ NLA_HDRLEN + bytes, TCA_CAKE_SPLIT_GSO };
	rtnl_lock();
	sch = qdisc_create_dflt(netdev_get_tx_queue(init_net.loopback_dev, 0), &cake_qdisc_ops,
				TC_H_ROOT, NULL);
	if (sch) {
		err = cake_change(sch, opt, NULL);
		qdisc_put(sch);
	}
	rtnl_unlock();
	return err;
}

static void t_short_attribute_is_refused(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, set_split_gso(test, 4), 0);
	KUNIT_EXPECT_EQ(test, set_split_gso(test, 1), -ERANGE);
}

TRIAL_CASES(KUNIT_CASE(t_short_attribute_is_refused));
