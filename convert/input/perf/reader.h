/*
 * reader: what the parts of the perf.data reader share.
 * Events and features may come in any order, so what ties them together waits for
 * perf_events_settle(), which runs before records are fed.
 */
#ifndef CONVERT_INPUT_PERF_READER_H
#define CONVERT_INPUT_PERF_READER_H

#include <zstd.h>

#include "convert/input/feed.h"
#include "convert/input/record_stream.h"

#define MAX_FEATURE_SIZE (64 * MIB)

/* The one zstd stream that all compressed records are pieces of. */
struct perf_inflater {
	ZSTD_DCtx *zstd;
	struct chunk *chunk;
	size_t consumed; /* Of the chunk. */
	uint64_t bytes_in;
	uint64_t bytes_out;
};

/* Samples that wait for their user frames, and frames that wait for more of their samples. */
struct perf_repair {
	bool is_needed;
	struct table by_cookie;
	size_t held_bytes;
	size_t records_since_sweep;
	struct buffer out;
};

struct perf_reader {
	struct record_stream stream;
	struct recording *recording;
	struct feed *feed;
	/* The events as they were recorded; the recording's are as perf 6.1 knows them. */
	struct event_table recorded;
	struct buffer event_desc; /* Feature bodies that wait for their events. */
	struct buffer group_desc;
	struct table tracepoint_names; /* char *, by config. */
	size_t settled_events;
	bool is_settled;
	bool has_stopped; /* Damage has left the rest unreadable. */
	bool has_large_copies;
	bool has_parts; /* The records go on in other files. */
	bool ignores_rounds;
	uint64_t newest_at_last_round;
	uint64_t trace_bytes;
	struct perf_inflater inflater;
	struct perf_repair repair;
};

/* True for the records that stand for more than their own bytes. */
static inline bool perf_record_has_payload(uint32_t type)
{
	return type == RECORD_HEADER_TRACING_DATA || type == RECORD_AUXTRACE ||
	       type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

/* perf_events.c */
MUST_CHECK struct error *perf_events_add(struct perf_reader *reader, struct span attr,
					 struct span ids);
/* An event type, as old versions of perf list them. */
void perf_events_add_type(struct perf_reader *reader, struct cursor body);
void perf_events_update(struct perf_reader *reader, struct cursor body);
void perf_events_settle(struct perf_reader *reader);

/* perf_features.c */
void perf_feature_read(struct perf_reader *reader, uint64_t number, struct span body);
MUST_CHECK struct error *perf_feature_check_size(uint64_t size);
/* A counted string, for the caller to free. */
NEVER_NULL char *perf_feature_string(struct cursor *c);

/* perf_build_ids.c */
void perf_build_ids_read(struct recording *recording, struct cursor entries);

/* perf_tracing.c */
/* Adds "system:name" to `names` for each format in a TRACING_DATA body; false if it is unsound. */
bool perf_tracing_read_names(struct span body, struct table *names);
/* Appends a TRACING_DATA body that declares the tracepoints among `events`, without fields. */
void perf_tracing_put_bare(struct buffer *out, const struct event_table *events);
/* The first name for a config stays. It takes over `name`. */
void perf_tracing_add_name(struct table *names, uint64_t config, char *name);

/* perf_records.c */
MUST_CHECK struct error *perf_records_read(struct perf_reader *reader);

/* stack_copies.c */
/*
 * Appends the next records of a file in this machine's byte order to `out`, and consumes them,
 * without reading the unused part of any stack copy. It stops early, even at once, before a
 * record that is damaged or has a payload.
 */
MUST_CHECK struct error *perf_copies_read_trimmed(struct perf_reader *reader, struct buffer *out);

/* perf_samples.c */
/* Gives `event` the fields that its samples will have; true if they need perf_sample_put(). */
bool perf_samples_prepare(struct event *event, const struct perf_event_attr *recorded);
/* True if it ends in the marker and a cookie. */
bool perf_callchain_is_deferred(struct span callchain);
/* Appends the sample to `repair.out`, with `frames` in place of a cookie. */
void perf_sample_put(struct perf_reader *reader, const struct event *recorded, struct span record,
		     const struct sample_tail *tail, struct span frames);

/* perf_repair.c */
void perf_repair_init(struct perf_repair *repair);
void perf_repair_deinit(struct perf_repair *repair);
/* These stand in for feed_records() and feed_round() if `is_needed`. */
MUST_CHECK struct error *perf_repair_records(struct perf_reader *reader, struct cursor *run);
MUST_CHECK struct error *perf_repair_round(struct perf_reader *reader, uint64_t time);
/* Feeds the samples that still wait, as they are. */
MUST_CHECK struct error *perf_repair_flush(struct perf_reader *reader);

#endif
