// SPDX-License-Identifier: MIT
/*
 * The guest's first program. It runs the steps in the file "plan", then ends the machine.
 *
 * All it says, and all its steps print, goes through /dev/kmsg behind a prefix. So it stays in
 * order with the kernel's messages, and a command's output is never taken for a splat.
 * steps.py writes the plan and console.py reads the result.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#define LINE_LIMIT 800		 /* a kmsg record holds about 1000 bytes */
#define OUTPUT_LIMIT (256 << 10) /* per step: the serial port is slow */
#define POLL_MS 10
#define SETTLE_US 200000
#define TAINTS_OF_A_SPLAT (1 << 5 | 1 << 7 | 1 << 9) /* a bad page, an oops, a warning */

enum field { ACTION, SECONDS, FOLDER, TARGET, FIELDS };

struct output {
	char line[LINE_LIMIT];
	int length;
	long total;
	int keeps_empty_lines;
};

static int kmsg;

static void say(const char *format, ...)
{
	char record[LINE_LIMIT + 32];
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(record, sizeof(record), format, arguments);
	va_end(arguments);
	if (write(kmsg, record, length) < 0)
		perror("khtui: /dev/kmsg");
}

static int write_to(const char *path, const char *text)
{
	int file = open(path, O_WRONLY | O_CLOEXEC);
	int error = write(file, text, strlen(text)) < 0 ? errno : 0;

	close(file);
	return error;
}

static int load(const char *path)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	int error = syscall(SYS_finit_module, file, "", 0) ? errno : 0;

	close(file);
	return error;
}

static int unload(const char *name)
{
	char plain[NAME_MAX], *dash;

	snprintf(plain, sizeof(plain), "%s", name);
	while ((dash = strchr(plain, '-')))
		*dash = '_';
	return syscall(SYS_delete_module, plain, O_NONBLOCK) ? errno : 0;
}

static void mount_at(const char *type, const char *folder)
{
	mkdir(folder, 0755);
	mount(type, folder, type, 0, NULL); /* the kernel may be built without it */
}

static void set_up_system(void)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int sock = socket(AF_INET, SOCK_DGRAM, 0);

	mount_at("devtmpfs", "/dev");
	mount_at("devpts", "/dev/pts");
	mount_at("tmpfs", "/dev/shm");
	mount_at("tmpfs", "/tmp");
	mount_at("proc", "/proc");
	mount_at("sysfs", "/sys");
	mount_at("debugfs", "/sys/kernel/debug");
	mount_at("tracefs", "/sys/kernel/tracing");
	mount_at("configfs", "/sys/kernel/config");
	mount_at("cgroup2", "/sys/fs/cgroup");
	if (sock >= 0) {
		ioctl(sock, SIOCSIFFLAGS, &loopback);
		close(sock);
	}
	setenv("PATH", "/usr/local/bin:/bin", 1);
}

static void install_programs(void)
{
	struct utsname system;
	char modules[PATH_MAX];

	if (access("/bin/busybox", X_OK))
		return;
	uname(&system);
	snprintf(modules, sizeof(modules), "/lib/modules/%s", system.release);
	symlink("/khtui/modules", modules);
	if (!fork())
		_exit(execl("/bin/busybox", "busybox", "--install", "-s", "/bin", NULL));
	wait(NULL);
}

static void end_line(struct output *output)
{
	if (output->length)
		say("khtui| %.*s\n", output->length, output->line);
	output->length = 0;
}

/* Returns whether there was anything to relay. */
static int relay(int source, struct output *output)
{
	char data[4096];
	int count = read(source, data, sizeof(data));

	for (int i = 0; i < count && output->total < OUTPUT_LIMIT; i++) {
		if (data[i] == '\n' && !output->length && output->keeps_empty_lines)
			say("khtui| \n");
		if (data[i] != '\n' && data[i])
			output->line[output->length++] = data[i];
		if (data[i] == '\n' || output->length == LINE_LIMIT)
			end_line(output);
		if (++output->total == OUTPUT_LIMIT) {
			end_line(output);
			say("khtui| (the rest of the output is dropped)\n");
		}
	}
	return count > 0;
}

/* Unlike the time of day, a test cannot set this. */
static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

#include "coverage.c"
#include "lab.c"
#include "looping.c"
#include "shell.c"

static int is(char **step, const char *action)
{
	return !strcmp(step[ACTION], action);
}

/* A module's step exits with errno; a program that cannot start with 127, as in a shell. */
static void become(char **step)
{
	if (chdir(step[FOLDER]))
		_exit(127);
	if (is(step, "load"))
		_exit(load(step[TARGET]));
	if (is(step, "unload"))
		_exit(unload(step[TARGET]));
	if (is(step, "cover"))
		_exit(report_coverage());
	if (is(step, "trial") || is(step, "ask"))
		_exit(ask("%s", step[TARGET]));
	if (is(step, "attempt"))
		_exit(run_attempt(step[TARGET]));
	execlp(step[TARGET], step[TARGET], NULL);
	fprintf(stderr, "cannot start %s, or its interpreter: %m\n", step[TARGET]);
	_exit(127);
}

/* Returns whether it exited with 0. */
static int run(int number, char **step)
{
	double deadline = now() + atoi(step[SECONDS]);
	struct output output = { .keeps_empty_lines = is(step, "command") };
	int ends[2], status = 0, ended = 0, loops;
	pid_t child;

	say("khtui: begin %d\n", number);
	if (pipe2(ends, O_CLOEXEC) || (child = fork()) < 0) {
		say("khtui| cannot start a process: %m\n");
		say("khtui: end %d exit 126\n", number);
		return 0;
	}
	if (!child) {
		setsid();
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), 0);
		dup2(ends[1], 1);
		dup2(ends[1], 2);
		become(step);
	}
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	while (!ended && now() < deadline) {
		int reaped;
		pid_t pid;

		poll(&(struct pollfd){ ends[0], POLLIN, 0 }, 1, POLL_MS);
		relay(ends[0], &output);
		while ((pid = waitpid(-1, &reaped, WNOHANG)) > 0) {
			if (pid == child) {
				status = reaped;
				ended = 1;
			}
		}
	}
	loops = !ended && is(step, "reproducer") && is_looping(child, ends[0], &output);
	kill(-child, SIGKILL);
	while (output.total < OUTPUT_LIMIT && relay(ends[0], &output))
		;
	end_line(&output);
	close(ends[0]);
	close(ends[1]);
	if (!ended)
		say("khtui: end %d %s %s\n", number, loops ? "looping" : "timeout", step[SECONDS]);
	else if (WIFSIGNALED(status))
		say("khtui: end %d signal %d\n", number, WTERMSIG(status));
	else
		say("khtui: end %d exit %d\n", number, WEXITSTATUS(status));
	return ended && !status;
}

static int read_step(FILE *plan, char **step)
{
	for (int field = 0; field < FIELDS; field++) {
		size_t size = 0;

		step[field] = NULL;
		if (getdelim(&step[field], &size, 0, plan) < 0)
			return 0;
	}
	return 1;
}

static unsigned long taint(void)
{
	FILE *file = fopen("/proc/sys/kernel/tainted", "r");
	unsigned long flags = 0;

	if (file) {
		fscanf(file, "%lu", &flags);
		fclose(file);
	}
	return flags;
}

static int lockdep_is_off(void)
{
	FILE *file = fopen("/proc/lockdep_stats", "r");
	char line[200];
	int on = 1;

	while (file && fgets(line, sizeof(line), file))
		sscanf(line, " debug_locks: %d", &on);
	if (file)
		fclose(file);
	return !on;
}

int main(int argc, char **argv)
{
	char *step[FIELDS];
	FILE *plan;
	int steps = 0, spoiled = 0;

	/* Under virtme-ng the system is already up, and the argument says where the plan is. */
	if (getpid() == 1)
		set_up_system();
	else if (argc != 2)
		return 2;
	kmsg = open("/dev/kmsg", O_WRONLY | O_CLOEXEC);
	if (getpid() == 1 && access("/khtui/plan", F_OK))
		wait_for_files();
	if (getpid() == 1)
		install_programs();
	if (kmsg < 0 || chdir(getpid() == 1 ? "/khtui" : argv[1]) || !(plan = fopen("plan", "re"))) {
		perror("khtui: init");
		return 1;
	}
	say("khtui: userspace\n");
	for (; read_step(plan, step); steps++) {
		if (is(step, "shell"))
			run_shell(steps, step[TARGET]);
		else if (!is(step, "attempt"))
			run(steps, step);
		else if (!spoiled)
			spoiled = !run(steps, step) || taint() & TAINTS_OF_A_SPLAT || lockdep_is_off();
	}
	if (steps)
		usleep(SETTLE_US); /* for the RCU callbacks and work items that they left */
	if (lockdep_is_off())
		say("khtui: lockdep off\n");
	say("khtui: done %lu\n", taint());
	return reboot(RB_AUTOBOOT); /* QEMU is told to exit instead */
}
