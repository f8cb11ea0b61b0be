/*
 * adoption: carries what one input counted over to a sum of several, so that the input can go.
 * Files are still named from their builds, which the catalog shares. All else takes its names
 * along. In the sum the inputs lie end to end in time.
 */
#ifndef CONVERT_PROFILE_ADOPTION_H
#define CONVERT_PROFILE_ADOPTION_H

#include "convert/model/names.h"
#include "convert/profile/profile.h"

struct adoption {
	struct profile *sum;
	struct profile *input;
	struct names *names; /* The input's. */
	uint32_t *events;    /* The sum's, by the input's index. */
	uint64_t shift;	     /* Add it to a time from the input's start. It may wrap. */
	/* By the input's ids, those of the sum plus one; 0 until they are needed. */
	uint32_t *locations, *frames;
	VECTOR(uint32_t) unknown_frames;
	struct table binaries;
};

/* The caller fills in `events`. */
void adoption_init(struct adoption *adoption, struct profile *sum, struct profile *input,
		   struct names *names);
void adoption_deinit(struct adoption *adoption);

struct profile_stack adoption_stack(struct adoption *adoption, struct profile_stack stack);
/* Adds all of the input's counts to the sum's. */
void adoption_add_profile(struct adoption *adoption);

#endif
