#include "convert/output/firefox/writer.h"

#define PHASE_INTERVAL 1

static const struct event *event_of(const struct firefox *firefox, uint32_t index)
{
	return firefox->timeline->profile->model->recording->events.list.items[index];
}

static void put_samples(struct firefox *firefox, const struct timeline_track *track)
{
	struct buffer *out = firefox->out;
	const struct timeline_entry *entries = track->entries;
	const bool is_time = track->count && event_counts_time(event_of(firefox, track->event));
	const bool weighs_periods = track->count && firefox->weighs_periods[track->event];
	buffer_printf(out, "\"samples\":{\"weightType\":\"%s\",",
		      weighs_periods && is_time ? "tracing-ms" : "samples");
	COLUMN(firefox, "stack", track->count, put_stack(out, firefox->leaves[entries[i].series]));
	COLUMN(firefox, "time", track->count, put_ms(out, entries[i].from));
	if (weighs_periods && is_time)
		COLUMN(firefox, "weight", track->count, put_ms(out, entries[i].period));
	else
		COLUMN(firefox, "weight", track->count,
		       buffer_printf(out, "%" PRIu64,
				     weighs_periods ? entries[i].period : entries[i].samples));
	/* Without this the activity graph would fill the gaps between samples. */
	if (is_time)
		COLUMN(firefox, "threadCPUDelta", track->count,
		       buffer_printf(out, "%" PRIu64, entries[i].period));
	end_table(firefox, track->count);
}

static void put_wait(struct firefox *firefox, const struct timeline_entry *wait)
{
	const struct frame_tree *frames = &firefox->frames;
	const uint32_t leaf = firefox->leaves[wait->series];
	uint32_t call = leaf;
	STACK_FOR_EACH (frame, &frames->tree, leaf) {
		const struct source_place *place =
			frame_tree_place(frames, stack_tree_value(&frames->tree, frame));
		if (frame_tree_function(frames, place->function)->kind != LABEL_KERNEL) {
			call = frame;
			break;
		}
	}
	buffer_printf(firefox->out,
		      "{\"type\":\"Wait\",\"call\":%" PRIu32 ",\"waits\":%" PRIu32
		      ",\"blocked\":%" PRIu64 ",\"cause\":{\"stack\":",
		      frame_tree_place(frames, stack_tree_value(&frames->tree, call))->symbol,
		      wait->samples, wait->period);
	put_stack(firefox->out, leaf);
	buffer_put_text(firefox->out, "}}");
}

/* A wait that was read back from a perf.data is a sample at its end. */
static uint64_t start_of(const struct timeline_entry *wait)
{
	return wait->from < wait->to ? wait->from : wait->to - MIN(wait->to, wait->period);
}

static void put_markers(struct firefox *firefox, const struct timeline_track *waits)
{
	struct buffer *out = firefox->out;
	buffer_put_text(out, ",\"markers\":{");
	COLUMN(firefox, "name", waits->count, put_index(out, firefox_wait_string(firefox), NULL));
	COLUMN(firefox, "startTime", waits->count, put_ms(out, start_of(&waits->entries[i])));
	COLUMN(firefox, "endTime", waits->count, put_ms(out, waits->entries[i].to));
	COLUMN(firefox, "phase", waits->count, put_index(out, PHASE_INTERVAL, NULL));
	COLUMN(firefox, "category", waits->count, put_index(out, CATEGORY_WAIT, NULL));
	COLUMN(firefox, "data", waits->count, put_wait(firefox, &waits->entries[i]));
	end_table(firefox, waits->count);
}

/* One track of the profiler. Either part may be empty. */
struct shown_track {
	uint32_t thread;
	struct timeline_track samples, waits;
	bool is_extra; /* It has another event than the thread's own track. */
};

static void put_thread(struct firefox *firefox, const struct shown_track *track)
{
	struct buffer *out = firefox->out;
	const struct timeline_thread *thread = timeline_thread(firefox->timeline, track->thread);
	CLEANUP(freep) char *extra =
		track->is_extra ? report_drawn_name(firefox->results->now.report,
						    event_of(firefox, track->samples.event)) :
				  NULL;
	CLEANUP(freep) char *name = extra ? must_format("%s (%s)", thread->comm.text, extra) :
					    must_strdup(thread->comm.text);
	buffer_put_u8(out, '{');
	put_text(out, "name", name);
	put_text(out, "processName", thread->process_comm.text);
	buffer_printf(out, "\"pid\":\"%" PRIu32 "\",\"tid\":", thread->pid);
	if (track->is_extra)
		buffer_printf(out, "\"%" PRIu32 ".%" PRIu32 "\"", thread->tid,
			      track->samples.event);
	else
		buffer_printf(out, "%" PRIu32, thread->tid);
	buffer_printf(out,
		      ",\"isMainThread\":%s,\"processType\":\"default\",\"processStartupTime\":0,"
		      "\"processShutdownTime\":null,\"registerTime\":0,\"unregisterTime\":null,"
		      "\"pausedRanges\":[],\"showMarkersInTimeline\":true,",
		      thread->pid == thread->tid && !track->is_extra ? "true" : "false");
	put_samples(firefox, &track->samples);
	put_markers(firefox, &track->waits);
	buffer_put_u8(out, '}');
}

/* Counts are easier to read, but only where they rank functions as the periods do. */
static void choose_weights(struct firefox *firefox)
{
	const size_t count = firefox->timeline->profile->model->recording->events.list.count;
	firefox->weighs_periods = must_calloc(count, sizeof(bool));
	CLEANUP(freep) uint64_t *usual = must_calloc(count, sizeof(*usual));
	VECTOR_FOR_EACH (track, &firefox->timeline->tracks) {
		uint64_t *period = &usual[track->event];
		for (size_t i = 0; i < track->count && !firefox->results->options.weigh_samples;
		     i++) {
			const struct timeline_entry *entry = &track->entries[i];
			*period = *period ? *period : entry->period / MAX(entry->samples, 1);
			firefox->weighs_periods[track->event] |=
				entry->period != *period * entry->samples;
		}
	}
}

void firefox_put_threads(struct firefox *firefox)
{
	choose_weights(firefox);
	const struct event *main = firefox->results->main_event;
	VECTOR(struct shown_track) shown = { 0 };
	size_t own = 0; /* The index of the last track that is not an extra one. */
	VECTOR_FOR_EACH (track, &firefox->timeline->tracks) {
		const struct event *event = event_of(firefox, track->event);
		const bool is_main =
			main && track->event == firefox->results->now.report->drawn_as[main->index];
		if (!is_main && !event_is_waits(event)) {
			VECTOR_PUSH(&shown, (struct shown_track){ track->thread, *track,
								  .is_extra = true });
			continue;
		}
		if (own >= shown.count || shown.items[own].is_extra ||
		    shown.items[own].thread != track->thread) {
			own = shown.count;
			VECTOR_PUSH(&shown, (struct shown_track){ .thread = track->thread });
		}
		*(event_is_waits(event) ? &shown.items[own].waits : &shown.items[own].samples) =
			*track;
	}
	COLUMN(firefox, "threads", shown.count, put_thread(firefox, &shown.items[i]));
	VECTOR_FREE(&shown);
}
