#include "convert/report/shown.h"

#include "libutil/parse.h"
#include "libutil/spelling.h"
#include "libutil/text.h"

#define CANDIDATES_LISTED 20

void shown_frames_deinit(struct shown_frames *frames)
{
	VECTOR_FREE(&frames->list);
}

void shown_add_location(struct shown_frames *frames, struct names *names, uint32_t location,
			bool with_inlined)
{
	if (!with_inlined && !names->with_lines) {
		VECTOR_PUSH(&frames->list,
			    (struct shown_frame){
				    .function = names_shown_function(
					    names, location, names_function_of(names, location)),
				    .location = location });
		return;
	}
	const struct frame_names named = names_frames_of(names, location);
	for (size_t i = with_inlined ? 0 : named.count - 1; i < named.count; i++) {
		const struct frame_name *frame = &named.items[i];
		VECTOR_PUSH(&frames->list,
			    (struct shown_frame){
				    names_shown_function(names, location, frame->function),
				    location, frame->line, frame->file, i + 1 < named.count });
	}
}

void shown_set_stack(struct shown_frames *frames, const struct counted *input,
		     struct profile_stack stack, bool with_inlined)
{
	frames->list.count = 0;
	for (bool more = stack.kind != STACK_MISSED; more;
	     more = profile_step_out(input->profile, &stack))
		shown_add_location(frames, input->names, stack.leaf, with_inlined);
}

char *shown_title(const struct names *names, uint32_t function)
{
	CLEANUP(freep) char *qualifier =
		definition_qualifier(names_function(names, function)->definition);
	return qualified_name(names_function(names, function)->name, qualifier);
}

/* The better, the higher. */
enum fit { FIT_NONE, FIT_ANY_CASE, FIT_PART, FIT_NAME, FIT_ALL };

struct candidate {
	uint32_t function;
	uint64_t samples;     /* With it on their stack. */
	uint32_t last_bucket; /* Plus one. */
	char *label;	      /* Typing it selects this one. */
	enum fit fit;
};

struct candidates {
	VECTOR(struct candidate) list; /* By function, until they are sorted. */
};

static void candidates_deinit(struct candidates *candidates)
{
	VECTOR_FOR_EACH (candidate, &candidates->list)
		free(candidate->label);
	VECTOR_FREE(&candidates->list);
}

static void count_candidates(struct candidates *candidates, const struct counted *input,
			     bool with_inlined)
{
	CLEANUP(shown_frames_deinit) struct shown_frames frames = { 0 };
	for (uint32_t i = 0; i < profile_bucket_count(input->profile); i++) {
		const struct bucket bucket = profile_bucket(input->profile, i);
		shown_set_stack(&frames, input, bucket.stack, with_inlined);
		VECTOR_FOR_EACH (frame, &frames.list) {
			while (candidates->list.count <= frame->function)
				VECTOR_PUSH(&candidates->list,
					    (struct candidate){
						    .function = (uint32_t)candidates->list.count });
			struct candidate *candidate = &candidates->list.items[frame->function];
			candidate->samples +=
				candidate->last_bucket == i + 1 ? 0 : bucket.weight.samples;
			candidate->last_bucket = i + 1;
		}
	}
}

static void judge(struct candidate *candidate, const struct names *names, const char *wanted)
{
	const struct function *function = names_function(names, candidate->function);
	CLEANUP(freep) char *title = shown_title(names, candidate->function);
	candidate->label = must_format("%s in %s", title, basename(function->binary->name));
	if (strcmp(wanted, candidate->label) == 0)
		candidate->fit = FIT_ALL;
	else if (strcmp(wanted, function->name) == 0 || strcmp(wanted, title) == 0 ||
		 (function->mangled && strcmp(wanted, function->mangled) == 0))
		candidate->fit = FIT_NAME;
	else if (strstr(strstr(wanted, " in ") ? candidate->label : title, wanted))
		candidate->fit = FIT_PART;
	else if (strcasestr(title, wanted))
		candidate->fit = FIT_ANY_CASE;
}

static int best_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	if (a->fit != b->fit)
		return COMPARE(b->fit, a->fit);
	return a->samples != b->samples ? COMPARE(b->samples, a->samples) :
					  COMPARE(a->function, b->function);
}

static struct error *refuse_missing(const struct candidates *candidates, const struct names *names,
				    const char *wanted)
{
	struct spelling_guess guess = spelling_guess_for(wanted);
	VECTOR_FOR_EACH (candidate, &candidates->list) {
		if (candidate->label)
			spelling_consider(&guess, names_function(names, candidate->function)->name);
	}
	struct error *err = error_new("no sample has a function named like '%s'", wanted);
	return guess.nearest ? error_advise(err, "did you mean %s?", guess.nearest) :
			       error_advise(err, "-l lists the functions");
}

static struct error *refuse_several(const struct candidate *best, size_t count, const char *wanted)
{
	CLEANUP(buffer_deinit) struct buffer list = { 0 };
	for (size_t i = 0; i < MIN(count, CANDIDATES_LISTED); i++)
		buffer_printf(&list, "%s'%s'", i ? ", " : "", best[i].label);
	if (count > CANDIDATES_LISTED)
		buffer_printf(&list, " and %zu with fewer samples", count - CANDIDATES_LISTED);
	return error_advise(error_new("'%s' could be any of %zu functions", wanted, count),
			    "name one of %s", buffer_text(&list));
}

struct error *selection_find(struct selection *out, const struct counted *input, const char *wanted,
			     bool with_inlined)
{
	table_init(&out->functions, 0);
	CLEANUP(freep) char *copy = must_strdup(wanted);
	wanted = parse_trim(copy);
	CLEANUP(candidates_deinit) struct candidates candidates = { 0 };
	count_candidates(&candidates, input, with_inlined);
	VECTOR_FOR_EACH (candidate, &candidates.list) {
		if (candidate->last_bucket)
			judge(candidate, input->names, wanted);
	}
	VECTOR_SORT(&candidates.list, best_first);
	const struct candidate *best = candidates.list.items;
	if (!best || !best->fit)
		return refuse_missing(&candidates, input->names, wanted);
	size_t count = 0;
	bool are_alike = true;
	for (; count < candidates.list.count && best[count].fit == best->fit; count++) {
		are_alike &= strcmp(best[count].label, best->label) == 0;
		table_intern(&out->functions, key_number(best[count].function));
	}
	out->first = best->function;
	return are_alike ? NULL : refuse_several(best, count, wanted);
}

void selection_deinit(struct selection *selection)
{
	table_deinit(&selection->functions);
}
