/* A server with a worker and a worker's child, which name themselves as PostgreSQL's do. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"

static KEEP void child_work(void)
{
	SPIN(10);
}

static KEEP void grandchild_work(void)
{
	SPIN(10);
}

/* The argument is the room for a title. */
int main(int argc, char **argv)
{
	const size_t room = (size_t)(strchr(argv[argc - 1], 0) - argv[0]);
	int depth = 0;
	while (depth < 2 && fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		strncpy(argv[0], ++depth == 1 ? "family: child" : "family: grandchild", room);
	}
	if (depth == 2)
		dprintf(STDOUT_FILENO, "ready\n");
	while (depth) {
		(depth == 1 ? child_work : grandchild_work)();
		usleep(10000);
	}
	return pause();
}
