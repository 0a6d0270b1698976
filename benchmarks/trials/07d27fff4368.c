// in: drivers/char/tpm/tpm-dev-common.c
#include <khtui/trial.h>
#include <linux/mman.h>

static ssize_t read_response(struct kunit *test, bool chip_fails)
{
	struct tpm_chip *chip = kunit_kzalloc(test, sizeof(*chip), GFP_KERNEL);
	struct file_priv *priv = kunit_kzalloc(test, sizeof(*priv), GFP_KERNEL);
	struct file *file = kunit_kzalloc(test, sizeof(*file), GFP_KERNEL);
	unsigned long user = kunit_vm_mmap(test, NULL, 0, PAGE_SIZE, PROT_READ | PROT_WRITE,
					   MAP_ANONYMOUS | MAP_PRIVATE, 0);
	loff_t offset = 0;
	ssize_t size;

	tpm_common_open(file, chip, priv, NULL);
	chip->flags = TPM_CHIP_FLAG_DISABLE;
	if (chip_fails)
		tpm_dev_async_work(&priv->async_work);	/* what a non-blocking write queues */
	else
		priv->response_length = 10;
	size = tpm_common_read(file, (char __user *)user, 64, &offset);
	KUNIT_EXPECT_EQ(test, tpm_common_read(file, (char __user *)user, 64, &offset), 0);
	tpm_common_release(file, priv);
	return size;
}

static void t_error_reaches_the_reader(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, read_response(test, true), -EIO);
}

static void t_response_reaches_the_reader(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, read_response(test, false), 10);
}

TRIAL_CASES(KUNIT_CASE(t_error_reaches_the_reader), KUNIT_CASE(t_response_reaches_the_reader));
