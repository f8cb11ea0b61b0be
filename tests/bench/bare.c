/* The least that any recorder does: bare COMMAND... samples at 4 kHz into rings that nobody reads.
 */
#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define RING_PAGES 64

static bool sample_on_cpu(pid_t pid, int cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_freq = 4000,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.exclude_kernel = geteuid() != 0,
		.freq = 1,
		.disabled = 1,
		.enable_on_exec = 1,
		.inherit = 1,
		.mmap = 1,
		.comm = 1,
		.task = 1,
	};
	const int fd = (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return fd >= 0 && mmap(NULL, (size_t)getpagesize() * (1 + RING_PAGES),
			       PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) != MAP_FAILED;
}

int main(int argc, char **argv)
{
	int gate[2];
	if (argc < 2 || pipe(gate) < 0)
		return 2;
	const pid_t child = fork();
	if (child == 0) {
		char go;
		close(gate[1]);
		if (read(gate[0], &go, 1) == 1)
			execvp(argv[1], argv + 1);
		_exit(127);
	}
	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
		if (child < 0 || !sample_on_cpu(child, cpu))
			return 1;
	}
	int status;
	return write(gate[1], "", 1) != 1 || waitpid(child, &status, 0) < 0 || status != 0;
}
