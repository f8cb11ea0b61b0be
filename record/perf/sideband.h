/*
 * sideband: empties the sideband rings, puts their records in time order, and notices loss.
 * All zeros is ready for use.
 */
#ifndef RECORD_PERF_SIDEBAND_H
#define RECORD_PERF_SIDEBAND_H

#include "record/perf/counters.h"

struct sideband_entry {
	struct sample_id where;
	size_t offset;
};

/* Between these times, records may be missing. */
struct gap {
	uint64_t from;
	uint64_t to; /* 0 if there is no gap. */
};

struct sideband {
	struct buffer records;
	struct buffer spare;
	VECTOR(struct sideband_entry) entries;
	size_t taken;
	uint64_t whole_until; /* Nothing was lost before this. */
	uint64_t last_gap_end;
	bool was_deaf; /* Its user sets it: since the last collect, a CPU ran without a counter. */
};

void sideband_deinit(struct sideband *sideband);

/* `now` is a time just before the call. Records in the gap that it returns are dropped. */
struct gap sideband_collect(struct sideband *sideband, struct rings *rings,
			    struct counters *counters, uint64_t now);
/* Takes the oldest record if it is no newer than `until`. It is valid until the next collect. */
bool sideband_next(struct sideband *sideband, uint64_t until, struct span *record,
		   struct sample_id *where);

#endif
