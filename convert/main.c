#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "convert/conversion.h"
#include "libutil/log.h"

/* Chunks come and go by the megabyte; mapping each afresh costs more than decoding it. */
static void keep_freed_memory(void)
{
#ifdef M_MMAP_THRESHOLD
	mallopt(M_MMAP_THRESHOLD, 5 * MIB);
	mallopt(M_TRIM_THRESHOLD, 16 * MIB);
	mallopt(M_ARENA_MAX, 1);
#endif
}

/* Large inputs and binaries are mapped, and this is how the kernel says that one has shrunk. */
static void on_bus_error(int number)
{
	static const char message[] =
		"kprof-convert: the input or a binary was cut short while it was being read; "
		"convert again once nothing writes to it\n";
	_exit(write(STDERR_FILENO, message, sizeof(message) - 1) < 0 ? 128 + number : EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	log_init("kprof-convert", EXIT_FAILURE);
	/* Both become errors of the write that caused them. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGBUS, on_bus_error);
	keep_freed_memory();

	CLEANUP(options_deinit) struct options options;
	CLEANUP(error_destroyp) struct error *err =
		options_parse(&options, argc, (const char **)argv);
	bool is_whole = true;
	if (!err && !options.is_done)
		err = conversion_run(&options, &is_whole);
	if (err && err->errnum != EPIPE)
		return error_report(err);
	return is_whole ? EXIT_SUCCESS : STATUS_DAMAGED;
}
