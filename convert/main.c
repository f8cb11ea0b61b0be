#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "convert/conversion.h"
#include "libutil/os/log.h"

/*
 * Chunks come and go by the megabyte; mapping each afresh costs more than decoding it. But what is
 * larger mostly grows, and a mapping does so without a copy and leaves no hole.
 */
static void keep_freed_memory(void)
{
#ifdef M_MMAP_THRESHOLD
	mallopt(M_MMAP_THRESHOLD, 2 * MIB);
	mallopt(M_TRIM_THRESHOLD, 16 * MIB);
	mallopt(M_ARENA_MAX, 1);
#endif
}

/*
 * A mapped input or binary was cut short under us. Its lost pages read as zeros from here on,
 * and whoever mapped it finds out from the file's size.
 */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
	(void)context;
	const uintptr_t page_size = getauxval(AT_PAGESZ);
	void *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_size;
	if (info->si_code != BUS_ADRERR ||
	    mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		 -1, 0) == MAP_FAILED) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

int main(int argc, char **argv)
{
	log_init("kprof-convert", EXIT_FAILURE);
	/* Both become errors of the write that caused them. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigaction(SIGBUS,
		  &(struct sigaction){ .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO },
		  NULL);
	keep_freed_memory();

	CLEANUP(options_deinit) struct options options;
	CLEANUP(error_destroyp) struct error *err = options_parse(&options, argc, argv);
	bool is_complete = true;
	if (!err && !options.line.is_answered)
		err = conversion_run(&options, &is_complete);
	if (err && err->errnum != EPIPE)
		return log_error(err);
	return is_complete ? EXIT_SUCCESS : STATUS_DAMAGED;
}
