#include "convert/live/live.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "convert/live/screen.h"
#include "convert/model/names.h"
#include "convert/profile/profile.h"
#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "libutil/text.h"

/* The first screen comes with the first samples, or after this long without any. */
#define LATEST_FIRST (600 * NS_PER_MS)
#define MOST_NAME_WIDTH 100

struct live {
	struct sample_sink sink;
	struct live_settings settings;
	struct model *model;
	const struct event *event;
	bool has_stacks;
	/* What came since it was last named, by the frame of its leaf. */
	struct stack_tree tree;
	struct table weights;
	struct top top;
	uint64_t samples; /* Since the last tick. */
	bool has_shown;
	struct live_screen *screen; /* NULL for plain tables. */
	atomic_bool is_quitting;
	bool has_quit;
	struct error *failure;
};

static struct live *live_of(struct sample_sink *sink)
{
	return CONTAINER_OF(sink, struct live, sink);
}

static void forget_stacks(struct live *live)
{
	stack_tree_deinit(&live->tree);
	stack_tree_init(&live->tree);
	table_clear(&live->weights);
}

/* As in the other outputs, the first event that has samples. */
static bool follows(struct live *live, const struct event *event)
{
	if (!live->event || event->index < live->event->index) {
		live->event = event;
		live->samples = 0;
		forget_stacks(live);
		top_deinit(&live->top);
		top_init(&live->top);
	}
	return event == live->event;
}

static void take_sample(struct sample_sink *sink, const struct resolved *sample)
{
	struct live *live = live_of(sink);
	if (!follows(live, sample->event))
		return;
	live->has_stacks = sample->stack;
	uint32_t frame = STACK_ROOT;
	for (size_t i = sample->stack ? sample->stack->frames.count : 0; i--;)
		frame = stack_tree_child(&live->tree, frame,
					 sample->stack->frames.items[i].location);
	if (frame == STACK_ROOT)
		frame = stack_tree_child(&live->tree, frame,
					 model_location_id(live->model, sample->location));
	weight_add(table_ensure(&live->weights, key_number(frame)),
		   (struct weight){ sample->count, sample->sample.period });
	live->samples += sample->count;
}

static uint64_t name_frame(struct live *live, struct names *names, uint32_t frame)
{
	const struct stack_tree *tree = &live->tree;
	const uint32_t parent = stack_tree_parent(tree, frame);
	uint32_t location = stack_tree_value(tree, frame);
	if (parent != STACK_ROOT)
		location = names_choose(names, location, stack_tree_value(tree, parent));
	const struct function *function = names_function(
		names, names_shown_function(names, location, names_function_of(names, location)));
	CLEANUP(freep) char *qualifier = definition_qualifier(function->definition);
	CLEANUP(freep) char *title = qualified_name(function->name, qualifier);
	return top_function(&live->top, title, function->binary->name);
}

/* With names of its own: what is unknown now may have a name when the other outputs are written. */
static struct error *name_stacks(struct sample_sink *sink)
{
	struct live *live = live_of(sink);
	CLEANUP(names_deinit) struct names names;
	names_init(&names, live->model, false);
	CLEANUP(freep) uint64_t *functions =
		must_calloc(live->tree.frames.count, sizeof(*functions));
	for (uint32_t frame = STACK_ROOT + 1; frame < live->tree.frames.count; frame++)
		functions[frame] = name_frame(live, &names, frame);
	VECTOR(uint64_t) stack = { 0 };
	for (uint32_t i = 0; i < live->weights.count; i++) {
		const struct weight *weight = table_value(&live->weights, i);
		stack.count = 0;
		STACK_FOR_EACH (frame, &live->tree, (uint32_t)table_key(&live->weights, i)->low)
			VECTOR_PUSH(&stack, functions[frame]);
		top_add(&live->top, stack.items, stack.count,
			(double)(live->settings.weigh_samples || !weight->period ? weight->samples :
										   weight->period));
	}
	VECTOR_FREE(&stack);
	forget_stacks(live);
	return NULL;
}

static char *describe(const struct live *live, uint64_t elapsed)
{
	const struct recording *recording = live->model->recording;
	uint64_t lost = 0;
	VECTOR_FOR_EACH (event, &recording->events.list)
		lost += (*event)->totals.lost + (*event)->totals.dropped_samples;
	CLEANUP(buffer_deinit) struct buffer line = { 0 };
	buffer_printf(&line, "%.1f s, %s: %s new sample%s", (double)elapsed / (double)NS_PER_S,
		      live->event ? live->event->name : "waiting", text_count(live->samples).text,
		      text_plural(live->samples));
	if (lost)
		buffer_printf(&line, ", %s lost so far", text_count(lost).text);
	if (recording->host.target)
		buffer_printf(&line, "; %s", recording->host.target);
	return text_printable(buffer_text(&line));
}

static struct error *print_table(const struct live *live, const struct top_view *view)
{
	struct top_lines lines = { 0 };
	top_view_rank(view, live->settings.by_total, &lines);
	if (live->settings.top)
		lines.list.count = (size_t)MIN(lines.list.count, live->settings.top);
	size_t width = strlen("function");
	VECTOR_FOR_EACH (row, &lines.list)
		width = MAX(width, MIN(text_width(row->name), MOST_NAME_WIDTH));
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	buffer_printf(&text, "%s\n", view->heading);
	for (size_t i = 0; lines.list.count && i <= lines.list.count; i++) {
		CLEANUP(freep) char *line =
			top_format(i ? &lines.list.items[i - 1] : NULL,
				   COLUMNS_SELF | (view->has_stacks ? COLUMNS_TOTAL : 0), width);
		buffer_printf(&text, "%s\n", line);
	}
	buffer_put_u8(&text, '\n');
	VECTOR_FREE(&lines.list);
	return io_write(live->settings.fd, "the table", buffer_span(&text));
}

/* A recorder of our own ends its stream as after Ctrl-C. From any other, we just read no more. */
static void quit(void *context)
{
	struct live *live = context;
	if (live->settings.recorder && live->settings.recorder == getppid())
		kill(live->settings.recorder, SIGINT);
	else
		atomic_store(&live->is_quitting, true);
}

static void open_screen(struct live *live)
{
	if (!isatty(live->settings.fd))
		return;
	CLEANUP(error_destroyp)
	struct error *err = screen_create(
		(struct screen_settings){ live->settings.fd, live->settings.by_total, quit, live },
		&live->screen);
	if (err)
		log_note("--live prints plain tables: %s", err->message);
}

uint64_t live_tick(struct sample_sink *sink, uint64_t elapsed)
{
	struct live *live = live_of(sink);
	if (!live->has_shown && !live->event && elapsed < LATEST_FIRST)
		return elapsed + LIVE_FIRST_TICK;
	if (!live->has_shown)
		open_screen(live);
	live->has_shown = true;
	succeeded(name_stacks(sink));
	struct top_view *view = top_view_create(&live->top);
	view->heading = describe(live, elapsed);
	view->has_stacks = live->has_stacks;
	if (live->screen) {
		screen_update(live->screen, view);
	} else {
		live->failure = error_first(live->failure, print_table(live, view));
		top_view_destroy(view);
	}
	top_fade(&live->top);
	live->samples = 0;
	return elapsed - elapsed % NS_PER_S + NS_PER_S;
}

/* When the reader of the tables has gone, the other outputs are still worth writing. */
static struct error *check_progress(struct sample_sink *sink)
{
	struct live *live = live_of(sink);
	if (live->failure && live->failure->errnum != EPIPE)
		return TAKE(live->failure);
	if (live->failure) {
		error_destroy(TAKE(live->failure));
		if (!live->has_quit)
			quit(live);
		live->has_quit = true;
	}
	return atomic_exchange(&live->is_quitting, false) ?
		       error_from_errno(ECANCELED, "the user has quit") :
		       NULL;
}

static void destroy(struct sample_sink *sink)
{
	struct live *live = live_of(sink);
	screen_destroy(live->screen);
	stack_tree_deinit(&live->tree);
	table_deinit(&live->weights);
	top_deinit(&live->top);
	error_destroy(live->failure);
	free(live);
}

struct sample_sink *live_create(struct live_settings settings, struct model *model)
{
	struct live *live = must_calloc(1, sizeof(*live));
	live->sink = (struct sample_sink){ .sample = take_sample,
					   .after_batch = check_progress,
					   .finish = name_stacks,
					   .destroy = destroy };
	live->settings = settings;
	live->model = model;
	stack_tree_init(&live->tree);
	table_init(&live->weights, sizeof(struct weight));
	top_init(&live->top);
	return &live->sink;
}
