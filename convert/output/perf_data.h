/*
 * perf_data: writes a perf.data that perf 6.1 reads, record by record; in pipe form if the sink
 * cannot seek. Stack copies become plain callchains, and waits become samples.
 */
#ifndef CONVERT_OUTPUT_PERF_DATA_H
#define CONVERT_OUTPUT_PERF_DATA_H

#include "convert/model/resolved.h"
#include "convert/output/perf_header.h"
#include "convert/output/sink.h"

struct perf_data {
	struct sink *sink;
	struct perf_header header;
	bool can_unwind;
	bool has_waits;
	struct file_section attrs;
	bool attrs_grew; /* They no longer fit ahead of the data, and go at the end. */
	uint64_t data_offset;
	uint64_t round_offset;
	struct table announced; /* In a pipe: the binaries whose build ids were written. */
};

void perf_data_init(struct perf_data *writer, struct sink *sink, struct model *model);
void perf_data_deinit(struct perf_data *writer);

/* Call it before the first record, once it is known whether stack copies can be unwound. */
void perf_data_start(struct perf_data *writer, bool can_unwind);
void perf_data_mapping(struct perf_data *writer, const struct record *record,
		       const struct mmap_record *mmap);
/* For any record but a sample or a mapping, before the model takes it in. */
void perf_data_record(struct perf_data *writer, const struct record *record);
void perf_data_sample(struct perf_data *writer, const struct resolved *sample);
MUST_CHECK struct error *perf_data_finish(struct perf_data *writer);

#endif
