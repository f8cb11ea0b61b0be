#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "record/session.h"

/* Apart from the statuses that a command is likely to end with, as in env(1). */
#define STATUS_FAILURE 125

static struct error *list_events(const struct machine *machine)
{
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	TRY(plan_list_usable(machine, &text));
	return io_write(STDOUT_FILENO, "standard output", buffer_span(&text));
}

int main(int argc, char **argv)
{
	log_init("kprof-record", STATUS_FAILURE);
	CLEANUP(options_deinit) struct options options;
	CLEANUP(machine_deinit) struct machine machine;
	machine_init(&machine);
	CLEANUP(error_destroyp) struct error *err = options_parse(&options, argc, argv);
	if (!err && options.action != ACTION_NONE)
		err = machine_list_cpus(&machine);
	if (!err && options.action == ACTION_RECORD)
		return session_run(&options, &machine);
	if (!err && options.action == ACTION_LIST_EVENTS)
		err = list_events(&machine);
	return err ? log_error(err) : EXIT_SUCCESS;
}
