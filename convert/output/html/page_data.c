#include "convert/output/html/page_data.h"

#include <inttypes.h>

#include "convert/output/gzip.h"
#include "convert/output/html/page_stacks.h"
#include "convert/output/summary/json_writer.h"
#include "convert/report/source_file.h"

/* The share of an event from which a line's text goes into the page. */
#define HOT_LINE 0.001
#define LONGEST_LINE 300
/* JavaScript's numbers are exact to 53 bits, and a difference needs one for its sign. */
#define LARGEST_NUMBER (UINT64_C(1) << 52)

/* Numbers of one kind lie together, as they compress better so. The script reads them in order. */
enum column {
	PLACE_FUNCTIONS,
	PLACE_FILES, /* An index plus one, doubled; and one more if the place was inlined. */
	PLACE_LINES,
	FRAME_RISES, /* How far out its parent is from the frame before it. */
	FRAME_PLACES,
	ENTRY_STEPS, /* From the one before it in its track: in ticks, or for waits in ns. */
	ENTRY_FRAMES,
	ENTRY_SAMPLES,
	ENTRY_PERIODS, /* The difference from the one before it, with its sign in the lowest bit. */
	ENTRY_GAPS,    /* For waits alone: how much of the entry's time was not spent waiting. */
	COLUMN_COUNT,
};

struct page {
	const struct results *results;
	const struct timeline *timeline;
	struct page_stacks stacks;
	struct outbuf text;
	struct json json;
	struct buffer columns[COLUMN_COUNT];
	uint64_t last_period;
};

/* The page shows every string, so each is made printable. */
static void put_text(struct json *json, const char *key, const char *text)
{
	CLEANUP(freep) char *printable = text_printable(text ? text : "");
	json_text(json, key, printable);
}

static void put_facts(struct page *page)
{
	struct json *out = &page->json;
	const struct results *results = page->results;
	const struct report *report = results->now.report;
	put_text(out, "title", output_title(results, "Profile"));
	json_number(out, "startMs", report->profile->model->recording->host.wall_time / NS_PER_MS);
	json_number(out, "origin", report->profile->needs.origin);
	json_number(out, "wallTime", report->wall_time);
	json_number(out, "cpuTime", report->cpu_time);
	json_number(out, "tick", page->timeline->tick);
	json_flag(out, "weighsSamples", results->options.weigh_samples);
	json_flag(out, "isInverted", results->options.invert);
	put_text(out, "base", results->diff ? results->diff->base_name : NULL);
}

static void put_notes(struct page *page)
{
	struct json *out = &page->json;
	const struct results *results = page->results;
	json_begin(out, "notes", '[');
	VECTOR_FOR_EACH (note, &results->now.report->notes)
		put_text(out, NULL, *note);
	for (size_t i = 0; results->diff && i < results->base.report->notes.count; i++) {
		CLEANUP(freep) char *note = must_format("In %s: %s", results->diff->base_name,
							results->base.report->notes.items[i]);
		put_text(out, NULL, note);
	}
	if (page->stacks.shortened) {
		CLEANUP(freep) char *note = must_format(
			"To keep this page small, %s samples with rare stacks have " LEFT_OUT_NAME
			" for some of their callers. Self weights are exact, and totals may be too "
			"low; --time or --focus gives a page with fewer stacks.",
			text_count(page->stacks.shortened).text);
		put_text(out, NULL, note);
	}
	json_end(out, ']');
}

/* The first among the events that are drawn as this one, or NULL. */
static const struct event_diff *comparison_of(const struct results *results, uint32_t drawn)
{
	for (size_t i = 0; results->diff && i < results->diff->events.count; i++) {
		const struct event_diff *diff = &results->diff->events.items[i];
		if (results->now.report->drawn_as[diff->now->event->index] == drawn)
			return diff;
	}
	return NULL;
}

static void put_events(struct page *page)
{
	struct json *out = &page->json;
	const struct results *results = page->results;
	const struct report *report = results->now.report;
	const struct event *main = results->main_event;
	json_begin(out, "events", '[');
	VECTOR_FOR_EACH (item, &report->events) {
		const struct event *event = item->event;
		if (report->drawn_as[event->index] != event->index)
			continue;
		const bool is_compared = comparison_of(results, event->index);
		if (weight_is_none(item->all.weight) && !is_compared && !event_counts_time(event))
			continue;
		json_begin(out, NULL, '{');
		json_number(out, "id", event->index);
		CLEANUP(freep) char *name = report_drawn_name(report, event);
		put_text(out, "name", name);
		json_flag(out, "isMain", main && event->index == report->drawn_as[main->index]);
		json_flag(out, "isTime", event_counts_time(event));
		json_flag(out, "isWaits", event_is_waits(event));
		json_flag(out, "isExact", weight_is_exact(event, item->all.weight));
		json_flag(out, "hasPeriods", item->all.weight.period || !item->all.weight.samples);
		json_flag(out, "isCompared", is_compared);
		json_end(out, '}');
	}
	json_end(out, ']');
}

static void put_threads(struct page *page)
{
	struct json *out = &page->json;
	json_begin(out, "threads", '[');
	for (uint32_t i = 0; i < page->timeline->threads.count; i++) {
		const struct timeline_thread *thread = timeline_thread(page->timeline, i);
		json_begin(out, NULL, '{');
		json_id(out, "pid", thread->pid);
		json_id(out, "tid", thread->tid);
		put_text(out, "name", thread->comm.text);
		put_text(out, "process", thread->process_comm.text);
		json_end(out, '}');
	}
	json_end(out, ']');
}

static void put_functions(struct page *page)
{
	static const char *const kinds[] = { [LABEL_PLAIN] = "user",
					     [LABEL_COMM] = "process",
					     [LABEL_KERNEL] = "kernel",
					     [LABEL_JIT] = "jit",
					     [LABEL_MARK] = "mark" };
	struct json *out = &page->json;
	const struct frame_tree *names = &page->stacks.names;
	json_begin(out, "functions", '[');
	for (uint32_t i = 0; i < names->functions.count; i++) {
		const struct tree_function *function = frame_tree_function(names, i);
		CLEANUP(freep) char *title = tree_function_title(function);
		json_begin(out, NULL, '{');
		put_text(out, "name", title);
		put_text(out, "binary", function->binary ? function->binary->name : NULL);
		put_text(out, "kind", kinds[function->kind]);
		json_end(out, '}');
	}
	json_end(out, ']');
	json_begin(out, "files", '[');
	for (uint32_t i = 0; i < names->files.count; i++)
		put_text(out, NULL, table_pointer_at(&names->files, i));
	json_end(out, ']');
}

static int by_file(const void *left, const void *right, void *names)
{
	return COMPARE(frame_tree_place(names, *(const uint32_t *)left)->file,
		       frame_tree_place(names, *(const uint32_t *)right)->file);
}

/* Writes the lines of places that are all in one file. */
static void put_source(struct page *page, const uint32_t *places, size_t count)
{
	struct json *out = &page->json;
	const struct frame_tree *names = &page->stacks.names;
	const struct source_place *first = frame_tree_place(names, places[0]);
	CLEANUP(source_file_deinit) struct source_file file;
	source_file_load(&file, page->results->now.names,
			 frame_tree_function(names, first->function)->binary,
			 table_pointer_at(&names->files, first->file));
	json_begin(out, NULL, '{');
	json_number(out, "file", first->file);
	put_text(out, "doubt", file.doubt);
	json_begin(out, "lines", '{');
	for (size_t i = 0; i < count; i++) {
		const uint32_t number = frame_tree_place(names, places[i])->line;
		const char *line = source_file_line(&file, number);
		if (!line)
			continue;
		CLEANUP(freep) char *key = must_format("%" PRIu32, number);
		CLEANUP(freep) char *text = must_strndup(line + strspn(line, " \t"), LONGEST_LINE);
		for (char *tab = text; (tab = strchr(tab, '\t'));)
			*tab = ' ';
		put_text(out, key, text);
	}
	json_end(out, '}');
	json_end(out, '}');
}

static void put_hot_lines(struct page *page)
{
	struct frame_tree *names = &page->stacks.names;
	VECTOR(uint32_t) hot = { 0 };
	for (uint32_t i = 0; i < page->stacks.own_place_count; i++) {
		if (frame_tree_place(names, i)->line && page->stacks.heat[i] >= HOT_LINE)
			VECTOR_PUSH(&hot, i);
	}
	if (hot.count)
		qsort_r(hot.items, hot.count, sizeof(*hot.items), by_file, names);
	json_begin(&page->json, "sources", '[');
	for (size_t first = 0, end = 0; first < hot.count; first = end) {
		while (end < hot.count && !by_file(&hot.items[first], &hot.items[end], names))
			end++;
		put_source(page, hot.items + first, end - first);
	}
	json_end(&page->json, ']');
	VECTOR_FREE(&hot);
}

static void put_stacks(struct page *page)
{
	const struct page_stacks *stacks = &page->stacks;
	json_number(&page->json, "placeCount", stacks->names.places.count);
	for (uint32_t i = 0; i < stacks->names.places.count; i++) {
		const struct source_place *place = frame_tree_place(&stacks->names, i);
		const uint64_t file = place->file == TABLE_NONE ? 0 : place->file + 1;
		buffer_put_varint(&page->columns[PLACE_FUNCTIONS], place->function);
		buffer_put_varint(&page->columns[PLACE_FILES],
				  2 * file + (place->inline_depth > 0));
		buffer_put_varint(&page->columns[PLACE_LINES], place->line);
	}
	json_number(&page->json, "frameCount", stacks->frames.count);
	for (size_t i = 1; i < stacks->frames.count; i++) {
		const struct page_frame *frame = &stacks->frames.items[i];
		buffer_put_varint(&page->columns[FRAME_RISES], frame[-1].depth + 1 - frame->depth);
		buffer_put_varint(&page->columns[FRAME_PLACES], frame->place);
	}
}

static void put_entry(struct page *page, uint64_t step, uint32_t frame, struct weight weight)
{
	const uint64_t period = MIN(weight.period, LARGEST_NUMBER), last = page->last_period;
	buffer_put_varint(&page->columns[ENTRY_STEPS], step);
	buffer_put_varint(&page->columns[ENTRY_FRAMES], frame);
	buffer_put_varint(&page->columns[ENTRY_SAMPLES], weight.samples);
	buffer_put_varint(&page->columns[ENTRY_PERIODS],
			  period >= last ? 2 * (period - last) : 2 * (last - period) - 1);
	page->last_period = period;
}

static void put_track_head(struct page *page, int64_t thread, uint32_t event, size_t count,
			   bool has_ends)
{
	json_begin(&page->json, NULL, '{');
	buffer_printf(json_member(&page->json, "thread"), "%" PRId64, thread);
	json_number(&page->json, "event", event);
	json_number(&page->json, "count", count);
	json_flag(&page->json, "hasEnds", has_ends);
	json_end(&page->json, '}');
}

static void put_track(struct page *page, const struct timeline_track *track)
{
	/* Waits that were read back from a perf.data are samples, and have no ends. */
	const bool has_ends = track->entries[0].to != track->entries[0].from;
	const uint64_t unit = has_ends ? 1 : page->timeline->tick;
	put_track_head(page, track->thread, track->event, track->count, has_ends);
	uint64_t last = 0;
	for (const struct timeline_entry *entry = track->entries;
	     entry < track->entries + track->count; entry++) {
		put_entry(page, (entry->from - last) / unit,
			  page->stacks.leaves.items[entry->series],
			  (struct weight){ entry->samples, entry->period });
		last = entry->from;
		const uint64_t length = entry->to - entry->from;
		if (has_ends)
			buffer_put_varint(&page->columns[ENTRY_GAPS],
					  length - MIN(length, entry->period));
	}
}

/* The base has no times or threads: it is one track an event, of the thread -1. */
static void put_base_track(struct page *page, const struct event_diff *diff)
{
	const uint32_t drawn = page->results->now.report->drawn_as[diff->now->event->index];
	if (diff != comparison_of(page->results, drawn))
		return;
	const struct profile *base = page->results->base.profile;
	const struct event *wanted = diff->base->event;
	const size_t first = page->timeline->series.count;
	size_t count = 0;
	for (uint32_t i = 0; i < profile_bucket_count(base); i++) {
		const struct bucket bucket = profile_bucket(base, i);
		const struct event *event = base->model->recording->events.list.items[bucket.event];
		if (event == wanted || event_is_on_other_cores(event, wanted)) {
			put_entry(page, 0, page->stacks.leaves.items[first + i], bucket.weight);
			count++;
		}
	}
	put_track_head(page, -1, drawn, count, false);
}

static void put_tracks(struct page *page)
{
	const struct diff *diff = page->results->diff;
	json_begin(&page->json, "tracks", '[');
	VECTOR_FOR_EACH (track, &page->timeline->tracks)
		put_track(page, track);
	for (size_t i = 0; diff && i < diff->events.count; i++)
		put_base_track(page, &diff->events.items[i]);
	json_end(&page->json, ']');
}

void page_data_put(struct buffer *gzipped, const struct results *results,
		   const struct timeline *timeline)
{
	struct page page = { .results = results, .timeline = timeline };
	page.json = (struct json){ .outbuf = &page.text, .results = results };
	page_stacks_init(&page.stacks, results, timeline, PAGE_FRAME_LIMIT);
	json_begin(&page.json, NULL, '{');
	put_facts(&page);
	put_notes(&page);
	put_events(&page);
	put_threads(&page);
	put_functions(&page);
	put_hot_lines(&page);
	put_stacks(&page);
	put_tracks(&page);
	json_end(&page.json, '}');
	buffer_put_u8(&page.text.bytes, '\0');
	page_stacks_deinit(&page.stacks);

	z_stream gzip;
	gzip_init(&gzip, Z_DEFAULT_COMPRESSION);
	gzip_put(&gzip, &page.text.bytes, gzipped);
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		gzip_put(&gzip, &page.columns[i], gzipped);
		buffer_deinit(&page.columns[i]);
	}
	gzip_finish(&gzip, &page.text.bytes, gzipped);
	outbuf_deinit(&page.text);
}
