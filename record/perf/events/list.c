#include "record/perf/events/list.h"

/* The text of --list-events. */
#include "libutil/os/log.h"
#include "record/perf/events/generic.h"
#include "record/perf/events/libpfm.h"
#include "record/perf/events/pmu.h"
#include "record/perf/events/syntax.h"
#include "record/perf/events/tracefs.h"

struct listing {
	const char *sys;
	bool (*opens)(const struct event_spec *spec, void *context);
	void *context;
	struct buffer *out;
};

static bool event_opens(const struct listing *listing, const char *text)
{
	CLEANUP(event_specs_deinit) struct event_specs specs = { 0 };
	return succeeded(event_specs_parse(&specs, listing->sys, text)) &&
	       listing->opens(&specs.list.items[0], listing->context);
}

static void put_line(struct buffer *out, const char *name, const char *kind, const char *synonym)
{
	buffer_printf(out, "%-48s %s%s%s\n", name, kind, synonym ? ", also " : "",
		      synonym ? synonym : "");
}

/* Closing a tracepoint waits for every CPU, so one of each kind speaks for the others. */
static void list_tracepoints(const struct listing *listing)
{
	CLEANUP(event_names_deinit) struct event_names names = { 0 };
	CLEANUP(error_destroyp) struct error *err = tracefs_match(listing->sys, "*", "*", &names);
	if (err)
		log_note("%s%s%s", err->message, err->advice ? "; " : "",
			 err->advice ? err->advice : "");
	struct {
		bool tried, opens;
	} kinds[2] = { 0 };
	VECTOR_FOR_EACH (name, &names.list) {
		/* These are the tracer's own record types. */
		if (starts_with(name->text, "ftrace:"))
			continue;
		const bool is_syscall = starts_with(name->text, "syscalls:");
		if (!kinds[is_syscall].tried)
			kinds[is_syscall].opens = event_opens(listing, name->text);
		kinds[is_syscall].tried = true;
		if (kinds[is_syscall].opens)
			put_line(listing->out, name->text, name->kind, NULL);
	}
}

void event_list(const char *sys, bool (*opens)(const struct event_spec *spec, void *context),
		void *context, struct buffer *out)
{
	const struct listing listing = { sys, opens, context, out };
	CLEANUP(pmus_deinit) struct pmus pmus = { 0 };
	pmus_load(&pmus, sys);
	CLEANUP(event_names_deinit) struct event_names names = { 0 };
	generic_names(&names);
	pmus_alias_names(&pmus, false, &names);
	if (pmus.core_count)
		libpfm_names(&names);
	VECTOR_FOR_EACH (name, &names.list) {
		if (event_opens(&listing, name->text))
			put_line(out, name->text, name->kind, name->synonym);
	}
	if (event_opens(&listing, "mem:0x1000:w"))
		put_line(out, "mem:ADDR[/LEN][:rwx]", "breakpoint", NULL);
	list_tracepoints(&listing);
}
