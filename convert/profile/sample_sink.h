/*
 * sample_sink: takes in what the pipeline has resolved, in time order, while the input is read.
 * The totals are one; so is an output that is written record by record, or that needs the time of
 * each sample. A sink embeds this struct. Any of its functions may be NULL.
 */
#ifndef CONVERT_PROFILE_SAMPLE_SINK_H
#define CONVERT_PROFILE_SAMPLE_SINK_H

#include "convert/model/resolved.h"

struct adoption;

struct sample_sink {
	/* Before the first record, when the host and the first events are known. It may set
	 * `sample`. */
	void (*start)(struct sample_sink *self, bool can_unwind);
	/* Each sample that passed the filters, and each wait as it ends. */
	void (*sample)(struct sample_sink *self, const struct resolved *sample);
	/* Any other record, before the model takes it in. A mapping comes below instead. */
	void (*before_record)(struct sample_sink *self, const struct record *record);
	/* A mapping that the model trusts, with the path that the model gives its file. */
	void (*mapping)(struct sample_sink *self, const struct record *record,
			const struct mmap_record *mmap);
	/* Any record but a sample, once the model has taken it in. */
	void (*after_record)(struct sample_sink *self, const struct record *record);
	/* An error from these two ends the conversion; ECANCELED ends only the reading. */
	struct error *(*after_batch)(struct sample_sink *self);
	struct error *(*finish)(struct sample_sink *self);
	/* In a sum, in place of all above but finish(): takes what an input's sink of its kind has.
	 */
	void (*adopt)(struct sample_sink *self, struct sample_sink *other,
		      struct adoption *adoption);
	/* Called by whoever opened the sink, not by the pipeline. */
	void (*destroy)(struct sample_sink *self);
	/* A sample that read a group of counters comes once, and not once for each that grew. */
	bool copies_records;
};

#endif
