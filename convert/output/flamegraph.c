/* flamegraph: one SVG that needs nothing else, with the roots at the top. */
#include <inttypes.h>

#include "convert/output/output.h"
#include "convert/report/paths.h"

/* As an image it is scaled from this width; its script lays it out again for the window. */
#define WIDTH 1200
#define BACKGROUND_WIDTH 20000
#define MARGIN 10
#define HEADER_HEIGHT 84
#define ROW_HEIGHT 17
#define CHARACTER_WIDTH 7.3
/* The narrowest frames are left out until the rest fit. */
#define BYTE_BUDGET (2500 * KIB)
#define FRAME_BYTES 190
#define BASE_BYTES 60
#define LONGEST_NAME 1000
/* With fewer columns than this, a name's start says more than a little of both its ends. */
#define BOTH_ENDS 20

/* The build turns the script into a string literal. */
static const char script[] =
#include "convert/output/flamegraph.js.inc"
	;

struct frame {
	const struct label *label;
	uint32_t depth;
	uint64_t start; /* In the weight that --weight chose. */
	uint64_t width;
	struct weight weight;
	struct weight base;
};

struct graph {
	const struct results *results;
	const struct event *event;
	const struct event_diff *diff; /* NULL unless the base has the event too. */
	struct buffer *out;
	VECTOR(struct frame) open; /* The callers of the frame that is being visited. */
	VECTOR(struct frame) frames;
	size_t bytes;
	uint64_t widest_pruned; /* The width of the widest frame that was left out, or 0. */
	struct frame all;
};

/* NULL for a character that XML takes as it is. */
static const char *entity_of(char c)
{
	return c == '<' ? "&lt;" :
	       c == '>' ? "&gt;" :
	       c == '&' ? "&amp;" :
	       c == '"' ? "&quot;" :
			  NULL;
}

static size_t frame_bytes(const struct graph *graph, const struct frame *frame)
{
	size_t bytes = FRAME_BYTES + (graph->diff ? BASE_BYTES : 0);
	for (size_t i = 0; i < MIN(frame->label->length, LONGEST_NAME); i++) {
		const char *entity = entity_of(frame->label->text[i]);
		bytes += entity ? strlen(entity) : 1;
	}
	return bytes;
}

static int widest_first(const void *left, const void *right)
{
	const struct frame *a = left, *b = right;
	if (a->width != b->width)
		return COMPARE(b->width, a->width);
	return a->depth != b->depth ? COMPARE(a->depth, b->depth) : COMPARE(a->start, b->start);
}

/* A caller is never narrower than its callee, so no frame loses its parent. */
static void prune(struct graph *graph)
{
	VECTOR_SORT(&graph->frames, widest_first);
	for (; graph->bytes > BYTE_BUDGET; graph->frames.count--) {
		const struct frame *last = &graph->frames.items[graph->frames.count - 1];
		graph->widest_pruned = last->width;
		graph->bytes -= frame_bytes(graph, last);
	}
}

static void keep_frame(struct graph *graph, const struct frame *frame)
{
	if (!frame->width || frame->width < graph->widest_pruned)
		return;
	VECTOR_PUSH(&graph->frames, *frame);
	graph->bytes += frame_bytes(graph, frame);
	if (graph->bytes > 4 * BYTE_BUDGET)
		prune(graph);
}

static void add_to_frame(struct frame *frame, uint64_t width, struct weight weight,
			 struct weight base)
{
	frame->width = saturating_add(frame->width, width);
	weight_add(&frame->weight, weight);
	weight_add(&frame->base, base);
}

static void leave_frames(struct graph *graph, uint32_t depth)
{
	while (graph->open.count > depth) {
		struct frame *frame = &graph->open.items[--graph->open.count];
		if (graph->open.count)
			add_to_frame(frame - 1, frame->width, frame->weight, frame->base);
		keep_frame(graph, frame);
	}
}

static void enter_frame(void *context, uint32_t depth, const struct label *label,
			const struct path_weight *self)
{
	struct graph *graph = context;
	leave_frames(graph, depth);
	const struct output_options *options = &graph->results->options;
	struct frame frame = { .label = label, .depth = depth + 1, .start = graph->all.width };
	if (self) {
		/* The base has width too, or the code that a change removed would not be drawn. */
		add_to_frame(&frame,
			     saturating_add(output_weight(options, self->weight),
					    output_weight(options, self->base)),
			     self->weight, self->base);
		add_to_frame(&graph->all, frame.width, frame.weight, frame.base);
	}
	VECTOR_PUSH(&graph->open, frame);
}

static void put_escaped(struct buffer *out, const char *printable, size_t columns)
{
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	text_put_shortened(&text, printable, columns);
	for (const char *c = buffer_text(&text); *c; c++) {
		const char *entity = entity_of(*c);
		if (entity)
			buffer_put_text(out, entity);
		else
			buffer_put_u8(out, (uint8_t)*c);
	}
}

static const struct {
	const char *name;
	uint8_t low[3], high[3]; /* A name picks its own colour between the two. */
} palette[] = {
	[LABEL_PLAIN] = { "user", { 238, 140, 70 }, { 252, 214, 110 } },
	[LABEL_COMM] = { "process", { 205, 205, 205 }, { 222, 222, 222 } },
	[LABEL_KERNEL] = { "kernel", { 176, 150, 222 }, { 208, 186, 240 } },
	[LABEL_INLINED] = { "inlined", { 110, 196, 214 }, { 166, 224, 232 } },
	[LABEL_JIT] = { "JIT", { 120, 198, 110 }, { 178, 226, 140 } },
	[LABEL_MARK] = { "truncated", { 240, 120, 150 }, { 240, 120, 150 } },
};

static void put_colour(struct buffer *out, enum label_kind kind, unsigned mix)
{
	buffer_put_u8(out, '#');
	for (size_t i = 0; i < 3; i++) {
		const unsigned low = palette[kind].low[i], high = palette[kind].high[i];
		buffer_printf(out, "%02x", low + (high - low) * mix / 255);
	}
}

/* Red grew and blue shrank, the deeper the more; a change within noise is grey. */
static void put_change_colour(const struct graph *graph, const struct frame *frame)
{
	struct buffer *out = graph->out;
	const double base = (double)frame->base.period, now = (double)frame->weight.period;
	if (change_is_noise(graph->event, frame->base, frame->weight)) {
		buffer_put_text(out, "#e4e4e4");
		return;
	}
	const unsigned pale = (unsigned)(130 + 85 * MIN(base, now) / MAX(base, now));
	buffer_printf(out, "#%02x%02x%02x", now > base ? 255 : pale, pale, now > base ? pale : 255);
}

static void put_weight(const struct graph *graph, struct weight weight)
{
	struct buffer *out = graph->out;
	buffer_printf(out, "%s %s%s, ", text_count(weight.samples).text, output_noun(graph->event),
		      text_plural(weight.samples));
	if (graph->event && event_counts_time(graph->event))
		buffer_put_text(out, text_duration(weight.period).text);
	else
		buffer_printf(out, "%s event%s", text_count(weight.period).text,
			      text_plural(weight.period));
}

static void put_share(const struct graph *graph, struct weight part, struct weight whole)
{
	put_weight(graph, part);
	if (graph->results->options.weigh_samples)
		part.period = whole.period = 0;
	buffer_printf(graph->out, ", %.2f%%", weight_share(part, whole));
}

static void put_tooltip(const struct graph *graph, const struct frame *frame)
{
	struct buffer *out = graph->out;
	put_escaped(out, frame->label->text, LONGEST_NAME);
	buffer_put_text(out, " (");
	put_share(graph, frame->weight, graph->all.weight);
	if (frame->label->kind >= LABEL_KERNEL && frame->label->kind != LABEL_MARK)
		buffer_printf(out, "; %s", palette[frame->label->kind].name);
	if (frame->label->nameless_in) {
		CLEANUP(freep) char *binary = text_printable(frame->label->nameless_in);
		/* The script takes the last parenthesis for the end of the name. */
		binary[strcspn(binary, "(")] = '\0';
		buffer_put_text(out, "; in ");
		put_escaped(out, binary, LONGEST_NAME);
	}
	if (graph->diff) {
		buffer_put_text(out, "; before: ");
		put_share(graph, frame->base, graph->all.base);
		if (change_is_noise(graph->event, frame->base, frame->weight))
			buffer_put_text(out, "; within noise");
	}
	buffer_put_u8(out, ')');
}

static void put_label(struct buffer *out, const char *name, size_t columns)
{
	if (columns >= BOTH_ENDS || text_width(name) <= columns) {
		put_escaped(out, name, columns);
		return;
	}
	size_t length = columns - 1;
	while ((name[length] & 0xc0) == 0x80)
		length--;
	CLEANUP(freep) char *start = must_format("%.*s\u2026", (int)length, name);
	put_escaped(out, start, SIZE_MAX);
}

static void put_frame(const struct graph *graph, const struct frame *frame)
{
	struct buffer *out = graph->out;
	const double total = (double)graph->all.width, room = WIDTH - 2 * MARGIN;
	const double x = MARGIN + room * (double)frame->start / total,
		     width = room * (double)frame->width / total;
	const uint64_t y = HEADER_HEIGHT + (uint64_t)frame->depth * ROW_HEIGHT;
	buffer_printf(out, "<g data-span=\"%" PRIu64 " %" PRIu64 "\"><title>", frame->start,
		      frame->width);
	put_tooltip(graph, frame);
	buffer_printf(out,
		      "</title><rect x=\"%.2f\" y=\"%" PRIu64
		      "\" width=\"%.2f\" height=\"%d\" fill=\"",
		      x, y, width, ROW_HEIGHT - 1);
	if (graph->diff)
		put_change_colour(graph, frame);
	else
		put_colour(out, frame->label->kind, key_text(frame->label->text, 0).low & 0xff);
	buffer_put_text(out, "\"/>");
	if (width > 6 + 4 * CHARACTER_WIDTH) {
		buffer_printf(out, "<text x=\"%.2f\" y=\"%" PRIu64 "\">", x + 3, y + 12);
		put_label(out, frame->label->text, (size_t)((width - 6) / CHARACTER_WIDTH));
		buffer_put_text(out, "</text>");
	}
	buffer_put_text(out, "</g>\n");
}

static void put_legend(const struct graph *graph)
{
	struct buffer *out = graph->out;
	if (graph->diff) {
		buffer_printf(out,
			      "<text x=\"%d\" y=\"58\">A width is before plus after: red grew, "
			      "blue shrank, grey is within noise.</text>\n",
			      MARGIN);
		return;
	}
	int x = MARGIN;
	for (enum label_kind kind = 0; kind < ARRAY_SIZE(palette); kind++) {
		buffer_printf(out, "<circle cx=\"%d\" cy=\"54\" r=\"6\" fill=\"", x + 6);
		put_colour(out, kind, 128);
		buffer_printf(out, "\"/><text x=\"%d\" y=\"58\">%s</text>\n", x + 16,
			      palette[kind].name);
		x += 32 + (int)((double)strlen(palette[kind].name) * CHARACTER_WIDTH);
	}
}

static void put_opening(struct buffer *out, uint64_t height)
{
	buffer_printf(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" "
		"height=\"%" PRIu64 "\" viewBox=\"0 0 %d %" PRIu64 "\" "
		"preserveAspectRatio=\"xMinYMin\" font-family=\"monospace\" font-size=\"12\">\n"
		"<style>#frames g, .button { cursor: pointer } .button { fill: #0645ad } "
		"#frames g:hover rect { stroke: #000 } #frames text { pointer-events: none } "
		".match rect { fill: #e030e0 } .caller { opacity: 0.55 }</style>\n"
		"<path d=\"M0 0H%dV%" PRIu64 "H0z\" fill=\"#fff\"/>\n",
		height, WIDTH, height, BACKGROUND_WIDTH, height);
}

/* It lies over the frames, as the script keeps it in view while they scroll. */
static void put_header(const struct graph *graph)
{
	struct buffer *out = graph->out;
	CLEANUP(freep) char *title = text_printable(output_title(graph->results, "Flame graph"));
	CLEANUP(freep) char *name =
		graph->event ? report_drawn_name(graph->results->now.report, graph->event) : NULL;
	CLEANUP(freep) char *event = text_printable(name ? name : "no samples");
	buffer_printf(out,
		      "<g id=\"header\"><path d=\"M0 0H%dV%dH0z\" fill=\"#fff\"/>\n"
		      "<text id=\"title\" x=\"%d\" y=\"22\" font-size=\"16\" font-weight=\"bold\">",
		      BACKGROUND_WIDTH, HEADER_HEIGHT - 1, MARGIN);
	put_escaped(out, title, 100);
	buffer_printf(out, "</text>\n<text x=\"%d\" y=\"40\">", MARGIN);
	put_escaped(out, event, 60);
	buffer_put_text(out, ": ");
	put_weight(graph, graph->all.weight);
	if (graph->diff) {
		buffer_put_text(out, "; before: ");
		put_weight(graph, graph->all.base);
	}
	if (graph->widest_pruned)
		buffer_printf(out, "; frames under %.2g%% are left out",
			      100 * (double)graph->widest_pruned / (double)graph->all.width);
	if (!recording_is_complete(graph->results->now.profile->model->recording))
		buffer_put_text(out, "; the input was incomplete or damaged");
	buffer_printf(out,
		      "</text>\n<text id=\"search\" class=\"button\" x=\"%d\" y=\"22\" "
		      "text-anchor=\"end\">Search</text>\n"
		      "<text id=\"unzoom\" class=\"button\" x=\"%d\" y=\"40\" text-anchor=\"end\" "
		      "display=\"none\">Reset zoom</text>\n"
		      "<text id=\"matched\" x=\"%d\" y=\"58\" text-anchor=\"end\"/>\n"
		      "<text id=\"details\" x=\"%d\" y=\"77\"/>\n",
		      WIDTH - MARGIN, WIDTH - MARGIN, WIDTH - MARGIN, MARGIN);
	put_legend(graph);
	buffer_put_text(out, "</g>\n");
}

static void make_paths(struct paths *paths, const struct graph *graph)
{
	const struct results *results = graph->results;
	paths_init(paths, graph->diff ? PATHS_DIFF : PATHS_GRAPH, !results->options.no_inline);
	paths_add(paths, results->now.profile, results->now.names, graph->event, false);
	if (graph->diff)
		paths_add(paths, results->base.profile, results->base.names,
			  graph->diff->base->event, true);
}

static void write_flamegraph(const struct results *results, struct output_job *job)
{
	struct outbuf *outbuf = &job->outbuf;
	char all_name[] = "all";
	const struct label all = { all_name, strlen(all_name), LABEL_COMM, NULL };
	struct graph graph = { .results = results,
			       .event = results->main_event,
			       .out = &outbuf->bytes,
			       .all = { .label = &all } };
	graph.diff = results->diff ? diff_of_event(results->diff, graph.event) : NULL;
	CLEANUP(paths_deinit) struct paths paths;
	make_paths(&paths, &graph);
	if (results->options.invert)
		paths_invert(&paths);
	paths_visit(&paths, enter_frame, &graph);
	leave_frames(&graph, 0);
	VECTOR_FREE(&graph.open);
	prune(&graph);
	uint32_t depth = 0;
	VECTOR_FOR_EACH (frame, &graph.frames)
		depth = MAX(depth, frame->depth);
	put_opening(graph.out, HEADER_HEIGHT + ((uint64_t)depth + 1) * ROW_HEIGHT + MARGIN);
	buffer_printf(graph.out, "<g id=\"frames\" data-pruned=\"%d\">\n", graph.widest_pruned > 0);
	if (graph.all.width)
		put_frame(&graph, &graph.all);
	VECTOR_FOR_EACH (frame, &graph.frames) {
		put_frame(&graph, frame);
		outbuf_drain(outbuf);
	}
	buffer_put_text(graph.out, "</g>\n");
	put_header(&graph);
	buffer_printf(graph.out,
		      "<script id=\"script\" data-margin=\"%d\" data-both-ends=\"%d\" "
		      "data-character-width=\"%g\"><![CDATA[\n%s]]></script>\n</svg>\n",
		      MARGIN, BOTH_ENDS, CHARACTER_WIDTH, script);
	VECTOR_FREE(&graph.frames);
}

const struct output flamegraph_output = {
	.option = "flamegraph",
	.help = "write a flame graph as SVG",
	.kind = OUTPUT_FILE,
	.needs = { .stacks = true, .inlined = true, .comm = true },
	.shows_one_event = true,
	.write = write_flamegraph,
};
