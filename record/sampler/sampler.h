/*
 * sampler: takes samples of a target, and hands them to the capture as the kernel's own records.
 * The run calls open(), start() once the delay is over, wait() and poll() in turn, and stop().
 * While the command outlives the recording, it goes on calling wait().
 */
#ifndef RECORD_SAMPLER_SAMPLER_H
#define RECORD_SAMPLER_SAMPLER_H

#include "record/capture/capture.h"
#include "record/sampler/sampling.h"

/* A sampler embeds it. */
struct sampler {
	/* Lists the events, and gets hold of the target. A command has been forked, and is held. */
	struct error *(*open)(struct sampler *self, struct capture *capture);
	/* `time` is the recording's start. */
	struct error *(*start)(struct sampler *self, uint64_t time);
	/* Sleeps until there is work, or until `deadline`. True if a signal may be waiting. */
	bool (*wait)(struct sampler *self, uint64_t deadline);
	/* Hands over what it has, and has unread processes read. */
	void (*poll)(struct sampler *self);
	/* A round is about to end. With `is_exact`, the events' totals must be up to date. */
	void (*end_round)(struct sampler *self, bool is_exact);
	/* Hands over all that is left, and returns the time at which sampling stopped. */
	uint64_t (*stop)(struct sampler *self);
	void (*destroy)(struct sampler *self);

	const char *name;
	const struct event_table *events;
	struct buffer tracing; /* perf's TRACING_DATA, if the events need it. */
	size_t descriptors;    /* How many it will need. */
};

/* All of it outlives the sampler. */
struct sampler_request {
	const struct sampling *sampling;
	const struct system *system;
	struct target *target;
	size_t descriptor_limit;
};

/* Refuses all that can be refused before anything has started. */
typedef struct error *sampler_create_fn(const struct sampler_request *request,
					struct sampler **out);

#endif
