#include "convert/profile/paths.h"

#include "convert/profile/diff.h"
#include "libutil/text.h"

struct label_run {
	uint32_t first; /* Where it starts in `run_labels`; but a run of one is the label itself. */
	uint32_t count; /* 0 until it is made. */
};

/* Each function's label is made once, and so is each location's run of labels. */
struct namer {
	struct paths *paths;
	struct names *names;
	struct table labels; /* An index plus one, by function and whether it is inlined. */
	struct label_run *runs;
	VECTOR(uint32_t) run_labels;
	const struct context *last_context;
	uint32_t last_comm;
};

void paths_init(struct paths *paths, enum path_style style, bool with_inlined)
{
	*paths = (struct paths){ .style = style, .with_inlined = with_inlined };
	table_init(&paths->labels, sizeof(struct label));
	table_init(&paths->list, sizeof(struct path));
}

void paths_deinit(struct paths *paths)
{
	for (uint32_t i = 0; i < paths->labels.count; i++)
		free(((struct label *)table_value(&paths->labels, i))->text);
	table_deinit(&paths->labels);
	table_deinit(&paths->list);
	VECTOR_FREE(&paths->steps);
	VECTOR_FREE(&paths->sorted);
}

static uint32_t intern_label(struct paths *paths, const char *name, enum label_kind kind,
			     const char *nameless_in)
{
	CLEANUP(freep) char *text = text_printable(name);
	if (paths->style == PATHS_FOLDED) {
		kind = LABEL_PLAIN;
		for (char *separator = text; (separator = strchr(separator, ';'));)
			*separator = ':';
	}
	const uint64_t salt = nameless_in ? key_text(nameless_in, kind).low : kind;
	const uint32_t index = table_intern(&paths->labels, key_text(text, salt));
	struct label *label = table_value(&paths->labels, index);
	if (!label->text) {
		*label = (struct label){ .length = strlen(text),
					 .kind = kind,
					 .nameless_in = nameless_in };
		label->text = TAKE(text);
	}
	return index;
}

static void add_function(struct namer *namer, uint32_t id, bool is_inlined)
{
	const enum path_style style = namer->paths->style;
	is_inlined &= style != PATHS_DIFF;
	uint32_t *label = table_ensure(&namer->labels, key_pair(id, is_inlined));
	if (!*label) {
		const struct function *function = names_function(namer->names, id);
		enum label_kind kind = is_inlined ? LABEL_INLINED : LABEL_PLAIN;
		if (!is_inlined && binary_is_in_kernel(function->binary))
			kind = LABEL_KERNEL;
		if (function->binary->kind == BINARY_ANONYMOUS)
			kind = LABEL_JIT;
		const char *nameless_in = NULL;
		if (style == PATHS_GRAPH && !function->mangled &&
		    function->binary->kind == BINARY_FILE)
			nameless_in = basename(function->binary->name);
		CLEANUP(freep) char *stem =
			style == PATHS_DIFF ? function_stem(function->name) : NULL;
		*label = intern_label(namer->paths, stem ? stem : function->name, kind,
				      nameless_in) +
			 1;
	}
	VECTOR_PUSH(&namer->run_labels, *label - 1);
}

static struct label_run make_run(struct namer *namer, uint32_t location)
{
	const size_t first = namer->run_labels.count;
	if (namer->paths->with_inlined) {
		const struct frame_names frames = names_frames_of(namer->names, location);
		for (size_t i = frames.count; i--;)
			add_function(namer, frames.items[i].function, i + 1 < frames.count);
	} else {
		add_function(namer, names_function_of(namer->names, location), false);
	}
	const uint32_t count = (uint32_t)(namer->run_labels.count - first);
	if (count == 1)
		return (struct label_run){ namer->run_labels.items[--namer->run_labels.count], 1 };
	return (struct label_run){ (uint32_t)first, count };
}

static uint32_t comm_label(struct namer *namer, const struct context *context)
{
	if (namer->last_context != context) {
		namer->last_context = context;
		namer->last_comm = intern_label(namer->paths, context->comm.text, LABEL_COMM, NULL);
	}
	return namer->last_comm;
}

static void add_steps(struct namer *namer, const struct bucket *bucket)
{
	struct paths *paths = namer->paths;
	if (paths->style != PATHS_DIFF)
		VECTOR_PUSH(&paths->steps, comm_label(namer, bucket->context));
	if (bucket->is_truncated || bucket->has_no_stack)
		VECTOR_PUSH(&paths->steps,
			    intern_label(paths,
					 bucket->has_no_stack ? NO_STACK_NAME : TRUNCATED_NAME,
					 LABEL_MARK, NULL));
	for (size_t depth = bucket->has_no_stack ? 0 : bucket->caller_count + 1; depth--;) {
		const uint32_t location = bucket_location(bucket, depth);
		struct label_run *run = &namer->runs[location];
		if (!run->count)
			*run = make_run(namer, location);
		if (run->count == 1)
			VECTOR_PUSH(&paths->steps, run->first);
		else
			VECTOR_APPEND(&paths->steps, namer->run_labels.items + run->first,
				      run->count);
	}
}

void paths_add(struct paths *paths, const struct profile *profile, struct names *names,
	       const struct event *event, bool is_base)
{
	struct namer namer = { .paths = paths, .names = names };
	table_init(&namer.labels, sizeof(uint32_t));
	namer.runs = must_calloc(names->model->locations.count, sizeof(*namer.runs));
	for (uint32_t i = 0; event && i < profile->buckets.count; i++) {
		const struct bucket bucket = profile_bucket(profile, i);
		if (bucket.event != event->index)
			continue;
		const size_t first = paths->steps.count;
		add_steps(&namer, &bucket);
		const size_t length = paths->steps.count - first;
		struct path *path =
			table_ensure(&paths->list, key_bytes(paths->steps.items + first,
							     length * sizeof(uint32_t), 0));
		if (path->length)
			paths->steps.count = first;
		else
			*path = (struct path){ .first = first, .length = length };
		weight_add(is_base ? &path->base : &path->weight, bucket.weight);
	}
	table_deinit(&namer.labels);
	free(namer.runs);
	VECTOR_FREE(&namer.run_labels);
}

size_t paths_shared_steps(const struct paths *paths, const struct path *a, const struct path *b)
{
	const uint32_t *x = paths->steps.items + a->first, *y = paths->steps.items + b->first;
	const size_t limit = MIN(a->length, b->length), stride = 4;
	size_t depth = 0;
	while (depth + stride <= limit && memcmp(x + depth, y + depth, stride * sizeof(*x)) == 0)
		depth += stride;
	while (depth < limit && x[depth] == y[depth])
		depth++;
	return depth;
}

static int compare_paths(const void *left, const void *right, void *context)
{
	const struct paths *paths = context;
	const struct path *a = left, *b = right;
	const size_t depth = paths_shared_steps(paths, a, b);
	if (depth == MIN(a->length, b->length))
		return COMPARE(a->length, b->length);
	const struct label *x = paths_label(paths, a, depth), *y = paths_label(paths, b, depth);
	const int order = strcmp(x->text, y->text);
	if (order || x->kind != y->kind)
		return order ? order : COMPARE(x->kind, y->kind);
	return strcmp(x->nameless_in ? x->nameless_in : "", y->nameless_in ? y->nameless_in : "");
}

void paths_sort(struct paths *paths)
{
	for (uint32_t i = 0; i < paths->list.count; i++)
		VECTOR_PUSH(&paths->sorted, *(struct path *)table_value(&paths->list, i));
	table_deinit(&paths->list);
	if (paths->sorted.count)
		qsort_r(paths->sorted.items, paths->sorted.count, sizeof(struct path),
			compare_paths, paths);
}
