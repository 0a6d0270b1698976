// SPDX-License-Identifier: MIT
/* The part of init that gives a person a shell on the console. */

static void mark_shell(int console)
{
	static const char mark[] = "\0khtui: shell\1";

	write(console, mark, sizeof(mark) - 1);
	tcdrain(console); /* or the kernel's next message would overtake it */
}

/* `terminal` holds the rows, the columns and $TERM. */
static void run_shell(int number, const char *terminal)
{
	int console = open("/dev/console", O_RDWR | O_NOCTTY | O_CLOEXEC);
	struct winsize size = { 0 };
	char name[64] = "vt100";
	pid_t child, reaped;

	say("khtui: begin %d\n", number);
	sscanf(terminal, "%hu %hu %63s", &size.ws_row, &size.ws_col, name);
	ioctl(console, TIOCSWINSZ, &size);
	usleep(SETTLE_US); /* newer kernels print from a thread, a little later */
	mark_shell(console);
	if (!(child = fork())) {
		setsid();
		ioctl(console, TIOCSCTTY, 1);
		for (int file = 0; file < 3; file++)
			dup2(console, file);
		setenv("TERM", name, 1);
		setenv("PS1", "guest:\\w# ", 1);
		_exit(execl("/bin/sh", "sh", "-i", NULL));
	}
	while ((reaped = wait(NULL)) > 0 && reaped != child)
		;
	kill(-1, SIGKILL);
	mark_shell(open("/dev/console", O_WRONLY | O_NOCTTY | O_CLOEXEC));
	/* Its status is only that of the person's last command. */
	say("khtui: end %d exit 0\n", number);
}
