/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Compiled at the top of mm/kmemleak.c, so that leaks.c hears of each allocation too. */
#define kmemleak_alloc khtui_kmemleak_alloc
#define kmemleak_free khtui_kmemleak_free
#define kmemleak_ignore khtui_kmemleak_ignore

/* With no checksums to compare, one scan of a quiet guest is enough. */
#include <linux/crc32.h>
#undef crc32
#undef pr_fmt
#define crc32(...) old_csum /* a variable of its one caller */

static unsigned long jiffies_min_age;
static int kmemleak_enabled;
static void kmemleak_scan(void);

/* It would otherwise report nothing younger than five seconds. */
bool khtui_kmemleak_scan(void);
bool khtui_kmemleak_scan(void)
{
	if (!kmemleak_enabled)
		return false;
	jiffies_min_age = 0;
	kmemleak_scan();
	return true;
}
