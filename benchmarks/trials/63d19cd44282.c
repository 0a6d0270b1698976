// in: drivers/mtd/mtdcore.c
#include <khtui/trial.h>

static int chip_error;

static int otp_info(struct mtd_info *mtd, size_t len, size_t *retlen, struct otp_info *buf)
{
	return chip_error;
}

static int otp_read(struct mtd_info *mtd, loff_t from, size_t len, size_t *retlen, u_char *buf)
{
	return chip_error;
}

static int add_otp(struct kunit *test, int error)
{
	struct mtd_info *mtd = kunit_kzalloc(test, sizeof(*mtd), GFP_KERNEL);

	mtd->dev.parent = trial_platform(test, "flash")->dev;
	mtd->_get_user_prot_info = otp_info;
	mtd->_read_user_prot_reg = otp_read;
	chip_error = error;
	return mtd_otp_nvmem_add(mtd);
}

static void t_error_is_logged(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, add_otp(test, -ETIMEDOUT), -ETIMEDOUT);
	KUNIT_EXPECT_EQ(test, trial_calls(dev_err_probe), 1);
}

static void t_no_otp_is_no_error(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, add_otp(test, -ENODATA), 0);
	KUNIT_EXPECT_EQ(test, trial_calls(dev_err_probe), 0);
}

TRIAL_CASES(KUNIT_CASE(t_error_is_logged), KUNIT_CASE(t_no_otp_is_no_error));
