#include "convert/profile/filter.h"

#include <inttypes.h>
#include <strings.h>

#include "libutil/text.h"

#define CHOICES_LISTED 20

void name_list_add(struct name_list *list, const char *text)
{
	const size_t entire = list->names.count;
	VECTOR_PUSH(&list->names, (struct listed_name){ must_strdup(text), entire });
	CLEANUP(freep) char *copy = must_strdup(text);
	for (char *rest = copy; rest;)
		VECTOR_PUSH(&list->names,
			    (struct listed_name){ must_strdup(parse_trim(strsep(&rest, ","))),
						  entire });
}

struct error *filter_options_add_pattern(struct filter_options *options, const char *text,
					 bool ignores)
{
	/* regcomp() would take it for a plain d. */
	if (strstr(text, "\\d"))
		return error_advise(error_new("POSIX regular expressions have no \\d"),
				    "write [0-9]");
	CLEANUP(freep) regex_t *regex = must_calloc(1, sizeof(*regex));
	const int problem = regcomp(regex, text, REG_EXTENDED | REG_NOSUB);
	if (problem) {
		char cause[128];
		regerror(problem, regex, cause, sizeof(cause));
		return error_advise(error_new("'%s' is not a regular expression: %s", text, cause),
				    "put \\ before a ( [ { * + or ? that is part of the name");
	}
	VECTOR_PUSH(&options->patterns, (struct pattern){ text, TAKE(regex), ignores });
	return NULL;
}

static void name_list_deinit(struct name_list *list)
{
	VECTOR_FOR_EACH (name, &list->names)
		free(name->text);
	VECTOR_FREE(&list->names);
}

void filter_options_deinit(struct filter_options *options)
{
	name_list_deinit(&options->events);
	name_list_deinit(&options->comms);
	number_list_deinit(&options->pids);
	number_list_deinit(&options->tids);
	number_list_deinit(&options->cpus);
	VECTOR_FOR_EACH (pattern, &options->patterns) {
		regfree(pattern->regex);
		free(pattern->regex);
	}
	VECTOR_FREE(&options->patterns);
}

void filter_init(struct filter *filter, const struct filter_options *options)
{
	*filter = (struct filter){
		.options = options,
		.is_active = options->events.names.count || options->comms.names.count ||
			     options->pids.ranges.count || options->tids.ranges.count ||
			     options->cpus.ranges.count || options->window.from.ns ||
			     options->window.to.kind ||
			     options->window.from.kind >= MOMENT_OF_DAY || options->patterns.count,
		.to = UINT64_MAX,
		.met = { must_calloc(options->comms.names.count, sizeof(bool)),
			 must_calloc(options->pids.ranges.count, sizeof(bool)),
			 must_calloc(options->tids.ranges.count, sizeof(bool)),
			 must_calloc(options->cpus.ranges.count, sizeof(bool)),
			 must_calloc(options->patterns.count, sizeof(bool)) },
	};
	table_init(&filter->seen_comms, sizeof(struct comm_text));
	table_init(&filter->seen_pids, 0);
	table_init(&filter->seen_tids, 0);
	table_init(&filter->seen_cpus, 0);
}

void filter_deinit(struct filter *filter)
{
	table_deinit(&filter->seen_comms);
	table_deinit(&filter->seen_pids);
	table_deinit(&filter->seen_tids);
	table_deinit(&filter->seen_cpus);
	VECTOR_FREE(&filter->verdicts);
	free(filter->met.comms);
	free(filter->met.pids);
	free(filter->met.tids);
	free(filter->met.cpus);
	free(filter->met.patterns);
}

struct error *filter_start(struct filter *filter, uint64_t start_time, uint64_t wall_time)
{
	return error_prefix(window_place(&filter->options->window, start_time, wall_time,
					 &filter->from, &filter->to),
			    "--time");
}

bool event_name_matches(const char *name, const char *wanted)
{
	const size_t length = strlen(wanted);
	if (!name || strncasecmp(name, wanted, length) != 0)
		return false;
	const char *rest = name + length;
	return !*rest || *rest == '/' ||
	       (*rest == ':' && !rest[1 + strspn(rest + 1, "ukhpPHGISDWe")]);
}

bool filter_passes_event(const struct filter *filter, const struct event *event)
{
	VECTOR_FOR_EACH (wanted, &filter->options->events.names) {
		if (event_name_matches(event->name, wanted->text))
			return true;
	}
	return !filter->options->events.names.count;
}

/* The kernel keeps only the start of a long name. */
static bool comm_matches(const struct thread *thread, const char *wanted)
{
	return strncmp(thread_comm(thread).text, wanted, COMM_SIZE - 1) == 0;
}

static bool passes_comm(const struct name_list *comms, const struct thread *thread)
{
	VECTOR_FOR_EACH (wanted, &comms->names) {
		if (comm_matches(thread, wanted->text))
			return true;
	}
	return !comms->names.count;
}

static bool passes_number(const struct number_list *list, uint32_t number)
{
	return !list->ranges.count || number_list_has(list, number);
}

bool filter_passes_task(const struct filter *filter, const struct thread *thread, uint32_t cpu)
{
	const struct filter_options *options = filter->options;
	return passes_number(&options->pids, thread->process->pid) &&
	       passes_number(&options->tids, thread->tid) && passes_number(&options->cpus, cpu) &&
	       passes_comm(&options->comms, thread);
}

uint64_t filter_overlap(const struct filter *filter, uint64_t from, uint64_t to)
{
	from = MAX(from, filter->from);
	to = MIN(to, filter->to);
	return to > from ? to - from : 0;
}

static void remember_number(struct table *seen, uint32_t number)
{
	if (seen->count <= CHOICES_LISTED && number != UINT32_MAX)
		table_intern(seen, key_number(number));
}

static void remember(struct filter *filter, const struct resolved *sample)
{
	filter->latest = MAX(filter->latest, sample->elapsed);
	remember_number(&filter->seen_pids, sample->sample.where.pid);
	remember_number(&filter->seen_tids, sample->sample.where.tid);
	remember_number(&filter->seen_cpus, sample->sample.where.cpu);
	const struct comm_text comm = thread_comm(sample->thread);
	if (filter->seen_comms.count <= CHOICES_LISTED)
		*(struct comm_text *)table_ensure(&filter->seen_comms, key_text(comm.text, 0)) =
			comm;
}

static void meet_number(const struct number_list *list, uint32_t number, bool *met)
{
	VECTOR_FOR_EACH (range, &list->ranges)
		*met++ |= number >= range->first && number <= range->last;
}

static void meet(struct filter *filter, const struct resolved *sample)
{
	const struct filter_options *options = filter->options;
	bool *met = filter->met.comms;
	VECTOR_FOR_EACH (wanted, &options->comms.names) {
		*met = *met || comm_matches(sample->thread, wanted->text);
		met++;
	}
	meet_number(&options->pids, sample->thread->process->pid, filter->met.pids);
	meet_number(&options->tids, sample->thread->tid, filter->met.tids);
	meet_number(&options->cpus, sample->sample.where.cpu, filter->met.cpus);
}

/* A file that is still being written may have grown since the first pass. */
static bool take_verdict(struct filter *filter, const struct resolved *sample)
{
	if (filter->judge)
		return filter->judge(filter->judge_context, sample);
	return !filter->has_verdicts || (filter->next_verdict < filter->verdicts.count &&
					 filter->verdicts.items[filter->next_verdict++]);
}

bool filter_passes(struct filter *filter, const struct resolved *sample)
{
	meet(filter, sample);
	/* A wait has been clipped to the window already. */
	const bool in_window =
		sample->record ? filter_overlap(filter, sample->elapsed, sample->elapsed + 1) :
				 sample->sample.period;
	if (in_window && filter_passes_event(filter, sample->event) &&
	    filter_passes_task(filter, sample->thread, sample->sample.where.cpu) &&
	    take_verdict(filter, sample)) {
		filter->passed++;
		return true;
	}
	filter->refused++;
	if (!filter->passed)
		remember(filter, sample);
	return false;
}

static void add_met(bool *met, const bool *more, size_t count)
{
	for (size_t i = 0; i < count; i++)
		met[i] |= more[i];
}

static void add_seen(struct table *seen, const struct table *more)
{
	for (uint32_t i = 0; i < more->count && seen->count <= CHOICES_LISTED; i++)
		memcpy(table_ensure(seen, *table_key(more, i)), table_value(more, i),
		       more->entry_size - sizeof(struct key));
}

void filter_add(struct filter *filter, const struct filter *more)
{
	const struct filter_options *options = filter->options;
	add_met(filter->met.comms, more->met.comms, options->comms.names.count);
	add_met(filter->met.pids, more->met.pids, options->pids.ranges.count);
	add_met(filter->met.tids, more->met.tids, options->tids.ranges.count);
	add_met(filter->met.cpus, more->met.cpus, options->cpus.ranges.count);
	add_met(filter->met.patterns, more->met.patterns, options->patterns.count);
	add_seen(&filter->seen_comms, &more->seen_comms);
	add_seen(&filter->seen_pids, &more->seen_pids);
	add_seen(&filter->seen_tids, &more->seen_tids);
	add_seen(&filter->seen_cpus, &more->seen_cpus);
	filter->passed += more->passed;
	filter->refused += more->refused;
	filter->latest = MAX(filter->latest, more->latest);
}

static void list_unmatched_names(struct buffer *out, const char *option,
				 const struct name_list *list, const bool *met)
{
	for (size_t i = 0; i < list->names.count; i++) {
		const struct listed_name *name = &list->names.items[i];
		if (name->list != i && *name->text && !met[i] && !met[name->list])
			buffer_printf(out, "%s--%s %s", out->size ? ", " : "", option, name->text);
	}
}

static void list_unmatched_numbers(struct buffer *out, const char *option,
				   const struct number_list *list, const bool *met)
{
	VECTOR_FOR_EACH (range, &list->ranges) {
		if (*met++)
			continue;
		buffer_printf(out, "%s--%s %" PRIu32, out->size ? ", " : "", option, range->first);
		if (range->last != range->first)
			buffer_printf(out, "-%" PRIu32, range->last);
	}
}

void filter_describe_unmatched(const struct filter *filter, const struct event_table *events,
			       struct buffer *out)
{
	const struct filter_options *options = filter->options;
	CLEANUP(freep) bool *met = must_calloc(options->events.names.count, sizeof(bool));
	for (size_t i = 0; i < options->events.names.count; i++) {
		VECTOR_FOR_EACH (event, &events->list)
			met[i] |= event_name_matches((*event)->name,
						     options->events.names.items[i].text);
	}
	list_unmatched_names(out, "event", &options->events, met);
	list_unmatched_names(out, "comm", &options->comms, filter->met.comms);
	list_unmatched_numbers(out, "pid", &options->pids, filter->met.pids);
	list_unmatched_numbers(out, "tid", &options->tids, filter->met.tids);
	list_unmatched_numbers(out, "cpu", &options->cpus, filter->met.cpus);
	for (size_t i = 0; i < options->patterns.count; i++) {
		const struct pattern *pattern = &options->patterns.items[i];
		if (!filter->met.patterns[i])
			buffer_printf(out, "%s--%s %s", out->size ? ", " : "",
				      pattern->ignores ? "ignore" : "focus", pattern->text);
	}
}

static void list_choices(struct buffer *out, const char *what, const struct table *seen,
			 bool is_text)
{
	buffer_printf(out, "; %s:", what);
	if (!seen->count)
		buffer_put_text(out, " not recorded");
	for (uint32_t i = 0; i < MIN(seen->count, CHOICES_LISTED); i++) {
		buffer_put_text(out, i ? ", " : " ");
		if (is_text)
			buffer_put_text(out,
					((const struct comm_text *)table_value(seen, i))->text);
		else
			buffer_printf(out, "%" PRIu64, table_key(seen, i)->low);
	}
	if (seen->count > CHOICES_LISTED)
		buffer_put_text(out, " and more");
}

void filter_describe_choices(const struct filter *filter, const struct event_table *events,
			     struct buffer *out)
{
	const struct filter_options *options = filter->options;
	buffer_printf(out, "the recording has %" PRIu64 " sample%s", filter->refused,
		      text_plural(filter->refused));
	for (size_t i = 0; options->events.names.count && i < events->list.count; i++)
		buffer_printf(out, "%s%s", i ? ", " : "; events: ", events->list.items[i]->name);
	if (options->comms.names.count)
		list_choices(out, "comms", &filter->seen_comms, true);
	if (options->pids.ranges.count)
		list_choices(out, "pids", &filter->seen_pids, false);
	if (options->tids.ranges.count)
		list_choices(out, "tids", &filter->seen_tids, false);
	if (options->cpus.ranges.count)
		list_choices(out, "CPUs", &filter->seen_cpus, false);
	if (options->window.from.kind || options->window.to.kind)
		buffer_printf(out, "; times: 0 to %s", text_duration(filter->latest).text);
}
