// in: fs/ext4/resize.c
#include <khtui/trial.h>

/* Adds group 1, which holds a backup superblock. The steps that need a disk are left out. */
static int add_group(struct kunit *test, u32 compat)
{
	struct super_block *sb = kunit_kzalloc(test, sizeof(*sb), GFP_KERNEL);
	struct ext4_sb_info *sbi = kunit_kzalloc(test, sizeof(*sbi), GFP_KERNEL);
	struct ext4_new_group_data input = { .group = 1, .blocks_count = 8192 };

	sb->s_fs_info = sbi;
	sbi->s_desc_per_block = 32;
	sbi->s_es = kunit_kzalloc(test, sizeof(*sbi->s_es), GFP_KERNEL);
	sbi->s_es->s_reserved_gdt_blocks = cpu_to_le16(16);
	sbi->s_es->s_feature_compat = cpu_to_le32(compat);
	trial_fail(ext4_iget, 0, NULL);
	trial_fail(verify_group_input, 0, 0);
	trial_fail(ext4_alloc_flex_bg_array, 0, 0);
	trial_fail(ext4_mb_alloc_groupinfo, 0, 0);
	trial_fail(ext4_flex_group_add, 0, 0);
	return ext4_group_add(sb, &input);
}

static void t_resize_inode_is_needed(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, add_group(test, EXT4_FEATURE_COMPAT_RESIZE_INODE), 0);
	KUNIT_EXPECT_EQ(test, add_group(test, 0), -EPERM);
	KUNIT_EXPECT_EQ(test, trial_calls(ext4_flex_group_add), 1);
}

TRIAL_CASES(KUNIT_CASE(t_resize_inode_is_needed));
