/*
 * firefox: the Firefox Profiler's "processed" format, which is JSON with its tables in columns.
 * A track there has one kind of sample, so each event of a thread gets a track. Waits are markers.
 */
#include "convert/output/firefox/writer.h"

/* The profiler upgrades an older version as it loads it. This one shares tables among threads. */
#define FORMAT_VERSION 61
#define GECKO_VERSION 32

static uint64_t interval_of(const struct report *report)
{
	VECTOR_FOR_EACH (item, &report->events) {
		const struct weight weight = item->all.weight;
		if (weight.samples && event_counts_time(item->event) &&
		    !event_is_waits(item->event))
			return MAX(weight.period / weight.samples, 1);
	}
	return NS_PER_MS;
}

static void put_notes(struct buffer *out, const struct report *report)
{
	buffer_put_text(out, "\"extra\":[{\"label\":\"kprof\",\"entries\":[");
	VECTOR_FOR_EACH (note, &report->notes) {
		buffer_put_text(out, note == report->notes.items ? "{" : ",{");
		put_text(out, "value", *note);
		buffer_put_text(out, "\"label\":\"Note\",\"format\":\"string\"}");
	}
	buffer_put_text(out, "]}],");
}

static void put_meta(struct firefox *firefox)
{
	static const char *const categories[][2] = {
		[CATEGORY_OTHER] = { "Other", "grey" },	    [CATEGORY_USER] = { "User", "yellow" },
		[CATEGORY_KERNEL] = { "Kernel", "orange" }, [CATEGORY_JIT] = { "JIT", "green" },
		[CATEGORY_WAIT] = { WAIT_NAME, "blue" },
	};
	struct buffer *out = firefox->out;
	const struct report *report = firefox->results->now.report;
	const struct host *host = &report->profile->model->recording->host;
	buffer_put_text(out, "\"meta\":{\"interval\":");
	put_ms(out, interval_of(report));
	buffer_put_text(out, ",\"startTime\":");
	put_ms(out, host->wall_time);
	buffer_put_u8(out, ',');
	put_text(out, "product", output_title(firefox->results, "kprof"));
	put_text(out, "abi", host->arch);
	put_text(out, "CPUName", host->cpu_name);
	put_notes(out, report);
	COLUMN(firefox, "categories", ARRAY_SIZE(categories),
	       buffer_printf(out,
			     "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			     categories[i][0], categories[i][1]));
	buffer_printf(
		out,
		"\"markerSchema\":[{\"name\":\"Wait\",\"tableLabel\":\"{marker.data.call}\","
		"\"chartLabel\":\"{marker.data.call}\","
		"\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],"
		"\"fields\":[{\"key\":\"call\",\"label\":\"In\",\"format\":\"unique-string\"},"
		"{\"key\":\"waits\",\"label\":\"Waits\",\"format\":\"integer\"},"
		"{\"key\":\"blocked\",\"label\":\"Blocked\",\"format\":\"nanoseconds\"}]}],"
		"\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"},"
		"\"oscpu\":\"Linux\",\"importedFrom\":\"kprof\",\"processType\":0,\"stackwalk\":1,"
		"\"symbolicated\":true,\"symbolicationNotSupported\":true,"
		"\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true,"
		"\"version\":%d,\"preprocessedProfileVersion\":%d},",
		GECKO_VERSION, FORMAT_VERSION);
}

static void name_stacks(struct firefox *firefox)
{
	const struct counted *input = &firefox->results->now;
	const struct frame_tree *frames = &firefox->frames;
	CLEANUP(frame_adder_deinit) struct frame_adder adder;
	frame_adder_init(&adder, &firefox->frames, input, SIDE_NOW);
	firefox->leaves = must_calloc(firefox->timeline->series.count, sizeof(uint32_t));
	VECTOR_FOR_EACH (entry, &firefox->timeline->entries) {
		uint32_t *leaf = &firefox->leaves[entry->series];
		if (!*leaf)
			*leaf = frame_adder_add(
				&adder, STACK_ROOT,
				timeline_series(firefox->timeline, entry->series)->stack);
	}
	for (uint32_t i = 0; i < frames->places.count; i++) {
		const uint32_t symbol = frame_tree_place(frames, i)->symbol;
		struct binary *binary = frame_tree_function(frames, symbol)->binary;
		if (!binary)
			continue;
		table_set_pointer(&firefox->libraries, key_number(binary->index), binary);
		table_intern(&firefox->symbols, key_number(symbol));
	}
}

static void write_firefox(const struct results *results, struct output_job *job)
{
	struct timeline *timeline = timeline_of(job->sink);
	timeline_make_tracks(timeline, results->now.report->drawn_as);
	struct firefox firefox = { .results = results,
				   .timeline = timeline,
				   .outbuf = &job->outbuf };
	const bool is_gzipped = ends_with(job->value, ".gz");
	firefox.out = is_gzipped ? &firefox.plain : &job->outbuf.bytes;
	if (is_gzipped)
		gzip_init(&firefox.gzip, Z_BEST_SPEED);
	frame_tree_init(&firefox.frames, NULL, !results->options.no_inline);
	table_init(&firefox.libraries, sizeof(struct binary *));
	table_init(&firefox.symbols, 0);
	name_stacks(&firefox);

	buffer_put_u8(firefox.out, '{');
	put_meta(&firefox);
	firefox_put_tables(&firefox);
	firefox_put_threads(&firefox);
	buffer_put_text(firefox.out, "\"pages\":[]}\n");
	if (is_gzipped)
		gzip_finish(&firefox.gzip, &firefox.plain, &job->outbuf.bytes);

	buffer_deinit(&firefox.plain);
	frame_tree_deinit(&firefox.frames);
	table_deinit(&firefox.libraries);
	table_deinit(&firefox.symbols);
	free(firefox.leaves);
	free(firefox.weighs_periods);
}

const struct output firefox_output = {
	.option = "firefox",
	.help = "write for the Firefox Profiler; gzipped if FILE ends in .gz",
	.kind = OUTPUT_FILE,
	.needs = NEEDS_OF_VIEWERS,
	.open_sink = output_open_timeline,
	.write = write_firefox,
};
