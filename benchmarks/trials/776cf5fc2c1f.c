// in: drivers/infiniband/hw/mlx4/mr.c
#include <khtui/trial.h>

TRIAL_REPLACE(void, mlx4_mr_hw_put_mpt, struct mlx4_dev *dev, struct mlx4_mpt_entry **entry) {}

static void t_refusal_releases_the_entry(struct kunit *test)
{
	struct mlx4_ib_dev *dev = kunit_kzalloc(test, sizeof(*dev), GFP_KERNEL);
	struct mlx4_ib_mr *mr = kunit_kzalloc(test, sizeof(*mr), GFP_KERNEL);
	struct ib_mr *result;

	mr->ibmr.device = &dev->ib_dev;
	mr->umem = kunit_kzalloc(test, sizeof(*mr->umem), GFP_KERNEL);	/* read-only */
	trial_fail(ib_umem_check_rereg, 0, 0);	/* as it does for these flags, if it is built */
	trial_fail(mlx4_mr_hw_get_mpt, 0, 0);
	result = mlx4_ib_rereg_user_mr(&mr->ibmr, IB_MR_REREG_ACCESS | IB_MR_REREG_TRANS, 0,
				       PAGE_SIZE, 0, IB_ACCESS_LOCAL_WRITE, NULL, NULL);
	KUNIT_EXPECT_EQ(test, PTR_ERR(result), -EPERM);
	KUNIT_EXPECT_EQ(test, trial_calls(mlx4_mr_hw_put_mpt), trial_calls(mlx4_mr_hw_get_mpt));
}

TRIAL_CASES(KUNIT_CASE(t_refusal_releases_the_entry));
