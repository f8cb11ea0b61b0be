/*
 * metronome: a stage ahead of a pipeline that calls back at set times of the recording, between
 * the records before and those after. It does so in a quiet stream too, as its rounds pass.
 */
#ifndef CONVERT_METRONOME_H
#define CONVERT_METRONOME_H

#include "convert/pipeline.h"

/* Its user embeds it. */
struct metronome {
	struct stage stage;
	struct pipeline *pipeline;
	/* From the recording's start; UINT64_MAX for never. Both functions set it. */
	uint64_t due;
	struct error *(*begin)(struct metronome *self); /* Before any record goes on. */
	struct error *(*tick)(struct metronome *self);
	bool has_begun;
};

/* Puts it ahead of the pipeline's other stages. */
void metronome_attach(struct metronome *metronome, struct pipeline *pipeline);

#endif
