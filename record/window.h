/*
 * window: the flight recorder of --keep-last. It holds the latest rounds compressed, and of older
 * ones only what is needed to name the samples that remain.
 */
#ifndef RECORD_WINDOW_H
#define RECORD_WINDOW_H

#include "record/baseline.h"
#include "record/batch.h"

/* Of compressed rounds; past it, the window covers less time than was asked for. */
#define WINDOW_MAX_BYTES (256 * MIB)

/* What a recording holds, for the closing line. */
struct summary {
	uint64_t samples;
	uint64_t size;
	struct event_totals totals; /* Of all events together, but for this: */
	uint64_t lost_wait_records;
};

struct window;

/* `preamble` and `zstd` are borrowed. */
NEVER_NULL struct window *window_create(uint64_t length, size_t max_bytes,
					const struct preamble *preamble, ZSTD_CCtx *zstd);
void window_destroy(struct window *window);

void window_add(struct window *window, struct batch *batch);
void window_add_symbols(struct window *window, const struct buffer *body);
/* Writes a whole recording of the time up to `end`. The window must have had a batch. */
MUST_CHECK struct error *window_write(struct window *window, int fd, const char *name,
				      const struct end_fact *end, struct summary *summary);

void summary_add_totals(struct summary *summary, const struct event_totals *totals,
			const struct event_table *events);

#endif
