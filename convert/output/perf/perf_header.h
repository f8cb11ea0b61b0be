/*
 * perf_header: all of a perf.data but its records: attrs, ids and features, in file and pipe form.
 * Everything about the host comes from the recording, never from this machine.
 */
#ifndef CONVERT_OUTPUT_PERF_PERF_HEADER_H
#define CONVERT_OUTPUT_PERF_PERF_HEADER_H

#include "convert/model/model.h"

/* An event as it is written. */
struct perf_event {
	const struct event *event;
	struct perf_event_attr attr;
	struct sample_layout layout;
	size_t id_count; /* Of its ids, those that the header lists. */
	bool is_unwound; /* Its samples' stack copies become callchains. */
};

struct perf_header {
	struct model *model;
	VECTOR(struct perf_event) events;
	uint64_t first_sample_time;
	uint64_t last_sample_time;
};

struct file_section {
	uint64_t offset;
	uint64_t size;
};

/* Appends the ids, which will lie at `offset` in the file, and the attrs, whose place it gives. */
struct file_section perf_header_put_attrs(const struct perf_header *header, uint64_t offset,
					  struct buffer *out);
/* Appends the feature table and bodies, which will lie at `offset`; gives the header's bitmap. */
uint64_t perf_header_put_features(const struct perf_header *header, uint64_t offset,
				  struct buffer *out);
void perf_header_put_file_start(const struct perf_header *header, struct file_section attrs,
				struct file_section data, uint64_t features, struct buffer *out);

/* All that a pipe has before its first kernel record. */
void perf_header_put_pipe_start(const struct perf_header *header, struct buffer *out);

/* Appends nothing if the binary has no build id. */
void perf_header_put_build_id(struct model *model, struct binary *binary, uint32_t record_type,
			      struct buffer *out);

#endif
