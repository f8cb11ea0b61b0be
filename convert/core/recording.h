/*
 * recording: all that an input says besides its records. A reader fills it in as it goes;
 * later stages only read it.
 */
#ifndef CONVERT_CORE_RECORDING_H
#define CONVERT_CORE_RECORDING_H

#include "convert/core/aggregate.h"
#include "libutil/stream/facts.h"
#include "libutil/stream/host.h"

#define INCOMPLETE_NOTE "The input is incomplete or damaged; this is all that could be saved."

/* A file that is embedded in the stream, as it lies in the spool. */
struct embedded_file {
	uint64_t offset; /* A multiple of any page size. */
	uint64_t size;
	uint64_t received;
};

struct recording {
	struct host host;
	struct event_table events;
	/* What the recorder did, and other tools do not. */
	bool identifies_files;	  /* Each that it could, so any other gets no names. */
	bool identifies_kernel;	  /* By its boot id, and with the symbols that were hit. */
	bool has_notes;		  /* Records of our own, which hold the perf maps too. */
	bool tracks_mappings;	  /* All of them, whatever the events' attributes say. */
	bool has_monotonic_start; /* Times are CLOCK_MONOTONIC, and count from host.start_time. */
	bool may_be_running;	  /* The run may go on while we read. */
	bool has_end;
	struct end_fact end;

	/*
	 * perf's header features, in this machine's byte order, to be written back as they are.
	 * BUILD_ID, EVENT_DESC, GROUP_DESC and SAMPLE_TIME are made afresh and never kept here.
	 */
	struct buffer features[FEATURE_COUNT];
	bool has_feature[FEATURE_COUNT];

	struct table identities; /* struct identity_fact, by file key. */
	/* struct build_id, by key_text(path, 0): perf's table for the host. */
	struct table listed_ids;
	struct table embedded; /* struct embedded_file, by file key. */
	int spool_fd;
	uint64_t spool_size;
	uint64_t spool_freed;
	struct table forgotten;	      /* By file key, when the recorder forgot it. */
	struct symtab kernel_symbols; /* At run-time addresses. */
	VECTOR(char *) kernel_names;

	struct aggregate aggregate;
	bool estimates_counts; /* Its periods are exact, but not its numbers of samples. */

	uint64_t unknown_records; /* Skipped by their size, as were these features. */
	uint64_t unknown_features;
	uint64_t bad_records; /* Too short for their type, or of no known event. */
	/* Why the input is not complete: the first few reasons, and how many there were. */
	VECTOR(char *) damage;
	uint64_t damage_count;
};

void recording_init(struct recording *recording);
void recording_deinit(struct recording *recording);

/* Notes that the input is incomplete or damaged. The conversion goes on, and ends with status 3. */
PRINTF_LIKE(2, 3) void recording_damaged(struct recording *recording, const char *format, ...);

static inline bool recording_is_complete(const struct recording *recording)
{
	return !recording->damage_count && !recording->bad_records;
}

MUST_CHECK struct error *recording_embed(struct recording *recording,
					 const struct file_fact *piece);
/* NULL unless all of the file has come. */
const struct embedded_file *recording_embedded(const struct recording *recording, struct key file);
/*
 * Drops the identities and bytes of the files that the recorder forgot before `time`; but not yet
 * the bytes at the spool's offsets that are keys in `in_use`.
 */
void recording_forget(struct recording *recording, uint64_t time, const struct table *in_use);
void recording_add_kernel_symbol(struct recording *recording, struct symbol symbol);

#endif
