#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "record/perf/perf_sampler.h"
#include "record/run.h"

/* Apart from the statuses that a command is likely to end with, as in env(1). */
#define STATUS_FAILURE 125

static struct error *list_events(const struct system *system)
{
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	TRY(perf_sampler_list_events(system, &text));
	return io_write(STDOUT_FILENO, "standard output", buffer_span(&text));
}

int main(int argc, char **argv)
{
	log_init("kprof-record", STATUS_FAILURE);
	CLEANUP(options_deinit) struct options options;
	CLEANUP(system_deinit) struct system system;
	system_init(&system);
	CLEANUP(error_destroyp) struct error *err = options_parse(&options, argc, argv);
	if (!err && options.action != ACTION_NONE)
		err = system_list_cpus(&system);
	if (!err && options.action == ACTION_RECORD)
		return run_record(&options, &system);
	if (!err && options.action == ACTION_LIST_EVENTS)
		err = list_events(&system);
	return err ? log_error(err) : EXIT_SUCCESS;
}
