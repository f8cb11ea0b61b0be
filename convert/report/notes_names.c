/* The notes on code that has no name, no proven name or no source line. */
#include "convert/report/notes.h"

#define BINARIES_EXPLAINED 5

/* What a share is of. Events are not added up, as their periods have different units. */
static const char *samples_of(const struct report *report, const struct event *event)
{
	return report->events.count > 1 ? event->name : "the samples";
}

/* The samples of one event that have no name in one binary. */
struct nameless {
	struct binary *binary;
	const struct event *event;
	struct weight weight;
	double share;
};

static int largest_share_first(const void *left, const void *right)
{
	const struct nameless *a = left, *b = right;
	if (a->share != b->share)
		return COMPARE(b->share, a->share);
	return a->binary != b->binary ? COMPARE(a->binary->index, b->binary->index) :
					COMPARE(a->event->index, b->event->index);
}

/* Returns `*count` of them, the largest first. The caller frees them. */
static struct nameless *find_nameless(const struct report *report, struct names *names,
				      size_t *count)
{
	const struct model *model = names->model;
	const struct event_table *events = &model->recording->events;
	CLEANUP(freep) struct weight *wholes = must_calloc(events->list.count, sizeof(*wholes));
	CLEANUP(table_deinit) struct table found;
	table_init(&found, sizeof(struct nameless));
	for (uint32_t i = 0; i < profile_bucket_count(report->profile); i++) {
		const struct bucket bucket = profile_bucket(report->profile, i);
		const struct function *function =
			names_function(names, names_function_of(names, bucket.stack.leaf));
		weight_add(&wholes[bucket.event], bucket.weight);
		if (function->mangled || bucket.stack.kind == STACK_MISSED)
			continue;
		/* What keeps the kernel's names from us keeps its modules' too. */
		const bool shares_cause =
			function->binary->kind == BINARY_MODULE && model->kernel_names.problem;
		struct binary *binary = shares_cause ? model->kernel : function->binary;
		struct nameless *item = table_ensure(&found, key_pair(bucket.event, binary->index));
		item->binary = binary;
		item->event = events->list.items[bucket.event];
		weight_add(&item->weight, bucket.weight);
	}
	struct nameless *list = must_calloc(found.count, sizeof(*list));
	for (uint32_t i = 0; i < found.count; i++) {
		list[i] = *(struct nameless *)table_value(&found, i);
		list[i].share = weight_share(list[i].weight, wholes[list[i].event->index]);
	}
	sort_items(list, found.count, sizeof(*list), largest_share_first);
	*count = found.count;
	return list;
}

/* A binary has one note, for the event where it weighs most; under 1%, only for a new cause. */
static void note_missing_names(struct report *report, struct names *names)
{
	size_t count, explained = 0, others = 0;
	CLEANUP(freep) struct nameless *list = find_nameless(report, names, &count);
	CLEANUP(table_deinit) struct table told;
	table_init(&told, 0);
	double largest_other = 0;
	for (const struct nameless *item = list; item < list + count; item++) {
		if (!table_insert(&told, key_number(item->binary->index)))
			continue;
		CLEANUP(freep) char *cause = names_explain_missing(names, item->binary);
		if ((table_insert(&told, key_text(cause, 0)) || item->share >= 1) &&
		    explained++ < BINARIES_EXPLAINED) {
			NOTE(report, "No names for %.1f%% of %s, in %s: %s.",
			     MAX(item->share, LEAST_SHOWN), samples_of(report, item->event),
			     item->binary->name, cause);
		} else {
			others++;
			largest_other = MAX(largest_other, item->share);
		}
	}
	if (others)
		NOTE(report, "No names for up to %.1f%% in %zu more binar%s.",
		     MAX(largest_other, LEAST_SHOWN), others, others == 1 ? "y" : "ies");
#ifndef HAVE_LIBIBERTY
	if (names->has_mangled)
		NOTE(report, "C++ and Rust names are left mangled: this kprof was built without "
			     "libiberty.");
#endif
}

static void note_unverified(struct report *report, const struct model *model)
{
	CLEANUP(buffer_deinit) struct buffer list = { 0 };
	size_t count = 0;
	VECTOR_FOR_EACH (item, &model->binaries.list) {
		const struct binary *binary = *item;
		const bool is_perf_map = binary->kind == BINARY_ANONYMOUS &&
					 model->jits.symbols.count && !model->recording->has_notes;
		const bool is_unverified =
			binary->state == FILE_UNVERIFIED || is_perf_map ||
			(binary == model->kernel && model->kernel_names.is_unverified);
		if (binary->is_hit && is_unverified && count++ < BINARIES_EXPLAINED)
			buffer_printf(&list, "%s%s", list.size ? ", " : "", binary->name);
	}
	if (count)
		NOTE(report,
		     "Names in %s%s are unverified: the input does not say which files ran, so "
		     "those that are there now were used.",
		     buffer_text(&list), count > BINARIES_EXPLAINED ? " and others" : "");
}

static void note_missing_pieces(struct report *report, const struct model *model)
{
	size_t count = 0;
	VECTOR_FOR_EACH (binary, &model->binaries.list) {
		const struct build *build =
			*binary == model->kernel ? model->kernel_names.vmlinux : (*binary)->build;
		CLEANUP(freep) char *piece =
			build && (*binary)->is_hit ? build_missing_piece(build) : NULL;
		if (piece && count++ < BINARIES_EXPLAINED)
			NOTE(report, "Inlined functions or lines are missing in %s: %s.",
			     (*binary)->name, piece);
	}
	if (count > BINARIES_EXPLAINED)
		NOTE(report, "Part of the debug information of %zu more binar%s is missing.",
		     count - BINARIES_EXPLAINED, count == BINARIES_EXPLAINED + 1 ? "y" : "ies");
}

static void note_folded(struct report *report, struct names *names)
{
	uint64_t samples = 0;
	for (uint32_t i = 0; i < profile_bucket_count(report->profile); i++) {
		const struct bucket bucket = profile_bucket(report->profile, i);
		if (names_function(names, names_function_of(names, bucket.stack.leaf))->is_folded)
			samples += bucket.weight.samples;
	}
	if (percent(samples, report->samples) >= 1)
		NOTE(report,
		     "%.1f%% of the samples are in code that several identical functions share, so "
		     "it is named a | b. To tell them apart, build and record "
		     "with -g and convert with -l, or link without --icf.",
		     percent(samples, report->samples));
}

void note_names(struct report *report, struct names *names)
{
	note_missing_names(report, names);
	note_unverified(report, names->model);
	note_folded(report, names);
	if (report->profile->needs.inlined || report->profile->needs.lines)
		note_missing_pieces(report, names->model);
}

static uint64_t truncated_in_generated_code(const struct profile *profile)
{
	uint64_t count = 0;
	for (uint32_t i = 0; i < profile->truncations.count; i++) {
		const struct truncation_tally *tally = table_value(&profile->truncations, i);
		if (tally->blamed && tally->blamed->kind == BINARY_ANONYMOUS)
			count += tally->weight.samples;
	}
	return count;
}

/* perf inject --jit makes a file of each generated function, and those need no map. */
static bool has_injected_code(const struct model *model)
{
	VECTOR_FOR_EACH (binary, &model->binaries.list) {
		if ((*binary)->kind == BINARY_FILE &&
		    starts_with(basename((*binary)->path), "jitted-"))
			return true;
	}
	return false;
}

static void note_late_maps(struct report *report, const struct model *model)
{
	uint64_t samples = 0;
	VECTOR_FOR_EACH (map, &model->jits.maps)
		samples += (*map)->is_late ? (*map)->samples : 0;
	if (percent(samples, report->samples) >= 1)
		NOTE(report,
		     "A runtime listed its generated code only now and then, or at exit. Code "
		     "that came and went between two lists may have the name of other code "
		     "at its address.");
}

void note_runtimes(struct report *report, const struct model *model)
{
	if (has_injected_code(model))
		return;
	note_late_maps(report, model);
	static const char *const advice[RUNTIME_COUNT] = {
		[RUNTIME_NODE] =
			"To name JavaScript functions, start node under kprof-record --jit, or "
			"with --perf-basic-prof --interpreted-frames-native-stack.",
		[RUNTIME_JAVA] = "To name Java methods and their callers, start java under "
				 "kprof-record --jit. "
				 "With --jit -p, the callers need java -XX:+PreserveFramePointer.",
		[RUNTIME_DOTNET] =
			"To name .NET methods, start the program under kprof-record --jit, or "
			"with DOTNET_PerfMapEnabled=3 DOTNET_ReadyToRun=0.",
		[RUNTIME_PYTHON] =
			"To name Python functions, record with kprof-record -g, and without "
			"--no-interpreters.",
	};
	/* A map is not enough: Python's frames are only callers, and Java's need a second flag. */
	const bool lacks_callers[RUNTIME_COUNT] = {
		[RUNTIME_JAVA] = percent(truncated_in_generated_code(report->profile),
					 report->samples) >= 10,
		[RUNTIME_PYTHON] =
			!report->profile->complete_stacks && !report->profile->truncated_stacks,
	};
	uint64_t unnamed[RUNTIME_COUNT] = { 0 };
	VECTOR_FOR_EACH (map, &model->jits.maps) {
		if (!(*map)->has_lines || lacks_callers[(*map)->runtime])
			unnamed[(*map)->runtime] += (*map)->samples;
	}
	for (size_t i = OUTCOME_JOINED; i < OUTCOME_COUNT; i++)
		unnamed[RUNTIME_PYTHON] *= !report->profile->python_stacks[i];
	for (size_t i = RUNTIME_NONE + 1; i < RUNTIME_COUNT; i++) {
		if (percent(unnamed[i], report->samples) >= 1)
			NOTE(report, "%s", advice[i]);
	}
}

/* No build flag gives lines to the kernel's code or to generated code, and other notes have the
 * rest. */
static bool lacks_debug_info(const struct row *row)
{
	const struct build *build = row->binary->build;
	CLEANUP(freep) char *piece = build ? build_missing_piece(build) : NULL;
	/* Folded code has lines, though not known to be those of the function that ran. */
	const bool is_folded =
		build && row->definition && build_has_line(build, row->definition->address);
	return build && !piece && !is_folded;
}

void note_lines(struct report *report)
{
	VECTOR_FOR_EACH (event, &report->events) {
		struct weight unplaced = { 0 };
		VECTOR_FOR_EACH (row, &event->lines.list) {
			if (!row->file && lacks_debug_info(row))
				weight_add(&unplaced, row->self);
		}
		const double share = weight_share(unplaced, event->all.weight);
		if (share < 1)
			continue;
		NOTE(report,
		     "No source line for %.1f%% of %s; build with -g (for Rust, debug = "
		     "1), or install the debug symbols.",
		     share, samples_of(report, event->event));
		return;
	}
}
