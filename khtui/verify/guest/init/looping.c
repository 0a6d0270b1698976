// SPDX-License-Identifier: MIT
/* The part of init that tells a program that loops for ever by design from one that is stuck. */

#define WATCH_SECONDS 3
#define DYING_SECONDS 5
#define KERNEL_THREAD 0x200000

struct activity {
	unsigned long progress;	 /* grows with time in user mode, and with each new process */
	int busy;		 /* threads that are not waiting by their own choice */
};

static int scan(const char *folder, const char *name, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	FILE *file;
	int count;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	if (!(file = fopen(path, "re")))
		return 0;
	va_start(arguments, format);
	count = vfscanf(file, format, arguments);
	va_end(arguments);
	fclose(file);
	return count;
}

static int is_resting(long call)
{
#ifdef SYS_pause
	if (call == SYS_pause)
		return 1;
#endif
	return call == SYS_nanosleep || call == SYS_clock_nanosleep || call == SYS_wait4 ||
	       call == SYS_rt_sigsuspend;
}

static struct activity activity(void)
{
	struct activity found = { 0, 0 };
	glob_t threads;

	scan("/proc", "loadavg", "%*s %*s %*s %*s %lu", &found.progress);
	glob("/proc/[0-9]*/task/*", GLOB_NOSORT, NULL, &threads);
	for (size_t i = 0; i < threads.gl_pathc; i++) {
		const char *thread = threads.gl_pathv[i];
		unsigned long flags, ticks;
		long call = -1;
		int pid;

		if (scan(thread, "stat", "%d %*[^)]) %*c %*d %*d %*d %*d %*d %lu %*u %*u %*u %*u %lu",
			 &pid, &flags, &ticks) != 3 || pid == getpid() || flags & KERNEL_THREAD)
			continue;
		scan(thread, "syscall", "%ld", &call);
		found.progress += ticks;
		found.busy += !is_resting(call);
	}
	globfree(&threads);
	return found;
}

/* Whether the step's processes get anywhere, and then die when they are told to. */
static int is_looping(pid_t leader, int source, struct output *output)
{
	unsigned long progress = activity().progress;
	double deadline = now() + WATCH_SECONDS;
	struct activity later;
	int alive = 0;

	while (!alive && now() < deadline) {
		usleep(1000 * POLL_MS);
		relay(source, output);
		later = activity();
		alive = later.progress != progress || !later.busy;
	}
	kill(getpid() == 1 ? -1 : -leader, SIGKILL);
	for (deadline = now() + DYING_SECONDS; alive && now() < deadline; usleep(1000 * POLL_MS)) {
		pid_t reaped;

		while ((reaped = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
			;
		if (reaped < 0)
			return 1;
	}
	return 0;
}
