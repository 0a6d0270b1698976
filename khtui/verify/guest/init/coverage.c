// SPDX-License-Identifier: MIT
/* The part of init that prints gcov's counters: words in hex, and `zN` for N words of zero. */

#define GCOV "/sys/kernel/debug/gcov"

static int print_counters(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	FILE *file = type == FTW_F && strstr(path, ".gcda") ? fopen(path, "re") : NULL;
	char line[LINE_LIMIT];
	unsigned int word, zeros = 0;
	int length = 0;

	if (!file)
		return 0;
	say("khtui: gcda %s\n", path + strlen(GCOV));
	while (fread(&word, sizeof(word), 1, file)) {
		if (!word) {
			zeros++;
			continue;
		}
		if (zeros)
			length += sprintf(line + length, " z%x", zeros);
		length += sprintf(line + length, " %x", word);
		zeros = 0;
		if (length > LINE_LIMIT - 40) {
			say("khtui: words%s\n", line);
			length = 0;
		}
	}
	say("khtui: words%.*s z%x\n", length, line, zeros);
	fclose(file);
	return 0;
}

/* Each report covers the time since the last. */
static int report_coverage(void)
{
	nftw(GCOV, print_counters, 8, FTW_PHYS);
	return write_to(GCOV "/reset", "0");
}
