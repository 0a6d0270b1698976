// SPDX-License-Identifier: MIT
/* The part of init that is for the lab: getting its files, and the attempts of a sweep. */

#define DISK "/dev/vda"
#define SECTOR 512
#define CPIO_MAGIC "070701"
#define CPIO_HEADER 110
#define ROUNDS 3		 /* what is left in each of them is a leak, and not a cache */
#define NO_SECOND_ATTEMPT -1
#define SAME_AS_FIRST -2
#define SPOILED 3		 /* an attempt's status when the next needs a fresh kernel */

/* Returns 0, or the number of the error. */
static int ask(const char *format, ...)
{
	char command[80];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	return write_to("/proc/khtui", command);
}

static unsigned long cpio_field(const char *header, int index)
{
	char digits[9] = "";

	memcpy(digits, header + strlen(CPIO_MAGIC) + 8 * index, 8);
	return strtoul(digits, NULL, 16);
}

static void unpack(FILE *disk)
{
	char header[CPIO_HEADER], name[PATH_MAX + 4];

	while (fread(header, sizeof(header), 1, disk)) {
		unsigned long mode = cpio_field(header, 1), size = cpio_field(header, 6);
		unsigned long name_size = cpio_field(header, 11);
		char *content = calloc(size + 4, 1);
		int file;

		if (!fread(name, name_size + (-(CPIO_HEADER + name_size) & 3), 1, disk) || !mode ||
		    (size && !fread(content, size + (-size & 3), 1, disk)))
			return;
		if (S_ISDIR(mode)) {
			mkdir(name, mode);
		} else if (S_ISLNK(mode)) {
			symlink(content, name);
		} else if ((file = open(name, O_WRONLY | O_CREAT, mode)) >= 0) {
			write(file, content, size);
			close(file);
		}
		free(content);
	}
}

/* The machine is saved while it waits here, and is resumed for each boot with another disk. */
static void wait_for_files(void)
{
	static char sector[SECTOR] __attribute__((aligned(4096)));
	int disk = open(DISK, O_RDONLY | O_DIRECT | O_CLOEXEC);

	write_to("/sys/kernel/debug/failslab/ignore-gfp-wait", "N");
	write_to("/sys/kernel/debug/failslab/verbose", "0");
	ask("booted");
	ask("leaks"); /* so that the boot's own are not taken for a trial's */
	say("khtui: known leak\n");
	ask("leak");
	ask("leaks");
	say("khtui: waiting\n");
	while (pread(disk, sector, SECTOR, 0) == SECTOR && strncmp(sector, CPIO_MAGIC, 6))
		usleep(1000 * POLL_MS);
	close(disk);
	unpack(fopen(DISK, "re") ?: stdin);
}

struct attempt {
	char way[8];		 /* bind, load or trial */
	char subject[NAME_MAX];	 /* a driver's number, or a module's name */
	int site, nth;		 /* the call to fail */
	int expected;		 /* the error of an attempt in which nothing fails */
};

/* Does it and undoes it. Returns 0 or an error, and ends the process if it cannot be undone. */
static int act(struct attempt *attempt)
{
	char file[PATH_MAX];
	int error;

	if (!strcmp(attempt->way, "trial"))
		return ask("trial");
	if (!strcmp(attempt->way, "bind"))
		return ask("bind") ?: ask("unbind");
	snprintf(file, sizeof(file), "modules/%s.ko", attempt->subject);
	error = load(file);
	if (!error && unload(attempt->subject)) {
		ask("sites");
		_exit(SPOILED);
	}
	return error;
}

static int run_attempt(const char *text)
{
	struct attempt attempt;
	int first, second;

	sscanf(text, "%7s %254s %d %d %d", attempt.way, attempt.subject, &attempt.site, &attempt.nth,
	       &attempt.expected);
	for (int round = 0; round < ROUNDS; round++) {
		if (!strcmp(attempt.way, "bind") && ask("device %s", attempt.subject))
			return 0;
		ask("arm %d %d", attempt.site, attempt.nth);
		first = act(&attempt);
		ask("disarm");
		if (!attempt.site && !round)
			ask("sites");
		say("khtui| first %d\n", first);
		if (attempt.expected != NO_SECOND_ATTEMPT) {
			second = act(&attempt);
			say("khtui| second %d\n", second);
			if (second != (attempt.expected == SAME_AS_FIRST ? first : attempt.expected))
				return SPOILED;
		}
		if (!ask("end"))
			return 0;
	}
	return SPOILED; /* what was left may point to what was freed */
}
