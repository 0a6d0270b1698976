// in: drivers/scsi/scsi_trace.c
#include <khtui/trial.h>

static const char *trace(struct kunit *test, unsigned char *cdb)
{
	struct trace_seq *seq = kunit_kzalloc(test, sizeof(*seq), GFP_KERNEL);

	trace_seq_init(seq);
	return scsi_trace_parse_cdb(seq, cdb, 32);
}

#define TRACE(...) trace(test, (unsigned char[32]){ __VA_ARGS__ })

static void t_top_bit_is_not_a_sign(struct kunit *test)
{
	KUNIT_EXPECT_STREQ(test, TRACE(READ_10, [2] = 0x80, [8] = 1),
			   "lba=2147483648 txlen=1 protect=0");
	KUNIT_EXPECT_STREQ(test, TRACE(READ_12, [2] = 0x80, [6] = 0x80),
			   "lba=2147483648 txlen=2147483648 protect=0");
	KUNIT_EXPECT_STREQ(test, TRACE(READ_16, [5] = 1, [6] = 0x80, [13] = 1),
			   "lba=6442450944 txlen=1 protect=0");
	KUNIT_EXPECT_STREQ(test, TRACE(VARIABLE_LENGTH_CMD, [9] = READ_32, [16] = 0x80, [31] = 1),
			   "READ_32 lba=2147483648 txlen=1 protect=0 ei_lbrt=0");
	KUNIT_EXPECT_STREQ(test, TRACE(SERVICE_ACTION_IN_16, SAI_GET_LBA_STATUS, [6] = 0x80),
			   "GET_LBA_STATUS lba=2147483648 alloc_len=0");
}

TRIAL_CASES(KUNIT_CASE(t_top_bit_is_not_a_sign));
